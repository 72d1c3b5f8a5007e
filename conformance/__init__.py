"""Checks for backends, gradient rules and models.

`check_gradients` and `compare_backends` check a user's function at the user's inputs, and
`check_function` (`_functions/`) at inputs that it draws. `run_suite` checks a backend. Each
op has a record (`_records/`) with its reference and its valid calls. A property (`_properties.py`)
is one check, such as "the value is the reference's". It runs on the plan, a fixed list of example
calls, and on random ones.
"""

from . import strategies
from ._call_source import function_of
from ._check_gradients import check_gradients
from ._compare import compare_backends
from ._functions import check_function
from ._pytest_suite import BackendSuite
from ._report import Mismatch, Report, Result
from ._suite import run_suite

__all__ = [
    "check_gradients",
    "check_function",
    "compare_backends",
    "run_suite",
    "function_of",
    "BackendSuite",
    "Mismatch",
    "Report",
    "Result",
    "strategies",
]
