"""One typed sample with its uncertainties."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from limitscan.config.channels import SampleSettings
from limitscan.config.uncertainties import SPELLINGS, AnyUncertainty, Control, Percentage, Relative, Sigma, UpDown
from limitscan.config.values import Numbers, RootValue
from limitscan.errors import InputError, located
from limitscan.inputs.grid import Key, Point
from limitscan.inputs.interpolation import Interpolation, Role, interpolated_axis
from limitscan.inputs.matrices import independent_shifts, read_covariance
from limitscan.inputs.reader import Context
from limitscan.inputs.values import Values, bind, bind_absolute, bind_histogram_errors
from limitscan.model.combine import split_by_bin
from limitscan.model.spec import Array, Factors, Gaussian, Morphs, Parameter, Poisson, Sample

UNIT_GAUSSIAN = Parameter(0.0, constraint=Gaussian())
FREE_FACTOR = Parameter(1.0, 0.0)


class Part(NamedTuple):
    """What a typed sample adds to its channel at one point."""

    yields: Array
    samples: list[Sample]
    parameters: dict[str, Parameter]
    mc_errors: Array | None
    controls: dict[str, Array]  # per-bin control counts


class BoundUncertainty(NamedTuple):
    """An uncertainty with its values: none, one, or up and down."""

    form: AnyUncertainty
    values: tuple[Values, ...]


def bind_uncertainty(
    form: AnyUncertainty, where: str, source: Interpolation, role: Role = "events"
) -> BoundUncertainty:
    """`role` is that of the quantity which the uncertainty is on."""
    values: tuple[Values, ...] = ()
    match form:
        case Percentage():
            values = (source.bind(bind, form.relative, where, "ratio"),)
            if not values[0].percent:
                raise InputError(f"{where}: a bare number is ambiguous. Write {SPELLINGS}.")
        case Relative():
            values = (source.bind(bind, form.relative, f"{where}.relative", "ratio"),)
        case UpDown():
            values = (
                source.bind(bind, form.up, f"{where}.up", role),
                source.bind(bind, form.down, f"{where}.down", role),
            )
            if values[0].percent != values[1].percent:
                raise InputError(f"{where}: give up and down both as percentages, or both as yields.")
        case Sigma():
            values = (source.bind(bind, form.sigma, f"{where}.sigma", role),)
        case Control():
            values = (source.bind(bind_absolute, form.control_events, f"{where}.control_events", role),)
    return BoundUncertainty(form, values)


class Binning(NamedTuple):
    """The edges of a spectrum's histograms, and the first bin of each group that `rebin` merges."""

    edges: Array
    starts: NDArray[np.intp]

    @property
    def merged_edges(self) -> Array:
        return np.append(self.edges[self.starts], self.edges[-1])

    def merged(self, numbers: Array) -> Array:
        return np.add.reduceat(numbers, self.starts, axis=-1)

    def checked(self, values: Values, point: Point) -> Array:
        numbers = values.at(point)
        if len(numbers) != len(self.edges) - 1:
            raise values.error(point, f" has {len(numbers)} bins, but the channel's edges make {len(self.edges) - 1}.")
        return numbers


def _factors(entries: dict[str, tuple[Array, Array]], position: int) -> Factors | None:
    """Return the factors in one bin. An entry holds one number for all bins, or one for each."""
    if not entries:
        return None
    up = [up[position % len(up)] for up, _ in entries.values()]
    down = [down[position % len(down)] for _, down in entries.values()]
    return Factors(tuple(entries), np.array(up), np.array(down))


@dataclass
class _Builder:
    """Collects the effects of a sample's uncertainties at one point."""

    point: Point
    yields: Array
    luminosity: float
    scales: list[str]
    parameters: dict[str, Parameter] = field(default_factory=dict)
    log_normal: dict[str, tuple[Array, Array]] = field(default_factory=dict)
    asymmetric: dict[str, tuple[Array, Array]] = field(default_factory=dict)
    shapes: dict[str, tuple[Array, Array]] = field(default_factory=dict)
    controls: dict[str, Array] = field(default_factory=dict)
    clipped: bool = False

    def per_bin(self, values: Values, *, or_one: bool = False) -> Array:
        numbers = values.at(self.point)
        if len(numbers) != len(self.yields) and not (or_one and len(numbers) == 1):
            raise values.error(self.point, f" has {len(numbers)} bins, but yields has {len(self.yields)}.")
        return numbers

    def not_negative(self, values: Values, *, or_one: bool = False) -> Array:
        numbers = self.per_bin(values, or_one=or_one)
        if numbers.min() < 0:
            raise values.error(self.point, f" is negative in bin {numbers.argmin() + 1}.")
        return numbers

    def width(self, values: Values) -> Array:
        """Return a standard deviation in events."""
        numbers = self.not_negative(values, or_one=values.percent)
        return numbers * np.abs(self.yields) if values.percent else numbers

    def factor(self, values: Values) -> Array:
        factors = 1 + self.per_bin(values, or_one=True)
        if min(factors.tolist()) <= 0:
            raise values.error(self.point, " must be above -100%. To let a yield reach 0, give up and down as yields.")
        return factors if len(factors) == 1 or (factors != factors[0]).any() else factors[:1]

    def add(self, name: str, uncertainty: BoundUncertainty) -> None:
        form, values = uncertainty
        if isinstance(form, Control):
            self.add_control(name, values[0], form.transfer)
            return
        self.parameters[name] = UNIT_GAUSSIAN if values else FREE_FACTOR
        if not values:
            self.scales.append(name)
        elif isinstance(form, Sigma):
            width = self.width(values[0])
            self.shapes[name] = (self.yields + width, self.yields - width)
            self.clipped = bool(self.yields.min() >= 0)
        elif not isinstance(form, UpDown):
            factor = self.factor(values[0])
            self.log_normal[name] = (factor, 1 / factor)
        elif values[0].percent:
            self.asymmetric[name] = (self.factor(values[0]), self.factor(values[1]))
        else:
            self.shapes[name] = (self.per_bin(values[0]), self.per_bin(values[1]))
            if len(self.yields) == 1 and isinstance(form.up, Numbers):
                self.check_are_yields(values[0], *(float(numbers[0]) for numbers in self.shapes[name]))

    def check_are_yields(self, values: Values, up: float, down: float) -> None:
        """Refuse `{up: 1.08, down: 0.94}` or `{up: 0.8, down: -0.6}` on a yield of 50."""
        nominal, low, high = float(self.yields[0]), min(up, down), max(up, down)
        like_factors = 0.5 < low <= 1 <= high < 2 and not low / 1.5 < nominal < high * 1.5
        if nominal > 0 and (like_factors or (low < 0 < high < nominal)):
            raise values.error(
                self.point,
                f": {up:g} and {down:g} would be the yields at ±1σ, but the yield is {nominal:g}. "
                "Give those yields, or changes such as {up: +8%, down: -6%}.",
            )

    def add_control(self, name: str, values: Values, transfer: float | None) -> None:
        counts = self.not_negative(values, or_one=True) * self.luminosity
        if len(counts) > 1:
            if transfer or self.yields[counts == 0].any():
                raise values.error(self.point, ": a count of 0 or a transfer needs a channel of its own for that bin.")
            self.controls[name] = counts
            return
        count = float(counts[0])
        self.scales.append(name)
        if transfer and abs(self.yields.sum() * self.luminosity - transfer * count) > 0.01 * transfer * count:
            raise values.error(self.point, f" times transfer is not the yield, {self.yields.sum():g}.")
        if count > 0:
            self.parameters[name] = Parameter(1.0, 0.0, constraint=Poisson(count, count))
        elif transfer and len(self.yields) == 1:
            self.yields = np.array([transfer])
            self.parameters[name] = Parameter(0.0, 0.0, constraint=Poisson(0.0, self.luminosity), step=1.0)
        else:
            raise values.error(
                self.point, " is 0. In a channel of one bin, give yields: 0 and add transfer: the yield for each event."
            )

    def add_shifts(self, shifts: dict[str, Array], where: str) -> None:
        """Add the independent parts of a covariance matrix."""
        for name, shift in shifts.items():
            if len(shift) != len(self.yields):
                raise InputError(f"{where}.covariance has {len(shift)} rows, but yields has {len(self.yields)} bins.")
            self.parameters[name] = UNIT_GAUSSIAN
            self.shapes[name] = (self.yields + shift, self.yields - shift)
            self.clipped = bool(self.yields.min() >= 0)

    def rebin(self, bins: Binning) -> None:
        """Merge bins. A merged bin's factor is the mean of those in it, weighted by their yields."""
        weights = np.abs(self.yields) + 1e-300

        def mean(factor: Array) -> Array:
            return factor if len(factor) == 1 else bins.merged(factor * weights) / bins.merged(weights)

        self.log_normal = {name: (mean(up), 1 / mean(up)) for name, (up, _) in self.log_normal.items()}
        self.asymmetric = {name: (mean(up), mean(down)) for name, (up, down) in self.asymmetric.items()}
        self.shapes = {name: (bins.merged(up), bins.merged(down)) for name, (up, down) in self.shapes.items()}
        self.controls = {name: bins.merged(counts) for name, counts in self.controls.items()}
        self.yields = bins.merged(self.yields)

    def samples(self, name: str, where: str) -> list[Sample]:
        morphs = None
        if self.shapes:
            up, down = zip(*self.shapes.values(), strict=True)
            morphs = Morphs.between(tuple(self.shapes), self.yields, up=up, down=down)
        sample = Sample(
            name, self.yields, tuple(self.scales), morphs=morphs, link="clipped" if self.clipped else "linear"
        )
        binned = {key: up for key, (up, _) in self.log_normal.items() if len(up) > 1}
        if binned and not morphs:
            slope = np.log(list(binned.values()))
            sample = replace(sample, morphs=Morphs(tuple(binned), slope, 0 * slope, np.ones(len(binned))), link="log")
            self.log_normal = {key: entry for key, entry in self.log_normal.items() if key not in binned}
        parts = [sample]
        if any(len(up) + len(down) > 2 for up, down in (*self.log_normal.values(), *self.asymmetric.values())):
            with located(where):
                parts = split_by_bin(sample)
        return [
            replace(part, factors=_factors(self.asymmetric, position), log_factors=_factors(self.log_normal, position))
            for position, part in enumerate(parts)
        ]


class SampleReader:
    """Builds a sample once for all the points at which its values are the same."""

    def __init__(
        self,
        name: str,
        given: SampleSettings,
        where: str,
        context: Context,
        scale: Values | None,
        *,
        strength: str | None,
        bins: Binning | None = None,
    ) -> None:
        self.name, self.where, self.scale, self.strength, self.bins = name, where, scale, strength, bins
        source = Interpolation(interpolated_axis(given.interpolate, where, context), context, bins and bins.edges)
        key = f"{where}.yields" if given.model_fields_set - {"interpolate"} != {"yields"} else where
        self.yields = source.bind(bind_absolute, given.yields, key, "events")
        self.mc_errors: Values | None = None
        if isinstance(given.mc_errors, RootValue):
            self.mc_errors = source.bind(bind_histogram_errors, given.mc_errors, f"{where}.mc_errors", "events")
        elif isinstance(given.yields, RootValue) and given.mc_errors is None:
            self.mc_errors = source.bind(partial(bind_histogram_errors, only_stored=True), given.yields, key, "events")
        elif given.mc_errors:
            self.mc_errors = source.bind(bind, given.mc_errors, f"{where}.mc_errors", "events")
        self.errors_are_optional = given.mc_errors is None
        self.uncertainties = {
            name: bind_uncertainty(form, f"{where}.uncertainties.{name}", source)
            for name, form in (given.uncertainties or {}).items()
        }
        self.shifts: dict[str, Array] = {}
        if given.covariance:
            shifts = independent_shifts(*read_covariance(given.covariance, f"{where}.covariance", context))
            self.shifts = {f"covariance_{k}@{where.removeprefix('channels.')}": s for k, s in enumerate(shifts, 1)}
        used = [self.yields, self.mc_errors, scale, *(v for u in self.uncertainties.values() for v in u.values)]
        self.axes = tuple({axis for values in used if values for axis in values.axes})
        self.is_shared = not self.axes or len(self.axes) < len(context.grid.axes)
        # Uncertainties that are one factor, the same at every point, do not depend on the yields either.
        self.only_yields_vary = not (self.mc_errors or self.shifts or bins) and all(
            not values.axes and not isinstance(form, Sigma | Control) and (values.percent or isinstance(form, Relative))
            for form, all_values in self.uncertainties.values()
            for values in all_values
        )
        self._parts: dict[Key, Part] = {}
        self._last: Part | None = None

    def has(self, point: Point) -> bool:
        return self.yields.find(point) is not None

    def at(self, point: Point) -> Part:
        if not self.is_shared:
            return self._build(point)
        key = tuple([point[axis] for axis in self.axes])
        if key not in self._parts:
            self._parts[key] = self._build(point)
        return self._parts[key]

    def _build(self, point: Point) -> Part:
        yields, last = self.bins.checked(self.yields, point) if self.bins else self.yields.at(point), self._last
        if last and len(yields) == len(last.yields):
            return Part(yields, [replace(last.samples[0], yields=yields)], last.parameters, None, {})
        builder = _Builder(
            point, yields, self.scale.one(point) if self.scale else 1.0, [self.strength] if self.strength else []
        )
        errors = builder.width(self.mc_errors) if self.mc_errors else None
        if errors is not None and self.errors_are_optional and not errors.any():
            errors = None
        for name, uncertainty in self.uncertainties.items():
            builder.add(name, uncertainty)
        builder.add_shifts(self.shifts, self.where)
        if self.bins and len(self.bins.starts) < len(yields):
            builder.rebin(self.bins)
            yields, errors = builder.yields, None if errors is None else np.sqrt(self.bins.merged(errors**2))
        part = Part(yields, builder.samples(self.name, self.where), builder.parameters, errors, builder.controls)
        if self.only_yields_vary and len(part.samples) == 1:
            self._last = part
        return part
