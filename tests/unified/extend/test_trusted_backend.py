import numpy as np
import pytest

import unified as un
from tests.unified.extend.trusted import Trusted
from unified import extend
from unified.conformance import run_suite

X = np.array([0.5, -1.0, 2.0])


def test_it_passes_the_suite():
    ops = ["add", "tanh", "sum", "matmul", "take", "softmax", "eigh", "scan", "stop_gradient"]
    report = run_suite(Trusted(), ops=ops, examples=3, seed=0)
    assert report.passed, str(report)


@pytest.mark.parametrize("compiled", [lambda fn: fn, un.function], ids=["eager", "compiled"])
def test_its_kernel_runs_in_place_of_the_body_of_a_users_composition(name, compiled):
    calls = []
    cube = extend.composition(name=name)(lambda x: x * x * x)
    with un.backend(Trusted(**{name: lambda x: calls.append(x.shape) or x**3})):
        np.testing.assert_array_equal(compiled(cube)(X).numpy(), X**3)
    assert calls == [(3,)]


def test_a_kernel_that_fails_is_named():
    with un.backend(Trusted(exp=lambda x: 1 // 0)):  # noqa: SIM117
        with pytest.raises(un.BackendError, match=r"exp: .*'trusted'.*ZeroDivisionError"):
            un.exp(X)


def test_an_adopted_value_is_copied_once_and_stays_the_same_to_tapes():
    context, handle = Trusted(), un.asarray(X).handle
    adopted = extend.adopt(context, handle)
    assert (adopted.context, adopted.serial_number) == (context, handle.serial_number)
    assert extend.adopt(context, handle) is adopted
    np.testing.assert_array_equal(adopted.numpy(), X)


def test_keys_tell_apart_the_attributes_that_a_kernel_could():
    values = [1, 1.0, True, 0.0, -0.0, (1,), np.ones(2), np.ones(3)]
    assert len({extend.attrs_key({"a": x}) for x in values + values}) == len(values)


def test_keys_compare_subgraphs_by_what_they_compute():
    keys = [extend.attrs_key({"body": un.make_graph(fn, X)}) for fn in (un.sin, un.sin, un.cos)]
    assert keys[0] == keys[1] != keys[2]


def test_a_process_that_is_alone_waits_for_nobody():
    with extend.rendezvous("op", "", bytes(16)) as do_agree:
        assert do_agree
    assert not extend.has_left_group()
