"""A sample whose yields are given at every anchor of a grid of nuisance parameters."""

from collections.abc import Callable
from copy import copy
from itertools import product
from math import prod

import numpy as np

from limitscan.config.channels import SampleSettings
from limitscan.config.points import Listing
from limitscan.config.values import AnyValue, ByAxis
from limitscan.errors import InputError
from limitscan.inputs.channels.interpolation import Interpolation, Role, V
from limitscan.inputs.channels.reader import Context
from limitscan.inputs.points.grid import Grid, Point
from limitscan.inputs.values import Bins, Values, bind_absolute
from limitscan.model.spec import Array
from limitscan.words import times


class Anchored(Interpolation):
    """Binds a sample's values. For its `yields` the parameters are further axes, and the result is that at 0."""

    def __init__(self, given: SampleSettings, axis: str | None, context: Context, edges: Array | None) -> None:
        super().__init__(axis, context, edges)
        self._yields: AnyValue = given.yields
        self.anchors = {name: np.array(places) for name, places in given.anchors.items()}
        self._corners = [dict(zip(given.anchors, at, strict=True)) for at in product(*given.anchors.values())]
        self._centre = dict.fromkeys(given.anchors, 0.0)
        self._own = Grid(Listing(tuple(given.anchors), [tuple(f"{x:.15g}" for x in c.values()) for c in self._corners]))
        grid = copy(context.grid)
        grid.axes, grid.points = grid.axes | self._own.axes, [point | self._centre for point in grid.points]
        self._by_anchor = Interpolation(axis, context.on(grid), edges)

    def bind(self, binder: Callable[[V, str, Context], Values], value: V, where: str, role: Role) -> Values:
        if value is not self._yields:
            return super().bind(binder, value, where, role)
        for name in self.anchors.keys() & self._context.grid.axes.keys():
            raise InputError(f"{where}: {name} is both an axis and a parameter under anchors. Rename one.")
        if isinstance(value, ByAxis) and len(self.anchors) == 1:
            every = bind_absolute(value, where, self._context.on(self._own))
        else:
            every = self._by_anchor.bind(lambda *given: self._unstacked(binder(*given)), value, where, role)
        axes, bins = tuple(axis for axis in every.axes if axis not in self.anchors), every.bins
        nominal = Values(every.where, self._context.grid, axes, lambda point: every.find({**point, **self._centre}))
        nominal.bins = bins and (lambda point: bins({**point, **self._centre}))
        if self._nominal is None:
            self._nominal, self._every = nominal, every
        return nominal

    def _unstacked(self, given: Values) -> Values:
        """Return values by anchor. Those that do not name the parameters have them as their first dimensions."""
        names, lengths = tuple(self.anchors), tuple(map(len, self.anchors.values()))
        if not (missing := [name for name in names if name not in given.axes]):
            return given
        if len(missing) < len(names):
            raise InputError(f"{given.where} does not depend on {missing[0]}. Give it at every anchor of the grid.")

        def find(point: Point) -> Array | None:
            if (numbers := given.find(point)) is None:
                return None
            shape = layout.shape if given.bins and (layout := given.bins(point)) else numbers.shape
            if shape[: len(names)] != lengths:
                raise given.error(
                    point,
                    f" has the shape {times(shape)}, but the anchors of {' and '.join(names)} need {times(lengths)} "
                    "and then the bins. Reshape it, or name the parameters as columns or in braces.",
                )
            index = np.ravel_multi_index(
                [int(at.searchsorted(point[name])) for name, at in self.anchors.items()], lengths
            )
            return numbers.reshape(prod(lengths), -1)[index]

        def bins(point: Point) -> Bins | None:
            layout = given.bins(point) if given.bins else None
            return layout and Bins(layout.shape[len(names) :], layout.edges[len(names) :])

        return Values(given.where, given.grid, (*given.axes, *names), find, bins=given.bins and bins)

    def templates(self, point: Point) -> Array:
        """Return the yields by each parameter's anchor, and then by bin."""
        found = []
        for place in ({**point, **corner} for corner in self._corners):
            if (numbers := self._every.find(place)) is None:
                hole = self._every.grid.describe(place, self._every.axes)
                raise InputError(f"{self._every.where} has nothing for {hole}. Give every anchor, or list fewer.")
            found.append(numbers)
            if len(numbers) != len(found[0]):
                raise self._every.error(place, f" has {len(numbers)} bins, but {len(found[0])} at the first anchor.")
        return np.reshape(found, (*map(len, self.anchors.values()), -1))
