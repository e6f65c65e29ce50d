"""Whole models from workspaces and HS3 files, against ROOT's likelihood and against the datacards behind them."""

import csv
import json
import lzma
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import limitscan
from limitscan import InputError
from limitscan.inputs.roofit.graph import ModelConfig, Rows
from limitscan.inputs.roofit.rootfile.workspaces import WorkspaceFile
from limitscan.inputs.roofit.whole import templates
from limitscan.inputs.roofit.whole.assembly import whole_model
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.codec import digest
from limitscan.model.spec import MU, Gaussian, Poisson, Uniform

SAMPLES = Path(__file__).parents[2] / "samples"
FILES = SAMPLES / "workspaces"
ROOT = json.loads(lzma.decompress((FILES / "nll.json.xz").read_bytes()))


def entry(name, kind="workspace"):
    if kind == "workspace":
        return {"workspace": FILES / f"{name}.root"}
    return {"hs3": FILES / f"{name}.json.xz"} | (
        {} if name in ("histfactory", "peaks") else {"pdf": "model", "poi": "mu"}
    )


def model_of(given, **config):
    return limitscan.load({"channels": {"w": given}, **config}).model()


def nll(model, points):
    """Return -ln L at some points, above that at the first."""
    likelihood = Likelihood(model)
    x = np.tile(likelihood.nominal(), (len(points), 1))
    for row, point in zip(x, points, strict=True):
        for name, value in point.items():
            row[likelihood.names.index(MU if name == "mu" else name)] = value
    values = likelihood.nll(likelihood.observed, x)
    return values - values[0]


def limits(model):
    found = limitscan.cls_limit(model, calculator="asymptotic")
    return [found.observed, *found.expected]


@pytest.mark.parametrize("kind", ["workspace", "hs3"])
@pytest.mark.parametrize("name", ROOT)
def test_the_likelihood_is_that_of_root(name, kind, monkeypatch):
    monkeypatch.setattr(templates, "_private", lambda *_: None)  # so that each bin's factor has its name
    expected = np.array([row["nll"] for row in ROOT[name]])
    found = nll(model_of(entry(name, kind)), [row["at"] for row in ROOT[name]])
    assert found == pytest.approx(expected - expected[0], abs=1e-5)


def test_a_pdf_that_is_not_extended_gets_a_free_number_of_events():
    model = model_of(entry("fraction"))
    assert limitscan.fit(model).values["model_events"] == pytest.approx(200, rel=1e-4)
    assert (model.parameters[MU].low, model.parameters[MU].high) == (0, 4)
    with pytest.raises(InputError, match="is not extended"):
        model_of(entry("fraction"), blind=[{"channel": "w", "range": [4, 6]}])


def test_histfactory_is_laid_out_as_templates_and_per_bin_parameters(monkeypatch):
    model = model_of(entry("histfactory"))
    channels = {channel.name: channel for channel in model.channels}
    assert not model.formulas and not any(sample.shape for c in model.channels for sample in c.samples)
    assert [sample.name for sample in channels["SR"].samples] == ["signal", "top", "fakes"]
    assert channels["SR"].edges.tolist() == [0, 1, 3, 7]
    sizes = {per_bin.kind: per_bin.size for per_bin in channels["SR"].per_bin}
    assert sizes["poisson"] == pytest.approx([0, 100, 20.25]) and sizes["gaussian"] == pytest.approx([0.2, 0.3, 0.25])
    monkeypatch.setattr(templates, "_private", lambda *_: None)
    assert limits(model) == pytest.approx(limits(model_of(entry("histfactory"))), rel=1e-3)


def test_a_term_in_one_parameter_is_its_constraint():
    parameters = model_of(entry("constraints")).parameters
    assert parameters["k_gamma"].constraint == Poisson(25, 25) and parameters["k_control"].constraint == Poisson(38, 40)
    assert parameters["k_bif"].constraint == Gaussian(1, 0.2, 0.1) and parameters["k_flat"].constraint == Uniform()


@pytest.mark.parametrize(
    ("name", "card"), [("abcd", "abcd"), ("templates", "templates"), ("templates_summed", "templates")]
)
def test_the_output_of_text2workspace_is_its_card(name, card):
    model, original = model_of(entry(name)), model_of({"datacard": SAMPLES / f"{card}.txt"}, points={"mass": 250})
    free = {name: p for name, p in original.parameters.items() if not p.fixed}
    random = np.random.default_rng(1)
    points = [{name: p.init + random.normal() * 0.1 * (p.init or 10) for name, p in free.items()} for _ in range(9)]
    assert nll(model, points) == pytest.approx(nll(original, points), abs=1e-3)
    assert limits(model) == pytest.approx(limits(original), rel=1e-3)


@pytest.mark.parametrize("kind", ["workspace", "hs3"])
def test_observed_data_are_preferred_to_asimov_data(kind):
    def observed(**more):
        return next(c.observed for c in model_of(entry("histfactory", kind) | more).channels if c.name == "SR")

    assert observed().tolist() == [61, 35, 15]
    asimov = {"data": "asimovData"} if kind == "workspace" else {"analysis": "simPdf_asimovData"}
    assert observed(**asimov) == pytest.approx([59, 40, 18])


@pytest.mark.parametrize("kind", ["workspace", "hs3"])
def test_only_channels_keeps_their_parameters_alone(kind):
    model = model_of(entry("histfactory", kind) | {"only_channels": ["pl*"]})
    assert [channel.name for channel in model.channels] == ["plane"]
    assert set(model.parameters) == {"Lumi", "alpha_efficiency"}
    model = model_of(entry("constraints", kind) | {"only_channels": "second"})
    assert [channel.name for channel in model.channels] == ["second", "pair"]


def test_only_signals_leaves_the_others_out():
    model = model_of(entry("constraints") | {"only_signals": "s2"})
    assert [s.yields.item() for c in model.channels for s in c.samples if s.is_signal] == [0, 2]


def test_blinded_data_leave_no_trace(tmp_path):
    document = json.loads(lzma.decompress((FILES / "peaks.json.xz").read_bytes()))
    next(data for data in document["data"] if data["name"] == "data_barrel")["entries"] = [[125.0]] * 9
    (tmp_path / "other.json").write_text(json.dumps(document))
    files = (FILES / "peaks.json.xz", tmp_path / "other.json")
    assert len({digest(model_of({"hs3": file}, blind=["barrel"])) for file in files}) == 1
    window = [{"channel": "barrel", "range": [100, 160]}]
    assert len({digest(model_of({"hs3": file}, blind=window)) for file in files}) == 1
    assert len({digest(model_of({"hs3": file})) for file in files}) == 2
    for name, channel in (("peaks", "barrel"), ("histfactory", "SR"), ("abcd", "A")):
        model = model_of(entry(name), blind=[channel])
        assert [c.name for c in model.channels if c.observed is None] == [channel]


def test_file_names_give_the_points(tmp_path):
    for mass, name in ((100, "abcd"), (200, "templates")):
        shutil.copy(FILES / f"{name}.root", tmp_path / f"ws_{mass}.root")
    scan = limitscan.load({"channels": {"w": {"workspace": tmp_path / "ws_{mass}.root"}}})
    assert [(point["mass"], len(model.channels)) for point, _, model in scan.models()] == [(100, 4), (200, 2)]


def test_a_constant_is_set_from_an_axis():
    config = {"points": {"mass": [250, 500]}, "parameters": {"MH": {"value": {"formula": "mass"}}}}
    scan = limitscan.load({"channels": {"w": entry("abcd")}, **config})
    card = limitscan.load({"channels": {"c": {"datacard": SAMPLES / "abcd.txt"}}, "points": config["points"]})
    assert limits(scan.model(mass=500)) == pytest.approx(limits(card.model(mass=500)), rel=1e-3)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (entry("peaks") | {"model_config": "Model"}, "has no ModelConfig Model. Did you mean ModelConfig"),
        (entry("peaks") | {"data": "Data"}, "has no data Data. Did you mean data"),
        (entry("peaks") | {"poi": "mean"}, "is RooFormulaVar mean, but it must be a variable"),
        (entry("abcd") | {"model_config": "ModelConfig_bonly"}, "does not depend on r. Give poi"),
        (entry("stores") | {"name": "w"}, "does not say all that its model needs. Give pdf and poi"),
        (
            entry("stores") | {"name": "w", "pdf": "peak", "poi": "mean"},
            "not clear which data .* Give data: one of vector",
        ),
        (entry("constraints") | {"scale": 2}, "scale would narrow the constraint log_normal"),
        (entry("peaks", "hs3") | {"analysis": "other"}, "has no other among its analyses"),
        ({"hs3": SAMPLES / "background.json"}, "looks like pyhf's JSON"),
        ({"workspace": SAMPLES / "background.json"}, "is not a ROOT file"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(InputError, match=message):
        model_of(given)


@pytest.mark.parametrize(("kind", "suffix"), [("workspace", "root"), ("hs3", "hs3.json.xz")])
@pytest.mark.parametrize("name", ["three_channels", "thirty_channels", "sbottom", "1Lbb"])
def test_reference_limits(reference, name, kind, suffix):
    folder = reference / "workspaces/whole"
    row = next(row for row in csv.reader((folder / "expected.csv").read_text().splitlines()) if row[0] == name)
    *expected, tolerance = map(float, row[1:])
    assert limits(model_of({kind: folder / f"{name}.{suffix}"})) == pytest.approx(expected, rel=tolerance)


def test_recursive_fractions_are_no_yields():
    """RooFit keeps one for each term, as it does yields. Taken for those, they would expect one event in all."""
    graph = WorkspaceFile((Path(__file__).parent / "classes/classes.root").read_bytes(), "classes.root").workspace()
    x = graph.node("x")
    data = Rows("data", (x,), np.ones(50), {"x": np.linspace(x.low, x.high, 52)[1:-1]})
    chosen = SimpleNamespace(
        is_projected=False,
        integrates_bins=False,
        is_blind=lambda _: False,
        hidden=lambda _: (),
        kept_channels=set,
        keeps_signal=lambda _: True,
    )
    likelihood = Likelihood(whole_model(graph, ModelConfig("", "recursive", ("f",)), data, chosen, {}))
    assert likelihood.expected(likelihood.nominal(0.3)) @ likelihood.rows.weight == pytest.approx(50)


def test_a_constraint_that_two_workspaces_share_counts_once():
    config = {"channels": dict.fromkeys("ab", entry("constraints")), "combinations": {"one": ["a"], "two": ["a", "b"]}}
    one, two = (Likelihood(limitscan.load(config).model(combination=name)) for name in ("one", "two"))

    def rise(likelihood, name):
        start = likelihood.nominal(1.0)
        moved = np.where(np.array(likelihood.names) == name, 1.2, start)
        return likelihood.nll(likelihood.observed, moved) - likelihood.nll(likelihood.observed, start)

    background = 8 * 0.95  # of the 7 events that `v` moves, beside a signal of 2
    of_counts = 0.2 * background - 7 * np.log1p(0.2 * background / (2 + background))
    assert rise(two, "v") - rise(one, "v") == pytest.approx(of_counts)
