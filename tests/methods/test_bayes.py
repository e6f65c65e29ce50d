import csv

import numpy as np
import pytest
from made_up import count, gaussian, interfering, typed
from pytest import approx
from scipy.stats import gamma, norm, poisson, truncnorm

import limitscan
from limitscan import FitError, bayes_limit, cls_limit, counting
from limitscan.likelihood.likelihood import Likelihood
from limitscan.statistics.asimov import Analysis

# A bound, however far, replaces the closed form by the numerical integral.
INTEGRATED = pytest.mark.parametrize("far", [None, 1e6])


def quantile(mu, density, probability):
    below = np.concatenate([[0], np.cumsum(np.diff(mu) * (density[1:] + density[:-1]))])
    return np.interp(probability, below / below[-1], mu)


def test_flat_prior_limits_without_background():
    published = [2.30, 3.89, 5.32, 6.68, 7.99, 9.27, 10.53, 11.77, 12.99, 14.21]
    assert [bayes_limit(count(n, 0), cl=0.9).observed for n in range(10)] == approx(published, abs=0.006)


@pytest.mark.parametrize(("n", "b"), [(0, 3), (2, 3.5), (9, 1.2), (20, 100), (1300, 1000)])
@INTEGRATED
def test_with_a_known_background_they_are_the_cls_limits(n, b, far):
    bayes, cls = bayes_limit(count(n, b, 2), mu_max=far), cls_limit(count(n, b, 2))
    assert (bayes.observed, *bayes.expected) == approx((cls.observed, *cls.expected), rel=1e-3)
    assert (bayes.calculator, bayes.observed_lower, bayes.observed_error) == ("exact", None, 0)


@INTEGRATED
def test_central_and_shortest_intervals_of_a_gamma_distribution(far):
    central, shortest = (
        bayes_limit(count(5, 0), cl=0.9, interval=name, mu_max=far) for name in ("central", "shortest")
    )
    assert (central.lower, central.upper) == approx(gamma.ppf([0.05, 0.95], 6), rel=1e-3)
    assert gamma.pdf(shortest.lower, 6) == approx(gamma.pdf(shortest.upper, 6), rel=0.005)
    assert np.diff(gamma.cdf([shortest.lower, shortest.upper], 6)) == approx(0.9, abs=1e-3)
    assert bayes_limit(count(2, 3), interval="shortest").lower == 0


@pytest.mark.parametrize("bound", [None, 1.5, 0.01])
@pytest.mark.parametrize("measured", [-4.0, 1.0, 30.0])
def test_a_gaussian_is_cut_at_zero_and_at_the_bound(measured, bound):
    def limit(x):
        return truncnorm.ppf(0.95, -x, (bound or np.inf) - x, loc=x)

    found = bayes_limit(gaussian(measured), mu_max=bound)
    assert (found.observed, *found.expected) == approx([limit(x) for x in (measured, -2, -1, 0, 1, 2)], rel=2e-3)


def test_limits_by_quadrature(reference):
    with (reference / "bayes.csv").open() as file:
        for row in csv.DictReader(file):
            sizes = {f"on_{name}": row[f"{name}_uncertainty"] for name in ("signal", "background")}
            model = count(
                int(row["observed"]), float(row["background"]), **{k: v for k, v in sizes.items() if v != "0%"}
            )
            assert bayes_limit(model, cl=float(row["cl"])).observed == approx(float(row["upper_limit"]), rel=0.002)


@pytest.mark.parametrize("control", [1, 12])
def test_a_control_count_has_a_flat_prior(control):
    mu, b = np.linspace(0, 30, 1501), np.linspace(0, 40, 4001)[:, None]
    density = np.trapezoid(poisson.pmf(4, mu + b) * gamma.pdf(b, control + 1, scale=3 / control), axis=0)
    found = bayes_limit(count(4, 3, on_background={"control_events": control}))
    assert found.observed == approx(quantile(mu, density, 0.95), rel=3e-3)


def many_factors(observed):
    """Return a count whose signal and background each have 16 log-normal factors, which multiply to 1.3^x and 1.4^x."""

    def sample(name, yields, total):
        size = {"relative": total**0.25 - 1}
        return {"yields": yields, "uncertainties": {f"{name}{k}": size for k in range(16)}}

    return typed(sr={"observed": observed, "signal": sample("s", 1, 1.3), "backgrounds": {"b": sample("b", 5.5, 1.4)}})


@pytest.mark.slow
def test_sampling_in_many_dimensions_is_right_and_its_error_honest():
    truth = bayes_limit(count(8, 5.5, on_signal="30%", on_background="40%"), calculator="asymptotic")
    found = [bayes_limit(many_factors(8), calculator="asymptotic", seed=seed) for seed in range(12)]
    limits, errors = np.array([(one.observed, one.observed_error) for one in found]).T
    assert errors.max() < 0.01 * truth.observed
    assert limits.mean() == approx(truth.observed, rel=0.004)
    assert 0.5 < limits.std() / np.sqrt(np.mean(errors**2)) < 1.7


def test_bands_from_toys_are_the_limits_at_the_counts_quantiles():
    found = bayes_limit(count(3, 3.2, on_background="1%", on_signal="20%"), nuisances="hybrid")
    counts = poisson.ppf(norm.cdf([-2, -1, 0, 1, 2]), 3.2)
    limits = [bayes_limit(count(n, 3.2, on_background="1%", on_signal="20%")).observed for n in counts]
    assert found.calculator == "toys"
    assert found.expected == approx(limits, rel=1e-3)


def test_bands_from_toys_and_from_asimov_data_agree_with_many_events():
    background = {"yields": [300, 120], "uncertainties": {"norm": "10%"}}
    model = typed(sr={"observed": [310, 118], "signal": [5, 12], "backgrounds": {"b": background}})
    asimov, toys = bayes_limit(model), bayes_limit(model, calculator="toys")
    assert asimov.calculator == "asymptotic"
    assert toys.expected == approx(asimov.expected, rel=0.06)


def test_the_prior_is_flat_in_mu_also_with_interference():
    mu = np.linspace(0, 5, 20_001) ** 2
    density = poisson.pmf(105, 100 + 8 * mu - 3 * np.sqrt(mu)) * poisson.pmf(230, 200 + 10 * mu + 6 * np.sqrt(mu))
    assert bayes_limit(interfering([105, 230])).observed == approx(quantile(mu, density, 0.95), rel=2e-3)


def test_a_gaussian_factor_on_the_signal_leaves_no_finite_integral():
    model = count(3, 2, on_signal={"sigma": 0.4})
    with pytest.raises(FitError, match="cannot be normalised"):
        bayes_limit(model)
    assert bayes_limit(count(3, 2)).observed < bayes_limit(model, mu_max=100).observed < 100
    assert bayes_limit(count(3, 2, on_signal={"sigma": 0.1})).observed == approx(6.1, abs=0.2)


def test_nor_does_a_real_signal_that_its_systematics_can_cancel(reference):
    scan = limitscan.load(reference / "histfactory/atlas_sbottom/scan.yaml")
    with pytest.raises(FitError, match="cannot be normalised"):
        bayes_limit(scan.model(**dict(zip(scan.axes, (700, 680, 550), strict=True))))


def test_a_blind_model_has_only_expected_limits():
    found = bayes_limit(counting(observed=None, background=3, background_uncertainty="20%"))
    assert (found.observed, found.mu_hat, list(found.tables())) == (None, None, ["limits"])
    assert found.expected[2] == approx(5.4, rel=0.05)


def random_walk_limit(model, steps):
    """Return the 95% quantile of mu from plain Metropolis chains over all the parameters at once."""
    analysis, rng = Analysis(model), np.random.default_rng(1)
    likelihood, start = analysis.likelihood, analysis.data.at(analysis.data.best.mu + analysis.likelihood.unit).x
    slots = np.append(likelihood.nuisances, likelihood.mu_index)
    low, high = (
        np.append(likelihood.parameters.low[slots[:-1]], 0),
        np.append(likelihood.parameters.high[slots[:-1]], np.inf),
    )
    x, kept = np.tile(start, (256, 1)), []
    x[:, slots] = np.clip(x[:, slots], low + 1e-3, high - 1e-3)
    nll = likelihood.nll(likelihood.observed, x)
    hessian = likelihood.derivatives(likelihood.asimov(start), start)[1][np.ix_(slots, slots)]
    axes, length = np.linalg.cholesky(np.linalg.inv(hessian)).T, 0.1
    for step in range(steps):
        trial = x.copy()
        trial[:, slots] += length * rng.standard_normal((len(x), len(slots))) @ axes
        inside = ((trial[:, slots] >= low) & (trial[:, slots] <= high)).all(axis=1)
        trial_nll = likelihood.nll(likelihood.observed, trial)
        taken = inside & (nll - trial_nll > -rng.exponential(size=len(x)))
        x[taken], nll[taken] = trial[taken], trial_nll[taken]
        if step < steps // 3:
            length *= np.exp(0.1 * (taken.mean() - 0.23))
        else:
            kept.append(x[:, likelihood.mu_index].copy())
    return np.quantile(kept, 0.95)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "point"),
    [
        ("histfactory/atlas_sbottom", (1300, 205, 60)),
        ("histfactory/atlas_1Lbb", (600, 250)),
        ("combine/cms_htt", (200,)),
    ],
)
def test_real_models_against_a_plain_random_walk(reference, folder, point):
    """The walk's own error is about 3%."""
    scan = limitscan.load(reference / folder / "scan.yaml")
    model = scan.model(**dict(zip(scan.axes, point, strict=True)))
    found = bayes_limit(model, calculator="asymptotic", precision=0.02).observed
    walk = random_walk_limit(model, 6000)
    assert found == approx(walk, rel=0.08)


def test_a_limit_that_the_prior_sets_says_so():
    blunt, sharp = (bayes_limit(count(3, 3.0, signal), mu_max=1) for signal in (0.01, 30))
    assert blunt.observed == pytest.approx(0.95, abs=0.002)
    assert "from the prior" in blunt.message
    assert not sharp.message


@pytest.mark.parametrize(
    ("prior", "shape", "rate"), [("1/sqrt(mu)", 0.5, 0), ("mu^2", 3, 0), ("exp(-mu/2)", 1, 0.5), ("exp(-40*mu)", 1, 40)]
)
@pytest.mark.parametrize("n", [0, 7])
def test_a_gamma_prior_without_background_gives_a_gamma_posterior(prior, shape, rate, n):
    found, posterior = bayes_limit(count(n, 1e-12), prior=prior), gamma(n + shape, scale=1 / (1 + rate))
    assert found.observed == approx(posterior.ppf(0.95), rel=2e-3)
    assert found.expected[2] == approx(gamma(shape, scale=1 / (1 + rate)).ppf(0.95), rel=2e-3)
    assert (found.bayes_factor is None) == (rate == 0)


@pytest.mark.parametrize(
    ("settings", "density"),
    [
        ({"mu_max": 10}, lambda mu: 0.1 * (mu <= 10)),
        ({"prior": "exp(-(mu - 9)^2 / 0.08)"}, norm(9, 0.2).pdf),
        ({"prior": "(mu > 0.1 && mu < 30) / mu"}, lambda mu: ((mu > 0.1) & (mu < 30)) / mu / np.log(300)),
    ],
)
def test_bayes_factor_and_limit_are_those_of_a_double_integral(settings, density):
    mu, x = np.linspace(1e-9, 30, 12001), np.linspace(-6, 6, 121)[:, None]
    marginal = (norm.pdf(x) * poisson.pmf(9, mu + 4 * 1.3**x)).sum(axis=0)
    found = bayes_limit(count(9, 4, on_background="30%"), calculator="asymptotic", **settings)
    assert found.bayes_factor == approx((marginal * density(mu)).sum() * 0.0025 / marginal[0], rel=5e-3)
    assert found.observed == approx(quantile(mu, marginal * density(mu), 0.95), rel=3e-3)


def test_bayes_factor_from_chains_is_that_of_the_total_width():
    widths = {"a": {"sigma": 0.6}, "b": {"sigma": 0.8}, "c": {"sigma": 1.0}}
    background = {"yields": 20, "uncertainties": widths}
    model = typed(x={"observed": 24, "sigma": 1, "signal": 1, "backgrounds": {"b": background}})
    found, total = bayes_limit(model, mu_max=8), norm(4, np.sqrt(3))
    assert found.bayes_factor == approx((total.cdf(8) - total.cdf(0)) / 8 / total.pdf(0), rel=0.02)


@pytest.mark.parametrize(
    ("prior", "words"), [("1/mu", "near mu = 0"), ("1 - mu", "negative at"), ("1/r", "prior: "), ("0", "is 0")]
)
def test_bad_priors_are_refused(prior, words):
    with pytest.raises(limitscan.InputError, match=words):
        bayes_limit(count(3, 2), prior=prior)


@pytest.mark.parametrize("number", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_one_sided_systematics_make_a_ring_or_a_shell_that_is_integrated_whole(number):
    """Each lowers the background on both sides, and the data are low. A grid over them gives the posterior."""
    background, signal = np.array([1356.0, 1624, 634, 962]), np.array([7.0, 64, 14, 10])
    factors = dict(zip("abc"[:number], [("-12%", "-4.5%"), ("-9%", "-4.6%"), ("-4%", "-10%")], strict=False))
    uncertainties = {name: {"up": up, "down": down} for name, (up, down) in factors.items()}
    channel = {"observed": [1290, 1615, 629, 971], "signal": signal.tolist()}
    model = typed(sr=channel | {"backgrounds": {"b": {"yields": background.tolist(), "uncertainties": uncertainties}}})
    likelihood, pulls, mu = Likelihood(model), np.linspace(-2.5, 2.5, 51), np.linspace(0, 7, 57)
    x = np.stack(np.meshgrid(*[pulls] * number, [0.0]), axis=-1).reshape(-1, number + 1)
    means, prior = likelihood.expected(x), np.exp(-(x**2).sum(axis=1) / 2)
    density = np.array([poisson.pmf(channel["observed"], means + one * signal).prod(axis=1) @ prior for one in mu])
    below = np.append(0, np.cumsum(density[1:] + density[:-1]))
    found = limitscan.bayes_limit(model, calculator="asymptotic")
    assert found.observed == pytest.approx(np.interp(0.95, below / below[-1], mu), rel=0.02)
