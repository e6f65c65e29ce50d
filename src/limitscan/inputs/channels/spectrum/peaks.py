"""A sample that is a line shape, with uncertainties on its yield, position and width."""

from math import hypot, pi, sqrt
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from limitscan.config.channels import SampleSettings
from limitscan.config.spectra import PeakSettings
from limitscan.config.uncertainties import AnyUncertainty, Control, Sigma, UpDown
from limitscan.config.values import AnyValue
from limitscan.errors import InputError, located
from limitscan.inputs.channels.counts.effects import UNIT_GAUSSIAN
from limitscan.inputs.channels.counts.samples import Part, SampleReader
from limitscan.inputs.channels.counts.uncertainties import BoundUncertainty, bind_uncertainty
from limitscan.inputs.channels.interpolation import Interpolation, interpolated_axis
from limitscan.inputs.channels.reader import Context
from limitscan.inputs.channels.spectrum.line_shapes import crystal_ball, formula_peak
from limitscan.inputs.channels.spectrum.nodes import Outline
from limitscan.inputs.points.grid import Point
from limitscan.inputs.values import Values, bind, coordinates_at
from limitscan.model.expressions import program
from limitscan.model.formula import Expression, as_formula, evaluate
from limitscan.model.functions import free_parameters, parse_in_x
from limitscan.model.programs import run
from limitscan.model.reproducible import erf, exp, log, tanh
from limitscan.model.rows import with_shape
from limitscan.model.spec import Formula, Model, Parameter, Peak, Sample

_NO_TAIL = (30.0, 2.0)  # a tail that starts where the Gaussian has vanished
_STEEPNESS = 2.0  # of the change from one side of an asymmetric uncertainty to the other
_FREE = Parameter(1.0, 0.02, 50.0, step=0.2)  # a factor on a tail's alpha, or on its n - 1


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


class Line(NamedTuple):
    """A peak at one point, as a sample of one row. With `tails` or a `formula`, its `Peak` stands in for a program."""

    part: Part
    formulas: dict[str, Formula]
    outline: Outline
    tails: tuple[Expression, ...] = ()
    formula: Expression | None = None

    def completed(self, model: Model, extent: tuple[float, float], where: str) -> Model:
        """Return the model with that program in place of the peak, once it lies on the channel's rows."""
        if not self.tails and self.formula is None:
            return model
        values = {name: parameter.init for name, parameter in self.part.parameters.items()}
        values |= {name: evaluate(formula, values) for name, formula in self.formulas.items()}

        def replaced(sample: Sample) -> Sample:
            peak = sample.peak
            if not peak or peak.position not in self.formulas:
                return sample
            if self.formula is None:
                node = crystal_ball(peak, self.tails)
            else:
                node = formula_peak(peak, self.formula, self.outline, extent)
            nominal = run(program(node), values)
            if not (np.isfinite(nominal) & (nominal > -1e-12)).all():
                raise InputError(f"{where}.formula is negative or undefined in the range, or 0 all over it.")
            shaped = with_shape(sample, node, nominal)
            return replace(shaped, yields=shaped.yields * sample.yields)

        (channel,) = model.channels
        return replace(model, channels=(replace(channel, samples=tuple(map(replaced, channel.samples))),))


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
        self._context = context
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
        self._on_tails = [
            self._bind_all(forms, f"{key}.{name}_uncertainties", may_be_free=True)
            for key, tail in (("low_tail", given.low_tail), ("high_tail", given.high_tail))
            for name, forms in (
                ("alpha", tail.alpha_uncertainties if tail else {}),
                ("n", tail.n_uncertainties if tail else {}),
            )
        ]
        self._scale = self._bind_all(given.scale_uncertainties, "scale_uncertainties")
        self._resolution = self._bind_all(given.resolution_uncertainties, "resolution_uncertainties")

    def _bind(self, value: AnyValue, key: str) -> Values:
        return self._values.bind(bind, value, f"{self.where}.{key}", "plain")

    def _bind_all(
        self, forms: dict[str, AnyUncertainty], key: str, *, may_be_free: bool = False
    ) -> dict[str, BoundUncertainty]:
        for name, form in forms.items():
            self._context.check_spelling(name, self.where)
            if (form == "free" and not may_be_free) or isinstance(form, Control):
                raise InputError(f"{self.where}.{key}.{name}: write 1%, {{up: +2%, down: -1%}} or {{sigma: 0.5}}.")
        return {n: bind_uncertainty(f, f"{self.where}.{key}.{n}", self._values, "plain") for n, f in forms.items()}

    def has(self, point: Point) -> bool:
        return all(v.find(point) is not None for v in (self.yields, self._position, self._width) if v)

    def at(self, point: Point) -> Line:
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
        used = [(name, UNIT_GAUSSIAN) for name in (*shifts, *spreads)] + [*free_parameters(self.given.free).items()]
        used += [(n, _FREE if u.form == "free" else UNIT_GAUSSIAN) for own in self._on_tails for n, u in own.items()]
        parameters = dict(part.parameters)
        for name, parameter in used:
            if parameters.setdefault(name, parameter) != parameter:
                raise InputError(
                    f"{self.where}: {name} is of two kinds. One name is one parameter: rename one of them."
                )
        part = part._replace(samples=[replace(part.samples[0], peak=peak)], parameters=parameters)
        shift, spread = (hypot(*(max(map(abs, f)) for f in logs.values())) for logs in (shifts, spreads))
        detail = width * float(exp(-2 * spread)) / (3 if shape == "breit_wigner" else 1)
        line = Line(part, formulas, Outline(position, detail, abs(position) * shift + width * spread))
        if any(self._on_tails):
            return line._replace(tails=tuple(self._tail(point, index, constants[index]) for index in range(4)))
        if self.given.formula is None:
            return line
        known: dict[str, Expression] = {"position": peak.position, "width": peak.width}
        known = {**coordinates_at(self._context, point), **known}
        with located(self.where):
            formula = parse_in_x(self.given.formula, self.given.free, known)
        return line._replace(formula=formula, outline=line.outline._replace(detail=detail / 2))

    def _tail(self, point: Point, index: int, nominal: float) -> Expression:
        """Return alpha or n. What varies is its distance from its least value, 0 or 1, so it stays above that."""
        least, logs, factors = float(index % 2), {}, []
        for name, uncertainty in self._on_tails[index].items():
            if uncertainty.form == "free":
                factors.append(name)
                continue
            up, down = (nominal * float(exp(side)) - least for side in _log_factors(uncertainty, point, nominal))
            if min(up, down) <= 0:
                raise uncertainty.values[0].error(point, f" takes n = {nominal:g} to 1 or below. Make it smaller.")
            logs[name] = float(log(up / (nominal - least))), float(log(down / (nominal - least)))
        distance = _varied(nominal - least, logs)
        for name in factors:
            distance = Formula("mul", (distance, name))
        return Formula("add", (least, distance))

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
            return "gaussian" if self.given.formula else self.given.shape, ()
        tails = []
        for tail in self._tails:
            alpha, n = (tail[0].one(point), tail[1].one(point)) if tail else _NO_TAIL
            if tail and alpha <= 0:
                raise tail[0].error(point, " must be above 0. A tail on the high side is a high_tail.")
            if tail and n <= 1:
                raise tail[1].error(point, " must be above 1, or the tail has no finite area.")
            tails.append((alpha, n))
        return "crystal_ball", crystal_ball_constants(*tails)
