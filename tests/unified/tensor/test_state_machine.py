"""Random histories of updates, tapes, compiled calls and failures, against plain NumPy arrays.

Values are small whole numbers, so they must agree exactly.
"""

import numpy as np
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import unified as un

ROWS = 8
# The bytes from which an update writes over a buffer, `numpy` fuses, and `jax` donates. From the
# last, `graph` also runs its waiting nodes.
THRESHOLDS = 1 << 15, 1 << 19, 1 << 22

backends = st.sampled_from(["numpy", "graph", "jax"])
tensors, rows, numbers = st.integers(0, 2), st.integers(0, ROWS - 1), st.integers(-2, 2).map(float)


def _fail(x):
    raise ValueError("on purpose")


failing = un.define_op("state_machine_failure", {"numpy": _fail}, replace=True)


def step(a, b, row, number):
    a += number
    b[row] = a[0]


class History(RuleBasedStateMachine):
    def __init__(self, width, compiled):
        super().__init__()
        self.step = compiled
        self.model = [np.full((ROWS, width), float(i)) for i in range(3)]
        self.tensors = [un.asarray(self.model[0]), *map(un.Variable, self.model[1:])]
        self.kept = []  # pairs: a way to read something later, and what it must give

    @rule(backend=backends, i=tensors, row=rows, number=numbers)
    def set_row(self, backend, i, row, number):
        with un.backend(backend):
            self.tensors[i][row] = number
        self.model[i][row] = number

    @rule(backend=backends, i=tensors, j=tensors)
    def subtract(self, backend, i, j):
        with un.backend(backend):
            self.tensors[i] -= self.tensors[j]
        self.model[i] -= self.model[j]

    @rule(backend=backends, i=tensors, j=tensors, row=rows, number=numbers)
    def call(self, backend, i, j, row, number):
        with un.backend(backend):
            self.step(self.tensors[i], self.tensors[j], un.asarray(row), number)
        self.model[i] += number
        self.model[j][row] = self.model[i][0]

    @rule(backend=backends, i=tensors, j=tensors)
    def fail_in_a_call(self, backend, i, j):
        with un.backend(backend), pytest.raises(un.BoundsError):
            self.step(self.tensors[i], self.tensors[j], un.asarray(ROWS), 1.0)

    @rule(backend=backends, i=tensors, is_whole=st.booleans())
    def fail_in_an_update(self, backend, i, is_whole):
        x = self.tensors[i]
        with un.backend(backend), pytest.raises(un.BackendError):
            x.__iadd__(failing(x)) if is_whole else x.__setitem__(0, failing(x[1]))

    @rule(backend=backends, i=tensors, how=st.sampled_from(["copy", "reshape", "numpy"]))
    def hold_on(self, backend, i, how):
        x = self.tensors[i]
        with un.backend(backend):
            held = {"copy": x.copy, "reshape": lambda: x.reshape(x.shape), "numpy": x.numpy}[how]()
        self.kept.append((lambda: held, self.model[i].copy()))

    @rule(backend=backends, later=backends, i=tensors, row=rows)
    def record(self, backend, later, i, row):
        """The tape keeps the old value, while the tensor is updated inside its block and after."""
        x, before = self.tensors[i], self.model[i].copy()
        with un.backend(backend), un.GradientTape() as tape:
            tape.watch(x)
            loss = un.sum(x * x)
            x[row] = 1.0
        self.model[i][row] = 1
        self.kept.append((un.backend(later)(lambda: tape.gradient(loss, x)), 2 * before))

    @rule()
    def read_what_was_kept(self):
        while self.kept:
            read, expected = self.kept.pop()
            assert np.array_equal(read(), expected)

    @invariant()
    def the_tensors_are_the_model(self):
        for x, expected in zip(self.tensors, self.model, strict=True):
            assert np.array_equal(x.numpy(), expected)

    def teardown(self):
        self.read_what_was_kept()


@pytest.mark.parametrize("size", [n + offset for n in THRESHOLDS for offset in (-8 * ROWS, 0)])
def test_any_history_agrees_with_numpy(size):
    options = settings(
        phases=[Phase.generate],
        max_examples=4,
        stateful_step_count=20,
        derandomize=True,
        deadline=None,
        database=None,
    )
    compiled = un.function(step)
    run_state_machine_as_test(lambda: History(size // 8 // ROWS, compiled), settings=options)
