"""What tells one run from another, whatever their files are called."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from echobench.acquire.runfile.reader import Run
from echobench.errors import InputError
from echobench.outputs import Source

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


def source_of(output: str | Path, *inputs: str | Path) -> Source:
    """What `output` is made of. A run is known by its identity, and anything else by its name."""
    names = [_name_from(Path(output).resolve().parent, each) for each in inputs]
    ids = [run_id_at(Path(each)) for each in inputs]

    def neighbours() -> list[str]:
        # Only the picture of one run can be traced to that run.
        runs = runs_beside(Path(inputs[0])) if len(ids) == 1 and ids[0] else ()
        return [digest(run_id(run)) for run in runs]

    identities = (own or name for own, name in zip(ids, names, strict=True))
    return Source(digest(*identities), digest(*names), neighbours)


def _name_from(folder: Path, source: str | Path) -> str:
    """Relative where it can be, so that a folder that holds both can be moved."""
    place = Path(source).resolve()
    if not place.exists():
        return str(source)  # Such as a built-in model.
    return (place.relative_to(folder) if place.is_relative_to(folder) else place).as_posix()
