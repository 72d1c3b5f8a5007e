"""Gradients through any key, against counting where each element goes."""

import numpy as np
from hypothesis import strategies as st

import unified as un
from tests.unified.ops.keys import keys, with_tensors, written
from tests.unified.ops.support import assert_same, for_examples, numbered, shapes, tensors


def collected(sources, cotangent, size):
    """Add each cotangent up at the flat position that its element came from."""
    return np.bincount(np.ravel(sources), np.ravel(cotangent), size).astype(float)


def test_reading_and_writing_with_any_key(mode):
    @for_examples(host=40, xla=3)
    def _(draw):
        x = numbered(draw(shapes()))
        key = draw(keys(x.shape))
        used = with_tensors(key) if draw(st.booleans()) else key
        values = numbered(x[key].shape)

        def write(x, values):
            x = x.copy()
            x[used] = values
            return un.sum(x * weights)

        def gradients(x, values):
            return un.grad(lambda x: un.sum(x[used] * values))(x), *un.grad(write, (0, 1))(
                x, values
            )

        weights = -x
        read, kept, stored = mode(gradients)(*tensors(x, values))

        positions = np.arange(x.size).reshape(x.shape)
        assert_same(read, collected(positions[key], values, x.size).reshape(x.shape))
        sources = written(positions, key, x.size + np.arange(values.size).reshape(values.shape))
        both = collected(sources, weights, x.size + values.size)
        assert_same(kept, both[: x.size].reshape(x.shape))
        assert_same(stored, both[x.size :].reshape(values.shape))
