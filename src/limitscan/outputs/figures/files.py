"""A figure as files."""

from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import TICKDOWN, TICKLEFT, TICKRIGHT, TICKUP
from matplotlib.ticker import FixedLocator, NullLocator

from limitscan.config.figures import Figures
from limitscan.outputs.figures.plot import Plot, draw
from limitscan.outputs.figures.style import styled

_DPI = 150
_OPTIONS: dict[str, dict[str, Any]] = {  # without dates, so that a rerun gives the same bytes
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
    "png": {"pil_kwargs": {"compress_level": 3}},
}


def render(plot: Plot, settings: Figures) -> dict[str, bytes]:
    """Return a plot's file in each of the wanted formats, and in any case as PNG for the report."""
    figure = Figure(dpi=_DPI)
    canvas = FigureCanvasAgg(figure)
    ax = draw(plot, settings, figure)
    files = {}
    with styled(settings):
        _settle_ticks(ax)
        # Measured once for all formats: `bbox_inches="tight"` would draw each of them twice.
        crop = figure.get_tightbbox(canvas.get_renderer()).padded(0.06)  # type: ignore[no-untyped-call]
        for suffix in sorted({*settings.formats, "png"}):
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


def draw_sample(settings: Figures) -> None:
    """Draw a figure for nothing, which loads the fonts, the parser of formulas and the writers of files."""
    render(Plot("", "", lambda ax: ax.set(xticks=[], yticks=[], xlabel=r"$\mu$"), size=(1, 1)), settings)
