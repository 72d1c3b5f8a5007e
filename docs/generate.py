"""Rewrite the generated parts of the manual: `python docs/generate.py`.

A page is written by hand down to `MARK`. What follows it comes from that page's entry in `PARTS`.
"""

import inspect
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

import unified as un
import unified.scipy
from unified import conformance
from unified._numpy.table import FUNCTIONS, SCIPY_UFUNCS, UFUNCS
from unified._tensor.array_methods import ArrayMethods
from unified._tensor.boxes import Box
from unified._tensor.numpy_calls import SAME_AS_OURS
from unified._tensor.operators import Operators

DOCS = Path(__file__).parent
MARK = "<!-- The rest is written by docs/generate.py. -->\n"
NOT_MADE_BY_USERS = (
    un.extend.Composition, un.extend.CustomOp, un.extend.Definition, un.extend.Rewriter
)  # fmt: skip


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


def reference() -> str:
    """Return a table for each namespace, and for each class that has methods."""
    modules = (
        un,
        un.linalg,
        un.fft,
        un.special,
        un.nn,
        un.optim,
        un.random,
        un.distributed,
        un.extend,
        conformance,
        conformance.strategies,
    )
    sections, classes = [], []
    for module in modules:
        members = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
        own = {n: x for n, x in members.items() if _is_function(x) or inspect.isclass(x)}
        values = [n for n, x in members.items() if n not in own and not inspect.ismodule(x)]
        closing = f"\nAlso: {_listed(values)}.\n" if values else ""
        sections.append(f"## `{module.__name__}`\n\n{_table(own)}{closing}")
        classes += filter(inspect.isclass, own.values())
    for cls in classes:
        bases = [Box, Operators, cls] if cls is un.Tensor else [cls]
        every = {n: x for base in bases for n, x in vars(base).items()}
        public = {n: x for n, x in sorted(every.items()) if n[0] != "_" and x.__doc__}
        methods = {n: x for n, x in public.items() if _is_method_or_property(x)}
        if methods:
            sections.append(f"## `{cls.__name__}`\n\n{_table(methods)}")
    return "\n".join(sections)


def scipy_functions() -> str:
    """Return the list of each module of `unified.scipy`."""
    names = sorted([*unified.scipy.__all__, "sparse.linalg"])
    modules = {name: import_module(f"unified.scipy.{name}") for name in names}
    return "\n".join(f"### `{name}`\n\n{_listed(x.__all__)}\n" for name, x in modules.items())


PARTS: dict[str, Callable[[], str]] = {
    "api.md": reference,
    "numpy.md": numpy_functions,
    "scipy.md": scipy_functions,
}


def up_to_date(name: str) -> str:
    """Return what the page `name` should hold."""
    by_hand, mark, _ = (DOCS / name).read_text("utf-8").partition(MARK)
    if not mark:
        raise ValueError(f"{name} lacks the line {MARK.strip()}")
    return f"{by_hand}{MARK}\n{PARTS[name]()}"


def _is_method_or_property(member: Any) -> bool:
    is_compiled_property = inspect.isgetsetdescriptor(member)
    return _is_function(member) or type(member) is property or is_compiled_property


def _is_function(member: Any) -> bool:
    return inspect.isfunction(member) or type(member).__name__ == "cython_function_or_method"


def _table(members: dict[str, Any]) -> str:
    rows = ["| Name | What it does |", "|---|---|"]
    for name, member in members.items():
        text = " ".join((inspect.getdoc(member) or "").split()).replace("|", "\\|")
        rows.append(f"| `{name}{_parameters(member)}` | {text} |")
    return "\n".join(rows) + "\n"


def _parameters(member: Any) -> str:
    """Return the signature without `self` and annotations, which would bury the names."""
    function = vars(member).get("__init__") if inspect.isclass(member) else member
    if not _is_function(function) or member in NOT_MADE_BY_USERS:
        return ""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return re.sub(r"<function .*?>", "...", str(inspect.Signature(bare)))  # no addresses


def _listed(names: Iterable[str]) -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in sorted(names)), 100)


if __name__ == "__main__":
    for page in PARTS:
        (DOCS / page).write_text(up_to_date(page), "utf-8")
