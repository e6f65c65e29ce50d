"""Hessians that are mostly 0: their tiles against differences of the gradient, and their fits against SciPy's."""

import numpy as np
import pytest
from made_up import UNIT_GAUSSIAN, assert_derivatives_match
from scipy.optimize import minimize

from limitscan.fitting.objective import Minimiser, Objective
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import MU, Channel, Factors, Formula, Model, Morphs, Parameter, PerBin, Sample


def factors(rng, *names):
    return Factors(names, rng.uniform(1.02, 1.2, len(names)), rng.uniform(0.85, 0.98, len(names)))


def combination(seed, count=12):
    """Each channel has parameters of its own, one that a random other channel shares, and a formula of a third's."""
    rng, channels, formulas = np.random.default_rng(seed), [], {}
    parameters = {"all": UNIT_GAUSSIAN, "fixed": Parameter(0.4, fixed=True)}
    for k in range(count):
        own, bins = [f"own {k} {j}" for j in range(rng.integers(1, 9))], rng.integers(1, 12)
        parameters |= dict.fromkeys(own, UNIT_GAUSSIAN)
        formulas[f"scale {k}"] = Formula("exp", (Formula("mul", (f"own {rng.integers(count)} 0", 0.1)),))
        names = (*own, f"own {rng.integers(count)} 0", "fixed", f"scale {k}")  # the same name may come twice
        morphs = Morphs(names, *rng.normal(0, 0.3, (2, len(names), bins)), np.ones(len(names)))
        samples = (
            Sample("signal", rng.uniform(1, 3, bins), (MU,), factors(rng, "all", "all")),
            Sample("b", rng.uniform(30, 60, bins), (f"scale {k}",), factors(rng, *names), morphs=morphs),
        )
        stat = PerBin(f"stat {k}", "gaussian", (0, 1), np.full(bins, 0.05))
        channels.append(Channel(f"c{k}", rng.poisson(samples[1].yields + 2).astype(float), samples, (stat,)))
    return Model(tuple(channels), parameters, formulas)


def narrow_morphs(seed, bins=150):
    """One channel, in which each shape uncertainty moves three neighbouring bins."""
    rng, names = np.random.default_rng(seed), tuple(f"bin {k}" for k in range(0, bins, 2))
    acts = np.abs(np.arange(bins) - np.arange(0, bins, 2)[:, None]) < 2
    morphs = Morphs(names, *rng.normal(0, 1, (2, *acts.shape)) * acts, np.ones(len(names)))
    samples = (
        Sample("signal", rng.uniform(0, 1, bins), (MU,), factors(rng, "all")),
        Sample("b", np.full(bins, 40.0), ("free",), None, factors(rng, "all"), morphs, "clipped"),
    )
    stat = PerBin("stat", "shift", (0, 1), np.ones(bins), rng.uniform(0.1, 1, (2, bins)))
    channel = Channel("spectrum", rng.poisson(41, bins).astype(float), samples, (stat,))
    return Model((channel,), dict.fromkeys((*names, "all"), UNIT_GAUSSIAN) | {"free": Parameter(1.0, 0.0, 5.0)})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("make", [combination, narrow_morphs])
def test_tiles_hold_the_whole_hessian(make, seed):
    likelihood = Likelihood(make(seed))
    x, floating = likelihood.nominal(1.0), likelihood.nuisances
    x[floating] += np.random.default_rng(seed).normal(0, 0.2, len(floating)) * likelihood.parameters.step[floating]
    assert_derivatives_match(likelihood, x, step=1e-5)


@pytest.mark.parametrize("make", [combination, narrow_morphs])
def test_the_sparse_factor_gives_the_minimum_and_the_curvature_of_dense_algebra(make):
    likelihood = Likelihood(make(7))
    data, mu, slots = likelihood.observed, likelihood.mu_index, likelihood.nuisances
    fit = Objective(Minimiser(likelihood), data).minimise(likelihood.nominal(1.0), {mu: (1.0, 1.0)})

    def nll(pulls):
        x = likelihood.nominal(1.0)
        x[slots] += pulls * likelihood.parameters.step[slots]
        return likelihood.nll(data, x), likelihood.differentiate(data, x)[slots] * likelihood.parameters.step[slots]

    assert fit.nll == pytest.approx(minimize(nll, np.zeros(len(slots)), jac=True, method="BFGS").fun, abs=1e-5)
    hessian = likelihood.derivatives(data, fit.x)[1]
    tangent = -np.linalg.solve(hessian[np.ix_(slots, slots)], hessian[slots, mu])
    fit = Objective(Minimiser(likelihood), data).minimise(fit.x, {mu: (1.0, 1.0)})
    assert fit.tangent[slots] == pytest.approx(tangent, abs=1e-6)
    assert fit.curvature == pytest.approx(abs(hessian[mu, mu] + hessian[mu, slots] @ tangent), rel=1e-6)


def test_the_number_of_tiles_grows_as_the_number_of_bins():
    few, many = (len(Likelihood(narrow_morphs(1, bins)).hessian.tiles) for bins in (200, 2000))
    assert many < 12 * few
