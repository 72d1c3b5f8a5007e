"""`unified conformance`: run the suite on some backends, and report."""

import json
import os
import shlex
from argparse import Namespace
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import unified as un
from unified._cli.console import LiteralConsole
from unified._cli.files import check_writable, write_whole
from unified._cli.progress import progress
from unified._cli.status import Status, WrongCall, one_line
from unified._interface.plugins import BUILT_IN


def run(arguments: Namespace) -> Status:
    """Refuse a wrong call before any check runs; then check, save and print."""
    _check_files([name for name in (arguments.json, arguments.html) if name is not None])
    suite = _load("_suite")
    properties = suite.selected_properties(arguments.properties)
    ops = suite.selected_ops(arguments.ops, properties)
    examples = suite.DEFAULT_EXAMPLES if arguments.examples is None else arguments.examples
    seed = arguments.seed
    backends = list(dict.fromkeys(arguments.backends or BUILT_IN))

    prepare = partial(_prepared, examples=examples, seed=seed)
    with _load("_isolation").IsolatedSuite(prepare, properties) as isolated:
        for name in backends:
            isolated.start(name)
        results = [result for name in backends for result in _results(name, isolated, ops)]
    report = _load("_report").Report(results)
    command = _command(backends, ops if arguments.ops else [], properties or [], examples, seed)

    try:  # the files first, so that a closed pipe does not cost them
        if arguments.json is not None:
            facts = {"seed": seed, "examples": examples, "version": un.__version__}
            text = json.dumps(report.to_dict() | facts, indent=2, ensure_ascii=False)
            write_whole(arguments.json, f"{text}\n")
        if arguments.html is not None:
            write_whole(arguments.html, _load("_html").page(report, seed=seed, command=command))
    finally:  # nor does a full disk cost the results
        _load("_terminal").show(LiteralConsole(), report, seed=seed, command=command)
    return Status.PASSED if report.passed else Status.FAILED


def _load(module: str) -> Any:
    return import_module(f"unified.conformance.{module}")


def _check_files(names: list[str]) -> None:
    for name in names:
        check_writable(name)
    if len(set(map(os.path.realpath, names))) < len(names):
        raise WrongCall(f"--json and --html both name {names[0]!r}. Give each its own file.")


def _prepared(backend: str, examples: int, seed: int) -> Any:
    un.current_backend()  # a wrong UNIFIED_BACKEND would otherwise fail every check
    try:
        return _load("_suite").SuiteRun(backend, examples, seed)
    except un.UnifiedError:
        raise
    except Exception as error:  # from a plugin's own members
        raise WrongCall(f"the backend {backend!r} is invalid: {one_line(error)}") from error


def _results(backend: str, isolated: Any, ops: list[str]) -> list[Any]:
    results: list[Any] = []
    with progress(backend, len(ops)) as starting:
        for done, op in enumerate(ops):
            starting(done, op)
            # Under the name that was asked for: two plugins may give their contexts the same one.
            results += [
                replace(result, backend=backend) for result in isolated.results(backend, op)
            ]
    return results


def _command(
    backends: list[str], ops: list[str], properties: list[str], examples: int, seed: int
) -> str:
    """Return the command that repeats a run, even if the defaults change."""
    options = [("--backend", name) for name in backends] + [("--op", op) for op in ops]
    options += [("--property", name) for name in properties]
    words = ["unified", "conformance"]
    for option, value in [*options, ("--examples", str(examples)), ("--seed", str(seed))]:
        words += [f"{option}={value}"] if value.startswith("-") else [option, value]
    return shlex.join(words)
