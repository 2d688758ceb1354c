"""One record in time to a file, as pulsed THz scanners and oscilloscopes save them."""

from pathlib import Path

import numpy as np

from echobench.errors import InputError
from echobench.io.arrays import Array
from echobench.io.scans.contents import Contents
from echobench.io.scans.names import columns_of, labels_rows
from echobench.io.scans.pulsed import from_pulses
from echobench.io.scans.settings import TIME, ImportSettings
from echobench.io.scans.source import Blocks, Places, Source, some
from echobench.io.scans.trace_table import part_of, stimulus_columns, tables_in
from echobench.io.tables import TextTable, words
from echobench.process.numerics import Floats, slices

FILES_AT_ONCE = 256
SAME_TIME = 0.02
"""Of a step. Times are rounded when they are saved."""


def holds_pulse(file: Path, settings: ImportSettings) -> bool:
    header = _table(file, settings).header
    timed = settings.times or settings.sample_rate or columns_of("time", header)
    return bool(timed) and not stimulus_columns(header)


def read_pulse_files(files: list[Path], places: Places, settings: ImportSettings) -> Source:
    times_s, _ = _pulse(files[0], settings)
    slack_s = SAME_TIME * np.ptp(times_s) / len(times_s)

    def record(file: Path) -> Floats:
        own_s, samples = _pulse(file, settings)
        if own_s.shape != times_s.shape or np.abs(own_s - times_s).max() > slack_s:
            raise InputError(
                f"{file} has {_describe(own_s)}, and {files[0].name} has {_describe(times_s)}: "
                "resample them to the same times"
            )
        return samples

    def blocks() -> Blocks:
        for part in slices(len(files), FILES_AT_ONCE):
            yield np.arange(part.start, part.stop), np.array([*map(record, files[part])])

    return from_pulses(times_s, places, blocks, settings, [])


def _table(file: Path, settings: ImportSettings) -> TextTable:
    return tables_in(file, settings.dialect)[0][1]


def _pulse(file: Path, settings: ImportSettings) -> tuple[Floats, Floats]:
    """The times in s, and the samples."""
    table = _table(file, settings)
    header, units = table.header, columns_of("time", table.header)
    if any(part_of(name) in ("imaginary", "db") for name in header):
        raise InputError(
            f"{file} has the columns {some(header, 8)}, as an analyser's transform to time does, "
            "and a pulse is real: save the traces over frequency"
        )
    signals = [i for i in range(table.shape[1]) if i not in units]
    if header:
        wanted = set(words(settings.parameter or ""))
        signals = [
            i for i in signals if not labels_rows(header[i]) and wanted <= {*words(header[i])}
        ]
    if len(signals) != 1 or len(units) > 1:
        raise InputError(
            f"{file} has the columns {some(header or range(1, table.shape[1] + 1), 8)}: choose "
            "the signal with --parameter, or name them with --columns, as time_ps,signal"
        )
    samples = table.numbers(signals[0])
    if units and not (settings.times or settings.sample_rate):
        return settings.seconds_in(table, *units.popitem()), samples
    stated = Contents(file, {"signal": Array.of(samples)}, settings)
    times_s = stated.stated_samples(len(samples)) if stated.samples is None else stated.samples
    if len(times_s) != len(samples):
        raise stated.unclear(f"--times lists {len(times_s):,} times: give one for each sample")
    return times_s, samples


def _describe(times_s: Floats) -> str:
    first, last = (TIME.format(times_s[end], 9) for end in (0, -1))
    return f"{len(times_s):,} samples from {first} to {last}"
