"""The correlations among μ and the most correlated parameters."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from limitscan.outputs.figures.diagnostics.diagnosed import Diagnosed, name_rows
from limitscan.outputs.figures.drawing.plot import Plot

_SHOWN = 16
_CORNERS = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])


def plots(result: Diagnosed) -> Iterator[Plot]:
    pairs = result.fits("correlations").get(result.main_fit)
    if pairs is None:
        return
    mirrored = pairs.rename(columns={"parameter": "other", "other": "parameter"})
    matrix = pd.concat([pairs, mirrored]).pivot(index="parameter", columns="other", values="correlation")
    strongest = matrix.abs().max().where(matrix.columns != "μ", 2.0).sort_values(ascending=False, kind="stable")
    names = strongest.index[:_SHOWN].tolist()
    side = max(0.39 * len(names), 4.2)
    caption = f"Correlations after the fit, among the {len(names)} most correlated parameters"
    title = result.fit_label(result.main_fit)
    yield result.plot("correlations", caption, _draw, matrix.loc[names, names], title=title, size=(side, side))


def _draw(result: Diagnosed, matrix: pd.DataFrame, ax: Axes) -> None:
    labels = [result.name_label(name) for name in matrix.index]
    heights = name_rows(ax, labels)
    down, across = np.tril_indices(len(labels))
    values = matrix.fillna(1.0).to_numpy()[down, across]
    centres = np.column_stack([across, heights[down]])
    cells = PolyCollection(list(centres[:, None] + _CORNERS), array=values, cmap="RdBu_r", clim=(-1, 1))
    cells.set(edgecolor="white", linewidth=0.6)
    ax.add_collection(cells)
    size = 8.5 if len(labels) > 8 else 11
    for (x, y), value in zip(centres, values, strict=True):
        text = "1" if value == 1 else f"{round(value, 2) + 0.0:.2f}".replace("-", "−")
        ax.text(x, y, text, ha="center", va="center", fontsize=size, color="white" if abs(value) > 0.6 else "black")
    ax.set_xticks(range(len(labels)), labels, fontsize=10.5, rotation=45, ha="right", rotation_mode="anchor")
    ax.xaxis.minorticks_off()
    ax.tick_params(axis="x", length=0)
    ax.set(xlim=(-0.5, len(labels) - 0.5), ylim=(-0.5, len(labels) - 0.5))
    ax.figure.colorbar(cells, cax=ax.inset_axes((1.025, 0, 0.035, 1)), label="Correlation", ticks=[-1, -0.5, 0, 0.5, 1])
