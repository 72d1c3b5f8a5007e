"""Each trait of an op, against what the op does in the calls that the conformance records make."""

import inspect
from collections import defaultdict
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pytest

import unified as un
from unified._graph.edits import without_dead_code
from unified._interface.definitions import DEFINITIONS
from unified._interface.dim import evaluated
from unified._interface.host import host_backend
from unified._interface.spec import ValueSpec
from unified._interface.stack import active_stack
from unified._interface.traits import HasTraits, Linear, Traits
from unified._tensor.composition import Composition
from unified.conformance._records import RECORDS
from unified.conformance._samples import planned, planned_smooth

OPS = [op for _, op in DEFINITIONS.items() if isinstance(op, un.Primitive | Composition)]
MAX_CALLS = 60


class Call(NamedTuple):
    op: str
    arrays: list
    attrs: dict

    def run(self, arrays=None, **attrs):
        kernel = host_backend().kernel_for(self.op, "numpy")
        with np.errstate(all="ignore"):
            found = kernel(*(self.arrays if arrays is None else arrays), **self.attrs | attrs)
        return [np.asarray(y) for y in (found if isinstance(found, tuple) else [found])]

    @property
    def floats(self):
        return [i for i, x in enumerate(self.arrays) if x.dtype in (un.float64, un.complex128)]


class _Collector(un.WrapperContext):
    """Keeps one small call of each kind, also of the ops inside compositions."""

    def __init__(self):
        super().__init__()
        self.calls = defaultdict(dict)

    def wrap(self, operation):
        return _Collected(self, operation)


class _Collected(un.Operation):
    def __init__(self, collector, operation):
        self.name, self._collector, self._operation = operation.name, collector, operation

    def execute(self, /, *inputs, **attrs):
        outputs = self._operation.execute(*inputs, **attrs)
        op, calls = DEFINITIONS[self.name], self._collector.calls[self.name]
        kind = repr(([(x.shape, x.dtype) for x in inputs], attrs))
        is_small = all(np.prod(x.shape) <= 500 for x in inputs)
        if kind not in calls and len(calls) < MAX_CALLS and is_small:
            calls[kind] = Call(self.name, [x.numpy().copy() for x in inputs], attrs)
            if isinstance(op, Composition):
                op._expand(active_stack().pushed(self._collector), inputs, attrs)
        return outputs


def _examples(record):
    dtypes = [x for x in (un.float64, un.complex128) if x in record.dtypes]
    if record.smooth is not None and dtypes:
        return chain.from_iterable(planned_smooth(record, dtype) for dtype in dtypes), True
    return islice(planned(record, dtypes[:1] or record.dtypes[-1:]), 20), False


def _run(record, example, is_smooth):
    tensors = [un.asarray(x) for x in example.arrays]
    example.call(record.function, tensors)  # a tape takes apart what has no rule
    sources = [x for x in tensors if is_smooth and x.dtype.kind in "fc"]
    with un.GradientTape() as tape:
        tape.watch(sources)
        result = example.call(record.function, tensors)
    if sources and isinstance(result, un.Tensor) and result.dtype.kind in "fc":
        tape.gradient(un.real(result) if result.dtype.kind == "c" else result, sources)


@cache
def _all_calls():
    with un.backend("numpy"), _Collector() as collector:
        for record in RECORDS.values():
            examples, is_smooth = _examples(record)
            for example in examples:
                _run(record, example, is_smooth)
    return collector.calls


def calls_of(op):
    calls = list(_all_calls()[op.name].values())
    assert calls, "no record runs it"
    return calls


def each_op(wanted=lambda op: True):
    return pytest.mark.parametrize("op", list(filter(wanted, OPS)), ids=lambda op: op.name)


def assert_close(found, expected):
    assert found.shape == expected.shape
    if found.dtype.kind in "fc":
        tolerance = np.finfo(found.dtype).eps ** 0.5
        np.testing.assert_allclose(found, expected, tolerance, tolerance)
    else:
        np.testing.assert_array_equal(found, expected)


def test_each_key_of_a_declaration_has_a_default():
    assert all(hasattr(HasTraits, key) for key in Traits.__annotations__)


@each_op()
def test_the_numbers_of_inputs_and_outputs(op):
    _, *parameters = inspect.signature(op._rule).parameters.values()
    if isinstance(op, Composition):
        parameters = inspect.signature(op._body).parameters.values()
    assert (op.arity is None) == any(x.kind is x.VAR_POSITIONAL for x in parameters)
    for call in calls_of(op):
        assert op.arity in (None, len(call.arrays))
        assert op.output_count == len(call.run())


@each_op(lambda op: isinstance(op, un.Primitive) or op.name in host_backend().kernels)
def test_only_a_view_shares_memory_and_only_with_its_first_input(op):
    shared = {
        position
        for call in calls_of(op)
        for y in call.run()
        for position, x in enumerate(call.arrays)
        if np.shares_memory(x, y)
    }
    assert shared <= ({0} if op.may_be_view else set())


@each_op(lambda op: op.linear)
def test_linearity(op):
    rng = np.random.default_rng(0)

    def noise(x):
        real, imag = rng.normal(size=(2, *x.shape))
        return np.asarray(real + 1j * imag if x.dtype.kind == "c" else real)

    def at(call, changed):
        return call.run([np.asarray(changed.get(i, x)) for i, x in enumerate(call.arrays)])[0]

    calls = [call for call in calls_of(op) if call.floats and call.run()[0].dtype.kind in "fc"]
    assert calls
    for call in calls:
        groups = {
            Linear.TOGETHER: [call.floats],
            Linear.EACH: [[i] for i in call.floats],
            Linear.FIRST: [[0]],
        }
        call = call._replace(
            arrays=[noise(x) if i in call.floats else x for i, x in enumerate(call.arrays)]
        )
        for group in groups[op.linear]:
            a, b = ({i: noise(call.arrays[i]) for i in group} for _ in range(2))
            mixed = at(call, {i: 2 * a[i] - 3 * b[i] for i in group})
            assert_close(mixed, np.asarray(2 * at(call, a) - 3 * at(call, b)))


def _with_distinct_values(call):
    """Return the call with data in which no value repeats."""
    rng, dtype = np.random.default_rng(0), call.arrays[0].dtype
    arrays = [
        np.asarray(rng.uniform(1, 2, x.shape), dtype) if x.dtype == dtype else x
        for x in call.arrays
    ]
    return call._replace(arrays=arrays)


@each_op(lambda op: op.only_copies)
def test_an_op_that_only_copies_makes_no_new_value(op):
    calls = [_with_distinct_values(call) for call in calls_of(op) if 0 in call.floats]
    assert calls
    for call in calls:
        given = np.concatenate([call.arrays[i].ravel() for i in call.floats])
        assert np.isin(call.run()[0], given).all()


@each_op(lambda op: op.updates_first)
def test_an_update_changes_only_a_part_and_can_do_so_in_place(op):
    calls = [_with_distinct_values(call) for call in calls_of(op) if 0 in call.floats]
    assert calls
    for call in calls:
        (result,), (first, values, *indices) = call.run(), call.arrays
        assert (result.shape, result.dtype) == (first.shape, first.dtype)
        assert np.count_nonzero(result != first) <= values.size
        buffer = first.copy()
        assert call.run([buffer, values, *indices], out=buffer)[0] is buffer
        np.testing.assert_array_equal(buffer, result)


@each_op(lambda op: op.is_elementwise)
def test_an_elementwise_op_broadcasts_and_takes_each_element_alone(op):
    for call in calls_of(op):
        (result,), arrays = call.run(), np.broadcast_arrays(*call.arrays)
        assert result.shape == arrays[0].shape
        for index in islice(np.ndindex(result.shape), 0, 12, 5):
            assert_close(call.run([x[index][None] for x in arrays])[0], result[index][None])


def _assert_maps(call, **attrs):
    other = [np.asarray(x * 0.75) if i in call.floats else x for i, x in enumerate(call.arrays)]
    found = call.run([np.stack(pair) for pair in zip(call.arrays, other, strict=True)], **attrs)
    for y, *lanes in zip(found, call.run(), call.run(other), strict=True):
        assert_close(y, np.stack(lanes))


@each_op(lambda op: op.works_along_axes or "axis" in op.attrs)
def test_an_op_along_axes_maps_over_another(op):
    assert op.works_along_axes
    for call in calls_of(op):
        axis = call.attrs["axis"]
        _assert_maps(call, axis=axis + 1 if type(axis) is int else tuple(n + 1 for n in axis))


@each_op(lambda op: op.takes_batch_axes)
def test_an_op_that_takes_batch_axes_maps_over_them(op):
    for call in calls_of(op):
        if op.name == "pinv":  # its tolerance broadcasts, and so must be aligned first
            x, rtol = call.arrays
            call = call._replace(arrays=[x, np.broadcast_to(rtol, x.shape[:-2])])
        _assert_maps(call)


@each_op(lambda op: op.fits_any_size)
def test_a_rule_that_passed_with_a_name_passes_with_any_positive_size(op):
    def replaced(value, change):
        return tuple(map(change, value)) if type(value) is tuple else change(value)

    def results(call, change):
        specs = [ValueSpec(replaced(x.shape, change), x.dtype, "x") for x in call.arrays]
        sized = {k: replaced(x, change) for k, x in call.attrs.items() if k in ("shape", "n")}
        return op.output_types(specs, call.attrs | sized)

    for call in calls_of(op):
        for size in {n for x in call.arrays for n in x.shape}:
            try:
                named = results(call, _swapping(size, un.Dim("n")))
            except un.UnifiedError:  # nothing is promised
                continue
            for number in (1, 2, 7):
                expected = [(replaced(shape, _given(number)), dtype) for shape, dtype in named]
                is_positive = all(n > 0 for shape, _ in expected for n in shape)
                if is_positive and all(x.size for x in call.arrays):
                    assert list(results(call, _swapping(size, number))) == expected


def _swapping(old, new):
    return lambda size: new if size == old else size


def _given(number):
    return lambda size: evaluated(size, {"n": number}) if type(size) is un.Dim else size


def test_an_unused_op_stays_only_if_it_is_a_check():
    def unused(x, i):
        un.exp(x)[i], x[3]
        return x

    graph = un.make_graph(unused, un.TensorSpec("n", "float64"), np.array(0))
    kept = {node.op for node in without_dead_code(graph).nodes}
    checks = {name for name, op in DEFINITIONS.items() if op.must_run}
    assert kept - {"constant", "identity"} == checks
    for size, index in [(4, 4), (3, 0)]:
        with pytest.raises(un.BoundsError):
            graph.optimize()(np.ones(size), np.array(index))


def test_markers_and_control_flow_have_their_own_gradients_and_no_other_op_has():
    un.grad(un.function(un.checkpoint(un.sin)))(1.0)  # loads them
    for name, op in DEFINITIONS.items():
        assert (op._own_gradient is not None) == (op.is_marker or op.runs_subgraphs), name
