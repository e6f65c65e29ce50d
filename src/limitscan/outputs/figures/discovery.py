"""The local p0 and the best-fit strength along one axis, and the significance in a plane."""

from collections.abc import Callable, Iterator
from functools import partial
from math import erfc, sqrt
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from limitscan.outputs.figures.drawing.layout import end_at_one
from limitscan.outputs.figures.drawing.plot import Plot, panel_plot
from limitscan.outputs.figures.drawing.style import COLOURS, INNER_BAND, THEORY_COLOURS
from limitscan.outputs.figures.frames.line_frame import MOST_MARKERS, MOST_VECTORS, LineFrame
from limitscan.outputs.figures.frames.plane_frame import draw_context, mark_failed, set_frame
from limitscan.outputs.findings import Findings
from limitscan.outputs.results import Results
from limitscan.outputs.slices import Slice

_MOST_SIGMA = 30.0  # more runs off the frame
_MOST_EXPECTED_SIGMA = 6.0  # beside data, whose excesses must stay in sight


def plots(findings: Findings) -> Iterator[Plot]:
    results = Results.read(findings.run, "discovery")
    for line, found in findings.panels(results, planes=False):
        yield from _plot("p0", "The local p-value of the background-only hypothesis", _draw_p0, line, found)
        if found.has("mu_hat"):
            yield from _plot("best_fit", "The best-fit μ with its 68% interval", _draw_best_fit, line, found)
    for plane, found in findings.panels(results, planes=True):
        yield from _plot("significance", "The local significance at each point", _draw_map, plane, found)


def _plot(name: str, caption: str, draw: Callable[..., None], part: Slice, found: Results) -> Iterator[Plot]:
    if not found.failed[part.points].all():
        yield panel_plot(name, caption, part, found, partial(draw, part, found))


def _p_value(sigmas: float) -> float:
    return erfc(sigmas / sqrt(2)) / 2


def _draw_p0(line: Slice, found: Results, ax: Axes) -> None:
    frame, points = LineFrame(ax, [line]), line.points[found.present[line.points]]
    observed, expected = found.values("significance"), found.values("expected_significance")
    reach = np.minimum(expected, _MOST_EXPECTED_SIGMA) if found.has("significance") else expected
    most = min(float(np.nanmax([2.7, *observed[points], *reach[points]])), _MOST_SIGMA) + 0.4
    ax.set(yscale="log", ylim=(_p_value(most), 1), ylabel="$p_0$")
    ax.set_yticks([10**k for k in MaxNLocator(7, integer=True).tick_values(np.log10(_p_value(most)), 0) if k <= 0])
    ax.set_ylim(bottom=_p_value(most))
    end_at_one(ax)
    for sigmas in range(0, int(most) + 1, 1 if most < 8 else 2 if most < 14 else 5):
        if _p_value(sigmas) < _p_value(most) ** 0.04 or sigmas == 0:
            style: dict[str, Any] = {"color": THEORY_COLOURS[0], "transform": ax.get_yaxis_transform()}
            ax.axhline(_p_value(sigmas), color=THEORY_COLOURS[0], lw=0.6, ls=":", zorder=1)
            ax.text(1.012, _p_value(sigmas), rf"{sigmas}$\sigma$", va="center", fontsize="small", **style)
    observed, expected = (np.vectorize(_p_value)(np.minimum(z, 1.2 * _MOST_SIGMA)) for z in (observed, expected))
    if found.has("significance"):
        frame.curve(points, observed, label="Local, observed", color="black", zorder=2.2)
        if len(points) <= MOST_MARKERS:
            frame.marks(points, observed, label="Local, observed", color="black", marker="o", ms=3.5, zorder=2.2)
    if (expected[points] > _p_value(most)).any():
        frame.curve(points, expected, label=r"Local, expected for $\mu$ = 1", color="black", ls="--", lw=1.3)
    if found.has("global_p0"):
        frame.curve(points, np.maximum(found.values("global_p0"), 1e-300), label="Global", color=COLOURS[0], ls="-.")
    frame.flag_failed(points[found.failed[points]])


def _draw_best_fit(line: Slice, found: Results, ax: Axes) -> None:
    frame, points = LineFrame(ax, [line]), line.points[found.present[line.points]]
    best, low, high = (found.values(f"mu_hat{end}") for end in ("", "_low", "_high"))
    shown = np.concatenate([best[points], low[points], high[points], [0.0]])
    bottom, top = shown[np.isfinite(shown)].min(), shown[np.isfinite(shown)].max()
    room = 0.05 * (top - bottom) or 1.0
    ax.set(ylabel=r"Best-fit signal strength $\hat{\mu}$", ylim=(bottom - room, top + room))
    frame.curve(points, best, label="Best fit", color="black", zorder=2.2)
    frame.band(points, np.maximum(low, bottom - 50 * room), high, label="68% interval", color=INNER_BAND, zorder=1)
    ax.axhline(0, color="#555555", lw=0.8, zorder=1.5)
    if 2 * room < 1 < top:
        ax.axhline(1, label=r"$\mu$ = 1", color=THEORY_COLOURS[0], lw=1, ls="--", zorder=1.5)
    frame.flag_failed(points[found.failed[points]])


def _draw_map(plane: Slice, found: Results, ax: Axes) -> None:
    name = "significance" if found.has("significance") else "expected_significance"
    values = np.minimum(found.values(name)[plane.points], _MOST_SIGMA)
    set_frame(ax, plane, padding=0.06)
    style = {"marker": "s", "cmap": "viridis", "vmin": 0, "vmax": np.nanmax([3.0, *values]), "lw": 0}
    x, y = (plane.values(axis) for axis in plane.view.drawn)
    dots = ax.scatter(x, y, np.clip(30_000 / len(x), 6, 400), values, rasterized=len(x) > MOST_VECTORS, **style)
    label = "Local significance" if name == "significance" else r"Expected significance for $\mu$ = 1"
    ax.figure.colorbar(dots, cax=ax.inset_axes((1.02, 0, 0.04, 1)), label=rf"{label} [$\sigma$]")
    mark_failed(ax, plane, found)
    draw_context(ax, plane)
