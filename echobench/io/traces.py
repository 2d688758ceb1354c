"""What a network analyser saved at one position, whatever the format: its traces, by name."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.units import FREQUENCY

MAX_BYTES = 100_000_000
FILLER = 2e-10
"""Analysers fill what they did not measure with zero, or with -200 dB."""
LEVEL_FILLER = 2e-5
_PARAMETER = re.compile(r"s?[\[(]?(?:(\d)(\d)|(\d{1,9})[,_] ?(\d{1,9}))[\])]?", re.IGNORECASE)


def parameter_name(to: int, from_: int) -> str:
    return f"S{to},{from_}" if max(to, from_) > 9 else f"S{to}{from_}"


def ports_of(name: str) -> tuple[int, int] | None:
    """(to, from) of an S-parameter, such as S21, s2_1 or S[2,1]. None for any other name."""
    if not (match := _PARAMETER.fullmatch(name.strip())):
        return None
    to, from_ = (int(port) for port in match.groups() if port)
    return to, from_


def standard_name(name: str) -> str:
    ports = ports_of(name)
    return parameter_name(*ports) if ports else name.strip()


def from_pairs(first: NDArray[Any], second: NDArray[Any], form: str) -> NDArray[np.complex128]:
    """`form` is "ri" for real and imaginary, "ma" for magnitude and degrees, or "db"."""
    with np.errstate(all="ignore"):
        if form == "ri":
            return np.asarray(first + 1j * second)
        magnitude = 10 ** (first / 20) if form == "db" else first
        return np.asarray(magnitude * np.exp(1j * second * np.pi / 180))


@dataclass(frozen=True)
class Traces:
    path: Path
    frequencies_hz: NDArray[np.float64]
    """In the file's order. A segmented sweep may repeat some, or go back."""
    names: Sequence[str]
    values: NDArray[np.complex128]
    """Shaped (frequency, trace)."""
    notes: list[str] = field(default_factory=list)

    @classmethod
    def checked(
        cls, path: Path, frequencies_hz: NDArray[Any], names: Sequence[str], values: NDArray[Any]
    ) -> Self:
        """Without a row at 0 Hz, which field solvers add and which holds no echo."""
        notes = []
        if not frequencies_hz.all():
            frequencies_hz, values = (a[frequencies_hz != 0] for a in (frequencies_hz, values))
            notes.append("the row at 0 Hz is left out")
        if not len(frequencies_hz):
            raise InputError(f"{path} holds no data above 0 Hz: save the sweep again")
        if not (possible := (frequencies_hz > 0) & (frequencies_hz < 1e16)).all():
            raise InputError(
                f"{path} has a frequency of {frequencies_hz[possible.argmin()]:g} Hz: "
                "check its unit, and that the file is a sweep over frequency"
            )
        if not (finite := np.isfinite(values)).all():
            row, trace = np.argwhere(~finite)[0]
            raise InputError(
                f"{path}: {names[trace]} is NaN or infinite at "
                f"{FREQUENCY.format(frequencies_hz[row], 9)}: save or measure it again"
            )
        if (np.diff(frequencies_hz) <= 0).any():
            _require_one_sweep(path, frequencies_hz)
            notes.append("frequencies repeat or go back, as in a segmented sweep: all are kept")
        return cls(path, frequencies_hz, names, values, notes)

    @cached_property
    def measured(self) -> list[str]:
        heard = np.abs(self.values).max(axis=0) > FILLER
        return list(compress(self.names, heard & ~self._padding))

    @cached_property
    def _padding(self) -> NDArray[np.bool_]:
        """Beside a trace that varies, a level one at 0 dB or far down is a filler too."""
        first, level = self.values[0], (self.values == self.values[0]).all(axis=0)
        return np.asarray(level & ~level.all() & ((first == 1) | (np.abs(first) < LEVEL_FILLER)))

    def choose(self, parameter: str | None) -> str:
        """The file's name for `parameter`, or else for the only one that was measured."""
        if parameter:
            return self.names[self._column(parameter)]
        if len(self.measured) > 1:
            held = ", ".join(self.measured[:16])
            raise InputError(f"{self.path} holds {held}: choose one with --parameter")
        return (self.measured or self.names)[0]

    def sweep(self, parameter: str | None = None) -> NDArray[np.complex128]:
        return self.values[:, self._column(parameter or self.choose(None))]

    def is_filler(self, parameter: str) -> bool:
        sizes = np.abs(self.sweep(parameter))
        zero = sizes[0] <= FILLER and np.ptp(sizes) <= 1e-6 * sizes[0]
        return bool(zero or self._padding[self._column(parameter)])

    def not_measured(
        self, name: str, remedy: str = "choose another with --parameter"
    ) -> InputError:
        held = ", ".join(self.measured[:16])
        advice = f"{remedy}. It holds {held}" if held else "measure it again"
        filled = name in self.names and np.abs(self.sweep(name)).max() > FILLER
        what = "the same throughout" if filled else "all zero"
        return InputError(f"{self.path}: {name} is {what}, as if it was not measured: {advice}")

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {name.casefold(): column for column, name in enumerate(self.names)}

    def _column(self, parameter: str) -> int:
        if (column := self._columns.get(standard_name(parameter).casefold())) is None:
            held = ", ".join(self.names[:16])
            raise InputError(f"{self.path} has no {parameter}: give --parameter one of {held}")
        return column


def joined(blocks: Sequence[tuple[str, Traces]], wanted: Sequence[str]) -> Traces:
    """The channels of one file, each with a title, as one. `wanted` chooses among their sweeps."""
    if len(blocks) == 1 and len(set(blocks[0][1].names)) == len(blocks[0][1].names):
        return blocks[0][1]
    counts = Counter(name for _, block in blocks for name in block.names)
    titled = [
        replace(block, names=[f"{title}_{n}" if counts[n] > 1 else n for n in block.names])
        for title, block in blocks
    ]
    path, names = titled[0].path, [name for block in titled for name in block.names]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path} has several traces called {twice[0].lstrip('_')}: save only one")
    key = standard_name(wanted[0]).casefold() if wanted else ""
    chosen = next((block for block in titled if key in map(str.casefold, block.names)), None)
    first = chosen or titled[0]
    alike = [each for each in titled if np.array_equal(each.frequencies_hz, first.frequencies_hz)]
    if not chosen and len(alike) < len(titled):
        raise InputError(f"{path} holds {', '.join(names[:16])}: choose one with --parameter")
    names = [name for block in alike for name in block.names]
    return replace(first, names=names, values=np.hstack([block.values for block in alike]))


def _require_one_sweep(path: Path, frequencies_hz: NDArray[Any]) -> None:
    """Whole sweeps, one after another, are likelier to be of several positions than segments."""
    each = len(np.unique(frequencies_hz))
    sweeps, rest = divmod(len(frequencies_hz), each)
    if sweeps > 1 and not rest and (frequencies_hz[each:] == frequencies_hz[:-each]).all():
        raise InputError(
            f"{path} holds {sweeps:,} sweeps of the same frequencies, one after another: "
            "save each position in a file of its own"
        )
