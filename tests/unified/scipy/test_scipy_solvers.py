"""Roots and differential equations, against SciPy and against formulas."""

import math

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg
import scipy.optimize

import unified as un
from unified.scipy import integrate, optimize


def oscillator(t, y):
    return [y[1], (1 - y[0] ** 2) * y[1] - y[0] + np.sin(t)]


@pytest.fixture
def compiled():
    with un.backend("graph"):
        yield un.function


@pytest.mark.parametrize("method", ["RK23", "RK45", "DOP853"])
@pytest.mark.parametrize("span", [(0, 5), (1, 0)])
def test_explicit_methods_take_scipys_steps(method, span):
    for t_eval in (None, np.linspace(*span, 4)):
        found, expected = (
            module.solve_ivp(oscillator, span, [2, 0], method, t_eval, dense_output=True)
            for module in (integrate, scipy.integrate)
        )
        assert (found.success, found.status, found.message) == (True, 0, expected.message)
        # Lengths of steps come from estimates of tiny errors, which are partly rounding.
        np.testing.assert_allclose(found.t, expected.t, rtol=1e-6)
        np.testing.assert_allclose(found["y"], expected.sol(found.t.numpy()), atol=1e-8)
    np.testing.assert_allclose(found.sol([0.7, 0.2]), expected.sol([0.7, 0.2]), atol=1e-8)


def test_compiled_it_is_one_loop_that_gives_the_ends(mode):
    def ends(y0):
        found = integrate.solve_ivp(oscillator, (0, 5), y0)
        return found.t[np.array([0, -1])], found.y[:, -1]

    times, y = mode(ends)(np.array([2.0, 0.0]))
    assert times.tolist() == [0, 5]
    np.testing.assert_allclose(y, scipy.integrate.solve_ivp(oscillator, (0, 5), [2, 0]).y[:, -1])
    assert [x.op for x in un.make_graph(ends, np.ones(2)).all_nodes()].count("while_loop") == 1


@pytest.mark.parametrize("method", ["Radau", "LSODA"])
def test_a_stiff_equation_takes_few_steps_and_has_its_gradient(method, compiled):
    def matrix(k):
        return [[-3e3 * k, 3e3], [1, -2]]

    def end(k):
        slope = lambda t, y: un.asarray(matrix(k)) @ y  # noqa: E731
        found = integrate.solve_ivp(slope, (0, 2), [0, 1], method, rtol=1e-7, atol=1e-10)
        return found.y[0, -1], found.nfev

    def exact(k):
        return scipy.linalg.expm(2 * np.array(matrix(k)))[0, 1]

    (value, calls), slope = compiled(un.value_and_grad(end, has_aux=True))(1.0)
    assert int(calls) < 2000
    assert float(value) == pytest.approx(exact(1), rel=1e-6)
    assert float(slope) == pytest.approx((exact(1 + 1e-5) - exact(1 - 1e-5)) / 2e-5, rel=1e-5)


def test_robertsons_reactions_take_few_steps(compiled):
    def solved(module, k):
        def slope(t, y):
            slow, quick = k * y[0] - 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
            return [-slow, slow - quick, quick]

        return module.solve_ivp(slope, (0, 1e5), [1, 0, 0], "Radau", rtol=1e-8, atol=1e-11)

    found, expected = compiled(lambda k: solved(integrate, k))(0.04), solved(scipy.integrate, 0.04)
    np.testing.assert_allclose(found.y[:, -1], expected.y[:, -1], rtol=1e-6)
    assert int(found.nfev) < expected.nfev


def test_a_solution_at_rest_has_the_right_derivatives(compiled):
    def end(angle):
        swing = lambda t, y: [y[1], -9 * np.sin(y[0])]  # noqa: E731
        return integrate.solve_ivp(swing, (0, 10), [angle, 0], rtol=1e-8).y[0, -1]

    assert float(compiled(un.grad(end))(0.0)) == pytest.approx(math.cos(30), abs=1e-5)


@pytest.mark.parametrize("method", ["RK45", "DOP853", "Radau"])
def test_a_part_at_rest_has_the_right_derivatives(method, compiled):
    def end(a):
        slope = lambda t, y: [1.0, 10 * (a - y[1])]  # noqa: E731
        return integrate.solve_ivp(slope, (0, 20), [0, 0], method, rtol=1e-6).y[1, -1]

    assert float(compiled(un.grad(end))(0.0)) == pytest.approx(1, abs=1e-4)


def test_a_stiff_method_starts_where_the_jacobian_is_infinite(compiled):
    def level(solve_ivp, a):
        return solve_ivp(lambda t, y: a - np.sqrt(y), (0, 2), [0.0], "Radau", rtol=1e-7).y[0, -1]

    found = compiled(lambda a: level(integrate.solve_ivp, a))(0.7)
    assert float(found) == pytest.approx(level(scipy.integrate.solve_ivp, 0.7), rel=1e-5)


def test_a_solution_that_is_not_unique_has_no_derivative():
    def stationary(a):
        chain = un.asarray([[1 - a, a], [0.4, 0.6]])
        return optimize.fixed_point(lambda p: p @ chain, [0.5, 0.5], method="iteration")[0]

    assert np.isnan(un.grad(stationary)(0.7))


def test_a_failure_is_a_status_or_an_error(compiled):
    def blow_up(y0):
        return integrate.solve_ivp(lambda t, y: y * y, (0, 2), y0, t_eval=[0.5, 1.5])

    found = blow_up([1])
    assert (found.success, found.status, found.y.shape) == (False, -1, (1, 1))
    found = compiled(blow_up)(np.ones(1))
    assert (bool(found.success), int(found.status)) == (False, -1)
    np.testing.assert_allclose(found.y, [[2, np.nan]], rtol=1e-2)
    with pytest.raises(un.DomainError, match="odeint"):
        compiled(lambda y0: integrate.odeint(lambda y, t: y * np.nan, y0, [0, 2]))(1.0).numpy()


def test_what_is_lacking_is_named():
    with pytest.raises(un.UnsupportedOpError, match="events"):
        integrate.solve_ivp(oscillator, (0, 1), [1, 0], events=lambda t, y: y[0])
    with pytest.raises(un.UnsupportedOpError, match="min_step"):
        integrate.solve_ivp(oscillator, (0, 1), [1, 0], min_step=0.1)
    with pytest.raises(un.UnsupportedOpError, match="njev"):
        integrate.solve_ivp(oscillator, (0, 1), [1, 0]).njev  # noqa: B018
    with pytest.raises(un.DomainError, match="within the interval"):
        integrate.solve_ivp(oscillator, (0, 1), [1, 0], t_eval=[2])


def cube_root(a):
    return optimize.brentq(lambda x: x**3 - a, 0, 9, xtol=1e-15)


def test_a_root_has_two_derivatives_and_refuses_a_third(mode):
    assert float(mode(un.grad(un.grad(cube_root)))(8.0)) == pytest.approx(-2 / 9 / 32)
    with pytest.raises(un.GradientError, match="order 2"):
        mode(un.grad(un.grad(un.grad(cube_root))))(8.0)


def test_not_converging_is_no_quiet_number(mode):
    def unsolvable(a):
        return optimize.root(lambda x: x * x + a, [1.0])

    assert not mode(unsolvable)(1.0).success
    assert np.isnan(mode(un.grad(lambda a: unsolvable(a).x[0]))(1.0))
    with pytest.raises(un.DomainError, match="did not converge"):
        mode(lambda a: optimize.fsolve(lambda x: x * x + a, 1.0))(1.0).numpy()
    with pytest.raises(ValueError, match="different signs"):
        mode(cube_root)(-1.0).numpy()
    with pytest.raises(RuntimeError, match="converge"):
        mode(lambda a: optimize.fixed_point(lambda x: x + a, 0.0, method="iteration"))(1.0).numpy()


@pytest.mark.parametrize("is_compiled", [False, True])
def test_wrapped_programs_reach_the_solvers(is_compiled):
    def program(p):
        rates = np.zeros(2)

        def slope(y, t):
            rates[0] = -p[0] * y[0] if y[0] > 0 else 0.0
            rates[1] = math.sin(y[0])
            return rates

        start = scipy.optimize.brentq(lambda x: math.exp(x) - 3 * p[1], 0, 5, xtol=1e-15)
        return scipy.integrate.odeint(slope, [start, 0], [0, 1], rtol=1e-11, atol=1e-11)[-1].sum()

    p = np.array([0.5, 1.2])
    slopes = [(program(p + h) - program(p - h)) / 2e-4 for h in 1e-4 * np.eye(2)]
    gradient = un.grad(un.wrap_numpy(program))
    with un.backend("graph" if is_compiled else "numpy"):
        found = (un.function(gradient) if is_compiled else gradient)(p)
    np.testing.assert_allclose(found, slopes, rtol=1e-5)


def test_a_function_that_we_lack_is_named():
    def area(a):
        return scipy.integrate.dblquad(lambda x, y: a * x, 0, 1, 0, 1)[0]

    assert float(un.wrap_numpy(area)(un.asarray(2.0))) == pytest.approx(1)
    with pytest.raises(un.GradientError, match=r"scipy\.integrate\.dblquad.*define_op"):
        un.grad(un.wrap_numpy(area))(2.0)
