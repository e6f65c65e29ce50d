"""The graph of `samples/workspaces/stores.root` holds what `write.py` put there."""

from math import inf
from pathlib import Path

import numpy as np
import pytest

from limitscan.errors import InputError
from limitscan.inputs.roofit.graph import Node, walk
from limitscan.inputs.roofit.rootfile.workspaces import WorkspaceFile

SAMPLES = Path(__file__).parents[2] / "samples"
X, Y, SIDE, WEIGHTS = 0.5 + 1.5 * np.arange(6), [0.5, -0.5] * 3, [-1, -1, 3, 3, 3, 3], [1, 2, 3, 4, 5, 6]


@pytest.fixture(scope="module")
def file():
    return WorkspaceFile((SAMPLES / "workspaces/stores.root").read_bytes(), "stores.root")


@pytest.fixture(scope="module")
def graph(file):
    return file.workspace("w")


def test_variables(graph):
    mean, x, free, half = map(graph.node, ("mean", "x", "free", "half"))
    assert (mean.value, mean.low, mean.high, mean.error, mean.is_constant) == (5, -1, 9, 0.25, False)
    assert (free.low, free.high, free.error, free.is_constant, half.is_constant) == (-inf, inf, 0, False, True)
    assert x.edges.tolist() == [0, 1, 4, 10] and graph.node("y").edges.tolist() == [-1, 0, 1]
    assert (x.ranges["window"].low, x.ranges["window"].high) == (3, 5)
    assert graph.node("side").states == {"left": -1, "right": 3}
    assert graph.sets["both"] == ("x", "y")


@pytest.mark.parametrize("name", ["w", "packed/none", "packed/lzma", "packed/lz4", "packed/zstd"])
def test_links_follow_proxies_in_every_compression(file, name):
    graph = file.workspace(name)
    peak = graph.node("peak")
    assert (peak.kind, peak.link("x")) == ("RooGaussian", graph.node("x"))
    assert peak.link("sigma").links("_actualVars") == (graph.node("half"),)
    assert [node.name for node in walk([peak])] == ["x", "mean", "half", "width", "peak"]


@pytest.mark.parametrize("name", ["vector", "errors", "tree", "linked"])
def test_every_store_gives_the_same_rows(graph, name):
    data = graph.dataset(name)
    assert [data.columns[key].tolist() for key in ("x", "y", "side")] == [list(X), Y, SIDE]
    assert data.weights.tolist() == WEIGHTS and not data.is_binned
    assert data.part(graph.node("side"), "left").columns["x"].tolist() == [0.5, 2]


def test_a_tree_of_several_baskets(graph):
    assert graph.dataset("long_tree").columns["x"].tolist() == list(range(10)) * 1000


def test_a_histogram_has_its_last_observable_changing_fastest(graph):
    data, edges = graph.dataset("binned"), ([0, 1, 4, 10], [-2, 0, 4], [-1, 0, 1])
    assert data.weights.tolist() == np.histogramdd((X, SIDE, Y), edges, weights=WEIGHTS)[0].ravel().tolist()
    squares = np.histogramdd((X, SIDE, Y), edges, weights=np.square(WEIGHTS))[0]
    assert data.squared_errors.tolist() == squares.ravel().tolist()
    assert data.columns["x"][::4].tolist() == [0.5, 2.5, 7] and data.volumes[::4].tolist() == [1, 3, 6]
    assert data.part(graph.node("side"), "right").weights.tolist() == [0, 0, 0, 3, 10, 5]


def test_global_observables_stored_with_data(graph):
    assert graph.dataset("vector").global_observables == {"half": 0.75}


def test_what_is_missing_is_named(file, graph):
    with pytest.raises(InputError, match=r"stores.root: w has no pdf, function or variable peek. Did you mean peak"):
        graph.node("peek")
    with pytest.raises(InputError, match=r"several workspaces. Give name. Choose from: w, packed/"):
        file.workspace()
    with pytest.raises(InputError, match="holds no RooWorkspace"):
        WorkspaceFile((SAMPLES / "templates.root").read_bytes(), "templates.root").workspace()


def test_a_long_chain_is_walked_and_a_cycle_is_refused():
    members = {}
    top = Node("first", "RooProduct", members)
    for k in range(5000):
        top = Node(f"n{k}", "RooProduct", {"_compRSet": (top, top)})
    assert len(list(walk([top]))) == 5001
    members["_compRSet"] = (top,)
    with pytest.raises(InputError, match="computed from itself"):
        list(walk([top]))
