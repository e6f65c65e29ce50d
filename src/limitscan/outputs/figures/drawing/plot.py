"""One figure: from its description to axes."""

from collections.abc import Callable
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from limitscan.config.figures import Figures
from limitscan.outputs.figures.drawing.labels import caption_of, title_of
from limitscan.outputs.figures.drawing.layout import finish
from limitscan.outputs.results import Results
from limitscan.outputs.slices import Slice

_MARGINS = (1.0, 0.8, 1.2, 0.5)  # inches left, below, right and above the frame; files are cropped to what is drawn


@dataclass(frozen=True)
class Plot:
    """`draw` puts curves, axis labels and ranges on the axes. The legend is made from the curves' labels."""

    name: str
    caption: str  # plain text, for the report
    draw: Callable[[Axes], object]
    title: str = ""  # stands above the legend's entries
    size: tuple[float, float] = (5.6, 4.2)  # of the frame, in inches


def panel_plot(
    kind: str, caption: str, part: Slice, results: Results, draw: Callable[[Axes], None], *notes: str
) -> Plot:
    """Return the plot of one combination's and method's results in a slice, named and titled after them."""
    return Plot(
        name=f"{kind}_{part.name}_{results.combination}_{results.method}",
        caption=caption_of(results, part.fixed, caption),
        title=title_of(results, part.fixed, *notes),
        draw=draw,
    )


def draw(plot: Plot, settings: Figures, target: Axes | Figure) -> Axes:
    """Draw a plot on existing axes, or on an empty figure, in the current style."""
    ax = target if isinstance(target, Axes) else _add_frame(target, *plot.size)
    plot.draw(ax)
    finish(ax, plot.title, settings)
    return ax


def _add_frame(figure: Figure, width: float, height: float) -> Axes:
    left, bottom, right, top = _MARGINS
    across, up = left + width + right, bottom + height + top
    figure.set_size_inches(across, up)
    return figure.add_axes((left / across, bottom / up, width / across, height / up))
