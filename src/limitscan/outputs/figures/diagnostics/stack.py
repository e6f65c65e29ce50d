"""Stacked yields with their uncertainty and the data, above panels that compare them."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from limitscan.outputs.figures.diagnostics.diagnosed import Diagnosed
from limitscan.outputs.figures.drawing.labels import printed_length, typeset
from limitscan.outputs.figures.drawing.ticks import label_log_ticks
from limitscan.outputs.results import column
from limitscan.words import selects

_BAND: dict[str, Any] = {"facecolor": "none", "edgecolor": "0.25", "hatch": "/////", "lw": 0}
_MAIN_PANEL, _BETWEEN = 3.4, 0.11  # times the height of a lower panel
_PADDING = 1e-3  # events: an empty bin that expects fewer was only filled to keep a program happy
_TAIL = 0.158655  # of a Gaussian, beyond 1σ


class Stack(NamedTuple):
    bins: pd.DataFrame
    layers: list[tuple[str, str, pd.Series]]  # label, colour and yields
    line: np.ndarray | None = None
    line_label: str = ""
    line_colour: str = ""
    line_is_total: bool = False
    with_signal: bool = False  # among the layers


def draw_stack(result: Diagnosed, stack: Stack, panels: Sequence[str], ax: Axes) -> None:
    stack, is_padding = _without_padded_ends(stack)
    bins, line = stack.bins, stack.line if stack.line is not None and stack.line.any() else None
    total, error, observed, sigma = (column(bins, name) for name in ("total", "total_error", "observed", "sigma"))
    is_counted = bool(np.isnan(sigma).all())
    lower = dict(
        zip(panels if is_counted else ["ratio"], _add_lower_panels(ax, len(panels) if is_counted else 1), strict=True)
    )
    edges, widths = _draw_bins(result, bins, [ax, *lower.values()])
    observed = np.where(is_padding, np.nan, observed)
    data = np.array([observed, *(_poisson_interval(observed) if is_counted else (observed - sigma, observed + sigma))])
    band = np.array([total - error, total + error])

    main, everything = np.vstack([total, data[0]]), np.vstack([*band, *data, total if line is None else line])
    scale = result.run.settings.fit_plots.scale if is_counted else "signed"
    _set_range(ax, (main / widths)[:, ~is_padding], (everything / widths)[:, ~is_padding], scale)
    _draw_data(ax, edges, data / widths, label="Data")
    heights = [layer.to_numpy() / widths for *_, layer in stack.layers]
    # The space keeps a name that starts with an underscore in the legend.
    for (label, colour, _), height, top in zip(
        stack.layers, heights, np.cumsum(heights[::-1], axis=0)[::-1], strict=True
    ):
        _fill(ax, edges, np.array([top - height, top]), color=colour, label=f" {label}", lw=0)
    ax.plot(*_outline(edges, total / widths), color="black", lw=0.7)
    if error.any():
        _fill(ax, edges, band / widths, label="Uncertainty", **_BAND)
    if line is not None:
        ax.plot(*_outline(edges, line / widths), color="white", lw=2.6, alpha=0.8)  # to stand out on any colour
        ax.plot(*_outline(edges, line / widths), color=stack.line_colour, ls="--", label=stack.line_label)
    per_width = "" if (widths == 1).all() else f" / {_unit(result, bins) or 'unit'}"
    ax.set_ylabel(f"Events{per_width or ' / bin'}" if is_counted else "Value")

    def compared(values: np.ndarray) -> np.ndarray:
        return values / np.where((total > 0) & ~is_padding, total, np.nan) if is_counted else (values - total) / sigma

    if panel := lower.get("ratio"):
        _draw_comparison(panel, edges, compared(data), compared(band), is_counted)
        ratio = f"Data / {'pred.' if stack.with_signal else 'bkg.'}"
        panel.set_ylabel(ratio if is_counted else "Residual / σ", loc="center", fontsize=12)
        if line is not None and stack.line_is_total:
            panel.plot(*_outline(edges, compared(line)), color=stack.line_colour, ls="--", lw=1.2)
    if panel := lower.get("pull"):
        _draw_pulls(panel, edges, significance(observed, total, error))


def significance(n: np.ndarray, b: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """Return the signed significance of n events where b ± sigma are expected.

    It is the likelihood ratio with a control count of m = (b / sigma)^2:

        Z^2 = 2 [n ln(n / b') + m ln(b / b')],   b' = b (n + m) / (b + m)

    With many events, that is (n - b) / sqrt(b + sigma^2).
    """
    from scipy.special import xlogy

    with np.errstate(all="ignore"):
        m = np.clip((b / sigma) ** 2, 1e-12, 1e12 * (b + 1))
        change = (n - b) / (b + m)
        squared = 2 * (xlogy(n, n / (b * (1 + change))) - m * np.log1p(change))
        return np.where(b > 0, np.sign(n - b) * np.sqrt(np.maximum(squared, 0)), np.nan)


def _without_padded_ends(stack: Stack) -> tuple[Stack, np.ndarray]:
    """Return the stack without a spectrum's padded bins at its ends, and which of the others are padding."""
    bins = stack.bins
    size = np.abs(column(bins, "total")) + (0 if stack.line is None else np.abs(stack.line))
    is_padding = (size < _PADDING) & ~(column(bins, "observed") > 0) & np.isnan(column(bins, "sigma"))
    if is_padding.all():
        return stack, ~is_padding
    first, last = np.flatnonzero(~is_padding)[[0, -1]] if bins["channel"].nunique() == 1 else (0, len(bins) - 1)
    kept = slice(first, last + 1)
    layers = [(label, colour, layer.iloc[kept]) for label, colour, layer in stack.layers]
    line = None if stack.line is None else stack.line[kept]
    return stack._replace(bins=bins.iloc[kept], layers=layers, line=line), is_padding[kept]


def _add_lower_panels(ax: Axes, count: int) -> list[Axes]:
    """Return them from the top down."""
    left, bottom, width, height = ax.get_position().bounds
    unit = height / (_MAIN_PANEL + count * (1 + _BETWEEN))
    ax.set_position((left, bottom + height - _MAIN_PANEL * unit, width, _MAIN_PANEL * unit))
    lower = [
        ax.figure.add_axes((left, bottom + k * (1 + _BETWEEN) * unit, width, unit)) for k in reversed(range(count))
    ]
    for panel in (ax, *lower[:-1]):
        panel.tick_params(axis="x", which="both", labelbottom=False)
    return lower


def _observable(result: Diagnosed, bins: pd.DataFrame) -> str:
    """Return the key in `figures.labels` of what a channel is binned in."""
    patterns = (key for key in result.run.settings.labels if key.endswith(".observable"))
    channel = bins["channel"].iloc[0]
    return next((key for key in patterns if selects(key.removesuffix(".observable"), channel)), "observable")


def _unit(result: Diagnosed, bins: pd.DataFrame) -> str:
    return typeset(result.run.split_label(_observable(result, bins))[1])


def _draw_bins(result: Diagnosed, bins: pd.DataFrame, panels: list[Axes]) -> tuple[np.ndarray, np.ndarray]:
    """Set up the horizontal axis. Return the bins' edges, and the widths to divide by."""
    edges, widths = np.append(column(bins, "low"), column(bins, "high")[-1]), np.ones(len(bins))
    title, is_one = result.run.settings.labels.get(_observable(result, bins)), bins["channel"].nunique() == 1
    if is_one and len(bins) > 1 and np.isfinite(edges).all():
        steps = np.diff(edges)
        # An unbinned channel's histogram has uneven bins that nobody chose.
        is_uneven = column(bins, "unbinned")[0] == 1 and np.ptp(steps) > 1e-3 * steps.min()
        if (result.run.settings.fit_plots.per_bin_width or is_uneven) and bins["sigma"].isna().all():
            widths = steps
        if np.median(steps[len(steps) // 2 :]) > 10 * steps.min() and edges[0] >= 0:
            edges[0] = edges[0] or edges[1] / 2
            for panel in panels:
                panel.set_xscale("log")
        panels[-1].set_xlabel(typeset(title or ("Bin" if (steps == 1).all() and edges[0] == 0 else "Observable")))
    else:
        edges = np.arange(len(bins) + 1) + 0.5 + (bins["bin"].iloc[0] - 1) * is_one
        for panel in panels:
            panel.xaxis.minorticks_off()
            panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
        if is_one:
            panels[-1].set_xlabel(typeset(title or "Bin"))
        else:
            _name_bins(result, bins, panels)
    for panel in panels:
        panel.set_xlim(edges[0], edges[-1])
    label_log_ticks(panels[-1].xaxis)
    return edges, widths


def _name_bins(result: Diagnosed, bins: pd.DataFrame, panels: list[Axes]) -> None:
    sizes = bins.groupby("channel", sort=False).size()
    labels = [
        result.name_label(channel)
        + (f", bin {number:.0f}" if sizes[channel] > 1 else "")
        + " (blinded)" * pd.isna(observed)
        for channel, number, observed in zip(bins["channel"], bins["bin"], bins["observed"], strict=True)
    ]
    style: dict[str, Any] = {"fontsize": 10.5, "rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    is_crowded = len(labels) * max(map(printed_length, labels)) > 45
    panels[-1].set_xticks(np.arange(len(bins)) + 1, labels, **(style if is_crowded else {}))
    for panel in panels:
        panel.tick_params(axis="x", length=0)
    for panel, end in product(panels[1:], sizes.cumsum().iloc[:-1] if sizes.max() > 1 else ()):
        panel.axvline(end + 0.5, color="0.6", lw=0.6)


def _set_range(ax: Axes, main: np.ndarray, everything: np.ndarray, scale: str) -> None:
    """Choose a scale for the `main` values, with room for `everything` unless that would squeeze them."""
    positive, finite = main[main > 0], everything[np.isfinite(everything)]
    is_wide = len(positive) and max(positive.max(), finite.max() / 3) > 25 * positive.min()
    if (scale == "log" and len(positive)) or (scale == "auto" and is_wide):
        top = min(finite.max(), 1e3 * positive.max())
        ax.set(yscale="log", ylim=(max(positive.min(), 1e-8 * top) / 15, 1.5 * top))
        return
    bottom, top = min(0.0, 1.05 * finite.min() if scale == "signed" else 0.0), max(finite.max(), 0.0)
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
    lower.axhline(middle, color="black", lw=0.7)
    _fill(lower, edges, band, **_BAND)
    _draw_data(lower, edges, data)
    beyond = data[0] > high
    lower.plot(_centres(lower, edges)[beyond], np.full(beyond.sum(), high - 0.07 * (high - low)), "k^", mfc="white")


def _draw_pulls(panel: Axes, edges: np.ndarray, pulls: np.ndarray) -> None:
    reach = 1.15 * max(np.abs(pulls[np.isfinite(pulls)]).max(initial=0.0), 2.3)
    panel.set(ylim=(-reach, reach))
    panel.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], symmetric=True, prune="both"))
    panel.set_ylabel("Pull", loc="center", fontsize=12)
    panel.axhline(0, color="black", lw=0.7)
    _fill(panel, edges, np.array([np.zeros(len(pulls)), np.nan_to_num(pulls)]), color="#3f90da", lw=0)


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
