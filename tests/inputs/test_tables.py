"""A table gives the same numbers however it was saved, or a message that names the cause."""

import gzip
import lzma
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from by_hand import expected, refusal, scan_in
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from limitscan import InputError, load

CLEAN = "mass,bin,sig\n500,1,9.125\n500,2,1200.5\n62.5,1,0.25\n62.5,2,3\n"
SIGNAL = [[0.25, 3], [9.125, 1200.5]]


def config(options="", name="t.csv"):
    signal = f"{{table: '{name}', column: sig{options}}}"
    return f"points: {{mass: [62.5, 500]}}\nchannels:\n  sr: {{observed: [0, 0], signal: {signal}, backgrounds: {{}}}}"


def signals(scan):
    return [expected(model, mu=1).tolist() for _, _, model in scan.models()]


SAVED = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "the same with thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "quoted thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "padding": CLEAN.replace(",", " ,\t"),
    "titles": "sep=,\nSignal, 2024\nsig,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "letter case": CLEAN.replace("mass,bin,sig", " Mass ,BIN,Sig"),
    "HEPData": '#: name: a; b\n"#: SQRT(S), GeV",13000\n' + CLEAN + "\n#: second\nmass,bin,bkg\n500,1,7\n",
    "numpy": "# " + CLEAN.replace(",", " ").replace("62.5", "6.250000000001e+01"),
    "pandas' index": ",mass,bin,sig\n0,500,1,9.125\n1,500,2,1200.5\n2,62.5,1,0.25\n3,62.5,2,3\n",
    "rows in another order": "mass,bin,sig\n62.5,2,3\n500,2,1200.5\n500,1,9.125\n62.5,1,0.25\n",
    "another mass that is unfinished": CLEAN + "900,1,n/a\n",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_ways_of_saving(tmp_path, text):
    assert signals(scan_in(tmp_path, config(), t_csv=text)) == SIGNAL


@pytest.mark.parametrize(("suffix", "compress"), [("gz", gzip.compress), ("xz", lzma.compress)])
def test_compressed(tmp_path, suffix, compress):
    name, content = f"t.csv.{suffix}", compress(CLEAN.encode())
    assert signals(scan_in(tmp_path, config(name=name), **{name: content})) == SIGNAL
    assert f"cannot read {name}" in refusal(tmp_path, config(name=name), **{name: content[:-20]})


def test_parquet(tmp_path):
    columns = {"mass": pa.array([0.1, 0.1, 500, 500], pa.float32()), "sig": np.ravel(SIGNAL)}
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    assert signals(scan_in(tmp_path, config(name="t.parquet").replace("62.5", "0.1"))) == SIGNAL
    assert "not a parquet file" in refusal(tmp_path, config(name="t.parquet"), t_parquet=CLEAN)


def test_where_axes_scale_and_decimal(tmp_path):
    text = "ch;m [GeV];sig\nee;62,500;1.000\nee;62,500;2.000\nmm;500;7\nee;500;3.000\nee;500;4.000\n"
    options = ", where: {ch: ee}, axes: {mass: 'm [GeV]'}, scale: 0.001"
    assert "decimals or for thousands" in refusal(tmp_path, config(options), t_csv=text)
    assert signals(scan_in(tmp_path, config(options + ", decimal: ','"))) == [[1, 2], [3, 4]]


def test_an_axis_without_a_column_broadcasts_or_picks_the_file(tmp_path):
    assert signals(scan_in(tmp_path, config(), t_csv="sig\n1\n2\n")) == [[1, 2], [1, 2]]
    files = {"t62.5_csv": "sig\n1\n2\n", "t500_csv": "sig\n3\n4\n"}
    assert signals(scan_in(tmp_path, config(name="t{mass}.csv"), **files)) == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.replace("0.25", "0,25"), "line 4 has 4 cells, but the header has 3"),
        (CLEAN.replace("0.25", ""), "line 4, column sig: the cell is empty"),
        (CLEAN.replace("0.25", "NaN"), "line 4, column sig: 'NaN' is not a finite number"),
        (CLEAN.replace("500,2", ",2"), "line 3, column mass: '' is not a value of mass"),
        (CLEAN.replace("500,2", "#REF!,2"), "'#REF!' is not a value of mass"),
        (CLEAN.replace("500,2", "500,1"), "this bin comes twice"),
        (CLEAN.replace("62.5,2", "62.5,3"), "a row for each bin"),
        (CLEAN.replace("sig", "signal"), "no column sig. Did you mean signal?"),
        (CLEAN.replace("bin", "sig"), "2 columns named sig"),
        (CLEAN + "\n#: expected\n" + CLEAN, "line 8: the header comes again"),
        ("mass [GeV],sig\n62.5,1\n500,2\n", 'axes: {mass: "mass [GeV]"}'),
        ("name,sig\nSR1,1\nTotal,1\n", "line 3 is a total"),
        ("sig\n1,5\n2,5\n", "write decimals with a point"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("", "is empty"),
    ],
    ids=range(15),
)
def test_unclear_tables_are_refused(tmp_path, text, words):
    message = refusal(tmp_path, config(), t_csv=text)
    assert message.startswith("scan.yaml: channels.sr.signal: t.csv")
    assert words in message


@pytest.mark.parametrize("other", ["EE", "ee."])
def test_a_row_is_not_dropped_for_a_slip_in_its_label(tmp_path, other):
    text = f"ch,sig\nee,1\n{other},2\nee,3\n"
    assert "Spell them alike" in refusal(tmp_path, config(", where: {ch: ee}"), t_csv=text)


@settings(max_examples=200)
@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.sampled_from([*',;\t\n\r "#.%e-x', ""])), max_size=4))
def test_any_damage_is_read_or_refused(tmp_path_factory, edits):
    text = CLEAN
    for position, character in edits:
        text = text[:position] + character + text[position + 1 :]
    with suppress(InputError):
        assert np.isfinite(signals(scan_in(tmp_path_factory.getbasetemp(), config(), t_csv=text))).all()


def curves(folder, rest, points="{mass: [100, 200, 300]}", **files):
    channels = "channels: {sr: {observed: 1, signal: 1, backgrounds: {b: 1}}}"
    return scan_in(folder, f"points: {points}\n{channels}\n{rest}", **files)


def test_theories_are_interpolated_in_the_logarithm_and_never_extrapolated(tmp_path):
    values = "{table: x.csv, column: xs}"
    scan = curves(tmp_path, f"theories: {{A: {{values: {values}, uncertainty: 5%}}}}", x_csv="mass,xs\n200,1\n0,100")
    assert np.array(scan.theories["A"]) == approx(np.outer([1, 0.95, 1.05], [10, 1, np.nan]), nan_ok=True)
    with pytest.raises(InputError, match="reference at mass 300 lies outside its table"):
        curves(tmp_path, f"quantity: {{reference: {values}}}")


def test_interpolation_in_a_plane_and_by_model(tmp_path):
    corners = [(0, 0), (0, 2), (2, 0), (2, 2)]
    rows = [f"{model},{a},{b},{k * 10.0 ** (a - b)}" for model, k in (("x", 1), ("y", 3)) for a, b in corners]
    table = "\n".join(["model,a,b,xs", *rows])
    scan = curves(
        tmp_path, "quantity: {reference: {table: x.csv, column: xs}}", "{model: [x, y], a: 1, b: 0.5}", x_csv=table
    )
    assert scan.reference == approx([10**0.5, 3 * 10**0.5])


def test_published_tables_are_read_as_they_are(reference):
    def read(points, table, column, axes):
        value = {"table": reference / "published" / table, "column": column, "axes": axes}
        channels = {"sr": {"observed": 1, "signal": 1, "backgrounds": {"b": 1}}}
        return load({"points": points, "channels": channels, "quantity": {"reference": value}}).reference

    wino = read({"m": [150, 162.5]}, "wino_cross_section_fb.csv", "xsec [fb]", {"m": "m χ̃ [GeV]"})
    assert wino == approx([5180.86, (5180.86 * 2953.28) ** 0.5])
    axes = {"m1": "M(CHARGINO1/NEUTRALINO2) [GEV]", "m2": "M(NEUTRALINO1) [GEV]"}
    assert read({"m1": 1000, "m2": 100}, "1Lbb_upper_limits.csv", "UL [pb]", axes) == approx([0.0045])
