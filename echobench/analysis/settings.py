"""The settings of a run's analysis, which are kept beside it in RUN.analysis.json."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from echobench.acquire.identity import digest, run_id, run_id_at, runs_beside
from echobench.acquire.parameters import find_parameter
from echobench.acquire.runfile.reader import Run
from echobench.acquire.sidecar import Sidecar
from echobench.errors import InputError
from echobench.files import versioned_json
from echobench.model import Table
from echobench.notes import tell

FORMAT_VERSION = 1

FILE_SETTINGS = "calibration", "empty", "pin", "through"
VIEW_SETTINGS = "image", "until", "row", "column"
"""These only choose what is on show, so they are not kept."""
_VOXEL_SETTINGS = "y", "z", "pitch", "range_pitch"
FRAMING_SETTINGS = *_VOXEL_SETTINGS, "window", "aperture_window", "widest_angle", "method", "flip"
"""These say nothing of the run. Chosen for an image, they must not reach recognition."""
PARAMETER_SETTINGS = "calibration", "receiver_offset", "delay", "autofocus", "through", "clear"
"""These hold for one S-parameter's path, so they are set aside while another is chosen."""
SUPERSEDES = {
    # Both set the sign and the delay anew. An earlier delay would come off twice.
    "calibration": ("delay", "conjugate", "autofocus"),
    "autofocus": ("delay", "conjugate"),
    "range": ("slabs",),
    "pin": ("axis",),
    "axis": ("pin",),
    "through": ("clear",),
    "clear": ("through",),
}


@dataclass(frozen=True)
class Kept:
    """What the file holds."""

    chosen: Table = field(default_factory=dict)
    """Settings as a person would type them. A file's path is counted from the run's folder."""
    files: dict[str, str] = field(default_factory=dict)
    """For each setting that names a file, the identity of that file."""
    found: dict[str, Table] = field(default_factory=dict)
    """For each search, its `result`, and a digest of the `inputs` for which that holds."""
    for_images: Table = field(default_factory=dict)
    """Framing that was chosen for an image. Later images take it before what is `chosen`."""
    aside: dict[str, Table] = field(default_factory=dict)
    """For each S-parameter that was chosen earlier, its own `chosen`, `files` and `found`."""

    @classmethod
    def beside(cls, run: Run) -> "Kept":
        if not (path := settings_file(run).find()):
            return cls()
        try:
            with versioned_json(path, FORMAT_VERSION) as stored:
                found = {
                    name: {"inputs": search["inputs"], "result": dict(search["result"])}
                    for name, search in dict(stored["found"]).items()
                }
                chosen, files = dict(stored["chosen"]), dict(stored["files"])
                aside = {
                    name: {key: dict(own[key]) for key in ("chosen", "files", "found")}
                    for name, own in dict(stored.get("aside", {})).items()
                }
                return cls(chosen, files, found, dict(stored["for_images"]), aside)
        except InputError as error:
            raise InputError(
                f"{error}; `echobench settings {run.path} --reset` deletes it"
            ) from None

    def without(self, names: set[str]) -> "Kept":
        def rest(table: Table) -> Table:
            return {name: value for name, value in table.items() if name not in names}

        chosen, files, for_images = map(rest, (self.chosen, self.files, self.for_images))
        return Kept(chosen, files, dict(self.found), for_images, self.aside)

    def for_parameter(self, run: Run, given: Mapping[str, Any]) -> "Kept":
        """If `given` choose another S-parameter, with its own settings in the last one's place."""
        if "parameter" not in given:
            return self
        old, new = (
            find_parameter(run, each.get("parameter"))[1].parameter for each in (self.chosen, given)
        )
        if old == new:
            return self
        # The sign is the whole analyser's, but a calibration has put it right already.
        calibrated = "calibration" in self.aside.get(new, {}).get("chosen", ())
        own = {*PARAMETER_SETTINGS, *["conjugate"] * (calibrated or "calibration" in self.chosen)}
        leaving = {
            "chosen": {name: self.chosen[name] for name in self.chosen if name in own},
            "files": {name: self.files[name] for name in self.files if name in own},
            "found": self.found,
        }
        aside, rest = self.aside | {old: leaving}, self.without(own)
        back = aside.pop(new, {"chosen": {}, "files": {}, "found": {}})
        chosen, files = rest.chosen | back["chosen"], rest.files | back["files"]
        return Kept(chosen, files, dict(back["found"]), rest.for_images, aside)

    def overruled_by(self, given: Mapping[str, Any]) -> "Kept":
        """Less the choices that `given` replace, or make void."""
        changed = [name for name, value in given.items() if value or name in self.chosen]
        void = {other for name in changed for other in SUPERSEDES.get(name, ())}
        return self.without({*given, *void})


class RunSettings(Table):
    """The settings given now, over those that are kept. A given None takes a kept one away."""

    def __init__(self, run: Run, given: Mapping[str, Any], for_image: bool = False) -> None:
        before = Kept.beside(run)
        self.run, self.given, self._for_image = run, dict(given), for_image
        self._kept = before.for_parameter(run, given).overruled_by(given)
        has_own = "calibration" in self._kept.chosen | self.given
        self._left_behind = None if has_own else before.chosen.get("calibration")
        self._found: dict[str, Table] = {}
        self.update(self.kept)
        self.update({name: self._kept_file(name) for name in FILE_SETTINGS if name in self})
        self.update({name: value for name, value in given.items() if value is not None})

    @classmethod
    def of(cls, run: Run, settings: Mapping[str, Any]) -> "RunSettings":
        return settings if isinstance(settings, RunSettings) else cls(run, settings)

    @property
    def kept(self) -> Table:
        """The kept choices that are in force."""
        return self._kept.chosen | (self._kept.for_images if self._for_image else {})

    @property
    def found_earlier(self) -> dict[str, Table]:
        """What the last searches found for this S-parameter."""
        return self._kept.found

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Says which kept choices an analysis used, also when it fails."""
        try:
            yield
        except InputError as error:
            if self.kept:
                error.args = (f"{error}. {self.notes()[0]}",)
            raise
        tell(*self.notes())
        if self._left_behind:
            tell(
                f"The calibration {self._left_behind} was chosen for another parameter, and is not "
                "used: give it again if it corrects this one too."
            )

    def notes(self) -> list[str]:
        """A sentence, if any kept choice is in force."""
        using = f"Using the settings kept for {self.run.path.name}: {spelt_out(self.kept)}."
        undoing = f"`echobench settings {self.run.path} --reset` forgets them."
        return [f"{using} {undoing}"] if self.kept else []

    def recall(self, search: str, inputs: Any, find: Callable[[], Table]) -> tuple[Table, bool]:
        """What `find` gives, and whether that was kept from an earlier search of these `inputs`."""
        key = digest(inputs, version("echobench"))
        for searches, earlier in (self._found, False), (self._kept.found, True):
            if search in searches and searches[search]["inputs"] == key:
                return searches[search]["result"], earlier
        result = _as_json(find())
        self._found[search] = {"inputs": key, "result": result}
        return result, False

    def keep(self) -> None:
        """Call this once the analysis has succeeded. It goes on where nothing can be written."""
        try:
            self.write()
        except (OSError, InputError) as error:
            if any(name not in VIEW_SETTINGS for name in self.keys() & self.given.keys()):
                cause = getattr(error, "strerror", None) or error
                tell(f"The settings could not be kept beside {self.run.path.name}: {cause}.")

    def write(self) -> None:
        # Read again, since another program may have kept something meanwhile.
        before = Kept.beside(self.run)
        framing = self.given.keys() & FRAMING_SETTINGS if self._for_image else set()
        now = before.for_parameter(self.run, self.given)
        now = now.overruled_by({k: v for k, v in self.given.items() if k not in framing})
        for name, value in self.given.items():
            if name in framing:
                now.for_images.pop(name, None)
            if value is None or name in VIEW_SETTINGS:
                continue
            if name in FILE_SETTINGS:
                if not isinstance(value, Run | str | Path):
                    raise InputError(f"the {name} was not given as a file")
                path = value.path if isinstance(value, Run) else Path(value)
                now.chosen[name], now.files[name] = self._from_run(path), _file_id(path)
            else:
                (now.for_images if name in framing else now.chosen)[name] = _as_json(value)
        now.found.update(self._found)
        if now != before:
            settings_file(self.run).write(FORMAT_VERSION, vars(now))
        # A live analysis writes again at its end, and must not undo what was chosen meanwhile.
        self.given = {}

    def _from_run(self, path: Path) -> str:
        """Relative, so that a folder of both can be moved. Windows has none between drives."""
        with suppress(ValueError):
            return Path(os.path.relpath(path.resolve(), self.run.path.parent.resolve())).as_posix()
        return path.resolve().as_posix()

    def _kept_file(self, name: str) -> Path:
        path, wanted = self.run.path.parent / str(self.kept[name]), self._kept.files.get(name)
        if path.is_file() and _file_id(path) == wanted:
            return path
        for renamed in runs_beside(path):
            if run_id(renamed) == wanted:
                return renamed.path
        raise InputError(
            f"{self.run.path} was analysed with {name} = {path}, and that file is gone or is "
            f"another by now: give it again, or run `echobench settings {self.run.path} "
            f"--forget {name}`"
        )


def settings_file(run: Run) -> Sidecar:
    return Sidecar(run, "analysis")


def spelt_out(settings: Mapping[str, Any]) -> str:
    """Such as "range = 95 mm, 125 mm; conjugate = true"."""

    def text(value: Any) -> str:
        if isinstance(value, list):
            return ", ".join(map(text, value))
        return value if isinstance(value, str) else json.dumps(value)

    return "; ".join(f"{name} = {text(value)}" for name, value in settings.items())


def _as_json(value: Any) -> Any:
    return json.loads(json.dumps(value, default=lambda array: np.asarray(array).tolist()))


def _file_id(path: Path) -> str:
    return run_id_at(path) or hashlib.sha256(path.read_bytes()).hexdigest()
