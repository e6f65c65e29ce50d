import json
from pathlib import Path

import numpy as np
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st

from limitscan.errors import InputError
from limitscan.inputs.files.root.histograms import RootFile
from limitscan.inputs.files.root.keys import KeyFile

EDGES = np.array([0.0, 1.0, 3.0, 7.0])
SAMPLES = Path(__file__).parents[1] / "samples"
AS_ROOT_READS_THEM = json.loads((SAMPLES / "histograms.json").read_text())


def opened(path):
    return RootFile(path.read_bytes(), path.name)


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    path = tmp_path_factory.mktemp("root") / "shapes.root"
    with uproot.recreate(path) as file:
        file["ee/deep/signal"] = np.array([1.0, 1.0, 1.0]), EDGES
        file["ee/deep/signal"] = np.array([4.0, 9.0, 16.0]), EDGES
        file["plane"] = np.ones((3, 3)), EDGES, EDGES
        file["broken"] = np.array([1.0, np.nan, 1.0]), EDGES
    return path


def test_the_latest_cycle_is_read_unless_one_is_named(shapes):
    histogram = opened(shapes).histogram("ee/deep/signal")
    assert histogram.values.tolist() == [4, 9, 16]
    assert histogram.errors.tolist() == [2, 3, 4]
    assert histogram.edges.tolist() == EDGES.tolist()
    assert opened(shapes).histogram("ee/deep/signal;1").values.tolist() == [1, 1, 1]


@pytest.mark.parametrize("compression", [None, uproot.ZLIB(1), uproot.LZMA(1), uproot.LZ4(1), uproot.ZSTD(1)])
def test_every_compression_is_read(tmp_path, compression):
    values = np.arange(500.0)
    with uproot.recreate(tmp_path / "a.root", compression=compression) as file:
        file["h"] = values, np.linspace(-1, 4, 501)
    histogram = opened(tmp_path / "a.root").histogram("h")
    assert histogram.values.tolist() == values.tolist()
    assert histogram.edges == pytest.approx(np.linspace(-1, 4, 501))


@pytest.mark.parametrize("compression", [uproot.ZLIB(1), uproot.LZMA(1), uproot.LZ4(1)])
def test_a_changed_byte_in_a_compressed_histogram_is_noticed(tmp_path, compression):
    with uproot.recreate(tmp_path / "a.root", compression=compression) as file:
        file["h"] = np.random.default_rng(0).uniform(1, 2, 500), np.linspace(0, 1, 501)
    content = bytearray((tmp_path / "a.root").read_bytes())
    (key,) = KeyFile(bytes(content)).listing()
    content[key.start + key.stored_bytes // 2] ^= 1
    with pytest.raises(InputError, match="is damaged"):
        RootFile(bytes(content), "a.root").histogram("h")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("ee/deep/sigal", "no histogram ee/deep/sigal. Similar names in ee/deep: signal"),
        ("ee/dep/signal", "Similar names in ee: deep"),
        ("plane/signal", "no histogram"),
        ("plane", "is a TH2D"),
        ("ee", "is a TDirectory"),
        ("broken", "bin 2 of broken"),
    ],
)
def test_what_is_not_a_histogram_is_refused(shapes, name, words):
    with pytest.raises(InputError, match=words):
        opened(shapes).histogram(name)


@given(st.data())
def test_a_truncated_file_is_read_right_or_refused(shapes, data):
    content = shapes.read_bytes()
    try:
        file = RootFile(content[: data.draw(st.integers(0, len(content)))], "shapes.root")
        assert file.histogram("ee/deep/signal").values.tolist() == [4, 9, 16]
    except InputError as error:
        assert "shapes.root" in str(error)


def test_files_from_root_5_and_6_read_as_in_uproot(reference):
    compared = 0
    for path in sorted((reference / "combine").rglob("*.root")):
        ours, theirs = opened(path), uproot.open(path)
        for name in theirs.keys(filter_classname="TH1*", cycle=False)[::20]:
            if np.isnan(theirs[name].values()).any():
                continue
            histogram = ours.histogram(name)
            np.testing.assert_array_equal(histogram.values, theirs[name].values())
            np.testing.assert_allclose(histogram.errors, theirs[name].errors(), rtol=1e-6)
            np.testing.assert_allclose(histogram.edges, theirs[name].axis().edges(), atol=1e-9)
            compared += 1
    assert compared > 300


@pytest.mark.parametrize("name", AS_ROOT_READS_THEM)
def test_a_histogram_has_the_contents_and_errors_that_root_reports(name):
    histogram = opened(SAMPLES / "histograms.root").histogram(name)
    np.testing.assert_allclose([histogram.values, histogram.errors], AS_ROOT_READS_THEM[name])


@pytest.mark.parametrize("name", ["no_range", "extendable"])
def test_a_histogram_whose_bins_are_not_chosen_yet_is_refused(name):
    with pytest.raises(InputError, match=f"histograms.root: {name}: .*BufferEmpty"):
        opened(SAMPLES / "histograms.root").histogram(name)


def test_a_matrix_in_a_buffer_is_refused():
    with pytest.raises(InputError, match="BufferEmpty"):
        opened(SAMPLES / "histograms.root").matrix("plane")


def test_odd_names_do_no_harm(shapes):
    file = opened(SAMPLES / "histograms.root")
    for name in ("p_T: lead", "a;b", "μ"):
        assert name in file.names()
        assert file.histogram(name).values.tolist() == [2, 3, 1]
    assert sorted(opened(shapes).names()) == ["broken", "ee", "ee/deep", "ee/deep/signal", "plane"]
