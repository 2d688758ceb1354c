"""Touchstone files, through scikit-rf's `Touchstone`. Its `Network` would try to unpickle them."""

import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.files import read_text

MAX_PORTS, MAX_BYTES = 256, 100_000_000
SUFFIX = re.compile(r"\.(?:[syzgh](\d+)p|ts)", re.IGNORECASE)
_OPTIONS = re.compile(
    r"^[ \t]*#[\s;,]*?(?=(?:[kmgt]?hz|[syzgh]|db|ma|ri|r)\b|$)([^!\n]*)",
    re.IGNORECASE | re.MULTILINE,
)
_HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9}
_DATA_LINE = re.compile(r"^[ \t]*\d", re.MULTILINE)
_COLUMN_NAMES = re.compile(r"\A((?:!.*)?\s*\n)(?=[ \t]*freq)", re.IGNORECASE)


@dataclass(frozen=True)
class Network:
    path: Path
    frequencies_hz: NDArray[np.float64]
    s: NDArray[np.complex128]
    """Shaped (frequency, to port, from port)."""

    def choose(self, parameter: str | None) -> str:
        """`parameter`, or else the only one that was measured."""
        if parameter:
            return parameter
        # Analysers fill what they did not measure with zero, or with -200 dB.
        measured = np.argwhere(np.abs(self.s).max(axis=0) > 2e-10) + 1
        comma = "," if self.s.shape[1] > 9 else ""
        names = [f"S{to}{comma}{from_}" for to, from_ in measured]
        if len(names) > 1:
            held = ", ".join(names[:16])
            raise InputError(f"{self.path} holds {held}: choose one with --parameter")
        return names[0] if names else "S11"

    def sweep(self, parameter: str | None = None) -> NDArray[np.complex128]:
        name = self.choose(parameter)
        match = re.fullmatch(r"s?(?:(\d)(\d)|(\d{1,9})[,_](\d{1,9}))", name.strip().lower())
        if not match:
            raise InputError(f"{name!r} is not a parameter such as S11, S21 or S12,3")
        to, from_ = (int(port) for port in match.groups() if port)
        if min(to, from_) < 1 or max(to, from_) > self.s.shape[1]:
            raise InputError(f"{self.path} is a {self.s.shape[1]}-port file, with no {name}")
        return self.s[:, to - 1, from_ - 1]


def is_touchstone(path: Path) -> bool:
    # macOS leaves a "._" file beside each one that it copies to a foreign disk.
    return bool(SUFFIX.fullmatch(path.suffix)) and not path.name.startswith("._")


def read_touchstone(path: str | Path) -> Network:
    path = Path(path)
    if not (suffix := SUFFIX.fullmatch(path.suffix)):
        raise InputError(f"{path} is not named as a Touchstone file is: .s1p, .s2p, ... or .ts")
    text, scale = _standard(read_text(path, MAX_BYTES), path)
    stated = re.findall(r"(?i)\[number of ports\]\s*(\d{1,20})", text) if "[" in text else []
    if (ports := max(map(int, [suffix[1] or 1, *stated]))) > MAX_PORTS:
        raise InputError(f"{path} claims {ports:,} ports, and the limit is {MAX_PORTS}")
    try:
        with np.errstate(all="ignore"):
            frequencies, s = _plain_rows(text, path) or _any_rows(text, path)
    except InputError:
        raise
    except (ValueError, IndexError, TypeError, KeyError) as error:
        raise InputError(f"{path}{_flaw(text) or f' is not valid Touchstone: {error}'}") from None
    if not (np.isfinite(s).all() and np.isfinite(frequencies).all()):
        raise InputError(f"{path} holds a value that is NaN or infinite")
    return Network(path, frequencies * scale, s)


def _parsed(text: str, path: Path) -> Any:
    from skrf.io.touchstone import Touchstone

    stream = io.StringIO(text)
    stream.name = path.name
    return Touchstone(stream)


def _any_rows(text: str, path: Path) -> tuple[NDArray[Any], NDArray[Any]]:
    """The frequencies and S."""
    file = _parsed(text, path)
    if not len(file.f):
        raise InputError(f"{path} holds no data")
    if file.frequency_nb not in (None, len(file.f)):
        raise InputError(f"{path} claims {file.frequency_nb:,} frequencies and has {len(file.f):,}")
    # In a two-port file, a frequency that goes back begins the noise data, five numbers to a line.
    surplus = file.noise is not None and file.noise.shape[1] != 5
    if surplus or (np.diff(file.f) <= 0).any():
        raise InputError(f"{path}: its frequencies do not rise from line to line")
    # scikit-rf would spread the one value of a one-port line over a whole matrix.
    if file.s_flat.shape[1] == 1 < file.rank:
        raise InputError(f"{path} is named as a {file.rank}-port file, and holds one port")
    return file.f, file.s


def _plain_rows(text: str, path: Path) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """The same in a fifth of the time, if the file is the usual one: version 1, S-parameters of
    one or two ports, and nothing under the header but a line to each rising frequency."""
    if not (first := _DATA_LINE.search(text)):
        return None
    try:
        rows = np.loadtxt(text[first.start() :].split("\n"), comments=None, ndmin=2)
    except ValueError:
        return None
    header = _parsed(text[: first.start()], path)
    usual = header.version == "1.0" and header.parameter == "s" and not len(header.f)
    if not (usual and (header.rank, rows.shape[1]) in ((1, 3), (2, 9))):
        return None
    if (np.diff(rows[:, 0]) <= 0).any():
        return None
    a, b = rows[:, 1::2], rows[:, 2::2]
    if header.format == "db":
        a = 10 ** (a / 20)
    s = a + 1j * b if header.format == "ri" else a * np.exp(1j * b * np.pi / 180)
    # Two ports come in the order S11, S21, S12, S22.
    s = s.reshape(-1, header.rank, header.rank).swapaxes(1, 2)
    return rows[:, 0] * _HERTZ[header.frequency_unit], s


def _standard(text: str, path: Path) -> tuple[str, float]:
    """The text as scikit-rf expects it, line for line, and the factor for its frequencies."""
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    head, options, scale = "", "", 1.0
    if match := _OPTIONS.search(text):
        # Whatever stands above the option line, other than a keyword, is a title.
        head = re.sub(r"(?m)^(?![ \t]*[\[!])", "!", text[: match.start()])[:-1]
        options, scale = _option_line(match[1], path)
        text = _COLUMN_NAMES.sub(r"\1!", text[match.end() :], count=1)
    if any(mark in text for mark in ",;−"):
        text = re.sub(r"!.*", "", text).replace("−", "-")
        # Commas are decimal unless numbers have points, or a line has nothing else between them.
        parts = "." in text or re.search(r"\d,\d*,|,\s", text)
        text = text.replace(",", " " if parts else ".").replace(";", " ")
    return head + options + text, scale


def _option_line(line: str, path: Path) -> tuple[str, float]:
    """The standard allows any order and any gaps, and scikit-rf reads them by position."""
    kinds = ("ghz", "hz", "khz", "mhz", "thz"), ("s", "y", "z", "g", "h"), ("ma", "db", "ri")
    given = re.sub(r"(?<=\d),(?=\d)", ".", line.lower()).replace(",", " ").replace(";", " ").split()
    ohms = [word for word in given if re.match(r"\(?[\d.+]", word)]
    if odd := set(given) - {"r", "ohm", "ohms", *ohms, *(word for kind in kinds for word in kind)}:
        raise InputError(f"{path}: {min(odd)!r} has no meaning in the option line")
    unit, parameter, form = (next((w for w in given if w in kind), kind[0]) for kind in kinds)
    known, scale = ("ghz", 1e3) if unit == "thz" else (unit, 1.0)
    return f"# {known} {parameter} {form} r {' '.join(ohms) or 50}", scale


def _flaw(text: str) -> str:
    """The first line of data that is not all numbers, or whose length no other line has."""
    lengths: dict[int, list[int]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        cells = line.partition("!")[0].split()
        if cells and cells[0][0] not in "#[":
            try:
                lengths.setdefault(len([float(cell) for cell in cells]), []).append(number)
            except ValueError:
                return f", line {number}: {line.strip()[:40]!r} is not a row of numbers"
    lone = [(lines[0], count) for count, lines in lengths.items() if len(lines) == 1]
    if lone and len(lengths) > 1:
        return ", line {}: it has {} numbers, unlike the others".format(*max(lone))
    return ""


def write_touchstone(
    path: Path, frequencies_hz: NDArray[np.float64], sweep: NDArray[Any], comment: str
) -> None:
    """A one-port file whose numbers read back exactly."""
    rows = np.column_stack([frequencies_hz, sweep.real, sweep.imag])
    digits = 9 if sweep.dtype == np.complex64 else 17
    body = (f"%.17g %.{digits}g %.{digits}g\n" * len(rows)) % tuple(rows.ravel().tolist())
    with path.open("x", encoding="ascii", errors="replace") as file:
        file.write(f"! {' '.join(comment.split())}\n# Hz S RI R 50\n{body}")
