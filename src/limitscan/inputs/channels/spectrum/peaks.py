"""A sample that is a line shape, with uncertainties on its yield, position and width."""

from math import hypot, pi, sqrt
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from limitscan.config.channels import SampleSettings
from limitscan.config.spectra import PeakSettings
from limitscan.config.uncertainties import AnyUncertainty, Control, Sigma, UpDown
from limitscan.config.values import AnyValue
from limitscan.errors import InputError
from limitscan.inputs.channels.counts.effects import UNIT_GAUSSIAN
from limitscan.inputs.channels.counts.samples import Part, SampleReader
from limitscan.inputs.channels.counts.uncertainties import BoundUncertainty, bind_uncertainty
from limitscan.inputs.channels.interpolation import Interpolation, interpolated_axis
from limitscan.inputs.channels.reader import Context
from limitscan.inputs.points.grid import Point
from limitscan.inputs.values import Values, bind
from limitscan.model.formula import as_formula
from limitscan.model.reproducible import erf, exp, log, tanh
from limitscan.model.spec import Formula, Peak

_NO_TAIL = (30.0, 2.0)  # a tail that starts where the Gaussian has vanished
_STEEPNESS = 2.0  # of the change from one side of an asymmetric uncertainty to the other


class Outline(NamedTuple):
    """Where a peak is, for placing windows and nodes: its finest detail, and how far it may move, at 1σ."""

    position: float
    detail: float
    movement: float


def crystal_ball_constants(low: tuple[float, float], high: tuple[float, float]) -> tuple[float, ...]:
    """Return the constants of the kernel's Crystal Ball, from alpha and n of each tail."""
    below, above = (
        sqrt(pi / 2) * erf(alpha / sqrt(2)) + n / alpha / (n - 1) * exp(-alpha * alpha / 2) for alpha, n in (low, high)
    )
    return (*low, *high, float(below), float(below + above))


def _log_factors(uncertainty: BoundUncertainty, point: Point, nominal: float) -> tuple[float, float]:
    """Return the logarithms of the factors at +1σ and -1σ."""
    sizes = [values.one(point) for values in uncertainty.values]
    if isinstance(uncertainty.form, Sigma) and not uncertainty.values[0].percent:
        sizes = [sizes[0] / nominal, -sizes[0] / nominal] if nominal else [-1.0]
    elif isinstance(uncertainty.form, UpDown) and not uncertainty.values[0].percent:
        sizes = [size / nominal - 1 for size in sizes] if nominal else [-1.0]
    if min(sizes) <= -1:
        raise uncertainty.values[0].error(point, f" takes the value {nominal:g} to 0 or beyond. Give a percentage.")
    logs = [float(log(1 + size)) for size in sizes]
    return logs[0], logs[1] if len(logs) > 1 else -logs[0]


def _varied(nominal: float, logs: dict[str, tuple[float, float]]) -> Formula:
    """Return nominal * exp(sum of x * (slope + bend * tanh(2x))), which has the given factors at x = ±1."""
    exponent: Formula | None = None
    for name, (up, down) in logs.items():
        slope: Formula | float = (up - down) / 2
        if up + down:
            side = Formula("tanh", (Formula("mul", (_STEEPNESS, name)),))
            slope = Formula("add", (slope, Formula("mul", ((up + down) / 2 / tanh(_STEEPNESS), side))))
        term = Formula("mul", (slope, name))
        exponent = Formula("add", (exponent, term)) if exponent else term
    return Formula("mul", (nominal, Formula("exp", (exponent,)))) if exponent else as_formula(nominal)


class PeakReader:
    """Builds a peak as a sample of one row, which the channel then lays over its own rows."""

    def __init__(
        self,
        name: str,
        given: PeakSettings,
        where: str,
        context: Context,
        scale: Values | None,
        *,
        strength: str | None,
    ) -> None:
        self.given, self.where = given, where
        self._label = where.removeprefix("channels.")
        total = SampleSettings.model_construct(
            yields=given.yields, uncertainties=given.uncertainties, interpolate=given.interpolate
        )
        self._total = SampleReader(name, total, where, context, scale, strength=strength)
        self.yields = self._total.yields
        self._values = Interpolation(interpolated_axis(given.interpolate, where, context), context)
        self._axis = context.grid.mass_axis
        if given.position is None and (self._axis is None or strength is None):
            raise InputError(f"{where}.position is missing. Give a number, or a formula such as {{formula: m1 - m2}}.")
        self._position = given.position and self._bind(given.position, "position")
        if self._position and self._position.percent:
            raise InputError(f"{where}.position cannot be a percentage. Give a plain number.")
        self._width = self._bind(given.width, "width")
        self._natural_width = given.natural_width and self._bind(given.natural_width, "natural_width")
        self._tails = [
            tail and (self._bind(tail.alpha, f"{key}.alpha"), self._bind(tail.n, f"{key}.n"))
            for key, tail in (("low_tail", given.low_tail), ("high_tail", given.high_tail))
        ]
        for uncertainty in (*given.scale_uncertainties, *given.resolution_uncertainties):
            context.check_spelling(uncertainty, where)
        self._scale = self._bind_all(given.scale_uncertainties, "scale_uncertainties")
        self._resolution = self._bind_all(given.resolution_uncertainties, "resolution_uncertainties")

    def _bind(self, value: AnyValue, key: str) -> Values:
        return self._values.bind(bind, value, f"{self.where}.{key}", "plain")

    def _bind_all(self, forms: dict[str, AnyUncertainty], key: str) -> dict[str, BoundUncertainty]:
        for name, form in forms.items():
            if form == "free" or isinstance(form, Control):
                raise InputError(f"{self.where}.{key}.{name}: write 1%, {{up: +2%, down: -1%}} or {{sigma: 0.5}}.")
        return {n: bind_uncertainty(f, f"{self.where}.{key}.{n}", self._values, "plain") for n, f in forms.items()}

    def has(self, point: Point) -> bool:
        return all(v.find(point) is not None for v in (self.yields, self._position, self._width) if v)

    def at(self, point: Point) -> tuple[Part, dict[str, Formula], Outline]:
        self.yields.one(point)
        part = self._total.at(point)
        if part.samples[0].morphs:
            raise InputError(f"{self.where}.uncertainties: give those of a {self.given.shape}'s yield as percentages.")
        position = self._position.one(point) if self._position else float(point[self._axis or ""])
        width = self._length(self._width, point, position)
        shape, constants = self._shape(point, position)
        shifts = {name: _log_factors(u, point, position) for name, u in self._scale.items()}
        spreads = {name: _log_factors(u, point, width) for name, u in self._resolution.items()}
        formulas = {
            f"position@{self._label}": _varied(position, shifts),
            f"width@{self._label}": _varied(width, spreads),
        }
        peak = Peak(shape, *formulas, constants, np.zeros(1), np.zeros(1))  # type: ignore[call-arg, arg-type]
        parameters = dict.fromkeys((*shifts, *spreads), UNIT_GAUSSIAN)
        for name in parameters.keys() & part.parameters.keys():
            if part.parameters[name] != UNIT_GAUSSIAN:
                raise InputError(
                    f"{self.where}: {name} is of two kinds. One name is one parameter: rename one of them."
                )
        part = part._replace(samples=[replace(part.samples[0], peak=peak)], parameters=part.parameters | parameters)
        shift, spread = (hypot(*(max(map(abs, f)) for f in logs.values())) for logs in (shifts, spreads))
        detail = width * float(exp(-2 * spread)) / (3 if shape == "breit_wigner" else 1)
        return part, formulas, Outline(position, detail, abs(position) * shift + width * spread)

    def _length(self, values: Values, point: Point, position: float, *, may_be_zero: bool = False) -> float:
        """Return a width, which may be a percentage of the position."""
        length = values.one(point) * (abs(position) if values.percent else 1.0)
        if length < 0 or not (length or may_be_zero):
            raise values.error(point, f" is {length:g}, but must be above 0.")
        return length

    def _shape(self, point: Point, position: float) -> tuple[str, tuple[float, ...]]:
        if self._natural_width:
            natural = self._length(self._natural_width, point, position, may_be_zero=True)
            return ("voigt", (natural,)) if natural else ("gaussian", ())
        if self.given.shape != "crystal_ball":
            return self.given.shape, ()
        tails = []
        for tail in self._tails:
            alpha, n = (tail[0].one(point), tail[1].one(point)) if tail else _NO_TAIL
            if tail and alpha <= 0:
                raise tail[0].error(point, " must be above 0. A tail on the high side is a high_tail.")
            if tail and n <= 1:
                raise tail[1].error(point, " must be above 1, or the tail has no finite area.")
            tails.append((alpha, n))
        return "crystal_ball", crystal_ball_constants(*tails)
