"""What each form of uncertainty does to a typed sample."""

from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from limitscan.config.uncertainties import Control, Sigma, UpDown
from limitscan.config.values import ArrayValue, RootValue, TableValue
from limitscan.errors import InputError, located
from limitscan.inputs.channels.binning import Rebinning
from limitscan.inputs.channels.counts.uncertainties import BoundUncertainty
from limitscan.inputs.points.grid import Point
from limitscan.inputs.values import Values
from limitscan.model.reproducible import log
from limitscan.model.rows import split_by_bin
from limitscan.model.spec import Array, Factors, Gaussian, Morphs, Parameter, Poisson, Sample

UNIT_GAUSSIAN = Parameter(0.0, constraint=Gaussian())
FREE_FACTOR = Parameter(1.0, 0.0)


def _factors(entries: dict[str, tuple[Array, Array]], position: int) -> Factors | None:
    """Return the factors in one bin. An entry holds one number for all bins, or one for each."""
    if not entries:
        return None
    up = [up[position % len(up)] for up, _ in entries.values()]
    down = [down[position % len(down)] for _, down in entries.values()]
    return Factors(tuple(entries), np.array(up), np.array(down))


@dataclass
class SampleBuilder:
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
    gaussians: set[str] = field(default_factory=set)  # those of the `shapes` that are in proportion to their parameter
    templates: Array | None = None  # on a grid of anchors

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
            self.gaussians.add(name)
            self.clipped = bool(self.yields.min() >= 0)
        elif not isinstance(form, UpDown):
            factor = self.factor(values[0])
            self.log_normal[name] = (factor, 1 / factor)
        elif values[0].percent:
            self.asymmetric[name] = (self.factor(values[0]), self.factor(values[1]))
        else:
            self.shapes[name] = (self.per_bin(values[0]), self.per_bin(values[1]))
            if not isinstance(form.up, RootValue | ArrayValue):
                self.check_are_yields(values[0], *self.shapes[name], is_typed=not isinstance(form.up, TableValue))

    def check_are_yields(self, values: Values, up: Array, down: Array, *, is_typed: bool) -> None:
        """Refuse factors or changes, such as `{up: 1.08, down: 0.94}` or `{up: 0.8, down: -0.6}` on a yield of 50."""
        nominal, *varied = (sum(numbers.tolist()) / len(up) for numbers in (self.yields, up, down))
        low, high = sorted(varied)
        like_factors = is_typed and 0.5 < low <= 1 <= high < 2 and not low / 1.5 < nominal < high * 1.5
        like_changes = low < 0 < high < nominal or (low > 0 and high < nominal / (5 if is_typed else 10))
        if nominal > 0 and (like_factors or like_changes):
            raise values.error(
                self.point,
                f": {up[0]:g} and {down[0]:g} would be the yields at ±1σ, but the yield is {self.yields[0]:g}. "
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

    def rebin(self, bins: Rebinning) -> None:
        """Merge bins. A merged bin's factor is the mean of those in it, weighted by their yields."""
        weights = np.abs(self.yields) + 1e-300

        def mean(factor: Array) -> Array:
            return factor if len(factor) == 1 else bins.merged(factor * weights) / bins.merged(weights)

        self.log_normal = {name: (mean(up), 1 / mean(up)) for name, (up, _) in self.log_normal.items()}
        self.asymmetric = {name: (mean(up), mean(down)) for name, (up, down) in self.asymmetric.items()}
        self.shapes = {name: (bins.merged(up), bins.merged(down)) for name, (up, down) in self.shapes.items()}
        self.controls = {name: bins.merged(counts) for name, counts in self.controls.items()}
        self.templates = None if self.templates is None else bins.merged(self.templates)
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
            slope = log(list(binned.values()))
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
