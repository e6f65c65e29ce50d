"""What the figures of a single point share."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from limitscan.outputs.figures.drawing.labels import caption_of, title_of
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.findings import Findings
from limitscan.outputs.results import Results

_Kind = TypeVar("_Kind", bound=Results)


def point_plots(
    findings: Findings,
    among: list[_Kind],
    name: str,
    caption: str,
    draw: Callable[[_Kind, int, pd.DataFrame, Axes], None],
    *,
    table: str,
    calculator: str | None = None,
    least_rows: int = 2,
) -> Iterator[Plot]:
    """Yield a plot for each chosen point that has enough rows in `table`."""
    for results, point in findings.chosen_points(among, calculator):
        rows = results.details(table, point)
        if len(rows) >= least_rows:
            coordinates = findings.run.coordinates(point)
            yield Plot(
                name=f"{name}_{findings.run.file_name(coordinates)}_{results.combination}_{results.method}",
                caption=caption_of(results, coordinates, caption),
                title=title_of(results, coordinates, *map(str, results.rows.filter(["calculator"]).iloc[point])),
                draw=partial(draw, results, point, rows),
            )


def steps(low: np.ndarray, high: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the outline of a histogram whose rising bins need not touch."""
    zeros = np.zeros(len(low))
    x, y = np.column_stack([low, low, high, high]), np.column_stack([zeros, heights, heights, zeros])
    touches = np.isclose(low[1:], high[:-1], rtol=1e-9, atol=0)
    y[1:, 0] = y[:-1, 3] = np.where(touches, heights[:-1], 0)
    return x.ravel(), y.ravel()
