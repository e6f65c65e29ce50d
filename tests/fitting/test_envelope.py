"""Discrete profiling, against SciPy's fits of every combination of functions."""

from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import minimize
from scipy.special import kl_div

import limitscan
from limitscan.fitting.objective import Objective
from limitscan.model import expressions
from limitscan.model.expressions import choose, constant, named, program
from limitscan.model.spec import MU, Channel, Discrete, Model, Parameter, Sample
from limitscan.statistics.asimov import Analysis

X = np.linspace(-1, 1, 24)
PEAK = 25 * np.exp(-0.5 * ((X + 0.3) / 0.15) ** 2) / 4
# Each function with its number of parameters. `m` is NumPy, or the builder of programs.
FUNCTIONS = [
    (lambda m, x, p: 100 * m.exp(p[0] + p[1] * x), 2),
    (lambda m, x, p: 100 * m.exp(p[0] + p[1] * m.log(x + 2.5)), 2),
    (lambda m, x, p: 100 * (1 + p[0] + p[1] * x + p[2] * x * x), 3),
]


def made_up(seed, categories):
    rng, channels, parameters = np.random.default_rng(seed), [], {}
    for c in range(categories):
        names = [[f"p{c}{k}{i}" for i in range(count)] for k, (_, count) in enumerate(FUNCTIONS)]
        shapes = [
            f(expressions, constant(X), list(map(named, own))) for (f, _), own in zip(FUNCTIONS, names, strict=True)
        ]
        background = Sample("continuum", np.ones(len(X)), shape=program(choose(f"index{c}", shapes)))
        mean = 100 * np.exp(-0.6 * X + rng.normal(0.05, 0.1) * X**2) + rng.uniform(0, 2) * PEAK
        channels.append(Channel(f"c{c}", rng.poisson(mean).astype(float), (Sample("s", PEAK, (MU,)), background)))
        parameters |= {name: Parameter(0.0, step=0.1) for own in names for name in own}
        parameters[f"index{c}"] = Parameter(0.0, constraint=Discrete(tuple(count / 2 for _, count in FUNCTIONS)))
    return Model(tuple(channels), parameters)


def by_choice(counts, mu):
    def lowest(function, count):
        return minimize(lambda p: kl_div(counts, function(np, X, p) + mu * PEAK).sum(), np.zeros(count)).fun + count / 2

    with np.errstate(all="ignore"):
        return [lowest(*one) for one in FUNCTIONS]


@pytest.mark.parametrize("seed", range(4))
def test_a_profile_is_the_envelope_of_all_combinations(seed):
    model = made_up(seed, 3)
    profile = Analysis(model).data
    for mu in (0.0, 0.7, 1.5, 3.0):
        every = map(sum, product(*(by_choice(channel.observed, mu) for channel in model.channels)))
        assert profile.at(mu).nll == approx(min(every), abs=2e-4)


@pytest.mark.parametrize("seed", range(12))
def test_the_best_fit_is_the_lowest_of_all_combinations(seed):
    model = made_up(seed, 3)
    fixed = (dict(zip(("index0", "index1", "index2"), own, strict=True)) for own in product(range(3), repeat=3))
    lowest, best = (
        min((limitscan.fit(model, fixed=one) for one in fixed), key=lambda fit: fit.nll),
        limitscan.fit(model),
    )
    assert (best.nll, best.values["index1"]) == (approx(lowest.nll, abs=1e-4), lowest.values["index1"])
    assert best.errors["mu"] == approx(lowest.errors["mu"], rel=0.01, nan_ok=True)


def test_each_toy_has_its_own_choice():
    analysis = Analysis(made_up(0, 1))
    likelihood, fit = analysis.likelihood, analysis.data.at(1.0)
    toys = np.tile(likelihood.observed, (12, 1))
    toys[:, : len(X)] = np.random.default_rng(0).poisson(likelihood.expected(fit.x), (12, len(X)))
    guide, x, bounds = Objective(analysis.minimiser, toys[0]), np.tile(fit.x, (12, 1)), {likelihood.mu_index: (1, 1)}
    guide.minimise(fit.x, bounds)
    found, wanted = guide.minimise_toys(toys, x, bounds, 1e-6)[0], [by_choice(toy[: len(X)], 1.0) for toy in toys]
    assert found == approx(np.min(wanted, axis=1), abs=2e-4)
    assert x[:, likelihood.names.index("index0")].tolist() == np.argmin(wanted, axis=1).tolist()
    assert len(set(np.argmin(wanted, axis=1))) > 1


def test_limits_from_toys_are_near_those_of_the_formulae():
    model = made_up(1, 1)
    formulae, toys = (limitscan.cls_limit(model, calculator=name, precision=0.04) for name in ("asymptotic", "toys"))
    assert toys.observed == approx(formulae.observed, rel=0.15) and toys.toys_failed == 0


def test_a_posterior_needs_one_function():
    with pytest.raises(limitscan.InputError, match=r"freeze: \[index0\]"):
        limitscan.bayes_limit(made_up(0, 1))


def test_the_envelope_table_holds_each_functions_profile():
    model = made_up(1, 1)
    table, best = limitscan.diagnose(model, parts="envelope").table("envelope"), limitscan.fit(model).nll
    assert limitscan.fit(model).values["mu"] > 0
    for mu, rows in list(table.groupby("mu"))[::8]:
        assert rows["twice_delta_nll"].tolist() == approx(
            2 * (np.array(by_choice(model.channels[0].observed, mu)) - best), abs=1e-3
        )


def test_an_envelope_removes_the_bias_of_a_wrong_function():
    model = made_up(1, 1)
    study = {"generate": {"choice": 0}, "toys": 100}
    wrong, envelope = (
        limitscan.bias_study(model, fit={"choice": {"index0": 1}}, **study),
        limitscan.bias_study(model, **study),
    )
    assert abs(wrong.median_pull) > 0.8 and abs(envelope.median_pull) < 0.35
    assert envelope.pull_width == approx(1, abs=0.25)
    with pytest.raises(limitscan.InputError, match="from 0 to 2"):
        limitscan.bias_study(model, generate={"choice": 3})
