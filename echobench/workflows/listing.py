"""A row for each run under a folder. It keeps no index, so it is never out of date."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import h5py

from echobench.acquire.heartbeat import live_scans
from echobench.acquire.identity import run_id
from echobench.acquire.runfile.layout import EVENTS, LEAST_LOG_BYTES
from echobench.acquire.runfile.reader import Run, may_be_run
from echobench.errors import InputError
from echobench.model import Table, parse_toml
from echobench.notes import tell
from echobench.parsing import read_json
from echobench.rigs.rig import find_rig
from echobench.workflows import run_notes
from echobench.workflows.runs import STATES, facts_of, names_of, readable_notes, state_of

UNFINISHED = "unfinished"
_SEARCHED = "rig", "label", "specimen", "notes", "source", "parameters", "state", "created"
_NOTES_ENDING = f".{run_notes.KIND}.json"


def list_runs(
    folder: str | Path = ".",
    search: str | Sequence[str] = (),
    *,
    rig: str | None = None,
    state: str | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
) -> list[Table]:
    """A dict for each run in a folder tree, oldest first. `pandas.DataFrame` takes the list.

    A run must have every word of `search`, in any letter case, in its path below `folder`, its
    label, specimen, notes, source or parameters. `state` is one of those of `info`, or
    "unfinished". `since` and `until` are local days, such as "2026-03-31", and both count.
    A run that cannot be read is named on stderr.
    """
    folder, words = Path(folder), _folded(search if isinstance(search, str) else " ".join(search))
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    state = state and state.lower()
    if state not in (None, UNFINISHED, *STATES):
        raise InputError(f"there is no state {state!r}: use {', '.join([UNFINISHED, *STATES])}")
    first, last = _day(since or date.min), _day(until or date.max)

    def wanted(row: Table) -> bool:
        texts = [row["path"].removeprefix(str(folder)), *(row.get(key) for key in _SEARCHED)]
        texts += [note["text"] for note in row["later_notes"]]
        texts += row.get("parameter_names", {}).values()
        text = _folded(" ".join(str(each) for each in texts if each))
        return (
            all(word in text for word in words.split())
            and (rig is None or row["rig"] == rig.lower())
            and (state in (None, row["state"]) or (state == UNFINISHED and not row["complete"]))
            and (not (since or until) or first <= _day_of(row) <= last)
        )

    return sorted(filter(wanted, _rows(folder)), key=lambda row: (row["created"], row["path"]))


class _Glance(Run):
    """A run of which only the few arrays of a row are looked up. That takes a third of the time."""

    def _read_structure(self, file: h5py.File) -> None:
        names = ["done", EVENTS]
        with suppress(InputError):
            names += find_rig(self.rig).fact_arrays
        self._read_arrays(file, names)

    def stored(self, name: str) -> dict[str, Any]:
        return _parsed(str(self.attributes.get(name, "")), name)


@lru_cache(64)
def _parsed(text: str, name: str) -> Table:
    """Most runs share their bench with many others."""
    return parse_toml(text, f"its {name}")


def _rows(folder: Path) -> list[Table]:
    rows, unfinished = [], {}
    for paths in _folders(folder):
        noted = _noted([path for path in paths if path.name.endswith(_NOTES_ENDING)])
        for path in filter(_is_worth_opening, paths):
            try:
                run = _Glance(path)
                rows.append(row := _row(run, {run_id(run), path.stem} & noted != set()))
            except (InputError, OSError, LookupError, TypeError, ValueError) as error:
                if may_be_run(path):
                    cause = str(error) if str(path) in str(error) else f"{path}: {error}"
                    tell(f"left out: {cause}")
            else:
                if not row["complete"]:
                    unfinished[path] = run, row
    live = live_scans(list(unfinished))
    for path, (run, row) in unfinished.items():
        # Counted again, since a scan may have ended meanwhile.
        with suppress(InputError, OSError):
            done = len(run.done())
            row |= {"points_done": done, "complete": done == len(run)}
            row["state"] = state_of(run, done, live.get(path))
    return rows


def _row(run: Run, has_notes: bool) -> Table:
    done = len(run.done())
    return {
        "path": str(run.path),
        "rig": run.rig,
        "simulated": run.simulated,
        "created": str(run.attributes.get("created", "")),
        **names_of(run),
        "later_notes": readable_notes(run) if has_notes else [],
        **facts_of(run),
        "state": "complete" if done == len(run) else "interrupted",
        "points_done": done,
        "points_total": len(run),
        "complete": done == len(run),
    }


def _folders(top: Path) -> Iterator[list[Path]]:
    """The files of each folder in the tree. Links to folders are not followed."""

    def unreadable(error: OSError) -> None:
        tell(f"left out: {error.filename}: {error.strerror}")

    for folder, _, names in os.walk(top, onerror=unreadable):
        yield [Path(folder, name) for name in sorted(names)]


def _is_worth_opening(path: Path) -> bool:
    """A run may have any name, but no small file can be one."""
    if path.name.endswith((".draft", ".importing")) or not path.is_file():
        return False
    with suppress(OSError):
        return path.suffix == ".h5" or (
            path.stat().st_size > LEAST_LOG_BYTES and h5py.is_hdf5(path)
        )
    return False


def _noted(files: Sequence[Path]) -> set[str]:
    """The ids and the names of the runs that these files of notes may be of.

    Letting each run look for its own would search the folder once for every run.
    """
    noted = {path.name.removesuffix(_NOTES_ENDING) for path in files}
    for path in files:
        with suppress(OSError, ValueError, KeyError, TypeError):
            noted.add(str(read_json(path)["run_id"]))
    return noted


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _day(given: str | date) -> date:
    try:
        return date.fromisoformat(str(given)[:10] if isinstance(given, date) else given.strip())
    except ValueError:
        raise InputError(f"{given!r} is not a day: write it as 2026-03-31") from None


def _day_of(row: Table) -> date:
    try:
        return datetime.fromisoformat(row["created"]).astimezone().date()
    except ValueError:
        return date.min
