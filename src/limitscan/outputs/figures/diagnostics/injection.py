"""The fitted signal strength against the injected one."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from limitscan.outputs.figures.diagnostics.diagnosed import Diagnosed, scaled
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.figures.drawing.style import COLOURS
from limitscan.outputs.results import column

_SERIES = (
    (("mu_hat", "mu_hat_low", "mu_hat_high"), "Expected data, ±1σ", "black", "o", "black"),
    (("toys_median", "toys_low", "toys_high"), "Toys, median and central 68%", COLOURS[0], "s", "white"),
)


def plots(result: Diagnosed) -> Iterator[Plot]:
    if len(rows := result.table("injection")):
        yield result.plot("injection", "Signal injection: the fitted μ against the injected one", _draw, rows)


def _draw(result: Diagnosed, rows: pd.DataFrame, ax: Axes) -> None:
    values = np.concatenate([column(rows, name) for names, *_ in _SERIES for name in names])
    bottom, top = min(values[np.isfinite(values)].min(), 0.0), values[np.isfinite(values)].max()
    label, unit = scaled(r"$\mu$", top)
    injected = column(rows, "injected") / unit
    span = injected.max() or top / unit
    series = [one for one in _SERIES if np.isfinite(column(rows, one[0][0])).any()]
    for place, (names, name, colour, marker, face) in enumerate(series):
        middle, low, high = (column(rows, key).clip(max=top) / unit for key in names)
        x = injected + 0.008 * span * (2 * place + 1 - len(series))  # side by side
        ax.vlines(x, low, high, color=colour, lw=1.2)
        ax.plot(x, middle, marker, color=colour, mfc=face, ms=5, label=name)
    ends = (-0.08 * span, 1.08 * span)
    ax.plot(ends, ends, color="0.45", lw=1, ls="--", zorder=1, label="Fitted = injected")
    margin = 0.05 * (top - bottom)
    ax.set(xlabel=f"Injected {label}", ylabel=f"Fitted {label}", xlim=ends)
    ax.locator_params(nbins=6)
    ax.set_ylim((bottom - margin) / unit, (top + margin) / unit)
