"""What a column or an array holds, going by its name."""

import re

from echobench.io.tables import words

_LENGTH_UNIT = "(|nm|um|mm|cm|m|in)"
_TIME_UNIT = "(|[fpnum]?s)"
_AXIS = "(?:axis|vec|vector|array|list|grid|mesh|coords?|values?|vals)?"
_POSITION = re.compile(
    r"(?:(rx|receivers?)|tx|transmitter|pos|positions?|scan|stage)?"
    rf"(xx?|yy?|zz?)(?:pos|positions?|s|{_AXIS}){_LENGTH_UNIT}"
)
_LIST = re.compile(rf"(?:(positions?|pos)|receivers?){_LENGTH_UNIT}")
_OTHERS = {
    "rotation": r"(?:rotation|turntable)(?:angle)?(deg|rad)",
    "frequency": rf"(?:f|freqs?|frequency|frequencies){_AXIS}(|[kmgt]?hz)",
    "sample rate": r"(?:fs|fsamp|sampl(?:e|ing)(?:rate|freq|frequency))(|[kmgt]?hz)",
    "time step": rf"(?:dt|deltat|timestep|tstep|sampl(?:e|ing)(?:interval|period)){_TIME_UNIT}",
    "time": rf"(?:t|time|seconds?|tau|(?:optical|time)?delay)(?:abs|{_AXIS}){_TIME_UNIT}",
}
_PARTS = {
    "real": {"re", "real", "i"},
    "imaginary": {"im", "imag", "imaginary", "q"},
    "phase": {"phase", "angle", "ang", "deg", "rad"},
    "size": {"mag", "magnitude", "abs", "amplitude", "amp", "db"},
    "point": {"point"},
    "complex": {"value", "sweep", "sweeps", "s11", "s21", "s12", "s22"},
}
DECIBELS = re.compile(
    r"(?:dB|(?<![A-Za-z])(?i:db))(?i:fs|[muµ]?[vw]|s?m|[ci])?(?![A-Za-z])|(?i:log[ _]?mag[a-z]*)"
)
_ROW_LABELS = {"", "unnamed0", "index", "row", "n", "no"}
COORDINATES = ("x", "y", "z", "receiver x", "receiver y", "receiver z")


def meaning(name: str) -> tuple[str, str]:
    """What a column or an array is by its name, and its unit: `Y (mm)` gives ("y", "mm")."""
    # The slash is a unit's in `y/mm`, and a group's in `scan/y`.
    for parts in map(words, (name, name.rpartition("/")[2])):
        if parts[:1] == ["times"]:  # Its s is no unit.
            parts[0] = "time"
        candidate = "".join(parts)
        if match := _POSITION.fullmatch(candidate):
            return "receiver " * bool(match[1]) + match[2][0], match[3]
        if match := _LIST.fullmatch(candidate):
            return "positions" if match[1] else "receivers", match[2]
        for role, pattern in _OTHERS.items():
            if match := re.fullmatch(pattern, candidate):
                return role, match[1]
    return "", ""


def value_words(name: str) -> list[str]:
    """`S21Real` and `s21_real` both give ["s21", "real"]. Any logarithmic unit gives "db"."""
    return words(re.sub(r"(?<=[a-z\d])(?=[A-Z][a-z\d])", " ", DECIBELS.sub(" db ", name)))


def value_part(name: str) -> str:
    """What a column of a long table holds, such as "real" for `S11 (re)`, or else nothing."""
    said = set(value_words(name))
    return next((part for part, names in _PARTS.items() if names & said), "")


def labels_rows(name: str) -> bool:
    """Whether this is how pandas, R or MATLAB heads a column of row names."""
    return "".join(words(name)) in _ROW_LABELS


def columns_of(role: str, header: list[str]) -> dict[int, str]:
    """The numbers of the columns that hold `role`, such as "frequency", each with its unit."""
    return {i: unit for i, (meant, unit) in enumerate(map(meaning, header)) if meant == role}
