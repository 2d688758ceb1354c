"""A campaign's folder: its runs, the list of scans that it was begun with, and an index."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from echobench.acquire.bench import Bench
from echobench.acquire.campaign import Scan
from echobench.acquire.runfile.layout import require_room
from echobench.acquire.runfile.reader import Run, is_run
from echobench.errors import InputError
from echobench.files import replacing, require_new_folder, versioned_json, write_csv
from echobench.workflows.benches import parse_bench
from echobench.workflows.plans import parse_plan
from echobench.workflows.runs import info

FORMAT_VERSION = 1
MANIFEST, INDEX = "campaign.json", "index.csv"


def campaign_runs(folder: str | Path) -> list[Run]:
    """The runs that have been begun."""
    scans = read_manifest(Path(folder))[0]
    paths = (Path(folder, scan.file_name(number)) for number, scan in enumerate(scans, 1))
    return [Run(path) for path in paths if path.exists()]


def runs_in(source: Run | str | Path) -> list[Run]:
    """The run itself, those of a campaign, or those that lie in any other folder."""
    if isinstance(source, Run) or not (folder := Path(source)).is_dir():
        return [Run.of(source)]
    if (folder / MANIFEST).exists():
        return campaign_runs(folder)
    if not (runs := [Run(path) for path in sorted(folder.glob("*.h5")) if is_run(path)]):
        raise InputError(f"{folder} holds no run")
    return runs


def campaign_table(folder: str | Path) -> list[dict[str, Any]]:
    """The index as it stands now, one dict for each scan. `pandas.DataFrame` takes it."""
    return _rows(Path(folder), read_manifest(Path(folder))[0])


def campaign_info(folder: str | Path, verify: bool = False) -> dict[str, Any]:
    rows = _rows(Path(folder), read_manifest(Path(folder))[0], verify)
    return {
        "path": str(folder),
        "scans_done": sum(row["complete"] for row in rows),
        "scans_total": len(rows),
        "points_done": sum(row["points_done"] for row in rows),
        "points_total": sum(row["points_total"] for row in rows),
        "complete": all(row["complete"] for row in rows),
        "simulated": any(row["simulated"] for row in rows),
    }


class Index:
    """index.csv, for spreadsheets. It is only ever written: the run files hold the truth."""

    def __init__(self, folder: Path, scans: Sequence[Scan]) -> None:
        self._folder, self._scans = folder, scans
        self._rows = _rows(folder, scans)
        self.update(1)

    def update(self, number: int) -> None:
        self._rows[number - 1] = _row(self._folder, number, self._scans[number - 1])
        # On Windows a spreadsheet that has it open locks it, which must not end a campaign.
        with suppress(PermissionError):
            write_csv(self._folder / INDEX, self._rows)


def _rows(folder: Path, scans: Sequence[Scan], verify: bool = False) -> list[dict[str, Any]]:
    return [_row(folder, number, scan, verify) for number, scan in enumerate(scans, 1)]


def _row(folder: Path, number: int, scan: Scan, verify: bool = False) -> dict[str, Any]:
    path = folder / scan.file_name(number)
    state = {"points_done": 0, "points_total": 0, "complete": False, "simulated": "", "created": ""}
    if path.exists():
        state = {key: value for key, value in info(path, verify).items() if key in state}
    else:
        state["points_total"] = len(scan.plan.poses())
    names = {"label": scan.plan.label or "", "specimen": scan.plan.specimen or ""}
    return {"file": path.name, "rig": scan.plan.rig, **names, **state, **scan.varied}


def claim(folder: Path, scans: Sequence[Scan], bench: Bench, size: int) -> None:
    """Make the folder, or make sure that it holds this same campaign."""
    claimed = (folder / MANIFEST).exists()
    if claimed and campaign_runs(folder):
        stored, stored_bench = read_manifest(folder)
        if [each.plan.to_table() for each in stored] != [each.plan.to_table() for each in scans]:
            raise InputError(f"{folder} holds another campaign: choose another folder")
        if changes := stored_bench.differences(bench):
            raise InputError(f"the bench differs from the campaign's: {'; '.join(changes)}")
        return
    if not claimed:
        require_new_folder(folder)
    require_room(folder, size)
    folder.mkdir(exist_ok=True)
    listed = [{**vars(scan), "plan": scan.plan.to_table()} for scan in scans]
    manifest = {"format_version": FORMAT_VERSION, "bench": bench.to_table(), "scans": listed}
    with replacing(folder / MANIFEST) as draft:
        draft.write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def read_manifest(folder: Path) -> tuple[list[Scan], Bench]:
    if not (path := folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a campaign's folder: it has no {MANIFEST}")
    with versioned_json(path, FORMAT_VERSION) as manifest:
        scans = [
            Scan(**{**each, "plan": parse_plan(each["plan"], str(path))})
            for each in manifest["scans"]
        ]
        return scans, parse_bench(manifest["bench"], str(path))
