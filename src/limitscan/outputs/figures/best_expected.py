"""Which member of a best-expected combination was chosen at each point of a plane."""

from collections.abc import Iterator
from functools import partial

from matplotlib.axes import Axes

from limitscan.outputs.exclusions.theories import Exclusion
from limitscan.outputs.figures.drawing.labels import caption_of, label_of, title_of
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.figures.drawing.style import COLOURS, MARKERS
from limitscan.outputs.figures.frames import plane_frame
from limitscan.outputs.findings import Findings
from limitscan.outputs.limits import Limits
from limitscan.outputs.slices import Slice


def plots(findings: Findings) -> Iterator[Plot]:
    for plane, limits in findings.panels(findings.limits, planes=True):
        if "chosen" in limits.rows and limits.rows["chosen"].iloc[plane.points].notna().any():
            yield Plot(
                name=f"chosen_{plane.name}_{limits.combination}_{limits.method}",
                caption=caption_of(limits, plane.fixed, "The member with the best expected limit at each point"),
                title=title_of(limits, plane.fixed, "best expected limit", combination=False),
                draw=partial(_draw, plane, limits, findings.exclusions_in(plane, limits)),
            )


def _draw(plane: Slice, limits: Limits, exclusions: list[Exclusion], ax: Axes) -> None:
    plane_frame.set_frame(ax, plane, padding=0.04)
    chosen = limits.rows["chosen"]
    # Numbered over the whole run, so that a member looks the same in every plane.
    for index, member in enumerate(sorted(chosen.dropna().unique())):
        style = {"marker": MARKERS[index % len(MARKERS)], "color": COLOURS[index % len(COLOURS)], "mew": 0}
        size = 1.2 * plane_frame.marker_size(plane)
        plane_frame.mark(ax, plane, chosen.to_numpy() == member, label_of(plane.run, member), ms=size, **style)
    plane_frame.draw_main_contours(ax, exclusions)
    plane_frame.mark_gaps(ax, plane, limits)
    plane_frame.draw_context(ax, plane)
