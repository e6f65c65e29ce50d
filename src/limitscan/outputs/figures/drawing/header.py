"""The experiment's label, the status, the energy and the luminosity on a figure."""

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.text import Text

from limitscan.config.figures import Figures
from limitscan.outputs.figures.drawing.labels import typeset, with_rare_characters
from limitscan.outputs.figures.drawing.style import STYLES


def add_header(ax: Axes, settings: Figures, *, inside: bool) -> list[Text]:
    """Add the experiment, the status, the energy and the luminosity, inside the frame only where that is the custom."""
    energy, luminosity = _with_unit(settings.energy, "TeV"), _with_unit(settings.luminosity, "fb$^{-1}$")
    if settings.experiment == "CMS":
        conditions = f"{luminosity} ({energy})" if energy and luminosity else energy or luminosity
    else:
        conditions = ", ".join(filter(None, [energy and rf"$\sqrt{{s}}$ = {energy}", luminosity]))
    status, conditions = typeset(settings.status), with_rare_characters(conditions)
    if settings.experiment is None or settings.experiment not in STYLES:
        return _plain_header(ax, typeset(settings.experiment or ""), status, conditions)
    import mplhep

    label = getattr(mplhep, settings.experiment.lower()).label
    place = 4 if inside and settings.experiment != "CMS" else 0
    font = {"fontsize": rcParams["font.size"], "fontname": rcParams["font.family"]}
    if settings.experiment == "ATLAS":
        font["fontstyle"] = ("italic", "normal", "normal", "normal")  # mplhep would slant the energy too
    texts = label(ax=ax, data=True, llabel=status, rlabel=conditions, loc=place, **font)
    return [text for text in texts if text is not None]


def _plain_header(ax: Axes, name: str, status: str, conditions: str) -> list[Text]:
    corners = [(0, "left", name or status), (1, "right", conditions)]
    texts = [ax.text(x, 1.015, text, ha=ha, va="bottom", transform=ax.transAxes) for x, ha, text in corners if text]
    if name:
        texts[0].set_fontweight("bold")
    if name and status:
        texts.append(ax.annotate(status, (1, 0), (5, 0), xycoords=texts[0], textcoords="offset points", va="bottom"))
    return texts


def _with_unit(value: float | str | None, unit: str) -> str:
    return "" if value is None else typeset(value) if isinstance(value, str) else f"{value:g} {unit}"
