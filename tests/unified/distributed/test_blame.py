"""Which rank the launcher names, when one failure has caused others."""

import signal
from types import SimpleNamespace

import pytest

from unified._cli import ranks

JOINED = ["entered", "returned"]
GAVE_UP = [*JOINED, "entered", "lost", "returned", "crashed", 1]
ABORTED = [*JOINED, "entered", -signal.SIGABRT]


@pytest.mark.parametrize(
    ("stories", "seconds", "expected"),
    [
        ([GAVE_UP, [*JOINED, 3]], 0, "rank 1 failed with status 3"),
        ([[*JOINED, -signal.SIGKILL], ABORTED], 0, "rank 0 was killed by SIGKILL"),
        ([[*JOINED, "stop"], ABORTED], 2, "rank 0 is stuck: a signal has stopped it"),
        ([JOINED, ABORTED], 0, None),
        ([JOINED, ABORTED], 2, "rank 1 was killed by SIGABRT"),
        ([[*JOINED, "crashed", "left", "entered"], GAVE_UP], 2, "rank 0 failed with an exception"),
        ([GAVE_UP, [*JOINED, "left", 0]], 0, "rank 1 finished while rank 0 still needed it"),
        ([["entered"], [0]], 10, "rank 1 finished while rank 0 still needed it"),
        ([["entered"], [], []], 9, None),
        ([["entered"], [], []], 10, "rank 1 and rank 2 are stuck: rank 0 has waited 10 s in init"),
        ([["timeout 20", "entered"], []], 10, None),
        (
            [[*GAVE_UP, "entered"], JOINED],
            2,
            "rank 1 is stuck: rank 0 has waited 10 s in collective 1",
        ),
        ([GAVE_UP, GAVE_UP, [*JOINED, "entered"]], 2, "rank 2 is stuck"),
        ([[*JOINED, "left", "entered"], JOINED], 10, "rank 1 is stuck: rank 0 has waited 10 s to"),
        ([JOINED, [*JOINED, "left", 0]], 99, None),  # rank 0 may go on alone
        ([["entered"], ["entered"]], 99, None),  # a long transfer
    ],
)
def test_the_cause_is_named(monkeypatch, stories, seconds, expected):
    now = 100
    monkeypatch.setattr(ranks, "time", SimpleNamespace(monotonic=lambda: now))
    job = [ranks.Rank(number, timeout=10) for number in range(len(stories))]
    for rank, story in zip(job, stories, strict=True):
        for event in story:
            if event == "stop":
                rank.stopped_at = now
            elif isinstance(event, str):
                rank.hear(event.encode())
            else:
                rank.end(event)
    now += seconds
    found = ranks.verdict(job)
    assert found is None if expected is None else found.startswith(expected)
