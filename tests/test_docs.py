"""The Python in the README and the manual runs. The blocks of one page share their names."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_in(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))


def run(page, folder):
    script = folder / "page.py"
    script.write_text(python_in(page), "utf-8")
    command = [sys.executable, "-W", "error", script]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", [p for p in PAGES[1:] if python_in(p)], ids=lambda p: p.name)
def test_a_page_of_the_manual_runs(page, tmp_path):
    run(page, tmp_path)


def test_the_readme_prints_what_it_says(tmp_path):
    (promised,) = re.findall(r"print\(name.*# (.*)", python_in(PAGES[0]))
    lines = run(PAGES[0], tmp_path).splitlines()
    assert lines[:3] == [f"{name} {promised}" for name in ("numpy", "graph", "jax")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
