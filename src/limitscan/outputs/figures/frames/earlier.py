"""Earlier results, drawn beside a run's own."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from limitscan.config.figures import View
from limitscan.outputs.figures.drawing.labels import typeset
from limitscan.outputs.figures.drawing.layout import BACKDROP
from limitscan.outputs.figures.drawing.style import EARLIER_COLOURS
from limitscan.outputs.run import FinishedRun


def earlier_results(run: FinishedRun, view: View) -> dict[str, np.ndarray]:
    """Return the x, the y and any upper y of each earlier result that a view shows."""
    return {label: np.array(list(run.presentation.earlier[label].values()), float) for label in view.earlier or ()}


def draw_earlier(ax: Axes, run: FinishedRun, view: View) -> None:
    for index, (label, (x, y, *y_high)) in enumerate(earlier_results(run, view).items()):
        style: dict[str, Any] = {"label": typeset(label), "color": EARLIER_COLOURS[index % len(EARLIER_COLOURS)]}
        area: dict[str, Any] = style | {"alpha": 0.25, "lw": 0, "zorder": 0.6}
        fill = given.fill if (given := run.settings.earlier.get(label)) else None
        if y_high:
            ax.fill_between(x, y, y_high[0], **area)
            continue
        if fill == "inside":
            ax.fill(x, y, **area)
        elif fill:
            # It reaches beyond any frame that the legend could ask for, and the legend may stand on it.
            scale, (bottom, top) = ax.yaxis.get_transform(), ax.get_ylim()
            low, high = scale.transform(np.array([bottom, top]))
            edge = scale.inverted().transform(np.array([high + 2 * (high - low) if fill == "above" else low]))
            ax.fill_between(x, y, edge[0], gid=BACKDROP, **area).set_alpha(0.12)
        dashes = (0, (1, 1.2, *(4, 1.2) * (index % 4)))
        ax.plot(x, y, ls=dashes, lw=1.2 if fill else 2, marker="*" if len(x) == 1 else "", **style)
