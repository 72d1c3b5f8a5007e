"""Where one of NumPy's idioms means something else on a tensor, a warning says so."""

import pickle
import types
import warnings

import numpy as np
import pytest

import unified as un

A = np.array([[1.0, 2.0], [3.0, 4.0]])
WRAPPERS = pytest.mark.parametrize("wrap", [lambda fn: fn, un.function], ids=["eager", "compiled"])
VIEWS = {
    "row": lambda a: next(iter(a)),
    "slice": lambda a: a[1:],
    "reshape": lambda a: a.reshape(-1),
    "transpose": lambda a: a.T,
    "view of a view": lambda a: a.T[::-1].reshape(2, 2, 1),
    "split": lambda a: un.split(a, 2)[0],
    "NumPy's": lambda a: np.fliplr(a),
}
SCALARS = {
    "element": lambda a: a[0, 0],
    "reduction": lambda a: a.min(),
    "arithmetic": lambda a: a[0, 1] / 2,
    "product": lambda a: a[0] @ np.array([1.0, 0.0]),
}


@WRAPPERS
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_write_into_a_view_warns_unless_it_is_read(view, wrap):
    def write(a, is_read):
        part = view(a)
        part += 1
        part *= 2
        return part if is_read else a * 1

    a = un.asarray(A)
    assert wrap(write)(a, True).tolist() == ((view(A) + 1) * 2).tolist()
    with pytest.warns(un.MeaningWarning, match="In NumPy it would be a view") as told:
        assert wrap(write)(a, False).tolist() == A.tolist()
    assert [(x.filename, x.lineno) for x in told] == [(__file__, write.__code__.co_firstlineno + 3)]


@pytest.mark.parametrize("size", [4, 1 << 16])
def test_item_assignment_into_a_reshape_warns(size):
    a = un.zeros((2, size)) + 0
    with pytest.warns(un.MeaningWarning):
        a.reshape(-1)[::3] = 1
    assert not a.numpy().any()


def test_a_line_warns_once():
    a = un.ones((5, 2))
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("default")
        for row in a:
            row /= 2
        del row
    assert len(told) == 1


def test_what_is_no_view_in_numpy_gives_no_warning():
    a = un.asarray(A)
    for make in (lambda: a[[0]], lambda: a[0].copy(), lambda: (a + 1).reshape(-1)):
        part = make()
        part += 1
    a[1] += 2
    a[0, 0] -= 1
    assert a.tolist() == [[0, 2], [5, 6]]


@WRAPPERS
@pytest.mark.parametrize("scalar", SCALARS.values(), ids=SCALARS)
def test_a_scalar_warns_when_it_is_read_under_an_old_name(scalar, wrap, backend):
    def update(a, is_read):
        first = y = scalar(a)
        y += 1
        y *= 3
        return first + 0 if is_read else y

    assert wrap(update)(un.asarray(A), False).item() == 6
    with pytest.warns(un.MeaningWarning, match="under another name"):
        assert wrap(update)(un.asarray(A), True).item() == 6


def test_an_array_with_no_axes_shares_its_updates_in_silence():
    key, one = un.random.key(0), un.sum(un.ones(1))
    arrays = [un.asarray(1.0), un.Variable(1.0), un.ones(()), un.full((), 1.0), un.asarray(one)]
    arrays += [
        un.asarray(un.sum(un.ones(1)), un.float32),
        un.random.uniform(key, (), low=1, high=1),
    ]
    for x in arrays:
        x -= 0.5
    assert [x.item() for x in arrays] == [0.5] * len(arrays)


def test_a_scalar_that_is_state_stays_one_tensor():
    state = types.SimpleNamespace(total=un.sum(un.ones(2)))

    @un.function
    def add():
        state.total += 1

    for _ in range(3):
        add()
        state.total += 10
    assert (state.total.item(), add.trace_count) == (35, 1)

    watched = un.sum(un.ones(2))
    with un.GradientTape() as tape:
        tape.watch(watched)
        watched *= 3
    assert tape.gradient(watched, watched).item() == 3


def cube(r):
    y = r
    y *= r
    y *= r
    return y


@WRAPPERS
@pytest.mark.parametrize("number", [2.0, np.float64(2), np.float32(2)], ids=repr)
def test_a_number_that_is_an_argument_never_changes(number, wrap):
    assert wrap(cube)(number) == 8
    assert wrap(un.grad(un.function(cube)))(number) == 12
    assert wrap(lambda r: un.jvp(cube, (r,), (1.0,))[1])(number) == 12
    assert wrap(lambda r: un.cond(r > 0, cube, cube, r))(number) == 8
    assert un.make_graph(cube, number)(number) == 8


def test_pickling_a_followed_tensor_warns():
    with pytest.warns(un.MeaningWarning, match="pickled"):
        un.grad(lambda x: pickle.loads(pickle.dumps(x)) * x)(3.0)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_product_with_a_matrix_is_numpys():
    matrix, a = np.matrix(A.T), un.asarray(A)
    assert (matrix * a).tolist() == (matrix * A).tolist()
    assert (a * matrix).tolist() == (A * matrix).tolist()
    with pytest.warns(un.MeaningWarning, match="np.matrix"):
        a[0] * matrix


@pytest.mark.parametrize("how", ["argument", "static", "method", "bound"])
def test_an_attribute_that_has_changed_since_the_trace_warns(how):
    class Model:
        def __init__(self):
            self.options = types.SimpleNamespace(rate=2.0)

        def scaled(self, x):
            return self.options.rate * x

    model, x = Model(), un.ones(())
    call = {
        "argument": types.MethodType(un.function(Model.scaled), model),
        "static": types.MethodType(un.function(Model.scaled, static="self"), model),
        "method": un.function(Model.scaled).__get__(model),
        "bound": un.function(model.scaled),
    }[how]
    for _ in range(3):
        model.options.rate = float("2")  # equal, though not the same object
        assert call(x).item() == 2
    model.options.rate = 3.0
    with pytest.warns(un.MeaningWarning, match="Model.options.rate has changed"):
        assert call(x).item() == 2


def test_a_string_after_a_variables_value_is_its_name():
    v = un.Variable(1.0, "w")
    assert (v.name, v.trainable) == ("w", True)


class Defaults:
    rate = 2.0


class Slotted:
    __slots__ = "rate"


@pytest.mark.parametrize("kind", [Defaults, Slotted])
def test_an_attribute_is_found_in_classes_slots_and_containers(kind):
    layer = kind()
    if kind is Slotted:
        layer.rate = 2.0
    model = Defaults()
    model.parts = {"layers": [layer], un.ones(1): 0}
    scaled = un.function(lambda model, x: model.parts["layers"][0].rate * x)
    assert [scaled(model, 1.0).item() for _ in range(3)] == [2, 2, 2]
    layer.rate = 3.0
    with pytest.warns(un.MeaningWarning, match=r"parts\['layers'\]\[0\].rate has") as caught:
        scaled(model, 1.0)
    assert [warning.filename for warning in caught] == [__file__]


def test_a_view_that_a_compiled_function_updates_warns(backend):
    @un.function
    def halve(row):
        row /= 2

    x = un.ones((4, 2))
    for i in range(4):  # the later calls take the quick path
        with pytest.warns(un.MeaningWarning, match="nothing read"):
            halve(x[i])


@pytest.mark.parametrize("copied", [lambda a: a.flatten(), lambda a: un.reshape(a, -1, copy=True)])
def test_what_numpy_copies_is_no_view(copied):
    x = un.asarray(A)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        copied(x).__iadd__(1)
    assert not caught


@pytest.mark.parametrize(
    "made",
    [un.function(un.sum), lambda a: un.take(a, 0), lambda a: un.grad(un.square)(a[0])],
    ids=["compiled", "take", "gradient"],
)
def test_a_result_of_a_transform_is_a_scalar_too(made):
    for _ in range(3):
        first = y = made(un.ones(1))
        y += 1
        with pytest.warns(un.MeaningWarning, match="under another name"):
            assert first.item() == y.item()
