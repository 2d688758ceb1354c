"""A campaign's folder: its runs, the list of scans that it was begun with, and an index."""

import csv
import io
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import count, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from echobench.acquire.aperture import Coordinates, listed_points
from echobench.acquire.bench import Bench
from echobench.acquire.campaign import Scan
from echobench.acquire.locks import lock_run
from echobench.acquire.plan import Plan
from echobench.acquire.runfile.layout import require_room
from echobench.acquire.runfile.reader import Run, may_be_run
from echobench.errors import InputError
from echobench.files import read_text, replacing, require_new_folder, versioned_json, write_csv
from echobench.notes import tell
from echobench.rigs.lookup import stored_plan
from echobench.workflows.benches import parse_bench
from echobench.workflows.plans import parse_plan
from echobench.workflows.runs import folder_state, tally

FORMAT_VERSION = 1
MANIFEST, INDEX, SET_ASIDE = "campaign.json", "index.csv", "set-aside"
MAX_INDEX_BYTES = 100_000_000


class Unusable(NamedTuple):
    """A run that is missing or damaged, or a file that has taken its place. It stops no other."""

    path: Path
    problem: str


def campaign_runs(folder: str | Path) -> list[Run]:
    """The runs that have been begun. Any that cannot be used is named on stderr."""
    return _usable(_campaign_files(Path(folder), read_manifest(Path(folder))[0]))


def runs_in(source: Run | str | Path) -> list[Run]:
    """Those of `run_files` that can be used. The others are named on stderr."""
    return _usable(run_files(source))


def run_files(source: Run | str | Path) -> list[Run | Unusable]:
    """The run itself, those of a campaign, or those that lie in any other folder."""
    if isinstance(source, Run) or not (folder := Path(source)).is_dir():
        return [Run.of(source)]
    if (folder / MANIFEST).exists():
        return _campaign_files(folder, read_manifest(folder)[0])
    if not (found := [open_run(path) for path in sorted(folder.glob("*.h5")) if may_be_run(path)]):
        raise InputError(f"{folder} holds no run")
    return found


def open_run(path: Path, plan: Plan | None = None) -> Run | Unusable:
    """With `plan`, a run of any other plan is of no use either."""
    try:
        run = Run(path)
        run.check_constants()
        tally(run)  # Raises if what the run says of itself is damaged.
        if plan and not _is_of(run, plan):
            raise InputError(f"{path} was not measured with this scan's plan")
    except InputError as error:
        return Unusable(path, str(error))
    return run


def _is_of(run: Run, plan: Plan) -> bool:
    # Parsing fills in the keys that an earlier release did not store.
    if "plan" not in run.attributes:
        return False
    stored = stored_plan(run)
    return stored.without_notes() == plan.standing_as(stored).without_notes()


def _usable(files: Sequence[Run | Unusable]) -> list[Run]:
    tell(*(f"left out: {each.problem}" for each in files if isinstance(each, Unusable)))
    return [each for each in files if isinstance(each, Run)]


def _campaign_files(folder: Path, scans: Sequence[Scan]) -> list[Run | Unusable]:
    """The run of each scan that has been begun."""
    begun = enumerate(scans[: scans_begun(folder, scans)], 1)
    return [open_run(folder / scan.file_name(number), scan.plan) for number, scan in begun]


def scans_begun(folder: Path, scans: Sequence[Scan]) -> int:
    """Scans are measured in order, so this is the number of the last one that has left a trace."""
    listed: set[str] = set()
    # Only the index can tell that the very last run has been lost. It may be gone, or edited.
    with suppress(InputError, KeyError, csv.Error):
        rows = csv.DictReader(io.StringIO(read_text(folder / INDEX, MAX_INDEX_BYTES), newline=""))
        listed = {row["file"] for row in rows if row["created"] or row.get("problem")}
    for number in range(len(scans), 0, -1):
        name = scans[number - 1].file_name(number)
        if name in listed or os.path.lexists(folder / name):
            return number
    return 0


def set_aside(file: Unusable) -> None:
    """Frees its name for a new run, and keeps whatever is left of it."""
    if not os.path.lexists(file.path):
        tell(f"{file.problem}, so that scan is to be measured again")
        return
    folder = file.path.parent / SET_ASIDE
    folder.mkdir(exist_ok=True)
    names = (file.path.name if n == 1 else f"{file.path.stem}.{n}.h5" for n in count(1))
    kept = next(folder / name for name in names if not os.path.lexists(folder / name))
    with lock_run(file.path):
        file.path.rename(kept)
    tell(f"{file.problem}, so that scan is to be measured again. The file is now {kept}")


def campaign_table(folder: str | Path) -> list[dict[str, Any]]:
    """The index as it stands now, one dict for each scan. `pandas.DataFrame` takes it."""
    return _rows(Path(folder), read_manifest(Path(folder))[0])


def campaign_info(folder: str | Path, verify: bool = False) -> dict[str, Any]:
    """A summary for JSON. It has `problems`, by file name, only if some run cannot be used."""
    rows = _rows(Path(folder), read_manifest(Path(folder))[0], verify)
    problems = {row["file"]: row["problem"] for row in rows if "problem" in row}
    begun = [Path(folder, row["file"]) for row in rows if row["created"] and not row["complete"]]
    complete = all(row["complete"] for row in rows)
    return {
        "path": str(folder),
        **folder_state([*begun, Path(folder, MANIFEST)], begun[-1] if begun else None, complete),
        "scans_done": sum(row["complete"] for row in rows),
        "scans_total": len(rows),
        "points_done": sum(row["points_done"] for row in rows),
        "points_total": sum(row["points_total"] for row in rows),
        "complete": complete,
        "simulated": any(row["simulated"] for row in rows),
        **({"problems": problems} if problems else {}),
    }


class Index:
    """index.csv, for spreadsheets. The run files hold the truth."""

    def __init__(self, folder: Path, scans: Sequence[Scan]) -> None:
        self._folder, self._scans = folder, scans
        self._rows = _rows(folder, scans)
        self._write()

    def update(self, number: int) -> dict[str, Any]:
        scan, before = self._scans[number - 1], self._rows[number - 1]
        path = self._folder / scan.file_name(number)
        if path.exists() or before["created"]:
            self._rows[number - 1] = _row(number, scan, open_run(path, scan.plan))
        self._write()
        return self._rows[number - 1]

    def _write(self) -> None:
        # On Windows a spreadsheet that has it open locks it, which must not end a campaign.
        # And if the folder is gone, the scan has a better error to give.
        with suppress(OSError):
            write_csv(self._folder / INDEX, self._rows)


def _rows(folder: Path, scans: Sequence[Scan], verify: bool = False) -> list[dict[str, Any]]:
    pairs = zip_longest(scans, _campaign_files(folder, scans))
    return [_row(number, scan, file, verify) for number, (scan, file) in enumerate(pairs, 1)]


def _row(
    number: int, scan: Scan, file: Run | Unusable | None, verify: bool = False
) -> dict[str, Any]:
    state = {"points_done": 0, "points_total": 0, "complete": False, "simulated": "", "created": ""}
    if isinstance(file, Run):
        state = {key: value for key, value in tally(file, verify).items() if key in state}
    else:
        state["points_total"] = len(scan.plan.poses())
    if isinstance(file, Unusable):
        state["problem"] = file.problem
    names = {"label": scan.plan.label or "", "specimen": scan.plan.specimen or ""}
    return {"file": scan.file_name(number), "rig": scan.plan.rig, **names, **state, **scan.varied}


def claim(folder: Path, scans: Sequence[Scan], bench: Bench, size: int) -> None:
    """Make the folder, or make sure that it holds this same campaign."""
    claimed = (folder / MANIFEST).exists()
    if claimed and any(folder.glob("*.h5")):
        stored, stored_bench = read_manifest(folder)
        old, new = ([scan.plan.without_notes() for scan in each] for each in (stored, scans))
        if old != new or _points_by_file(stored) != _points_by_file(scans):
            raise InputError(f"{folder} holds another campaign: choose another folder")
        stored_bench.require_same(bench, "campaign's")
        return
    if not claimed:
        for left_by_a_kill in folder.glob(f"{MANIFEST}*.draft"):
            left_by_a_kill.unlink()
        require_new_folder(folder)
    require_room(folder, size)
    folder.mkdir(exist_ok=True)
    listed = [{**vars(scan), "plan": scan.plan.to_table()} for scan in scans]
    manifest = {"format_version": FORMAT_VERSION, "bench": bench.to_table(), "scans": listed}
    if points := _points_by_file(scans):
        manifest["points"] = points
    with replacing(folder / MANIFEST) as draft:
        draft.write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def _points_by_file(scans: Sequence[Scan]) -> dict[str, dict[str, list[float]]]:
    """The manifest keeps them, so that the campaign goes on when their files are gone."""
    lists = {file: each for scan in scans for file, each in listed_points(scan.plan).items()}
    return {file: {axis: each[axis].tolist() for axis in each} for file, each in lists.items()}


def read_manifest(folder: Path) -> tuple[list[Scan], Bench]:
    if not (path := folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a campaign's folder: it has no {MANIFEST}")
    with versioned_json(path, FORMAT_VERSION) as manifest:

        def points(file: str) -> Coordinates:
            return {axis: np.array(each, float) for axis, each in manifest["points"][file].items()}

        scans = [
            Scan(**{**each, "plan": parse_plan(each["plan"], str(path), points)})
            for each in manifest["scans"]
        ]
        return scans, parse_bench(manifest["bench"], str(path))
