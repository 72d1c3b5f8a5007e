"""Run by test_devices.py, in a process where JAX has four CPU devices."""

import jax
import numpy as np
import pytest

import unified as un

CPUS = [un.Device("cpu", index) for index in range(4)]


@pytest.fixture
def backend():
    with un.backend("jax") as context:
        yield context


def where(x):
    """Return the index of the device, as JAX and we both must see it."""
    (device,) = x.handle.native.devices()
    assert x.device == CPUS[device.id]
    return device.id


def test_they_are_listed(backend):
    assert list(backend.devices()) == list(un.__array_namespace_info__().devices()) == CPUS


def test_variables_on_three_devices_add_up(mode):
    variables = []
    for index in (1, 2, 3):
        with un.device(f"cpu:{index}"):
            variables.append(un.Variable(float(index)))
    with un.GradientTape() as tape:
        total = mode(lambda: variables[0] + variables[1] + variables[2])()
    assert (total.item(), where(total)) == (6, 1)
    assert (
        list(map(where, variables))
        == list(map(where, tape.gradient(total, variables)))
        == [1, 2, 3]
    )


def test_an_update_keeps_the_device(mode):
    here, there = un.Variable(un.ones(2)), un.Variable(un.ones(2, device="cpu:2"))

    @mode
    def exchange():
        here.assign_add(there)
        with un.device("cpu:3"):
            there.assign(here * 5)

    exchange()
    assert [(where(x), x.tolist()) for x in (here, there)] == [(0, [2, 2]), (2, [10, 10])]


def test_to_device_shares_or_copies(backend):
    x = un.arange(4.0)
    same, other = x.to_device("cpu:0"), x.to_device(CPUS[1])
    address = x.handle.native.unsafe_buffer_pointer()
    assert same.handle.native.unsafe_buffer_pointer() == address
    assert (where(other), other.dtype, other.tolist()) == (1, un.float64, [0, 1, 2, 3])


@pytest.mark.parametrize("start", [0, 1])
def test_the_gradient_flows_back(mode, start):
    moved = mode(un.value_and_grad(lambda x: (x.to_device("cpu:2") ** 2).sum()))
    value, gradient = moved(un.asarray([1.0, 3.0], device=CPUS[start]))
    assert (value.item(), where(value)) == (10, 2)
    assert (gradient.tolist(), where(gradient)) == ([2, 6], start)


MAKERS = {
    "asarray": lambda **kw: un.asarray([1, 2], **kw),
    "from JAX": lambda **kw: un.asarray(jax.device_put(np.ones(2, np.float32)), **kw),
    "from_dlpack": lambda **kw: un.from_dlpack(np.ones(2), **kw),
    "astype": lambda **kw: un.astype(un.ones(2), un.int8, **kw),
    "zeros": lambda **kw: un.zeros(2, **kw),
    "full_like": lambda **kw: un.full_like(np.ones(2), 3, **kw),
    "arange": lambda **kw: un.arange(2, **kw),
    "linspace": lambda **kw: un.linspace(0, 1, 3, **kw),
    "eye": lambda **kw: un.eye(2, **kw),
    "fftfreq": lambda **kw: un.fft.fftfreq(4, **kw),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_a_tensor_is_made_where_it_is_asked_for(mode, make):
    assert where(mode(lambda: make(device="cpu:1"))()) == 1
    with un.device("cpu:2"):
        assert where(mode(make)()) == 2
        assert where(mode(lambda: make(device="cpu:0"))()) == 0
    assert where(mode(make)()) == 0


def test_results_follow_their_inputs(mode):
    on_host = un.define_op("doubled_on_host", {"numpy": lambda x: 2 * x}, replace=True)
    table = np.arange(2000.0)

    @mode
    def everything(x):
        return [
            2 * x + np.ones(2),
            x[1:],
            x[un.asarray([0])],
            un.zeros_like(x),
            un.zeros(2, device=x.device),
            un.linalg.eigvals(x * un.eye(2)),
            on_host(x),
            x[0] * table,
            un.vmap(un.sin)(x),
            un.scan(lambda total, y: (total + y, total), 0.0, x)[1],
        ]

    assert set(map(where, everything(un.ones(2, device="cpu:3")))) == {3}


def test_blocks_nest_and_end(backend):
    x = un.ones(2)
    with un.device("cpu:1") as chosen:
        with un.device("cpu:2"):
            assert where(x * 2) == 2
            with un.backend("numpy"):
                assert (x * 2).device == CPUS[0]
        assert (where(x * 2), where(x.to_device("cpu:3"))) == (1, 3)
        assert un.__array_namespace_info__().default_device() == chosen == CPUS[1]
    assert where(x * 2) == 0


def test_a_jax_array_stays_where_it_is_or_is_gathered(backend):
    values = np.arange(4, dtype=np.float32)
    assert where(un.asarray(jax.device_put(values, jax.devices()[2]))) == 2
    parts = jax.NamedSharding(jax.make_mesh((4,), ("i",)), jax.P("i"))
    assert (un.asarray(jax.device_put(values, parts)) + 1).tolist() == [1, 2, 3, 4]


def test_ops_run_inside_the_users_mesh(mode):
    def total(size):
        return mode(lambda x: un.sum(x * 3))(un.ones(size)).item()

    found, whole = [], jax.sharding.PartitionSpec()
    with jax.set_mesh(jax.make_mesh((4,), ("rows",))):
        found.append(total(21))
        jax.shard_map(lambda: found.append(total(22)), in_specs=(), out_specs=whole)()
    assert [*found, total(21), total(22)] == [63, 66] * 2


def test_new_tensors_follow_jaxs_default_device(mode, backend):
    scaled = mode(lambda x: x * 0.625)
    with jax.default_device(jax.devices()[2]):
        assert backend.devices()[0] == CPUS[2]
        made = [un.ones(2), un.asarray(0.5), un.Variable([1]), mode(lambda: un.zeros(2))()]
        assert [where(x) for x in [*made, scaled(un.asarray([1.0]))]] == [2] * 5
        assert where(scaled(un.ones(2, device="cpu:0"))) == 0
    assert where(scaled(un.ones(2))) == 0  # the scalar is still cached
    assert where(scaled(made[0])) == 2
