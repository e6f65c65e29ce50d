"""Which part of a spectrum a point fits, and its samples laid over the rows of that part."""

from math import inf

import numpy as np
from msgspec.structs import replace

from limitscan.config.spectra import SpectrumSettings
from limitscan.errors import InputError
from limitscan.inputs.channels.counts.effects import UNIT_GAUSSIAN
from limitscan.inputs.channels.counts.samples import Part
from limitscan.inputs.channels.reader import Context
from limitscan.inputs.points.grid import Point
from limitscan.inputs.values import Values, bind, bind_absolute
from limitscan.model.rows import in_ranges, peak_in, take_rows
from limitscan.model.spec import MU, SPURIOUS, Array, Channel, Integers, Model, Sample
from limitscan.words import counted

_MOST_LISTED = 5


class FitRange:
    """A channel's `range` and `window`. A window stops at the range, and both stop at the outer edges."""

    def __init__(self, settings: SpectrumSettings, where: str, context: Context, edges: Array | None) -> None:
        self._where, self._grid, self._edges = where, context.grid, edges
        self._range = [bind_absolute(end, f"{where}.range", context) for end in settings.range or ()]
        self._window = [bind(end, f"{where}.window", context) for end in settings.window or ()]
        self._gaps = settings.gaps
        if not any(end.axes for end in self._range):
            self._check_gaps(*self._limits(self._grid.points[0]))

    def _check_gaps(self, low: float, high: float) -> None:
        for start, end in self._gaps:
            if end <= low or start >= high or (start <= low and end >= high):
                raise InputError(
                    f"{self._where}.gaps: {start:g} to {end:g} is no gap in the range from {low:g} to {high:g}. "
                    "Check its unit."
                )

    def _limits(self, point: Point) -> tuple[float, float]:
        low, high = (end.one(point) for end in self._range) if self._range else (-inf, inf)
        if low >= high:
            raise self._range[0].error(point, f" goes from {low:g} down to {high:g}. Give the low end first.")
        return (low, high) if self._edges is None else (max(low, self._edges[0]), min(high, self._edges[-1]))

    def extent(self, point: Point) -> tuple[float, float] | None:
        """Return all that any window could see, if that is known."""
        low, high = self._limits(point)
        return (low, high) if high < inf else None

    def at(self, point: Point, centre: float | None) -> tuple[float, float]:
        low, high = self._limits(point)
        if self._window:
            if centre is None:
                raise InputError(f"{self._where}.window needs a peak or an axis called mass to follow. Give a range.")
            below, above = (end.one(point) * (abs(centre) if end.percent else 1) for end in self._window)
            if not below < 0 < above:
                raise self._window[0].error(
                    point, " must reach below and above the mass, as in [-15, +15]. Fixed ends are a `range`."
                )
            low, high = max(low, centre + below), min(high, centre + above)
        if low >= high:
            raise self._nothing_left(point)
        return low, high

    def bins(self, point: Point, low: float, high: float) -> Integers:
        """Return the bins whose centres lie from `low` to `high`."""
        assert self._edges is not None
        centres, slack = (self._edges[:-1] + self._edges[1:]) / 2, 1e-6 * np.diff(self._edges)
        bins = np.flatnonzero((centres >= low - slack) & (centres <= high + slack))
        if not len(bins):
            raise self._nothing_left(point)
        return bins

    def check_holds_some(self, events: Array) -> None:
        """Refuse events in other units than the range. Taking them for none would give the strongest limit of all."""
        if any(end.axes for end in self._range):
            return
        low, high = self._limits(self._grid.points[0])
        if low < high and not ((events >= low) & (events < high)).any():
            raise InputError(
                f"{self._where}.observed: the events lie from {events[0]:g} to {events[-1]:g}, and none from {low:g} "
                f"to {high:g}. Check their unit (a table takes scale: 0.001) or, if none was seen, write events: []."
            )

    def left_out(self, events: Array) -> list[str]:
        """Return a note on the events that no point uses, if there are any."""
        if any(end.axes for end in self._range):
            return []
        low, high = self._limits(self._grid.points[0])
        outside = events[~in_ranges(events, [(low, high)]) | in_ranges(events, self._gaps)]
        listed = ", ".join(f"{event:g}" for event in outside[:_MOST_LISTED]) + ", ..." * (len(outside) > _MOST_LISTED)
        place = f"outside {low:g} to {high:g}" + " or in a gap" * bool(self._gaps)
        return [f"{self._where}.observed: left out {counted(len(outside), 'event')} {place}: {listed}"][: len(outside)]

    def _nothing_left(self, point: Point) -> InputError:
        return InputError(
            f"{self._where}: at {self._grid.describe(point)}, the range or window holds none of the spectrum. "
            "Check their units, or leave that point out."
        )


def in_bins(part: Part, bins: Integers, edges: Array) -> Part:
    """Return a sample in some of its channel's bins, which have these edges."""
    if part.samples[0].peak:
        sample = peak_in(part.samples[0], edges[:-1], edges[1:])
        return part._replace(yields=sample.yields, samples=[sample])
    if len(bins) == len(part.yields):
        return part
    return Part(
        part.yields[bins],
        [take_rows(sample, bins) for sample in part.samples],
        part.parameters,
        None if part.mc_errors is None else part.mc_errors[bins],
        {name: counts[bins] for name, counts in part.controls.items()},
    )


def on_rows(part: Part, channel: Channel, edges: Array | None, where: str) -> Part:
    """Return a sample as a density at an unbinned channel's positions. A template is constant within its bins."""
    positions = channel.positions
    assert positions is not None
    if part.samples[0].peak or edges is None:
        return part._replace(samples=[peak_in(part.samples[0], positions, positions)])
    if part.mc_errors is not None or part.controls:
        raise InputError(
            f"{where}: an unbinned channel has no bins for mc_errors or control_events to act on. Remove unbinned, "
            "which gives the same likelihood for templates alone, or write mc_errors: false."
        )
    bins = edges.searchsorted(positions, side="right") - 1
    return part._replace(samples=[take_rows(sample, bins, 1 / np.diff(edges)[bins]) for sample in part.samples])


def with_spurious_signal(model: Model, size: Values, point: Point) -> Model:
    """Return the model with a background of the signal's shape: none, give or take `size` events."""
    (channel,) = model.channels
    signals = [sample for sample in channel.samples if MU in sample.scales]
    weights = 1.0 if channel.weights is None else channel.weights
    total = sum(float(s.yields[0] if s.peak else np.sum(s.yields * weights)) for s in signals)
    events, name = size.one(point), f"spurious_signal@{channel.name}"
    if events < 0:
        raise size.error(point, " is negative. Give the size of the bias, in events.")
    factor = events / abs(total) if total else 0.0
    added = [Sample(SPURIOUS, signal.yields * factor, (name,), peak=signal.peak) for signal in signals]
    channel = replace(channel, samples=(*channel.samples, *added))
    return replace(model, channels=(channel,), parameters=model.parameters | {name: UNIT_GAUSSIAN})
