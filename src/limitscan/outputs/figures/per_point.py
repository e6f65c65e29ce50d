"""What the figures of a single point share."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from limitscan.outputs.figures.labels import caption_of, title_of
from limitscan.outputs.figures.plot import Plot
from limitscan.outputs.findings import Findings
from limitscan.outputs.limits import Limits
from limitscan.outputs.text import number


def point_plots(
    findings: Findings,
    name: str,
    caption: str,
    draw: Callable[[Limits, int, pd.DataFrame, Axes], None],
    *,
    table: str,
    calculator: str | None = None,
    among: list[Limits] | None = None,
) -> Iterator[Plot]:
    """Yield a plot for each chosen point that has more than one row in `table`."""
    for limits, point in findings.chosen_points(calculator, among):
        rows = limits.details(table, point)
        if len(rows) > 1:
            coordinates = findings.run.coordinates(point)
            place = "_".join(f"{axis}_{number(value, digits=6)}" for axis, value in coordinates.items())
            yield Plot(
                name=f"{name}_{place}_{limits.combination}_{limits.method}",
                caption=caption_of(limits, coordinates, caption),
                title=title_of(limits, coordinates, str(limits.rows["calculator"].iloc[point])),
                draw=partial(draw, limits, point, rows),
            )


def column(rows: pd.DataFrame, name: str) -> np.ndarray:
    """Return a column of numbers, all NaN if it is absent or blinded."""
    return rows.reindex(columns=[name])[name].to_numpy(dtype=float, na_value=np.nan)


def steps(low: np.ndarray, high: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the outline of a histogram whose rising bins need not touch."""
    zeros = np.zeros(len(low))
    x, y = np.column_stack([low, low, high, high]), np.column_stack([zeros, heights, heights, zeros])
    touches = np.isclose(low[1:], high[:-1], rtol=1e-9, atol=0)
    y[1:, 0] = y[:-1, 3] = np.where(touches, heights[:-1], 0)
    return x.ravel(), y.ravel()
