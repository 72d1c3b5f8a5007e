"""Checks for backends, gradient rules and models."""

from . import strategies
from ._check_gradients import check_gradients
from ._compare import compare_backends
from ._pytest_suite import BackendSuite
from ._report import Mismatch, Report, Result
from ._suite import run_suite

__all__ = [
    "check_gradients",
    "compare_backends",
    "run_suite",
    "BackendSuite",
    "Mismatch",
    "Report",
    "Result",
    "strategies",
]
