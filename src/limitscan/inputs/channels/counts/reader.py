"""Counting and binned channels that are written out in the config."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from limitscan.config.channels import TypedSettings
from limitscan.errors import InputError
from limitscan.inputs.channels.binning import binning_of, common_binning
from limitscan.inputs.channels.counts.samples import Part, SampleReader
from limitscan.inputs.channels.reader import ChannelReader
from limitscan.inputs.points.grid import Grid, Point
from limitscan.inputs.values import Values, bind, bind_absolute
from limitscan.model.spec import MU, SQRT_MU, Array, Channel, Model, Parameter, PerBin, Sample

S = TypeVar("S", bound=TypedSettings)

_GAMMA_MAX = 10.0  # HistFactory's bound on a per-bin factor


class Listed(NamedTuple):
    """A sample of the config. `strength` is the power of mu that scales it, if any."""

    name: str
    where: str
    given: Any
    strength: str | None


class _Located(Protocol):
    where: str


def _check_are_names(names: Collection[str], where: str, grid: Grid) -> None:
    """Refuse `backgrounds: {500: 2.4, 750: 1.1}`, which would be two samples that add up at every mass."""
    for name, axis in grid.axes.items():
        if axis.is_numeric and (values := [sample for sample in names if axis.find(sample) is not None]):
            raise InputError(
                f"{where}: {values[0]} is a value of {name}, but would be a sample's name. "
                f"Put the numbers below a name: {{total: {{{values[0]}: ...}}}}."
            )


def listed_samples(reader: ChannelReader[S]) -> list[Listed]:
    """Return a channel's signals, as far as `only_signals` keeps them, and then its backgrounds."""
    settings, where = reader.settings, reader.where
    _check_are_names(settings.signals, f"{where}.signals", reader.context.grid)
    _check_are_names(settings.backgrounds, f"{where}.backgrounds", reader.context.grid)
    listed = [Listed("signal", f"{where}.signal", settings.signal, MU)] if settings.signal else []
    listed += [Listed(name, f"{where}.signals.{name}", given, MU) for name, given in settings.signals.items()]
    if settings.interference:
        listed.append(Listed("interference", f"{where}.interference", settings.interference, SQRT_MU))
    listed = [entry for entry in listed if reader.keeps_signal(entry.name)]
    reader.signals.check_all_matched()
    listed += [Listed(name, f"{where}.backgrounds.{name}", b, None) for name, b in settings.backgrounds.items()]
    if settings.interpolate is False:
        return listed
    inherited = {"interpolate": settings.interpolate}
    return [
        entry
        if "interpolate" in entry.given.model_fields_set
        else entry._replace(given=entry.given.model_copy(update=inherited))
        for entry in listed
    ]


def check_edges(parts: Sequence[Part], observed: Values | None, point: Point) -> None:
    if binnings := [part.binning for part in parts if part.binning]:
        common_binning([binning_of(observed, point), *binnings])


def relative_errors(yields: list[Array], errors: list[Array]) -> Array:
    """Return the width of the one factor a bin that these samples share, as for HistFactory's `staterror`."""
    total, error = sum(yields[1:], yields[0]), np.sqrt(sum(error * error for error in errors))
    return error / np.where(total > 0, total, np.inf)


def _per_bin(channel: ChannelReader[Any], parts: list[Part]) -> tuple[PerBin, ...]:
    if all(part.mc_errors is None and not part.controls for part in parts):
        return ()
    per_bin: dict[str, PerBin] = {}
    simulated: list[int] = []
    start = 0
    for part in parts:
        positions = tuple(range(start, start := start + len(part.samples)))
        simulated += positions if part.mc_errors is not None else ()
        for name, counts in part.controls.items():
            earlier = per_bin.get(name, PerBin(name, "poisson", (), counts))
            if not np.array_equal(earlier.size, counts):
                raise InputError(f"{channel.where}: {name} has different control_events on two samples. Rename one.")
            per_bin[name] = PerBin(name, "poisson", earlier.samples + positions, counts, low=0.0)
    if not simulated:
        return tuple(per_bin.values())
    widths = relative_errors(
        [part.yields for part in parts if part.mc_errors is not None],
        [part.mc_errors for part in parts if part.mc_errors is not None],
    )
    mc_errors = PerBin(f"mc_errors_{channel.name}", "gaussian", tuple(simulated), widths, low=0.0, high=_GAMMA_MAX)
    return (*per_bin.values(), mc_errors)


def assemble(
    channel: ChannelReader[Any], readers: Sequence[_Located], parts: list[Part]
) -> tuple[tuple[Sample, ...], tuple[PerBin, ...], dict[str, Parameter]]:
    """Return the samples, per-bin parameters and parameters of the parts that these readers built."""
    parameters: dict[str, Parameter] = {}
    for reader, part in zip(readers, parts, strict=True):
        for name, parameter in part.parameters.items():
            if parameters.setdefault(name, parameter) != parameter:
                raise InputError(
                    f"{reader.where}.uncertainties.{name} is of another kind, or has another control count, than "
                    f"{name} on an earlier sample. One name is one parameter: rename one of them."
                )
    return tuple([sample for part in parts for sample in part.samples]), _per_bin(channel, parts), parameters


class TypedReader(ChannelReader[S]):
    def prepare(self) -> None:
        settings, context = self.settings, self.context
        self.observed: Values | None = None
        if not self.is_blind():
            if settings.observed is None:
                raise InputError(f"{self.where}.observed is missing. Give the data, or add blind: [{self.name}].")
            self.observed = bind_absolute(settings.observed, f"{self.where}.observed", context)
        scale = bind(settings.scale, f"{self.where}.scale", context) if settings.scale else None
        self.samples = [
            SampleReader(name, given, where, context, scale, strength=strength)
            for name, where, given, strength in listed_samples(self)
        ]

    def has(self, point: Point) -> bool:
        return all(sample.has(point) for sample in self.samples)

    def model(self, point: Point) -> Model:
        parts = [sample.at(point) for sample in self.samples]
        observed = self.observed.at(point) if self.observed else None
        self._check_bins(point, parts, observed)
        check_edges(parts, self.observed, point)
        samples, per_bin, parameters = assemble(self, self.samples, parts)
        return Model((Channel(self.name, observed, samples, per_bin),), parameters)

    def _check_bins(self, point: Point, parts: list[Part], observed: Array | None) -> None:
        n_bins = len(parts[0].yields if observed is None else observed)
        for reader, part in zip(self.samples, parts, strict=True):
            if len(part.yields) != n_bins:
                other = "observed" if self.observed else self.samples[0].where
                advice = " Does the table have a column for each axis?" if "(" in reader.yields.where else ""
                raise reader.yields.error(point, f" has {len(part.yields)} bins, but {other} has {n_bins}.{advice}")


class Reader(TypedReader[TypedSettings]):
    Settings = TypedSettings
