"""SciPy and matplotlib do with tensors what they do with arrays."""

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy import integrate, optimize

import unified as un

TIMES = np.linspace(0, 2, 9)
DATA = 3 * np.exp(-0.7 * TIMES) + 0.01 * np.sin(9 * TIMES)


def bowl(x):
    return np.sum((x - [1, -2]) ** 2) + np.cosh(x[0])


def with_gradient(x):
    return bowl(x), 2 * (x - [1, -2]) + np.sinh(x) * [1, 0]


def decay(t, a, b):
    return a * np.exp(-b * t)


def residuals(x):
    return decay(TIMES, *x) - DATA


def system(x):
    return np.stack([x[0] ** 2 + x[1] - 3, x[0] - x[1] ** 3])


def slopes(x):
    return np.stack([np.exp(-x[1] * TIMES), -TIMES * decay(TIMES, *x)], 1)


def oscillator(t, y):
    return np.stack([y[1], -np.sin(y[0])])


def minimised(method, **options):
    return lambda w: (
        optimize.minimize(
            lambda x: with_gradient(w(x)), w([0.0, 0.0]), jac=True, method=method, **options
        ).x
    )


def fitted(**options):
    return lambda w: (
        optimize.least_squares(
            lambda x: residuals(w(x)), w([1.0, 1.0]), lambda x: slopes(w(x)), **options
        ).x
    )


def solved(method):
    return lambda w: optimize.root(lambda x: system(w(x)), w([1.3, 1.1]), method=method).x


def integrated(method):
    return lambda w: (
        integrate.solve_ivp(
            lambda t, y: oscillator(t, w(y)), (w(0.0), w(2.0)), w([1.0, 0.0]), method, w(TIMES)
        ).y
    )


# Each takes the function that wraps every value on its way to SciPy.
SOLVERS = {
    **{
        name: minimised(name) for name in ("BFGS", "CG", "L-BFGS-B", "TNC", "SLSQP", "trust-constr")
    },
    **{name: solved(name) for name in ("hybr", "lm", "broyden1", "krylov", "df-sane")},
    **{name: integrated(name) for name in ("RK45", "DOP853", "Radau", "BDF", "LSODA")},
    **{f"least squares by {name}": fitted(method=name) for name in ("trf", "dogbox", "lm")},
    "a robust loss": fitted(loss="soft_l1", bounds=(0, 9)),
    "Nelder-Mead": lambda w: (
        optimize.minimize(lambda x: bowl(w(x)), w([0.0, 0.0]), method="Nelder-Mead").x
    ),
    "Powell": lambda w: optimize.minimize(lambda x: bowl(w(x)), w([0.0, 0.0]), method="Powell").x,
    "differences": lambda w: optimize.minimize(lambda x: bowl(w(x)), w([0.0, 0.0])).x,
    "constraints": lambda w: (
        optimize.minimize(
            lambda x: bowl(w(x)),
            w([0.0, 0.0]),
            bounds=w([[-1, 1], [-3, 3]]),
            constraints={"type": "eq", "fun": lambda x: w(x).sum()},
        ).x
    ),
    "curve_fit": lambda w: optimize.curve_fit(
        lambda t, *x: decay(w(t), *x), w(TIMES), w(DATA), w([1.0, 1.0]), w(DATA)
    )[0],
    "fsolve": lambda w: optimize.fsolve(lambda x: system(w(x)), w([1.3, 1.1])),
    "brentq": lambda w: optimize.brentq(lambda x: np.cos(w(x)), w(0.0), w(3.0)),
    "newton": lambda w: optimize.newton(lambda x: np.cos(w(x)), w(1.0), lambda x: -np.sin(w(x))),
    "minimize_scalar": lambda w: optimize.minimize_scalar(lambda x: np.cosh(w(x) - 1)).x,
    "odeint": lambda w: integrate.odeint(lambda y, t: oscillator(t, w(y)), w([1.0, 0.0]), w(TIMES)),
    "quad": lambda w: integrate.quad(lambda x: np.exp(w(x)), w(0.0), w(1.0))[0],
}


@pytest.mark.parametrize("solve", SOLVERS.values(), ids=SOLVERS)
def test_scipy_ends_where_it_does_with_arrays(solve):
    np.testing.assert_allclose(solve(un.asarray), solve(np.asarray), rtol=1e-7)


def test_scipy_with_compiled_functions_on_each_backend(backend):
    step = un.function(oscillator)
    ours, theirs = (
        integrate.solve_ivp(fn, (0, 2), y0).y
        for fn, y0 in [(step, un.asarray([1.0, 0.0])), (oscillator, [1.0, 0.0])]
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-9)


def test_scipy_cannot_cut_a_gradient_in_silence():
    with pytest.raises(un.GradientError, match="cut"):
        un.vjp(lambda y: integrate.solve_ivp(oscillator, (0, 1), y).y, np.ones(2))


def drawn(wrap):
    figure = Figure((6, 4), dpi=40)
    canvas = FigureCanvasAgg(figure)
    x, y, z = wrap(TIMES), wrap(DATA), wrap(np.outer(DATA, TIMES))
    lines, points, image, counts, levels, bars = figure.subplots(2, 3).flat
    lines.plot(x, y, x, z, y[0], y[1], "o")
    lines.fill_between(x, y - 1, y + 1, where=x > 0.5, alpha=0.3)
    lines.errorbar(x, y, yerr=y / 9, xerr=y[0] / 30)
    lines.axhline(y.mean())
    lines.set_xlim(x.min(), x.max())
    lines.text(x[1], y[1], f"{y[1]:.2f}")
    points.scatter(x, y, s=9 * y, c=y)
    points.scatter(x[0], y[3])
    points.quiver(x, y, y, x)
    figure.colorbar(image.imshow(z, vmin=z.min(), vmax=z.max()))
    counts.hist(y, bins=wrap(np.arange(4.0)), weights=x)
    counts.hist(z[:, :2])
    counts.step(x, y)
    levels.pcolormesh(x, x, z)
    levels.contour(x, x, z, levels=y[::-1])
    levels.contourf(z)
    bars.bar(x, y, width=x[1] / 2, yerr=x / 9)
    bars.boxplot(y)
    bars.stem(x, y)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())


def test_matplotlib_draws_the_same_pixels():
    np.testing.assert_array_equal(drawn(un.asarray), drawn(np.asarray))
