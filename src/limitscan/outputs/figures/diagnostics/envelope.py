"""The profile likelihood with each background function of an envelope."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from limitscan.outputs.figures.diagnostics.diagnosed import Diagnosed, scaled
from limitscan.outputs.figures.diagnostics.profile import below_top, draw_levels
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.figures.drawing.style import COLOURS, THEORY_DASHES
from limitscan.outputs.results import column

_MOST_ENVELOPES = 12


def plots(result: Diagnosed) -> Iterator[Plot]:
    for fit, rows in result.fits("envelope").items():
        for name, own in list(rows.groupby("parameter", sort=False))[:_MOST_ENVELOPES]:
            caption = f"The profile likelihood with each function that {name} chooses among, penalties included"
            title = f"{result.name_label(str(name))}\n{result.fit_label(fit)}"
            yield result.plot(f"envelope_{name}", caption, _draw, own, title=title)


def _draw(result: Diagnosed, rows: pd.DataFrame, ax: Axes) -> None:
    label, unit = scaled(r"Signal strength $\mu$", np.abs(column(rows, "mu")).max())
    lowest = rows.groupby("mu")["twice_delta_nll"].min()
    mu = lowest.index.to_numpy() / unit
    ax.plot(*below_top(mu, lowest.to_numpy()), color="0.8", lw=6, label="Envelope", solid_capstyle="butt")
    for (choice, own), colour, dashes in zip(rows.groupby("choice"), cycle(COLOURS), cycle(THEORY_DASHES)):
        name = f"{choice:g}: {result.name_label(own['label'].iloc[0])}"
        curve = below_top(column(own, "mu") / unit, column(own, "twice_delta_nll"))
        ax.plot(*curve, color=colour, ls=dashes, lw=1.4, label=name)
    draw_levels(ax, label, mu[0], mu[-1])
