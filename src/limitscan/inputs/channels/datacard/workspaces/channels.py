"""A bin of a card in which some shape, or the data, come from a workspace."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from limitscan.errors import InputError, located
from limitscan.inputs.channels.datacard.samples import Built, Recipe, build, shape_entries
from limitscan.inputs.channels.datacard.shapes import Source
from limitscan.inputs.channels.datacard.workspaces.processes import (
    Density,
    Process,
    density_of,
    process_of,
    template_density,
    with_norm,
)
from limitscan.inputs.channels.datacard.workspaces.scope import Scope
from limitscan.inputs.channels.datacard.workspaces.shapes import histogram_in, in_bins_of, observables_of
from limitscan.inputs.files.sources import Sources
from limitscan.inputs.roofit.graph import Binning, Dataset, Node, Variable
from limitscan.inputs.roofit.pdfs.rows import Rows, binned, panels_of, unbinned
from limitscan.model.spec import Channel, Formula, Sample

_BIN_NUMBER = "CMS_th1x"  # Combine's observable for a TH1, in which bin k goes from k to k + 1


class Template(NamedTuple):
    """A column with histograms in the bins of `axes`, which a TH1 lacks. A RooHistPdf may have a `norm`."""

    built: Built
    axes: tuple[Variable, ...] = ()
    norm: Node | None = None


class Column(NamedTuple):
    """A process's shape, and how a message names it: by its `shapes` line and its name."""

    where: str
    shape: Template | Process


def shape_of(recipe: Recipe, source: Source | None) -> Template | Process | None:
    """Return what a column's `shapes` line leads to, or None for an empty histogram."""
    axes: tuple[Variable, ...] = ()
    norm = None
    if source and source.is_in_workspace:
        found = source.found()
        histogram = histogram_in(found)
        if isinstance(found, Node):
            process = process_of(recipe, source, found)
            if histogram is None or not shape_entries(recipe, source):
                return process
            source, norm = source._replace(total=recipe.rate), process.norm
        if histogram is None:
            raise InputError(f"{source} is a RooDataSet, which cannot be a process. Save it as a RooDataHist or a pdf.")
        axes = tuple(observables_of(histogram))
    built = build(recipe, source)
    return built and Template(built, axes, norm)


def _is_same_axis(x: Variable, y: Variable) -> bool:
    if (x.name, len(x.edges)) != (y.name, len(y.edges)):
        return False
    return x.edges.tobytes() == y.edges.tobytes() or np.abs(x.edges - y.edges).max() <= 1e-3 * np.diff(x.edges).min()


def _have_the_same_bins(first: Sequence[Variable], second: Sequence[Variable]) -> bool:
    return len(first) == len(second) and all(map(_is_same_axis, first, second))


@dataclass
class WorkspaceChannel:
    """Builds one channel. `sources` keep what other points may need again.

    Of the data of a blind channel only the observables are read.
    """

    name: str
    columns: Sequence[Column]
    data: Source | None
    is_blind: bool
    scope: Scope
    averages: bool
    sources: Sources

    def built(self) -> tuple[Channel, list[Built], dict[str, Formula]]:
        """Return the channel without its samples, those, and the formulas that they need."""
        dataset = self._dataset()
        observables = self._observables(dataset)
        is_binned = dataset is None or dataset.is_binned
        densities = []
        for where, shape in self.columns:
            with located(where):
                density = self._density(shape, observables, is_binned)
                if density and not is_binned:  # or a fault of this pdf would first show in the rows of the data
                    panels_of(observables, density.translator, density.pdf)
            densities.append(density)
        with located(str(self.data or self.name)):
            rows = self._rows(observables, dataset, [density for density in densities if density])
        parts, formulas = [], dict[str, Formula]()
        for (where, shape), density in zip(self.columns, densities, strict=True):
            with located(where):
                part, own = self._part(shape, density, rows)
            parts.append(part)
            formulas |= own
        return rows.channel(self.name, ()), parts, formulas

    def _dataset(self) -> Dataset | None:
        data = self.data
        if data is None or not data.is_in_workspace or (self.is_blind and not data.exists()):
            return None
        if not isinstance(found := data.found(), Dataset):
            raise InputError(f"{data} is a {found.kind}. Give the data as a RooDataSet or a RooDataHist.")
        return found

    def _observables(self, dataset: Dataset | None) -> tuple[Variable, ...]:
        """Return those of the data's variables on which some process depends, with the data's ranges and bins."""
        templates = [shape for _, shape in self.columns if isinstance(shape, Template)]
        pdfs = [shape.pdf for _, shape in self.columns if isinstance(shape, Process)]
        used = {x.name for template in templates for x in template.axes}.union(*map(self.scope.variables_of, pdfs))
        if dataset is not None:
            candidates = observables_of(dataset)
            observables = tuple(x for x in candidates if x.name in used or not used)
            if not observables:
                names = ", ".join(x.name for x in candidates) or "no variable"
                raise InputError(f"no shape in bin {self.name} depends on what {self.data} holds ({names}).")
            return observables
        if axes := next((template.axes for template in templates if template.axes), None):
            return axes
        if _BIN_NUMBER not in used or not (templates or (self.data and not self.is_blind)):
            raise InputError(
                f"the observable of the pdfs in bin {self.name} is not known. Give data_obs as a RooDataSet or "
                "RooDataHist in a workspace. In a blind bin it may be empty."
            )
        n_bins = len(self.data.nominal().values if self.data and not templates else templates[0].built.sample.yields)
        return (
            self.sources.once((_BIN_NUMBER, n_bins), lambda: Variable(_BIN_NUMBER, 0.5, Binning(0, n_bins, n_bins))),
        )

    def _density(self, shape: Template | Process, observables: tuple[Variable, ...], is_binned: bool) -> Density | None:
        """Return a column as a pdf, unless it is a template in the data's bins."""
        scope = self.scope
        if isinstance(shape, Process):
            key: Hashable = shape, observables, scope.signature(shape.nodes, observables)
            return self.sources.once(key, lambda: density_of(shape, observables, scope))
        if is_binned and (not shape.axes or _have_the_same_bins(shape.axes, observables)):
            return None
        sample = shape.built.sample
        if not shape.axes or not {x.name for x in shape.axes} <= {x.name for x in observables}:
            raise InputError(f"{sample.name} is not in the observables of its data. Save it as a RooDataHist in those.")
        key = sample, observables, scope.signature([*filter(None, [shape.norm])], observables)
        return self.sources.once(key, lambda: template_density(*self._with_norm(shape), shape.axes, observables, scope))

    def _rows(self, observables: tuple[Variable, ...], dataset: Dataset | None, densities: list[Density]) -> Rows:
        def in_bins() -> Rows:
            if self.is_blind or self.data is None:
                return binned(observables, None, averages=self.averages)
            counts = in_bins_of(observables, dataset, dataset.weights) if dataset else self.data.nominal().values
            return binned(observables, counts, averages=self.averages)

        if dataset is None or dataset.is_binned:
            return self.sources.once((observables, self.data, self.is_blind, self.averages), in_bins)
        pdfs = tuple((density.translator, density.pdf) for density in densities)
        data = None if self.is_blind else dataset
        return self.sources.once((observables, data, pdfs), lambda: unbinned(observables, data, pdfs))

    def _part(self, shape: Template | Process, density: Density | None, rows: Rows) -> tuple[Built, dict[str, Formula]]:
        if density:
            return Built(self.sources.once((density, rows), lambda: density.on(rows)), None), density.formulas
        assert isinstance(shape, Template)
        sample, formulas = self._with_norm(shape)
        return shape.built._replace(sample=sample), formulas

    def _with_norm(self, template: Template) -> tuple[Sample, dict[str, Formula]]:
        sample, norm = template.built.sample, template.norm
        if norm is None:
            return sample, {}
        key = sample, norm, self.scope.signature([norm])
        return self.sources.once(key, lambda: with_norm(sample, norm, self.name, self.scope))
