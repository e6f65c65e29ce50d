"""Likelihoods on which plain Newton steps fail: kinks, nearly equal directions, valleys and walls. All are made up."""

import numpy as np
from pytest import approx
from scipy.optimize import minimize

import limitscan
from limitscan.fitting.objective import Minimiser, Objective
from limitscan.fitting.starts import stretches
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import MU, Channel, Formula, Gaussian, Model, Parameter, PerBin, Sample

ONE = np.ones(1)


def fit_at(model, mu):
    likelihood = Likelihood(model)
    objective = Objective(Minimiser(likelihood), likelihood.observed)
    return objective.minimise(likelihood.nominal(mu), {likelihood.mu_index: (mu, mu)})


def test_a_minimum_on_kinks_has_the_value_and_the_slope_of_its_closed_form():
    """Empty bins expect 50 max(a + b + mu, 0), so a + b = -mu. Measured at 2 and 1, each pair costs (3 + mu)² / 4."""
    pairs = [(f"a{k}", f"b{k}") for k in range(3)]
    formulas = {a + b: Formula("max", (Formula("add", (Formula("add", (a, b)), MU)), 0.0)) for a, b in pairs}
    parameters = {
        name: Parameter(at, constraint=Gaussian(at)) for p in pairs for name, at in zip(p, (2, 1), strict=True)
    }
    channels = tuple(Channel(name, 0 * ONE, (Sample("b", 50 * ONE, (name,)),)) for name in formulas)
    fit = fit_at(Model(channels, parameters, formulas), 1.0)
    assert (fit.nll, fit.slope) == approx((3 * 4, 3 * 2), abs=1e-3)


def test_raw_powers_of_a_large_variable_give_the_limit_of_centred_ones():
    mass = np.linspace(500, 1000, 40)
    observed = np.random.default_rng(1).poisson(400 - 0.3 * mass).astype(float)

    def limit(variable):
        terms = [Sample(f"p{k}", 200 * variable**k, (f"p{k}",)) for k in range(6)]
        signal = Sample("signal", 20 * np.exp(-(((mass - 700) / 20) ** 2)), (MU,))
        parameters = {f"p{k}": Parameter(float(k == 0)) for k in range(6)}
        model = Model((Channel("mass", observed, (signal, *terms)),), parameters)
        found = limitscan.cls_limit(model, calculator="asymptotic")
        return [found.observed, *found.expected]

    assert limit(mass) == approx(limit((mass - 750) / 250), rel=1e-3)


def test_a_squared_parameter_gives_the_limit_of_a_plain_one_from_one_stretch():
    def model(scale):
        samples = (Sample("signal", np.array([5.0, 1, 0]), (MU,)), Sample("b", np.array([30.0, 20, 10]), ("scale",)))
        channel = Channel("sr", np.array([21.0, 18, 5]), samples)
        return Model((channel,), {"p": Parameter(1.0, -40, 40)}, {"scale": scale})

    squared, plain = model(Formula("mul", ("p", "p"))), model(Formula("mul", ("p", 1.0)))
    assert len(stretches(Likelihood(squared)).slot) == 1
    found, wanted = (limitscan.cls_limit(one, calculator="asymptotic") for one in (squared, plain))
    assert [found.observed, *found.expected] == approx([wanted.observed, *wanted.expected], rel=1e-4)


def test_hundreds_of_empty_bins_can_be_pulled_to_zero_by_their_shifts():
    """With nu = k (b + e x) and x a unit Gaussian, each bin's x has a closed form, which leaves a search in k."""
    rng = np.random.default_rng(2)
    yields, errors = rng.uniform(0.05, 1, 300), rng.uniform(0.3, 1, 300)
    counts = rng.poisson(2 * yields).astype(float)
    samples = (Sample("signal", yields[::-1].copy(), (MU,)), Sample("b", yields, ("k",)))
    shifts = PerBin("stat", "shift", (1,), np.ones(300), errors[None])
    fit = fit_at(Model((Channel("sr", counts, samples, (shifts,)),), {"k": Parameter(1.0, 0.1, 10)}), 0.0)

    def nll(k):
        mean, variance = k * yields, (k * errors) ** 2
        best = (mean - variance + np.sqrt((mean - variance) ** 2 + 4 * counts * variance)) / 2
        logs = counts * np.log(np.maximum(counts, 1e-300) / np.maximum(best, 1e-300))
        return np.sum(best - counts + logs + (best - mean) ** 2 / variance / 2)

    wanted = minimize(nll, [2.0], method="Nelder-Mead")
    assert fit.x[0] == approx(wanted.x[0], rel=1e-3)
    assert fit.nll == approx(wanted.fun, abs=300 * 1e-3 / 2)  # each bin's wall gives a little
