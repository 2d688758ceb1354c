"""The part of GRBL 1.1's G-code that moves a stage in straight lines, with its error codes."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from echobench.simulators.wire import RefusedError

AXES = "XYZ"
MM_PER_INCH = 25.4
_WORD = re.compile(r"([A-Z]?)([+-]?(?:\d+\.?\d*|\.\d+))?")
_GROUPS = {
    "motion": (0, 1),
    "once": (4, 53),
    "plane": (17, 18, 19),
    "units": (20, 21),
    "compensation": (40,),
    "tool length": (49,),
    "coordinates": (54,),
    "distance": (90, 91),
    "feed mode": (94,),
}
_GROUP_OF: dict[float, str] = {code: name for name, codes in _GROUPS.items() for code in codes}
_JOG_GROUPS = ("units", "distance", "once")
_HARMLESS_M_CODES = (5, 9)


@dataclass(frozen=True)
class Modes:
    """What a line leaves in force for the next. The feed is in mm per minute."""

    motion: int = 0
    plane: int = 17
    units: int = 21
    distance: int = 90
    feed: float = 0.0

    def report(self) -> str:
        modes = f"G{self.motion} G54 G{self.plane} G{self.units} G{self.distance} G94"
        return f"[GC:{modes} M5 M9 T0 F{self.feed:.0f} S0]"


class Block(NamedTuple):
    modes: Modes
    target: dict[str, float]
    """Machine coordinates in mm, of the axes that the line names."""
    dwell: float | None


def _words(line: str, *, jog: bool) -> tuple[dict[str, int], dict[str, float]]:
    """The G codes by modal group, and the other values by letter."""
    codes: dict[str, int] = {}
    values: dict[str, float] = {}
    at = 0
    while at < len(line):
        word = _WORD.match(line, at)
        assert word
        if not word[1] or not word[2]:
            raise RefusedError(2 if word[1] else 1)
        letter, value, at = word[1], float(word[2]), word.end()
        if letter == "G":
            if value not in _GROUP_OF:
                raise RefusedError(20)
            if _GROUP_OF[value] in codes:
                raise RefusedError(21)
            codes[_GROUP_OF[value]] = int(value)
        elif letter == "M" and value in _HARMLESS_M_CODES:
            codes["M"] = int(value)
        elif letter not in AXES + "FNPST":
            raise RefusedError(20)
        elif letter in values:
            raise RefusedError(25)
        elif value < 0 and letter not in AXES:
            raise RefusedError(4)
        else:
            values[letter] = value
    if jog and (codes.keys() - _JOG_GROUPS or codes.get("once") == 4):
        raise RefusedError(16)
    return codes, values


def interpret(line: str, modes: Modes, position: dict[str, float], *, jog: bool = False) -> Block:
    """Read a line that is in upper case, without spaces or comments."""
    codes, values = _words(line, jog=jog)
    if jog:
        modes = replace(modes, motion=1, feed=0.0)
    modes = replace(modes, **{name: code for name, code in codes.items() if hasattr(modes, name)})
    scale = MM_PER_INCH if modes.units == 20 else 1.0
    if "F" in values:
        modes = replace(modes, feed=values["F"] * scale)
    relative = modes.distance == 91 and codes.get("once") != 53
    origin = position if relative else dict.fromkeys(AXES, 0.0)
    target = {axis: values[axis] * scale + origin[axis] for axis in AXES if axis in values}
    if codes.get("once") == 4 and "P" not in values:
        raise RefusedError(28)
    if modes.motion == 1 and (target or jog or "motion" in codes) and not modes.feed:
        raise RefusedError(22)
    if "P" in values and codes.get("once") != 4:
        raise RefusedError(36)
    return Block(modes, target, values.get("P"))
