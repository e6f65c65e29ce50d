"""Everything that the figures and documents say of a run, worked out once."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from limitscan.config.figures import View, matching_points
from limitscan.outputs.exclusions import Exclusion
from limitscan.outputs.limits import Limits, read_limits
from limitscan.outputs.run import FinishedRun
from limitscan.outputs.slices import Slice, default_views, slices_of

MOST_SLICES_DRAWN = 12  # of one view; `where` picks any other


class Findings:
    def __init__(self, run: FinishedRun) -> None:
        self.run = run
        self.limits = read_limits(run)
        self.discoveries, self.hypotheses = read_limits(run, "discovery"), read_limits(run, "two_hypotheses")
        self.views = list(default_views(run) if run.settings.views is None else run.settings.views)
        self._show_earlier_results()
        self._slices: dict[str, list[Slice]] = {}
        self._exclusions: dict[tuple[object, ...], list[Exclusion]] = {}

    def _show_earlier_results(self) -> None:
        """Put all earlier results in the first view, unless a view says where they go."""
        if self.views and all(view.earlier is None for view in self.views):
            self.views[0] = self.views[0].model_copy(update={"earlier": tuple(self.run.presentation.earlier)})

    def slices(self, view: View) -> list[Slice]:
        key = view.model_dump_json()
        if key not in self._slices:
            self._slices[key] = slices_of(self.run, view)
        return self._slices[key]

    def drawn_slices(self, view: View) -> list[Slice]:
        """Return the slices of a view that get a figure: of very many, some evenly spread."""
        slices = self.slices(view)
        spread = np.linspace(0, len(slices) - 1, min(len(slices), MOST_SLICES_DRAWN))
        return [slices[round(index)] for index in spread]

    def limits_in(self, view: View, among: list[Limits] | None = None) -> list[Limits]:
        return [
            limits
            for limits in (self.limits if among is None else among)
            if view.combination in (None, limits.combination) and view.method in (None, limits.method)
        ]

    def panels(self, *, planes: bool, among: list[Limits] | None = None) -> Iterator[tuple[Slice, Limits]]:
        """Yield what gets a figure of its own, in the views with two axes or in those with one."""
        for view in self.views:
            if view.overlay is None and (view.y is not None) == planes:
                for part in self.drawn_slices(view):
                    shown = self.limits_in(view, among)
                    yield from ((part, limits) for limits in shown if limits.present[part.points].any())

    def exclusions_in(self, part: Slice, limits: Limits) -> list[Exclusion]:
        """Return the exclusion of each theory. Views that differ only in looks share them."""
        view = part.view
        scales = [part.is_log(name) for name in view.drawn] if part.is_numeric else []
        key = (*view.drawn, *scales, part.points.tobytes(), limits)
        if key not in self._exclusions:
            self._exclusions[key] = [Exclusion(part, limits, theory) for theory in limits.predictions]
        return self._exclusions[key]

    @cached_property
    def exclusions(self) -> list[Exclusion]:
        """The exclusions in every slice of every view."""
        found = (
            exclusion
            for view in self.views or default_views(self.run)
            for limits in self.limits
            for part in self.slices(view)
            for exclusion in self.exclusions_in(part, limits)
        )
        return list(dict.fromkeys(found))

    def chosen_points(
        self, calculator: str | None = None, among: list[Limits] | None = None
    ) -> Iterator[tuple[Limits, int]]:
        """Yield the results of the main combination that get figures of their own, by one `calculator` or by any.

        They are those at `figures.points`; by default only one, at the edge of the expected exclusion.
        """
        wanted = self.run.settings.points
        among = self.limits if among is None else among
        for limits in among:
            usable = limits.present & ~limits.failed & (limits.combination == among[0].combination)
            if calculator:
                usable &= limits.rows["calculator"].to_numpy(dtype=object) == calculator
            if wanted is not None:
                points = (point for one in wanted for point in matching_points(one, self.run.presentation.points))
                yield from ((limits, point) for point in dict.fromkeys(points) if usable[point])
            elif usable.any():
                yield limits, _at_edge_of_reach(limits, np.flatnonzero(usable))
                return


def _at_edge_of_reach(limits: Limits, points: np.ndarray) -> int:
    for prediction in limits.predictions.values():
        distance = np.abs(limits.margin("expected", prediction.mu)[points])
        if np.isfinite(distance).any():
            return int(points[np.nanargmin(distance)])
    return int(points[len(points) // 2])
