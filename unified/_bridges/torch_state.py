"""What a call of PyTorch code depends on beside its arguments, so that it can be repeated."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from unified._errors import GradientError


class CallState:
    """The random generator; and of a module, its modes and the buffers that its calls update.

    A snapshot of all that is one tensor of bytes, which the op gives as its last output.
    """

    def __init__(self, label: str, fn: Any) -> None:
        self._torch, self._label = import_module("torch"), label
        self._module = fn if isinstance(fn, self._torch.nn.Module) else self._torch.nn.Module()
        self.updated: Sequence[str] = ()  # the names of those buffers

    def copied_buffers(self) -> dict[str, Any]:
        """Return buffers that a call may update with no lasting effect."""
        return {name: x.clone() for name, x in self._module.named_buffers()}

    def snapshot(self) -> Any:
        """Return the present state."""
        return self._torch.cat([x.reshape(-1).view(self._torch.uint8) for x in self._parts()])

    def without_unused(self, before: Any) -> Any:
        """Return the snapshot from before a call, with zeros for a generator that it left alone."""
        now = self._torch.get_rng_state()
        if self._torch.equal(now, before[: len(now)]):
            before[: len(now)] = 0
        return before

    @contextmanager
    def restored(self, snapshot: Any) -> Iterator[dict[str, Any]]:
        """Go back to a snapshot for a block, which gets the buffers to use."""
        torch, present = self._torch, self._parts()
        pieces = zip(snapshot.split([x.nbytes for x in present]), present, strict=True)
        generator, version, modes, *buffers = (
            piece.clone().view(x.dtype).reshape(x.shape) for piece, x in pieces
        )
        if version != present[1]:
            raise GradientError(
                f"wrap_torch: a parameter of {self._label} has been updated since the call whose "
                "derivative this is. Take the derivative first, or pass the parameters in."
            )
        is_random = bool(generator.any())
        try:
            with torch.random.fork_rng(devices=[], enabled=is_random):
                if is_random:
                    torch.set_rng_state(generator)
                self._set_modes(modes)
                yield self.copied_buffers() | dict(zip(self.updated, buffers, strict=True))
        finally:
            self._set_modes(present[2])

    def _parts(self) -> list[Any]:
        torch, module = self._torch, self._module
        version = torch.tensor(sum(x._version for x in module.parameters()))
        modes = torch.tensor([part.training for part in module.modules()])
        buffers = [module.get_buffer(name).detach() for name in self.updated]
        return [torch.get_rng_state(), version, modes, *buffers]

    def _set_modes(self, modes: Any) -> None:
        for part, is_training in zip(self._module.modules(), modes.tolist(), strict=True):
            part.training = is_training
