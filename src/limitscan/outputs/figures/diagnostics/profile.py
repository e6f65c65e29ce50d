"""The profile likelihood against μ."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from limitscan.outputs.figures.diagnostics.diagnosed import Diagnosed, scaled, with_errors
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.figures.drawing.style import COLOURS
from limitscan.outputs.results import column

_TOP = 9.0
_LOOKS = {"best": ("black", "-"), "asimov": (COLOURS[1], "-."), "asimov_without_signal": (COLOURS[0], "--")}


def plots(result: Diagnosed) -> Iterator[Plot]:
    if curves := result.fits("likelihood_scan"):
        yield result.plot("likelihood_scan", "The profile likelihood against μ", _draw, curves)


def best_fit_label(result: Diagnosed) -> str:
    best, low, high = (result.row[name] for name in ("mu_hat", "mu_hat_low", "mu_hat_high"))
    return rf"$\hat{{\mu}}$ = {with_errors(best, best - low, high - best)}"


def _draw(result: Diagnosed, curves: dict[str, pd.DataFrame], ax: Axes) -> None:
    every = np.concatenate([column(rows, "mu") for rows in curves.values()])
    label, unit = scaled(r"Signal strength $\mu$", np.abs(every).max())
    left, right = every.min() / unit, every.max() / unit
    for fit, rows in curves.items():
        colour, dashes = _LOOKS[fit]
        name = f"Observed, {best_fit_label(result)}" if fit == "best" else result.fit_label(fit)
        ax.plot(
            *below_top(column(rows, "mu") / unit, column(rows, "twice_delta_nll")), color=colour, ls=dashes, label=name
        )
    draw_levels(ax, label, left, right)


def draw_levels(ax: Axes, label: str, left: float, right: float) -> None:
    for sigma in (1, 2):
        ax.axhline(sigma**2, color="0.5", lw=0.7, ls=":", zorder=1)
        ax.text(0.975, sigma**2, f"{sigma}σ", transform=ax.get_yaxis_transform(), color="0.35", ha="right", va="bottom")
    ax.set(xlabel=label, ylabel=r"$-2\,\Delta\,\ln\,L$", ylim=(0, _TOP), xlim=(left, right + 0.06 * (right - left)))
    ax.locator_params(axis="x", nbins=6)


def below_top(x: np.ndarray, y: np.ndarray, top: float = _TOP) -> tuple[np.ndarray, np.ndarray]:
    """Return the curve cut off where it leaves the range, so that it never runs into the legend."""
    before = np.flatnonzero((y[:-1] > top) != (y[1:] > top))
    crossings = x[before] + (x[before + 1] - x[before]) * (top - y[before]) / (y[before + 1] - y[before])
    return np.insert(x, before + 1, crossings), np.insert(np.where(y > top, np.nan, y), before + 1, top)
