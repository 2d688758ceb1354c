"""Other people's SAR scans as run files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echobench.acquire.event import Event
from echobench.acquire.imported import writing_run
from echobench.acquire.plan import MAX_POINTS, Column, Constant
from echobench.acquire.runfile.layout import POINTS, Blueprint, RowTable
from echobench.acquire.runfile.reader import Run
from echobench.acquire.scene import StatedScene
from echobench.errors import InputError
from echobench.files import require_new
from echobench.io import arrays
from echobench.io.scans import sheet
from echobench.io.scans.cube import Cube
from echobench.io.scans.folder import read_folder
from echobench.io.scans.settings import ImportSettings
from echobench.io.scans.source import Source, describe_sweep
from echobench.io.touchstone import is_touchstone
from echobench.model import merged
from echobench.process.sar.scan import SarScan
from echobench.spread import Progress
from echobench.units import LENGTH

Foreign = str | Path | Mapping[str, ArrayLike]
"""A file, a folder of Touchstone files, or arrays by name as a file would hold them."""


def import_run(
    source: Foreign,
    out: str | Path,
    settings: ImportSettings | None = None,
    *,
    cluster: str | None = None,
    progress: Progress | None = None,
    **changes: Any,
) -> Run:
    """Convert a scan. `changes` are single fields of `settings`. The run records both."""
    chosen = ImportSettings.build(**merged(settings, changes))
    name = "arrays" if isinstance(source, Mapping) else Path(source).absolute().name
    with _opened(source, chosen, cluster) as found:
        attributes = {
            "source": name,
            "import_settings": chosen.model_dump_json(exclude_defaults=True),
            "scene": StatedScene(
                **chosen.model_dump(include={*StatedScene.model_fields})
            ).to_toml(),
        }
        return save_source(found, Path(out), attributes, progress)


def describe_import(source: Foreign, **settings: Any) -> list[str]:
    """What `import_run` would make of the source. Reads few sweeps or none, and writes nothing."""
    with _opened(source, ImportSettings.build(**settings), None) as found:
        return _described(found)


def save_source(
    source: Source, out: Path, attributes: Mapping[str, str | int], progress: Progress | None = None
) -> Run:
    """The run gets its name only once it is whole."""
    require_new(out)
    scan = _geometry(source)
    count = len(scan.positions_m)
    constants = {
        "frequencies_hz": Constant(("frequency",), scan.frequencies_hz, "Hz"),
        "positions_m": Constant((POINTS, "xyz"), scan.positions_m, "m"),
    }
    if scan.receivers_m is not None:
        constants["receivers_m"] = Constant((POINTS, "xyz"), scan.receivers_m, "m")
    columns = {
        "readback_m": Column({"xyz": 3}, "<f8", "m"),
        "sweeps": Column({"frequency": len(scan.frequencies_hz)}, "<c8"),
    }
    layout = Blueprint({POINTS: RowTable(count, columns)}, constants)
    readback, done = np.full(3, np.nan), 0  # No stage reported anything.
    with writing_run(out, layout, {"rig": "thz", "simulated": 0, **attributes}) as writer:
        for line in _described(source):
            writer.log(Event("import", line))
        for points, block in source.blocks:
            with np.errstate(over="ignore"):
                sweeps = np.ascontiguousarray(block, np.complex64)
            if not (finite := np.isfinite(sweeps).all(axis=1)).all():
                point = points[finite.argmin()]
                raise InputError(
                    f"sweep {point} ({source.places.describe(point)}) holds a value "
                    "that is NaN, infinite or too large"
                )
            for index, sweep in zip(points.tolist(), sweeps, strict=True):
                writer.write(index, {"sweeps": sweep, "readback_m": readback})
            if progress:
                progress(done := done + len(points), count)
    return Run(out)


@contextmanager
def _opened(source: Foreign, settings: ImportSettings, cluster: str | None) -> Iterator[Source]:
    if isinstance(source, Mapping):
        given = {name: arrays.Array.of(np.asarray(values)) for name, values in source.items()}
        yield Cube(Path("the arrays"), given, settings).source()
    elif not (path := Path(source)).exists():
        raise InputError(f"there is no file or folder {path}")
    elif path.is_dir() or is_touchstone(path):
        yield read_folder(path, settings, cluster)
    elif path.suffix.lower() in sheet.SUFFIXES:
        yield sheet.read_sheet(path, settings)
    else:
        with arrays.open_arrays(path) as stored:
            if {"done", "checksum", "events"} <= stored.keys():
                raise InputError(f"{path} is a run file already")
            yield Cube(path, stored, settings).source()


def _geometry(source: Source) -> SarScan:
    places = source.places
    if len(places.positions_m) > MAX_POINTS:
        raise InputError(f"the scan has {len(places.positions_m):,} points, over {MAX_POINTS:,}")
    return SarScan.blank(source.frequencies_hz, places.positions_m, places.receivers_m, 1.0)


def _described(source: Source) -> list[str]:
    scan = _geometry(source)
    spans = [
        f"{axis} from {LENGTH.format(low, 6)} to {LENGTH.format(high, 6)}"
        for axis, (low, high) in zip("xyz", scan.antenna_box.T, strict=True)
        if low < high
    ]
    count, pairs = len(scan.positions_m), ["separate receivers"] * (scan.receivers_m is not None)
    size = ", ".join([f"{count:,} point{'s' * (count > 1)}", *spans, *pairs])
    return [size, describe_sweep(scan.frequencies_hz), *source.notes, *source.places.notes]
