from math import exp, log, sqrt

import numpy as np
import pytest
from made_up import count, gaussian, typed, with_every_term
from msgspec.structs import replace
from scipy.optimize import brentq
from scipy.stats import chi2, poisson

import limitscan
from limitscan.config.methods import PARTS, DiagnosticsSettings
from limitscan.model.spec import MU, Channel, Gaussian, Model, Parameter, PerBin, Sample
from limitscan.model.transforms.parameters import changed
from limitscan.statistics.diagnostics.binning import Binning
from limitscan.statistics.diagnostics.fits import Fits


def table(model, name, fit="best", *, part=None, **settings):
    rows = limitscan.diagnose(model, parts=part or name, **settings).table(name)
    rows = rows[rows["fit"] == fit]
    return rows.set_index("parameter") if "parameter" in rows and "other" not in rows else rows


def linear():
    """Measurements 3 = mu + 2 a and 1 = a, each +-1, with the constraint a = 0 +- 1.

    So a = 1/2 +- sqrt(1/2), mu = 2 +- sqrt(3), and their covariance is -1.
    """
    samples = (Sample("signal", np.array([1.0, 0]), (MU,)), Sample("b", np.array([2.0, 1]), ("a",)))
    channel = Channel("x", np.array([3.0, 1]), samples, sigmas=np.ones(2))
    return Model((channel,), {"a": Parameter(0.0, constraint=Gaussian())})


def test_linear_model_has_the_least_squares_answers():
    result = limitscan.diagnose(linear())
    assert (result.mu_hat, result.mu_hat_error) == pytest.approx((2, sqrt(3)))
    assert (result.mu_hat_low, result.mu_hat_high) == pytest.approx((2 - sqrt(3), 2 + sqrt(3)), abs=1e-4)
    assert table(linear(), "pulls").loc["a", ["pull", "constraint"]].tolist() == pytest.approx([0.5, sqrt(0.5)])
    assert table(linear(), "correlations")["correlation"].tolist() == pytest.approx([-1 / sqrt(1.5)])
    yields = table(linear(), "yields")
    assert yields["total"].tolist() == pytest.approx([3, 0.5])
    assert yields["total_error"].tolist() == pytest.approx([1, sqrt(0.5)])
    test = table(linear(), "goodness_of_fit").iloc[0]
    assert (test["deviance"], test["degrees_of_freedom"], test["p_value"]) == pytest.approx((0.5, 1, chi2.sf(0.5, 1)))
    scan = table(linear(), "likelihood_scan")
    assert scan["twice_delta_nll"].to_numpy() == pytest.approx((scan["mu"].to_numpy() - 2) ** 2 / 3, abs=1e-6)
    assert scan["twice_delta_nll"].iloc[[0, -1]].min() > 9


@pytest.mark.parametrize("refit", [0, 1])
def test_impacts_of_a_linear_model_are_the_same_with_and_without_fits(refit):
    row = table(linear(), "impacts", refit=refit).loc["a"]
    assert row["prefit_up":"postfit_down"].tolist() == pytest.approx([-2, 2, -sqrt(2), sqrt(2)])
    assert row["refitted"] == bool(refit)


def test_impacts_on_one_count_follow_from_its_expectation():
    row = table(count(150, 100, 10, on_background="10%"), "impacts").loc["norm"]
    assert (row["prefit_up"], row["prefit_down"]) == pytest.approx((-1, 10 - 10 / 1.1), abs=1e-3)


def test_scan_of_one_count_is_its_deviance():
    def deviance(mu):
        return 2 * (2 * mu + 3 - 7 + 7 * np.log(7 / (2 * mu + 3)))

    model = limitscan.counting(observed=7, background=3, signal=2)
    result = limitscan.diagnose(model, parts="likelihood_scan")
    ends = [brentq(lambda mu: deviance(mu) - 1, *bracket) for bracket in ((-1, 2), (2, 9))]
    assert [result.mu_hat_low, result.mu_hat_high] == pytest.approx(ends, abs=1e-3)
    scan = table(model, "likelihood_scan")
    assert scan["twice_delta_nll"].to_numpy() == pytest.approx(deviance(scan["mu"].to_numpy()), abs=0.02)


@pytest.mark.parametrize("seed", [1, 2])
def test_covariance_and_bands_are_those_of_the_whole_inverse_hessian(seed):
    best = Fits(with_every_term(seed), DiagnosticsSettings()).best
    likelihood, slots = best.likelihood, np.flatnonzero(best.varied)
    inverse = np.linalg.inv(likelihood.derivatives(best.data, best.x)[1][np.ix_(slots, slots)])
    assert best.covariance.columns(slots)[slots] == pytest.approx(inverse, rel=1e-6, abs=1e-9)
    summing, steps = Binning(likelihood).summing, 1e-6 * np.eye(len(best.x))[slots]
    slopes = summing @ (likelihood.expected(best.x + steps) - likelihood.expected(best.x - steps)).T / 2e-6
    assert best.covariance.yield_errors(summing) == pytest.approx(
        np.sqrt(np.diag(slopes @ inverse @ slopes.T)), rel=1e-4
    )


def test_prefit_band_adds_the_uncertainties_in_quadrature_and_a_split_sample_is_one_process():
    background = {
        "yields": [100, 50],
        "mc_errors": [3, 4],
        "uncertainties": {"a": "10%", "b": {"up": ["+5%", "+2%"], "down": ["-5%", "-2%"]}},
    }
    model = typed(sr={"observed": [90, 60], "signal": [1, 2], "backgrounds": {"top": background}})
    assert len(model.channels[0].samples) > 2
    errors = np.hypot(np.hypot([100 * log(1.1), 50 * log(1.1)], [3, 4]), [5, 1])
    assert table(model, "yields", "prefit")["total_error"].to_numpy() == pytest.approx(errors, rel=1e-3)
    processes = table(model, "process_yields", "prefit", part="yields")
    assert processes.groupby("process")["events"].agg(list).to_dict() == {"signal": [1, 2], "top": [100, 50]}


def test_goodness_of_fit_with_few_events_is_the_sum_over_outcomes():
    means, observed = np.array([0.7, 2.1]), np.array([3, 0])
    model = typed(sr={"observed": observed.tolist(), "signal": [1, 0], "backgrounds": {"b": means.tolist()}})
    outcomes = np.indices((20, 20)).reshape(2, -1).T

    def deviance(n):
        return 2 * (poisson.logpmf(n, n) - poisson.logpmf(n, means)).sum(axis=-1)

    exact = poisson.pmf(outcomes, means).prod(axis=1)[deviance(outcomes) >= deviance(observed) - 1e-9].sum()
    test = table(model, "goodness_of_fit", "background", toys=2000).iloc[0]
    assert (test["calculator"], test["deviance"]) == ("toys", pytest.approx(deviance(observed)))
    assert test["p_value"] == pytest.approx(exact, abs=3 * test["p_error"])
    assert test["p_error"] < 0.1 * exact


def test_goodness_of_fit_with_many_events_is_asymptotic_and_toys_agree():
    background = {"yields": [400, 300, 200, 100], "uncertainties": {"norm": "free", "slope": ["1%", "3%", "5%", "9%"]}}
    model = typed(sr={"observed": [430, 280, 225, 98], "signal": [0, 0, 5, 9], "backgrounds": {"b": background}})
    auto = table(model, "goodness_of_fit").iloc[0]
    toys = table(model, "goodness_of_fit", calculator="toys", toys=2000).iloc[0]
    assert (auto["calculator"], auto["degrees_of_freedom"]) == ("asymptotic", 2)
    assert toys["p_value"] == pytest.approx(auto["p_value"], abs=3 * toys["p_error"])


def test_injected_signal_comes_back_with_the_measurements_width():
    rows = limitscan.diagnose(gaussian(0.3, sigma=2), parts="injection", inject=[0, 5], toys=2000).table("injection")
    assert rows[["mu_hat_low", "mu_hat", "mu_hat_high"]].to_numpy() == pytest.approx(
        np.array([[-2, 0, 2], [3, 5, 7]]), abs=1e-3
    )
    assert rows[["toys_low", "toys_median", "toys_high"]].to_numpy() == pytest.approx(
        np.array([[-2, 0, 2], [3, 5, 7]]), abs=0.2
    )


def test_scaling_the_signal_scales_only_mu():
    one, tiny = (limitscan.diagnose(count(30, 20, s, on_background="10%", on_signal="5%")) for s in (2, 2e-45))
    assert tiny.mu_hat_high == pytest.approx(1e45 * one.mu_hat_high, rel=1e-4)
    assert tiny.table("pulls")["constraint"].tolist() == pytest.approx(one.table("pulls")["constraint"].tolist())
    assert tiny.table("impacts")["postfit_up"].tolist() == pytest.approx(
        1e45 * one.table("impacts")["postfit_up"], rel=1e-3
    )


def test_without_events_the_fit_stops_at_zero_and_the_expected_impacts_remain():
    result = limitscan.diagnose(count(0, 2, on_background="20%"))
    assert (result.mu_hat, result.mu_hat_error) == (0, None)
    assert result.mu_hat_high == pytest.approx(0.5, abs=1e-3)
    assert "stops at μ = 0" in result.message
    assert result.table("impacts").query("fit == 'asimov'")["prefit_up"].item() < -0.3


def test_scan_and_interval_end_where_an_empty_bin_would_expect_fewer_than_no_events():
    model = typed(sr={"observed": [104, 0], "signal": [10, 1], "backgrounds": {"b": [100, 0.2]}})
    result = limitscan.diagnose(model, parts="likelihood_scan")
    assert result.mu_hat == 0
    model = typed(sr={"observed": [114, 0], "signal": [10, 1], "backgrounds": {"b": [100, 0.2]}})
    result = limitscan.diagnose(model, parts="likelihood_scan")
    assert result.mu_hat == pytest.approx((1140 / 11 - 100) / 10, abs=1e-3)
    assert result.mu_hat_low == pytest.approx(-0.2, abs=1e-3)
    assert table(model, "likelihood_scan")["mu"].min() == pytest.approx(-0.2, abs=1e-3)


def test_with_interference_the_scan_shows_both_minima_and_the_interval_is_about_the_lower():
    # The yield 1000 + 400 mu - 400 sqrt(mu) equals the count at sqrt(mu) = 1.05, and nearly at 0.
    model = typed(sr={"observed": 1021, "signal": 400, "interference": -400, "backgrounds": {"b": 1000}})
    result = limitscan.diagnose(model)
    assert result.mu_hat == pytest.approx(1.05**2, rel=1e-4)
    assert 0.9 < result.mu_hat_low < result.mu_hat
    scan = result.table("likelihood_scan").query("fit == 'best'")
    mean = 1000 + 400 * (scan["mu"] - np.sqrt(scan["mu"])).to_numpy()
    assert scan["mu"].min() == 0
    assert scan["twice_delta_nll"].to_numpy() == pytest.approx(2 * (mean - 1021 + 1021 * np.log(1021 / mean)), abs=0.05)


def test_unbinned_channel_is_histogrammed():
    events = np.random.default_rng(1).exponential(4, 3000)
    events = events[events < 12]
    signal = {"shape": "gaussian", "width": 0.3, "yields": 10}
    channel = {"range": [0, 12], "observed": {"events": events.tolist()}, "signal": signal}
    model = typed(x=channel | {"backgrounds": {"b": {"shape": "exponential"}}})
    bins = table(model, "yields", "background")
    edges = np.append(bins["low"], 12)
    assert bins["observed"].tolist() == np.histogram(events, edges)[0].tolist()
    life = brentq(lambda t: t - 12 / (exp(12 / t) - 1) - events.mean(), 1, 20)
    integrals = -len(events) * np.diff(np.exp(-edges / life)) / (1 - exp(-12 / life))
    assert bins["total"].to_numpy() == pytest.approx(integrals, rel=1e-4)
    test = table(model, "goodness_of_fit", "background", toys=500).iloc[0]
    assert test["calculator"] == "toys"
    assert test["p_value"] == pytest.approx(chi2.sf(test["deviance"], len(bins) - 2), abs=0.08)


def control_and_signal_region(observed, blind=("sr",)):
    def top(yields):
        return {"top": {"yields": yields, "uncertainties": {"norm": "free"}}}

    channels = {"cr": {"observed": [130, 270], "backgrounds": top([100, 200])}}
    channels["sr"] = {"observed": observed, "signal": 5, "backgrounds": top(6)}
    return limitscan.load({"channels": channels, "blind": list(blind)}).model()


def test_blind_region_is_predicted_from_the_control_region():
    model = control_and_signal_region(3)
    result = limitscan.diagnose(model)
    assert result.tables() == limitscan.diagnose(control_and_signal_region(40)).tables()
    assert (result.mu_hat, result.mu_hat_low, result.mu_hat_error) == (None, None, None)
    assert not any("best" in rows.get("fit", ()) for rows in result.tables().values())
    region = table(model, "yields", "background").iloc[-1]
    assert np.isnan(region["observed"])
    assert (region["total"], region["total_error"]) == pytest.approx((8, 8 / sqrt(400)))
    assert table(model, "goodness_of_fit", "background")["degrees_of_freedom"].item() == 1


def test_wholly_blind_model_has_only_expected_results():
    result = limitscan.diagnose(control_and_signal_region(3, blind=["*"]), asimov=2)
    assert (result.expected_from, result.asimov_mu) == ("prefit", 2)
    assert "goodness_of_fit" not in result.tables()
    assert set(result.table("yields")["fit"]) == {"prefit"}
    assert result.table("pulls")["value"].item() == pytest.approx(1)


def test_what_only_blinded_bins_would_measure_is_open_and_costs_no_degree_of_freedom():
    control = Channel("cr", np.array([20.0, 31]), (Sample("b", np.array([25.0, 25])),))
    samples = (Sample("s", np.array([1.0, 3, 0]), (MU,)), Sample("b", np.full(3, 30.0), ("norm",)))
    region = Channel("sr", None, samples, (PerBin("own", "free", (1,), np.array([1.0, 0, 0])),))
    model = Model((control, region), {"norm": Parameter(1.0, 0.0, 9.0)})
    assert table(model, "pulls", "background")["error"].tolist() == [np.inf, np.inf]
    assert table(model, "yields", "background")["total_error"].tolist() == [0, 0, np.inf, np.inf, np.inf]
    assert table(model, "goodness_of_fit", "background")["degrees_of_freedom"].item() == 2


def test_many_per_bin_parameters_get_first_order_impacts_that_match_the_fits():
    bins = 400
    x = np.linspace(0, 1, bins)
    samples = (Sample("s", 20 * np.exp(-(((x - 0.5) / 0.05) ** 2)), (MU,)), Sample("b", np.full(bins, 500.0)))
    channel = Channel("x", None, samples, (PerBin("stat", "gaussian", (1,), np.full(bins, 0.03)),))
    model = Model((replace(channel, observed=np.random.default_rng(1).poisson(500, bins).astype(float)),))
    fitted, first_order = table(model, "impacts"), table(model, "impacts", refit=0)
    assert (len(fitted), fitted["refitted"].sum()) == (bins, 20)
    assert fitted["postfit_up"].tolist() == pytest.approx(
        first_order.loc[fitted.index, "postfit_up"].tolist(), rel=0.03
    )


def test_without_signal_the_background_fit_remains():
    result = limitscan.diagnose(count(12, 10, 0, on_background="20%"))
    assert result.status == "no_sensitivity"
    assert result.table("pulls")["fit"].tolist() == ["background"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"at": 750}, "mass: 750"), ({"parts": "pull"}, "'pulls'"), ({"inject": [-1]}, "inject"), ({"toys": 0}, "toys")],
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(limitscan.InputError, match=words):
        limitscan.diagnose(linear(), **settings)


def numbers_of(result, name):
    return result.table(name).select_dtypes("number").fillna(0).to_numpy()


@pytest.mark.parametrize("padding", [1e-9, 1e-5])
def test_a_padded_bin_changes_nothing(padding):
    def diagnosed(observed, signal, background):
        top = {"yields": background, "uncertainties": {"norm": "10%"}}
        return limitscan.diagnose(typed(sr={"observed": observed, "signal": signal, "backgrounds": {"top": top}}))

    plain, padded = diagnosed(90, 1.5, 100), diagnosed([90, 0], [1.5, padding], [100, 3 * padding])
    assert padded.mu_hat == pytest.approx(-10 / 1.5, abs=1e-3)
    for name in ("impacts", "likelihood_scan", "breakdown", "goodness_of_fit"):
        assert numbers_of(padded, name) == pytest.approx(numbers_of(plain, name), abs=3e-3), name
    assert numbers_of(padded, "injection")[:, :4] == pytest.approx(numbers_of(plain, "injection")[:, :4], abs=3e-3)
    assert padded.table("injection")["toys_low"][0] < -5


def test_no_part_depends_on_which_others_were_asked_for():
    model = with_every_term(1)
    together = limitscan.diagnose(model, toys=20)
    for part in PARTS:
        alone = limitscan.diagnose(model, parts=part, toys=20)
        assert alone.details == {name: together.details[name] for name in alone.details}, part
        assert (alone.mu_hat_low, alone.mu_hat_high) == (together.mu_hat_low, together.mu_hat_high)


@pytest.mark.parametrize(("observed", "asimov", "pull"), [(1500, 1, 0), (1500, None, 0), (1000, 1, 0), (1530, 1, 0.45)])
def test_expected_data_do_not_inherit_pulls_that_make_up_for_a_rejected_signal(observed, asimov, pull):
    model = count(observed, 1000, 500, on_background="5%")
    assert table(model, "pulls", "asimov", asimov=asimov)["pull"].item() == pytest.approx(pull, abs=0.1)


def test_expected_error_with_a_real_signal_is_that_before_the_fit(reference):
    model = limitscan.load({"channels": {"c": {"datacard": str(reference / "cards/ttgamma/cms-ttg-1l.txt")}}}).model()
    before, after = (limitscan.diagnose(model, parts="pulls", asimov=1, expected=e) for e in ("prefit", "postfit"))
    assert after.asimov_mu_error == pytest.approx(before.asimov_mu_error, rel=0.06)
    assert not after.table("pulls").query("fit == 'asimov'")["at_bound"].any()


def test_toys_that_all_fit_worse_than_the_data_give_no_certainty():
    means = [0.99, 2.01, 3.02, 4.01, 5.02, 6.01, 7.03, 8.02]
    model = typed(sr={"observed": list(range(1, 9)), "signal": [1] * 8, "backgrounds": {"b": means}})
    test = table(model, "goodness_of_fit", "background", toys=50).iloc[0]
    assert (test["p_value"], test["p_error"]) == pytest.approx((51 / 52, sqrt(51 / 53) / 52))


def test_goodness_of_fit_of_a_large_model_needs_no_toys_and_agrees_with_them():
    x, rng = np.linspace(0, 1, 1100), np.random.default_rng(3)
    means = 300 * np.exp(-9 * x)
    samples = (Sample("s", 5 * np.exp(-(((x - 0.2) / 0.02) ** 2)), (MU,)), Sample("b", means, ("norm",)))
    per_bin = (PerBin("stat", "gaussian", (1,), np.full(len(x), 0.03)),)
    model = Model((Channel("x", rng.poisson(means).astype(float), samples, per_bin),), {"norm": Parameter(1.0, 0.0)})
    auto = table(model, "goodness_of_fit", "background").iloc[0]
    toys = table(model, "goodness_of_fit", "background", calculator="toys", toys=200).iloc[0]
    assert (auto["calculator"], auto["toys_fitted"]) == ("moments", 0)
    assert auto["mean"] == pytest.approx(toys["mean"], abs=3 * toys["spread"] / sqrt(200))
    assert auto["spread"] == pytest.approx(toys["spread"], rel=0.15)
    assert auto["degrees_of_freedom"] - auto["mean"] > auto["spread"]  # chi-squared would be far off


def two_regions():
    def region(observed, signal, background):
        uncertainties = {"jet_scale": "8%", "theory": "15%", "lumi": "3%"}
        top = {"yields": background, "uncertainties": uncertainties, "mc_errors": [2.0] * len(background)}
        return {"observed": observed, "signal": signal, "backgrounds": {"top": top}}

    return typed(ee=region([130, 62], [5, 12], [100, 40]), mm=region([210, 95], [9, 20], [200, 90]))


def test_breakdown_agrees_with_explicit_refits():
    model, groups = two_regions(), {"experiment": ["jet*", "lumi"], "theory": "theory"}
    rows = table(model, "breakdown", groups=groups).set_index("group")
    assert rows.index.tolist() == ["total", "experiment", "theory", "systematics", "statistics"]
    best = limitscan.fit(model)
    for group, names in {"total": [], "experiment": ["jet_scale", "lumi"], "theory": ["theory"]}.items():
        frozen = model
        for name in names:
            frozen = changed(frozen, name, value=best.values[name], fixed=True)
        least = limitscan.fit(frozen).nll
        for end in rows.loc[group, ["mu_hat_low", "mu_hat_high"]]:
            assert 2 * (limitscan.fit(frozen, fixed={"mu": end}).nll - least) == pytest.approx(1, abs=2e-3)
        limit = limitscan.cls_limit(frozen, calculator="asymptotic").observed
        assert rows.loc[group, "limit"] == pytest.approx(limit, rel=1e-3)
    up = rows["error_up"]
    assert up["systematics"] ** 2 + up["statistics"] ** 2 == pytest.approx(up["total"] ** 2)


def test_breakdown_of_a_linear_model_has_the_closed_form():
    rows = table(linear(), "breakdown").set_index("group")
    assert rows["error_up"].tolist() == pytest.approx([sqrt(3), sqrt(2), 1], abs=1e-3)
    expected = table(linear(), "breakdown", "asimov")["limit"]
    assert expected.tolist() == pytest.approx([1.96 * sqrt(3), 1.96, 1.96], abs=1e-3)


def test_compatibility_of_measurements_is_their_chi_squared():
    def measured(value, sigma, signal=1):
        return {"observed": value, "sigma": sigma, "signal": signal}

    model = typed(a=measured(1, 1), b=measured(4, 2), c=measured(-1, 1), control=measured(0, 1, 1e-6))
    rows = table(model, "compatibility").set_index("channel")
    assert rows[["mu_hat_low", "mu_hat", "mu_hat_high"]].to_numpy() == pytest.approx(
        np.array([[0, 1, 2], [2, 4, 6], [-2, -1, 0]]), abs=1e-3
    )
    assert rows.loc["a", "q":].tolist() == pytest.approx([6 - 1 / 2.25, 2, chi2.sf(6 - 1 / 2.25, 2)], abs=1e-4)
    rows = table(model, "compatibility", channel_groups={"both": ["a", "c"]}).set_index("channel")
    assert rows["mu_hat"].to_dict() == pytest.approx({"both": 0, "b": 4}, abs=1e-4)
    assert rows.loc["b", "q"] == pytest.approx(16 / 4.5, abs=1e-4)


def test_channel_yields_add_up_with_their_correlations():
    def process(yields, **uncertainties):
        return {"yields": yields, "mc_errors": [3, 4], "uncertainties": uncertainties}

    backgrounds = {"top": process([100, 50], lumi="10%"), "w": process([30, 20], lumi="10%", rate="20%")}
    model = typed(sr={"observed": [120, 75], "signal": [1, 2], "backgrounds": backgrounds})
    result = limitscan.diagnose(model, parts="yields")
    before = result.table("channel_yields").query("fit == 'prefit'")
    assert before["kind"].tolist() == ["signal", "background", "background", "total background", "total"]
    assert before["events"].tolist() == pytest.approx([3, 150, 50, 200, 203])
    assert before["error"].iloc[3] == pytest.approx(sqrt((200 * log(1.1)) ** 2 + (50 * log(1.2)) ** 2 + 50), rel=1e-3)
    for fit in ("prefit", "background", "best"):
        own, pairs = (result.table(name).query(f"fit == '{fit}'") for name in ("channel_yields", "yield_covariances"))
        variance = own.assign(variance=own["error"] ** 2).groupby("kind")["variance"].sum()
        assert variance["background"] + 2 * pairs["covariance"].sum() == pytest.approx(variance["total background"])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"groups": {"jets": "jet_scales"}}, "groups.jets: jet_scales matches no parameter"),
        ({"groups": {"signal": "mu"}}, "groups.signal: mu matches no parameter"),
        ({"groups": {"total": "lumi"}}, "another name"),
        ({"channel_groups": {"x": "tt"}}, "no channel is called tt"),
        ({"channel_groups": {"x": "ee", "y": "*"}}, "ee is in both x and y"),
    ],
)
def test_bad_groups_are_refused(settings, words):
    with pytest.raises(limitscan.InputError, match=words):
        limitscan.diagnose(two_regions(), **settings)


# cabinetry 0.6.0 on pyhf 0.7.6, as scripts/benchmarks/impacts.py runs it: the value, its error and the four impacts.
CABINETRY = {
    "ttbar_PS": (0.0998, 0.7996, -1.9437, 0.1149, -1.5953, 0.1485),
    "JET_JvtEfficiency": (0.0056, 0.766, -0.2881, -0.3332, -0.2147, -0.2468),
    "mu_ttbar": (0.9698, 0.0911, 0.0, 0.0, -0.3284, 0.2449),
    "ttbar_ISR_Down": (0.4883, 0.9785, 0.3216, -0.1625, 0.3154, -0.1637),
    "JET_JER_EffectiveNP_3": (0.0015, 1.1722, -0.1835, -0.1416, -0.2161, -0.1663),
    "JET_JER_EffectiveNP_1": (0.0019, 1.0861, -0.1598, -0.0997, -0.1738, -0.1082),
    "ttbar_FSR": (-0.3304, 0.8273, 0.1703, 0.1115, 0.1018, 0.1112),
    "FT_EFF_Light_systematics": (-0.0659, 0.984, -0.152, 0.1215, -0.1496, 0.1196),
    "ttbar_ISR_Up": (0.1017, 1.0542, 0.1285, -0.0301, 0.1264, -0.0296),
    "ttbar_Gen": (0.5733, 0.5624, 0.105, 0.1284, 0.0236, 0.1101),
}
# The same with the workspace's own bound, mu >= 0, at which the fit stops.
CABINETRY_AT_BOUND = {
    "ttbar_PS": (-0.173, 0.613),
    "ttbar_Gen": (0.5526, 0.5707),
    "ttbar_ISR_Down": (0.6607, 0.8237),
    "ttbar_FSR": (-0.3425, 0.9146),
    "mu_ttbar": (0.9581, 0.0888),
}


def test_sbottom_pulls_and_impacts_agree_with_cabinetry(reference):
    model = limitscan.load(reference / "histfactory/atlas_sbottom/scan.yaml").model(m_b=1300, m_n2=205, m_n1=60)
    ours = table(model, "pulls")[["value", "error"]].join(table(model, "impacts").loc[:, "prefit_up":"postfit_down"])
    for name, theirs in CABINETRY.items():
        assert ours.loc[name].fillna(0.0).tolist() == pytest.approx(theirs, abs=0.02), name
    bounded = table(model, "pulls", mu_min=0)
    for name, theirs in CABINETRY_AT_BOUND.items():
        assert bounded.loc[name, ["value", "error"]].tolist() == pytest.approx(theirs, abs=0.02), name
