"""The parameters with the largest impacts on μ, beside their pulls."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from limitscan.outputs.figures.diagnostics.diagnosed import Diagnosed, name_rows, scaled, with_errors
from limitscan.outputs.figures.diagnostics.profile import best_fit_label
from limitscan.outputs.figures.diagnostics.pulls import draw_pulls, make_headroom
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.results import column

_SHOWN = 20
_SIDES = (("up", "+", "#0b4f8a"), ("down", "−", "#f2a65a"))  # far apart in lightness


def plots(result: Diagnosed) -> Iterator[Plot]:
    pulls = result.fits("pulls")
    for fit, rows in result.fits("impacts").items():
        error = result.row["mu_hat_error" if fit == "best" else "asimov_mu_error"]
        if pd.isna(error) or error == np.inf:
            continue  # μ is at its bound, or nothing measures it
        expected = rf"Expected, $\hat{{\mu}}$ = {with_errors(result.row['asimov_mu'], error, error)}"
        shown = rows.head(_SHOWN)
        yield result.plot(
            "impacts" if fit == "best" else "expected_impacts",
            f"The {'observed' if fit == 'best' else 'expected'} change of the best fit of μ when a parameter is held "
            f"one standard deviation from its best fit, for {len(shown)} of {len(rows):,} parameters",
            _draw,
            fit,
            shown,
            pulls.get(fit),
            title=f"Observed, {best_fit_label(result)}" if fit == "best" else expected,
            size=(4.9, 0.25 * len(shown) + 2.3),
        )


def _draw(result: Diagnosed, fit: str, rows: pd.DataFrame, pulls: pd.DataFrame | None, ax: Axes) -> None:
    names = rows["parameter"].tolist()
    heights = name_rows(ax, [result.name_label(name) for name in names])
    shifts = {f"{when}_{side}": column(rows, f"{when}_{side}") for when in ("prefit", "postfit") for side, *_ in _SIDES}
    reach = 1.08 * np.abs(np.nan_to_num(list(shifts.values()))).max() or 1.0
    label, unit = scaled(r"$\Delta\hat{\mu}$", reach)
    # The two directions have half a row each, so that both show when they go the same way.
    for (side, sign, colour), offset in zip(_SIDES, (0.19, -0.19), strict=True):
        before, after = shifts[f"prefit_{side}"] / unit, shifts[f"postfit_{side}"] / unit
        ax.barh(heights + offset, np.nan_to_num(after), 0.36, color=colour, label=f"Post-fit {sign}1σ")
        if (known := np.isfinite(before)).any():
            ax.barh(
                heights[known] + offset, before[known], 0.36, fill=False, ec=colour, lw=0.9, label=f"Pre-fit {sign}1σ"
            )
    ax.plot([0, 0], [-0.5, len(names) - 0.5], color="0.3", lw=0.6)
    for height in heights[::2]:
        ax.axhspan(height - 0.5, height + 0.5, color="0.94", zorder=0)
    ax.set(xlim=(-reach / unit, reach / unit), xlabel=label)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], symmetric=True))
    make_headroom(ax, len(names) + 2)
    if pulls is not None:
        beside = ax.inset_axes((1.04, 0, 0.42, 1), sharey=ax)
        draw_pulls(beside, {fit: pulls.set_index("parameter").loc[names]}, heights, result)
        beside.tick_params(axis="y", length=0, labelleft=False)
