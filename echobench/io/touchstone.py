"""Touchstone files. scikit-rf's `Touchstone` reads version 2; its `Network` would unpickle them.

Version 1 is split here, because scikit-rf takes any fall in frequency for the start of noise data.
"""

import io
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.files import read_text
from echobench.io.traces import MAX_BYTES, Traces, from_pairs, parameter_name

MAX_PORTS = 256
NOISE_NUMBERS = 5
SUFFIX = re.compile(r"\.(?:[syzgh](\d+)p|ts)", re.IGNORECASE)
_OPTIONS = re.compile(
    r"^[ \t]*#[\s;,]*?(?=(?:[kmgt]?hz|[syzgh]|db|ma|ri|r)\b|$)(.*)", re.IGNORECASE | re.MULTILINE
)
_HERTZ = {"ghz": 1e9, "hz": 1.0, "khz": 1e3, "mhz": 1e6, "thz": 1e12}
_REFERENCE = "r", "ohm", "ohms", "term", "fterm"
_COLUMN_NAMES = re.compile(r"(\s*\n)[ \t]*freq.*", re.IGNORECASE)
_VERSION_2 = re.compile(r"^[ \t]*\[version\][ \t]*2", re.IGNORECASE | re.MULTILINE)
_AGAIN = "correct it, or save the file again"


class Options(NamedTuple):
    """Those of the option line, with the standard's defaults."""

    unit: str = "ghz"
    parameter: str = "s"
    form: str = "ma"
    ohms: str = "50"


class Network(Traces):
    """Its traces are a whole matrix of S-parameters, row by row."""

    @property
    def s(self) -> NDArray[np.complex128]:
        """Shaped (frequency, to port, from port)."""
        ports = math.isqrt(len(self.names))
        return self.values.reshape(-1, ports, ports)


def is_touchstone(path: Path) -> bool:
    # macOS leaves a "._" file beside each one that it copies to a foreign disk.
    return bool(SUFFIX.fullmatch(path.suffix)) and not path.name.startswith("._")


def read_touchstone(path: str | Path) -> Network:
    path = Path(path)
    if not (suffix := SUFFIX.fullmatch(path.suffix)):
        raise InputError(f"{path} is not named as a Touchstone file: end it in .s1p, .s2p or .ts")
    text, options = _standard(read_text(path, MAX_BYTES), path)
    stated = re.findall(r"(?i)\[number of ports\]\s*(\d{1,20})", text) if "[" in text else []
    ports = max(map(int, stated or [suffix[1] or 0]))
    if not 1 <= ports <= MAX_PORTS:
        raise InputError(
            f"{path} claims {ports:,} ports, and may have 1 to {MAX_PORTS}: "
            "state their number in its name, as in .s2p, or under [Number of Ports]"
        )
    read = _version_2 if "[" in text and _VERSION_2.search(text) else _version_1
    with np.errstate(all="ignore"):
        frequencies, s = read(text, options, ports, path)
        frequencies_hz = frequencies * _HERTZ[options.unit]
    return Network.checked(path, frequencies_hz, _names(ports), s.reshape(len(s), ports**2))


@cache
def _names(ports: int) -> list[str]:
    return [parameter_name(to + 1, from_ + 1) for to, from_ in np.ndindex(ports, ports)]


def _version_1(
    text: str, options: Options, ports: int, path: Path
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The frequencies in the file's unit, and S."""
    if "[" in text:
        text = re.sub(r"(?i)\[(version\].*|end\])", "", text)
    if not text or text.isspace():
        raise InputError(f"{path} holds no data: save it again")
    lines, rows = text.split("\n"), np.empty((0, 0))
    # The usual file has a line to each frequency, and NumPy splits it in a fifth of the time.
    with suppress(ValueError):
        rows = np.loadtxt(lines, comments=None, ndmin=2)
    if rows.shape[1] != 1 + 2 * ports**2:
        rows = _records(lines, ports, path)
    matrices = from_pairs(rows[:, 1::2], rows[:, 2::2], options.form).reshape(-1, ports, ports)
    if ports == 2:
        matrices = matrices.swapaxes(1, 2)  # They come in the order S11, S21, S12, S22.
    return rows[:, 0], _as_s(matrices, options.parameter, path)


def _records(lines: list[str], ports: int, path: Path) -> NDArray[Any]:
    """(frequency, number). Values come in pairs, so an odd count of numbers begins a frequency."""
    width = 1 + 2 * ports**2
    records: list[tuple[int, list[float]]] = []
    for number, cells in _numbers(lines, path):
        so_far = len(records[-1][1]) if records else width
        if so_far >= width or (len(cells) % 2 and so_far % 2):
            records.append((number, cells))
        else:
            records[-1][1].extend(cells)
    count = len(records)
    while ports == 2 and count > 1 and len(records[count - 1][1]) == NOISE_NUMBERS:
        count -= 1
    # Noise data begin within the sweep. A last line that was cut short does not.
    if count < len(records) and records[count][1][0] <= max(row[0] for _, row in records[:count]):
        del records[count:]
    for number, row in records:
        if len(row) != width:
            fitting = math.isqrt(len(row) // 2)
            misnamed = len(row) == 1 + 2 * fitting**2 > 1 and number == records[0][0]
            raise InputError(
                f"{path}, line {number}: a frequency has {len(row)} numbers, where a {ports}-port "
                f"file has {width}: {f'end its name in .s{fitting}p' if misnamed else _AGAIN}"
            )
    return np.array([row for _, row in records])


def _numbers(lines: list[str], path: Path) -> list[tuple[int, list[float]]]:
    """Each line that is not empty, with its number."""
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            rows.append((number, [float(cell) for cell in line.split()]))
        except ValueError:
            raise InputError(
                f"{path}, line {number}: {line.strip()[:40]!r} is not a row of numbers: {_AGAIN}"
            ) from None
    return [(number, cells) for number, cells in rows if cells]


def _as_s(matrices: NDArray[Any], parameter: str, path: Path) -> NDArray[Any]:
    """In version 1, Z, Y, G and H are normalised to the reference."""
    if parameter == "s":
        return matrices
    from skrf import network

    try:
        return np.asarray(getattr(network, f"{parameter}2s")(matrices, 1))
    except (ValueError, IndexError):
        raise InputError(
            f"{path}: its {parameter.upper()}-parameters give no S-parameters: export those"
        ) from None


def _version_2(
    text: str, options: Options, ports: int, path: Path
) -> tuple[NDArray[Any], NDArray[Any]]:
    from skrf.io.touchstone import Touchstone

    information = r"(?is)\[begin information\].*?(\[end information\]|\Z)"
    text = re.sub(information, lambda block: "\n" * block[0].count("\n"), text)
    _numbers(re.sub(r"\[.*", "", text).split("\n"), path)
    text = re.sub(r"\][ \t]*", "] ", _VERSION_2.sub("[Version] 2", text))
    # Half a matrix has no order, and scikit-rf would fill it from the half that is missing.
    if re.search(r"(?i)\[matrix format\] (lower|upper)", text):
        text += "\n[Two-Port Data Order] 12_21"
    stream = io.StringIO(f"# Hz {options.parameter} {options.form} r {options.ohms}\n{text}")
    stream.name = f"file.s{ports}p"
    try:
        file = Touchstone(stream)
    except (ValueError, IndexError, TypeError, KeyError) as error:
        raise InputError(
            f"{path} does not fit its keywords for {ports} ports ({error}): {_AGAIN}"
        ) from None
    if file.frequency_nb not in (None, len(file.f)):
        raise InputError(
            f"{path} claims {file.frequency_nb:,} frequencies under [Number of Frequencies], "
            f"and has {len(file.f):,}: {_AGAIN}"
        )
    # scikit-rf would spread the one value of a one-port line over a whole matrix.
    if len(file.f) and file.s_flat.shape[1] == 1 < ports:
        raise InputError(f"{path} claims {ports} ports, and holds one: {_AGAIN}")
    return file.f, file.s


def _standard(text: str, path: Path) -> tuple[str, Options]:
    """Only the keywords and numbers, each on its own line still, and what the option line says."""
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    # DOS ended a file with Ctrl-Z.
    text, options = text.rstrip("\x1a"), Options()
    # Below the last comment there is nothing to search.
    if "!" in text:
        above, _, below = text.rpartition("!")
        text = re.sub("!.*", "", above) + "\n" + below.partition("\n")[2]
    if match := _OPTIONS.search(text):
        # Whatever stands above the option line, other than a keyword, is a title.
        head = re.sub(r"(?m)^(?![ \t]*\[).*", "", text[: match.start()])
        options = _option_line(match[1], f"{path}, line {head.count(chr(10)) + 1}")
        names = _COLUMN_NAMES.match(text, match.end())
        text = head + (names[1] + text[names.end() :] if names else text[match.end() :])
    text = text.replace("nan(ind)", "nan")  # As programs on Windows write it, for 0 Hz.
    if "#" in text:
        text = re.sub(r"(?m)^[ \t]*#.*", "", text)  # The standard ignores further option lines.
    if any(mark in text for mark in ",;−"):
        # Commas are decimal unless numbers have points, or a line has nothing else between them.
        numbers = re.sub(r"\[.*", "", text)
        comma = " " if "." in numbers or re.search(r"\d,\d*,|,\s", numbers) else "."
        spelling = str.maketrans({",": comma, ";": " ", "−": "-"})
        lines = text.split("\n")
        text = "\n".join(line if "[" in line else line.translate(spelling) for line in lines)
    return text, options


def _option_line(line: str, where: str) -> Options:
    """The standard allows any order and any gaps."""
    kinds = tuple(_HERTZ), ("s", "y", "z", "g", "h"), ("ma", "db", "ri")
    given = re.sub(r"(?<=\d),(?=\d)", ".", line.lower()).replace(",", " ").replace(";", " ").split()
    ohms = [word for word in given if re.match(r"\(?[\d.+]", word)]
    if odd := set(given) - {*_REFERENCE, *ohms, *(word for kind in kinds for word in kind)}:
        raise InputError(
            f"{where}: {min(odd)!r} has no meaning in the option line: "
            "keep only its unit, parameter, form and impedance, as in # GHz S RI R 50"
        )
    unit, parameter, form = (next((w for w in given if w in kind), kind[0]) for kind in kinds)
    return Options(unit, parameter, form, " ".join(ohms) or "50")


def write_touchstone(
    path: Path, frequencies_hz: NDArray[np.float64], s: NDArray[Any], comments: Sequence[str]
) -> None:
    """A file of up to four ports, whose numbers read back exactly. `s` is as `Network.s`."""
    ports, digits = s.shape[1], 9 if s.dtype == np.complex64 else 17
    values = (s.swapaxes(1, 2) if ports == 2 else s).reshape(len(s), -1)
    rows = np.column_stack([frequencies_hz, np.ascontiguousarray(values, complex).view(float)])
    matrix_row = f" %.{digits}g" * 2 * ports
    record = "%.17g" + ("\n" if ports > 2 else "").join([matrix_row] * ports) + "\n"
    with path.open("x", encoding="ascii", errors="replace") as file:
        file.writelines(f"! {' '.join(comment.split())}\n" for comment in comments)
        file.write("# Hz S RI R 50\n" + record * len(rows) % tuple(rows.ravel().tolist()))
