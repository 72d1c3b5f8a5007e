"""Calls that only NumPy can run, and writing through `out`."""

import operator
import subprocess
import sys

import numpy as np
import pytest
from scipy import special

import unified as un
from tests.unified.numpy_calls.support import assert_same

X = np.array([0.5, 2.0, 1.0])
LACKING = {
    "numpy.i0: this function": np.i0,
    "numpy.histogram: this function": np.histogram,
    "numpy.spacing: this ufunc": np.spacing,
    "scipy.special.j0: this ufunc": special.j0,
    "numpy.add.reduceat: this method": lambda x: np.add.reduceat(x, [0, 2]),
    "numpy.sin: the keyword signature": lambda x: np.sin(x, signature="d->d"),
    "numpy.pad: a function as the mode": lambda x: np.pad(x, 1, lambda *args: None),
    "numpy.quantile: the method": lambda x: np.quantile(x, [0.5], method="inverted_cdf"),
    "numpy.add: writing into a NumPy array": lambda x: operator.iadd(np.ones(3), x),
    "numpy.cumsum: writing into a NumPy array": lambda x: np.cumsum(x, 0, None, np.empty(3)),
    "numpy.outer: writing into a NumPy array": lambda x: np.outer(x, x, out=np.empty((3, 3))),
}


@pytest.mark.parametrize(("message", "fn"), LACKING.items(), ids=LACKING)
def test_what_we_lack_runs_on_the_host_or_says_so(message, fn):
    assert_same(fn(un.asarray(X)), fn(X), leaf=np.ndarray)
    with pytest.raises(un.GradientError, match=f"(?s)^{message}.*cut.*{__file__}"):
        un.vjp(fn, X)
    with pytest.raises(un.TraceError, match=f"(?s)^{message}.*traced.*{__file__}"):
        un.function(fn)(X)


def test_dtypes_that_we_lack_run_on_the_host():
    x = un.asarray(X)
    assert np.where(x > 1, "high", "low").tolist() == ["low", "high", "low"]
    assert np.multiply(np.ma.array(X, mask=[0, 1, 0]), x).tolist() == [0.25, None, 1]
    with pytest.raises(un.DTypeError, match=r"^numpy\.full_like"):
        un.vjp(lambda t: np.full_like(t, 1, dtype=object), X)


def test_a_result_from_the_host_is_an_array_of_its_own():
    x = un.asarray(X)
    np.trim_zeros(x[None])[0, 0] = 9
    assert x.tolist() == X.tolist()


@pytest.mark.parametrize(
    ("error", "message", "fn"),
    [
        (un.ShapeError, "numpy.vstack: concat", lambda x: np.vstack([x, x[1:]])),
        (un.ShapeError, "numpy.dot: matmul", lambda x: np.dot(x, x[1:])),
        (un.BoundsError, "sum: axis 1", lambda x: np.sum(x, 1)),
        (un.BoundsError, "partition: kth 3", lambda x: np.partition(x, 3)),
        (un.BoundsError, "choose: index -1", lambda x: np.choose([-1], [x])),
        (un.DTypeError, "bitwise_and", lambda x: np.bitwise_and(x, 1)),
        (un.DTypeError, "stack: casting", lambda x: np.stack([x], dtype=int)),
        (un.DTypeError, "add: Cannot cast", lambda x: np.add(x, 1, dtype=int)),
        (un.DTypeError, "astype: casting", lambda x: x.astype(int, casting="safe")),
        (un.ShapeError, "max: `where`", lambda x: np.max(x, where=x > 1)),
        (un.ShapeError, "diag: expected 1 to 2 axes", lambda x: np.diag(x[0])),
        (un.ShapeError, "digitize: expected bins", lambda x: np.digitize(1, x)),
    ],
)
def test_an_error_names_what_was_called(error, message, fn):
    with pytest.raises(error, match=f"^{message}"):
        fn(un.asarray(X))


def test_out_points_a_tensor_at_the_result(mode):
    target = un.zeros((2, 3))
    mode(lambda x: np.multiply(x, 2, out=target))(X)
    assert target.tolist() == [[1, 4, 2]] * 2


@pytest.mark.parametrize(
    "write",
    [
        lambda x: np.sin(1.0, out=x[1:]),
        lambda x: np.cumsum(x[1:], out=x[1:]),
        lambda x: np.copyto(x[1:], 0),
        lambda x: np.add.at(x[1:], 0, 1),
        lambda x: x[1:].sort(),
        lambda x: operator.setitem(x.flat, 0, 1),
    ],
)
def test_writing_into_a_slice_is_refused(write):
    with pytest.raises(un.DTypeError, match="not a view"):
        write(un.asarray(X))


def test_round_gives_an_integer_as_pythons_does():
    assert list(range(round(un.asarray(2.5)))) == [0, 1]


def test_the_table_loads_on_first_need_and_without_scipy():
    script = """if True:
        import sys, numpy as np, unified as un
        x = un.ones(3)
        np.ones(3) * np.sin(x).reshape(3).sum(), x.mean(), x.max(0), x.astype(int)
        assert "unified._numpy" not in sys.modules
        np.exp2(np.sum(x))
        assert "unified._numpy" in sys.modules and "scipy" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True)
