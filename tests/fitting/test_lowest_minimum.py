"""Likelihoods with several minima, and what a limit's message says of its fit."""

import gzip
import json

import jsonpatch
import numpy as np
import pyhf
import pytest
from made_up import count, typed
from pytest import approx
from scipy.special import kl_div
from scipy.stats import norm

import limitscan
from limitscan.fitting.objective import Objective
from limitscan.model.spec import MU, Channel, Gaussian, Model, Morphs, Parameter, Sample
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.toys.sampling import Sampling

BANDS = ["68%", "95%"]


def on_a_grid(likelihood, data, mu):
    grid = np.tile(likelihood.nominal(mu), (2001, 1))
    grid[:, 0] = np.linspace(-5, 5, len(grid))
    return likelihood.nll(data, grid).min()


@pytest.mark.parametrize(
    "channel",
    [
        {
            "signal": [5, 15],
            "backgrounds": {"b": {"yields": [90, 40], "uncertainties": {"x": {"up": [70, 42], "down": [75, 30]}}}},
        },
        {
            "signal": [5, 15],
            "backgrounds": {"b": {"yields": [90, 40], "uncertainties": {"x": {"up": "+30%", "down": "+20%"}}}},
        },
        {
            "edges": {"from": 90, "to": 110, "step": 1},
            "signal": {
                "yields": 20,
                "shape": "gaussian",
                "position": 100,
                "width": 0.6,
                "scale_uncertainties": {"x": "2%"},
            },
            "backgrounds": {"b": [30] * 20},
        },
    ],
    ids=["shape", "factor", "peak"],
)
def test_careful_and_quick_fits_of_toys_reach_the_minimum_of_a_grid(channel):
    analysis = Analysis(typed(c=channel | {"observed": [30] * (20 if "edges" in channel else 2)}), "prefit")
    likelihood, average, at_one = analysis.likelihood, analysis.expected, analysis.expected.between(1.0, 1.0)
    toys = Sampling(likelihood, auxiliary=True).toys(np.random.default_rng(1), likelihood.nominal(), 100)
    lowest = np.array([on_a_grid(likelihood, toy, 1.0) for toy in toys])
    careful = [Objective(analysis.minimiser, toy).minimise(likelihood.nominal(1.0), at_one).nll for toy in toys]
    starts = np.tile(average.minimise(likelihood.nominal(1.0), at_one).x, (len(toys), 1))
    assert (careful < lowest + 0.01).all()
    assert (average.minimise_toys(toys, starts, at_one, 1e-4)[0] < lowest + 0.01).all()


def test_a_lower_minimum_with_a_background_far_below_zero_is_not_taken():
    """Both variations remove events. Upwards they come from the large sample, downwards from the small one."""

    def sample(name, yields, up, down):
        return Sample(name, np.array([yields]), morphs=Morphs.between(["x"], [yields], up=[[up]], down=[[down]]))

    samples = (Sample("s", np.ones(1), (MU,)), sample("large", 400.0, 370.0, 430.0), sample("small", 5.0, 5.0, -85.0))
    model = Model((Channel("c", np.array([405.0]), samples),), {"x": Parameter(1.0, -5.0, 5.0, Gaussian(0.5))})
    analysis = Analysis(model)
    fit = analysis.data.minimise(analysis.likelihood.nominal(150.0), analysis.data.between(150.0, 150.0))
    assert fit.x[0] > 0
    assert fit.nll > on_a_grid(analysis.likelihood, analysis.data.data, 150.0) + 0.5


@pytest.mark.slow
def test_toys_count_an_excess_wherever_the_scale_can_move_the_peak():
    """Plain toys, fitted on a grid of the scale, give the tail of q0 at 2.8 sigma."""
    edges, theta, rng = np.arange(90.0, 111), np.linspace(-4, 4, 81), np.random.default_rng(1)
    peaks = np.diff(norm.cdf(edges, 100 * 1.03 ** theta[:, None], 0.7), axis=1)
    peaks /= np.linalg.norm(peaks, axis=1, keepdims=True)
    observed = np.round(1e4 + 300 * peaks[45])
    signal = {"shape": "gaussian", "position": 100, "width": 0.7, "scale_uncertainties": {"x": "3%"}}
    found = limitscan.discovery(
        typed(
            c={
                "edges": edges.tolist(),
                "observed": observed.tolist(),
                "signal": signal,
                "backgrounds": {"b": [1e4] * 20},
            }
        )
    )
    z, measured = rng.normal(size=(100_000, 20)) @ peaks.T, rng.normal(size=(100_000, 1))
    q0 = (np.maximum(z, 0) ** 2 - (theta - measured) ** 2).max(axis=1)
    assert found.calculator == "toys"
    assert found.significance == approx(norm.isf((q0 >= found.q0).mean()), abs=0.07)
    assert found.significance < np.sqrt(found.q0) - 0.2


def test_the_message_names_a_free_parameter_at_its_bound_and_a_sample_at_zero():
    limit = limitscan.cls_limit(count(500, 480.0, 20.0, on_background="free"), calculator="asymptotic")
    assert "at a bound: norm" in limit.message
    assert "driven to zero or below: b in sr" in limit.message
    assert limitscan.cls_limit(count(500, 480.0, 20.0, on_background="5%"), calculator="asymptotic").message == ""


@pytest.mark.parametrize(
    ("card", "observed", "bands", "parameter"),
    [("mumu", 11.448, [7.185, 11.616, 18.876], "scale"), ("ee", 25.093, [14.548, 22.047, 34.578], "jes_2016")],
)
def test_cms_tzq_agrees_with_combine_where_that_finds_the_lowest_minimum(reference, card, observed, bands, parameter):
    """At its observed limit Combine's fit has one parameter above 0. A lower minimum, within 1.1σ, has it below."""
    model = limitscan.load({"channels": {"c": {"datacard": str(reference / f"cards/tzq/{card}.txt")}}}).model()
    limit, analysis = limitscan.cls_limit(model, calculator="asymptotic", bands=BANDS), Analysis(model)
    assert limit.expected[2:] == approx(bands, rel=0.001)
    data, slot = analysis.data, analysis.likelihood.names.index(parameter)
    lowest, local = (
        data.checked(observed),
        data.minimise(data.best.x, {**data.between(observed, observed), slot: (0, 4)}),
    )
    root, asimov = np.sqrt([2 * (local.nll - data.best.nll), 2 * analysis.postfit.checked(observed).nll])
    assert norm.sf(root) / norm.cdf(asimov - root) == approx(0.05, rel=0.01)
    assert lowest.nll < local.nll - 0.1
    assert np.abs(lowest.x[: analysis.likelihood.mu_index]).max() < 1.1
    assert limitscan.hypotest(model, limit.observed, calculator="asymptotic").cls == approx(0.05, rel=0.002)


def test_the_message_names_a_systematic_that_has_a_lower_minimum_than_the_nearest():
    background = {"yields": [100, 100], "uncertainties": {"theory": {"up": [110, 100], "down": [105, 120]}}}
    model = typed(sr={"observed": [125, 108], "signal": [1, 1], "backgrounds": {"b": background}})
    likelihood, fit = Analysis(model).likelihood, Analysis(model).data.at(0.0)
    assert fit.nll == approx(on_a_grid(likelihood, likelihood.observed, 0.0), abs=1e-3)
    assert "the lowest is not the nearest in: theory" in limitscan.cls_limit(model, calculator="asymptotic").message


@pytest.mark.slow
def test_atlas_stau_has_a_lower_minimum_than_pyhf_finds_from_nominal_values(reference):
    """A factor of 40 for each sigma lets 0.04 top events become 3. pyhf agrees if its fits also start from there."""
    folder = reference / "histfactory/atlas_stau"
    files = (
        gzip.decompress((folder / f"{name}.json.gz").read_bytes()) for name in ("BkgOnly", "patch.DS_260_40_Staus")
    )
    workspace = pyhf.Workspace(jsonpatch.apply_patch(*map(json.loads, files)))
    pdf = workspace.model()
    data, nominal = workspace.data(pdf), pdf.config.suggested_init()
    far = [1.2 if name == "TopSystHardCodeSR1" else x for name, x in zip(pdf.config.par_names, nominal, strict=True)]

    def fit(mu, data, start):
        return pyhf.infer.mle.fixed_poi_fit(mu, data, pdf, start, return_fitted_val=True, tolerance=1e-9)

    best, lowest = fit(0, data, far)
    assert lowest < fit(0, data, nominal)[1] - 0.09
    assert np.abs(best - nominal).max() < 1.2
    assert pdf.main_model.expected_data(best, return_by_sample=True).min() >= 0
    limit = limitscan.cls_limit(
        limitscan.load(folder / "scan.yaml").model(m_stau=260, m_n1=40), calculator="asymptotic"
    )
    asimov = pdf.expected_data(best)
    q = min(fit(limit.expected[2], asimov, start)[1] for start in (nominal, far)) - fit(0, asimov, list(best))[1]
    assert 2 * norm.sf(np.sqrt(q)) == approx(0.05, rel=0.01)
    assert "the lowest is not the nearest in: TopSystHardCodeSR1" in limit.message


def test_atlas_1lbb_has_the_limits_of_its_lowest_minima(reference):
    model = limitscan.load(reference / "histfactory/atlas_1Lbb/scan.yaml").model(m1=500, m2=350)
    limit = limitscan.cls_limit(model, calculator="asymptotic")
    assert [limit.observed, *limit.expected] == approx([45.19, 6.417, 10.603, 22.019, 53.932, 148.68], rel=0.005)


@pytest.mark.parametrize("order", [(0.0, 300.0), (300.0, 0.0)])
def test_no_step_or_guess_ends_where_a_clipped_formula_leaves_events_unexplained(order):
    channels = {
        "sr": {"observed": 100, "signal": 1, "backgrounds": {"b": 100}},
        "cr": {"observed": 1, "signal": 0, "backgrounds": {"b": 1}},
    }
    channels = {name: channel | {"factors": {"b": "max(f, 0)"}} for name, channel in channels.items()}
    config = {"channels": channels, "parameters": {"f": {"value": 1, "from": -5, "to": 5}}}
    profile = Analysis(limitscan.load(config).model()).data
    nll = {mu: profile.at(mu).nll for mu in order}
    f = np.geomspace(1e-4, 1, 10_000)
    right = np.min(kl_div(100, 300 + 100 * f) + kl_div(1, f))
    assert nll[300] - nll[0] == approx(right, abs=1e-3)


def test_a_systematic_that_many_channels_share_gets_no_further_starts():
    counts = np.random.default_rng(1).poisson(400, 300).tolist()
    background = {"b": {"yields": 400, "uncertainties": {"shared": "8%"}}}
    analysis = Analysis(
        typed(**{f"c{k}": {"observed": n, "signal": 1, "backgrounds": background} for k, n in enumerate(counts)})
    )
    fit = analysis.data.at(0.0)
    assert fit.nll == approx(on_a_grid(analysis.likelihood, analysis.likelihood.observed, 0.0), abs=0.01)
    assert np.isnan(analysis.minimiser.work.search.trials).all()
