"""What tells one run from another, whatever their files are called."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from echobench.acquire.runfile.reader import Run
from echobench.errors import InputError

# Runs without an `id` can share their second of creation, so more than that goes in.
_TELLING_ATTRIBUTES = "created", "plan", "bench", "source", "import_settings", "corrections"


def digest(*values: Any) -> str:
    """Short text that changes with any of the `values`, which JSON must be able to hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def run_id(run: Run) -> str:
    """A run keeps it when it is renamed, copied or resumed."""
    if "id" in run.attributes:
        return str(run.attributes["id"])
    return digest(*(str(run.attributes.get(name, "")) for name in _TELLING_ATTRIBUTES))


def run_id_at(path: Path) -> str | None:
    """None if the file is missing, or is no run."""
    try:
        return run_id(Run(path))
    except InputError:
        return None


def runs_beside(path: Path) -> Iterator[Run]:
    """Those in its folder whose names end as its own does."""
    for each in path.parent.glob(f"*{path.suffix}"):
        with suppress(InputError):
            yield Run(each)


def source_id(source: str | Path, output: Path) -> str:
    """Of whatever `output` is made from: a run's identity, or else its place."""
    place, folder = Path(source).resolve(), output.resolve().parent
    if not place.exists():
        return str(source)  # Such as a built-in model.
    # A folder that holds both can then be moved.
    shown = place.relative_to(folder) if place.is_relative_to(folder) else place
    return run_id_at(place) or shown.as_posix()
