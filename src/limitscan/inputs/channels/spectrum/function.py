"""A background that is a free function, and what it is expected to be before any fit."""

from math import comb

import numpy as np
from numpy.polynomial.polynomial import polyval

from limitscan.config.spectra import AnyFunction, EnvelopeForm, FunctionSettings, SumSettings
from limitscan.errors import InputError, located
from limitscan.inputs.channels.reader import Context
from limitscan.inputs.points.grid import Point
from limitscan.inputs.values import bind_absolute, coordinates_at
from limitscan.model.curves.sums import Term
from limitscan.model.functions import AnyCurve, check_suits, estimate, function_of, refitted
from limitscan.model.reproducible import exp, log, log1p, power
from limitscan.model.rows import cell_edges, quadrature
from limitscan.model.spec import Array, Channel, Function, Model

_CELLS = 200  # over which a function that is given by its parameters is laid out


def _density(given: FunctionSettings, x: Array, low: float, high: float) -> Array:
    """Return the function in its usual parameters, up to a factor."""
    p = given.parameters or ()
    if given.shape == "polynomial":
        return np.asarray(polyval(x, [1, *p]), float)
    if given.shape == "bernstein":
        t, order = (x - low) / (high - low), len(p) - 1
        return sum((c * comb(order, k) * power(t, k) * power(1 - t, order - k) for k, c in enumerate(p)), 0 * x)
    if given.sqrt_s and p:
        exponent = p[0] * log1p(-x / given.sqrt_s) - polyval(log(x / given.sqrt_s), [0, *p[1:]])
    else:
        exponent = np.asarray(polyval(log(x) if given.shape == "power_law" else x, [0, *p]), float)
    return exp(exponent - exponent.max())


def expectation_in(given: AnyFunction, where: str) -> tuple[FunctionSettings | SumSettings, str]:
    """Return the function that says what is expected, if any does, and its key."""
    if not isinstance(given, EnvelopeForm):
        return given, where
    position = next((position for position, part in enumerate(given.parts) if part.yields), 0)
    return given.parts[position], f"{where}.envelope[{position}]"


class FunctionReader:
    """`edges` are those of the channel's histograms, and `has_data` says whether the function can be fitted."""

    def __init__(
        self, name: str, given: AnyFunction, where: str, context: Context, edges: Array | None, *, has_data: bool
    ) -> None:
        self.name, self.given, self.where, self._context, self._edges = name, given, where, context, edges
        self._expected, self._key = expectation_in(given, where)
        self._yields = self._expected.yields and bind_absolute(self._expected.yields, f"{self._key}.yields", context)
        if not (has_data or self._yields):
            raise InputError(
                f"{self._key}: the channel is blinded or scaled, so there are no data to fit the function to. Say what "
                "is expected: yields with a number for each bin, or yields with the total and the function's "
                "parameters."
            )

    def at(self, point: Point) -> Function:
        with located(self.where):
            return function_of(self.name, self.given, coordinates_at(self._context, point))

    def curve(self, point: Point, model: Model, channel: Channel, extent: tuple[float, float] | None) -> AnyCurve:
        """Return the nominal function. A total is that in `extent`: the channel's range, or else all its edges."""
        cells, function, expected = cell_edges(channel), self.at(point), self._expected
        with located(self.where):
            check_suits(function, channel)
            if not self._yields:
                return refitted(model, channel, function)
        yields = self._yields.at(point)
        if yields.min() < 0 or not yields.any():
            raise self._yields.error(point, " must not be negative, nor 0 everywhere.")
        single = expected if isinstance(expected, FunctionSettings) else None
        if self._edges is not None and len(yields) == len(self._edges) - 1 and not (single and single.parameters):
            inside = np.flatnonzero((self._edges[1:] > cells[0]) & (self._edges[:-1] < cells[-1]))
            if len(inside) <= function.order:
                raise self._yields.error(point, f" has {len(inside)} bins in the range: too few for this order.")
            low, high, yields = self._edges[inside], self._edges[inside + 1], yields[inside]
        elif (
            single and extent and len(yields) == 1 and (single.parameters or single.formula or not single.chosen_order)
        ):
            low, high, yields = self._from_parameters(single, point, float(yields[0]), extent, cells)
        else:
            raise self._yields.error(
                point,
                ": give a number for each bin; or the total in the channel's range, with the function's parameters.",
            )
        with located(self.where):
            return estimate(function, low, high, yields)

    def _from_parameters(
        self, given: FunctionSettings, point: Point, total: float, extent: tuple[float, float], cells: Array
    ) -> tuple[Array, Array, Array]:
        """Return the low and high edges of cells, and the events in them."""
        edges = np.concatenate([np.linspace(cells[0], cells[-1], _CELLS + 1), extent])
        across = (
            exp(np.linspace(log(extent[0]), log(extent[1]), _CELLS)) if extent[0] > 0 else np.linspace(*extent, _CELLS)
        )
        edges = np.unique(np.concatenate([edges, across[1:-1]]))
        positions, weights = quadrature(edges[:-1], edges[1:], 8)
        with np.errstate(all="ignore"):
            function = function_of(self.name, given, coordinates_at(self._context, point))
            if function.formula:
                density = Term(self.name, function.formula, dict(function.free)).at(positions)
            else:
                density = _density(given, positions, *extent)
            yields = (density * weights).sum(axis=0)
        centres = (edges[:-1] + edges[1:]) / 2
        yields *= total / yields[(centres > extent[0]) & (centres < extent[1])].sum()
        if not (yields >= 0).all():
            key = "free: these values" if given.formula else "parameters"
            raise InputError(f"{self._key}.{key} make the function negative or undefined in the range.")
        inside = (centres > cells[0]) & (centres < cells[-1]) & (np.diff(edges) > 1e-9 * np.ptp(extent))
        return edges[:-1][inside], edges[1:][inside], yields[inside]
