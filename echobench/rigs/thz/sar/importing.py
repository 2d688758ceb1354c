"""Other people's SAR scans as run files."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echobench.acquire.event import Event
from echobench.acquire.imported import writing_run
from echobench.acquire.parameters import array_names, imported_parameters
from echobench.acquire.plan import MAX_POINTS, Column, Constant
from echobench.acquire.runfile.layout import POINTS, Blueprint, RowTable
from echobench.acquire.runfile.reader import Run
from echobench.acquire.scene import StatedScene
from echobench.errors import InputError, naming
from echobench.files import require_new
from echobench.io import arrays
from echobench.io.scans import sheet
from echobench.io.scans.exported import read_arrays
from echobench.io.scans.folder import is_trace_file, read_folder
from echobench.io.scans.settings import TIME_OPTIONS, ImportSettings
from echobench.io.scans.source import Blocks, Source, describe_sweep, require_finite
from echobench.model import merged
from echobench.process.numerics import slices
from echobench.process.sar.sampling import SPEED_OF_LIGHT, wave_speed
from echobench.process.sar.scan import SarScan
from echobench.spread import Progress
from echobench.units import LENGTH

POINTS_AT_ONCE = 50_000
Foreign = str | Path | Mapping[str, ArrayLike]
"""A file, a folder with a file to each position, or arrays by name as a file would hold them."""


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
            "scene": _scene(chosen, found).to_toml(),
        }
        if chosen.model_fields_set.isdisjoint(StatedScene.model_fields):
            attributes |= {"scene": str(found.attributes.get("scene", attributes["scene"]))}
        return save_source(found, Path(out), {**found.attributes, **attributes}, progress)


def describe_import(source: Foreign, **settings: Any) -> list[str]:
    """What `import_run` would make of the source. It writes no run."""
    with _opened(source, ImportSettings.build(**settings), None) as found:
        return _described(found)


def save_source(
    source: Source, out: Path, attributes: Mapping[str, str | int], progress: Progress | None = None
) -> Run:
    """The run gets its name only once it is whole."""
    require_new(out)
    described, places = _described(source), source.places
    count = len(places.positions_m)
    constants = {
        "frequencies_hz": Constant(("frequency",), np.asarray(source.frequencies_hz, float), "Hz"),
        "positions_m": Constant((POINTS, "xyz"), np.asarray(places.positions_m, float), "m"),
    }
    if places.has_own_receivers:
        receivers = np.asarray(places.receivers_m, float)
        constants["receivers_m"] = Constant((POINTS, "xyz"), receivers, "m")
    if source.places.angles_rad is not None:
        constants["rotation_rad"] = Constant((POINTS,), source.places.angles_rad, "rad")
    names = array_names(source.parameters)
    if source.parameters:
        attributes = {"parameters": imported_parameters(source.parameters), **attributes}
    columns = {
        "readback_m": Column({"xyz": 3}, "<f8", "m"),
        **dict.fromkeys(names, Column({"frequency": len(source.frequencies_hz)}, "<c8")),
    }
    layout = Blueprint({POINTS: RowTable(count, columns)}, constants)
    done = 0
    with writing_run(out, layout, {"rig": "thz", "simulated": 0, **attributes}) as writer:
        for line in described:
            writer.log(Event("import", line))
        for points, block in source.blocks:
            with np.errstate(over="ignore"):
                sweeps = np.ascontiguousarray(block, np.complex64)
            require_finite(points, sweeps, source.places)
            for part in slices(len(points), POINTS_AT_ONCE):
                rows = dict(zip(names, np.hsplit(sweeps[part], len(names)), strict=True))
                readback = np.full((len(points[part]), 3), np.nan)  # No stage reported anything.
                writer.write_block(points[part], {**rows, "readback_m": readback})
            if progress:
                progress(done := done + len(points), count)
    return Run(out)


@contextmanager
def _opened(source: Foreign, settings: ImportSettings, cluster: str | None) -> Iterator[Source]:
    path = Path("the arrays" if isinstance(source, Mapping) else source)
    with ExitStack() as stack:
        with naming(path):
            found = _read(source, path, settings, cluster, stack).above_zero()
            if not found.pulsed:
                settings.refuse("the scan is a sweep over frequency", *TIME_OPTIONS)
            _outline(found)
        yield replace(found, blocks=_checked(found, path, settings))


def _read(
    source: Foreign, path: Path, settings: ImportSettings, cluster: str | None, stack: ExitStack
) -> Source:
    if isinstance(source, Mapping):
        stored = {name: arrays.Array.of(np.asarray(values)) for name, values in source.items()}
    elif not path.exists():
        raise InputError(f"there is no file or folder {path}: check its name")
    elif path.is_dir() or is_trace_file(path, settings):
        return read_folder(path, settings, cluster)
    elif path.suffix.lower() in sheet.SUFFIXES:
        return sheet.read_sheet(path, settings, stack)
    else:
        stored = stack.enter_context(arrays.open_arrays(path))
        if {"done", "checksum", "events"} <= stored.keys():
            raise InputError(f"{path} is a run file already: use it as it is")
    settings.refuse("it is for a matrix in a text file", "header", "index")
    numeric = {name: each for name, each in stored.items() if each.dtype.kind in "iufc"}
    return read_arrays(path, numeric, settings)


def _checked(source: Source, path: Path, settings: ImportSettings) -> Blocks:
    with naming(path):
        any_echo = False
        for points, block in source.blocks:
            require_finite(points, block, source.places)
            any_echo = any_echo or bool(block.any())
            yield points, block
        if not any_echo:
            what = settings.parameter or settings.data or "what it holds"
            raise InputError(
                f"{what} is all zero, so nothing was measured: "
                "choose another with --parameter or --data, or save the scan again"
            )


def _scene(settings: ImportSettings, source: Source) -> StatedScene:
    stated = settings.model_dump(include=set(StatedScene.model_fields))
    if settings.speed:
        stated["permittivity"] = (SPEED_OF_LIGHT / settings.speed) ** 2
    # Ranges repeat in sweeps, but not in the record that they were made from.
    if source.delays_s and not settings.range and settings.surface is None:
        speed = wave_speed(stated["permittivity"] or 1.0)
        stated["range"] = [speed * float(delay) / 2 for delay in source.delays_s]
    return StatedScene.build(**stated)


def _outline(source: Source) -> SarScan:
    """A checked scan of only the corners, since one of all points would copy them thrice."""
    places = source.places
    if len(places.positions_m) > MAX_POINTS:
        count = len(places.positions_m)
        raise InputError(f"the scan has {count:,} points, over {MAX_POINTS:,}: import it in parts")
    corners = [list(map(end, each.T)) for each in places.antennas for end in (np.min, np.max)]
    return SarScan.blank(source.frequencies_hz, corners, None, 1.0)


def _described(source: Source) -> list[str]:
    scan, places = _outline(source), source.places
    spans = [
        f"{axis} from {LENGTH.format(low, 6)} to {LENGTH.format(high, 6)}"
        for axis, (low, high) in zip("xyz", scan.antenna_box.T, strict=True)
        if low < high
    ]
    if places.angles_rad is not None:
        spans.append(f"turned over {np.degrees(np.ptp(places.angles_rad)):g} deg")
    count, pairs = len(places.positions_m), ["separate receivers"] * places.has_own_receivers
    size = ", ".join([f"{count:,} point{'s' * (count > 1)}", *spans, *pairs])
    return [size, describe_sweep(scan.frequencies_hz), *source.notes, *source.places.notes]
