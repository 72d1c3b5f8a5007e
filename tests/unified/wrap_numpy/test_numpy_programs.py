"""Random NumPy programs agree with plain NumPy, and their gradients with central differences."""

import numpy as np
import pytest
from hypothesis import Phase, assume, given, settings

import unified as un
from tests.unified.wrap_numpy.programs import programs

# A loop that is unrolled is slow to compile, but must be as right as any other.
pytestmark = pytest.mark.filterwarnings("ignore:wrap_numpy. the loop at .* is unrolled")

EXAMPLES = {"numpy": 25, "graph": 8, "jax": 3}
STEP = 1e-6
BOUND = 100


def outcome(fn, arguments):
    """Return the results of a call, and then its arguments as it has left them."""
    return [*fn(*arguments), *arguments]


def weighted_sum(values):
    """Return a number in which each element of each value counts differently."""
    rng = np.random.default_rng(0)
    return sum((x * rng.uniform(0.5, 1.5, np.shape(x))).sum() for x in values)


class Reference:
    """What plain NumPy makes of a program: its values, and its slopes along some directions."""

    def __init__(self, program):
        self.program, self.fn = program, program.function()
        self.values = [np.asarray(x) for x in outcome(self.fn, program.arguments())]
        rng = np.random.default_rng(1)
        self.directions = [[rng.normal(size=x) for x in program.shapes] for _ in range(2)]
        self.slopes = self.differences(STEP)

    def differences(self, step):
        def moved(direction, distance):
            pairs = zip(self.program.arguments(), direction, strict=True)
            return weighted_sum(outcome(self.fn, [x + distance * d for x, d in pairs]))

        return np.array([(moved(d, step) - moved(d, -step)) / (2 * step) for d in self.directions])

    def is_reliable(self):
        """Tell whether it is bounded and smooth here. Near a tie, the slopes depend on the step."""
        is_bounded = all(np.all(abs(x) < BOUND) for x in self.values if x.dtype.kind == "f")
        return is_bounded and np.allclose(self.slopes, self.differences(4 * STEP), 1e-7, 1e-7)

    def check_values(self, mode):
        tensors = [un.asarray(x) for x in self.program.arguments()]
        found = outcome(mode(un.wrap_numpy(self.fn)), tensors)
        for index, (x, expected) in enumerate(zip(found, self.values, strict=True)):
            np.testing.assert_allclose(
                x.numpy(), expected, 1e-9, 1e-11, err_msg=f"value {index}", strict=True
            )

    def check_gradient(self, mode):
        wrapped = un.wrap_numpy(self.fn)

        def loss(tensors):
            return weighted_sum(outcome(wrapped, [x.copy() for x in tensors]))

        gradients = mode(un.grad(loss))([un.asarray(x) for x in self.program.arguments()])
        slopes = [
            sum(np.vdot(g.numpy(), d) for g, d in zip(gradients, direction, strict=True))
            for direction in self.directions
        ]
        np.testing.assert_allclose(slopes, self.slopes, 1e-6, 1e-6, err_msg="slopes")


def test_values_are_numpys_and_gradients_are_the_central_differences(backend, mode):
    # Shrinking compiles hundreds of programs. Add `Phase.shrink` to study a failure.
    @settings(max_examples=EXAMPLES[backend.name], phases=[Phase.generate])
    @given(programs())
    def check(program):
        reference = Reference(program)
        assume(reference.is_reliable())
        reference.check_values(mode)
        reference.check_gradient(mode)

    check()
