"""Observed and expected exclusion contours in a plane."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from limitscan.outputs.exclusions.theories import THEORY_CURVES, Exclusion
from limitscan.outputs.figures.drawing.labels import band_labels, caption_of, method_note, theory_note, title_of
from limitscan.outputs.figures.drawing.layout import BESIDE
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.figures.drawing.style import COLOURS, MARKERS, THEORY_COLOURS
from limitscan.outputs.figures.frames.plane_frame import (
    band_width,
    draw_context,
    draw_contour,
    draw_hull,
    draw_main_contours,
    fill,
    mark,
    mark_gaps,
    marker_size,
    outlines,
    set_frame,
    shows_points,
)
from limitscan.outputs.findings import Findings
from limitscan.outputs.slices import Slice

_GOLD, _MAROON = "#ffd700", "#800000"  # as in ATLAS's searches for supersymmetry


def plots(findings: Findings) -> Iterator[Plot]:
    for plane, limits in findings.panels(findings.limits, planes=True):
        for exclusion in findings.exclusions_in(plane, limits):
            theory = exclusion.theory if exclusion.theory in plane.run.presentation.theories else ""
            raster = "raster scan" * exclusion.is_raster_scan
            what = (
                f"What the {limits.kind} excludes of the {exclusion.theory} theory{f', as a {raster}' * bool(raster)}"
            )
            yield Plot(
                name=f"contours_{plane.name}_{limits.combination}_{limits.method}_{theory}",
                caption=caption_of(limits, plane.fixed, what),
                title=title_of(
                    limits, plane.fixed, theory_note(limits, theory), limits.level, method_note(limits), raster
                ),
                draw=partial(_draw, plane, exclusion),
            )


def _draw(plane: Slice, exclusion: Exclusion, ax: Axes) -> None:
    main = "observed" if "observed" in exclusion.margins else "expected"
    has_line = bool(exclusion.contours.get(main))
    set_frame(ax, plane, padding=0.0 if has_line else 0.04)
    if plane.run.settings.experiment == "CMS":
        draw_main_contours(ax, [exclusion], with_sides=True)
    elif plane.run.settings.experiment == "ATLAS":
        _as_atlas(ax, exclusion)
    else:
        _plain(ax, exclusion)
    if not has_line and main in exclusion.margins:
        _verdicts(ax, plane, exclusion.margins[main], "Excluded" if main == "observed" else "Expected to be excluded")
    if shows_points(plane) and "calculators" not in plane.run.settings.hide:
        _calculators(ax, plane, exclusion)
    mark_gaps(ax, plane, exclusion.limits)
    draw_hull(ax, exclusion)
    draw_context(ax, plane)


def _plain(ax: Axes, exclusion: Exclusion) -> None:
    red = THEORY_COLOURS[0]
    fill(ax, outlines(exclusion, "observed"), label="Observed", facecolor=red, alpha=0.13, zorder=1.1)
    draw_contour(ax, exclusion, "observed", label="Observed", color=red, lw=2.2, zorder=2.2)
    for curve in THEORY_CURVES:
        draw_contour(ax, exclusion, curve, label="Observed ± 1σ (theory)", color=red, ls=":", lw=1.3)
    draw_contour(ax, exclusion, "expected", label="Expected", color="black", ls="--", lw=1.4)
    _band(ax, exclusion, band_labels(exclusion.limits)[0])


def _as_atlas(ax: Axes, exclusion: Exclusion) -> None:
    label = f"Expected limit ({band_width(exclusion, 'exp')})"
    _band(ax, exclusion, label)
    draw_contour(ax, exclusion, "expected", label=label, color="black", ls=(0, (4, 2)), lw=1.2)
    label = "Observed limit" + r" (± 1$\sigma_\mathrm{theory}$)" * (THEORY_CURVES[0] in exclusion.margins)
    draw_contour(ax, exclusion, "observed", label=label, color=_MAROON, lw=2.2, zorder=2.2)
    for curve in THEORY_CURVES:
        draw_contour(ax, exclusion, curve, label=label, color=_MAROON, ls=":", lw=1.1, gid=BESIDE)


def _band(ax: Axes, exclusion: Exclusion, label: str) -> None:
    if any(exclusion.contours.get(curve) for curve in ("expected_m1", "expected_p1")):
        holes = [outline[::-1] for outline in outlines(exclusion, "expected_p1")]
        fill(ax, outlines(exclusion, "expected_m1") + holes, label=label, facecolor=_GOLD, alpha=0.5)


def _verdicts(ax: Axes, plane: Slice, margin: np.ndarray, label: str) -> None:
    """Without a contour to tell them apart, show which points are excluded."""
    size = marker_size(plane)
    mark(ax, plane, margin > 0, label, marker="o", color=THEORY_COLOURS[0], ms=size)
    mark(ax, plane, margin <= 0, f"Not {label.lower()}", marker="o", color="#555555", mfc="white", ms=size)


def _calculators(ax: Axes, plane: Slice, exclusion: Exclusion) -> None:
    used = exclusion.limits.rows["calculator"]
    names = sorted(used.iloc[plane.points].dropna().unique())
    for index, name in enumerate(names if len(names) > 1 else ()):
        style = {"marker": MARKERS[index + 1], "color": COLOURS[index], "mfc": "none" if index % 2 else None}
        mark(ax, plane, used.to_numpy() == name, name.capitalize(), ms=0.6 * marker_size(plane), mew=0.6, **style)
