"""Confidence regions: the allowed parts of a plane, each parameter's likelihood scan, and all their intervals."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.tri import Triangulation

from limitscan.outputs.figures.diagnostics.diagnosed import figure_number, name_rows
from limitscan.outputs.figures.diagnostics.profile import below_top
from limitscan.outputs.figures.drawing.labels import caption_of, label_of, title_of
from limitscan.outputs.figures.drawing.layout import lock_range
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.figures.drawing.style import COLOURS, THEORY_COLOURS
from limitscan.outputs.findings import Findings
from limitscan.outputs.regions import Region, read_confidence_regions
from limitscan.outputs.results import column
from limitscan.outputs.text import percent

_MOST_SCANS = 12
_DASHES = ("-", "--", ":", "-.", (0, (6, 2, 1, 2, 1, 2)))
_FILLS = ("#6aaed6", "#b0d2e8", "#d6e6f4", "#e8f1fa", "#f3f8fd")  # from the innermost level outwards
_METHODS = {"asymptotic": "", "toys": "Feldman–Cousins"}


def plots(findings: Findings) -> Iterator[Plot]:
    wanted = [findings.run.coordinates(point).items() for point in findings.run.wanted_points()]
    for _, group in groupby(read_confidence_regions(findings.run), key=lambda region: region.results):
        every = list(group)
        chosen = [one for one in every if any(one.coordinates.items() <= point for point in wanted)]
        for region in chosen or [every[len(every) // 2]]:
            yield from _plots_of(region)


def _plots_of(region: Region) -> Iterator[Plot]:
    def plot(kind: str, caption: str, draw: Callable[..., None], calculator: str, *arguments: str) -> Plot:
        return Plot(
            name="_".join([kind, *arguments, region.name]),
            caption=caption_of(region.results, region.coordinates, caption),
            title=title_of(region.results, region.coordinates, _METHODS[calculator]),
            draw=partial(draw, region, *arguments),
            size=(5.6, max(4.2, 0.4 * len(region.names)) if kind == "intervals" else 4.2),
        )

    of_intervals = str(region.intervals["calculator"].iloc[0])
    if len(region.names) == 2 and region.tested[region.names].nunique().min() > 1:
        yield plot("allowed", "The allowed regions, with the best fit", _draw_plane, region.row["calculator"])
    for name in region.names[:_MOST_SCANS]:
        yield plot("scan", f"The profile likelihood in {name}, with its intervals", _draw_scan, of_intervals, name)
    if len(region.names) > 1 and not region.results.settings["axes"]:
        yield plot("intervals", "Each parameter's intervals, with the others profiled", _draw_summary, of_intervals)


def _label(region: Region, name: str) -> str:
    run = region.results.run
    return r"$\mu$" if name == "mu" and name not in run.settings.labels else label_of(run, name)


def _expected_label(region: Region) -> str:
    return "Expected" if np.isfinite(list(region.place("reference", "expected").values())).all() else "No signal"


def _is_log(region: Region, name: str, values: np.ndarray) -> bool:
    """Follow the config, or else the spacing of the tested values."""
    if (named := region.results.run.settings.regions.log) is not None:
        return name in named and values.max() > 0
    distinct = np.unique(values)
    return bool(distinct[0] >= 0 and len(distinct) > 4 and np.median(distinct) < 0.1 * distinct[-1])


def _draw_plane(region: Region, ax: Axes) -> None:
    names = sorted(region.names, key=lambda name: name != region.results.run.settings.regions.x)
    rows, levels = region.tested, region.results.settings["cl"]
    logs = [_is_log(region, name, column(rows, name)) for name in names]
    rows = rows[np.all([(rows[name] > 0) | (not is_log) for name, is_log in zip(names, logs, strict=True)], axis=0)]
    x, y = (column(rows, name) for name in names)
    # Triangles are chosen as they will be seen, whatever the parameters' units.
    seen = [np.log(values) if is_log else values for values, is_log in zip((x, y), logs, strict=True)]
    mesh = Triangulation(x, y, Triangulation(*((one - one.min()) / np.ptp(one) for one in seen)).triangles)
    edges = np.sqrt(-2 * np.log(1 - np.array(levels)))
    for curve in region.curves:
        # By Wilks' theorem this is √q, which is nearly linear in the distance from a minimum.
        height = np.sqrt(-2 * np.log(column(rows, "p_value" if curve == "observed" else "p_expected").clip(1e-9, 1)))
        colour, label = ("black", "Observed") if curve == "observed" else (COLOURS[1], _expected_label(region))
        if (height[y == y.max()] < edges[-1]).any():  # room above would look excluded
            lock_range(ax)
        if curve == "observed":
            ax.tricontourf(mesh, height, [-1, *edges], colors=_FILLS[: len(levels)])
        for cl, edge, dashes, fill in zip(levels, edges, _DASHES, _FILLS, strict=False):
            if curve == "observed":
                ax.fill([], [], color=fill, label=f"{label}, {percent(cl)} CL")
            ax.plot([], [], color=colour, ls=dashes, lw=1.3, label=f"{label}, {percent(cl)} CL")
            ax.tricontour(mesh, height, [edge], colors=colour, linestyles=[dashes], linewidths=1.3)
    if "observed" in region.curves:
        ax.plot(
            *(region.place("best", "observed").get(name, np.nan) for name in names),
            "kP",
            ms=8,
            mec="white",
            label="Best fit",
        )
    if np.isfinite(
        reference := [region.place("reference", region.curves[0]).get(name, np.nan) for name in names]
    ).all():
        ax.plot(*reference, "D", color=THEORY_COLOURS[0], ms=6, mec="white", label=_label(region, "Reference"))
    ax.set(xscale="log" if logs[0] else "linear", yscale="log" if logs[1] else "linear")
    ax.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
    ax.set(xlabel=_label(region, names[0]), ylabel=_label(region, names[1]))


def _draw_scan(region: Region, name: str, ax: Axes) -> None:
    rows, levels = region.table("profiles"), region.results.settings["cl"]
    rows = rows[rows["parameter"] == name]
    x, critical = column(rows, "value"), [NormalDist().inv_cdf((1 + cl) / 2) ** 2 for cl in levels]
    top = 1.5 * critical[-1] + 3
    for curve in region.curves:
        q = column(rows, "q" if curve == "observed" else "q_expected").clip(max=1e6)
        looks = ("black", "-", "Observed") if curve == "observed" else (COLOURS[1], "--", _expected_label(region))
        ax.plot(*below_top(x, q, top), color=looks[0], ls=looks[1], label=looks[2])
    is_wilks = region.intervals["calculator"].iloc[0] == "asymptotic"
    for index, (cl, level, fill) in enumerate(zip(levels, critical, _FILLS, strict=False)):
        found = region.intervals_of(name, region.curves[0], cl)[["low", "high"]].to_numpy(float)
        words = ", ".join(f"[{figure_number(low)}, {figure_number(high)}]" for low, high in found[:2])
        label = f"{percent(cl)}: " + (words if 0 < len(found) < 3 else f"{len(found)} intervals")
        for ends in found.clip(x[0], x[-1]):
            ax.fill_between(ends, 0, level if is_wilks else top / 2, color=fill, lw=0, zorder=-index, label=label)
        if is_wilks:
            ax.axhline(level, color="0.5", lw=0.7, ls=":", zorder=1)
    is_log = _is_log(region, name, x)
    ax.set(xscale="log" if is_log else "linear", xlim=(x[x > 0].min() if is_log else x[0], x[-1]), ylim=(0, top))
    ax.set(xlabel=_label(region, name), ylabel=r"$-2\,\Delta\,\ln\,L$")


def _draw_summary(region: Region, ax: Axes) -> None:
    heights, levels = name_rows(ax, [_label(region, name) for name in region.names]), region.results.settings["cl"]
    ends = region.intervals[["low", "high", "best"]].to_numpy(float)
    left, right = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
    left, right = left - 0.05 * (right - left), right + 0.05 * (right - left)
    for curve, shift in zip(region.curves, (0.08, -0.12) if len(region.curves) > 1 else (0.0,), strict=True):
        colour, label = ("black", "Observed") if curve == "observed" else (COLOURS[1], "Expected")
        for name, height in zip(region.names, heights + shift, strict=True):
            for index, cl in enumerate(levels):
                looks: dict[str, Any] = {"color": colour, "lw": 4.5 / (1 + 2 * index), "solid_capstyle": "butt"}
                for low, high in (
                    region.intervals_of(name, curve, cl)[["low", "high"]].to_numpy(float).clip(left, right)
                ):
                    ax.plot([low, high], [height] * 2, label=f"{label}, {percent(cl)} CL", **looks)
        best = [region.place("best", curve).get(name, np.nan) for name in region.names]
        ax.plot(best, heights + shift, "o", color=colour, mfc="white", ms=7)
    ax.tick_params(axis="y", labelsize=14)
    ax.set(xlim=(left, right), xlabel="Value")
