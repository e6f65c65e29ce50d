"""An exported workspace is the same likelihood in pyhf."""

import json

import numpy as np
import pyhf
import pytest
from click.testing import CliRunner
from made_up import typed
from made_up_cards import COUNTING, HISTOGRAMS, TEMPLATES, limits, model_of

import limitscan
from limitscan.cli import main
from limitscan.errors import InputError
from limitscan.likelihood.likelihood import Likelihood
from limitscan.outputs.documents.histfactory.workspace import to_workspace

SLOW_0L = pytest.param("atlas_0L", marks=pytest.mark.slow)


def pyhf_cls(model, mu):
    workspace = pyhf.Workspace(json.loads(json.dumps(to_workspace(model), allow_nan=False)))
    pdf = workspace.model()
    pyhf.set_backend("numpy", pyhf.optimize.scipy_optimizer(tolerance=1e-10))
    observed, expected = pyhf.infer.hypotest(mu, workspace.data(pdf), pdf, return_expected=True)
    return [float(observed), float(expected)]


def assert_pyhf_agrees(model):
    mu = limits(model)[0]
    ours = limitscan.hypotest(model, mu=mu, calculator="asymptotic")
    assert pyhf_cls(model, mu) == pytest.approx([0.05, ours.expected[2]], rel=3e-3)


def binned(mc_errors=None, **uncertainties):
    background = {"yields": [40, 22, 9], "uncertainties": uncertainties} | (
        {"mc_errors": mc_errors} if mc_errors else {}
    )
    signal = {"yields": [0.1, 0.4, 0.5], "uncertainties": {"lumi": "5%"}}
    return typed(sr={"observed": [47, 25, 14], "signal": signal, "backgrounds": {"b": background, "other": [5, 4, 3]}})


@pytest.mark.parametrize(
    "settings",
    [
        {"lumi": "5%", "mu": "20%"},
        {"x": {"up": "+20%", "down": "-10%"}},
        {"x": {"up": [44, 25, 12], "down": [38, 20, 8]}},
        {"x": {"relative": [0.1, 0.2, 0.3]}, "mc_errors": [3, 2, 2]},
        {"x": {"control_events": 30}},
        {"x": {"control_events": [30, 20, 5]}},
        {"x": "free"},
    ],
)
def test_typed_uncertainties(settings):
    assert_pyhf_agrees(binned(**settings))


@pytest.mark.parametrize(
    ("declared", "start", "bounds"),
    [({"from": -2, "to": 40, "value": 3}, 3, [-2, 40]), ({"to": 0.5}, 0.5, [0, 0.5])],
)
def test_a_declared_range_of_mu_is_kept(declared, start, bounds):
    channel = {"observed": 7, "signal": 1, "backgrounds": {"b": 5}}
    model = limitscan.load({"channels": {"c": channel}, "parameters": {"mu": declared}}).model()
    config = pyhf.Workspace(to_workspace(model)).model().config
    assert config.suggested_init()[config.poi_index] == start
    assert list(config.suggested_bounds()[config.poi_index]) == bounds


def test_a_gaussian_uncertainty_that_could_reach_zero():
    background = {"yields": 6, "uncertainties": {"x": {"sigma": 2.5}}}
    assert_pyhf_agrees(typed(sr={"observed": 5, "signal": 1, "backgrounds": {"b": background}}))


@pytest.mark.parametrize(
    "lines",
    [
        "x lnN 1.1 1.3 - 2\nn gmN 40 - 0.25 - -",
        "m gmM - 0.3 - 0.3\nk rateParam a sig 2\nnuisance edit freeze k",
        "k rateParam * bkg 1\nk param 1.1 0.2",
    ],
)
def test_counting_cards(tmp_path, lines):
    assert_pyhf_agrees(model_of(tmp_path, COUNTING + lines))


def test_a_shape_that_keeps_the_total(tmp_path):
    histograms = HISTOGRAMS | {"bkg_jesUp": [53, 30, 17], "bkg_jesDown": [48, 31, 21]}
    assert_pyhf_agrees(model_of(tmp_path, TEMPLATES + "jes shape - 1", histograms))


@pytest.mark.parametrize(
    ("card", "words"),
    [
        (COUNTING + "x lnN - 0.6/1.1 - -", "channel a: sample bkg: x has the factors 0.6/1.1"),
        (COUNTING + "x lnU - 1.5 - -", "x is not constrained by a unit Gaussian"),
        (COUNTING + "k extArg 1\nj rateParam a bkg 2*@0 k", "j, which is a formula"),
        (COUNTING + "k rateParam a bkg 1\nk param 1 0.1\nj rateParam b bkg 1\nj param 1 0.1", "only one"),
        (TEMPLATES + "jes shape - 1", "below zero"),
        (TEMPLATES + "jes shapeN - 1", "shapeN"),
        (TEMPLATES + "* autoMCStats 0", "autoMCStats"),
    ],
)
def test_what_histfactory_cannot_hold_is_refused(tmp_path, card, words):
    with pytest.raises(InputError, match=f"cannot hold this model exactly: .*{words}"):
        to_workspace(model_of(tmp_path, card, HISTOGRAMS))


def test_the_command(tmp_path):
    channel = {"observed": 3, "signal": {100: 1.5, 200: 0.5}, "backgrounds": {"b": 2}}
    config = tmp_path / "scan.yaml"
    config.write_text(json.dumps({"points": {"mass": [100, 200]}, "channels": {"sr": channel}}))

    def export(*arguments):
        return CliRunner().invoke(main, ["export", str(config), *map(str, arguments)])

    assert json.loads(export("mass=200").stdout)["channels"][0]["samples"][0]["data"] == [0.5]
    assert export("mass=200", "--out", tmp_path / "ws.json").exit_code == 0
    assert (tmp_path / "ws.json").read_text() == export("mass=200").stdout
    for arguments, words in (
        ([], "give a value of mass"),
        (["200"], "mass=750"),
        (["mass=100", "--out", config], "inputs"),
    ):
        result = export(*arguments)
        assert (result.exit_code, words in result.stderr) == (2, True)


def test_blinded_data_are_not_exported(tmp_path):
    with pytest.raises(InputError, match="channel a: it is blinded"):
        to_workspace(model_of(tmp_path, COUNTING, blind=["a"]))


@pytest.mark.parametrize("analysis", ["atlas_1Lbb", "atlas_3L", "atlas_sbottom", "atlas_stau", SLOW_0L])
def test_a_published_workspace_survives_the_round_trip(reference, tmp_path, analysis):
    scan = limitscan.load(reference / "histfactory" / analysis / "scan.yaml")
    model = scan.model_at(scan.points[len(scan.points) // 2])
    workspace = to_workspace(model)
    pdf = pyhf.Workspace(workspace).model()
    nominal = Likelihood(model)
    in_pyhf = pdf.expected_actualdata(pdf.config.suggested_init())
    assert np.sort(in_pyhf) == pytest.approx(np.sort(nominal.expected(nominal.nominal(1.0))))
    (tmp_path / "ws.json").write_text(json.dumps(workspace))
    again = limitscan.load({"channels": {"ws": {"histfactory": str(tmp_path / "ws.json")}}}).model()
    assert limits(again) == pytest.approx(limits(model), rel=1e-4)
