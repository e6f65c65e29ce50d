import numpy as np
import pytest
from made_up import UNIT_GAUSSIAN, count, with_every_term
from made_up_cards import TEMPLATES, model_of
from scipy.optimize import minimize

import limitscan
from limitscan.fitting.objective import Minimiser, Objective
from limitscan.model.spec import MU, Channel, Model, Morphs, Parameter, PerBin, Sample
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.toys.sampling import Sampling


def one_bin(observed, background, parameters, per_bin=()):
    signal = Sample("signal", np.ones(1), (MU,))
    return Analysis(Model((Channel("sr", np.array([float(observed)]), (signal, background), per_bin),), parameters))


@pytest.mark.parametrize("seed", range(6))
def test_a_general_minimiser_finds_nothing_lower(seed):
    analysis = Analysis(with_every_term(seed, interference=seed % 2 == 1))
    likelihood, fit = analysis.likelihood, analysis.data.best
    bounds = list(zip(likelihood.parameters.low, likelihood.parameters.high, strict=True))
    polished = minimize(lambda x: float(likelihood.nll(likelihood.observed, x)), fit.x, bounds=bounds)
    assert fit.nll == pytest.approx(polished.fun, abs=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_the_slope_is_that_of_the_profile(seed):
    profile = Analysis(with_every_term(seed)).data
    here, below, above = (profile.at(mu) for mu in (1.0, 0.98, 1.02))
    assert here.slope == pytest.approx((above.nll - below.nll) / 0.04, rel=1e-3, abs=1e-3)


def test_the_curvature_on_asimov_data_is_the_inverse_variance():
    fit = Analysis(count(100, 100.0, 2.0, on_background="10%")).postfit.at(0.0)
    assert fit.curvature == pytest.approx(2**2 / (100 + (100 * np.log(1.1)) ** 2), rel=1e-6)


def test_quick_fits_agree_with_careful_ones_whatever_their_order():
    analysis = Analysis(count([30, 4, 0], [28.0, 5.0, 0.4], [1.0, 2.0, 1.0], on_background="30%", on_signal="10%"))
    likelihood, average, start = analysis.likelihood, analysis.postfit, analysis.postfit.at(0.0).x
    data = Sampling(likelihood, auxiliary=True).draw(np.random.default_rng(1), analysis.postfit.data, 100)
    careful = [Objective(analysis.minimiser, row).minimise(start, {}).nll for row in data]
    average.minimise(start, average.between(0.0, 0.0))
    forwards, _ = average.minimise_toys(data, np.tile(start, (100, 1)), {}, 1e-6)
    backwards, _ = average.minimise_toys(data[::-1].copy(), np.tile(start, (100, 1)), {}, 1e-6)
    assert forwards == pytest.approx(careful, abs=1e-4)
    assert forwards.tolist() == backwards[::-1].tolist()


def test_an_empty_bin_cannot_be_pulled_below_zero():
    """The background 0.5 + 2x would reach -3.5 at the unphysical minimum. It stops at 0, where x = -0.25."""
    morphs = Morphs.between(["x"], [0.5], up=[[2.5]], down=[[-1.5]])
    fit = one_bin(0, Sample("b", np.array([0.5]), morphs=morphs), {"x": UNIT_GAUSSIAN}).data.at(0.0)
    assert fit.x[0] == pytest.approx(-0.25, abs=1e-3)
    assert fit.nll == pytest.approx(0.25**2 / 2, abs=1e-3)


def test_a_fit_leaves_the_ridge_of_a_one_sided_systematic():
    morphs = Morphs.between(["x"], [10.0], up=[[15.0]], down=[[15.0]])
    analysis = one_bin(20, Sample("b", np.array([10.0]), morphs=morphs), {"x": UNIT_GAUSSIAN})
    grid = np.column_stack([np.linspace(-3, 3, 6001), np.zeros(6001)])
    assert analysis.data.at(0.0).nll == pytest.approx(analysis.likelihood.nll(analysis.data.data, grid).min(), abs=1e-5)


def test_a_constraint_of_2e11_events_keeps_its_digits():
    per_bin = (PerBin("shape", "poisson", (1,), np.array([2e11])),)
    profile = one_bin(12, Sample("b", np.array([10.0])), {}, per_bin).data
    assert profile.at(5.0).nll == pytest.approx(15 - 12 - 12 * np.log(15 / 12), abs=1e-8)


def test_two_free_factors_on_one_sample_act_as_one():
    free = Parameter(1.0, 0.0, 100.0)
    profile = one_bin(40, Sample("b", np.array([10.0]), ("a", "b")), {"a": free, "b": free}).data
    assert np.prod(profile.at(4.0).x[:2]) == pytest.approx(3.6, rel=1e-4)


def test_toys_converge_where_per_bin_parameters_are_linear_and_can_cancel_the_signal(tmp_path):
    shapes = {"data_obs": [2, 1, 0], "sig": [1, 1, 1], "bkg": ([2, 0, 0.2], [1, 0.3, 0.2])}
    limit = limitscan.cls_limit(model_of(tmp_path, TEMPLATES + "* autoMCStats 10", shapes), precision=0.1)
    assert limit.toys_failed < 0.001 * limit.toys_fitted


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_threads_change_no_digit_of_a_toy(seed, monkeypatch):
    profile = Analysis(with_every_term(seed, interference=seed == 1)).data
    start = profile.at(1.0).x
    toys = Sampling(profile.likelihood, auxiliary=True).toys(np.random.default_rng(seed), start, 3000)

    def fits(threads):
        monkeypatch.setattr(Minimiser, "threads", threads)
        x = np.tile(profile.minimise(start, profile.between(1.0, 1.0)).x, (len(toys), 1))
        return np.column_stack([*profile.minimise_toys(toys, x, profile.between(0.0, np.inf), 1e-4), x])

    np.testing.assert_array_equal(fits(3), fits(1))
    assert len(profile.minimiser._twins) == 2
