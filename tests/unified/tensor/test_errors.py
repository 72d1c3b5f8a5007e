"""An error comes at the call, says what was wrong, and leaves the library usable."""

import pytest

import unified as un

CASES = {
    "matmul": (lambda x: x @ x, un.ShapeError, ValueError, r"matmul.*\(2, 3\).*transpose"),
    "add": (lambda x: x + x.T, un.ShapeError, ValueError, r"add.*\(2, 3\).*\(3, 2\)"),
    "reshape": (lambda x: x.reshape(4), un.ShapeError, ValueError, r"reshape.*\(4,\)"),
    "axis": (lambda x: x.sum(2), un.BoundsError, IndexError, r"sum.*2"),
    "dtype": (lambda x: x & x, un.DTypeError, TypeError, r"bitwise_and.*float64"),
    "operand": (lambda x: x + "1", un.DTypeError, TypeError, r"add.*expected.*got '1'"),
    "index": (lambda x: x[2], un.BoundsError, IndexError, r"getitem.*2.*from -2 to 1"),
    "float index": (lambda x: x[x], un.DTypeError, TypeError, r"getitem.*integers.*float64"),
    "computed index": (
        lambda x: x[x.astype(un.int64) + 4],
        un.BoundsError,
        IndexError,
        r"getitem.*5.*from -2 to 1",
    ),
    "negative power": (
        lambda x: 2 ** -x.astype(un.int64),
        un.DomainError,
        ValueError,
        r"pow.*-1.*float",
    ),
}


@pytest.mark.parametrize(("misuse", "error", "built_in", "text"), CASES.values(), ids=CASES)
def test_an_error_is_raised_without_reading_the_result(
    backend, mode, misuse, error, built_in, text
):
    x = un.ones((2, 3))
    with pytest.raises(error, match=text) as caught:
        mode(misuse)(x)
    assert isinstance(caught.value, built_in)
    assert isinstance(caught.value, un.UnifiedError)
    assert un.current_backend() is backend
    assert mode(lambda x: x.sum())(x).item() == 6
