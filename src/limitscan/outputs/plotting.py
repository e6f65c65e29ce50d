"""A run's figures from Python, as matplotlib axes."""

from os import PathLike
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from limitscan.config.base import validate
from limitscan.config.figures import Figures
from limitscan.errors import InputError
from limitscan.outputs.figures.drawing.plot import Plot, draw
from limitscan.outputs.figures.drawing.style import DRAWING, TRUE_TYPE, styled
from limitscan.outputs.figures.kinds import all_plots
from limitscan.outputs.findings import Findings
from limitscan.outputs.run import FinishedRun


def list_figures(folder: str | PathLike[str], **settings: Any) -> list[str]:
    """Return the names of the figures of the run in `folder`. Keywords replace those of the config's `figures`."""
    return list(_plots(_restyled(Path(folder), settings)))


def plot(folder: str | PathLike[str], name: str | None = None, *, ax: Axes | None = None, **settings: Any) -> Axes:
    """Draw a figure of the run in `folder`, and return its matplotlib axes for further changes.

    `name` is one of `list_figures(folder)`, by default the first. It is drawn on `ax`, or on a new pyplot figure.
    Keywords replace those of the config's `figures`, as in `experiment="CMS"`. Only the run's tables are read.
    """
    run = _restyled(Path(folder), settings)
    plots = _plots(run)
    chosen = plots.get(name or next(iter(plots), ""))
    if chosen is None:
        raise InputError(f"{folder} has no figure {name!r}. It has: {', '.join(plots) or 'none'}.")
    target = ax or _new_figure()
    with styled(run.settings, lasting=True):
        return draw(chosen, run.settings, target)


class _JournalFigure(Figure):
    """Is saved without Type 3 fonts, which journals refuse, although matplotlib's defaults are left alone."""

    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        with DRAWING, rc_context(TRUE_TYPE):
            super().savefig(*arguments, **keywords)


def _new_figure() -> Figure:
    from matplotlib import pyplot

    with DRAWING:
        return pyplot.figure(FigureClass=_JournalFigure)


def _plots(run: FinishedRun) -> dict[str, Plot]:
    with DRAWING:  # labels are tried on matplotlib's one parser of formulas
        return {plot.name: plot for plot in all_plots(Findings(run))}


def _restyled(folder: Path, settings: dict[str, Any]) -> FinishedRun:
    if "earlier" in settings:
        raise InputError("earlier: these tables are read by `limitscan run`. Add them to the config, or use `ax.plot`.")
    run = FinishedRun(folder)
    presentation = run.presentation
    run.settings = validate(Figures, presentation.figures | settings)
    run.settings.check(presentation.points, run.axes, presentation.combinations, presentation.methods)
    return run
