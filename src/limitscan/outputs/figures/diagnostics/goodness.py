"""The deviance of the data, against its distribution under the fitted model."""

from collections.abc import Iterator
from math import lgamma, log, sqrt
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from limitscan.outputs.figures.diagnostics.diagnosed import Diagnosed, figure_number
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.figures.drawing.style import COLOURS
from limitscan.outputs.figures.frames.per_point import steps
from limitscan.outputs.results import column
from limitscan.outputs.text import p_value


def plots(result: Diagnosed) -> Iterator[Plot]:
    toys = result.fits("deviances")
    for fit, rows in result.fits("goodness_of_fit").items():
        test = dict(rows.iloc[0])
        if pd.notna(test["p_value"]):
            caption = "Goodness of fit against the saturated model; the hatched tail is the p-value"
            title = result.fit_label(fit) + (", unblinded channels" if result.is_blind else "")
            drawn = column(toys[fit], "deviance") if fit in toys else None
            yield result.plot(f"goodness_of_fit_{fit}", caption, _draw, test, drawn, title=title)


def _draw(result: Diagnosed, test: dict[str, Any], toys: np.ndarray | None, ax: Axes) -> None:
    observed, freedom = test["deviance"], int(test["degrees_of_freedom"])
    if toys is None:
        mean, spread = test.get("mean", freedom), test.get("spread", sqrt(2 * freedom))
        x = np.linspace(max(mean - 4 * spread, 0.02 * spread), mean + 6 * spread, 300)
        shape, scale = (mean / spread) ** 2, spread**2 / mean  # of the gamma distribution with these moments
        y = np.exp((shape - 1) * np.log(x) - x / scale - shape * log(scale) - lgamma(shape))
        label = rf"$\chi^2$, {freedom} degree{'s' * (freedom != 1)} of freedom"
        label = "Expected" if test["calculator"] == "moments" else label
    else:
        density, edges = np.histogram(toys, min(int(1.3 * sqrt(len(toys))), 40), density=True)
        x, y = steps(edges[:-1], edges[1:], density)
        label = f"{len(toys):,} toys"
    ax.plot(x, y, color=COLOURS[0], label=label)
    sign = (
        "=" if toys is None else "<" if observed > toys.max() + 1e-6 else ">" if observed < toys.min() - 1e-6 else "="
    )
    tail = f"$p$ {sign} {p_value(test['p_value'], figure_number)}"
    style: dict[str, Any] = {"facecolor": "none", "edgecolor": COLOURS[0], "hatch": "////", "lw": 0}
    ax.fill_between(np.maximum(x, observed), 0, y, label=tail, **style)
    ax.plot(
        [observed] * 2,
        [0, y.max()],
        color="black",
        lw=2,
        label=f"Observed, {figure_number(observed, 4 if observed > 100 else 3)}",
    )
    left, right = min(x[0], observed), max(x[-1], observed)
    ax.set_xlim(max(left - 0.04 * (right - left), -0.01 * right), right + 0.04 * (right - left))
    ax.set(xlabel=r"$-2\,\ln\,(L\,/\,L_\mathrm{saturated})$", ylabel="Probability density", ylim=(0, 1.08 * y.max()))
