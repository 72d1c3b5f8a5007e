import contextvars

import numpy as np
import pytest

import unified as un

X = np.array([[1.0, 2.0], [3.0, 4.0]])


def build():
    w = un.Variable(X)
    with un.backend("graph") as ctx:
        x, i = un.placeholder(("batch", 2), float, name="x"), un.placeholder((), int, name="i")
        assert (w * 2).tolist() == (X * 2).tolist()  # what needs no placeholder has its value
        with un.name_scope("layer"):
            y = un.function(un.tanh)(x @ w) + un.zeros((x.shape[0], 1))
        total = un.scan(lambda c, row: (c + row, None), x[0], y)[0]
        return ctx.finalize(inputs=[x, i], outputs={"row": y[i], "total": total})


def test_it_runs_anywhere_and_its_names_repeat(backend):
    graph = build()
    assert graph.node("layer/tanh").outputs[0].shape == ("batch", 2)
    assert [node.name for node in graph.nodes] == [node.name for node in build().nodes]
    assert [node.op for node in graph.nodes].count("scan") == 1
    result, y = graph(X / 9, 1), np.tanh(X / 9 @ X)
    np.testing.assert_allclose(result["row"].numpy(), y[1], 1e-15)
    np.testing.assert_allclose(result["total"].numpy(), X[0] / 9 + y.sum(0), 1e-15)


def test_tapes_and_custom_gradients_work_on_placeholders():
    @un.custom_gradient
    def odd(x):
        kept = x + 1
        return x, lambda g: [g * kept]

    with un.backend("graph") as ctx, un.GradientTape() as tape:
        x = un.placeholder((), float)
        tape.watch(x)
        y = odd(x) * 2
        graph = ctx.finalize([x], [y, tape.gradient(y, x)])
    assert graph(3.0)[1].item() == graph.gradients(of=0)(3.0)[2].item() == 8


def test_a_placeholder_has_no_value():
    with un.backend("graph"):
        y = un.placeholder((), float) + 1
        for read in (y.numpy, y.item, lambda: bool(y), lambda: un.Variable(0.0).assign(y)):
            with pytest.raises(un.TraceError, match="depends on a placeholder"):
                read()


def test_a_value_of_one_graph_is_refused_in_another():
    with un.backend("graph") as ctx:
        x = un.placeholder((), float)
        y = un.sin(x)
        ctx.finalize([x], y)
        assert ctx.finalize([x], [y, x])(0.0)[0].item() == 0  # it can be cut again
        other = un.placeholder((), float)
        for use in (lambda: other + y, lambda: ctx.finalize([other], y)):
            with pytest.raises(un.TraceError, match="after that graph has ended"):
                use()


def test_the_inputs_must_be_all_the_placeholders_that_are_needed():
    with un.backend("graph") as ctx:
        a, b = un.placeholder((), float, "a"), un.placeholder((), float, "b")
        with pytest.raises(un.TraceError, match="placeholder 'b', which is not among"):
            ctx.finalize([a], a + b)
        for inputs in ([a, a], [a + 1], [un.ones(())]):
            with pytest.raises(un.TraceError, match="expected placeholders"):
                ctx.finalize(inputs, a)
        assert ctx.finalize([b], b * 2)(4.0).item() == 8


def test_an_eager_backend_has_no_placeholders_and_ignores_scopes():
    with pytest.raises(un.TraceError, match="builds no graph by hand"):
        un.placeholder((), float)
    with un.name_scope("ignored"):
        assert un.add(1, 2).item() == 3


def test_the_library(backend):
    library, spec = backend.functions, un.TensorSpec(("n",), float)
    library.add("double", un.make_graph(lambda x: x * 2, spec))
    try:
        first = library.find("double")
        library.add("double", un.make_graph(lambda x: x * 2, spec))
        assert library.find("double") is first
        for name in ("double", "sin"):
            with pytest.raises(un.AlreadyExistsError):
                library.add(name, un.make_graph(lambda x: x * 3, spec))
        x = un.asarray([1.0, 2.0])
        assert backend.operation("double").execute(x.handle)[0].numpy().tolist() == [2, 4]
        tape = un.GradientTape()
        tape.watch(x)
        (y,) = un.TapeContext(tape).operation("double").execute(x.handle)
        assert tape.gradient(un.Tensor(y), x).tolist() == [2, 2]
    finally:
        library.remove("double")
    assert library.find("double") is None
    with pytest.raises(un.UnsupportedOpError):
        backend.operation("double")
    with pytest.raises(un.NotFoundError):
        library.remove("double")


def test_a_graph_that_is_never_finalized_does_not_hold_on_to_the_default_backend():
    def switch():
        un.set_default_backend("graph")
        un.placeholder((2,), un.float64)
        un.set_default_backend("numpy")
        return un.ones(2).backend

    before = contextvars.Context().run(un.current_backend)
    try:
        assert contextvars.Context().run(switch) == "numpy"
    finally:
        un.set_default_backend(before)
