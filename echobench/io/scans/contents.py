"""The arrays of a file, and which of them are the sweeps and their frequencies or times."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.io.arrays import Array, reading
from echobench.io.scans.names import columns_of, labels_rows, meaning, value_part, value_words
from echobench.io.scans.settings import TIME, ImportSettings
from echobench.io.scans.source import some
from echobench.io.scans.values import from_polar
from echobench.io.tables import TextTable, words
from echobench.process.numerics import Floats
from echobench.units import FREQUENCY

_PARTS = {"real": "imag", "re": "im", "i": "q"}
_OPTIONS = {"frequency": "frequencies", "time": "times", "y": "y", "z": "z", "x": "y"}
_FIRST_SAMPLE = re.compile(r"t0|delay|offset|t(ime)?(start|min|init)|start(t|time)$")
# A digitiser is no slower than this, so a bare rate this large can only be in Hz.
_RATE_SURELY_HZ = 1e5


@dataclass(frozen=True)
class Contents:
    path: Path
    arrays: Mapping[str, Array]
    settings: ImportSettings

    def unclear(self, cause: str) -> InputError:
        with reading(self.path):
            found = some((f"{name} {array}" for name, array in self.arrays.items()), 12)
        return InputError(f"{self.path}: {cause}. Found {found or 'no array of numbers'}")

    def named(self, name: str) -> str | None:
        """The array that a person means by `name`. `scan.y` and `y` may both mean `scan/y`."""
        wanted = words(name)
        found = [each for each in self.arrays if words(each) == wanted]
        found = found or [each for each in self.arrays if words(each.split("/")[-1]) == wanted]
        return name if name in self.arrays else found[0] if len(found) == 1 else None

    def meant(self, role: str) -> str | None:
        """The array that its name shows to hold `role`, such as "y" or "frequency"."""
        found = [
            name
            for name, each in self.arrays.items()
            if meaning(name)[0] == role and each.dtype.kind != "c" and name not in self._chosen
        ]
        found = [name for name in found if self.fits(name)] or found
        # An axis is often there twice: as a list and as a mesh, or as its dimension's coordinate.
        found.sort(key=lambda name: len(self.arrays[name].long_shape), reverse=True)
        copies = [np.unique(self.values(name)[0]) for name in found] if len(found) > 1 else []
        if not all(np.array_equal(each, copies[0]) for each in copies):
            remedy = f"give --{_OPTIONS[role]} NAME" if role in _OPTIONS else "save only one"
            raise self.unclear(f"{' and '.join(found)} may both be {role}: {remedy}")
        return found[0] if found else None

    def fits(self, name: str) -> bool:
        """Whether the array is as long as one axis of the sweeps, or as several are."""
        shape = self.arrays[name].long_shape
        return bool(shape) and set(shape) <= set(self.data.shape)

    def values(self, name: str) -> tuple[NDArray[Any], str, str]:
        """The array, its unit, and its name for messages."""
        with reading(self.path):
            values = self.arrays[name].whole()
        return values, self.arrays[name].units or meaning(name)[1], f"{name} in {self.path}"

    def file(self, name: str) -> Path | None:
        return next((p for p in (Path(name), self.path.parent / name) if p.is_file()), None)

    def list_table(self, path: Path) -> tuple[TextTable, list[int]]:
        """A table of frequencies, times or channels, and its columns other than row names."""
        table = TextTable.read(path, replace(self.settings.dialect, columns=()))
        columns = list(range(table.shape[1]))
        return table, columns[1:] if table.header[1:] and labels_rows(table.header[0]) else columns

    def channels(self, stated: str) -> NDArray[Any]:
        """The numbers in the array or the file that --channels names."""
        if name := self.named(stated):
            return self.values(name)[0]
        table, columns = self.list_table(self.file(stated) or Path(stated))
        return table.matrix(columns)

    @cached_property
    def _chosen(self) -> list[str]:
        """The name of the sweeps, or those of their two parts."""
        if self.settings.data:
            options = [[self.named(name.strip()) or "" for name in self.settings.data.split(",")]]
        else:
            options = self._candidates()
        if len(options) != 1 or not all(options[0]) or len(options[0]) > 2:
            raise self.unclear("say which array holds the sweeps, with --data")
        for name in options[0]:
            if self.arrays[name].flaw:
                raise InputError(f"{self.path}: {name} {self.arrays[name].flaw}")
        return options[0]

    def _candidates(self) -> list[list[str]]:
        lists = {name: each for name, each in self.arrays.items() if each.size > 1}
        options = [[name] for name, each in self.arrays.items() if each.dtype.kind == "c"]
        by_words = {tuple(value_words(name)): name for name in lists}
        for parts, name in by_words.items():
            partner = tuple(_PARTS.get(word, word) for word in parts)
            if partner != parts and partner in by_words:
                options.append([name, by_words[partner]])
        sizes, phases = ([n for n in lists if value_part(n) == part] for part in ("size", "phase"))
        options = options or [
            [size, phase]
            for size in sizes
            for phase in phases
            if lists[size].shape == lists[phase].shape
        ]
        options = options or [[name] for name in lists if not meaning(name)[0]]
        options = options or [[name] for name in lists if name.split("/")[-1] == "F"]
        options = [each for each in options if words(each[0])[:1] == ["sweeps"]] or options
        # A lone sweep beside a whole scan is a reference.
        return [each for each in options if len(self.arrays[each[0]].long_shape) > 1] or options

    @cached_property
    def name(self) -> str:
        return (" and " if self._is_polar else " + j ").join(self._chosen)

    @property
    def _is_polar(self) -> bool:
        return len(self._chosen) == 2 and "phase" in map(value_part, self._chosen)

    @cached_property
    def data(self) -> Array:
        names = self._chosen
        if len(names) == 1:
            return self.arrays[names[0]]
        if value_part(names[0]) in ("imaginary", "phase"):
            names = names[::-1]
        first, second = (self.arrays[name] for name in names)
        if first.shape != second.shape or "c" in (first.dtype.kind, second.dtype.kind):
            raise self.unclear(
                f"{' and '.join(names)} are not two real arrays of one shape: give --data RE,IM"
            )

        def part(axis: int, rows: slice) -> NDArray[Any]:
            one, other = first.part(axis, rows), second.part(axis, rows)
            if self._is_polar:
                return from_polar(
                    one, other, f"{names[0]} {first.units}", f"{names[1]} {second.units}"
                )
            return np.asarray(one + 1j * other)

        return replace(first, dtype=np.dtype(complex), part=part)

    @cached_property
    def swept(self) -> str:
        """What a sweep runs over: "frequency" or "time"."""
        settings, axes = self.settings, words(self.settings.axes or "")
        if settings.times or settings.sample_rate or "time" in (meaning(a)[0] for a in axes):
            return "time"
        if settings.frequencies or self.data.dtype.kind == "c" or "complex" in axes:
            return "frequency"
        frequency, time = (self.meant(role) for role in ("frequency", "time"))
        in_frequency, in_time = (bool(name and self.fits(name)) for name in (frequency, time))
        if in_frequency and in_time:
            raise self.unclear(
                f"{self.name} may run over {frequency} or over {time}: "
                f"give --frequencies {frequency} or --times {time}"
            )
        sampled = self.meant("sample rate") or self.meant("time step")
        return "time" if in_time or (sampled and not in_frequency) else "frequency"

    @cached_property
    def samples(self) -> Floats | None:
        """The frequencies in Hz or the times in s. None if they follow from their number."""
        settings, role = self.settings, self.swept
        stated = settings.times if role == "time" else settings.frequencies
        name = self.named(stated) if stated else self.meant(role)
        if role == "time" and (settings.sample_rate or (name and not self.fits(name))):
            return None
        if name:
            to_si = settings.seconds if role == "time" else settings.hertz
            return self._axis(name, to_si(*self.values(name)))
        if not stated and role == "frequency":
            if self.meant("time") and self.data.dtype.kind == "c":
                raise self.unclear(
                    f"{self.name} is complex and runs over time: if it is a pulse, save the real "
                    "signal. Only if it is a chirp's beat signal, give --frequencies FIRST:LAST"
                )
            pulsed = ", or --times if it is pulsed" * (self.data.dtype.kind != "c")
            raise self.unclear(
                f"it has no frequencies: give --frequencies, such as 22GHz:22.5GHz{pulsed}"
            )
        if stated and (file := self.file(stated)):
            return self._listed_in(file)
        if role == "frequency" and stated and ":" not in stated:
            if stated[0].isalpha():
                raise self.unclear(f"there is no array or file {stated}: correct --frequencies")
            return settings.stated_frequencies(1)
        return None

    def _axis(self, name: str, values: Floats) -> Floats:
        """A mesh, or a copy for each point, gives the one list that it repeats."""
        values = np.squeeze(values)
        for axis in reversed(range(values.ndim)):
            if values.ndim > 1 and not np.ptp(values, axis).any():
                values = np.moveaxis(values, axis, 0)[0]
        if values.ndim > 1:
            raise self.unclear(f"{name} differs from point to point: resample the sweeps alike")
        return values.ravel()

    def _listed_in(self, file: Path) -> Floats:
        table, columns = self.list_table(file)
        units = columns_of(self.swept, table.header) or dict.fromkeys(columns, "")
        if len(units) > 1 < table.shape[0]:
            raise InputError(
                f"{file} has {len(units)} columns: keep one, or head it frequency_hz or time_s"
            )
        read = self.settings.seconds_in if self.swept == "time" else self.settings.hertz_in
        return np.concatenate([read(table, i, unit) for i, unit in units.items()])

    def stated_samples(self, count: int) -> Floats:
        if self.swept == "frequency":
            return self.settings.stated_frequencies(count)
        if ":" not in (times := self.settings.times or ""):
            step = self._time_step()
            return self._first_time() + step * np.arange(count)
        self.settings.refuse(f"--times {times} gives the rate", "sample_rate")
        first, _, last = times.partition(":")
        return np.linspace(TIME.parse(first), TIME.parse(last), count)

    def _single(self, name: str) -> tuple[NDArray[Any], str, str]:
        if self.arrays[name].size != 1:
            raise self.unclear(
                f"{name} is neither one number nor as long as an axis of {self.name}: "
                "give --times FIRST:LAST"
            )
        return self.values(name)

    def _time_step(self) -> float:
        stated = self.settings.sample_rate
        if name := self.named(stated) if stated else self.meant("sample rate"):
            rate = self.settings.hertz(*self._single(name), _RATE_SURELY_HZ).item()
        elif stated:
            rate = FREQUENCY.parse(stated)
        elif name := self.meant("time step"):
            return float(self.settings.seconds(*self._single(name)).item())
        else:
            raise self.unclear("it has no times: give --times FIRST:LAST, or --sample-rate")
        if rate <= 0:
            raise self.unclear(f"the sample rate is {rate:g}: give --sample-rate, such as 100MHz")
        return float(1 / rate)

    def _first_time(self) -> float:
        if stated := self.settings.times:
            name = self.named(stated)
            return self.settings.seconds(*self._single(name)).item() if name else TIME.parse(stated)
        for name, each in self.arrays.items():
            may_be = each.size == 1 and _FIRST_SAMPLE.search("".join(words(name.split("/")[-1])))
            if may_be and self.values(name)[0].any():
                raise self.unclear(
                    f"{name} may be the first sample's time: give --times {name}, or --times 0s"
                )
        return 0.0
