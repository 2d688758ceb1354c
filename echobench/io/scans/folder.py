"""A folder with one file to a position: Touchstone, CITI, an analyser's CSV, or a pulse in time."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from echobench.errors import InputError
from echobench.io import citi
from echobench.io.scans import trace_table
from echobench.io.scans.file_places import in_number_order, place_files, positions_table
from echobench.io.scans.fixed_array import read_fixed_array
from echobench.io.scans.origin import Origin
from echobench.io.scans.pulse_files import holds_pulse, read_pulse_files
from echobench.io.scans.settings import GRID_OPTIONS, ImportSettings
from echobench.io.scans.source import Blocks, Places, Source, describe_sweep
from echobench.io.touchstone import is_touchstone, read_touchstone
from echobench.io.traces import Traces
from echobench.process.numerics import Complexes, Floats, slices
from echobench.spread import spread
from echobench.units import FREQUENCY

BATCH_BYTES = 16_000_000
# Less text than this is read before worker processes would have started.
WORTH_SPREADING_BYTES = 150_000_000
Reader = Callable[[Path], Traces]


def is_trace_file(path: Path, settings: ImportSettings) -> bool:
    """Whether it is what an analyser saved of one measurement."""
    if is_touchstone(path) or citi.is_citi(path):
        return True
    is_table = path.suffix.lower() in trace_table.SUFFIXES
    return is_table and trace_table.is_trace_table(path, settings.dialect)


def read_traces(path: Path, settings: ImportSettings) -> Traces:
    if is_touchstone(path):
        return read_touchstone(path)
    if citi.is_citi(path):
        return citi.read_citi(path, settings.parameters)
    return trace_table.read_trace_table(path, settings)


def read_folder(source: Path, settings: ImportSettings, cluster: str | None) -> Source:
    """`source` may also be one file: of a fixed array, or else of one point at the origin."""
    settings.refuse("the files state their frequencies", "frequencies")
    settings.refuse("it is for arrays", "data", "axes", "header", "index")
    files = _files_in(source, settings) if source.is_dir() else [source]
    tables = files[0].suffix.lower() in trace_table.SUFFIXES and not citi.is_citi(files[0])
    if not tables:
        settings.refuse("the files state the unit of their frequencies", "frequency_unit")
    read: Reader = partial(read_traces, settings=settings)
    if not source.is_dir():
        settings.refuse("one file has no grid", *GRID_OPTIONS)
        if settings.positions or settings.channels:
            return read_fixed_array(read(source), settings)
        return _sweeps(files, Places(np.zeros((1, 3))), read, settings.parameters, cluster)
    settings.refuse("it is for one file that holds a whole array", "channels")
    origin = Origin.beside(source)
    # What is said of the traces' tables does not hold for that of their positions.
    changes: dict[str, str | None] = {"columns": None, "separator": None} if tables else {}
    changes |= {"plane": "yz"} if origin and not settings.plane else {}
    files, places = place_files(source, files, settings.model_copy(update=changes))
    if tables and holds_pulse(files[0], settings):
        return read_pulse_files(files, places, settings)
    if origin:
        names = origin.choose(settings.parameters)
        found = _sweeps(files, places, read, names if len(origin.names) > 1 else [], cluster)
        return origin.restore(found, names)
    return _sweeps(files, places, read, settings.parameters, cluster)


def _files_in(folder: Path, settings: ImportSettings) -> list[Path]:
    """Those of the best kind that it has. Of tables, those with the commonest ending."""
    entries = sorted(folder.iterdir(), key=lambda path: in_number_order(path.name))
    entries = [path for path in entries if not path.name.startswith(("._", "~$"))]
    if files := [path for path in entries if is_touchstone(path)]:
        return files
    positions = positions_table(folder, settings)
    for suffixes in citi.SUFFIXES, trace_table.SUFFIXES:
        files = [path for path in entries if path.suffix.lower() in suffixes]
        if files := [path for path in files if not (positions and path.samefile(positions))]:
            usual = Counter(path.suffix.lower() for path in files).most_common(1)[0][0]
            return [path for path in files if path.suffix.lower() == usual]
    raise InputError(
        f"{folder} holds no Touchstone (.s1p, .s2p, ... or .ts), CITI (.cti) or text file "
        "(.csv, .dat, .txt) of a trace: name the folder that the files themselves are in"
    )


def _sweeps(
    files: list[Path], places: Places, read: Reader, wanted: Sequence[str], cluster: str | None
) -> Source:
    # Of three, one odd file cannot pass for the rule.
    samples = [read(files[i]) for i in sorted({0, len(files) // 2, len(files) - 1})]
    usual = max(
        samples, key=lambda a: sum(same_sweep(a.frequencies_hz, b.frequencies_hz) for b in samples)
    )
    names = [usual.choose(each) for each in wanted] or [_only_parameter(usual)]
    for name in names:
        if usual.is_filler(name) and all(read(file).is_filler(name) for file in files):
            raise usual.not_measured(name)

    def blocks() -> Blocks:
        size = usual.path.stat().st_size
        parts = slices(len(files), min(BATCH_BYTES // size, 256))
        workers = None if size * len(files) > WORTH_SPREADING_BYTES else 1
        work = partial(_read_batch, read, usual.frequencies_hz, names)
        batches = [[file.absolute() for file in files[part]] for part in parts]
        for sweeps, part in zip(spread(work, batches, cluster, workers), parts, strict=True):
            yield np.arange(part.start, part.stop), sweeps

    told = f"{' and '.join(names)} {'are' if len(names) > 1 else 'is'} read"
    return Source(usual.frequencies_hz, places, blocks(), [told, *usual.notes], parameters=names)


def _only_parameter(traces: Traces) -> str:
    try:
        return traces.choose(None)
    except InputError as error:
        if len(traces.names) < 9:
            raise
        raise InputError(f"{error}, or for a fixed array give its antennas' --positions") from None


def same_sweep(one: Floats, other: Floats) -> bool:
    """To the digits that instruments save."""
    return one.shape == other.shape and bool((np.abs(one - other) <= 1e-7 * other).all())


def _read_batch(
    read: Reader, frequencies: Floats, names: Sequence[str], files: Sequence[Path]
) -> Complexes:
    sweeps = np.empty((len(files), len(names), len(frequencies)), np.complex64)
    for row, traces in enumerate(map(read, files)):
        if not same_sweep(traces.frequencies_hz, frequencies):
            raise InputError(
                f"{traces.path} is swept differently: it has "
                f"{_difference(traces.frequencies_hz, frequencies)}. Save or measure it again"
            )
        with np.errstate(over="ignore"):
            sweeps[row] = [traces.sweep(name) for name in names]
    return sweeps.reshape(len(files), -1)


def _difference(own: Floats, usual: Floats) -> str:
    its, theirs = map(describe_sweep, (own, usual))
    if its == theirs:
        row = np.abs(own - usual).argmax()
        its, theirs = (FREQUENCY.format(each[row], 9) for each in (own, usual))
    return f"{its}, where the others have {theirs}"
