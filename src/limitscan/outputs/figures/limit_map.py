"""A colour map of the limits in a plane."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm, Normalize

from limitscan.outputs.exclusions.theories import Exclusion, mesh_of
from limitscan.outputs.figures.drawing.labels import limit_label, method_note, wrapped
from limitscan.outputs.figures.drawing.layout import SHADES
from limitscan.outputs.figures.drawing.plot import Plot, panel_plot
from limitscan.outputs.figures.drawing.ticks import label_log_ticks
from limitscan.outputs.figures.frames.line_frame import MOST_VECTORS
from limitscan.outputs.figures.frames.plane_frame import (
    draw_context,
    draw_main_contours,
    draw_unsimulated,
    mark,
    mark_gaps,
    set_frame,
    shows_points,
)
from limitscan.outputs.findings import Findings
from limitscan.outputs.limits import Limits
from limitscan.outputs.slices import Slice

# Viridis, which CMS recommends, without its darkest part: a black contour would vanish there.
_COLOURS = ListedColormap(colormaps["viridis"](np.linspace(0.25, 1, 256)))
_LEVELS = 48
_MOST_DOTS = 600
_LOWEST_CLS = 1e-4


def plots(findings: Findings) -> Iterator[Plot]:
    for plane, limits in findings.panels(findings.limits, planes=True):
        exclusions = findings.exclusions_in(plane, limits)
        curve = "observed" if limits.has("observed") else "expected"
        is_main = limits.combination == (plane.view.combination or findings.limits[0].combination)
        if (is_main or not exclusions) and np.isfinite(limits.values(curve)[plane.points]).any():
            caption = f"The {curve} {limits.kind}, interpolated between the points"
            draw = partial(_draw, plane, limits, curve, exclusions)
            yield panel_plot("map", caption, plane, limits, draw, method_note(limits))


def _draw(plane: Slice, limits: Limits, curve: str, exclusions: list[Exclusion], ax: Axes) -> None:
    in_mu = plane.view.limits_in == "mu"
    values = limits.values(curve) if in_mu else limits.in_quantity(limits.values(curve))
    values = np.where(np.isinf(limits.values(curve)), np.inf, values)  # also of a quantity that falls with μ
    values = np.maximum(values, _LOWEST_CLS) if limits.tests_only else values
    shown = values[plane.points]
    positive = shown[np.isfinite(shown) & (shown > 0)]
    low, high = (positive.min() / 1.001, positive.max() * 1.001) if len(positive) else (0.1, 1.0)
    low, high = plane.view.colour_range or (low, high)
    colours = ScalarMappable((LogNorm if high > 3 * low else Normalize)(low, high), _COLOURS)

    mesh = mesh_of(plane, values)
    set_frame(ax, plane, padding=0.0 if mesh else 0.04)
    triangles = mesh.triangulation(hidden=np.isinf(values[mesh.points])) if mesh else None
    if mesh and triangles and len(triangles.get_masked_triangles()):
        ends = (positive.min(), positive.max()) if len(positive) else (low, high)
        surface = np.clip(np.exp(mesh.surface(np.log(np.clip(values[mesh.points], *ends)))), low, high)
        levels = np.geomspace(0.999 * low, 1.001 * high, _LEVELS + 1)
        shades = ax.tricontourf(triangles, surface, levels=levels, norm=colours.norm, cmap=colours.cmap, zorder=0.5)
        # Edges in the faces' colours hide the seams that PDF viewers show between them.
        shades.set(edgecolor="face", linewidth=0.3, gid=SHADES)
        ax.set_rasterization_zorder(0.6 if len(shown) > MOST_VECTORS else None)
    else:
        for x, y, value in zip(*(plane.values(name) for name in plane.view.drawn), shown, strict=True):
            ax.plot(x, y, marker="s", ms=12 * np.isfinite(value), color=colours.to_rgba(value))

    label = f"{curve.capitalize()} {limit_label(limits, in_mu=in_mu)}"
    bar = ax.figure.colorbar(colours, cax=ax.inset_axes((1.02, 0, 0.04, 1)), label=wrapped(label, 50))
    label_log_ticks(bar.ax.yaxis)
    if mesh and len(shown) <= _MOST_DOTS and shows_points(plane):
        mark(ax, plane, np.isfinite(values), "Scan points", marker="o", ms=2, mew=0.4, color="black", mfc="white")
    draw_unsimulated(ax, mesh)
    draw_main_contours(ax, exclusions, with_sides=True)
    mark_gaps(ax, plane, limits)
    draw_context(ax, plane)
