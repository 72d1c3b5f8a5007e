import re
from xml.etree import ElementTree

import pytest

from unified.conformance import Report, Result
from unified.conformance._html import page

SCRIPT = "def program(x):\n    return x < 1 & 2\n"
RESULTS = [
    Result("a", "exp", "value", "passed"),
    Result("a", "exp", "gradient", "passed"),
    Result("a", "mean", "value", "skipped", message="no dtype"),
    Result("b", "exp", "value", "passed"),
    Result("b", "exp", "subnormals", "known", "exp", "It flushes.\ngot 0", "exp(1e-310)"),
    Result("b", "mean", "value", "failed", "sum", "got 3", "mean([1, 2])"),
    Result("b", "mean", "compiled", "failed", "sum", "got 4", "mean([1, 3])"),
    Result("b", "programs", "agreement", "failed", "sum", "got 5", SCRIPT),
]


def body(results, command="unified conformance --seed 7"):
    """The body of the page. It is well formed, so the strict XML parser takes it."""
    html = page(Report(results), seed=7, command=command)
    return ElementTree.fromstring(html[html.index("<body>") : html.rindex("</html>")])


def text(element):
    return " ".join("".join(element.itertext()).split())


def test_the_table_counts_each_status_apart():
    assert [[text(cell) for cell in row] for row in body(RESULTS).iter("tr")] == [
        ["Op", "a", "b"],
        ["exp", "2 passed", "1 passed 1 known"],
        ["mean", "1 skipped", "2 failed"],
        ["programs", "", "1 failed"],
        ["Total", "2 passed 1 skipped", "1 passed 3 failed 1 known"],
    ]


def test_the_summary_has_the_verdict_the_culprit_and_the_command():
    shown = text(body(RESULTS))
    assert shown.startswith("Conformance: failed Checks on a, b: 3 passed 3 failed 1 known to")
    assert "At fault: sum on b (3 failed)." in shown
    assert "seed 7. To repeat this run: unified conformance --seed 7" in shown


@pytest.mark.parametrize("results", [RESULTS[:4], []])
def test_a_passing_page_has_no_details(results):
    root = body(results)
    assert text(root.find("h1")) == "Conformance: passed"
    assert [*root.iter("section"), *root.iter("a")] == []


def test_each_link_leads_to_its_details():
    root = body(RESULTS)
    targets = {f"#{element.get('id')}": text(element) for element in root.findall(".//*[@id]")}
    assert all(link.get("href") in targets for link in root.iter("a"))
    known, failed, _ = (targets[link.get("href")] for link in root.findall(".//tbody//a"))
    assert known == "got 0 Example: exp(1e-310)"
    assert failed == "sum on b Check: mean, value got 3 Example: mean([1, 2])"
    assert "It flushes." in targets["#known"]


def test_a_script_is_kept_to_the_letter():
    assert body(RESULTS).find(".//pre[@class='script']").text == SCRIPT


def test_every_name_and_message_is_text():
    def shown(word):
        names = [f"{word}{n}" for n in range(7)]
        backend, subject, name, op, reason, message, example = names
        results = [
            Result(backend, subject, name, status, op, f"{reason}\n{message}", example)
            for status in ("failed", "known")
        ]
        root = body(results, command=word)
        assert all(name in text(root) for name in names)
        return [(element.tag, element.attrib) for element in root.iter()]

    assert shown("\"'></pre><script>alert(1)</script>&amp;<!--") == shown("harmless")


def test_the_page_loads_and_runs_nothing():
    html = page(Report(RESULTS), seed=7, command="")
    assert re.findall(r'<script|<link|src=|url\(|@import|href="[^#]', html) == []
