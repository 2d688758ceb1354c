"""What a column or an array holds, going by its name."""

import re

from echobench.io.tables import words

_LENGTH_UNIT = "(|nm|um|mm|cm|m|in)"
_POSITION = re.compile(
    rf"(?:(rx|receivers?)|tx|transmitter|pos|positions?)?([xyz])(?:pos|position|axis|s)?{_LENGTH_UNIT}"
)
_FREQUENCY = re.compile(r"(?:f|freqs?|frequency|frequencies)(|[kmgt]?hz)")
_LIST = re.compile(rf"(?:(positions?|pos)|receivers?){_LENGTH_UNIT}")
_PARTS = {
    "real": {"re", "real", "i"},
    "imaginary": {"im", "imag", "imaginary", "q"},
    "phase": {"phase", "angle", "ang", "deg", "rad"},
    "size": {"mag", "magnitude", "abs", "amplitude", "db"},
    "point": {"point"},
    "complex": {"value", "sweep", "sweeps", "s11", "s21", "s12", "s22"},
}


def meaning(name: str) -> tuple[str, str]:
    """What a column or an array is by its name, and its unit: `Y (mm)` gives ("y", "mm")."""
    # The slash is a unit's in `y/mm`, and a group's in `scan/y`.
    for candidate in ("".join(words(each)) for each in (name, name.rpartition("/")[2])):
        if match := _POSITION.fullmatch(candidate):
            return "receiver " * bool(match[1]) + match[2], match[3]
        if match := _FREQUENCY.fullmatch(candidate):
            return "frequency", match[1]
        if match := _LIST.fullmatch(candidate):
            return "positions" if match[1] else "receivers", match[2]
    return "", ""


def value_part(name: str) -> str:
    """What a column of a long table holds, such as "real" for `S11 (re)`, or else nothing."""
    return next((part for part, names in _PARTS.items() if names & set(words(name))), "")


def frequency_columns(header: list[str]) -> dict[int, str]:
    """Their numbers, each with its unit."""
    return {i: unit for i, (role, unit) in enumerate(map(meaning, header)) if role == "frequency"}
