"""Distributions in one variable, binned or unbinned, whose samples are templates, peaks or a free function."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from limitscan.config.points import Listing
from limitscan.config.spectra import AnyFunction, Events, PeakSettings, SpectrumSettings
from limitscan.config.values import AnyValue, TableValue
from limitscan.errors import InputError, located
from limitscan.inputs.channels.binning import Rebinning
from limitscan.inputs.channels.counts.reader import assemble, check_edges, listed_samples
from limitscan.inputs.channels.counts.samples import Part, SampleReader
from limitscan.inputs.channels.interpolation import Interpolation, interpolated_axis
from limitscan.inputs.channels.reader import ChannelReader, Context
from limitscan.inputs.channels.spectrum.data import read_edges, read_events, read_rebinning
from limitscan.inputs.channels.spectrum.function import FunctionReader, expectation_in
from limitscan.inputs.channels.spectrum.nodes import Outline, place_nodes
from limitscan.inputs.channels.spectrum.peaks import Line, PeakReader
from limitscan.inputs.channels.spectrum.placing import FitRange, in_bins, on_rows, with_spurious_signal
from limitscan.inputs.files.tables.rows import selected_rows
from limitscan.inputs.points.grid import Grid, Point
from limitscan.inputs.values import Values, bind, bind_absolute
from limitscan.model.curves.standard import is_linear
from limitscan.model.functions import AnyCurve, Envelope, with_curve
from limitscan.model.reproducible import log
from limitscan.model.rows import with_gaps
from limitscan.model.spec import Array, Channel, Model

_PANELS, _MOST_PANELS = 24, 3000
_STEEPEST = 0.4  # the change in a function's logarithm from one node to the next


class Reader(ChannelReader[SpectrumSettings]):
    Settings = SpectrumSettings

    def prepare(self) -> None:
        settings, context, where = self.settings, self.context, self.where
        self.binning: Rebinning | None = None
        if settings.edges is not None:
            edges = read_edges(settings.edges, f"{where}.edges", context)
            self.binning = read_rebinning(edges, settings.rebin, f"{where}.rebin")
        self.edges = self.binning.merged_edges if self.binning else None
        self._read_observed()
        self._read_samples()
        self.fit_range = FitRange(settings, where, context, self.edges)
        if self.events is not None and len(self.events):
            if self.entry == self.name:  # one of many channels may well have its only event outside
                self.fit_range.check_holds_some(self.events)
            self.notes += self.fit_range.left_out(self.events)
        given = settings.spurious_signal
        source = Interpolation(interpolated_axis(settings.interpolate, where, context), context)
        self.spurious = given and source.bind(bind_absolute, given, f"{where}.spurious_signal", "plain")

    def _context_for(self, value: AnyValue | None) -> Context:
        """In a table with one row a bin, a column called `mass` that varies is the variable and not the scan's axis."""
        context, axis = self.context, self.context.grid.mass_axis
        if not (isinstance(value, TableValue) and self.binning and axis) or value.axes or "{" in value.table:
            return context
        with located(self.where):
            table = context.tables.read(value, value.column)
            rows, column = selected_rows(table, value.where), table.find(axis)
        varies = column is None or len(set(table.cells(rows, column))) == len(rows)
        is_by_bin = 1 < len(rows) == len(self.binning.edges) - 1 and varies
        return context.on(Grid(Listing((), [()]))) if is_by_bin else context

    def _read_observed(self) -> None:
        observed, where = self.settings.observed, f"{self.where}.observed"
        self.events: Array | None = None
        self.counts: Values | None = None
        if self.is_blind():
            return
        if observed is None:
            raise InputError(f"{where} is missing. Give the data, or add blind: [{self.name}].")
        if isinstance(observed, Events):
            self.events = read_events(observed.events, f"{where}.events", self.context)
            for low, high in (hidden.range for hidden in self.hidden()):
                self.events = self.events[(self.events < low) | (self.events >= high)]
            return
        self.counts = bind_absolute(observed, where, self._context_for(observed))

    def _read_samples(self) -> None:
        settings, context = self.settings, self.context
        scale = bind(settings.scale, f"{self.where}.scale", context) if settings.scale else None
        self.samples: list[SampleReader | PeakReader] = []
        self.function: FunctionReader | None = None
        for name, where, given, strength in listed_samples(self):
            edges = self.binning.edges if self.binning else None
            if isinstance(given, AnyFunction):
                own = self._context_for(expectation_in(given, where)[0].yields)
                self.function = FunctionReader(name, given, where, own, edges, has_data=not self.is_blind())
            elif isinstance(given, PeakSettings):
                self.samples.append(PeakReader(name, given, where, context, scale, strength=strength))
            elif edges is None:
                raise InputError(f"{where} is a template, so the channel needs its edges, and unbinned: true.")
            else:
                own = context if strength else self._context_for(given.yields)
                self.samples.append(SampleReader(name, given, where, own, scale, strength=strength, bins=self.binning))

    @property
    def lacks_backgrounds(self) -> bool:
        return "backgrounds" not in self.settings.model_fields_set

    def has(self, point: Point) -> bool:
        return all(sample.has(point) for sample in self.samples)

    def model(self, point: Point) -> Model:
        parts: list[Part] = []
        lines: dict[str, Line] = {}
        for sample in self.samples:
            if isinstance(sample, PeakReader):
                lines[sample.where] = sample.at(point)
            parts.append(sample.at(point) if isinstance(sample, SampleReader) else lines[sample.where].part)
        formulas = {name: formula for line in lines.values() for name, formula in line.formulas.items()}
        peaks = [line.outline for line in lines.values()]
        centres = [line.outline.position for line in lines.values() if line.part.samples[0].is_signal]
        check_edges(parts, self.counts, point)
        axis = self.context.grid.mass_axis
        low, high = self.fit_range.at(point, centres[0] if centres else float(point[axis]) if axis else None)
        place = self._unbinned if self.settings.is_unbinned else self._binned
        model = place(point, parts, Model((), formulas=formulas), low, high, peaks)
        model = with_spurious_signal(model, self.spurious, point) if self.spurious else model
        for where, line in lines.items():
            model = line.completed(model, self.fit_range.extent(point) or (low, high), where)
        return model

    def _binned(
        self, point: Point, parts: list[Part], base: Model, low: float, high: float, _: Sequence[Outline]
    ) -> Model:
        assert self.edges is not None
        bins = self.fit_range.bins(point, low, high)
        edges, counts = self.edges[bins[0] : bins[-1] + 2], self._histogram(point)
        channel = Channel(self.name, None if counts is None else counts[bins], (), edges=edges)
        channel = self.with_hidden(with_gaps(channel, self.settings.gaps))
        model = self._assembled([in_bins(part, bins, edges) for part in parts], base, channel)
        return self._with_function(model, self._curve(point, model))

    def _histogram(self, point: Point) -> Array | None:
        assert self.binning and self.edges is not None
        if self.events is not None:
            # As in ROOT, a bin holds its low edge and not its high one.
            return np.diff(self.events.searchsorted(self.edges)).astype(float)
        if self.counts is None:
            return None
        counts = self.binning.checked(self.counts, point)
        if counts.min() < 0:
            raise self.counts.error(point, f" is {counts.min():g} in bin {counts.argmin() + 1}: not a count.")
        return self.binning.merged(counts)

    def _unbinned(
        self, point: Point, parts: list[Part], base: Model, low: float, high: float, peaks: Sequence[Outline]
    ) -> Model:
        seen = np.zeros(0) if self.events is None else self.events
        events, counts = np.unique(seen[slice(*seen.searchsorted([low, high]))], return_counts=True)
        has_templates = len(peaks) < len(parts)
        panels = max(_PANELS, 2 * self.function.at(point).order) if self.function else _PANELS if peaks else 1
        steps = [end for hidden in self.hidden() for end in hidden.range]
        steps += [end for gap in self.settings.gaps for end in gap]
        steps += self.edges.tolist() if has_templates and self.edges is not None else []
        while True:
            nodes, weights = place_nodes(low, high, panels, peaks, np.array(steps))
            channel = Channel(
                self.name,
                None if self.events is None else np.concatenate([0 * nodes, counts]),
                (),
                weights=np.concatenate([weights, 0 * events]),
                edges=np.array([low, high]),
                positions=np.concatenate([nodes, events]),
            )
            channel = self.with_hidden(with_gaps(channel, self.settings.gaps))
            placed = [on_rows(p, channel, self.edges, s.where) for p, s in zip(parts, self.samples, strict=True)]
            model = self._assembled(placed, base, channel)
            curve = self._curve(point, model)
            if curve is None or panels > _MOST_PANELS or _is_resolved(curve, nodes):
                return self._with_function(model, curve)
            panels *= 2

    def _assembled(self, parts: list[Part], base: Model, channel: Channel) -> Model:
        samples, per_bin, parameters = assemble(self, self.samples, parts)
        return replace(base, channels=(replace(channel, samples=samples, per_bin=per_bin),), parameters=parameters)

    def _curve(self, point: Point, model: Model) -> AnyCurve | None:
        if self.function is None:
            return None
        return self.function.curve(point, model, model.channels[0], self.fit_range.extent(point))

    def _with_function(self, model: Model, curve: AnyCurve | None) -> Model:
        return with_curve(model, model.channels[0], curve) if curve else model


def _is_resolved(curve: AnyCurve, nodes: Array) -> bool:
    if isinstance(curve, Envelope):
        return all(_is_resolved(choice, nodes) for choice in curve.curves)
    if is_linear(curve.function):
        return True
    density = curve.at(nodes)
    return bool(np.abs(np.diff(log(np.maximum(density, 1e-9 * density.max())))).max() < _STEEPEST)
