"""One figure: from its description to axes and files."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from importlib import import_module
from io import BytesIO
from typing import Any

import matplotlib.backends.backend_pdf  # noqa: F401  (a run imports this module while it waits for its fits)
import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import TICKDOWN, TICKLEFT, TICKRIGHT, TICKUP
from matplotlib.ticker import FixedLocator, NullLocator

from limitscan.config.figures import Figures
from limitscan.outputs.figures import FIGURES
from limitscan.outputs.figures.layout import finish
from limitscan.outputs.figures.style import styled
from limitscan.outputs.findings import Findings
from limitscan.outputs.text import file_names

_DPI = 150
_MARGINS = (1.0, 0.8, 1.2, 0.5)  # inches left, below, right and above the frame; files are cropped to what is drawn
_OPTIONS: dict[str, dict[str, Any]] = {  # without dates, so that a rerun gives the same bytes
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
    "png": {"pil_kwargs": {"compress_level": 3}},
}


@dataclass(frozen=True)
class Plot:
    """`draw` puts curves, axis labels and ranges on the axes. The legend is made from the curves' labels."""

    name: str
    caption: str  # plain text, for the report
    draw: Callable[[Axes], None]
    title: str = ""  # stands above the legend's entries
    size: tuple[float, float] = (5.6, 4.2)  # of the frame, in inches


def all_plots(findings: Findings) -> list[Plot]:
    """Return a run's figures, not yet drawn, each named as its files are."""
    plots = [plot for kind in FIGURES for plot in import_module(f"{__package__}.{kind}").plots(findings)]
    names = file_names((plot.name for plot in plots), longest=120)
    return [replace(plot, name=name) for plot, name in zip(plots, names, strict=True)]


def draw(plot: Plot, settings: Figures, target: Axes | Figure) -> Axes:
    """Draw a plot on existing axes, or on an empty figure."""
    with styled(settings):
        ax = target if isinstance(target, Axes) else _add_frame(target, *plot.size)
        plot.draw(ax)
        finish(ax, plot.title, settings)
    return ax


def render(plot: Plot, settings: Figures, formats: Iterable[str]) -> dict[str, bytes]:
    """Return a plot's file in each format."""
    figure = Figure(dpi=_DPI)
    canvas = FigureCanvasAgg(figure)
    ax = draw(plot, settings, figure)
    files = {}
    with styled(settings):
        _settle_ticks(ax)
        # Measured once for all formats: `bbox_inches="tight"` would draw each of them twice.
        crop = figure.get_tightbbox(canvas.get_renderer()).padded(0.06)  # type: ignore[no-untyped-call]
        for suffix in formats:
            file = BytesIO()
            figure.savefig(file, format=suffix, dpi=_DPI, bbox_inches=crop, **_OPTIONS[suffix])
            files[suffix] = file.getvalue()
    return files


def _settle_ticks(ax: Axes) -> None:
    """Fix the ticks of a finished figure, and draw the minor ones as rows of markers, which is far quicker."""
    sides: Any = (
        (ax.xaxis, ax.get_xaxis_transform(), (TICKUP, TICKDOWN)),
        (ax.yaxis, ax.get_yaxis_transform(), (TICKRIGHT, TICKLEFT)),
    )
    for axis, transform, markers in sides:
        low, high = sorted(axis.get_view_interval())
        places = axis.get_minorticklocs()
        if any(axis.get_minor_formatter().format_ticks(list(places))):
            continue
        places = places[(places >= low) & (places <= high)]
        axis.set_minor_locator(NullLocator())
        axis.set_major_locator(FixedLocator(list(axis.get_majorticklocs())))
        style = {"color": "black", "ls": "", "ms": rcParams["xtick.minor.size"], "mew": rcParams["xtick.minor.width"]}
        for edge, marker in enumerate(markers):
            x, y = (places, np.full(len(places), edge))[:: 1 if axis is ax.xaxis else -1]
            ax.add_artist(Line2D(x, y, marker=marker, transform=transform, zorder=2.5, **style))


def _add_frame(figure: Figure, width: float, height: float) -> Axes:
    left, bottom, right, top = _MARGINS
    across, up = left + width + right, bottom + height + top
    figure.set_size_inches(across, up)
    return figure.add_axes((left / across, bottom / up, width / across, height / up))
