"""A table gives the same numbers however it was saved, or a message that names the cause."""

import gzip
import lzma
from contextlib import suppress

import numpy as np
import pandas as pd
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
from limitscan.inputs.files.tables.table import Table
from limitscan.inputs.files.tables.values import numbers_in
from limitscan.inputs.summary import summarise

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
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "Excel's plain CSV": ("Größe ± 1\r\n" + CLEAN.replace("1200.5", "1\xa0200.5")).encode("cp1252"),
    "a commented header over text": "# mass model bin sig\n500 zp 1 9.125\n500 zp 2 1200.5\n62.5 zp 1 .25\n62.5 zp 2 3",
    "a commented header over nan": "#mass bin sig x\n500 1 9.125 nan\n500 2 1200.5 1\n62.5 1 .25 inf\n62.5 2 3 -",
    "a commented header with commas": "# mass, bin, sig\n" + CLEAN.replace(",", " ").partition("\n")[2],
    "a comment that names the column": "# the sig yields\n" + CLEAN,
    "commented rulers and units": "####\n# " + CLEAN.replace(",", " ").replace("sig\n", "sig\n# GeV - events\n#----\n"),
    "rulers": "=====\n" + CLEAN.replace(",", " ").replace("sig\n", "sig\n---- --- ---\n") + "=====\n",
    "Markdown": "| " + CLEAN.replace(",", " | ").replace("\n", " |\n| ").replace("sig |", "sig |\n|:--|---|--:|")[:-2],
    "a line of units": CLEAN.replace("sig\n", "sig\nGeV,,[events]\n"),
    "remarks after spaces": CLEAN.replace(",", " ").replace("125", "125 # new, better").replace(" 3", " 3 #old"),
    "remarks after commas": CLEAN.replace("125", "125 # new, better").replace(",3", ",3 #old"),
    "a remark on each row": CLEAN.replace(",", "\t").replace("\n", " # a, b; c\n"),
    "a row that is commented out": CLEAN.replace("62.5,1", "#62.5,1,7\n62.5,1"),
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
        (b"PK\x03\x04\x14\x00\x00\x00", "is not text"),
        ("cut,sig\nmet,1\n#jets>2,2\n", "line 3: is #jets>2 a row's label, or a comment?"),
        ("cut,sig\nmet,1\nht,2\n#jets>2,2\n", "line 4: is #jets>2 a row's label, or a comment?"),
        ("name,sig\nA,1\nGrand Total,1\n", "line 3 is a total"),
        ("name,sig\nTotal:,3\nA,1\nB,2\n", "line 2 is a total"),
        ("name,sig\nA,1\nB,2\n,3\n", "line 4 is a total"),
        ("name,sig\nA,1.004\nB,2.004\nAll regions,3.01\n", "line 4 is a total"),
        (",sig\n62.5,1\n500,2\n", 'is column 1 the axis mass? Then add axes: {mass: "1"}'),
        ("62.5 1\n500 2\n", "give the column by its number"),
        ("mass,sig\ntbd,tbd\n62.5,1\n500,2\n", "line 2, column mass"),
        ("", "is empty"),
        ("mass,a,sig,x\n62.5,1,9\n500,7,2,9\n", "line 2 has 3 cells, but the header has 4"),
        ("mass my id sig x\n62.5 7 1 9\n500 7 2 9\n", "put a title with spaces in quotes"),
        ("M_Z,sig\n62.5,1\n500,2\n", 'is M_Z the axis mass? Then add axes: {mass: "M_Z"}'),
        ("mass,sig\n62.5,1\n62.5,2\n500,3\n500,3\n500,4\n", "line 5 repeats an earlier row"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unclear_tables_are_refused(tmp_path, text, words):
    message = refusal(tmp_path, config(), t_csv=text)
    assert message.startswith("scan.yaml: channels.sr.signal")
    assert "t.csv" in message
    assert words in message


SLIPS = ["MUMU", "mumu.", "mu mu", "mu_mu", "mumu\u200b", '"mumu\tnew"', "**mumu**", "<b>mumu</b>", "\x1b[1mmumu", ""]


@pytest.mark.parametrize("slip", SLIPS)
def test_a_row_is_not_dropped_for_a_slip_in_its_label(tmp_path, slip):
    text = f"ch,sig\nmumu,1\n{slip},2\nmumu,3\nee,4\nee,5\n"
    assert "t.csv, line 3, column ch" in refusal(tmp_path, config(", where: {ch: mumu}"), t_csv=text)


def test_nor_for_a_slip_in_its_text_coordinate(tmp_path):
    text = config().replace("[62.5, 500]", "[wino]")
    assert "'wi no' looks like 'wino'" in refusal(tmp_path, text, t_csv="mass,sig\nwino,1\nwi no,2\nwino,3\n")


@pytest.mark.parametrize(
    ("wanted", "other"),
    [
        ("SR1", "SR2"),
        ("SR1", "SR10"),
        ("SRA", "SRB"),
        ("SR", "SR_incl"),
        ("mu+", "mu-"),
        ("1", "2"),
        ("btag", "nobtag"),
        ("signal region", "control region"),
        ("Z", "Z*"),
        ("ee", "#ee"),
        ("loose", "looser"),
    ],
)
def test_other_labels_are_no_slips(tmp_path, wanted, other):
    text = f"ch,sig\n{wanted},1\n{other},3\n{wanted},2\n"
    assert signals(scan_in(tmp_path, config(f", where: {{ch: '{wanted}'}}"), t_csv=text)) == [[1, 2], [1, 2]]


@pytest.mark.parametrize(("one", "other"), [("h", "H"), ("ee", "eee"), ("up", "")])
def test_nor_are_labels_that_the_config_asks_for(tmp_path, one, other):
    second = f"\n  cr: {{observed: {{table: t.csv, column: sig, where: {{ch: '{other}'}}}}, backgrounds: {{b: 5}}}}"
    scan = scan_in(tmp_path, config(f", where: {{ch: {one}}}") + second, t_csv=f"ch,sig\n{one},1\n{one},2\n{other},3\n")
    assert signals(scan)[0] == [1, 2, 5]
    assert scan.model(mass=500).channels[1].observed == [3]


@pytest.mark.parametrize(
    "label", ["#mu#mu", "4#mu", "2e2 #mu", "#mu^{+}#mu^{-}", '"#jets>2"', "name", "sig", "All jets", "sum ET"]
)
def test_a_row_is_a_bin_whatever_its_label(tmp_path, label):
    for text in (f"name,sig\n{label},1\nee,2\n", f"name,sig\nee,1\n\n{label},2\n"):
        assert signals(scan_in(tmp_path, config(), t_csv=text))[0] == [1, 2]


def test_a_label_with_a_hash_needs_no_quotes_if_it_is_asked_for(tmp_path):
    text = "cut,sig\nmet,7\n#jets>2,1\n#jets>2,2\n"
    assert signals(scan_in(tmp_path, config(", where: {cut: '#jets>2'}"), t_csv=text))[0] == [1, 2]


@pytest.mark.parametrize("top", ["", "Made up\n", "# m (GeV), model and yield\n", "M model yield\n"])
def test_columns_by_number(tmp_path, top):
    text = top + "500 a 9.125\n500 a 1200.5\n500 b 7\n62.5 a 0.25\n62.5 a 3\n"
    numbered = config(", axes: {mass: 1}, where: {2: a}").replace("column: sig", "column: 3")
    assert signals(scan_in(tmp_path, numbered, t_csv=text)) == SIGNAL


@pytest.mark.parametrize("top", ["", "# mass sig\n"])
@pytest.mark.parametrize("first", ["500", "nan nan", "500 n/a"])
def test_a_damaged_first_row_is_no_title(tmp_path, top, first):
    message = refusal(tmp_path, config().replace("column: sig", "column: 2"), t_csv=f"{top}{first}\n500 3\n500 4\n")
    assert f"t.csv, line {1 + bool(top)}" in message


def test_a_number_in_the_first_row_may_be_a_title(tmp_path):
    def numbered(options):
        return config(options).replace("column: sig", "column: 2")

    assert "add header: true or header: false" in refusal(tmp_path, numbered(""), t_csv="2,5\n1,7\n")
    assert signals(scan_in(tmp_path, numbered(", header: false")))[0] == [5, 7]
    assert signals(scan_in(tmp_path, numbered(", header: true"), t_csv="2,5\n1,7\n3,8\n"))[0] == [1, 3]
    assert signals(scan_in(tmp_path, numbered(""), t_csv="bin,1,2\n1,0,7\n2,0,8\n"))[0] == [7, 8]


def test_titles_with_units_between_spaces(tmp_path):
    text = config(", axes: {mass: 'm [GeV]'}").replace("column: sig", "column: 'sig (fb)'")
    for mark in ("", "# "):
        table = f"{mark}m [GeV] sig (fb)\n500 9.125\n500 1200.5\n62.5 0.25\n62.5 3\n"
        assert signals(scan_in(tmp_path, text, t_csv=table)) == SIGNAL


@pytest.mark.parametrize("index", [pd.RangeIndex(500, 1250, 250), [500, 750, 1000], [500.0, 750.0, 1000.0]])
@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_an_axis_that_pandas_saved_as_the_index(tmp_path, index, suffix):
    frame = pd.DataFrame({"sig": [6.0, 3.0, 1.0]}, index=index)
    text = config(name=f"t.{suffix}").replace("62.5, 500", "500, 750").replace("[0, 0]", "0")
    getattr(frame, f"to_{suffix}")(tmp_path / f"t.{suffix}")
    assert "the axis mass?" in refusal(tmp_path, text)
    getattr(frame.rename_axis("mass"), f"to_{suffix}")(tmp_path / f"t.{suffix}")
    assert signals(scan_in(tmp_path, text)) == [[6], [3]]


HEPDATA = """\
independent_variables:
- header: {name: m, units: GeV}
  values: [{low: 100, high: 110}, {low: 110, high: 130}]
dependent_variables:
- header: {name: Events}
  qualifiers: [{name: SQRT(S), value: 13000}, {name: Process, value: Data}]
  values: [{value: 12}, {value: 5}]
- header: {name: Events}
  qualifiers: [{name: SQRT(S), value: 13000}, {name: Process, value: SM}]
  values:
  - {value: 1e1, errors: [{symerror: 20%, label: sys}]}
  - {value: 4.5, errors: [{asymerror: {plus: 0.5, minus: ''}, label: sys}]}
"""


def test_hepdatas_yaml(tmp_path):
    text = """channels:
      sr:
        edges: {table: t.yaml, low: 'm [GeV] LOW', high: 'm [GeV] HIGH'}
        observed: {table: t.yaml, column: Events (Data)}
        signal: [1, 1]
        backgrounds:
          sm:
            yields: {table: t.yaml, column: Events (SM)}
            uncertainties: {sys: {sigma: {table: t.yaml, column: Events (SM) sys +}}}"""
    model = scan_in(tmp_path, text, t_yaml=HEPDATA).model()
    assert model.channels[0].edges.tolist() == [100, 110, 130]
    assert model.channels[0].observed.tolist() == [12, 5]
    assert expected(model, sys=1).tolist() == [12, 5]
    table = read_table(tmp_path / "t.yaml", Sources(tmp_path))
    assert numbers_in(table, table.rows, "Events (SM) sys -")[0].tolist() == [-2, 0]
    assert numbers_in(table, table.rows, "m [GeV]")[0].tolist() == [105, 120]
    for damaged in (HEPDATA.replace(", {value: 5}", ""), "comment: a submission", "[1, 2]"):
        assert "t.yaml is not a data file of HEPData" in refusal(tmp_path, text, t_yaml=damaged)


def test_check_says_which_rows_were_used(tmp_path):
    text = "ch,mass,sig\nbtag,62.5,1\nbtag,62.5,2\nnobtag,62.5,3\nbtag,500,4\nbtag,500,5\nbtag,900,6\n"
    words = summarise(scan_in(tmp_path, config(", where: {ch: btag}"), t_csv=text))
    assert "t.csv: used lines 2-3, 5-6; not used lines 4, 7 (ch nobtag; mass 900)" in words
    assert "t.csv: used lines 2-5 (all)" in summarise(scan_in(tmp_path, config(), t_csv=CLEAN))


def test_check_does_not_count_the_rows_of_blinded_events(tmp_path):
    text = """channels:
      cr:
        range: [0, 9]
        observed: {events: {table: t.csv, column: m, where: {in: cr}}}
        backgrounds: {b: {shape: exponential}}
      sr: {signal: 1, backgrounds: {b: 1}}\nblind: [sr]"""
    assert "t.csv" not in summarise(scan_in(tmp_path, text, t_csv="in,m\ncr,1\ncr,2\nsr,3\ncr,4\n"))


def test_many_channels_from_one_table_read_each_row_a_few_times(tmp_path, monkeypatch):
    count, cells_read, cells = 300, [], Table.cells
    monkeypatch.setattr(Table, "cells", lambda *given: cells_read.append(len(given[1])) or cells(*given))
    (tmp_path / "t.csv").write_text("ch,mass,n\n" + "".join(f"c{i},{m},{i}\n" for i in range(count) for m in (1, 2)))
    values = {f"c{i}": {"table": tmp_path / "t.csv", "column": "n", "where": {"ch": f"c{i}"}} for i in range(count)}
    channels = {name: {"observed": value, "signal": value, "backgrounds": {"b": 1}} for name, value in values.items()}
    model = load({"points": {"mass": [1, 2]}, "channels": channels}).model(mass=2)
    assert [channel.observed[0] for channel in model.channels] == list(range(count))
    assert sum(cells_read) < 20 * count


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
