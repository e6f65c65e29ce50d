"""Everything that the figures and documents say of a run, worked out once."""

from collections.abc import Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np

from limitscan.config.figures import View
from limitscan.outputs.exclusions.theories import Exclusion
from limitscan.outputs.limits import Limits
from limitscan.outputs.results import Results
from limitscan.outputs.run import FinishedRun
from limitscan.outputs.slices import Slice, default_views, slices_of

_Kind = TypeVar("_Kind", bound=Results)

_FEW_PANELS = 6  # slices times combinations. A default view with more shows the main combination alone


class Findings:
    def __init__(self, run: FinishedRun) -> None:
        self.run = run
        self.limits = Limits.read(run, "limits")
        self._slices: dict[str, list[Slice]] = {}
        self._exclusions: dict[tuple[object, ...], list[Exclusion]] = {}
        self.views = list(self._default_views() if run.settings.views is None else run.settings.views)
        self._show_earlier_results()

    def _default_views(self) -> Iterator[View]:
        for view in default_views(self.run):
            panels = len(self.drawn_slices(view)) * len(self.run.presentation.combinations)
            is_crowded = panels > _FEW_PANELS and view.overlay != "combination"
            yield view.model_copy(update={"combination": self.main_combination}) if is_crowded else view

    @cached_property
    def main_combination(self) -> str:
        if self.limits:
            return self.limits[0].combination
        others = (
            one for table in ("discovery", "two_hypotheses", "diagnostics") for one in Results.read(self.run, table)
        )
        return next((one.combination for one in others), self.run.presentation.combinations[-1])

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
        if view.slices == "all" or len(slices) <= view.slices:
            return slices
        return [slices[round(index)] for index in np.linspace(0, len(slices) - 1, view.slices)]

    def panels(self, among: list[_Kind], *, planes: bool) -> Iterator[tuple[Slice, _Kind]]:
        """Yield what gets a figure of its own, in the views with two axes or in those with one."""
        for view in self.views:
            if view.overlay is None and (view.y is not None) == planes:
                for part in self.drawn_slices(view):
                    yield from ((part, results) for results in shown_in(part, among))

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
        """The ranges in every line of every view, and the contours of those planes that are drawn."""
        found = (
            exclusion
            for view in self.views or self._default_views()
            for limits in self.limits
            for part in (self.slices(view) if view.y is None else self.drawn_slices(view))
            if view.y is None or shown_in(part, [limits])
            for exclusion in self.exclusions_in(part, limits)
        )
        return list(dict.fromkeys(found))

    def chosen_points(self, among: list[_Kind], calculator: str | None = None) -> Iterator[tuple[_Kind, int]]:
        """Yield the results of the main combination that get figures of their own, by one `calculator` or by any.

        They are those at `figures.points`, and by default only one.
        """
        for results in among:
            usable = results.answered & (results.combination == among[0].combination)
            if calculator:
                usable &= results.rows["calculator"].to_numpy(dtype=object) == calculator
            if self.run.settings.points is not None:
                yield from ((results, point) for point in self.run.wanted_points() if usable[point])
            elif usable.any():
                yield results, results.most_telling(np.flatnonzero(usable))
                return


def shown_in(part: Slice, among: list[_Kind]) -> list[_Kind]:
    """Return the results that have points in a slice, unless its view asks for others."""
    return [
        results
        for results in among
        if part.view.combination in (None, results.combination)
        and part.view.method in (None, results.method)
        and results.present[part.points].any()
    ]
