"""A figure as files."""

from io import BytesIO

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.backends.backend_pdf import RendererPdf
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox
from pypdfium2 import PdfDocument

from limitscan.config.figures import Figures
from limitscan.outputs.figures.drawing.plot import Plot, draw
from limitscan.outputs.figures.drawing.style import styled
from limitscan.outputs.figures.drawing.ticks import settle_ticks

_DPI = 150
_POINTS_AN_INCH = 72
_PADDING = 0.06  # inches around what is drawn
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}  # so that a rerun gives the same bytes


def render(plot: Plot, settings: Figures) -> dict[str, bytes]:
    """Return a plot's file in each of the wanted formats, and in any case as PDF and PNG."""
    figure = _Canvas(Figure(dpi=_POINTS_AN_INCH)).figure
    files = {}
    with styled(settings):
        draw(plot, settings, figure)
        crop = _settle(figure).padded(_PADDING)
        for suffix in _UNDATED.keys() & {"pdf", *settings.formats}:
            figure.savefig(file := BytesIO(), format=suffix, dpi=_DPI, bbox_inches=crop, metadata=_UNDATED[suffix])
            files[suffix] = file.getvalue()
    return files | {"png": _as_png(files["pdf"])}


def draw_sample(settings: Figures) -> None:
    """Draw a figure for nothing, which loads the fonts, the parser of formulas and the writers of files."""
    render(Plot("", "", lambda ax: ax.set(xticks=[], yticks=[], xlabel=r"$\mu$"), size=(1, 1)), settings)


class _Canvas(FigureCanvasBase):
    """Measures text as a PDF sets it, and never draws for a screen. That saves a fifth of a figure's time."""

    _ruler = RendererPdf(None, _DPI, 1, 1)  # type: ignore[no-untyped-call]

    def get_renderer(self) -> RendererPdf:
        return self._ruler


def _settle(figure: Figure) -> Bbox:
    """Fix the ticks and the labels of a finished figure, so that saving it only draws. Return its extent in inches."""
    panels = [panel for ax in figure.axes for panel in (ax, *ax.child_axes)]
    axes = [(panel, axis) for panel in panels for axis in (panel.xaxis, panel.yaxis)]
    for _, axis in axes:
        settle_ticks(axis)
    extent = figure.get_tightbbox()
    for panel, axis in axes:
        place = (axis.label.get_transform() - panel.transAxes).transform(axis.label.get_position())
        axis.set_label_coords(*place)
    return extent


def _as_png(pdf: bytes) -> bytes:
    """Return a picture of the PDF, which takes a tenth of the time of drawing the figure again."""
    with PdfDocument(pdf) as document:
        picture = document[0].render(scale=_DPI / _POINTS_AN_INCH, rev_byteorder=True).to_pil()
    picture.save(file := BytesIO(), "png", compress_level=3, dpi=(_DPI, _DPI))
    return file.getvalue()
