"""Where an axis has its ticks, and how they are drawn quickly."""

from typing import Any

import numpy as np
from matplotlib.axis import Axis, XAxis
from matplotlib.lines import Line2D
from matplotlib.ticker import (
    AutoLocator,
    FixedFormatter,
    FixedLocator,
    FuncFormatter,
    LogLocator,
    NullFormatter,
    NullLocator,
)


def label_log_ticks(axis: Axis) -> None:
    """Label a short logarithmic axis 0.2, 0.5, 1, 2, where powers of ten would be too few."""
    low, high = sorted(axis.get_view_interval())
    is_free = isinstance(axis.get_major_locator(), LogLocator)
    if is_free and low >= 1e-3 and high <= 1e5 and 3 < high / low < 500:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())


def space_long_labels(axis: XAxis) -> None:
    """Give an axis fewer ticks if it spans so little that their labels, such as 4100.0015, would run together."""
    low, high = sorted(axis.get_view_interval())
    if isinstance(locator := axis.get_major_locator(), AutoLocator) and high - low < 1e-3 * max(-low, high):
        locator.set_params(nbins=4 if high - low > 1e-7 * max(-low, high) else 2)


def settle_ticks(axis: Axis) -> None:
    """Fix the ticks of a finished axis, and draw their marks as one row of markers on each side.

    Matplotlib makes five artists for each tick, and places them all anew several times in each drawing.
    """
    minor = axis.get_minorticklocs()
    if any(axis.get_minor_formatter().format_ticks(list(minor))):
        return
    major, formatter = np.asarray(axis.get_majorticklocs()), axis.get_major_formatter()
    labels, offset = np.array(formatter.format_ticks(list(major))), formatter.get_offset()
    shown = _in_view(axis, major)
    _add_marks(axis, major[shown], axis.majorTicks[0])
    _add_marks(axis, np.asarray(minor)[_in_view(axis, minor)], axis.minorTicks[0])
    axis.set_minor_locator(NullLocator())
    axis.set_major_locator(FixedLocator(major[shown].tolist()))
    axis.set_major_formatter(fixed := FixedFormatter(labels[shown].tolist()))
    fixed.set_offset_string(offset)
    axis.set_tick_params(tick1On=False, tick2On=False)


def _in_view(axis: Axis, places: Any) -> np.ndarray:
    scale = axis.get_transform()
    low, high = np.sort(scale.transform(np.array(axis.get_view_interval())))
    return np.abs(scale.transform(np.asarray(places, dtype=float)) - (low + high) / 2) <= (high - low) * (0.5 + 1e-9)


def _add_marks(axis: Axis, places: np.ndarray, model: Any) -> None:
    for edge, mark in enumerate((model.tick1line, model.tick2line)):
        if mark.get_visible() and mark.get_markersize() and len(places):
            row = Line2D(*(places, np.full(len(places), edge))[:: 1 if isinstance(axis, XAxis) else -1])
            row.update_from(mark)
            row.set(zorder=axis.get_zorder(), in_layout=False)
            axis.axes.add_artist(row)
