"""Sweeps from rows of one position and one frequency or time each, which may come in any order.

The rows are kept and sorted in temporary files. Only the positions stay in memory.
"""

import tempfile
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.io.scans.places import assemble
from echobench.io.scans.pulsed import from_pulses
from echobench.io.scans.settings import TIME, ImportSettings
from echobench.io.scans.source import Blocks, Source
from echobench.process.numerics import Complexes, Floats, Integers, slices
from echobench.units import FREQUENCY, LENGTH

BLOCK_VALUES = 200_000
_CELL = np.dtype([("value", np.complex64), ("filled", bool)])


@dataclass(frozen=True)
class Rows:
    keys: dict[str, Floats]
    """The coordinates, and perhaps a "point" number that tells repeated positions apart."""
    samples: Floats
    """Frequencies in Hz, or times in s."""
    values: NDArray[Any]
    locate: Callable[[int], str]
    """Where a row is in the file, such as "line 7"."""

    @cached_property
    def runs(self) -> tuple[Floats, Integers]:
        """The (run, key) keys without those that repeat the row above, and each run's length."""
        changes = np.any([values[1:] != values[:-1] for values in self.keys.values()], axis=0)
        starts = np.flatnonzero(np.r_[True, changes])
        keys = np.column_stack([values[starts] for values in self.keys.values()])
        return keys + 0.0, np.diff(starts, append=len(self.samples))  # Or -0 would differ from 0.


Reader = Callable[[], Iterator[Rows]]


def from_rows(path: Path, read: Reader, swept: str, settings: ImportSettings) -> Source:
    """`swept` is "frequency" or "time". Points are numbered as they first appear."""
    table = _Table(path, read, swept)
    places = assemble(table.keys, settings.plane)
    if swept == "time":
        return from_pulses(table.samples, places, table.blocks, settings, [])
    return Source(table.samples, places, table.blocks())


class _Table:
    def __init__(self, path: Path, read: Reader, swept: str) -> None:
        import pandas as pd

        self.path, self.read, self.swept = path, read, swept
        self._parsed = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._parsed.close)
        seen: list[NDArray[np.uint64]] = []
        self.samples = np.empty(0)
        self._pieces = count = changes = 0
        for rows in read():
            keys, lengths = rows.runs
            with np.errstate(over="ignore"):
                for each in keys, lengths, rows.samples, rows.values.astype(np.complex64):
                    np.save(self._parsed, each)
            seen.append(_hashed(keys))
            if sum(map(len, seen)) > 2 * len(seen[0]):
                seen = [_distinct(seen)]
            self.samples = np.union1d(self.samples, pd.unique(rows.samples))
            self._pieces += 1
            count, changes = count + len(rows.samples), changes + len(keys)
        self._hashes = _distinct(seen)
        self._numbers = np.full(len(self._hashes), -1, np.int32)
        self.keys = dict(zip(rows.keys, self._number_points(len(rows.keys)), strict=True))
        # Rows that follow each other in the table should lie together in the file.
        self._order: Literal["C", "F"] = "F" if 2 * changes > count else "C"
        if count != len(self._hashes) * len(self.samples):
            raise self._miscounted()

    def blocks(self) -> Blocks:
        shape = len(self._hashes), len(self.samples)
        with tempfile.TemporaryFile() as file:

            def cells() -> NDArray[Any]:
                # Each use has a map of its own, so that the pages touched do not stay resident.
                return np.memmap(file, _CELL, "r+", 0, shape, self._order)

            file.truncate(shape[0] * shape[1] * _CELL.itemsize)
            for points, samples, values in self._stored():
                new = np.ones(len(values), _CELL)
                new["value"] = values
                cells()[points, np.searchsorted(self.samples, samples)] = new
            for part in slices(shape[0], BLOCK_VALUES // shape[1]):
                block = np.array(cells()[part])
                if not (whole := block["filled"].all(axis=1)).all():
                    raise self._flaw(part.start + int(whole.argmin()))
                yield np.arange(part.start, part.stop), block["value"]

    def _loaded(self) -> Iterator[list[NDArray[Any]]]:
        self._parsed.seek(0)
        return ([np.load(self._parsed) for _ in range(4)] for _ in range(self._pieces))

    def _number_points(self, axes: int) -> Floats:
        """Fills in `_numbers`, and returns the (key, point) keys."""
        import pandas as pd

        found, count = np.empty((axes, len(self._hashes))), 0
        for keys, *_ in self._loaded():
            if count == len(self._hashes):
                break
            at = self._find(keys)
            new = np.flatnonzero((self._numbers[at] < 0) & ~pd.Index(at).duplicated())
            self._numbers[at[new]] = count + np.arange(len(new))
            found[:, count : count + len(new)] = keys[new].T
            count += len(new)
        return found

    def _stored(self) -> Iterator[tuple[Integers, Floats, Complexes]]:
        """The point, the frequency or time, and the value of each row."""
        for keys, lengths, samples, values in self._loaded():
            yield self._points(keys, lengths), samples, values

    def _points(self, keys: Floats, lengths: Integers) -> Integers:
        return np.repeat(self._numbers[self._find(keys)].astype(np.intp), lengths)

    def _find(self, keys: Floats) -> Integers:
        """Their places among `_hashes`. A search in order is several times as fast."""
        hashes, places = _hashed(keys), np.empty(len(keys), np.intp)
        order = np.argsort(hashes)
        places[order] = np.searchsorted(self._hashes, hashes[order])
        return places

    def _miscounted(self) -> InputError:
        counts = np.zeros(len(self._hashes), int)
        for points, _, _ in self._stored():
            np.add.at(counts, points, 1)
        return self._flaw(int(np.argmax(counts != len(self.samples))))

    def _flaw(self, point: int) -> InputError:
        def describe(sample: float) -> str:
            kind = TIME if self.swept == "time" else FREQUENCY
            key = {name: values[point] for name, values in self.keys.items()}
            axes = [axis for axis in "xyz" if axis in key]
            place = ", ".join(f"{axis} = {LENGTH.format(key[axis], 6)}" for axis in axes)
            return f"{place or 'the point'} at {kind.format(sample, 9)}"

        found: dict[float, str] = {}
        for rows in self.read():
            for row in np.flatnonzero(self._points(*rows.runs) == point).tolist():
                sample, line = float(rows.samples[row]), rows.locate(row)
                if found.setdefault(sample, line) != line:
                    return InputError(
                        f"{self.path} has two rows for {describe(sample)}, {found[sample]} and "
                        f"{line}: remove one, or number repeated sweeps in a column `point`"
                    )
        lacking = next(sample for sample in self.samples.tolist() if sample not in found)
        return InputError(
            f"{self.path} has no row for {describe(lacking)}: add it, or remove the rows of "
            f"that position, which begin at {next(iter(found.values()))}. If a coordinate wavers "
            "within a sweep, round it, or skip its column with a - in --columns"
        )


def _hashed(keys: Floats) -> NDArray[np.uint64]:
    """One number for each row of keys, which takes far less memory than an index of them.

    Should two of millions of points ever share one, they are refused as a row given twice.
    """
    import pandas as pd

    return np.asarray(pd.util.hash_pandas_object(pd.DataFrame(keys), index=False))


def _distinct(parts: list[NDArray[np.uint64]]) -> NDArray[np.uint64]:
    """Sorted. `np.unique` would build a hash table, which is slower and several times as large."""
    values = np.sort(np.concatenate(parts))
    return values[np.r_[True, values[1:] != values[:-1]]]
