"""The posterior density of μ at one point, with its credible interval."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.figures.drawing.style import COLOURS
from limitscan.outputs.figures.frames.per_point import point_plots
from limitscan.outputs.findings import Findings
from limitscan.outputs.limits import Limits
from limitscan.outputs.results import column
from limitscan.outputs.text import number, percent


def plots(findings: Findings) -> Iterator[Plot]:
    bayesian = [limits for limits in findings.limits if limits.settings["method"] == "bayes"]
    caption = "The posterior density of μ, with the nuisance parameters marginalised"
    return point_plots(findings, bayesian, "posterior", caption, _draw, table="posterior")


def _draw(limits: Limits, point: int, rows: pd.DataFrame, ax: Axes) -> None:
    mu, density = column(rows, "mu"), column(rows, "density")
    lower, upper = limits.values("observed_lower")[point], limits.values("observed")[point]
    ends = rf"$\mu$ < {number(upper)}" if np.isnan(lower) else rf"{number(lower)} < $\mu$ < {number(upper)}"
    inside = np.linspace(np.fmax(lower, mu[0]), upper, 200)
    ax.plot(mu, density, label="Posterior", color="black")
    label = f"{percent(limits.cl)}: {ends}"
    ax.fill_between(inside, np.interp(inside, mu, density), label=label, color=COLOURS[0], alpha=0.35, lw=0)
    ax.set(xlabel=r"Signal strength $\mu$", ylabel="Probability density")
    ax.set(xlim=(mu[0], mu[-1]), ylim=(0, 1.08 * density.max()))
