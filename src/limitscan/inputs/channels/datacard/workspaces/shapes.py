"""The objects in a file that a card calls `workspace:name`."""

from collections.abc import Sequence
from math import prod
from pathlib import Path

import numpy as np

from limitscan.errors import InputError
from limitscan.inputs.files.root.th1 import Histogram
from limitscan.inputs.files.sources import Sources
from limitscan.inputs.roofit.classes.histograms import axes_of
from limitscan.inputs.roofit.graph import Dataset, Graph, Node, Variable
from limitscan.inputs.roofit.rootfile.workspaces import open_workspaces
from limitscan.model.spec import Array
from limitscan.words import suggestion


def observables_of(data: Dataset) -> list[Variable]:
    """Return the variables of some data by name, which is the order of a channel's axes."""
    return sorted((axis for axis in data.variables if isinstance(axis, Variable)), key=lambda axis: axis.name)


def in_bins_of(observables: Sequence[Variable], histogram: Dataset, contents: Array) -> Array:
    """Return a histogram's contents with the axes in this order, summed over any other."""
    names = [axis.name for axis in histogram.variables]
    shape = [axis.binning.n_bins if isinstance(axis, Variable) else len(axis.states) for axis in histogram.variables]
    if prod(shape) != len(contents) or min(shape, default=0) < 1:
        raise InputError(f"the histogram {histogram.name} has other bins than its observables. Make it again.")
    if missing := {x.name for x in observables}.difference(names):
        raise InputError(f"the histogram {histogram.name} is not one of {min(missing)}. Fill it in that variable.")
    first = [names.index(x.name) for x in observables]
    kept = contents.reshape(shape).transpose(*first, *(axis for axis in range(len(names)) if axis not in first))
    return kept.reshape(*kept.shape[: len(observables)], -1).sum(axis=-1).ravel()


def histogram_in(found: Node | Dataset) -> Dataset | None:
    """Return the histogram that a RooDataHist is, or that a plain RooHistPdf draws."""
    if isinstance(found, Dataset):
        return found if found.is_binned else None
    if found.kind != "RooHistPdf" or found.number("_intOrder"):
        return None
    histogram = found.dataset("_dataHist")
    return histogram if [x.name for x in axes_of(found)] == [x.name for x in histogram.variables] else None


class WorkspaceShapes:
    def __init__(self, path: Path, sources: Sources) -> None:
        self._file = open_workspaces(path, sources)

    def __contains__(self, name: str) -> bool:
        graph, leaf = self._split(name)
        return leaf in graph.data or leaf in graph.nodes

    def find(self, name: str) -> Node | Dataset:
        graph, leaf = self._split(name)
        if leaf in graph.data:
            return graph.data[leaf]
        if leaf not in graph.nodes:
            raise InputError(
                f"{graph.where} has no data or pdf {leaf}. {suggestion(leaf, [*graph.data, *graph.nodes])}"
            )
        return graph.nodes[leaf]

    def norm(self, name: str) -> Node | None:
        """Return the function that multiplies a pdf's rate."""
        graph, leaf = self._split(name)
        return graph.nodes.get(f"{leaf}_norm")

    def histogram(self, name: str) -> Histogram:
        histogram = self._histogram(name)
        observables = observables_of(histogram)
        values, squares = (in_bins_of(observables, histogram, c) for c in (histogram.weights, histogram.squared_errors))
        edges = observables[0].edges if len(observables) == 1 else None
        if not np.isfinite(values).all():
            raise InputError(f"{self._file.where}: a bin of {name} is not a finite number. Fill the histogram again.")
        return Histogram(values, np.sqrt(np.abs(squares)), edges)

    def contents(self, name: str) -> Array:
        """Return the contents of a histogram in one variable."""
        return self._histogram(name).weights

    def _histogram(self, name: str) -> Dataset:
        if (histogram := histogram_in(self.find(name))) is None:
            raise InputError(f"{self._file.where}: {name} is no histogram. Save it as a RooDataHist.")
        return histogram

    def _split(self, name: str) -> tuple[Graph, str]:
        workspace, _, leaf = name.partition(":")
        return self._file.workspace(workspace), leaf
