"""Small TrueType copies of the figures' fonts, kept beside matplotlib's own list of fonts.

Journals refuse Type 3 fonts, and matplotlib embeds a font in any other way only if it is TrueType, which the
experiments' font is not. Embedding also takes time in proportion to the whole font, in every PDF.
"""

from functools import cache
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

import matplotlib
from fontTools.ttLib import TTFont
from matplotlib.font_manager import fontManager

SERIF, SANS = "Limitscan Serif", "Limitscan Sans"

_FACES = ("Regular", "Italic", "Bold", "Bold Italic")
_ORIGINALS = {
    SERIF: ("matplotlib", "mpl-data/fonts/ttf/STIXGeneral{}.ttf", ("", "Italic", "Bol", "BolIta")),
    SANS: ("mplhep_data", "fonts/texgyreheros/texgyreheros-{}.otf", ("regular", "italic", "bold", "bolditalic")),
}
# Latin, accents, Greek and some signs. Any other character comes from the next font in the style's list.
CHARACTERS = "".join(map(chr, [*range(0x20, 0x180), *range(0x300, 0x309), *range(0x391, 0x3CA)])) + "–—‘’“”…′−∞≤≥≈→ℓϵϕ"
_ROUNDING = 0.5  # of the outlines, in thousandths of the font's size


@cache
def load_family(family: str) -> None:
    """Make `SERIF` or `SANS` known to matplotlib."""
    package, pattern, originals = _ORIGINALS[family]
    for face, name in zip(_FACES, originals, strict=True):
        original = Path(str(files(package) / pattern.format(name)))
        digest = crc32(Path(__file__).read_bytes() + original.read_bytes())
        copy = Path(matplotlib.get_cachedir()) / f"limitscan-{digest:08x}.ttf"
        if not copy.exists():
            with TemporaryDirectory(dir=copy.parent) as scratch:  # another run may be making it too
                _small_copy(original, family, face).save(made := Path(scratch) / "font")
                made.replace(copy)
        fontManager.addfont(copy)


def _small_copy(original: Path, family: str, face: str) -> TTFont:
    from fontTools.fontBuilder import FontBuilder
    from fontTools.pens.cu2quPen import Cu2QuPen
    from fontTools.pens.ttGlyphPen import TTGlyphPen
    from fontTools.subset import Options, Subsetter

    font = TTFont(original, recalcTimestamp=False)
    # Kerning is most of the cost of embedding, and formulas, which is what italics are for, have none.
    unused = ["GSUB", "FFTM", "MATH", *(["GPOS", "GDEF"] if face == "Italic" else [])]
    subsetter = Subsetter(Options(layout_features=["kern"], hinting=False, glyph_names=True, drop_tables=unused))
    subsetter.populate(text=CHARACTERS)
    subsetter.subset(font)
    builder = FontBuilder(font=font)
    if "CFF " in font:
        outlines = {}
        for name, glyph in font.getGlyphSet().items():
            glyph.draw(Cu2QuPen(pen := TTGlyphPen(None), _ROUNDING, reverse_direction=True))
            outlines[name] = pen.glyph()
        del font["CFF "]
        font.sfntVersion, builder.isTTF = "\0\1\0\0", True
        builder.setupGlyf(outlines)
        builder.setupMaxp()
    names = {"familyName": family, "styleName": face, "fullName": f"{family} {face}"}
    notice = font["name"].getDebugName(0)
    builder.setupNameTable(names | {"psName": f"{family}-{face}".replace(" ", ""), "copyright": notice}, mac=False)
    return font
