import os

import pytest

from unified.backends._shared.compiling import allowed_threads


@pytest.mark.parametrize(
    ("asked", "expected"), [("", 8), ("3", 3), ("4,2", 4), ("64", 8), ("0", 1), ("many", 8)]
)
def test_the_lesser_of_the_cores_and_what_is_asked_for(monkeypatch, asked, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert allowed_threads() == expected
