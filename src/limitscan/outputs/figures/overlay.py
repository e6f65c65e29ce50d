"""Several combinations, methods or values of an axis in one figure."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from limitscan.config.figures import View
from limitscan.outputs.figures.drawing.labels import coordinates_label, label_of, limit_label, theory_note, title_of
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.figures.drawing.style import COLOURS, MARKERS
from limitscan.outputs.figures.frames import plane_frame
from limitscan.outputs.figures.frames.earlier import draw_earlier
from limitscan.outputs.figures.frames.limit_frame import LimitFrame
from limitscan.outputs.findings import Findings, shown_in
from limitscan.outputs.limits import Limits
from limitscan.outputs.slices import Slice

_DASHES = {"observed": "-", "expected": "--"}


class Member(NamedTuple):
    label: str
    slice: Slice
    limits: Limits


def plots(findings: Findings) -> Iterator[Plot]:
    for view in findings.views:
        if view.overlay is None:
            continue
        for members in _groups(findings, view):
            _, part, limits = members[0]
            fixed = {name: value for name, value in part.fixed.items() if name != view.overlay}
            shared = {"combination": limits.combination, "method": limits.method}
            shared.pop(view.overlay, None)
            theory = [theory_note(limits, name) for name in limits.predictions] if view.y else []
            notes = [*theory[:1], limits.level if view.y and view.overlay != "method" else ""]
            name = Slice(part.run, view, fixed, part.points).name
            where = ", ".join(filter(None, [*map(" ".join, shared.items()), part.run.describe(fixed)]))
            yield Plot(
                name="_".join(["overlay", name, "by", view.overlay, *shared.values()]),
                caption=f"Each {view.overlay} side by side, for {where}.",
                title=title_of(limits, fixed, *notes, combination=view.overlay != "combination"),
                draw=partial(_draw_plane, findings, members) if view.y else partial(_draw_line, members),
            )


def _groups(findings: Findings, view: View) -> list[list[Member]]:
    """Return the sets of curves that differ only in what is overlaid."""
    groups: dict[tuple[Any, ...], list[Member]] = {}
    for part in findings.drawn_slices(view):
        for limits in shown_in(part, findings.limits):
            if view.y is None or limits.predictions:
                key = {**part.fixed, "combination": limits.combination, "method": limits.method}
                label = _label(view, limits, key.pop(str(view.overlay), None))
                # Along a line, CLs at μ = 1 cannot share an axis with limits.
                kind = limits.tests_only and view.y is None
                groups.setdefault((*key.values(), kind), []).append(Member(label, part, limits))
    return list(groups.values())[: None if view.slices == "all" else view.slices]


def _label(view: View, limits: Limits, value: Any) -> str:
    if view.overlay == "method":
        return f"{label_of(limits.run, value)}, {limits.level}"
    if isinstance(value, str):
        return label_of(limits.run, value)
    return "Limit" if value is None else coordinates_label(limits.run, {str(view.overlay): value})


def _curves(members: list[Member]) -> Iterator[tuple[Member, str, dict[str, Any]]]:
    """Yield each member's observed and expected curve with its style. Markers tell them apart without colour."""
    for index, member in enumerate(members):
        colour = COLOURS[index % len(COLOURS)]
        style = {"color": colour, "marker": MARKERS[index % len(MARKERS)], "ms": 5, "zorder": 2.2 - index / 100}
        for curve, dashes in _DASHES.items():
            if member.limits.has(curve) and curve not in member.slice.run.settings.hide:
                yield member, curve, style | {"ls": dashes, "mfc": colour if curve == "observed" else "white"}


def _add_key(ax: Axes, members: list[Member]) -> None:
    """Add a legend entry for each member, and for the two kinds of line."""
    entries: dict[str, dict[str, Any]] = {}
    for member, _, style in _curves(members):
        entries.setdefault(member.label, style)
    for curve, dashes in _DASHES.items():
        if any(drawn == curve for _, drawn, _ in _curves(members)):
            entries[curve.capitalize()] = {"color": "black", "ls": dashes}
    for label, style in entries.items():
        ax.plot([], [], label=f" {label}" if label.startswith("_") else label, **style)


def _draw_line(members: list[Member], ax: Axes) -> None:
    frame = LimitFrame(ax, [member.slice for member in members])
    _, line, first = members[0]
    own = {member: member.slice.points[member.limits.present[member.slice.points]] for member in members}
    curves = [(own[member], frame.line(member.limits, curve), style) for member, curve, style in _curves(members)]
    frame.fit(first, line.points, [np.empty(0), *(values[points] for points, values, _ in curves)])
    ax.set_ylabel(limit_label(first, in_mu=line.view.limits_in == "mu", level=line.view.overlay != "method"))
    _add_key(ax, members)
    for index, (points, values, style) in enumerate(curves):
        frame.curve(points, values, **style | {"marker": ""})
        step = -(-len(points) // 12)
        frame.marks(points[index % step :: step], values, **style)
    for points in _theory_lines(frame, members):
        frame.theories(first, points)
    draw_earlier(ax, line.run, line.view)
    failed = [points[member.limits.failed[points]] for member, points in own.items()]
    frame.flag_failed(np.concatenate(failed))


def _theory_lines(frame: LimitFrame, members: list[Member]) -> list[np.ndarray]:
    """Return the points of each slice, or one line through them all where the theories depend on x alone."""
    lines = [part.points for part in dict.fromkeys(member.slice for member in members)]
    points = np.concatenate(lines)
    table = np.nan_to_num(np.column_stack([frame.x, *frame.theory_values(members[0].limits)])[points])
    _, first, same_x = np.unique(table[:, 0], return_index=True, return_inverse=True)
    return [points[first]] if np.allclose(table, table[first][same_x], rtol=1e-9, atol=0) else lines


def _draw_plane(findings: Findings, members: list[Member], ax: Axes) -> None:
    first = members[0].slice
    whole = Slice(first.run, first.view, {}, np.concatenate([member.slice.points for member in members]))
    plane_frame.set_frame(ax, whole)
    _add_key(ax, members)
    for index, (member, curve, style) in enumerate(_curves(members)):
        exclusion = findings.exclusions_in(member.slice, member.limits)[0]
        plane_frame.draw_contour(ax, exclusion, curve, markevery=(0.03 * (index % 4), 0.12), **style)
    for member in members:
        plane_frame.mark_failed(ax, member.slice, member.limits)
    plane_frame.draw_hull(ax, findings.exclusions_in(first, members[0].limits)[0])
    plane_frame.draw_context(ax, first)
