"""What figures of limits along one axis share: the view's unit, the expected bands and the theories."""

from typing import Any

import numpy as np

from limitscan.outputs.figures.drawing.labels import band_styles, theory_label
from limitscan.outputs.figures.drawing.layout import end_at_one
from limitscan.outputs.figures.drawing.style import THEORY_COLOURS, THEORY_DASHES
from limitscan.outputs.figures.frames.earlier import earlier_results
from limitscan.outputs.figures.frames.line_frame import LineFrame
from limitscan.outputs.limits import Limits, switch_of

_LOWEST_CLS = 1e-6
_NEAR = 5  # μ = 1 is left out of a figure whose curves all miss it by more than this factor


def _may_be_a_unit(limits: Limits) -> bool:
    """Return whether μ = 1 may be no theory at all but, say, one event: the config does not say what it is."""
    presentation = limits.run.presentation
    return not (presentation.quantity or presentation.theories or limits.tests_only)


class LimitFrame(LineFrame):
    """Axes that show limits along x, in the view's unit."""

    _shows_theories = True

    def shown(self, limits: Limits, mu: np.ndarray) -> np.ndarray:
        return mu if self.view.limits_in == "mu" else limits.in_quantity(mu)

    def values(self, limits: Limits, curve: str) -> np.ndarray:
        return self.shown(limits, limits.values(curve))

    def line(self, limits: Limits, curve: str) -> np.ndarray:
        """Do as `values`, with nothing where there is no limit: a quantity that falls with μ would be 0 there."""
        return np.where(np.isinf(limits.values(curve)), np.nan, self.values(limits, curve))

    def shows(self, curve: str) -> bool:
        return switch_of(curve) not in self.run.settings.hide

    def between(self, points: np.ndarray, one: np.ndarray, other: np.ndarray, **style: Any) -> None:
        """Draw a band between two curves, whichever is the lower."""
        self.band(points, np.minimum(one, other), np.maximum(one, other), **style)

    def fit(self, limits: Limits, points: np.ndarray, values: list[np.ndarray]) -> None:
        """Set the y range to show `values`, earlier results, and of each theory at least the nearest part."""
        (left, right), earlier = self.ax.get_xlim(), earlier_results(self.run, self.view).values()
        in_sight = (
            rows[1:, (left <= rows[0]) & (rows[0] <= right)] if self.is_continuous else rows[1:] for rows in earlier
        )
        shown = np.concatenate([np.empty(0), *values, *map(np.ravel, in_sight)])
        positive = shown[np.isfinite(shown) & (shown > 0)]
        nearest = []
        for theory in self.theory_values(limits) if self.shows("theories") else ():
            heights = theory[points][theory[points] > 0]
            if len(heights) and len(positive):
                nearest += [min(heights.max(), positive.min()), max(heights.min(), positive.max())]
        if nearest and _may_be_a_unit(limits) and not positive.min() / _NEAR < 1 < positive.max() * _NEAR:
            nearest, self._shows_theories = [], False
        self.set_y_range([shown, np.array(nearest)], floor=_LOWEST_CLS if limits.tests_only else 0)
        if limits.tests_only and not self.view.y_range:
            end_at_one(self.ax)

    def theory_values(self, limits: Limits) -> list[np.ndarray]:
        if limits.tests_only:
            return [np.full(len(self.x), 1 - limits.cl)]
        return [self.shown(limits, prediction.mu) for prediction in limits.predictions.values()]

    def expected_bands(self, limits: Limits, points: np.ndarray) -> None:
        for band, style in band_styles(limits).items():
            low, high = (self.values(limits, f"expected_{side}{band}") for side in "mp")
            if self.shows(f"expected_m{band}") and np.isfinite(limits.values(f"expected_m{band}")[points]).any():
                self.between(points, low, high, **style)

    def theories(self, limits: Limits, points: np.ndarray) -> None:
        if not (self._shows_theories or self.view.y_range) or not self.shows("theories"):
            return
        for index, (name, values) in enumerate(zip(limits.predictions, self.theory_values(limits), strict=True)):
            label = f"Excluded below {1 - limits.cl:.6g}" if limits.tests_only else theory_label(self.run, name)
            style = {"label": label, "color": THEORY_COLOURS[index % len(THEORY_COLOURS)]}
            if band := limits.predictions[name].band:
                low, high = (self.shown(limits, end) for end in band)
                self.between(points, low, high, alpha=0.3, lw=0, zorder=1.5, **style)
            self.curve(points, values, ls=THEORY_DASHES[index % len(THEORY_DASHES)], lw=1.4, zorder=1.8, **style)
