"""Fonts, sizes and colours."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from threading import RLock
from typing import Any

import matplotlib.style

from limitscan.config.figures import Figures
from limitscan.outputs.figures.drawing.fonts import SANS, SERIF, load_family

# The two bands differ in lightness. Curves take Okabe and Ito's colours, and differ in dashes or markers too.
INNER_BAND, OUTER_BAND = "#62b36f", "#fbe37c"
_BANDS = {"CMS": ("#607641", "#f5bb54")}  # as in its cmsstyle package
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
THEORY_COLOURS = ("#b2182b", "#0072b2", "#7b3294", "#8c510a", "#555555")
THEORY_DASHES = ("-", "-.", (0, (6, 1.5, 1, 1.5, 1, 1.5)), (0, (8, 2)))
EARLIER_COLOURS = ("#008b9b", "#8c6bb1", "#a6761d", "#d6604d", "#666666")
FAILED = "#b2182b"
MARKERS = ("o", "s", "^", "D", "v", "P", "*", "h")

# Each experiment's style in mplhep, its font, the font for the formulas' other symbols, and their size.
STYLES = {
    None: (None, SERIF, "stix", 14),
    "ATLAS": ("ATLAS", SANS, "stixsans", 13),
    "CMS": ("CMS", SANS, "stixsans", 13),
    "LHCb": ("LHCb2", SERIF, "stix", 14),
}

# The experiments' own styles are made for canvases of different sizes. These suit a journal's column.
_COMMON: dict[str, Any] = {
    "axes.autolimit_mode": "data",
    "axes.formatter.limits": (-4, 6),
    "axes.formatter.min_exponent": 0,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "axes.axisbelow": False,
    "axes.labelpad": 5,
    "axes.labelsize": 15,
    "axes.linewidth": 1,
    "axes.titley": 1,  # saves looking for the place of a title in each drawing
    "axes.unicode_minus": True,
    "legend.borderaxespad": 0,
    "legend.borderpad": 0.2,
    "legend.columnspacing": 1.2,
    "legend.fontsize": "small",
    "legend.frameon": False,
    "legend.handlelength": 2,
    "legend.handletextpad": 0.6,
    "legend.labelspacing": 0.3,
    "legend.title_fontsize": "small",
    "lines.linewidth": 1.6,
    "lines.markeredgewidth": 1,
    "lines.markersize": 4,
    "patch.linewidth": 0,
    "savefig.bbox": "standard",
    "svg.hashsalt": "limitscan",
    "xaxis.labellocation": "right",
    "xtick.top": True,
    "yaxis.labellocation": "top",
    "ytick.right": True,
}
# TrueType, not Type 3. Without the second, matplotlib 3.11 embeds each font in a PDF twice.
TRUE_TYPE: dict[Any, Any] = {"pdf.fonttype": 42, "ps.fonttype": 42}
_TICKS = {"direction": "in", "labelsize": "medium", "minor.visible": True, "major.size": 7, "minor.size": 3.5}
_TICKS |= {"major.width": 0.9, "minor.width": 0.7, "major.pad": 5, "minor.pad": 5}
_COMMON |= {f"{axis}tick.{key}": value for axis in "xy" for key, value in _TICKS.items()}


# Matplotlib's settings are global. Two threads that each changed and restored them would leave one's behind.
DRAWING = RLock()


def band_colours(settings: Figures) -> tuple[str, str]:
    """Return the colours of the inner and the outer band."""
    return _BANDS.get(settings.experiment or "", (INNER_BAND, OUTER_BAND))


@contextmanager
def styled(settings: Figures, *, lasting: bool = False) -> Iterator[None]:
    """Make figures look the same whatever the user's matplotlibrc says.

    A `lasting` figure may be saved after the context. Its formulas keep to one of matplotlib's own sets of fonts,
    since any other set is looked up only then.
    """
    name, family, symbols, size = STYLES.get(settings.experiment, STYLES[None])
    faces = {"rm": "", "it": ":italic", "bf": ":bold", "bfit": ":italic:bold"}
    formulas = {kind: family + face for kind, face in faces.items()}
    formulas |= dict.fromkeys(["cal", "sf", "tt"], "STIXSizeOneSym")  # it has no letters, so they fall back
    formulas |= {"fontset": symbols if lasting else "custom", "fallback": symbols}
    formulas["default"] = matplotlib.rcParamsDefault["mathtext.default"]  # mplhep's would slant digits too
    fonts = {"font.family": [family, "STIXGeneral", "DejaVu Sans"], "font.size": size}
    fonts |= {f"mathtext.{key}": value for key, value in formulas.items()}
    own = getattr(import_module("mplhep").style, name) if name else {}
    with DRAWING, matplotlib.style.context(["default", own, _COMMON, TRUE_TYPE, fonts]):
        load_family(family)
        yield
