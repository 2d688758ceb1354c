"""What can be read of a text in some Windows code page, when nothing says which.

No library can tell them apart in a word or two: the bytes of "телефон" are also "òåëåôîí". So this
codec has only ASCII, the signs of units, and the few letters that the Western and Central
European pages share and that spell no word in the others. Any other byte becomes UNREADABLE.
"""

import codecs
from collections.abc import Iterable

from echobench.errors import InputError

ANY_WINDOWS = "echobench_any_windows"
UNREADABLE = "\N{REPLACEMENT CHARACTER}"
_SHARED = "°±µ²ÄÖÜäöüßÉé"
_TABLE = {n: chr(n) if n < 128 or chr(n) in _SHARED else UNREADABLE for n in range(256)}
_CODEC = codecs.CodecInfo(
    codecs.ascii_encode, lambda raw, errors="strict": codecs.charmap_decode(raw, errors, _TABLE)
)
codecs.register({ANY_WINDOWS: _CODEC}.get)


def require_readable(lines: Iterable[str], source: object) -> None:
    """For the text that is kept, such as labels. What a comment says does not matter."""
    for number, line in enumerate(lines, 1):
        if UNREADABLE in line:
            raise InputError(
                f"{source}, line {number}, has letters in an unknown code page: save it as UTF-8"
            )
