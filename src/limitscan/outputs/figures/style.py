"""Fonts, sizes and colours."""

from contextlib import AbstractContextManager
from typing import Any

import matplotlib.style

from limitscan.config.figures import Figures

# The two bands differ in lightness. Curves take Okabe and Ito's colours, and differ in dashes or markers too.
INNER_BAND, OUTER_BAND = "#62b36f", "#fbe37c"
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
THEORY_COLOURS = ("#b2182b", "#0072b2", "#7b3294", "#8c510a", "#555555")
THEORY_DASHES = ("-", "-.", (0, (6, 1.5, 1, 1.5, 1, 1.5)), (0, (8, 2)))
FAILED = "#b2182b"
MARKERS = ("o", "s", "^", "D", "v", "P", "*", "h")

_NEUTRAL = {"font.family": ["STIXGeneral", "DejaVu Sans"], "mathtext.fontset": "stix", "font.size": 14}
_NEUTRAL |= {"pdf.fonttype": 42}  # the experiments' fonts are not TrueType, and are valid in a PDF only as Type 3
_SANS = {"font.family": ["TeX Gyre Heros", "DejaVu Sans"], "mathtext.fontset": "stixsans", "font.size": 13}
_SERIF = _NEUTRAL | {"font.family": ["TeX Gyre Termes", "DejaVu Sans"], "pdf.fonttype": 3}
_EXPERIMENTS = {"ATLAS": ("ATLAS", _SANS), "CMS": ("CMS", _SANS), "LHCb": ("LHCb2", _SERIF)}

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
_TICKS = {"direction": "in", "labelsize": "medium", "minor.visible": True, "major.size": 7, "minor.size": 3.5}
_TICKS |= {"major.width": 0.9, "minor.width": 0.7, "major.pad": 5, "minor.pad": 5}
_COMMON |= {f"{axis}tick.{key}": value for axis in "xy" for key, value in _TICKS.items()}


def styled(settings: Figures) -> AbstractContextManager[None]:
    """Return a context in which figures look the same whatever the user's matplotlibrc says."""
    if settings.experiment is None:
        return matplotlib.style.context(["default", _COMMON, _NEUTRAL])
    import mplhep

    name, fonts = _EXPERIMENTS[settings.experiment]
    return matplotlib.style.context(["default", getattr(mplhep.style, name), _COMMON, fonts])
