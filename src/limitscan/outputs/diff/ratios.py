"""The new limits over the old ones, as a table and as figures."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm

from limitscan.outputs.diff.comparison import CURVES, Comparison, Pair
from limitscan.outputs.figures.drawing.files import render
from limitscan.outputs.figures.drawing.plot import Plot, panel_plot
from limitscan.outputs.figures.drawing.style import COLOURS
from limitscan.outputs.figures.frames.line_frame import MOST_MARKERS, MOST_VECTORS, LineFrame
from limitscan.outputs.figures.frames.plane_frame import set_frame
from limitscan.outputs.findings import Findings
from limitscan.outputs.slices import Slice
from limitscan.outputs.text import file_names

_LEAST_REACH = 0.02  # of an axis of ratios, about 1


def write_ratios(comparison: Comparison, folder: Path) -> list[Path]:
    """Write the table and the figures, and return their paths: none if the runs have no limit in common."""
    tables = [table for pair in comparison.pairs if len(table := pair.table())]
    if not tables:
        return []
    folder.mkdir(parents=True, exist_ok=True)
    pd.concat(tables).to_parquet(written := folder / "ratios.parquet", index=False)
    settings, plots, paths = comparison.new.settings, list(_plots(comparison)), [written]
    for plot, name in zip(plots, file_names((plot.name for plot in plots), longest=120), strict=True):
        files = render(plot, settings)
        for suffix in settings.formats:
            paths.append(folder / f"{name}.{suffix}")
            paths[-1].write_bytes(files[suffix])
    return paths


def _plots(comparison: Comparison) -> Iterator[Plot]:
    run, pairs = comparison.new, {pair.new: pair for pair in comparison.pairs}
    run.settings = run.settings.model_copy(update={"views": run.settings.views or None})
    findings = Findings(run)
    for planes in (True, False):
        for part, limits in findings.panels(list(pairs), planes=planes):
            pair = pairs[limits]
            curves = [curve for curve in CURVES if np.isfinite(pair.ratio(curve)[part.points]).any()]
            for curve in curves if planes else ():
                yield panel_plot(f"ratio_{curve}", "", part, limits, partial(_draw_plane, part, pair, curve))
            if curves and not planes:
                yield panel_plot("ratio", "", part, limits, partial(_draw_line, part, pair, curves))


def _what(pair: Pair) -> str:
    return r"CL$_\mathrm{s}$" if pair.new.tests_only else "limit"


def _draw_line(line: Slice, pair: Pair, curves: list[str], ax: Axes) -> None:
    frame, points = LineFrame(ax, [line]), line.points
    ratios = np.array([pair.ratio(curve) for curve in curves])[:, points]
    shown = np.array([1 - _LEAST_REACH, 1 + _LEAST_REACH, *ratios[np.isfinite(ratios) & (ratios > 0)]])
    room = (shown.max() / shown.min()) ** 0.08
    ax.set(yscale="log" if room > 1.2 else "linear", ylim=(shown.min() / room, shown.max() * room))
    ax.set_ylabel(f"New {_what(pair)} / old {_what(pair)}")
    ax.axhline(1, color="0.5", lw=0.8)
    for curve in curves:
        ratio, error = pair.ratio(curve), pair.error(curve)
        colour, dashes = ("black", "-") if curve == "observed" else (COLOURS[0], "--")
        if (error[points] > 0).any():
            frame.band(points, ratio * (1 - error), ratio * (1 + error), color=colour, alpha=0.2, lw=0)
        frame.curve(points, ratio, label=curve.capitalize(), color=colour, ls=dashes)
        if len(points) <= MOST_MARKERS:
            frame.marks(points, ratio, label=curve.capitalize(), color=colour, marker="o")


def _draw_plane(plane: Slice, pair: Pair, curve: str, ax: Axes) -> None:
    change = 100 * (pair.ratio(curve)[plane.points] - 1)
    known = np.isfinite(change)
    set_frame(ax, plane, padding=0.05)
    x, y = (plane.values(name)[known] for name in plane.view.drawn)
    colours = CenteredNorm(0, np.clip(np.abs(change[known]).max(), 100 * _LEAST_REACH, 100))
    style: dict[str, Any] = {
        "marker": "s",
        "cmap": "RdBu_r",
        "norm": colours,
        "edgecolors": "0.4",
        "lw": 0.3 * (len(x) < MOST_VECTORS),
    }
    dots = ax.scatter(x, y, np.clip(8_000 / len(x), 6, 200), change[known], rasterized=len(x) > MOST_VECTORS, **style)
    label, beyond = f"{curve.capitalize()} {_what(pair)}: new / old − 1 [%]", change[known].max() > 100
    ax.figure.colorbar(dots, cax=ax.inset_axes((1.02, 0, 0.04, 1)), label=label, extend="max" if beyond else "neither")
