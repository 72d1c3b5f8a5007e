"""What `unified launch` knows of each rank, and which of them it blames when a job fails."""

import signal
import time
from collections.abc import Sequence
from dataclasses import dataclass

from unified._distributed.launcher_link import Event

# One failure causes others. This is how long the launcher waits to see which was the cause.
_SECONDS_TO_SETTLE = 1.0


@dataclass
class Rank:
    """The state of one process. Times are those of `time.monotonic`."""

    number: int
    timeout: float
    entered: int = 0  # collectives, of which `initialize` is the first
    waiting_since: float | None = None
    stopped_at: float | None = None
    troubled_at: float | None = None  # when it failed, or lost a peer
    has_lost_a_peer: bool = False
    has_crashed: bool = False
    has_left: bool = False
    status: int | None = None

    def hear(self, line: bytes) -> None:
        """Take in one report."""
        event, _, detail = line.decode().partition(" ")
        if event == Event.TIMEOUT:
            self.timeout = float(detail)
        elif event == Event.ENTERED:
            self.entered += not self.has_lost_a_peer  # stop counting once it has lost a peer
            self.waiting_since = time.monotonic()
        elif event == Event.RETURNED:
            self.waiting_since = None
        elif event == Event.LEFT:
            self.has_left = True
        elif event in (Event.LOST, Event.CRASHED):
            self.has_lost_a_peer |= event == Event.LOST
            self.has_crashed |= event == Event.CRASHED
            self.troubled_at = self.troubled_at or time.monotonic()

    def end(self, status: int) -> None:
        """Note that the process has ended; a negative status is a signal."""
        self.status, self.stopped_at = status, None
        if status:
            self.troubled_at = self.troubled_at or time.monotonic()


def verdict(ranks: Sequence[Rank]) -> str | None:
    """Return why the job must end, or None if it may go on for now."""
    now = time.monotonic()
    trouble = min((x.troubled_at for x in ranks if x.troubled_at), default=None)
    is_settled = trouble is not None and (
        now - trouble > _SECONDS_TO_SETTLE or all(x.status is not None for x in ranks)
    )
    # JAX aborts the ranks that lose the coordinator, so an abort may be an effect.
    failed = [x for x in ranks if (x.status or x.has_crashed) and not x.has_lost_a_peer]
    if causes := [x for x in failed if x.has_crashed or x.status != -signal.SIGABRT]:
        first = min(causes, key=lambda x: x.troubled_at or now)
        return _how_it_ended(first) if first.status is not None or is_settled else None
    for rank in ranks:
        if rank.stopped_at and (is_settled or now - rank.stopped_at > rank.timeout):
            return f"rank {rank.number} is stuck: a signal has stopped it"
    for rank in ranks:
        waited = now - (rank.waiting_since or now) if rank.status is None else 0
        if waited >= rank.timeout and (late := _behind(rank, ranks)):
            return _lateness(late, rank)
    return _blame(ranks, failed) if is_settled else None


def _blame(ranks: Sequence[Rank], aborted: Sequence[Rank]) -> str:
    if aborted:
        return _how_it_ended(aborted[0])
    witness = max((x for x in ranks if x.has_lost_a_peer), key=lambda x: x.entered)
    silent = [x for x in ranks if not x.has_lost_a_peer]
    if gone := [x for x in silent if x.has_left or x.status == 0]:
        return _lateness(gone, witness)
    if suspects := _behind(witness, silent) or silent:
        return _lateness(suspects, witness)
    # All have given up: the one that came last found the others gone.
    last = max(ranks, key=lambda x: x.troubled_at or 0)
    return f"rank {last.number} is stuck: the others gave up waiting for it"


def _behind(waiting: Rank, ranks: Sequence[Rank]) -> list[Rank]:
    """Return the ranks that `waiting` waits for. If it is leaving, those that have not left."""
    if waiting.has_left and not waiting.has_lost_a_peer:
        return [x for x in ranks if x.status is None and not x.has_left]
    return [x for x in ranks if x.entered < waiting.entered]


def _lateness(late: Sequence[Rank], waiting: Rank) -> str:
    if gone := [x for x in late if x.has_left or x.status is not None]:
        return f"rank {gone[0].number} finished while rank {waiting.number} still needed it"
    names = " and ".join(f"rank {x.number}" for x in late)
    if waiting.has_left and not waiting.has_lost_a_peer:
        place = "to finish"
    else:
        place = "in initialize" if waiting.entered == 1 else f"in collective {waiting.entered - 1}"
    return (
        f"{names} {'is' if len(late) == 1 else 'are'} stuck: rank {waiting.number} has waited "
        f"{waiting.timeout:g} s {place}"
    )


def _how_it_ended(rank: Rank) -> str:
    if rank.has_crashed or rank.status is None:
        return f"rank {rank.number} failed with an exception"
    if rank.status > 0:
        return f"rank {rank.number} failed with status {rank.status}"
    names = {number.value: number.name for number in signal.Signals}
    return f"rank {rank.number} was killed by {names.get(-rank.status, f'signal {-rank.status}')}"
