"""Rewrite the generated parts of the manual: `python docs/generate.py`.

A page is written by hand down to `MARK`. What follows it comes from that page's entry in `PARTS`.
"""

import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from unified._numpy.table import FUNCTIONS, SCIPY_UFUNCS, UFUNCS
from unified._tensor.array_methods import ArrayMethods
from unified._tensor.numpy_calls import SAME_AS_OURS

DOCS = Path(__file__).parent
MARK = "<!-- The rest is written by docs/generate.py. -->\n"


def numpy_functions() -> str:
    """Return the lists of what NumPy and SciPy hand to us."""
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for function in FUNCTIONS:
        groups[f"Functions of `{function.__module__}`"].append(function.__name__)
    groups["Ufuncs of `numpy`"] = [ufunc.__name__ for ufunc in (*SAME_AS_OURS, *UFUNCS)]
    groups["Ufuncs of `scipy.special`"] = list(SCIPY_UFUNCS)
    total = sum(map(len, groups.values()))
    groups["Methods and attributes"] = [name for name in vars(ArrayMethods) if name[0] != "_"]
    titles = sorted(groups, key=lambda title: (title.startswith("Methods"), title))
    sections = [f"### {title}\n\n{_listed(groups[title])}\n" for title in titles]
    opening = f"{total} functions, and their aliases such as `np.abs` and `np.concat`.\n"
    return "\n".join([opening, *sections])


PARTS: dict[str, Callable[[], str]] = {"numpy.md": numpy_functions}


def up_to_date(name: str) -> str:
    """Return what the page `name` should hold."""
    by_hand, mark, _ = (DOCS / name).read_text("utf-8").partition(MARK)
    if not mark:
        raise ValueError(f"{name} lacks the line {MARK.strip()}")
    return f"{by_hand}{MARK}\n{PARTS[name]()}"


def _listed(names: Iterable[str]) -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in sorted(names)), 100)


if __name__ == "__main__":
    for page in PARTS:
        (DOCS / page).write_text(up_to_date(page), "utf-8")
