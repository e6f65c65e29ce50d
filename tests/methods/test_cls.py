from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from made_up import count, typed
from scipy.optimize import brentq
from scipy.stats import norm, poisson

import limitscan


def six(result):
    return np.array([result.observed, *result.expected])


@st.composite
def channels(draw, uncertainty="norm"):
    """A channel of one to four bins, with uncertainties on its signal and its background."""
    bins = draw(st.integers(1, 4))

    def yields(low, high):
        return draw(st.lists(st.floats(low, high), min_size=bins, max_size=bins))

    def percent():
        return f"{draw(st.integers(1, 40))}%"

    background = yields(0.1, 300)
    return {
        "observed": [round(b * factor) for b, factor in zip(background, yields(0.6, 1.5), strict=True)],
        "signal": {"yields": yields(0.1, 10), "uncertainties": {"eff": percent()}},
        "backgrounds": {"b": {"yields": background, "uncertainties": {uncertainty: percent()}}},
    }


def prefit(**typed_channels):
    return np.array(limitscan.cls_limit(typed(**typed_channels), calculator="asymptotic", expected="prefit").expected)


@given(channels(), st.integers(-45, 45), st.sampled_from([limitscan.cls_limit, limitscan.fc_interval]), st.booleans())
def test_scaling_the_signal_scales_the_limit_back(channel, exponent, method, exact):
    if exact:
        channel = {"observed": channel["observed"][0], "signal": {"yields": [2.0]}, "backgrounds": {"b": 3.7}}
    scale, calculator = 10.0**exponent, "exact" if exact else "asymptotic"
    scaled = channel | {"signal": channel["signal"] | {"yields": [scale * s for s in channel["signal"]["yields"]]}}
    plain, result = (method(typed(sr=c), calculator=calculator) for c in (channel, scaled))
    assert six(result) * scale == pytest.approx(six(plain), rel=1e-4)


@given(
    channels(), st.sampled_from(["3%", "25%", {"up": "+20%", "down": "-5%"}, {"sigma": 0.05}, {"control_events": 9}])
)
def test_an_added_uncertainty_never_improves_the_expected_limit(channel, added):
    background = channel["backgrounds"]["b"]
    if "sigma" in added:
        added = {"sigma": [added["sigma"]] * len(background["yields"])}
    more = background | {"uncertainties": background["uncertainties"] | {"added": added}}
    assert (prefit(sr=channel | {"backgrounds": {"b": more}}) >= prefit(sr=channel) * (1 - 1e-4)).all()


@given(channels(), channels("other") | channels())
def test_an_added_channel_never_worsens_it_and_their_order_does_not_matter(first, second):
    both = prefit(a=first, b=second)
    assert (both <= prefit(a=first) * (1 + 1e-4)).all()
    assert both == pytest.approx(prefit(b=second, a=first), rel=1e-4)


@pytest.mark.parametrize("calculator", ["exact", "toys"])
def test_scaling_holds_for_sums_over_several_bins(calculator):
    tiny, huge = (
        limitscan.cls_limit(count([1, 3], [0.8, 2.5], [2 * scale, scale]), calculator=calculator).observed * scale
        for scale in (1e-45, 1e45)
    )
    assert tiny == pytest.approx(huge, rel=1e-3 if calculator == "exact" else 0.06)


def test_the_asymptotic_limit_without_events_or_background():
    """q = 2s, so CLs = 2 (1 - Phi(sqrt(2s))) and s = 1.96^2 / 2."""
    limit = limitscan.cls_limit(count(0, 0.0), calculator="asymptotic")
    assert limit.observed == pytest.approx(norm.isf(0.025) ** 2 / 2, rel=1e-4)


def test_asymptotic_bands_solve_the_papers_equation():
    limit = limitscan.cls_limit(count(50, 40.0), calculator="asymptotic", cl=0.9, bands=["68%", "95%"])
    n_sigma, s = norm.ppf([0.025, 0.16, 0.5, 0.84, 0.975]), np.array(limit.expected)
    root_q = np.sqrt(2 * (s - 40 * np.log1p(s / 40)))
    assert root_q == pytest.approx(n_sigma + norm.isf(0.1 * norm.cdf(n_sigma)), rel=1e-4)


def test_an_exact_sum_over_two_bins_against_one_by_hand():
    """With the `lep` statistic, outcomes are ordered by sum n log(1 + s/b)."""
    signal, background, observed = np.array([2.0, 1.0]), np.array([0.7, 3.0]), np.array([1, 2])
    n = np.stack(np.meshgrid(np.arange(40), np.arange(40)), -1).reshape(-1, 2)

    def cls(mu):
        weights = np.log1p(mu * signal / background)
        tail = n[n @ weights <= observed @ weights + 1e-9]
        return poisson.pmf(tail, background + mu * signal).prod(1).sum() / poisson.pmf(tail, background).prod(1).sum()

    limit = limitscan.cls_limit(count(observed.tolist(), background.tolist(), signal.tolist()), statistic="lep")
    assert limit.calculator == "exact"
    assert limit.observed == pytest.approx(brentq(lambda mu: cls(mu) - 0.05, 0.5, 5), rel=1e-3)
    assert limit.cls_observed == pytest.approx(cls(1.0), rel=1e-6)


@pytest.mark.parametrize(
    ("observed", "background", "signal", "band", "brute_force"),
    [
        ([0, 0, 0], [0.23801, 0.091091, 0.24772], [0.32839, 0.13113, 0.058906], 3, 8.3204),
        ([1, 0, 2], [0.91639, 0.90443, 0.6006], [0.172, 0.79208, 1.7187], 2, 1.4738),
    ],
)
def test_an_exact_band_ends_at_the_last_sliver_that_is_accepted(observed, background, signal, band, brute_force):
    limit = limitscan.cls_limit(count(observed, background, signal))
    assert limit.calculator == "exact"
    assert limit.expected[band] == pytest.approx(brute_force, rel=2e-3)


def test_a_systematic_that_can_cancel_the_signal_leaves_no_limit():
    signal = {"yields": 5.0, "uncertainties": {"cancels": {"up": [10.0], "down": [0.0]}}}
    limit = limitscan.cls_limit(typed(sr={"observed": 100, "signal": signal, "backgrounds": {"b": 100}}))
    assert (limit.observed, limit.expected[2], limit.status) == (np.inf, np.inf, "no_sensitivity")


def test_the_best_fit_may_be_negative_down_to_no_events():
    assert limitscan.cls_limit(count(2, 5.0, 2.0)).mu_hat == pytest.approx(-1.5, abs=1e-5)
    assert limitscan.cls_limit(count(0, 3.0, 2.0)).mu_hat == pytest.approx(-1.5, abs=1e-5)


@pytest.mark.parametrize("name", ["atlas_0L", "atlas_1Lbb", "atlas_3L", "atlas_sbottom", "atlas_stau"])
def test_atlas_scans_agree_with_pyhf(reference, monkeypatch, name):
    """In stau, pyhf stops in a local minimum (see test_lowest_minimum.py). A range keeps limitscan in the same."""
    monkeypatch.chdir(reference / "histfactory" / name)
    ranges = {"parameters": {"TopSystHardCodeSR1": {"to": 0.7}}} if name == "atlas_stau" else {}
    scan = limitscan.load(yaml.safe_load(Path("scan.yaml").read_text()) | ranges)
    limits = {
        " ".join(f"{axis}={value:g}" for axis, value in point.items()): limitscan.cls_limit(
            scan.model(**point), calculator="asymptotic"
        )
        for point in scan.points
    }
    expected = pd.read_csv(reference / "histfactory/expected.csv").query("scan == @name").set_index("point")
    assert len(expected) >= 2
    for point, row in expected.drop(columns="scan").iterrows():
        assert six(limits[point])[row.notna()] == pytest.approx(row.dropna().to_numpy(), rel=0.005)


def test_1lbb_agrees_with_atlass_published_cross_sections(reference):
    scan = limitscan.load(reference / "histfactory/atlas_1Lbb/scan.yaml")
    published = pd.read_csv(reference / "published/1Lbb_upper_limits.csv", comment="#").to_numpy()
    mass, femtobarns, _ = pd.read_csv(reference / "published/wino_cross_section_fb.csv").to_numpy().T
    ours = {
        tuple(p.values()): limitscan.cls_limit(scan.model(**p), calculator="asymptotic").observed for p in scan.points
    }
    assert len(ours) == 125
    for (m1, m2), mu in ours.items():
        (picobarns,) = (row[2] for row in published if np.allclose(row[:2], (m1, m2), atol=0.6))
        assert mu * np.exp(np.interp(m1, mass, np.log(femtobarns))) / 1000 == pytest.approx(picobarns, rel=0.06)


def test_feldman_and_cousins_sensitivities(reference):
    table = pd.read_csv(reference / "feldman_cousins/sensitivity.csv")
    ours = [limitscan.fc_interval(count(0, row.b), cl=row.cl).sensitivity for row in table.itertuples()]
    assert len(ours) == 80
    assert ours == pytest.approx(table.sensitivity.to_numpy(), abs=0.02)


def test_fractions_are_not_taken_for_bands_in_sigma():
    with pytest.raises(limitscan.InputError, match="plain numbers are in σ"):
        limitscan.cls_limit(count(5, 4.0), bands=[0.68, 0.95])


@pytest.mark.parametrize("function", ["cls_limit", "hypotest", "fc_interval", "discovery", "model_independent"])
def test_a_misspelt_freeze_is_refused_in_python_too(function):
    model = limitscan.counting(observed=50, background=40, background_uncertainty="10%")
    with pytest.raises(
        limitscan.InputError, match=r"freeze: backgruond matches no parameter\. Did you mean background"
    ):
        getattr(limitscan, function)(model, freeze="backgruond")
