"""A report as one web page, which runs no script and loads nothing."""

from collections.abc import Iterable, Mapping, Sequence

import unified as un
from unified._cli.streams import printable

from ._grouping import by_reason, columns, culprits, dtypes_in, rows
from ._report import Report, Result, by_cause

# The policy is a second guard: were a name ever to go unescaped, it still could run nothing.
_HEAD = """<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; --page: #fff; --text: #1c2127; --panel: #f3f5f7; --rule: #d5dae0;
  --passed: #17692f; --failed: #b81f28; --known: #805500; --skipped: #59626d; }
@media (prefers-color-scheme: dark) {
  :root { --page: #14171b; --text: #e3e7eb; --panel: #20252b; --rule: #39414a;
    --passed: #62cc80; --failed: #ff8a85; --known: #e5b84f; --skipped: #a0aab5; }
}
body { max-width: 58rem; margin: 0 auto; padding: 1rem 1rem 3rem; overflow-wrap: anywhere;
  font: 1rem/1.5 system-ui, sans-serif; background: var(--page); color: var(--text); }
h1 { font-size: 1.6rem; } h2 { font-size: 1.25rem; margin-top: 2rem; }
h3 { font-size: 1rem; margin: 0; }
pre { margin: .5rem 0; padding: .6rem .75rem; border-radius: 4px; background: var(--panel);
  font: .85rem/1.45 ui-monospace, monospace; white-space: pre-wrap; }
pre.script { white-space: pre; overflow-x: auto; }
.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: .9rem; }
th, td { padding: .3rem .5rem; border-bottom: 1px solid var(--rule); text-align: left;
  vertical-align: top; }
th { min-width: 4.5rem; }
tbody th { font-weight: normal; }
thead, tfoot { background: var(--panel); }
.count { display: inline-block; margin-right: .5em; white-space: nowrap; }
.passed { color: var(--passed); } .known { color: var(--known); }
.failed { color: var(--failed); font-weight: bold; } .skipped { color: var(--skipped); }
article { margin: 1.25rem 0; padding: .25rem 0 .25rem .75rem; border-left: 3px solid var(--known); }
#failed article { border-color: var(--failed); }
article p { margin: .25rem 0; }
details { margin: .25rem 0; } summary { cursor: pointer; }
div:target { outline: 2px solid var(--rule); outline-offset: 4px; }
:target { scroll-margin-top: 3rem; }
@media (max-width: 30rem) {
  table { font-size: .8rem; } th, td { padding: .3rem .2rem; } .count { margin-right: .2em; }
}
</style>"""

_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#39;"})


class _Markup(str):
    """HTML that was made here. Any other string is text, which `_tag` escapes."""


def _tag(name: str, *children: str, **attributes: str) -> _Markup:
    def escaped(text: str) -> str:
        return text if isinstance(text, _Markup) else printable(text).translate(_ESCAPES)

    pairs = "".join(f' {key.rstrip("_")}="{escaped(value)}"' for key, value in attributes.items())
    return _Markup(f"<{name}{pairs}>{''.join(map(escaped, children))}</{name}>")


def _lines(name: str, children: Iterable[str], **attributes: str) -> _Markup:
    """An element with a line for each child, so that the source can be read and compared."""
    return _tag(name, "\n", *[part for child in children for part in (child, "\n")], **attributes)


def page(report: Report, *, seed: int, command: str) -> str:
    """Return the page for a run that `command` repeats."""
    # Numbered, because a name could be anything.
    anchors = {result: f"failure-{n}" for n, result in enumerate(report.failures, 1)}
    anchors |= {result: f"known-{n}" for n, result in enumerate(report.known_differences, 1)}
    verdict = "passed" if report.passed else "failed"
    body = [
        _tag("h1", "Conformance: ", _tag("span", verdict, class_=verdict)),
        *_summary(report, seed, command),
        _tag("h2", "Ops by backend"),
        _tag(
            "p",
            "Each number counts properties. A known difference or a skip is not a pass.",
        ),
        _tag("div", _table(report, anchors), class_="scroll"),
    ]
    if report.failures:
        failures = [_failures(alike, anchors) for alike in by_cause(report.failures)]
        body.append(_lines("section", [_tag("h2", "Failures"), *failures], id="failed"))
    if report.known_differences:
        known = [_known(*key, part, anchors) for key, part in by_reason(report).items()]
        body.append(_lines("section", [_tag("h2", "Known differences"), *known], id="known"))
    head = _lines("head", [_Markup(_HEAD), _tag("title", f"unified conformance: {verdict}")])
    return f"<!DOCTYPE html>\n{_lines('html', [head, _lines('body', body)], lang='en')}\n"


def _summary(report: Report, seed: int, command: str) -> list[_Markup]:
    counts = _counts(report, {"failed": "failed", "known": "known"}, known="known to differ")
    backends = ", ".join(columns(report))
    return [
        _tag("p", f"Checks on {backends}: ", *counts) if counts else _tag("p", report.summary()),
        *([_tag("p", f"At fault: {culprits(report)}.")] if report.failures else []),
        _tag("p", f"unified {un.__version__}, seed {seed}. To repeat this run:"),
        _tag("pre", command),
    ]


def _counts(report: Report, links: Mapping[str, str], **labels: str) -> list[str]:
    parts: list[str] = []
    for status, count in report.counts.items():
        if count:
            name, link = ("a", {"href": f"#{links[status]}"}) if status in links else ("span", {})
            label = f"{count} {labels.get(status, status)}"
            parts += [_tag(name, label, class_=f"count {status}", **link), " "]
    return parts


def _table(report: Report, anchors: Mapping[Result, str]) -> _Markup:
    def cell(part: Report) -> _Markup:
        # In reverse, so that the first result of each status is the one that stays.
        links: dict[str, str] = {x.status: anchors[x] for x in part.results[::-1] if x in anchors}
        return _tag("td", *_counts(part, links))

    def row(label: str, parts: Iterable[Report]) -> _Markup:
        # A long name may break at its underscores, or it would push a column off a phone.
        first, *rest = label.split("_")
        words = [first, *[x for word in rest for x in ("_", _Markup("<wbr/>"), word)]]
        return _tag("tr", _tag("th", *words, scope="row"), *map(cell, parts))

    totals = columns(report)
    head = _tag("thead", _tag("tr", *[_tag("th", name, scope="col") for name in ("Op", *totals)]))
    body = _lines("tbody", [row(op, cells) for op, cells in rows(report).items()])
    return _lines("table", [head, body, _tag("tfoot", row("Total", totals.values()))])


def _failures(alike: Sequence[Result], anchors: Mapping[Result, str]) -> _Markup:
    first, *others = alike
    children = [
        _tag("h3", f"{first.op} on {first.backend}"),
        _tag("p", f"Check: {first.subject}, {first.property}"),
        *([_tag("p", f"Dtypes: {dtypes}")] if (dtypes := dtypes_in(alike)) else []),
        *_evidence(first.message, first.example),
    ]
    folded = [_folded(result, result.message, anchors[result]) for result in others]
    return _lines("article", [_lines("div", children, id=anchors[first]), *folded])


def _known(backend: str, reason: str, part: Report, anchors: Mapping[Result, str]) -> _Markup:
    folded = [_folded(x, x.message.partition("\n")[2], anchors[x]) for x in part.results]
    return _lines("article", [_tag("h3", f"On {backend}"), _tag("p", reason), *folded])


def _folded(result: Result, message: str, anchor: str) -> _Markup:
    # The anchor is inside, because a browser opens the <details> that hides a link's target.
    inside = _lines("div", _evidence(message, result.example), id=anchor)
    return _tag("details", _tag("summary", f"{result.subject}, {result.property}"), inside)


def _evidence(message: str, example: str | None) -> list[_Markup]:
    if not example:
        return [_tag("pre", message)]
    label, kind = ("This script repeats it:", "script") if "\n" in example else ("Example:", "call")
    return [_tag("pre", message), _tag("p", label), _tag("pre", example, class_=kind)]
