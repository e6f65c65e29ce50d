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
from limitscan.inputs.files.sources import Sources
from limitscan.inputs.files.tables.reading import read_table
from limitscan.inputs.files.tables.rows import selected_rows
from limitscan.inputs.files.tables.values import numbers_in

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
    "spaced thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1\u202f200"),
    "a commented header below a title": "# Signal\n# " + CLEAN.replace("sig\n", "sig\n\n"),
    "remarks in some rows": CLEAN.replace("sig\n", "sig,note\n").replace(",3\n", ",3,new\n"),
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
        ("mass,a,sig,x\n62.5,1,9\n500,7,2,9\n", "line 2 has 3 cells, but the header has 4"),
        ("mass my id sig x\n62.5 7 1 9\n500 7 2 9\n", "put a title with spaces in quotes"),
        ("M_Z,sig\n62.5,1\n500,2\n", 'is M_Z the axis mass? Then add axes: {mass: "M_Z"}'),
        ("mass,sig\n62.5,1\n62.5,2\n500,3\n500,3\n500,4\n", "line 5 repeats an earlier row"),
    ],
    ids=range(19),
)
def test_unclear_tables_are_refused(tmp_path, text, words):
    message = refusal(tmp_path, config(), t_csv=text)
    assert message.startswith("scan.yaml: channels.sr.signal")
    assert "t.csv" in message
    assert words in message


SLIPS = ["MUMU", "mumu.", "mu mu", "mu_mu", "mum", "muum", "mumo", "**mumu**", "<b>mumu</b>", "\x1b[1mmumu", ""]


@pytest.mark.parametrize("slip", SLIPS)
def test_a_row_is_not_dropped_for_a_slip_in_its_label(tmp_path, slip):
    text = f"ch,sig\nmumu,1\n{slip},2\nmumu,3\nee,4\nee,5\n"
    assert "t.csv, line 3, column ch" in refusal(tmp_path, config(", where: {ch: mumu}"), t_csv=text)


def test_nor_for_a_slip_in_its_text_coordinate(tmp_path):
    text = config().replace("[62.5, 500]", "[wino]")
    assert "'wnio' looks like 'wino'" in refusal(tmp_path, text, t_csv="mass,sig\nwino,1\nwino,2\nwnio,3\n")


@pytest.mark.parametrize(
    ("wanted", "other"),
    [("SR1", "SR2"), ("SR1", "SR10"), ("SRA", "SRB"), ("SR", "SR_incl"), ("mu+", "mu-"), ("1", "2")],
)
def test_other_labels_are_no_slips(tmp_path, wanted, other):
    text = f"ch,sig\n{wanted},1\n{wanted},2\n{other},3\n"
    assert signals(scan_in(tmp_path, config(f", where: {{ch: '{wanted}'}}"), t_csv=text)) == [[1, 2], [1, 2]]


@pytest.mark.parametrize(("one", "other"), [("h", "H"), ("ee", "eee"), ("up", "")])
def test_nor_are_labels_that_the_config_asks_for(tmp_path, one, other):
    second = f"\n  cr: {{observed: {{table: t.csv, column: sig, where: {{ch: '{other}'}}}}, backgrounds: {{b: 5}}}}"
    scan = scan_in(tmp_path, config(f", where: {{ch: {one}}}") + second, t_csv=f"ch,sig\n{one},1\n{one},2\n{other},3\n")
    assert signals(scan)[0] == [1, 2, 5]
    assert scan.model(mass=500).channels[1].observed == [3]


LONG = "Made up\n\nm,kind,x\n" + "".join(f"{100 + i / 1000:.3f},{'ab'[i % 2]},{i}.5\n" for i in range(40_000))


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        LONG.replace(",", ", ").replace("\n", "\r\n"),
        LONG.replace(",a,", ', "a",'),
        LONG.replace(",", ";").replace(".", ","),
        LONG.replace(",", "  "),
        LONG.replace("130.000", "\n#1,a,2\n,,\n130.000"),
        LONG + "\nm,other\n1,2\n",
    ],
    ids=range(7),
)
def test_a_long_table_is_read_as_a_short_one_is(tmp_path, text):
    (tmp_path / "t.csv").write_text(text, newline="")
    table = read_table(tmp_path / "t.csv", Sources(tmp_path), "x")
    rows = selected_rows(table, {"kind": "a"})
    assert numbers_in(table, rows, "m")[0].tolist() == [float(f"{100 + i / 1000:.3f}") for i in range(0, 40_000, 2)]
    assert numbers_in(table, table.rows, "x")[0].tolist() == (np.arange(40_000) + 0.5).tolist()


@pytest.mark.parametrize("cell", ["", "nan", "inf", "0x10", "1,2"])
def test_a_fault_deep_in_a_long_table_has_its_line(tmp_path, cell):
    (tmp_path / "t.csv").write_text(LONG.replace(",30000.5", f",{cell}"))
    with pytest.raises(InputError, match="line 30004"):
        table = read_table(tmp_path / "t.csv", Sources(tmp_path), "x")
        numbers_in(table, table.rows, "x")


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
    scan = curves(
        tmp_path, f"theories: {{A: {{values: {values}, uncertainty: 5%}}}}", x_csv="mass,xs\n200,1\n50,-\n0,100"
    )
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
