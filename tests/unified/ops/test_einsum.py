import numpy as np
import pytest
from hypothesis import strategies as st

import unified as un
from tests.unified.ops.support import arrays, assert_same, for_examples


def draw_call(draw):
    sizes = {label: draw(st.sampled_from([2, 3, 1, 0])) for label in "abC"}
    terms = draw(st.lists(st.text("abC", max_size=3), min_size=1, max_size=4))
    batches = [draw(st.sampled_from([None, (), (2,), (3, 1)])) for _ in terms]
    dtype = draw(st.sampled_from(["float64", "float32", "int8", "bool"]))
    operands = []
    for term, batch in zip(terms, batches, strict=True):
        broadcast = draw(st.sampled_from(["", "", "a"]))
        shape = [1 if label == broadcast else sizes[label] for label in term]
        operands.append(draw(arrays(dtype, (*shape[:1], *(batch or ()), *shape[1:]))))
    spelled = [
        t if b is None else f"{t[:1]}...{t[1:]}" for t, b in zip(terms, batches, strict=True)
    ]
    labels = draw(st.permutations(sorted(set("".join(terms)))))
    output = "->" + "".join(labels[: draw(st.integers(0, 3))]) + "..."
    return ",".join(spelled) + draw(st.sampled_from([output, ""])), operands


def test_against_numpy(mode):
    @for_examples(host=150, xla=6)
    def check(draw):
        subscripts, operands = draw_call(draw)
        found = mode(lambda *xs: un.einsum(subscripts, *xs))(*operands)
        assert_same(found, np.einsum(subscripts, *operands), ulps=4, floor=300, label=subscripts)


def test_lists_of_ints_in_place_of_subscripts():
    a, b = np.arange(24.0).reshape(2, 3, 4), np.arange(4.0)
    for call in [(a, [..., 1], b, [1]), (a, [30, 1, 0], b, [0], [1, 30]), (b, [0], [])]:
        assert_same(un.einsum(*call), np.einsum(*call))


def test_the_gradient_of_a_repeated_label(mode):
    x, y = np.array([[2.0, 9.0], [9.0, 3.0]]), np.arange(1.0, 7.0).reshape(2, 3)
    dx, dy = mode(un.grad(lambda x, y: un.einsum("ii,ij->", x, y), (0, 1)))(x, y)
    assert (dx.tolist(), dy.tolist()) == ([[6, 0], [0, 15]], [[2] * 3, [3] * 3])


def test_a_chain_is_multiplied_in_a_cheap_order():
    class Largest(un.WrapperContext):
        size = 0

        def wrap(self, operation):
            wrapper = self

            class Measured(un.Operation):
                name = operation.name

                def execute(self, *inputs, **attrs):
                    outputs = operation.execute(*inputs, **attrs)
                    wrapper.size = max(wrapper.size, np.prod(outputs[0].shape))
                    return outputs

            return Measured()

    with Largest() as largest:
        total = un.einsum("i,j,k,i,j,k->", *[np.ones(50)] * 6)
    assert (total.item(), largest.size) == (50**3, 50)


@pytest.mark.parametrize(
    ("subscripts", "problem"),
    [
        ("ij,jk", "'j' has the sizes 3 and 2"),
        ("ij", "it names 1 tensors"),
        ("ij,i", "'i' does not name each axis"),
        ("ij,ij->k", "the output's 'k'"),
        ("ij,i?", "'?' is no letter"),
        ("...j,...j->j", "lacks '...'"),
    ],
)
def test_a_bad_string_is_explained(mode, subscripts, problem):
    with pytest.raises(un.ShapeError, match="einsum") as caught:
        mode(lambda x: un.einsum(subscripts, x, x))(np.ones((2, 3)))
    assert problem in str(caught.value)


def test_a_dtype_must_be_one_that_casting_allows():
    x = np.array([1.5, 2.5])
    assert un.einsum("i->", x, dtype=un.int32, casting="unsafe").item() == 3
    with pytest.raises(un.DTypeError, match="casting='safe'"):
        un.einsum("i->", x, dtype=un.float32)
