"""Notes that are added after a run was begun. They go beside it, in RUN.notes.json."""

from datetime import UTC, datetime
from pathlib import Path

from echobench.acquire.locks import lock_run
from echobench.acquire.plan import MAX_NOTE_LENGTH
from echobench.acquire.runfile.reader import Run
from echobench.acquire.sidecar import Sidecar
from echobench.errors import InputError
from echobench.files import printable, versioned_json

FORMAT_VERSION = 1
KIND = "notes"

Note = dict[str, str]
"""Its `utc` and its `text`."""


def later_notes(run: Run | str | Path) -> list[Note]:
    """The notes that were added to a run, oldest first. Each has `utc` and `text`."""
    if not (path := Sidecar(Run.of(run), KIND).find()):
        return []
    with versioned_json(path, FORMAT_VERSION) as stored:
        return [{"utc": str(note["utc"]), "text": str(note["text"])} for note in stored["notes"]]


def add_note(run: Run | str | Path, text: str) -> list[Note]:
    """Keep a note beside a run, also while that is being measured. Returns all its later notes."""
    run, text = Run.of(run), printable(text.strip())
    if not 0 < len(text) <= MAX_NOTE_LENGTH:
        raise InputError(f"a note has 1 to {MAX_NOTE_LENGTH:,} characters, not {len(text):,}")
    note = {"utc": datetime.now(UTC).isoformat(timespec="seconds"), "text": text}
    with lock_run(run.path.with_suffix(f".{KIND}.json")):
        return _kept(run, [*later_notes(run), note])


def remove_note(run: Run | str | Path, number: int) -> list[Note]:
    """Delete one of a run's later notes, counted from 1. Returns those that are left."""
    run = Run.of(run)
    with lock_run(run.path.with_suffix(f".{KIND}.json")):
        notes = later_notes(run)
        if not 1 <= number <= len(notes):
            raise InputError(f"{run.path} has no note {number}: it has {len(notes)} later notes")
        return _kept(run, notes[: number - 1] + notes[number:])


def _kept(run: Run, notes: list[Note]) -> list[Note]:
    Sidecar(run, KIND).write(FORMAT_VERSION, {"notes": notes})
    return notes
