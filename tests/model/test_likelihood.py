import numba
import numpy as np
import pytest
from made_up import assert_derivatives_match, count, with_every_term
from scipy.stats import norm, poisson

from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.codec import digest, pack, unpack


@pytest.mark.parametrize("interference", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_derivatives_match_finite_differences(seed, interference):
    likelihood = Likelihood(with_every_term(seed, interference=interference))
    step = likelihood.parameters.step
    x = likelihood.nominal(1.3 * (seed % 3) + 0.1 * interference)  # some have mu = 0, where no root has a slope
    x[likelihood.nuisances] += (
        np.random.default_rng(seed).uniform(-1.5, 1.5, len(x)) * np.minimum(step, 0.3 + (x == 0))
    )[likelihood.nuisances]
    assert_derivatives_match(likelihood, x, step=1e-6)


def test_the_value_is_poisson_times_gaussian():
    likelihood = Likelihood(count(7, 4.0, 2.0, on_background="20%"))

    def by_hand(mu, theta):
        return -poisson.logpmf(7, 2 * mu + 4 * 1.2**theta) - norm.logpdf(theta)

    assert likelihood.names[0] == "norm"
    here, there = likelihood.nll(likelihood.observed, np.array([[0.7, 1.5], [-1.8, 0.0]]))
    assert here - there == pytest.approx(by_hand(1.5, 0.7) - by_hand(0.0, -1.8), rel=1e-12)


def test_asimov_data_have_no_gradient():
    likelihood = Likelihood(with_every_term(1))
    x = likelihood.nominal(0.8) + 0.1 * likelihood.parameters.step * (
        likelihood.parameters.low < likelihood.parameters.high
    )
    gradient, _ = likelihood.derivatives(likelihood.asimov(x), x)
    assert gradient[[likelihood.mu_index, *likelihood.nuisances]] == pytest.approx(0, abs=1e-9)


def test_packing_keeps_models_whole():
    models = [with_every_term(seed) for seed in (1, 2, 1)]
    digests = [digest(model) for model in unpack(pack(models))]
    assert digests == [digest(model) for model in models]
    assert digests[0] == digests[2] != digests[1]


def test_every_model_has_the_same_array_types():
    """Entry points are compiled once and do not check their arguments."""
    models = [count(1, 2.0), count([1, 2], [1, 2], [1, 1], on_signal={"up": "+9%", "down": "-2%"}), with_every_term(0)]
    likelihoods = [Likelihood(model) for model in (*models, *unpack(pack(models)))]
    assert len({numba.typeof(each.pinned) for each in likelihoods}) == 1
