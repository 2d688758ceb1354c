"""Saves a figure so that its text reads as it was typed, in any script that a font here has."""

import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from echobench.files import printable
from echobench.notes import tell

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_NAMED = 5
REGULAR_WEIGHT = 400


def save(figure: "Figure", target: Any, **options: Any) -> None:
    """As `figure.savefig`, which takes the `options`."""
    with lettered(figure):
        figure.savefig(target, **options)


@contextmanager
def lettered(figure: "Figure") -> Iterator[None]:
    """Gives each text the fonts that it needs, and tells of characters that no font has.

    Text stays text: a dollar sign starts no formula, and SVG and PDF files can be edited.
    """
    from matplotlib import rc_context
    from matplotlib.font_manager import findfont
    from matplotlib.text import Text

    for axes in figure.axes:
        # The names of categories become texts only once they are asked for.
        axes.get_xticklabels(), axes.get_yticklabels()
    added: set[str] = set()
    lacking: dict[str, None] = {}
    for text in figure.findobj(Text):
        text.set(text=printable(text.get_text()).replace("\t", " "), parse_math=False)
        if text.get_text().isascii():
            continue
        fonts, missing = _fonts_for(text.get_text(), findfont(text.get_fontproperties()))
        text.set_fontfamily([*text.get_fontfamily(), *map(_family_of, fonts)])
        added.update(fonts)
        lacking |= dict.fromkeys(missing)
    if lacking:
        named = [f"{each} (U+{ord(each):04X})" for each in list(lacking)[:MOST_NAMED]]
        more = " and more" * (len(lacking) > MOST_NAMED)
        tell(
            f"No font on this computer has {', '.join(named)}{more}, "
            "so the figure shows a box for each. Install a font for that script, such as one of "
            "the Noto family, and draw it again."
        )
    # Journals ask for TrueType in PDF, which cannot hold the outlines of a PostScript-based font.
    embedding = 3 if any(map(_has_postscript_outlines, added)) else 42
    style: Any = {"svg.fonttype": "none", "pdf.fonttype": embedding}
    with rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from")
        yield


def _fonts_for(text: str, own_font: str) -> tuple[list[str], list[str]]:
    """The few fonts that have what `own_font` lacks of the text, and the characters left over."""
    visible = [each for each in dict.fromkeys(text) if unicodedata.category(each)[0] != "C"]
    missing = [each for each in visible if ord(each) not in _characters_of(own_font)]
    fonts: list[str] = []
    while missing:
        codes = set(map(ord, missing))
        best = max(_system_fonts(), key=lambda font: len(codes & _characters_of(font)), default="")
        if not codes & _characters_of(best):
            break
        fonts.append(best)
        missing = [each for each in missing if ord(each) not in _characters_of(best)]
    return fonts, missing


@cache
def _system_fonts() -> list[str]:
    """Their files, with plain upright faces first.

    They are looked up afresh, since Matplotlib's own list lacks those installed after it was made.
    """
    from matplotlib.font_manager import findSystemFonts, ttfFontProperty
    from matplotlib.ft2font import FT2Font

    ranks = {}
    for file in findSystemFonts():
        with suppress(OSError, RuntimeError, ValueError):
            face = ttfFontProperty(FT2Font(file))
            # That font claims every character, and draws a box for each.
            if "lastresort" not in face.name.replace(" ", "").lower():
                boldness = abs(int(face.weight) - REGULAR_WEIGHT)
                ranks[file] = face.style != "normal", boldness, "Serif" in face.name, file
    return sorted(ranks, key=ranks.__getitem__)


@cache
def _characters_of(font: str) -> frozenset[int]:
    from matplotlib.font_manager import get_font

    return frozenset(get_font(font).get_charmap() if font else ())


@cache
def _family_of(font: str) -> str:
    """Makes the font known to Matplotlib."""
    from matplotlib.font_manager import fontManager, get_font

    fontManager.addfont(font)
    return get_font(font).family_name


def _has_postscript_outlines(font: str) -> bool:
    from fontTools.ttLib import TTFont

    with TTFont(font, fontNumber=0, lazy=True) as opened:
        return "glyf" not in opened
