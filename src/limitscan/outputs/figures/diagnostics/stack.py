"""Stacked yields with their uncertainty and the data, above a panel that compares them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from limitscan.outputs.figures.diagnostics.diagnosed import Diagnosed
from limitscan.outputs.figures.drawing.labels import typeset
from limitscan.outputs.figures.drawing.style import THEORY_COLOURS
from limitscan.outputs.figures.drawing.ticks import label_log_ticks
from limitscan.outputs.results import column

_BAND: dict[str, Any] = {"facecolor": "none", "edgecolor": "0.25", "hatch": "/////", "lw": 0}
_LOWER_PANEL, _BETWEEN = 0.23, 0.025  # of the frame's height
_TAIL = 0.158655  # of a Gaussian, beyond 1σ


class Stack(NamedTuple):
    bins: pd.DataFrame
    layers: list[tuple[str, str, pd.Series]]  # label, colour and yields
    line: np.ndarray | None
    line_label: str
    line_is_total: bool


def draw_stack(result: Diagnosed, stack: Stack, ax: Axes) -> None:
    bins, lower = stack.bins, _add_lower_panel(ax)
    edges, widths = _draw_bins(result, bins, ax, lower)
    total, error, observed, sigma = (column(bins, name) for name in ("total", "total_error", "observed", "sigma"))
    is_counted = bool(np.isnan(sigma).all())
    data = np.array([observed, *(_poisson_interval(observed) if is_counted else (observed - sigma, observed + sigma))])
    band = np.array([total - error, total + error])
    line = stack.line if stack.line is not None and stack.line.any() else None

    _set_range(
        ax,
        np.vstack([total, data[0]]) / widths,
        np.vstack([*band, *data, total if line is None else line]) / widths,
        is_counted,
    )
    _draw_data(ax, edges, data / widths, label="Data")
    tops = (
        np.cumsum([layer.to_numpy() for *_, layer in stack.layers[::-1]], axis=0)[::-1] / widths if stack.layers else []
    )
    # The space keeps a name that starts with an underscore in the legend.
    for (label, colour, layer), top in zip(stack.layers, tops, strict=True):
        _fill(ax, edges, np.array([top - layer.to_numpy() / widths, top]), color=colour, label=f" {label}", lw=0)
    ax.plot(*_outline(edges, total / widths), color="black", lw=0.7)
    if error.any():
        _fill(ax, edges, band / widths, label="Uncertainty", **_BAND)
    if line is not None:
        ax.plot(*_outline(edges, line / widths), color="white", lw=2.6, alpha=0.8)  # to stand out on any colour
        ax.plot(*_outline(edges, line / widths), color=THEORY_COLOURS[0], ls="--", label=stack.line_label)
    per_width = "" if (widths == 1).all() else f" / {_unit(result, bins) or 'unit'}"
    ax.set_ylabel(f"Events{per_width or ' / bin'}" if is_counted else "Value")

    def compared(values: np.ndarray) -> np.ndarray:
        return values / np.where(total > 0, total, np.nan) if is_counted else (values - total) / sigma

    _draw_comparison(lower, edges, compared(data), compared(band), is_counted)
    if line is not None and stack.line_is_total:
        lower.plot(*_outline(edges, compared(line)), color=THEORY_COLOURS[0], ls="--", lw=1.2)


def _add_lower_panel(ax: Axes) -> Axes:
    left, bottom, width, height = ax.get_position().bounds
    taken = (_LOWER_PANEL + _BETWEEN) * height
    ax.set_position((left, bottom + taken, width, height - taken))
    ax.tick_params(axis="x", which="both", labelbottom=False)
    return ax.figure.add_axes((left, bottom, width, _LOWER_PANEL * height))


def _observable(result: Diagnosed, bins: pd.DataFrame) -> str:
    """Return the key in `figures.labels` of what a channel is binned in."""
    own = f"{bins['channel'].iloc[0]}.observable"
    return own if own in result.run.settings.labels else "observable"


def _unit(result: Diagnosed, bins: pd.DataFrame) -> str:
    return typeset(result.run.split_label(_observable(result, bins))[1])


def _draw_bins(result: Diagnosed, bins: pd.DataFrame, ax: Axes, lower: Axes) -> tuple[np.ndarray, np.ndarray]:
    """Set up the horizontal axis. Return the bins' edges, and their widths where those differ or else 1."""
    edges, widths = np.append(column(bins, "low"), column(bins, "high")[-1]), np.ones(len(bins))
    if bins["channel"].nunique() == 1 and len(bins) > 1 and np.isfinite(edges).all():
        if np.ptp(np.diff(edges)) > 1e-3 * np.diff(edges).min() and bins["sigma"].isna().all():
            widths = np.diff(edges)
        if widths[-1] > 10 * widths.min() and edges[0] >= 0:
            ax.set_xscale("log")
            lower.set_xscale("log")
            edges[0] = edges[0] or edges[1] / 2
        lower.set_xlabel(typeset(result.run.settings.labels.get(_observable(result, bins), "Observable")))
    else:
        edges = np.arange(len(bins) + 1) + 0.5
        _name_bins(result, bins, ax, lower)
    for panel in (ax, lower):
        panel.set_xlim(edges[0], edges[-1])
    label_log_ticks(lower.xaxis)
    return edges, widths


def _name_bins(result: Diagnosed, bins: pd.DataFrame, ax: Axes, lower: Axes) -> None:
    sizes = bins.groupby("channel", sort=False).size()
    for panel in (ax, lower):
        panel.xaxis.minorticks_off()
        panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    if len(sizes) == 1:
        lower.set_xlabel("Bin")
        return
    labels = [
        result.name_label(channel)
        + (f", bin {number:.0f}" if sizes[channel] > 1 else "")
        + " (blinded)" * pd.isna(observed)
        for channel, number, observed in zip(bins["channel"], bins["bin"], bins["observed"], strict=True)
    ]
    lower.set_xticks(np.arange(len(bins)) + 1, labels, fontsize=10.5, rotation=45, ha="right", rotation_mode="anchor")
    for panel in (ax, lower):
        panel.tick_params(axis="x", length=0)
    for end in sizes.cumsum().iloc[:-1]:
        lower.axvline(end + 0.5, color="0.6", lw=0.6)


def _set_range(ax: Axes, main: np.ndarray, everything: np.ndarray, is_counted: bool) -> None:
    """Choose a scale for the `main` values, with room for `everything` unless that would squeeze them."""
    positive, finite = main[main > 0], everything[np.isfinite(everything)]
    if is_counted and len(positive) and max(positive.max(), finite.max() / 3) > 25 * positive.min():
        top = min(finite.max(), 1e3 * positive.max())
        ax.set(yscale="log", ylim=(max(positive.min(), 1e-8 * top) / 15, 1.5 * top))
        return
    bottom, top = min(0.0, 0.0 if is_counted else 1.05 * finite.min()), max(finite.max(), 0.0)
    ax.set_ylim(bottom, top + 0.05 * (top - bottom) or 1.0)


def _draw_comparison(lower: Axes, edges: np.ndarray, data: np.ndarray, band: np.ndarray, is_counted: bool) -> None:
    middle = 1.0 if is_counted else 0.0
    distances = np.abs(np.concatenate([data.ravel(), band.ravel()]) - middle)
    reach = 1.15 * distances[np.isfinite(distances)].max(initial=0.0) or 0.5
    low, high = middle - reach, middle + reach
    if is_counted and reach > 1:
        low, high = 0.0, float(np.clip(1.15 * np.nan_to_num(data[0]).max(), 2.3, 4.6))
    lower.set(ylim=(low, high))
    lower.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    lower.set_ylabel("Data / bkg." if is_counted else "Residual / σ", loc="center", fontsize=13)
    lower.axhline(middle, color="black", lw=0.7)
    _fill(lower, edges, band, **_BAND)
    _draw_data(lower, edges, data)
    beyond = data[0] > high
    lower.plot(_centres(lower, edges)[beyond], np.full(beyond.sum(), high - 0.07 * (high - low)), "k^", mfc="white")


def _poisson_interval(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Garwood's central 68% interval."""
    from scipy.special import gammaincinv

    return np.where(counts == 0, 0.0, gammaincinv(counts, _TAIL)), gammaincinv(counts + 1, 1 - _TAIL)


def _centres(ax: Axes, edges: np.ndarray) -> np.ndarray:
    return np.sqrt(edges[:-1] * edges[1:]) if ax.get_xscale() == "log" else (edges[:-1] + edges[1:]) / 2


def _draw_data(ax: Axes, edges: np.ndarray, data: np.ndarray, label: str | None = None) -> None:
    if np.isfinite(data[0]).any():
        x, size = _centres(ax, edges), 4.5 if len(edges) <= 60 else 2.2 if len(edges) <= 300 else 1.0
        value, low, high = data
        bars = np.column_stack([np.maximum(low, ax.get_ylim()[0]), high, np.full(len(x), np.nan)])
        ax.plot(np.repeat(x, 3), bars.ravel(), color="black", lw=size / 4, zorder=5)
        ax.plot(x, value, "ko", ms=size, zorder=5, label=label)


def _outline(edges: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.repeat(edges, 2)[1:-1], np.repeat(values, 2)


def _fill(ax: Axes, edges: np.ndarray, between: np.ndarray, **style: Any) -> None:
    (x, low), (_, high) = (_outline(edges, side.clip(*ax.get_ylim())) for side in between)
    ax.fill_between(x, low, high, **style)
