"""The uncertainty on μ by groups of parameters, and μ by channel."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from limitscan.outputs.figures.diagnostics.diagnosed import Diagnosed, figure_number, name_rows, scaled, with_errors
from limitscan.outputs.figures.diagnostics.profile import best_fit_label
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.figures.drawing.style import COLOURS
from limitscan.outputs.results import column

_SUMS = {"total": "Total", "statistics": "Statistical", "systematics": "Systematic"}


def plots(result: Diagnosed) -> Iterator[Plot]:
    rows = result.fits("breakdown").get(result.main_fit)
    if rows is not None and len(rows) > 1 and np.isfinite(column(rows, "error_up")).any():
        rows = rows.set_index("group")
        groups = rows.drop(index=list(_SUMS), errors="ignore").sort_values("error_up", ascending=False, kind="stable")
        rows = pd.concat([rows.reindex([name for name in _SUMS if name in rows.index]), groups])
        title = result.fit_label("asimov") if result.is_blind else f"Observed, {best_fit_label(result)}"
        title += "\n" + rf"$\mu$ < {figure_number(column(rows, 'limit')[0])} at 95% CL"
        caption = "What each group of parameters adds in quadrature to the uncertainty on μ, and the limit without it"
        yield result.plot("breakdown", caption, _draw_breakdown, rows, title=title, size=(5.2, 0.34 * len(rows) + 1.3))
    if len(rows := result.table("compatibility")):
        p_value = column(rows, "p_value")[0]
        title = result.fit_label("asimov") if result.is_blind else ""
        title += "" if np.isnan(p_value) else f"Compatibility: $p$ = {figure_number(p_value, 2)}"
        caption, size = "The signal strength of each channel, in one fit of them all", (5.2, 0.34 * len(rows) + 1.5)
        yield result.plot("compatibility", caption, _draw_channels, rows, title=title, size=size)


def _write_beside(ax: Axes, heights: np.ndarray, texts: list[str]) -> None:
    for height, text in zip(heights, texts, strict=True):
        ax.text(1.03, height, text, transform=ax.get_yaxis_transform(), va="center", fontsize=11)


def _draw_breakdown(result: Diagnosed, rows: pd.DataFrame, ax: Axes) -> None:
    heights = name_rows(ax, [_SUMS.get(name) or result.name_label(name) for name in rows.index])
    errors = np.array([column(rows, "error_down"), column(rows, "error_up")])
    reach = 1.1 * errors[np.isfinite(errors)].max() or 1.0
    label, unit = scaled(r"Uncertainty on $\mu$", reach)
    down, up = np.nan_to_num(errors, posinf=reach) / unit
    ax.barh(heights, down + up, 0.6, -down, color=["0.45" if name in _SUMS else COLOURS[0] for name in rows.index])
    ax.plot([0, 0], [-0.5, len(rows) - 0.5], color="black", lw=0.6)
    ax.set(xlim=(-reach / unit, reach / unit), xlabel=label, ylim=(-0.7, len(rows) + 1.5))
    ax.locator_params(axis="x", nbins=6)
    limits = (
        figure_number(limit) * (name not in ("total", "statistics"))
        for name, limit in zip(rows.index, rows["limit"], strict=True)
    )
    _write_beside(ax, np.append(len(rows) + 0.4, heights), ["Limit\nwithout it", *limits])


def _draw_channels(result: Diagnosed, rows: pd.DataFrame, ax: Axes) -> None:
    heights = name_rows(ax, [result.name_label(name) for name in rows["channel"]])
    best, low, high = (column(rows, f"mu_hat{end}") for end in ("", "_low", "_high"))
    common = [result.row.get(name) for name in ("mu_hat_low", "mu_hat", "mu_hat_high")]
    if result.is_blind:
        common = list(result.row["asimov_mu"] + np.array([-1, 0, 1]) * (result.row["asimov_mu_error"] or 0.0))
    ends = np.array([*low, *best, *high, *common], float)
    left, right = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
    label, unit = scaled(r"Signal strength $\mu$", max(-left, right))
    room, span = 0.08 * (right - left) or unit, [-0.5, len(rows) - 0.5]
    start, middle, end = ends[-3:].clip(left - room, right + room) / unit
    ax.fill_betweenx(span, start, end, color=COLOURS[0], alpha=0.25, lw=0, label="All channels ± 1σ")
    ax.plot([middle] * 2, span, color=COLOURS[0], lw=1.2, label="All channels ± 1σ")
    ax.hlines(heights, np.fmax(low, left - room) / unit, np.fmin(high, right + room) / unit, color="black", lw=1.3)
    ax.plot(best / unit, heights, "ko", ms=5)
    ax.set(xlim=((left - room) / unit, (right + room) / unit), xlabel=label, ylim=(-0.7, len(rows) + 2))
    ax.locator_params(axis="x", nbins=6)
    _write_beside(ax, heights, list(map(with_errors, best, best - low, high - best)))
