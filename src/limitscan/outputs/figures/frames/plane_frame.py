"""What figures with two axes share: the frame, contour lines, and marks on points."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.patheffects import withStroke

from limitscan.config.figures import Boundary
from limitscan.outputs.exclusions.mesh import Mesh, pieces
from limitscan.outputs.exclusions.rounding import rounded
from limitscan.outputs.exclusions.theories import THEORY_CURVES, Exclusion, mesh_of
from limitscan.outputs.figures.drawing.labels import band_labels, label_of, typeset
from limitscan.outputs.figures.drawing.layout import BESIDE, lock_range
from limitscan.outputs.figures.drawing.style import FAILED
from limitscan.outputs.figures.frames.earlier import draw_earlier
from limitscan.outputs.figures.frames.line_frame import MOST_VECTORS
from limitscan.outputs.limits import Limits, switch_of
from limitscan.outputs.results import Results
from limitscan.outputs.slices import Slice

_CMS_RED = "#e42536"


def set_frame(ax: Axes, plane: Slice, *, padding: float = 0.0) -> None:
    """Label the axes, and fit them to the points with `padding`, a fraction of their extent, around."""
    view = plane.view
    for letter, name, fixed_range in zip("xy", view.drawn, (view.x_range, view.y_range), strict=True):
        scaled = plane.scaled(name)
        room = padding * np.ptp(scaled) if np.ptp(scaled) else 0.1 * abs(scaled[0]) or 1.0
        ends = fixed_range or plane.unscaled(name, np.array([scaled.min() - room, scaled.max() + room]))
        if not (fixed_range or plane.is_log(name)) and 0 < ends[0] < 0.02 * ends[1]:
            ends = (0.0, ends[1])  # a mass of 1 GeV stands for 0
        scale = "log" if plane.is_log(name) else "linear"
        ax.set(**{f"{letter}scale": scale, f"{letter}lim": ends, f"{letter}label": label_of(plane.run, name)})
    if view.y_range:
        lock_range(ax)


def is_shown(exclusion: Exclusion, curve: str) -> bool:
    switches = {"observed", "theories"} if curve in THEORY_CURVES else {switch_of(curve)}
    return switches.isdisjoint(exclusion.slice.run.settings.hide)


def draw_contour(ax: Axes, exclusion: Exclusion, curve: str, **style: Any) -> None:
    if is_shown(exclusion, curve) and (lines := exclusion.contours.get(curve)) and (mesh := exclusion.mesh(curve)):
        ax.plot(*_joined(rounded(mesh, line) for line in lines), **style)


def outlines(exclusion: Exclusion, curve: str) -> list[np.ndarray]:
    """Return the outlines of an excluded area, as they are drawn."""
    area = exclusion.area(curve) if is_shown(exclusion, curve) else None
    return [rounded(mesh, outline) for outline in pieces(area)] if area and (mesh := exclusion.mesh(curve)) else []


def fill(ax: Axes, outlines: list[np.ndarray], **style: Any) -> None:
    """Fill some outlines. One that runs the other way round cuts a hole."""
    if outlines:
        ax.add_artist(PathPatch(Path.make_compound_path(*(Path(one, closed=True) for one in outlines)), lw=0, **style))


def band_width(exclusion: Exclusion, source: str) -> str:
    """Return the inner band as `± 1σ` with its `source` as a subscript, or as its coverage."""
    width = band_labels(exclusion.limits)[0].removeprefix("Expected ").removesuffix(" expected")
    return rf"{width[:-1]}$\sigma_\mathrm{{{source}}}$" if width.endswith("σ") else width


def draw_with_sides(ax: Axes, exclusion: Exclusion, curve: str, label: str, **style: Any) -> None:
    """Draw the observed or the expected contour, between thin ones for its uncertainty."""
    draw_contour(ax, exclusion, curve, label=label, zorder=2.2, **style)
    thin = style | {"lw": 1, "gid": BESIDE}
    for side in THEORY_CURVES if curve == "observed" else ("expected_m1", "expected_p1"):
        draw_contour(ax, exclusion, side, label=label, **thin)


def draw_main_contours(ax: Axes, exclusions: list[Exclusion], *, with_sides: bool = False) -> None:
    """Draw the first theory's observed and expected contours as CMS does, to be seen on any background."""
    halo = {"path_effects": [withStroke(linewidth=3.1, foreground="white")]}
    for exclusion in exclusions[:1]:
        theory = r" ± 1$\sigma_\mathrm{theory}$" * (THEORY_CURVES[0] in exclusion.margins)
        theory *= is_shown(exclusion, THEORY_CURVES[0])
        band = f" {band_width(exclusion, 'experiment')}" * is_shown(exclusion, "expected_m1")
        looks = (("observed", theory, "black", "-"), ("expected", band, _CMS_RED, (0, (3, 1.5))))
        for curve, sides, colour, dashes in looks:
            style: dict[str, Any] = {"color": colour, "ls": dashes, "lw": 2.2}
            if with_sides:
                draw_with_sides(ax, exclusion, curve, curve.capitalize() + sides, **style)
            else:
                draw_contour(ax, exclusion, curve, label=curve.capitalize(), **style, **halo)


def shows_points(plane: Slice) -> bool:
    """Say whether to draw how the scan was made: its points, their calculators and its edge. A paper does not."""
    return plane.run.settings.experiment is None if plane.view.show_points is None else plane.view.show_points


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
    if not shows_points(exclusion.slice):
        return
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
        is_written = plane.run.settings.experiment is not None and np.isfinite(y).sum() > 40
        ax.plot(x, y, label=None if is_written else typeset(boundary.label), color="#777777", ls="-.", lw=1)
        if is_written:
            _write_along(ax, plane, boundary, x[np.isfinite(y)])


def _write_along(ax: Axes, plane: Slice, boundary: Boundary, x: np.ndarray) -> None:
    """Write a boundary's label along its middle, on the side that has no points."""
    across, up = (plane.values(name) for name in plane.view.drawn)
    is_above = np.median(up - boundary.slope * across) <= boundary.intercept
    middle, angle = x[len(x) // 2], np.degrees(np.arctan(boundary.slope))
    style: dict[str, Any] = {
        "color": "#666666",
        "fontsize": 10.5,
        "ha": "center",
        "va": "bottom" if is_above else "top",
    }
    style |= {"rotation": angle, "rotation_mode": "anchor", "transform_rotates_text": True}
    ax.text(middle, boundary.slope * middle + boundary.intercept, typeset(boundary.label), **style)
