"""Sweeps from rows of one position and one frequency or time each, which may come in any order.

The rows are read twice, and sorted in a temporary file. Only the positions stay in memory.
"""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.io.scans.places import assemble
from echobench.io.scans.pulsed import from_pulses
from echobench.io.scans.settings import TIME, ImportSettings
from echobench.io.scans.source import Blocks, Source
from echobench.process.numerics import Floats, Integers, slices
from echobench.units import FREQUENCY, LENGTH

BLOCK_VALUES = 500_000
_CELL = np.dtype([("value", np.complex64), ("filled", bool)])


@dataclass(frozen=True)
class Rows:
    keys: dict[str, Floats]
    """The coordinates, and perhaps a "point" number that tells repeated positions apart."""
    samples: Floats
    """Frequencies in Hz, or times in s."""
    values: Callable[[], NDArray[Any]]
    locate: Callable[[int], str]
    """Where a row is in the file, such as "line 7"."""

    @cached_property
    def runs(self) -> tuple[Any, Integers]:
        """The keys, without those that repeat the row above, and how many rows have each."""
        import pandas as pd

        changes = np.any([values[1:] != values[:-1] for values in self.keys.values()], axis=0)
        starts = np.flatnonzero(np.r_[True, changes])
        keys = pd.DataFrame({name: values[starts] + 0.0 for name, values in self.keys.items()})
        return keys, np.diff(starts, append=len(self.samples))


Reader = Callable[[], Iterator[Rows]]


def from_rows(path: Path, read: Reader, swept: str, settings: ImportSettings) -> Source:
    """`swept` is "frequency" or "time". Points are numbered as they first appear."""
    import pandas as pd

    seen: list[Any] = []
    samples, count, runs = np.empty(0), 0, 0
    for rows in read():
        seen.append(rows.runs[0].drop_duplicates())
        if sum(map(len, seen)) > 2 * len(seen[0]):
            seen = [pd.concat(seen).drop_duplicates()]
        samples = np.union1d(samples, pd.unique(rows.samples))
        count, runs = count + len(rows.samples), runs + len(rows.runs[1])
    keys = pd.concat(seen).drop_duplicates()
    places = assemble({name: keys[name].to_numpy() for name in keys}, settings.plane)
    by_sample = 2 * runs > count
    table = _Table(path, read, swept, pd.MultiIndex.from_frame(keys), samples, by_sample)
    if count != len(keys) * len(samples):
        raise table.miscounted()
    if swept == "time":
        return from_pulses(samples, places, table.blocks, settings, [])
    return Source(samples, places, table.blocks())


@dataclass(frozen=True)
class _Table:
    path: Path
    read: Reader
    swept: str
    keys: Any
    samples: Floats
    by_sample: bool
    """Whether the position changes from row to row, while the frequency stays."""

    def blocks(self) -> Blocks:
        shape = len(self.keys), len(self.samples)
        with tempfile.TemporaryFile() as file:

            def cells() -> NDArray[Any]:
                # Each use has a map of its own, so that the pages touched do not stay resident.
                return np.memmap(file, _CELL, "r+", 0, shape, "F" if self.by_sample else "C")

            file.truncate(shape[0] * shape[1] * _CELL.itemsize)
            for rows in self.read():
                new = np.ones(len(rows.samples), _CELL)
                with np.errstate(over="ignore"):
                    new["value"] = rows.values()
                cells()[self._points(rows), np.searchsorted(self.samples, rows.samples)] = new
            for part in slices(shape[0], BLOCK_VALUES // shape[1]):
                block = np.array(cells()[part])
                if not (whole := block["filled"].all(axis=1)).all():
                    raise self._flaw(part.start + int(whole.argmin()))
                yield np.arange(part.start, part.stop), block["value"]

    def miscounted(self) -> InputError:
        counts = np.zeros(len(self.keys), int)
        for rows in self.read():
            np.add.at(counts, self._points(rows), 1)
        return self._flaw(int(np.argmax(counts != len(self.samples))))

    def _points(self, rows: Rows) -> Integers:
        import pandas as pd

        keys, lengths = rows.runs
        return np.repeat(self.keys.get_indexer(pd.MultiIndex.from_frame(keys)), lengths)

    def _flaw(self, point: int) -> InputError:
        def describe(sample: float) -> str:
            kind = TIME if self.swept == "time" else FREQUENCY
            names = [name for name in self.keys.names if name in "xyz"]
            key = dict(zip(self.keys.names, self.keys[point], strict=True))
            place = ", ".join(f"{name} = {LENGTH.format(key[name], 6)}" for name in names)
            return f"{place or 'the point'} at {kind.format(sample, 9)}"

        found: dict[float, str] = {}
        for rows in self.read():
            for row in np.flatnonzero(self._points(rows) == point).tolist():
                sample, line = float(rows.samples[row]), rows.locate(row)
                if found.setdefault(sample, line) != line:
                    return InputError(
                        f"{self.path} has two rows for {describe(sample)}, {found[sample]} and "
                        f"{line}: remove one, or number repeated sweeps in a column `point`"
                    )
        lacking = next(sample for sample in self.samples.tolist() if sample not in found)
        return InputError(
            f"{self.path} has no row for {describe(lacking)}: add it, or remove the rows of "
            f"that position, which begin at {next(iter(found.values()))}"
        )
