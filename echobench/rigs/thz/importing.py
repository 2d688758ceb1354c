"""Other people's SAR scans as run files."""

import zipfile
import zlib
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.acquire.locks import lock_run
from echobench.acquire.plan import Column, Constant
from echobench.acquire.runfile.layout import POINTS, Blueprint, Table
from echobench.acquire.runfile.reader import Run
from echobench.acquire.runfile.writer import RunWriter
from echobench.errors import InputError
from echobench.process.sar.scan import Scan, read_rows, require_finite, row_blocks

KEYS = ("sweeps", "frequencies_hz", "positions_m")
MAX_NPZ_BYTES = 32e9


def import_run(source: str | Path, out: str | Path) -> Run:
    """Convert an .npz with sweeps, frequencies_hz, positions_m and, if need be, receivers_m."""
    arrays = _read_npz(Path(source))
    sweeps, frequencies, positions = (arrays[key] for key in KEYS)
    scan = Scan.checked(sweeps, frequencies, positions, arrays.get("receivers_m"), 1.0)
    return save_scan(scan, Path(out), Path(source).name)


def save_scan(scan: Scan, out: Path, source: str) -> Run:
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
    layout = Blueprint({POINTS: Table(len(scan.positions_m), columns)}, constants)
    layout.check_room(out)
    with lock_run(out):
        layout.create(out, {"rig": "thz", "simulated": 0, "source": source})
        try:
            with closing(RunWriter(Run(out))) as writer:
                for rows in row_blocks(scan.sweeps):
                    block = require_finite(read_rows(scan.sweeps, rows), rows.start)
                    for index, sweep in enumerate(block, rows.start):
                        # No stage reported anything.
                        writer.write(index, {"sweeps": sweep, "readback_m": np.full(3, np.nan)})
        except BaseException:
            out.unlink()
            raise
    return Run(out)


def _read_npz(path: Path) -> dict[str, NDArray[Any]]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            assert archive.zip
            if sum(member.file_size for member in archive.zip.infolist()) > MAX_NPZ_BYTES:
                raise InputError(f"{path} holds over {MAX_NPZ_BYTES / 1e9:g} GB")
            names = {name.lower(): name for name in archive.files}
            if missing := [key for key in KEYS if key not in names]:
                raise InputError(f"{path} has no {missing[0]}, only {', '.join(archive.files)}")
            return {key: archive[names[key]] for key in (*KEYS, "receivers_m") if key in names}
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not an .npz file of plain arrays ({error})") from None
