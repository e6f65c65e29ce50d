"""The limits on the number of signal events, region by region."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from limitscan.outputs.figures.drawing.labels import band_styles, caption_of, label_of, title_of, wrapped
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.findings import Findings
from limitscan.outputs.results import Results, read_regions


def plots(findings: Findings) -> Iterator[Plot]:
    for regions in read_regions(findings.run):
        yield Plot(
            name=f"regions_{regions.combination}_{regions.method}",
            caption=caption_of(regions, {}, "Limits on the number of events of any signal in each region"),
            title=title_of(regions, {}),
            draw=partial(_draw, regions),
            size=(float(np.clip(0.25 * len(regions.rows), 5.6, 14)), 4.2),
        )


def _draw(regions: Results, ax: Axes) -> None:
    x = np.arange(len(regions.rows))
    if regions.has("observed_events"):
        ax.plot(x, regions.values("observed_events"), label="Observed", color="black", marker="o", ms=5, ls="")
    ax.hlines(regions.values("expected_events"), x - 0.4, x + 0.4, label="Expected (median)", color="black", ls="--")
    for band, style in band_styles(regions).items():
        low, high = (regions.values(f"expected_{side}{band}_events") for side in "mp")
        sides = np.column_stack([x - 0.4, x + 0.4, x + np.nan]).ravel()
        ax.fill_between(sides, low.repeat(3), high.repeat(3), **style)
    step = -(-len(x) // 56)
    names = [wrapped(label_of(regions.run, name), 30) for name in regions.rows["region"]]
    ax.set_xticks(x[::step], names[::step], rotation=40, ha="right", rotation_mode="anchor")
    ax.set_xticks([], minor=True)
    ax.set(xlim=(-0.7, len(x) - 0.3), ylabel=f"{regions.level} limit on signal events")
    if np.ptp(np.log(regions.values("expected_events"))) > np.log(10):
        ax.set_yscale("log")
    else:
        ax.set_ylim(bottom=0)
