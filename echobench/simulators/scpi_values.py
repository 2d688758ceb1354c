"""Reads the parameters of SCPI commands: numbers with units, switches, strings and words."""

import math
import re
from collections.abc import Callable

from echobench.simulators.wire import RefusedError

_SUFFIXES = {"": 1, "HZ": 1, "KHZ": 1e3, "MHZ": 1e6, "GHZ": 1e9, "THZ": 1e12}
_SUFFIXES |= {"DBM": 1, "DB": 1, "S": 1, "MS": 1e-3, "US": 1e-6}
_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:E[+-]?\d+)?)\s*([A-Z]*)")
QUOTED = r"""'[^']*'|"[^"]*\""""


class Word(str):
    """A reply that is sent as it stands, where a plain `str` is sent in quotes."""


def number(text: str, low: float = -math.inf, high: float = math.inf) -> float:
    if text.upper() in ("MIN", "MINIMUM", "MAX", "MAXIMUM"):
        value = low if text.upper().startswith("MIN") else high
    elif not (match := _NUMBER.fullmatch(text.upper())):
        raise RefusedError(-104)
    elif match[2] not in _SUFFIXES:
        raise RefusedError(-131)
    else:
        value = float(match[1]) * _SUFFIXES[match[2]]
    if not (low <= value <= high and math.isfinite(value)):
        raise RefusedError(-222)
    return value


def between(low: float, high: float) -> Callable[[str], float]:
    return lambda text: number(text, low, high)


def whole(low: int, high: int) -> Callable[[str], int]:
    return lambda text: round(number(text, low, high))


def boolean(text: str) -> bool:
    return text.upper() == "ON" if text.upper() in ("ON", "OFF") else round(number(text)) != 0


def string(text: str) -> str:
    if not re.fullmatch(QUOTED, text):
        raise RefusedError(-104)
    return text[1:-1]


def one_of(*mnemonics: str) -> Callable[[str], Word]:
    """Reads the long or short form of any of `mnemonics`, such as "SINGle", as the short one."""
    shorts = {name.upper(): Word(re.sub("[a-z]", "", name)) for name in mnemonics}
    shorts |= {short: short for short in shorts.values()}

    def read(text: str) -> Word:
        if text.upper() not in shorts:
            raise RefusedError(-224)
        return shorts[text.upper()]

    return read
