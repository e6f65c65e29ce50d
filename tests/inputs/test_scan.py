"""Points, combinations, blinding, and the rest of a config."""

import subprocess
import sys

import numpy as np
import pytest
from by_hand import expected, refusal, scan_in
from pytest import approx

from limitscan import InputError, load
from limitscan.inputs.summary import summarise
from limitscan.model.codec import digest

ONE = "channels: {sr: {observed: 1, signal: 1, backgrounds: {b: {yields: 1, uncertainties: {jes: 5%}}}}}\n"
TWO = """
points: {mass: [1, 2]}
channels:
  ee: {observed: 731, signal: {1: 1, 2: 2}, backgrounds: {b: 700}}
  2e2: {observed: 4, signal: {2: 5}, backgrounds: {b: 3}}
"""


@pytest.mark.parametrize(
    ("points", "columns"),
    [
        ("{m: [1,2,3]}", {"m": [1, 2, 3]}),
        ("{m: [750, 500, 5e2]}", {"m": [500, 750]}),
        ("{m: {from: 0, to: 0.3, step: 0.1}}", {"m": [0, 0.1, 0.2, 0.3]}),
        ("{m: {from: 1, to: 6, step: 2}}", {"m": [1, 3, 5]}),
        ("{m: {from: 1e-45, to: 1e-42, count: 4, log: true}}", {"m": [1e-45, 1e-44, 1e-43, 1e-42]}),
        ("{m: {from: -1, to: 1, count: 3}}", {"m": [-1, 0, 1]}),
        ("{m: [2, 1], model: [no, 2e2]}", {"m": [1, 1, 2, 2], "model": ["2e2", "no", "2e2", "no"]}),
        ("[{a: 6, b: 2}, {b: 1, a: 5}]", {"a": [5, 6], "b": [1, 2]}),
        ("{table: grid.csv}", {"a": [5, 6], "b": [1, 2.5]}),
        ("{table: grid.csv, axes: {mass: b}}", {"mass": [1, 2.5]}),
    ],
)
def test_forms_of_points(tmp_path, points, columns):
    assert scan_in(tmp_path, f"points: {points}\n{ONE}", grid_csv="Grid\na;b\n6;2,5\n5;1\n").columns == columns


@pytest.mark.parametrize(
    ("table", "axes"),
    [
        ("m,Comment\n1,low\n2,high", ["m"]),
        ("why,m\nas in the paper,1\nnew,2", ["m"]),
        ("m,todo\n1,\n2,rerun", ["m"]),
        ("Unnamed: 0,m\n0,1\n1,2", ["m"]),
        ("model,m\nwino,1\nwino,2", ["model", "m"]),
        ("model,m\nwino to W Z,1\nwino to W h,1", ["model", "m"]),
    ],
)
def test_remarks_in_the_table_of_points_are_not_axes(tmp_path, table, axes):
    assert list(scan_in(tmp_path, "points: {table: t.csv}\n" + ONE, t_csv=table).axes) == axes


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("model,m\nwino,1\nWino,2", "'Wino' looks like 'wino'"),
        ("model,m\nwino,1\nbino,2\nTotal,3", "line 4 is a total"),
        ("600,250\n700,0", "has no header"),
        ("600,250\n700,0\n800,0", "has no header"),
    ],
)
def test_unclear_tables_of_points_are_refused(tmp_path, table, words):
    assert words in refusal(tmp_path, "points: {table: t.csv}\n" + ONE, t_csv=table)


def test_a_calculator_must_suit_every_point(tmp_path):
    card = "bin a\nobservation 1\nbin a a\nprocess s b\nprocess 0 1\nrate 1 1\n"
    text = "channels: {a: {datacard: 'c{mass}.txt'}}\nmethods: {cls: {calculator: exact}}"
    with pytest.raises(InputError, match="allows no nuisance parameters, but the model has late"):
        scan_in(tmp_path, text, c1_txt=card, c2_txt=card + "late lnN - 1.1")


def test_one_point_without_signal_does_not_stop_a_method_that_looks_for_it(tmp_path):
    text = "points: {m: [1, 2]}\nmethods: [model_independent]\n" + ONE
    assert scan_in(tmp_path, text.replace("signal: 1", "signal: {1: 0, 2: 1}")).methods
    assert "no channel of counts has a signal" in refusal(tmp_path, text.replace("signal: 1", "signal: 0"))


def test_values_and_data_in_the_table_of_points_are_not_axes(tmp_path):
    channels = "channels: {sr: {signal: {table: t.csv, column: s}, backgrounds: {b: 1}}}"
    scan = scan_in(tmp_path, f"points: {{table: t.csv}}\nblind: true\n{channels}", t_csv="s,m,data\n3,1,7\n4,2,8\n")
    assert scan.columns == {"m": [1, 2]}


def test_derived_coordinates_and_formulas(tmp_path):
    text = "points: [{a: 0.3, b: 0.1}]\nderived: {dm: a - b, half: dm / 2}\n" + ONE
    scan = scan_in(tmp_path, text.replace("signal: 1", "signal: {formula: 100 * half}"))
    assert (scan.columns["dm"], scan.columns["half"]) == ([0.2], [0.1])
    assert expected(scan.model(a=0.1 + 0.2), mu=1) == approx([11])


def test_a_dict_may_hold_numpy_and_numbers_as_keys():
    channel = {"observed": np.array([1, 2]), "signal": {np.float64(5): (1, 3), 6: [0, 0]}, "backgrounds": {"b": [1, 1]}}
    scan = load({"points": {"mass": np.arange(5, 7)}, "channels": {"sr": channel}})
    assert expected(scan.model(mass=5), mu=1) == approx([2, 4])
    with pytest.raises(InputError, match=r"no mass 7\. Choose from: 5, 6"):
        scan.model(mass=7)


def test_methods_get_the_seed_of_the_config(tmp_path):
    assert list(scan_in(tmp_path, ONE).methods) == ["cls", "fc"]
    assert scan_in(tmp_path, ONE + "methods: {cls: {calculator: exact, freeze: j*}}").methods["cls"].settings.freeze
    methods = scan_in(tmp_path, ONE + "seed: 7\nmethods: {cls: , a: {method: fc, cl: 68%, seed: 2}}").methods
    assert [(name, s.cl, s.seed) for name, s in methods.values()] == [("cls", 0.95, 7), ("fc", 0.68, 2)]


def test_only_an_alternative_may_lack_a_point(tmp_path):
    assert "channels.2e2.signal has nothing for mass 1" in refusal(tmp_path, TWO)
    scan = scan_in(tmp_path, TWO + "combinations: {all: [ee, 2e2], best: {best_expected: [all, ee, 2e2]}}")
    assert [(point["mass"], name) for point, name, _ in scan.models()] == [(1, "ee"), (2, "all"), (2, "ee"), (2, "2e2")]
    assert "nothing for mass 1" in refusal(tmp_path, TWO + "combinations: {best: {best_expected: [2e2]}}")


def test_blinded_data_leave_no_trace(tmp_path):
    def traces(observed):
        scan = scan_in(tmp_path, TWO.replace("observed: 731,", observed).replace("[1, 2]", "[2]") + "blind: ['e?']")
        assert [channel.observed is None for channel in scan.model().channels] == [True, False]
        return digest(scan.model()), summarise(scan), scan.public_config(), scan.public_digests()

    for other in ["observed: 0,", "observed: TBD,", "observed: {table: absent.csv, column: n},", ""]:
        assert traces(other) == traces("observed: 731,")


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("blind: [SR]", "blind: SR matches nothing. Did you mean sr?"),
        ("blind:", "blind: is empty"),
        ("blinded: true", "unknown key blinded. Did you mean blind?"),
        ("methods: {CLs: {}}", "methods.CLs: CLs is not a method. Did you mean cls?"),
        ("methods: {cls: {calculater: toys}}", "methods.cls: unknown key calculater. Did you mean calculator?"),
        ("methods: {cls: {calculator: toy}}", "methods.cls.calculator: should be 'auto', 'exact'"),
        ("methods: {cls: {freeze: [jes, jer*]}}", "methods.cls.freeze: jer* matches no parameter"),
        ("methods: {fc: {calculator: exact}}", "methods.fc: calculator: exact allows no nuisance parameters"),
        ("methods: {cls: {calculator: asymptotic, statistic: lep}}", "but the model has jes"),
        ("figures: {lables: {}}", "figures: unknown key lables. Did you mean labels?"),
        ("figures: {views: [{x: m, wehre: {}}]}", "figures.views[0]: unknown key wehre. Did you mean where?"),
        ("combinations: {a: [sr, sr]}", "lists sr twice"),
        ("combinations: {a: [rs]}", "rs is not a channel"),
        ("combinations: {a: {best_expected: [a]}}", "among its own members"),
        ("points: [500, 750]", "points: name the axis"),
        ("points: {m: [500, 750, 1OOO]}", "both numbers and text, such as '1OOO'"),
        ("points: {from: 1, to: 3, step: 1}", "points: name the axis"),
        ("# μ\npoints: {m: [500, 1,000]}", "none inside a number"),
        ("points: {m: [62,5, 125]}", "none inside a number"),
        ("points: {m: [500 750]}", "m is '500 750'. Write a list"),
        ("points: {m: 500..750}", "m is '500..750'. Write a list"),
        ("points: {m: {from: 1, to: 2}}", "give either step or count"),
        ("points: {m: {from: 1, to: 2, setp: 1}}", "Did you mean step?"),
        ("points: {m: [1]}\nderived: {d: 1 / (m - 1)}", "derived.d is not finite at m 1"),
        ("points: {m: [1]}\nderived: {d: m1}", "derived.d: in the formula 'm1', m1 is unknown"),
        ("quantity: {reference: 0}", "not above 0"),
    ],
)
def test_mistakes_are_named(tmp_path, rest, message):
    assert message in refusal(tmp_path, ONE + rest)


def test_a_folder_may_have_any_name(tmp_path):
    folder = tmp_path / "my {mass} $HOME 'x' [1]*"
    folder.mkdir()
    text = "points: {mass: 5}\n" + ONE.replace("signal: 1", "signal: {table: 'a {b}.csv', column: s}")
    scan = scan_in(folder, text, **{"a {b}_csv": "s\n4"})
    assert expected(scan.model(), mu=1) == approx([5])
    assert list(scan.public_digests()) == ["a {b}.csv", "scan.yaml"]


def test_loading_imports_nothing_heavy():
    code = "import sys, limitscan; limitscan.counting(observed=1, background=1); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "pandas", "scipy", "pyarrow", "uproot"} & set(modules)
