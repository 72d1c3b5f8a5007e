import numpy as np

import unified as un
from examples import predator_prey as model

TRUE_RATES = np.array(list(model.RATES.values()))


def test_the_fit_finds_the_rates_within_their_errors():
    with un.backend("jax"):
        rates, errors = model.fit(model.observations())
    assert (errors < 0.02 * rates).all()
    assert (abs(rates - TRUE_RATES) < 3 * errors).all()


def test_both_files_solve_the_equations_as_scipy_does(tmp_path):
    paths = model.ship(TRUE_RATES, tmp_path)
    for count in (1, 4):
        starts = np.random.default_rng(count).uniform(5, 50, (count, 2))
        for found in model.forecasts(*paths, starts):
            np.testing.assert_allclose(found, model.solve_with_scipy(TRUE_RATES, starts), rtol=1e-4)
