"""Cards whose shapes are in RooFit workspaces, on the made-up files in samples/workspace_cards."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.special import ndtr

import limitscan
from limitscan.errors import InputError
from limitscan.inputs.roofit.classes.catalogue import CLASSES
from limitscan.inputs.roofit.rootfile.data import StoredDataset
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.codec import digest

SAMPLES = Path(__file__).parents[2] / "samples/workspace_cards"
COMBINE = json.loads((SAMPLES / "combine.json").read_text())


@pytest.fixture
def load(tmp_path):
    shutil.copy(SAMPLES / "shapes.root", tmp_path)

    def load(card, *edits, masses=(126,), settings=None, **config):
        text = (SAMPLES / card).read_text()
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "card.txt").write_text(text)
        channels = {"card": {"datacard": str(tmp_path / "card.txt"), **(settings or {})}}
        return limitscan.load({"points": {"mass": list(masses)}, "channels": channels} | config)

    return load


def nll(model, mu):
    return limitscan.fit(model, fixed={"mu": mu}).nll


def profile(model):
    best = limitscan.fit(model).nll
    return [2 * (nll(model, mu) - best) for mu in range(4)]


@pytest.mark.parametrize("card", COMBINE)
def test_the_profile_is_combines(load, card):
    assert profile(load(card).model()) == pytest.approx(COMBINE[card], abs=3e-4)


def test_an_envelope_is_the_lowest_of_its_functions_with_half_a_unit_for_each_parameter(load):
    """Each function has one parameter, so the penalties are alike. RooFit counts the observable as a second."""
    model = load("envelope.txt").model()
    assert model.parameters["which"].constraint.penalties == (1, 1, 1)
    alone = [load("envelope.txt", parameters={"which": {"value": k, "fixed": True}}).model() for k in range(3)]
    for mu in (0, 3):
        assert nll(model, mu) == pytest.approx(min(nll(one, mu) for one in alone), abs=1e-4)
    assert len({round(nll(one, 0), 2) for one in alone}) == 3


def test_only_the_chosen_function_has_impacts(load):
    result = limitscan.diagnose(load("envelope.txt", ("w:events", "w:counts")).model(), parts=["pulls", "impacts"])
    pulled, ranked = (set(result.table(name).query("fit == 'best'").parameter) for name in ("pulls", "impacts"))
    assert ranked == pulled
    assert len(ranked & {"slope", "index", "end"}) == 1


def test_an_index_without_a_discrete_line_stays_at_its_value(load):
    plain = load("envelope.txt", ("w:envelope", "w:bkg"), ("which discrete", "")).model()
    assert profile(load("envelope.txt", ("which discrete", "")).model()) == pytest.approx(profile(plain), abs=1e-4)


def test_the_mass_moves_the_peak_and_its_norm_and_the_background_is_shared(load):
    scan = load("envelope.txt", ("w:events", "w:counts"), masses=(115.5, 139.5))
    models = [model for _, _, model in scan.models()]
    assert models[0].channels[0].samples[1] is models[1].channels[0].samples[1]
    for mass, model in zip((115.5, 139.5), models, strict=True):
        yields = Likelihood(model).signal
        assert yields.sum() == pytest.approx(10 * mass / 125)
        assert yields @ np.arange(101.5, 160, 3) / yields.sum() == pytest.approx(mass, abs=1e-3)


def test_a_constant_can_be_set_from_an_axis_or_set_free(load):
    parameters = {"width": {"value": {"formula": "mass / 1260"}}}
    model = load("envelope.txt", parameters=parameters).model()
    positions = model.channels[0].positions[model.channels[0].weights > 0]
    assert model.parameters["width"].init == 0.1
    assert (np.abs(positions - 126) < 0.3).sum() > 8
    free = load("envelope.txt", parameters={"width": {"fixed": False, "from": 1, "to": 6}}).model()
    assert limitscan.fit(free).nll < limitscan.fit(load("envelope.txt").model()).nll


def test_renames_reach_the_variables_of_a_workspace(load):
    edit = ("scale param 0 1", "scale param 0 1\nnuisance edit rename scale shift")
    model = load("envelope.txt", edit, settings={"rename": {"slope": "fall", "shift": "energy"}}).model()
    assert {"fall", "energy"} <= model.parameters.keys() - {"slope", "scale", "shift"}
    assert profile(model) == pytest.approx(profile(load("envelope.txt").model()), abs=1e-4)


def test_a_flat_param_can_be_frozen(load):
    model = load("envelope.txt", ("which discrete", "slope flatParam\nnuisance edit freeze slope")).model()
    assert model.parameters["slope"].fixed


def test_a_rate_param_of_the_card_replaces_a_variable_of_its_name(load):
    model = load("envelope.txt", ("which discrete", "k extArg 2 [1,3]\nenvelope_norm rateParam a sig @0*150 k")).model()
    assert "envelope_norm" not in model.parameters
    assert limitscan.fit(model, fixed={"mu": 0}).values["k"] == pytest.approx(2, rel=1e-4)


def test_the_axes_of_a_varied_histogram_may_be_in_either_order(load):
    sample = load("plane.txt", ("lumi lnN 1.05 -", "jes shape 1 -")).model().channels[0].samples[0]
    shift = (sample.morphs.slope[0] / sample.yields).reshape(20, 2)[6:11]
    assert shift[:, 0] == pytest.approx(shift[:, 1])
    assert np.all(np.diff(shift[:, 0]) > 0)


def test_bins_can_be_integrated(load):
    scan = load("envelope.txt", ("w:events", "w:counts"), settings={"integrate_bins": True})
    signal = Likelihood(scan.model()).signal
    assert signal == pytest.approx(10.08 * np.diff(ndtr((np.arange(100, 161, 3) - 126) / 2.5)), abs=1e-6)


@pytest.mark.parametrize("card", ["weighted.txt", "plane.txt", "bins.txt"])
def test_blind_data_stay_unread(load, card, monkeypatch):
    read = []
    for member in ("weights", "columns"):
        original = getattr(StoredDataset, member).func
        spy = property(lambda self, original=original: read.append(self.name) or original(self))
        monkeypatch.setattr(StoredDataset, member, spy)
    model = load(card, blind=True).model()
    assert not {"weighted", "pair_counts", "z_data"} & set(read)
    assert limitscan.cls_limit(model, calculator="asymptotic").expected[2] > 0


def test_a_blind_bin_with_a_histogram_needs_no_data(load):
    model = load("plane.txt", ("w:pair_counts", "w:absent"), blind=True).model()
    assert digest(model) == digest(load("plane.txt", blind=True).model())


def test_a_range_of_events_can_be_blinded(load):
    model = load("envelope.txt", blind=[{"channel": "card", "range": [120, 132]}]).model()
    channel = model.channels[0]
    events = channel.positions[channel.weights == 0]
    assert len(events) > 200
    assert not ((events > 120) & (events < 132)).any()


def test_a_scan_can_be_pickled(load):
    scan = load("weighted.txt")
    assert digest(scan.model()) == digest(pickle.loads(pickle.dumps(scan)).model())


@pytest.mark.parametrize(
    ("card", "old", "new", "words"),
    [
        ("envelope.txt", "w:sig ", "w:sag ", "line 6: .* has no data or pdf sag. Did you mean sig"),
        ("envelope.txt", "w:sig ", "v:sig ", "line 6: .* has no workspace v"),
        ("envelope.txt", "rate 10", "rate -1", "line 6: w:sig .* is a pdf, which has no sum"),
        ("envelope.txt", "w:envelope ", "w:extended ", "line 7: .* is a RooExtendPdf"),
        ("envelope.txt", "w:envelope ", "w:events ", "line 7: .* is a RooDataSet, which cannot be a process"),
        ("envelope.txt", "w:events", "w:bkg", "is a RooExponential. Give the data as"),
        ("envelope.txt", "w:events", "w:z_data", r"no shape in bin a depends on what w:z_data .* holds \(z\)"),
        ("envelope.txt", "observation -1", "observation 200", "bin a has 200 events, but w:events .* has 300"),
        ("envelope.txt", "which discrete", "wich discrete", "no RooMultiPdf has the index wich. Did you mean which"),
        ("envelope.txt", "which discrete", "a autoMCStats 10", "autoMCStats needs histograms, but a has a pdf"),
        ("envelope.txt", "which discrete", "k rateParam a sig @0 nothing", "neither a card nor a workspace declares"),
        ("weighted.txt", "res shape", "jes shape", "has no data or pdf sig_jesUp"),
        ("weighted.txt", "res shape", "res shapeN", "only the plain `shape` morphs pdfs"),
        ("weighted.txt", "boost extArg", "events rateParam a sig shapes.root:w\nboost extArg", "events holds data"),
    ],
)
def test_a_mistake_is_refused(load, card, old, new, words):
    with pytest.raises(InputError, match=words):
        load(card, (old, new)).model()


@pytest.mark.parametrize("data", ["w:events", "w:counts"])
def test_an_unknown_class_is_blamed_on_its_process_and_not_on_the_data(load, monkeypatch, data):
    monkeypatch.delitem(CLASSES, "RooExponential")  # one function of the envelope
    with pytest.raises(InputError, match=r"line 7: process bkg: RooExponential bkg is of a class that") as caught:
        load("envelope.txt", ("w:events", data)).model()
    assert data not in str(caught.value)


def test_a_workspace_that_uses_the_mass_needs_one(load):
    with pytest.raises(InputError, match="a workspace uses MH"):
        load("envelope.txt", points={"other": [1]}).model()
