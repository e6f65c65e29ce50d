"""A workspace gives the likelihood that pyhf makes of it."""

import gzip
import json
from collections import Counter
from copy import deepcopy

import jsonpatch
import numpy as np
import pyhf
import pytest
from by_hand import expected, refusal, scan_in
from pytest import approx
from scipy.special import xlogy

from limitscan import cls_limit, load
from limitscan.model.codec import digest
from limitscan.model.spec import Gaussian, Poisson
from limitscan.statistics.asimov import Analysis

pytestmark = pytest.mark.filterwarnings("ignore:jsonschema.RefResolver")  # in pyhf


def sample(name, data, *modifiers):
    return {"name": name, "data": data, "modifiers": [{"name": n, "type": t, "data": d} for n, t, d in modifiers]}


def signal(data):
    return sample("signal", data, ("mu", "normfactor", None), ("lumi", "lumi", None))


LUMI = {"name": "lumi", "auxdata": [1.0], "sigmas": [0.02], "bounds": [[0.9, 1.1]], "inits": [1.0]}


def workspace(*configured, with_signal=True):
    """Return a workspace with every type of modifier, and zero yields and errors."""
    top = sample(
        "top",
        [20.0, 8.0, 0.0],
        ("jes", "histosys", {"hi_data": [22.0, 8.5, 0.0], "lo_data": [19.0, 7.0, 0.0]}),
        ("jes", "normsys", {"hi": 1.1, "lo": 0.85}),
        ("idle", "normsys", {"hi": 1.0, "lo": 1.0}),
        ("stat", "staterror", [2.0, 0.0, 0.3]),
        ("k", "normfactor", None),
        ("lumi", "lumi", None),
    )
    other = sample("other", [5.0, 3.0, 0.0], ("stat", "staterror", [1.0, 0.0, 0.0]), ("own", "shapefactor", None))
    fakes = sample("fakes", [4.0, 2.0, 1.0], ("sys", "shapesys", [1.0, 0.0, 0.5]), ("shared", "shapefactor", None))
    control = [sample("fakes", [40.0, 20.0, 10.0], ("shared", "shapefactor", None)), top, other]
    control[2] = sample("other", [1.0, 1.0, 2.0], ("stat", "staterror", [0.1, 0.2, 0.3]))
    return deepcopy(
        {
            "channels": [
                {"name": "SR", "samples": [top, other, fakes] + [signal([1.0, 2.0, 3.0])] * with_signal},
                {"name": "CR", "samples": control},
            ],
            "observations": [
                {"name": "CR", "data": [63, 30, 11]},
                {"name": "removed", "data": [1]},
                {"name": "SR", "data": [31, 12, 2]},
            ],
            "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": [LUMI, *configured]}}],
            "version": "1.0.0",
        }
    )


def poisson(count, mean):
    return np.sum(mean - xlogy(count, mean))


def our_nll(model, theirs, x):
    """Return -log L, up to a constant, at pyhf's parameters `x`."""
    config = theirs.config
    vectors = {name: x[config.par_slice(name)] for name in config.parameters}
    values = {name: vector[0] for name, vector in vectors.items()}
    values |= {f"{name}_bin{i}@w": v for name, vector in vectors.items() for i, v in enumerate(vector, 1)}
    total, per_bin, used = 0.0, {}, dict.fromkeys(vectors, 0)
    for channel in sorted(model.channels, key=lambda channel: channel.name):
        for factors in channel.per_bin:
            start = used[factors.name]
            used[factors.name] += channel.n_bins
            floats = (factors.size > 0) & (not factors.fixed)
            gamma = np.where(floats, vectors[factors.name][start : used[factors.name]], 1)
            per_bin[channel.name, factors.name] = gamma
            size, gamma = factors.size[floats], gamma[floats]
            total += {"gaussian": np.sum(((gamma - 1) / size) ** 2) / 2, "poisson": poisson(size, size * gamma)}.get(
                factors.kind, 0
            )
    moved = {name: values[name] for name, parameter in model.parameters.items() if not parameter.fixed}
    for name, value in moved.items():
        match model.parameters[name].constraint:
            case Gaussian(centre, sigma):
                total += ((value - centre) / sigma) ** 2 / 2
            case Poisson(count, rate):
                total += poisson(count, rate * value)
    observed = np.concatenate([channel.observed for channel in model.channels])
    return total + poisson(observed, expected(model, values[config.poi_name], per_bin, **moved))


def assert_same_likelihood(model, spec, spread=1.2):
    codes = {"normsys": {"interpcode": "code4"}, "histosys": {"interpcode": "code4p"}}
    parsed = pyhf.Workspace(spec, validate=False)
    theirs = parsed.model(modifier_settings=codes, validate=False)
    config, random = theirs.config, np.random.default_rng(1)
    start, floats = np.array(config.suggested_init()), ~np.array(config.suggested_fixed())
    for name in config.parameters:
        if name in model.parameters:
            ours, position = model.parameters[name], config.par_slice(name).start
            assert (ours.init, ours.fixed) == (start[position], not floats[position])
            assert (ours.low, ours.high) == tuple(config.suggested_bounds()[position])
        elif config.param_set(name).is_scalar and name != config.poi_name:
            floats[config.par_slice(name)] = False  # it changes nothing, and was dropped
    points = [start + floats * np.where(start == 0, spread, 0.05) * random.normal(size=len(start)) for _ in range(4)]
    differences = [our_nll(model, theirs, x) + theirs.logpdf(x, parsed.data(theirs))[0] for x in points]
    assert np.ptp(differences) < 1e-7 + 1e-14 * np.abs(differences).max()


def imported(folder, spec, options="", rest=""):
    return scan_in(folder, f"channels:\n  w: {{histfactory: w.json{options}}}\n{rest}", w_json=json.dumps(spec))


SETTINGS = {
    "defaults": [],
    "scalars": [
        {"name": "jes", "auxdata": [0.4], "inits": [0.2], "bounds": [[-3, 2]]},
        {"name": "k", "fixed": True, "inits": [1.3]},
        {"name": "unused", "fixed": True},
    ],
    "fixed per-bin": [{"name": "stat", "fixed": True}, {"name": "own", "fixed": True, "inits": [1, 2, 0]}],
    "staterror": [{"name": "stat", "auxdata": [1, 0.9, 1, 1.1, 1, 1], "sigmas": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]}],
    "shapesys": [{"name": "sys", "auxdata": [14, 1, 5], "factors": [15, 1, 3]}],
    "empty bins set free": [{"name": "sys", "fixed": False}, {"name": "stat", "fixed": False}],
}


@pytest.mark.parametrize("configured", SETTINGS.values(), ids=SETTINGS)
def test_every_modifier_matches_pyhf(tmp_path, configured):
    spec = workspace(*configured)
    model = imported(tmp_path, spec).model()
    assert_same_likelihood(model, spec)
    assert "idle" not in model.parameters


def test_a_shapefactor_is_shared_by_the_first_bins_of_channels_of_different_lengths(tmp_path):
    spec = workspace()
    short = [sample("fakes", [7.0, 5.0], ("shared", "shapefactor", None))]
    spec["channels"].append({"name": "VR", "samples": short})
    spec["observations"].append({"name": "VR", "data": [8, 4]})
    assert_same_likelihood(imported(tmp_path, spec).model(), spec)
    spec["channels"][-1]["name"] = spec["observations"][-1]["name"] = "A"
    factors = {f"shared_bin{i}@w": i for i in (1, 2, 3)}
    assert expected(imported(tmp_path, spec).model(), **factors)[3:] == approx([61, 49, 32, 7, 10])


@pytest.mark.parametrize("position", range(6))
def test_a_modifier_twice_on_a_sample_is_refused(tmp_path, position):
    spec = json.loads(json.dumps(workspace()))
    modifiers = spec["channels"][0]["samples"][0]["modifiers"]
    modifiers.append(twice := modifiers[position])
    message = refusal(tmp_path, "channels: {w: {histfactory: w.json}}", w_json=json.dumps(spec))
    assert f"channel SR: sample top: it has the {twice['type']} {twice['name']} twice" in message


def test_only_channels_keeps_each_bin_s_own_settings(tmp_path):
    sigmas = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
    spec = workspace({"name": "stat", "sigmas": sigmas})
    whole = imported(tmp_path, spec).model()
    del spec["observations"][0]
    model = imported(tmp_path, spec, ", only_channels: ['S*']").model()
    assert [channel.name for channel in model.channels] == ["SR"]
    assert expected(model, mu=1, jes=0.5) == approx(expected(whole, mu=1, jes=0.5)[:3])
    assert [p.constraint.sigma for name, p in model.parameters.items() if name.startswith("stat")] == sigmas[3:]


def test_the_bounds_of_the_poi_and_other_measurements_change_nothing(tmp_path):
    plain = digest(imported(tmp_path, workspace()).model())
    spec = workspace({"name": "mu", "bounds": [[0, 1]], "fixed": True})
    spec["measurements"].append({"name": "second", "config": {"poi": "k", "parameters": [LUMI]}})
    assert digest(imported(tmp_path, spec).model()) == plain
    second = imported(tmp_path, spec, ", measurement: second").model()
    assert [s.name for s in second.channels[0].samples if s.is_signal] == ["top"]


ADD = {"op": "add", "path": "/channels/0/samples/0", "value": signal([1.0, 2.0, 3.0])}
PATCHES = [
    [ADD, {"op": "replace", "path": "/channels/0/samples/1/data/0", "value": 25.0}],
    [ADD, {"op": "remove", "path": "/channels/1"}],
    [ADD, {"op": "copy", "from": "/channels/0/samples/0", "path": "/channels/1/samples/-"}],
    [ADD, {"op": "move", "from": "/channels/0/samples/0", "path": "/channels/1/samples/0"}],
    [
        ADD,
        {"op": "replace", "path": "/observations/0/data/1", "value": 7},
        {"op": "test", "path": "/version", "value": "1.0.0"},
    ],
    [ADD, {"op": "add", "path": "/measurements/0/config/parameters/0/fixed", "value": True}],
    [
        {"op": "add", "path": "/channels/-", "value": {"name": "new", "samples": [sample("b", [5.0])]}},
        {"op": "add", "path": "/channels/2/samples/-", "value": signal([2.0])},
        {"op": "add", "path": "/observations/-", "value": {"name": "new", "data": [4]}},
    ],
    [ADD],
    [ADD | {"value": signal([3.0, 2.0, 1.0])}],
]


def patchset(background, patches=PATCHES):
    metadata = {"labels": ["m1", "m2"], "digests": {"sha256": pyhf.utils.digest(background)}}
    listed = [{"metadata": {"name": f"p{i}", "values": [i, i % 2]}, "patch": p} for i, p in enumerate(patches)]
    return json.dumps({"metadata": metadata, "patches": listed, "version": "1.0.0"})


def patched(folder, background, options="", rest=""):
    (folder / "p.json").write_text(patchset(workspace(with_signal=False)))
    return imported(folder, background, ", patchset: p.json" + options, rest)


def test_any_patch_acts_on_its_own_point_only(tmp_path):
    background = workspace(with_signal=False)
    models = [model for _, _, model in patched(tmp_path, background).models()]
    for model, patch in zip(models, PATCHES, strict=True):
        whole = jsonpatch.apply_patch(json.loads(json.dumps(background)), deepcopy(patch))
        assert digest(model) == digest(imported(tmp_path, whole).model())
    assert models[-1].channels[0].samples[1] is models[-2].channels[0].samples[1]


def test_a_patch_without_signal_is_a_signal_of_zero_but_a_wrong_poi_is_refused(tmp_path):
    background = workspace(with_signal=False)
    files = {"w_json": json.dumps(background), "p_json": patchset(background, [[ADD], PATCHES[1][1:]])}
    scan = scan_in(tmp_path, "channels: {w: {histfactory: w.json, patchset: p.json}}", **files)
    assert cls_limit(scan.model(m1=1, m2=1), calculator="asymptotic").status == "no_sensitivity"
    assert "parameter of interest" in refusal(
        tmp_path, "channels: {w: {histfactory: w.json, patchset: p.json, poi: r}}"
    )


def test_listed_points_select_from_a_patchset(tmp_path):
    background = workspace(with_signal=False)
    assert patched(tmp_path, background, rest="points: {m2: 1}").columns["m1"] == [1, 3, 5, 7]
    assert patched(tmp_path, background, ", axes: {a: m1}", "points: [{a: 2.0, m2: 0}]").points == [{"a": 2, "m2": 0}]
    config = "channels: {w: {histfactory: w.json, patchset: p.json}}\npoints: "
    assert "p.json has no patch for m1 2, m2 1" in refusal(tmp_path, config + "{m1: [1, 2], m2: 1}")
    assert "points has the axes mass, but the imported files have m1, m2" in refusal(tmp_path, config + "{mass: 1}")


def test_a_patchset_refuses_another_workspace(tmp_path):
    edited = workspace(with_signal=False)
    edited["channels"].reverse()
    assert patched(tmp_path, edited, ", verify: false").model(m1=7, m2=1).channels[0].name == "CR"
    assert "digests differ" in refusal(tmp_path, "channels: {w: {histfactory: w.json, patchset: p.json}}")


def test_blinded_channels_inside_a_workspace_leave_no_trace(tmp_path):
    digests = set()
    for observations in ([{"name": "SR", "data": [31, 12, 2]}], [{"name": "SR", "data": "hidden"}], []):
        spec = workspace(with_signal=False)
        spec["observations"][2:] = observations
        model = patched(tmp_path, spec, rest="blind: ['S*']").model(m1=7, m2=1)
        assert [channel.observed is None for channel in model.channels] == [True, False]
        digests.add(digest(model))
    assert len(digests) == 1


def test_file_names_give_the_points(tmp_path):
    files = {f"ws_{mass}_json": json.dumps(workspace()) for mass in ("500", "62p5", "1.50")}
    config = "channels: {w: {histfactory: 'ws_{mass}.json'}}\n"
    assert scan_in(tmp_path, config, **files).columns == {"mass": [1.5, 62.5, 500]}
    scan = scan_in(tmp_path, config.replace("{mass}", "{mass:.2f}") + "points: {mass: 1.5}")
    scan.model()
    assert list(scan.public_digests()) == ["scan.yaml", "ws_1.50.json"]
    assert "there is no file ws_6e2.json for mass 6e2" in refusal(tmp_path, config + "points: {mass: [500, 6e2]}")


TYPED = "  t: {observed: 9, backgrounds: {b: {yields: 10, uncertainties: {lumi: 5%, jes: 10%}}}}\n"


def test_a_typed_luminosity_is_the_same_parameter_as_a_workspace_s(tmp_path):
    alone = imported(tmp_path, workspace()).model()
    model = imported(tmp_path, workspace(), rest=TYPED).model()
    assert [channel.name for channel in model.channels] == ["w/SR", "w/CR", "t"]
    assert model.parameters["lumi"].constraint == Gaussian(0, 1)
    together = expected(model, mu=1, lumi=2, jes=1)
    assert together == approx([*expected(alone, mu=1, lumi=1.04, jes=1), 10 * 1.05**2 * 1.1])


def test_rename_separates_and_joins(tmp_path):
    model = imported(tmp_path, workspace(), ", rename: {jes: mine}", TYPED).model()
    assert expected(model, jes=1) == approx([*expected(model)[:6], 11])
    config = "channels:\n  w: {histfactory: w.json, rename: {NAMES}}\n" + TYPED
    assert "jes has different constraints or ranges in w and t" in refusal(
        tmp_path, config.replace("NAMES", "jes: mine, k: jes")
    )
    assert "channels.w.rename: JES matches nothing. Did you mean jes?" in refusal(
        tmp_path, config.replace("NAMES", "JES: a")
    )


def test_two_imports_keep_their_per_bin_parameters_apart(tmp_path):
    second = "  v: {histfactory: w.json}\n"
    model = imported(tmp_path, workspace(), rest=second + "combinations: {all: [w, v]}").model()
    assert {"shared_bin1@w", "shared_bin1@v", "jes"} <= set(model.parameters)
    assert "combinations is missing" in refusal(tmp_path, "channels:\n  w: {histfactory: w.json}\n" + second)


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("/channels/0/samples/0/modifiers/0/data/hi_data", [1], "channel SR: sample top: histosys jes does not have"),
        ("/channels/0/samples/0/modifiers/1/data/lo", 0, "normsys jes has hi 1.1 and lo 0"),
        ("/channels/0/samples/0/modifiers/1/type", "overallsys", "sample top: not in the HistFactory format"),
        ("/channels/0/samples/1/name", "top", "two samples named top"),
        ("/channels/0/samples/1/modifiers/1", {"name": "jes", "type": "normfactor"}, "jes names modifiers of types"),
        ("/observations/0/data", [1, 2], "channel CR: its observation has 2 bins"),
        ("/observations/0/data/1", -1, "channel CR, bin 2: observed is -1"),
        ("/observations/0/name", "cr", "channel CR: it has 0 observations"),
        ("/measurements/0/config/parameters", [], "no auxdata and sigmas"),
        ("/measurements/0/config/poi", "jes", "is not a normfactor"),
        ("/measurements/0/config/poi", "r", "has a signal"),
        ("/channels/0/samples/1/data/0", float("nan"), "NaN"),
    ],
)
def test_faults_are_named(tmp_path, path, value, words):
    spec = jsonpatch.apply_patch(json.loads(json.dumps(workspace())), [{"op": "replace", "path": path, "value": value}])
    assert words in refusal(tmp_path, "channels: {w: {histfactory: w.json}}", w_json="\ufeff" + json.dumps(spec))


@pytest.mark.parametrize("start", ["", "\ufeff<?xml version='1.0'?>\n", "\n<!DOCTYPE Combination SYSTEM 'a.dtd'>\n"])
def test_xml_is_refused_with_the_ways_to_convert_it(tmp_path, start):
    message = refusal(tmp_path, "channels: {w: {histfactory: w.xml}}", w_xml=start + "<Combination></Combination>")
    assert all(words in message for words in ("w.xml: this is XML", "pyhf xml2json", "hist2workspace", "`workspace`"))
    assert "JSON" not in message


def test_a_patch_that_does_not_fit_is_named(tmp_path):
    files = {"w_json": json.dumps(workspace()), "p_1_json": json.dumps([{"op": "remove", "path": "/channels/5"}])}
    message = refusal(tmp_path, "channels: {w: {histfactory: w.json, patch: 'p_{m}.json'}}", **files)
    assert message.startswith("scan.yaml: channels.w: w.json with p_1.json: operation 1 (remove /channels/5) does not")


@pytest.mark.parametrize(("name", "count"), [("1Lbb", 125), ("3L", 64), ("sbottom", 217), ("stau", 57), ("0L", 107)])
def test_every_atlas_point_builds(reference, name, count):
    assert len({digest(m) for _, _, m in load(reference / f"histfactory/atlas_{name}/scan.yaml").models()}) == count


def test_the_sbottom_regions_are_alternatives_that_each_lack_some_points(reference):
    folders = {name: reference / f"histfactory/atlas_sbottom/Region{name}" for name in "ABC"}
    pattern = "patch.sbottom_{m_b}_{m_n2}_{m_n1}.json.gz"
    channels = {name: {"histfactory": f / "BkgOnly.json.gz", "patch": f / pattern} for name, f in folders.items()}
    scan = load({"channels": channels, "combinations": {"best": {"best_expected": list("ABC")}}})
    assert Counter(name for _, name, _ in scan.models()) == {"A": 217, "B": 218, "C": 215}


@pytest.mark.parametrize(
    ("folder", "patch"),
    [("atlas_sbottom/RegionC", "patch.sbottom_1000_131_1.json.gz"), ("atlas_stau", "patch.DS_100_1_Staus.json.gz")],
)
def test_atlas_likelihoods_match_pyhf(reference, folder, patch):
    paths = [reference / "histfactory" / folder / name for name in ("BkgOnly.json.gz", patch)]
    model = load({"channels": {"w": {"histfactory": paths[0], "patch": paths[1]}}}).model()
    spec = jsonpatch.apply_patch(*(json.loads(gzip.decompress(path.read_bytes())) for path in paths))
    assert_same_likelihood(model, spec, spread=0.4)


def test_one_region_of_a_workspace_has_a_limit_where_systematics_can_cancel_its_signal(reference):
    """Fits from the nominal values end in a higher minimum there, so the lower one is followed in small steps."""
    folder = reference / "histfactory/atlas_1Lbb"
    files = {"histfactory": str(folder / "BkgOnly.json.xz"), "patchset": str(folder / "patchset.json.xz")}
    channels = {region: files | {"only_channels": ["*_cuts", f"SR{region}*"]} for region in ("LM", "HM")}
    model = load({"channels": channels, "combinations": {"best": {"best_expected": ["LM", "HM"]}}}).model(
        "HM", m1=225, m2=50
    )
    assert [channel.name for channel in model.channels if "SR" in channel.name] == ["SRHMEM_mct2"]
    median, profile = cls_limit(model, calculator="asymptotic").expected[2], Analysis(model).expected
    fits = [profile.at(mu) for mu in np.linspace(0, median, 20)]
    assert 2 * (fits[-1].nll - fits[0].nll) == pytest.approx(1.96**2, rel=2e-3)
