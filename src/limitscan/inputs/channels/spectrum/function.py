"""A background that is a free function, and what it is expected to be before any fit."""

from math import comb

import numpy as np
from numpy.polynomial.polynomial import polyval

from limitscan.config.spectra import FunctionSettings
from limitscan.errors import InputError, located
from limitscan.inputs.channels.reader import Context
from limitscan.inputs.points.grid import Point
from limitscan.inputs.values import bind_absolute
from limitscan.model.functions import Curve, check_suits, estimate, refitted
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


class FunctionReader:
    """`edges` are those of the channel's histograms, and `has_data` says whether the function can be fitted."""

    def __init__(
        self, name: str, given: FunctionSettings, where: str, context: Context, edges: Array | None, *, has_data: bool
    ) -> None:
        self.given, self.where, self._edges = given, where, edges
        self.function = Function(name, given.shape, given.chosen_order, given.sqrt_s)
        self._yields = given.yields and bind_absolute(given.yields, f"{where}.yields", context)
        if not (has_data or self._yields):
            raise InputError(
                f"{where}: the channel is blinded or scaled, so there are no data to fit the function to. Say what is "
                "expected: yields with a number for each bin, or yields with the total and the function's parameters."
            )

    def curve(self, point: Point, model: Model, channel: Channel, extent: tuple[float, float] | None) -> Curve:
        """Return the nominal function. A total is that in `extent`: the channel's range, or else all its edges."""
        cells = cell_edges(channel)
        with located(self.where):
            check_suits(self.function, channel)
        if not self._yields:
            return refitted(model, channel, self.function)
        yields = self._yields.at(point)
        if yields.min() < 0 or not yields.any():
            raise self._yields.error(point, " must not be negative, nor 0 everywhere.")
        if self._edges is not None and len(yields) == len(self._edges) - 1 and self.given.parameters is None:
            inside = np.flatnonzero((self._edges[1:] > cells[0]) & (self._edges[:-1] < cells[-1]))
            if len(inside) <= self.function.order:
                raise self._yields.error(point, f" has {len(inside)} bins in the range: too few for this order.")
            return estimate(self.function, self._edges[inside], self._edges[inside + 1], yields[inside])
        if len(yields) > 1 or (self.given.parameters is None and self.function.order) or extent is None:
            raise self._yields.error(
                point,
                ": give a number for each bin; or the total in the channel's range, with the function's parameters.",
            )
        return self._from_parameters(float(yields[0]), extent, cells)

    def _from_parameters(self, total: float, extent: tuple[float, float], cells: Array) -> Curve:
        edges = np.concatenate([np.linspace(cells[0], cells[-1], _CELLS + 1), extent])
        across = (
            exp(np.linspace(log(extent[0]), log(extent[1]), _CELLS)) if extent[0] > 0 else np.linspace(*extent, _CELLS)
        )
        edges = np.unique(np.concatenate([edges, across[1:-1]]))
        positions, weights = quadrature(edges[:-1], edges[1:], 8)
        with np.errstate(all="ignore"):
            yields = (_density(self.given, positions, *extent) * weights).sum(axis=0)
        centres = (edges[:-1] + edges[1:]) / 2
        yields *= total / yields[(centres > extent[0]) & (centres < extent[1])].sum()
        if not (yields >= 0).all():
            raise InputError(f"{self.where}.parameters make the function negative or undefined in the range.")
        inside = (centres > cells[0]) & (centres < cells[-1]) & (np.diff(edges) > 1e-9 * np.ptp(extent))
        return estimate(self.function, edges[:-1][inside], edges[1:][inside], yields[inside])
