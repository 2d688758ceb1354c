"""Small JSON files beside a run, such as RUN.labels.json. They follow the run, not its name."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from echobench.acquire.identity import digest, run_id, run_id_at, runs_beside
from echobench.acquire.runfile.reader import Run
from echobench.files import replacing
from echobench.notes import tell
from echobench.parsing import read_json


@dataclass(frozen=True)
class Sidecar:
    run: Run
    kind: str
    """Such as "labels"."""

    def find(self) -> Path | None:
        """The run's file, if it has one: under its own name, or under one that it had before."""
        for path in self._usual_path, self._spare_path:
            # A file that is too damaged to name its run goes by its name, so that it is reported.
            if path.exists() and self._is_of_this_run(path) is not False:
                return path
        for path in sorted(self.run.path.parent.glob(f"*{self._ending}")):
            if self._is_of_this_run(path) and not self._serves_a_copy(path) and self._adopts(path):
                return path
        return None

    def write(self, version: int, table: Mapping[str, Any]) -> None:
        """A file of another run is never touched."""
        path = self.find()
        if not self._usual_path.exists():
            path = path.rename(self._usual_path) if path else self._usual_path
        created = self.run.attributes.get("created")
        header = {"format_version": version, "run_created": created, "run_id": run_id(self.run)}
        with replacing(path or self._spare_path) as draft:
            draft.write_text(json.dumps({**header, **table}, indent=1), encoding="utf-8")

    def delete(self) -> None:
        # There may be a second file, from before the run was renamed.
        while path := self.find():
            path.unlink()

    @property
    def _ending(self) -> str:
        return f".{self.kind}.json"

    @property
    def _usual_path(self) -> Path:
        return self.run.path.with_suffix(self._ending)

    @property
    def _spare_path(self) -> Path:
        """For when an earlier run of the same name has the usual one."""
        return self.run.path.with_suffix(self._tag + self._ending)

    @property
    def _tag(self) -> str:
        return f".{digest(run_id(self.run))[:8]}"

    def _is_of_this_run(self, path: Path) -> bool | None:
        """None if the file does not say."""
        try:
            stored = read_json(path)
            if "run_id" in stored:
                return bool(stored["run_id"] == run_id(self.run))
            return bool(stored["run_created"] == self.run.attributes.get("created"))
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def _adopts(self, orphan: Path) -> bool:
        """Labels that lack an id know their run only by its second of creation."""
        if "run_id" in read_json(orphan):
            return True
        if "id" in self.run.attributes:
            return False  # Its own files have had an id from the start.
        name, created = self.run.path.name, self.run.attributes.get("created")
        twins = {
            run_id(r) for r in runs_beside(self.run.path) if r.attributes.get("created") == created
        }
        if len(twins) > 1:
            tell(
                f"{orphan.name} is not used: it fits {name} and another run of the same second. "
                f"If it is this run's, rename it to {self._usual_path.name}."
            )
            return False
        tell(
            f"Using {orphan.name} for {name}, since it is of a run created in the same second. "
            "If it is another run's, move it out of this folder."
        )
        return True

    def _serves_a_copy(self, path: Path) -> bool:
        """Whether the run that the file is named after still answers to it."""
        stem = path.name.removesuffix(self._ending).removesuffix(self._tag)
        namesake = path.with_name(stem + self.run.path.suffix)
        return bool(run_id_at(namesake) and Sidecar(Run(namesake), self.kind)._is_of_this_run(path))
