"""Earlier results, drawn beside a run's own."""

import numpy as np
from matplotlib.axes import Axes

from limitscan.config.figures import View
from limitscan.outputs.figures.drawing.labels import typeset
from limitscan.outputs.run import FinishedRun


def earlier_results(run: FinishedRun, view: View) -> dict[str, np.ndarray]:
    """Return the x and the y of each earlier result that a view shows."""
    earlier = run.presentation.earlier
    return {label: np.array([earlier[label]["x"], earlier[label]["y"]], dtype=float) for label in view.earlier or ()}


def draw_earlier(ax: Axes, run: FinishedRun, view: View) -> None:
    for index, (label, (x, y)) in enumerate(earlier_results(run, view).items()):
        dashes = (0, (1, 1.2, *(4, 1.2) * index))
        ax.plot(x, y, label=typeset(label), color="#008b9b", ls=dashes, lw=2, marker="*" if len(x) == 1 else "")
