"""Observed and expected limits, or intervals, along one axis."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from limitscan.outputs.figures.drawing.labels import limit_label, method_note
from limitscan.outputs.figures.drawing.plot import Plot, panel_plot
from limitscan.outputs.figures.drawing.style import COLOURS, MARKERS
from limitscan.outputs.figures.frames.earlier import draw_earlier
from limitscan.outputs.figures.frames.limit_frame import LimitFrame
from limitscan.outputs.figures.frames.line_frame import MOST_MARKERS, is_jagged
from limitscan.outputs.findings import Findings
from limitscan.outputs.limits import CURVES, Limits
from limitscan.outputs.slices import Slice


def plots(findings: Findings) -> Iterator[Plot]:
    for line, limits in findings.panels(findings.limits, planes=False):
        yield panel_plot("limits", limits.kind, line, limits, partial(_draw, line, limits), method_note(limits))


def _draw(line: Slice, limits: Limits, ax: Axes) -> None:
    frame = LimitFrame(ax, [line])
    points = line.points[limits.present[line.points]]
    ranges = _ranges_of_mu(frame, limits, points)
    ends = [np.ravel(found[1:]) for found in ranges.values()]
    curves = [frame.line(limits, curve)[points] for curve in CURVES if frame.shows(curve)]
    lower, upper = limits.values("observed_lower"), limits.values("observed")
    if frame.shows("observed") and (lower[points] > 0).any():
        not_tiny = np.where(lower > 0, np.maximum(lower, np.nan_to_num(upper, posinf=0) / 100), lower)
        ends.append(frame.shown(limits, not_tiny)[points])
    frame.fit(limits, points, [*curves, *ends])
    ax.set_ylabel(limit_label(limits, in_mu=line.view.limits_in == "mu"))

    if frame.shows("observed"):
        _observed(frame, limits, points)
    if frame.shows("expected"):
        frame.curve(points, frame.line(limits, "expected"), label="Expected (median)", color="black", ls="--", lw=1.3)
    frame.expected_bands(limits, points)
    if frame.shows("sensitivity"):
        frame.curve(points, frame.line(limits, "sensitivity"), label="Sensitivity (mean)", color="black", ls=":")
    _excluded_ranges(frame, ranges)
    frame.theories(limits, points)
    draw_earlier(ax, line.run, line.view)
    main = "observed" if limits.has("observed") and frame.shows("observed") else "expected"
    if frame.shows("calculators") and frame.shows(main):
        is_readable = not is_jagged(frame.line(limits, main)[points])
        _calculators(frame, limits, points, frame.line(limits, main if is_readable else "expected"))
    if not limits.is_lower_limit:
        frame.flag(points[np.isinf(limits.values(main)[points])], "No finite limit", "^", "#555555")
    frame.flag(points[limits.rows["status"].to_numpy()[points] == "empty"], "Empty interval", "v", "#555555")
    frame.flag_failed(points[limits.failed[points]])


def _observed(frame: LimitFrame, limits: Limits, points: np.ndarray) -> None:
    """Draw the limit, and where μ = 0 is rejected also the other end and what lies between."""
    limit, mu = frame.line(limits, "observed"), limits.values("observed")
    names = {
        end: f"Observed {limits.side(end, in_mu=frame.view.limits_in == 'mu')} end" for end in limits.observed_ends
    }
    style = {"label": names["observed"] if limits.is_interval else "Observed", "color": "black", "zorder": 2.2}
    frame.curve(points, np.where(mu == 0, frame.reach(limit), limit), **style)
    if len(points) <= MOST_MARKERS and np.isfinite(limit[points]).any():
        frame.marks(points, limit, marker="o", ms=3.5, **style)
    if frame.shows("unconstrained") and (limits.values("observed_unconstrained")[points] < mu[points]).any():
        unconstrained = frame.reach(frame.values(limits, "observed_unconstrained"))
        frame.curve(points, unconstrained, label="Without power constraint", color="#555555", lw=0.8)
    if (is_two_sided := limits.values("observed_lower") > 0)[points].any():
        other = frame.values(limits, "observed_lower")
        style |= {"label": names["observed_lower"], "color": COLOURS[0]}
        if is_readable := not is_jagged(limit[points]):
            frame.curve(points, frame.reach(other), **style)
        if len(points) <= MOST_MARKERS or not is_readable:
            frame.marks(points[is_two_sided[points]], other, marker="^", ms=4.5 if is_readable else 1.5, **style)
        if frame.shows("allowed") and not limits.is_lower_limit:
            ends = np.where(is_two_sided, other, np.nan), frame.values(limits, "observed")
            frame.between(points, *ends, label="Allowed, without μ = 0", color=COLOURS[0], alpha=0.3, lw=0, zorder=1.6)


def _calculators(frame: LimitFrame, limits: Limits, points: np.ndarray, values: np.ndarray) -> None:
    """Mark each point's calculator on the main curve, when they differ."""
    used = limits.rows["calculator"].iloc[points]
    if used.nunique() > 1:
        for index, name in enumerate(sorted(used.dropna().unique())):
            own = points[(used == name).to_numpy(dtype=bool, na_value=False)]
            style = {"marker": MARKERS[index], "color": "black", "mfc": ("black", "white", "#999999")[index % 3]}
            sparse = own if len(points) <= MOST_MARKERS else own[:: len(points) // 25]
            frame.marks(sparse, values, label=name.capitalize(), ms=5, zorder=2.3, **style)


def _ranges_of_mu(frame: LimitFrame, limits: Limits, points: np.ndarray) -> dict[str, np.ndarray]:
    """Return the x, the lower and the upper end of the observed and the expected excluded ranges of μ."""
    table = limits.excluded_mu[limits.excluded_mu.index.isin(points)]
    ranges = {}
    for curve in ("observed", "expected"):
        rows = table[table["curve"] == curve]
        if len(rows) and frame.shows(curve):
            at, ends = rows.index.to_numpy(), rows[["mu_low", "mu_high"]].to_numpy(dtype=float).T
            shown = ends if frame.view.limits_in == "mu" else limits.in_quantity(ends, at)
            ranges[curve] = np.vstack([frame.x[at], shown])
    return ranges


def _excluded_ranges(frame: LimitFrame, ranges: dict[str, np.ndarray]) -> None:
    styles = {"observed": ("#222222", 1.6, 2.1), "expected": ("#8db8dd", 5, 1.4)}
    for curve, (x, low, high) in ranges.items():
        colour, width, zorder = styles[curve]
        label = f"Excluded range, {curve}"
        frame.ax.vlines(x, frame.reach(low), frame.reach(high), label=label, color=colour, lw=width, zorder=zorder)
