"""What figures with two axes share: the frame, contour lines, and marks on points."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.patheffects import withStroke

from limitscan.outputs.exclusions.mesh import Mesh
from limitscan.outputs.exclusions.theories import Exclusion, mesh_of
from limitscan.outputs.figures.drawing.labels import label_of, typeset
from limitscan.outputs.figures.drawing.layout import lock_range
from limitscan.outputs.figures.drawing.style import FAILED
from limitscan.outputs.figures.frames.earlier import draw_earlier
from limitscan.outputs.figures.frames.line_frame import MOST_VECTORS
from limitscan.outputs.limits import Limits
from limitscan.outputs.results import Results
from limitscan.outputs.slices import Slice


def set_frame(ax: Axes, plane: Slice, *, padding: float = 0.0) -> None:
    """Label the axes, and fit them to the points with `padding`, a fraction of their extent, around."""
    view = plane.view
    for letter, name, fixed_range in zip("xy", view.drawn, (view.x_range, view.y_range), strict=True):
        scaled = plane.scaled(name)
        room = padding * np.ptp(scaled) if np.ptp(scaled) else 0.1 * abs(scaled[0]) or 1.0
        ends = fixed_range or plane.unscaled(name, np.array([scaled.min() - room, scaled.max() + room]))
        scale = "log" if plane.is_log(name) else "linear"
        ax.set(**{f"{letter}scale": scale, f"{letter}lim": ends, f"{letter}label": label_of(plane.run, name)})
    if view.y_range:
        lock_range(ax)


def draw_contour(ax: Axes, exclusion: Exclusion, curve: str, **style: Any) -> None:
    if lines := exclusion.contours.get(curve):
        ax.plot(*_joined(lines), **style)


def draw_main_contours(ax: Axes, exclusions: list[Exclusion]) -> None:
    """Draw the first theory's observed and expected contours, to be seen on any background."""
    halo = [withStroke(linewidth=3.2, foreground="white")]
    for exclusion in exclusions[:1]:
        draw_contour(ax, exclusion, "observed", label="Observed", color="black", path_effects=halo)
        draw_contour(ax, exclusion, "expected", label="Expected", color="black", ls="--", lw=1.3, path_effects=halo)


def mark(ax: Axes, plane: Slice, which: np.ndarray, label: str, **style: Any) -> None:
    """Mark those of the plane's points for which the run's `which` holds."""
    marked = which[plane.points]
    if marked.any():
        x, y = (plane.values(name)[marked] for name in plane.view.drawn)
        unclipped = not (plane.view.x_range or plane.view.y_range)
        ax.plot(x, y, ls="", label=label, clip_on=not unclipped, rasterized=len(x) > MOST_VECTORS, **style)


def mark_gaps(ax: Axes, plane: Slice, limits: Limits) -> None:
    """Mark the points that failed or have no finite limit."""
    main = limits.values("observed" if limits.has("observed") else "expected")
    size = marker_size(plane)
    mark(ax, plane, np.isinf(main), "No finite limit", marker="^", color="#555555", mfc="white", ms=size, zorder=2.4)
    mark_failed(ax, plane, limits)


def mark_failed(ax: Axes, plane: Slice, results: Results) -> None:
    mark(ax, plane, results.failed, "Failed", marker="x", color=FAILED, ms=7, mew=1.8, zorder=2.5)


def marker_size(plane: Slice) -> float:
    return float(np.clip(90 / np.sqrt(len(plane.points)), 1.5, 6))


def draw_hull(ax: Axes, exclusion: Exclusion) -> None:
    """Draw the gaps, and the sides of the hull at which contours can end where the frame does not show them."""
    mesh = mesh_of(exclusion.slice, exclusion.margins["expected"]) if "expected" in exclusion.margins else None
    if mesh is None:
        return
    draw_unsimulated(ax, mesh)
    sides = mesh.sides()
    shown = (sides[:, 0] != sides[:, 1]).all(axis=1)
    # The frame grows upwards to hold the legend, so it does not mark where an exclusion meets the highest points.
    heights = exclusion.slice.values(str(exclusion.slice.view.y))
    highest = exclusion.slice.points[heights == heights.max()]
    if any((margin[highest] > 0).any() for margin in exclusion.margins.values()):
        shown |= (sides[:, :, 1] == sides[:, :, 1].max()).all(axis=1)
    if shown.any():
        ax.plot(*_joined(sides[shown]), label="Edge of the scan", color="#999999", lw=0.8, zorder=1.9)


def draw_unsimulated(ax: Axes, mesh: Mesh | None) -> None:
    if mesh and mesh.gaps.triangles.any():
        ax.add_artist(PathPatch(mesh.gap_outline(), label="No points", facecolor="#dddddd", lw=0, zorder=0.4))


def _joined(lines: Iterable[np.ndarray]) -> np.ndarray:
    """Return the x and the y of several lines, with gaps between them."""
    gap = np.full((1, 2), np.nan)
    return np.concatenate([piece for line in lines for piece in (line, gap)]).T


def draw_context(ax: Axes, plane: Slice) -> None:
    """Draw earlier results and the kinematic boundary, which ends at the highest point."""
    draw_earlier(ax, plane.run, plane.view)
    if boundary := plane.view.boundary:
        x = (np.geomspace if ax.get_xscale() == "log" else np.linspace)(*ax.get_xlim(), 400)
        y = boundary.slope * x + boundary.intercept
        bottom, top = ax.get_ylim()
        y[(y < bottom) | (y > top)] = np.nan
        ax.plot(x, y, label=typeset(boundary.label), color="#777777", ls="-.", lw=1)
