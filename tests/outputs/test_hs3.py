"""An exported HS3 file, read back, is the same likelihood."""

import json
import re
from pathlib import Path

import made_up_cards
import numpy as np
import pytest
from click.testing import CliRunner
from made_up import count, interfering, typed, with_every_term
from made_up_spectra import falling_events, limits, model_of
from msgspec.structs import replace

import limitscan
from limitscan.cli import main
from limitscan.errors import InputError
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import MU, Formula
from limitscan.outputs.documents.hs3.document import to_hs3

SAMPLES = Path(__file__).parents[1] / "samples"
COUNTS = [412, 351, 290, 262, 231, 204, 151, 139, 110, 92, 81, 66]
PEAK = {"shape": "gaussian", "width": "2.5%", "yields": 20, "scale_uncertainties": {"scale": "0.5%"}}
ENVELOPE = {"envelope": [{"shape": "exponential"}, {"shape": "power_law"}]}
TEMPLATE = {"yields": COUNTS, "uncertainties": {"x": {"up": [n + 9 for n in COUNTS], "down": [n - 5 for n in COUNTS]}}}
TAILS = {"shape": "crystal_ball", "low_tail": {"alpha": 1.2, "n": 4}}


def spectrum(signal=None, background=None, gaps=(), **more):
    channel = {"edges": {"from": 100, "to": 160, "step": 5}, "observed": COUNTS, "signal": PEAK | (signal or {})}
    return model_of(
        channel | {"backgrounds": {"b": background or {"shape": "exponential"}}, "gaps": list(gaps)}, **more
    )


def unbinned(**more):
    channel = {"unbinned": True, "range": [100, 160], "observed": {"events": falling_events(40).tolist()}}
    return model_of(channel | {"signal": PEAK, "backgrounds": {"b": {"shape": "exponential"}}} | more)


def imported(**entry):
    return limitscan.load({"points": {"mass": 250}, "channels": {"c": entry}}).model()


def binned():
    uncertainties = {"x": {"up": [44, 25, 12], "down": [38, 20, 8]}, "y": {"control_events": [30, 20, 5]}, "z": "free"}
    backgrounds = {"t tbar": {"yields": [40, 22, 9], "uncertainties": uncertainties, "mc_errors": [3, 0, 2]}}
    backgrounds["2nd"] = {
        "yields": [5, 4, 3],
        "mc_errors": [1, 0, 1],
        "uncertainties": {"w": {"up": "+20%", "down": "-5%"}},
    }
    return typed(sr={"observed": [47, 25, 14], "signal": [1, 4, 5], "backgrounds": backgrounds})


def penalised():
    model = count(7, 5, on_background="30%")
    return replace(model, formulas={"steep": Formula("pow", ("norm", 4.0))}, penalties=("steep",))


MODELS = {
    "count": lambda: count(7, 5, on_background="30%", on_signal="10%"),
    "binned": binned,
    "interference": lambda: interfering([104, 215]),
    "penalty": penalised,
    "measured": lambda: typed(g={"observed": [3, 1], "sigma": [1, 2], "signal": [1, 2], "backgrounds": {"b": [2, 1]}}),
    "counting card": lambda: imported(datacard=SAMPLES / "abcd.txt"),
    "template card": lambda: imported(datacard=SAMPLES / "templates.txt"),
    "histfactory": lambda: imported(workspace=SAMPLES / "workspaces/histfactory.root"),
    "interpolations": lambda: imported(workspace=SAMPLES / "workspaces/interpolations.root"),
    "constraints": lambda: imported(workspace=SAMPLES / "workspaces/constraints.root"),
    "gaussian peak": spectrum,
    "crystal ball": lambda: spectrum(TAILS, {"shape": "bernstein", "order": 2}),
    "breit wigner": lambda: spectrum({"shape": "breit_wigner"}),
    "voigt": lambda: spectrum({"shape": "voigt", "natural_width": 2}),
    "formula": lambda: spectrum(None, {"shape": "formula", "formula": "exp(-x / tau)", "free": {"tau": 40}}),
    "unbinned": unbinned,
    "gap": lambda: spectrum(gaps=[[130, 140]]),
    "gap in a template": lambda: spectrum(None, TEMPLATE, [[130, 140]]),
    "gap between events": lambda: unbinned(gaps=[[130, 140]]),
    "fixed choice": lambda: spectrum(None, ENVELOPE, parameters={"b_choice@c": {"value": 1, "fixed": True}}),
}


def read_back(model, folder):
    (folder / "model.json").write_text(json.dumps(to_hs3(model), allow_nan=False))
    return limitscan.load({"channels": {"c": {"hs3": folder / "model.json"}}}).model()


def assert_same_likelihood(model, other):
    """Compare -ln L where mu and all global parameters have moved."""
    first, second, random = Likelihood(model), Likelihood(other), np.random.default_rng(1)
    differences = []
    for mu in (0.0, 0.3, 1.0, 2.0, 0.7):
        x, y = first.nominal(mu), second.nominal(mu)
        for slot, name in enumerate(first.names):
            if name in model.parameters and name != MU and not (p := model.parameters[name]).fixed:
                x[slot] = np.clip(x[slot] + random.normal() * (0.03 * p.init or 0.8), p.low, p.high)
                y[np.array(second.names) == re.sub(r"\W", "_", name, flags=re.ASCII).strip("_")] = x[slot]
        differences.append(first.nll(first.observed, x) - second.nll(second.observed, y))
    assert np.ptp(differences) < 1e-4


@pytest.mark.parametrize("name", MODELS)
def test_a_file_read_back_gives_the_same_limits(name, tmp_path):
    model = MODELS[name]()
    other = read_back(model, tmp_path)
    assert_same_likelihood(model, other)
    assert limits(other) == pytest.approx(limits(model), rel=1e-3)


@pytest.mark.parametrize("events", [50, 2], ids=["all bins pooled", "one bin not pooled"])
def test_a_card_with_statistical_errors_stays_linear(events, tmp_path):
    histograms = {"data_obs": [52, 28, 3], "sig": ([1, 3, 6], [0.2, 0.4, 0.5])}
    histograms["bkg"] = ([50, 30, 2], [3, 2, 2 / events**0.5])
    card = made_up_cards.model_of(tmp_path, made_up_cards.TEMPLATES + "sr autoMCStats 10\n", histograms)
    other = read_back(card, tmp_path)
    assert Likelihood(other).is_linear
    assert "shift" in [per_bin.kind for per_bin in other.channels[0].per_bin]
    assert limits(other) == pytest.approx(limits(card), rel=1e-3)


def test_asymmetric_log_normals_come_back_as_such(tmp_path):
    lines = "x lnN - 0.95/1.2 - 1.1/1.3\ny lnN - 0.8/1.1 - -\n"
    card = made_up_cards.model_of(tmp_path, made_up_cards.COUNTING + lines)
    other = read_back(card, tmp_path)
    factors = next(sample.log_factors for sample in other.channels[0].samples if not sample.is_signal)
    assert (factors.names, other.formulas) == (("x", "y"), {})
    assert [*factors.down, *factors.up] == pytest.approx([0.95, 0.8, 1.2, 1.1], rel=1e-12)


@pytest.mark.parametrize("name", ["mumu", "ee"])
def test_cards_with_several_minima_give_the_same_limits(name, reference, tmp_path):
    card = imported(datacard=reference / f"cards/tzq/{name}.txt")
    assert limits(read_back(card, tmp_path)) == pytest.approx(limits(card), rel=1e-3)


def test_every_kind_of_term(tmp_path):
    model = with_every_term(1, interference=True)
    other = read_back(model, tmp_path)
    assert_same_likelihood(model, other)
    ours, theirs = ([limitscan.fit(each, fixed={"mu": mu}).nll for mu in (0.5, 2)] for each in (model, other))
    assert ours[1] - ours[0] == pytest.approx(theirs[1] - theirs[0], abs=1e-3)


def test_several_parameters_of_interest_keep_their_names(tmp_path):
    channel = {"observed": [14, 9], "signals": {"a": [3, 1], "b": [1, 2]}, "backgrounds": {"rest": [8, 5]}}
    ranges = {name: {"from": 0, "to": 9, "value": 1} for name in ("r_a", "r_b")}
    other = read_back(model_of(channel | {"factors": {"a": "r_a", "b": "r_b"}}, parameters=ranges), tmp_path)
    best = limitscan.fit(other).values
    assert (best["r_a"], best["r_b"]) == pytest.approx(np.linalg.solve([[3, 1], [1, 2]], [6, 4]), rel=1e-3)
    assert limitscan.cls_limit(other, poi="r_b", calculator="asymptotic").observed > best["r_b"]


def test_what_histfactory_can_say_needs_no_custom_modifier():
    document = to_hs3(MODELS["histfactory"]())
    modifiers = {m["type"] for pdf in document["distributions"] for s in pdf.get("samples", ()) for m in s["modifiers"]}
    assert modifiers == {"normfactor", "normsys", "histosys", "shapesys"}


def test_refusals():
    with pytest.raises(InputError, match=r"HS3 cannot hold this model exactly: channel c: .* no discrete profiling"):
        to_hs3(spectrum(None, ENVELOPE))
    with pytest.raises(InputError, match="blinded"):
        to_hs3(spectrum(blind=[{"channel": "c", "range": [120, 130]}]))


def test_the_command_takes_the_format_from_the_name_of_the_file(tmp_path):
    (tmp_path / "scan.yaml").write_text("channels: {sr: {observed: 3, signal: 2, backgrounds: {b: 2.5}}}")
    for options, key in (("a.hs3.json", "distributions"), ("b.json", "channels"), ("c.json --format hs3", "analyses")):
        name, *rest = options.split()
        result = CliRunner().invoke(main, ["export", str(tmp_path / "scan.yaml"), "--out", str(tmp_path / name), *rest])
        assert result.exit_code == 0 and key in json.loads((tmp_path / name).read_text())
