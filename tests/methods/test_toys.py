import numpy as np
import pytest
from made_up import count, typed
from scipy.optimize import brentq
from scipy.stats import poisson

import limitscan
from limitscan import dispatch
from limitscan.config.methods import ClsSettings
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.calculators.ensemble import Design
from limitscan.statistics.calculators.toy import Toy
from limitscan.statistics.intervals.scan_range import ScanRange
from limitscan.statistics.poisson import fc_poisson as unified
from limitscan.statistics.test_statistics import Ordering
from limitscan.statistics.toys.bank import ToyBank
from limitscan.statistics.toys.mixture import Mixture
from limitscan.statistics.toys.series import Toys


def many_parameters():
    """Ten bins with 60 nuisance parameters."""
    rng, background = np.random.default_rng(5), np.geomspace(30, 0.8, 10)

    def shape():
        shift = rng.normal(0, 0.04, 10)
        return {"up": (background * (1 + shift)).tolist(), "down": (background * (1 - shift)).tolist()}

    uncertainties = {f"shape{k}": shape() for k in range(49)} | {"norm": "20%"}
    sample = {"yields": background.tolist(), "mc_errors": (0.1 * background).tolist(), "uncertainties": uncertainties}
    observed, signal = rng.poisson(background).tolist(), np.linspace(0.1, 1.5, 10).tolist()
    return typed(sr={"observed": observed, "signal": signal, "backgrounds": {"b": sample}})


@pytest.mark.parametrize("statistic", ["lhc", "tevatron", "lep"])
@pytest.mark.parametrize(("observed", "background"), [(0, 0.0), (4, 2.2), (1, 12.0), (25, 3.0)])
def test_without_nuisance_parameters_toys_give_exact_cls(observed, background, statistic):
    model = count(observed, background)
    exact, toys = (limitscan.cls_limit(model, calculator=c, statistic=statistic) for c in ("exact", "toys"))
    assert toys.observed == pytest.approx(exact.observed, abs=4 * toys.observed_error)
    assert toys.expected[2] == pytest.approx(exact.expected[2], abs=4 * toys.expected_error)
    assert max(toys.observed_error / toys.observed, toys.expected_error / toys.expected[2]) <= 0.02


@pytest.mark.parametrize(("observed", "background"), [(0, 3.0), (1, 0.0), (4, 1.0), (10, 3.5)])
def test_and_feldman_and_cousins_intervals(observed, background):
    toys, counts = limitscan.fc_interval(count(observed, background), calculator="toys"), np.array([observed * 1.0])
    assert toys.upper == pytest.approx(unified.upper_end(counts, background, cl=0.9)[0], rel=0.05)
    assert toys.lower == pytest.approx(unified.lower_end(counts, background, cl=0.9)[0], rel=0.1)


@pytest.mark.parametrize("method", [limitscan.cls_limit, limitscan.fc_interval])
@pytest.mark.parametrize(("observed", "background"), [(0, 0.5), (2, 3.0), (7, 4.0)])
@pytest.mark.slow
def test_limits_tend_to_the_exact_ones_as_uncertainties_shrink(method, observed, background):
    exact = method(count(observed, background))
    nearly = method(count(observed, background, on_background="0.1%", on_signal="0.1%"), precision=0.01)
    assert (nearly.calculator, nearly.nuisances) == ("toys", "frequentist_ties")
    assert [nearly.observed, nearly.expected[2]] == pytest.approx([exact.observed, exact.expected[2]], rel=0.05)


@pytest.mark.parametrize(("observed", "background", "size"), [(6, 5.5, 30), (0, 2.0, 50), (2100, 2000.0, 20)])
@pytest.mark.slow
def test_hybrid_toys_against_the_integral_over_the_prior(observed, background, size):
    theta, weights = np.linspace(-6, 6, 4001), np.exp(-(np.linspace(-6, 6, 4001) ** 2) / 2)

    def tail(signal):
        return poisson.cdf(observed, signal + background * (1 + size / 100) ** theta) @ weights

    model = count(observed, background, on_background=f"{size}%")
    toys = limitscan.cls_limit(model, calculator="toys", nuisances="hybrid", statistic="lep")
    by_hand = brentq(lambda signal: tail(signal) / tail(0.0) - 0.05, 1, 1e4)
    assert toys.observed == pytest.approx(by_hand, abs=4 * toys.observed_error)


def test_toys_reach_a_deficit_that_is_deeper_than_the_best_fit_can_go():
    """The empty bin stops the best fit near 0, while the other lies five standard deviations low."""
    model = count([0, 10], [0.01, 36.0], [0.2, 1.0])
    exact, toys = (limitscan.cls_limit(model, calculator=calculator) for calculator in ("exact", "toys"))
    assert toys.observed == pytest.approx(exact.observed, abs=4 * toys.observed_error)
    assert toys.observed_error < 0.02 * toys.observed


def test_hybrid_toys_reach_a_deficit_whatever_efficiency_they_draw():
    limit = limitscan.cls_limit(count([8, 0], [21.0, 4.0], [1.0, 0.5], on_signal="50%"), nuisances="hybrid")
    assert (limit.calculator, limit.nuisances) == ("toys", "hybrid")
    assert limit.observed_error <= 0.02 * limit.observed


@pytest.mark.parametrize("nuisances", ["frequentist", "hybrid"])
def test_reweighted_toys_agree_with_plain_ones(nuisances):
    model = many_parameters()
    limit = limitscan.cls_limit(model, calculator="toys", nuisances=nuisances)
    plain = limitscan.hypotest(model, limit.observed, toys=8000, nuisances=nuisances)
    assert (plain.toys_fitted, plain.toys_failed) == (16000, 0)
    error = np.hypot(plain.cls_error, 0.05 * 4 * limit.observed_error / limit.observed)
    assert plain.cls == pytest.approx(0.05, abs=3 * error)


def test_more_precision_adds_toys_and_stored_ones_change_nothing():
    class Counting(ToyBank):
        made = 0

        def chunks(self, key, make, count, *, forecast):
            self.made += max(0, count - len(self._made.get(key, [])))
            return super().chunks(key, make, count, forecast=forecast)

    model, bank, fresh = count(3, 2.0, 0.3, on_background="60%"), Counting(), Counting()
    rough, fine = ClsSettings(precision=0.03), ClsSettings(precision=0.006)
    first = dispatch.compute("cls", model, rough, bank)
    assert dispatch.compute("cls", model, fine, bank) == dispatch.compute("cls", model, fine, fresh)
    assert bank.made == fresh.made > first.toys_fitted / 500
    assert dispatch.compute("cls", model, rough, bank) == first
    assert dispatch.compute("cls", model, rough.model_copy(update={"seed": 2})).observed != first.observed


@pytest.mark.slow
def test_ranked_toys_have_a_smaller_error_and_quote_it(monkeypatch):
    model = count([9, 3, 4], [8.0, 4.5, 2.2], [0.2, 0.6, 1.0], on_background="30%")

    def medians():
        limits = [limitscan.cls_limit(model, precision=0.05, seed=seed) for seed in range(24)]
        values, errors, toys = np.array([(one.expected[2], one.expected_error, one.toys_fitted) for one in limits]).T
        assert 0.5 < values.std() / errors.mean() < 1.6
        return values.mean(), np.mean(errors**2 * toys)

    ranked, variance = medians()
    monkeypatch.setattr("limitscan.statistics.toys.mixture._MOST_CANDIDATES", 1)
    unranked, unranked_variance = medians()
    assert ranked == pytest.approx(unranked, rel=0.02)
    assert variance < unranked_variance / 2.5


def test_a_large_error_from_few_toys_is_not_trusted():
    def toys_at(error):
        toys = Toys(lambda rng: rng.random((500, 1)), ToyBank(), size=500, seed=1, purpose="", inputs=())
        return toys.until_precise(0.05, lambda rows: (len(rows), error))

    assert (toys_at(0.01), toys_at(0.04)) == (1000, 2500)


def test_a_fit_that_jumps_gets_weights_and_no_more_test_points():
    """The fit first takes the variation that suits the excess, and with more signal the one that hides more of it."""
    signal = {"yields": [1.0, 1.0], "uncertainties": {"jer": {"up": [1.1, 0.2], "down": [0.2, 0.7]}}}
    analysis = Analysis(typed(sr={"observed": [5, 1], "signal": signal, "backgrounds": {"b": [1.0, 2.0]}}))
    pulls = [analysis.data.checked(mu).x[analysis.likelihood.names.index("jer")] for mu in np.geomspace(1, 40, 200)]
    assert np.abs(np.diff(pulls)).max() > 1
    points = ScanRange(1.0, 40.0, (3.0, 6.0, 12.0, 24.0)).test_points(analysis, *Toy.spacing)
    design = Mixture(analysis, Design(Ordering("lhc", True), points, (0.0, *points), True), is_hybrid=False).design
    assert len(design.test_points) < len(points) < 16
    assert np.diff(np.log(design.weight_points)).min() < 0.01


def test_toys_stop_at_their_cap_and_say_so(monkeypatch):
    monkeypatch.setattr("limitscan.statistics.toys.series.most_toys", lambda precision: 4000)
    limit = limitscan.cls_limit(count(3, 2.0, on_background="60%"), precision=0.001)
    assert 4000 <= limit.toys_fitted < 5000
    assert "stopped at the cap" in limit.message


def with_control_region(signal_region):
    def sample(yields):
        return {"b": {"yields": yields, "uncertainties": {"norm": "30%"}}}

    search = {"observed": round(signal_region), "signal": 1, "backgrounds": sample(signal_region)}
    return typed(sr=search, cr={"observed": 5000, "backgrounds": sample(5000)})


@pytest.mark.parametrize(
    ("model", "calculator", "nuisances"),
    [
        (lambda: count([2, 0], [1.5, 0.3], [1, 2]), "exact", None),
        (lambda: count([90, 120], [100.0, 100.0], [1, 9], on_background="50%"), "asymptotic", None),
        (lambda: count([3] * 40, [3.0] * 40, [0.1] * 40, on_background="5%"), "asymptotic", None),
        (lambda: count([900, 0], [900.0, 0.2], [1, 1], on_background="5%"), "toys", "frequentist_ties"),
        (lambda: count(200, 200.0, on_signal="20%"), "asymptotic", None),
        (lambda: count(200, 200.0, on_signal="40%"), "toys", "frequentist_ties"),
        (lambda: with_control_region(0.3), "toys", "frequentist_ties"),
        (lambda: with_control_region(200.0), "asymptotic", None),
    ],
)
def test_what_auto_picks(model, calculator, nuisances):
    limit = limitscan.cls_limit(model())
    assert (limit.calculator, limit.nuisances) == (calculator, nuisances)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "point"),
    [
        ("atlas_sbottom", {"m_b": 1300, "m_n2": 205, "m_n1": 60}),
        ("atlas_1Lbb", {"m1": 600, "m2": 250}),
        ("atlas_3L", {"mn2": 150, "mn1": 50}),
        ("atlas_stau", {"m_stau": 260, "m_n1": 40}),
        ("atlas_0L", {"m0": 900, "m1": 300}),
    ],
)
def test_under_one_toy_in_a_thousand_fails_on_atlas_models(reference, name, point):
    model = limitscan.load(reference / "histfactory" / name / "scan.yaml").model(**point)
    median = limitscan.cls_limit(model, calculator="asymptotic").expected[2]
    test = limitscan.hypotest(model, median, toys=2500, nuisances="frequentist")
    assert test.toys_failed < 0.001 * test.toys_fitted


def test_toys_do_not_follow_a_band_onto_a_plateau():
    """A Gaussian signal uncertainty of 35% hides any signal at a cost of 2.9 sigma: the +2 sigma limit needs 3.7."""
    signal = {"yields": 1.0, "uncertainties": {"efficiency": {"sigma": 0.35}}}
    model, bank = typed(sr={"observed": 18, "signal": signal, "backgrounds": {"b": 20.0}}), ToyBank()
    limit = dispatch.compute("cls", model, ClsSettings(calculator="toys", nuisances="frequentist"), bank)
    formula = limitscan.cls_limit(model, calculator="asymptotic")
    assert limit.expected[4] == formula.expected[4] == np.inf
    assert [limit.observed, limit.expected[2]] == pytest.approx([formula.observed, formula.expected[2]], rel=0.1)
    assert limit.details()["curves"]["mu"][-1] < 11 * formula.expected[3]


def test_the_statistics_histogram_beyond_the_data_is_the_tail_with_its_ties():
    table = limitscan.hypotest(count(2, 3.0), 4.0, calculator="toys").details()["distributions"]
    beyond = np.array(table["q_high"]) > table["q_observed"][0]
    assert np.array(table["signal"]) @ beyond == pytest.approx(poisson.cdf(2, 7.0), rel=0.1)
    assert np.array(table["background"]) @ beyond == pytest.approx(poisson.cdf(2, 3.0), rel=0.1)
    assert table["q_observed"][0] - np.array(table["q_low"])[beyond][0] < 1e-3


def test_an_upper_band_beyond_the_first_test_points_gets_toys_of_its_own(monkeypatch):
    model = count(3, 3.0)
    exact = limitscan.fc_interval(model, cl=0.95)
    monkeypatch.setattr(ScanRange, "around", lambda *_: ScanRange(1.0, 1.15 * exact.expected[2], ()))
    toys = limitscan.fc_interval(model, cl=0.95, calculator="toys")
    assert toys.details()["curves"]["mu"][-1] < toys.expected[3]
    assert toys.expected[2:] == pytest.approx(exact.expected[2:], rel=0.07)
    assert toys.sensitivity == pytest.approx(exact.sensitivity, rel=0.05)


@pytest.mark.parametrize("top", [2.0, 4.0])
def test_test_points_far_below_the_limit_follow_it_up_and_leave_the_low_ones_behind(top, monkeypatch):
    model = count([7, 12], [6.0, 14.0], [0.7, 0.4])
    exact = limitscan.cls_limit(model, calculator="exact")
    monkeypatch.setattr(ScanRange, "around", lambda *_: ScanRange(0.05, top, ()))
    toys = limitscan.cls_limit(model, calculator="toys")
    assert toys.details()["curves"]["mu"][0] > 2
    assert [toys.observed, *toys.expected] == pytest.approx([exact.observed, *exact.expected], rel=0.07)


@pytest.mark.slow
def test_a_p_value_that_rises_again_far_out_does_not_move_the_limit(reference):
    """This signal can take the place of a free background, which makes a second minimum at ten times the limit."""
    model = limitscan.load(reference / "histfactory/atlas_sbottom/scan.yaml").model(m_b=850, m_n2=180, m_n1=50)
    limit = limitscan.cls_limit(model, precision=0.05)
    plain = limitscan.hypotest(model, limit.observed, toys=4000, nuisances="frequentist")
    assert limit.observed == pytest.approx(limitscan.cls_limit(model, calculator="asymptotic").observed, rel=0.15)
    assert plain.cls == pytest.approx(0.05, abs=3 * np.hypot(plain.cls_error, 0.2 * limit.observed_error))
    assert limit.expected[4] < np.inf
