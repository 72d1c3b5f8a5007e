"""Describe the public interface. `python -m tests.public_api` rewrites `public_api.txt` with it.

Annotations are left out, and so is whatever a class inherits from outside the package, so the text
is the same on every version of Python and NumPy.
"""

import argparse
import inspect
from importlib import import_module
from pathlib import Path
from types import MethodDescriptorType, WrapperDescriptorType

import numpy as np

import unified as un
import unified.scipy
from unified._cli.arguments import parser
from unified.conformance import BackendSuite, Mismatch, Report, Result, strategies

PINNED = Path(__file__).with_name("public_api.txt")
MODULES = [
    "unified",
    "unified.linalg",
    "unified.fft",
    "unified.special",
    "unified.nn",
    "unified.optim",
    "unified.random",
    "unified.distributed",
    "unified.extend",
    "unified.scipy",
    *[f"unified.scipy.{name}" for name in (*unified.scipy.__all__, "sparse.linalg")],
    "unified.conformance",
    "unified.conformance.strategies",
]
NOT_MADE_BY_USERS = {"Graph", "Primitive", "Program", "Report", "Result", "TensorHandle"}
NOT_MADE_BY_USERS |= {"Composition", "CustomOp", "Definition", "Linear", "Rewriter"}

# Of the special methods, those that users write as syntax or that another library calls.
_ARITHMETIC = "add sub mul truediv floordiv mod pow divmod matmul and or xor lshift rshift"
_OTHERS = (
    "call enter exit len iter reversed contains getitem setitem neg pos abs invert round bool int "
    "float complex index array array_ufunc array_function array_namespace dlpack dlpack_device"
)
PROTOCOLS = {f"__{side}{name}__" for name in _ARITHMETIC.split() for side in ("", "r", "i")}
PROTOCOLS |= {f"__{name}__" for name in _OTHERS.split()}


def describe():
    """Return the text that `public_api.txt` should hold."""
    sections = {name: _module(import_module(name)) for name in MODULES}
    sections["What users receive"] = [
        line for label, x in _received().items() for line in [label, *_members(type(x), x)]
    ]
    sections["The command line"] = _commands(parser())
    sections["Primitives"] = map(_primitive, un.primitives().values())
    return "\n".join("\n".join([f"# {title}", *lines, ""]) for title, lines in sections.items())


def _instances():
    """Return an object of each public class that sets attributes when it is made."""
    objects = [
        un.make_graph(un.sin, un.ones(2)),
        un.primitives()["sin"],
        un.Variable(1.0),
        un.GradientTape(),
        un.TapeContext(un.GradientTape()),
        un.WrapperContext(),
        un.profile(),
        BackendSuite(),
        strategies.Program([], [], []),
        Mismatch(""),
        Report(),
        Result("numpy", "sin", "values", "passed"),
    ]
    known = {type(x): x for x in objects}
    return known | {
        un.extend.Definition: un.primitives()["sin"],
        un.extend.CustomOp: un.extend.get_definition("distributed.all_sum"),
    }


def _received():
    """Return an object of each class that users get, but have no name for."""
    node = un.make_graph(un.sin, un.ones(2)).nodes[-1]
    return {
        "un.function(fn)": un.function(un.sin),
        "graph.node(name)": node,
        "node.source": node.source,
        "ctx.functions": un.get_backend("numpy").functions,
        "un.finfo(dtype)": un.finfo(un.float32),
        "un.iinfo(dtype)": un.iinfo(un.int32),
        "un.__array_namespace_info__()": un.__array_namespace_info__(),
    }


def _module(module):
    instances = _instances()
    for name in sorted(module.__all__):
        value = getattr(module, name)
        if inspect.isclass(value):
            yield from _class(name, value, instances.get(value), module)
        else:
            yield name + _signature(value)
    if module is un:
        for name in ("finalize", "stages"):
            method = getattr(un.get_backend("graph"), name)
            yield f"un.get_backend('graph').{name}{_signature(method)}"


def _class(name, cls, instance, module):
    constructors = [vars(base).get(x) for base in _ours(cls) for x in ("__init__", "__new__")]
    constructor = None if name in NOT_MADE_BY_USERS else next(filter(None, constructors), None)
    bases = [base for base in cls.__bases__ if _is_named(base, module)]
    derivation = f": {', '.join(base.__name__ for base in bases)}" if bases else ""
    yield f"class {name}{_signature(constructor, is_method=True)}{derivation}"
    yield from _members(cls, instance, inherited={name for base in bases for name in dir(base)})


def _is_named(base, module):
    names = [*un.__all__, *(module.__all__ if module is un.extend else ())]
    return issubclass(base, Exception) or base.__name__ in names


def _ours(cls):
    return [base for base in cls.__mro__ if base.__module__.partition(".")[0] == "unified"]


def _members(cls, instance, inherited=()):
    members = dict.fromkeys(getattr(instance, "__dict__", ()))
    for base in reversed(_ours(cls)):
        members |= dict.fromkeys(inspect.get_annotations(base)) | dict(vars(base))
    for name in sorted(members.keys() - inherited):
        if not name.startswith("_") or name in PROTOCOLS:
            yield f"    {name}{_signature(members[name], is_method=True)}"


def _signature(function, is_method=False):
    function = function.__func__ if isinstance(function, staticmethod) else function
    if isinstance(function, MethodDescriptorType | WrapperDescriptorType):  # a compiled operator
        special = {"__getitem__": "(key)", "__call__": "(*args, **kwargs)"}
        return special.get(function.__name__, "(other)")
    is_compiled = type(function).__name__ == "cython_function_or_method"
    if not (inspect.isfunction(function) or inspect.ismethod(function) or is_compiled):
        return ""
    parameters = list(inspect.signature(function).parameters.values())[is_method:]
    bare = [p.replace(annotation=p.empty, default=_default(p.default)) for p in parameters]
    return str(inspect.Signature(bare))


def _default(value):
    """Return `value`, or a stand-in if its text would hold an address or depend on NumPy."""
    is_plain = value is None or isinstance(value, int | float | str | tuple | type)
    return value if is_plain else ...


def _commands(command):
    options = [x for x in command._actions if not isinstance(x, argparse._HelpAction)]
    groups = [x for x in options if isinstance(x, argparse._SubParsersAction)]
    yield " ".join([command.prog, *[_option(x) for x in options if x not in groups]])
    for group in groups:
        for subcommand in group.choices.values():
            yield from _commands(subcommand)


def _option(action):
    value = (action.metavar or action.dest.upper()) if action.nargs != 0 else ""
    text = " ".join([*action.option_strings, value]).strip()
    repeats = isinstance(action, argparse._AppendAction) or action.nargs == argparse.REMAINDER
    return (text if action.required else f"[{text}]") + "..." * repeats


def _primitive(primitive):
    attrs = ", ".join(f"{name}: {_type(kind)}" for name, kind in primitive.attrs.items())
    return f"{primitive.name}({attrs}) {'required' if primitive.required else 'optional'}"


def _type(kind):
    if getattr(kind, "__origin__", kind) is np.dtype:
        return "dtype"
    return kind.__name__ if isinstance(kind, type) else str(kind)


if __name__ == "__main__":
    PINNED.write_text(describe(), "utf-8")
