"""Tracing a call with some axes named, and comparing that one graph with eager at other sizes."""

import numpy as np

import unified as un

SIZES = (0, 1, 7)  # no example has an axis of 7


def namings(arrays):
    """Yield sets of (array, axis) to name: all the axes of one size, and each of them alone."""
    sizes = {(i, axis): n for i, x in enumerate(arrays) for axis, n in enumerate(x.shape) if n > 1}
    for size in sorted(set(sizes.values())):
        axes = [place for place, n in sizes.items() if n == size]
        yield axes
        yield from [[place] for place in axes if len(axes) > 1]


def _resized(x, axes, size):
    was_sorted = x.ndim == 1 and np.array_equal(x, np.sort(x))
    for axis in axes:
        x = np.take(x, np.arange(size) % x.shape[axis], axis)
    if axes and x.dtype.kind in "fc" and size > 1:  # no ties, and no singular matrices
        x = (x * np.random.default_rng(0).uniform(0.8, 1, x.shape)).astype(x.dtype)
    return np.sort(x) if was_sorted else x


class Case:
    """A function of arrays, with its gradients if it has any, and the axes that get the name."""

    def __init__(self, fn, arrays, named, *, has_gradient=True):
        self._fn, self._arrays = fn, arrays
        self._axes = [[axis for j, axis in named if j == i] for i in range(len(arrays))]
        floats = tuple(i for i, x in enumerate(arrays) if x.dtype.kind in "fc")
        self._floats = floats if has_gradient else ()
        self.specs = [
            un.TensorSpec(["n" if axis in axes else n for axis, n in enumerate(x.shape)], x.dtype)
            for x, axes in zip(arrays, self._axes, strict=True)
        ]

    def _results(self, *tensors):
        with un.GradientTape() as tape:
            sources = [tensors[i] for i in self._floats]
            tape.watch(sources)
            values = [un.asarray(y) for y in un.tree_leaves(self._fn(*tensors))]
            floats = [y for y in values if y.dtype.kind in "fc" and sources]
            losses = [un.sum(un.sin(un.real(y) + 2 * un.imag(y))) for y in floats]
        return values + (un.tree_leaves(tape.gradient(losses, sources)) if losses else [])

    def _inputs(self, size):
        return [_resized(x, axes, size) for x, axes in zip(self._arrays, self._axes, strict=True)]

    def _eager(self, size):
        """Return the results at one size, or None if the call is not valid there."""
        try:
            with un.backend("numpy"):
                return [y.numpy() for y in self._results(*map(un.asarray, self._inputs(size)))]
        except un.UnifiedError:
            return None

    def refusal(self, sizes=SIZES):
        """Check the graph, and return None, or the error with which it refused a valid call."""
        try:
            graph = un.make_graph(self._results, *self.specs)
        except un.UnifiedError as error:
            return None if self._eager(max(SIZES)) is None else error
        refused = None
        for size in sizes:
            expected = self._eager(size)
            try:
                found = [y.numpy() for y in graph(*self._inputs(size))]
            except un.UnifiedError as error:
                # An index or a slice takes a name to stand for 1 or more.
                if expected is not None and not (size == 0 and "to be at least" in str(error)):
                    refused = error
                continue
            message = f"for {self.specs} with n = {size}"
            assert expected is not None, f"only the graph accepts the call {message}"
            for actual, wanted in zip(found, expected, strict=True):
                np.testing.assert_allclose(actual, wanted, 1e-7, 1e-9, err_msg=message, strict=True)
        return refused
