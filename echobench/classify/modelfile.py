"""A model file: an .npz of plain arrays, with a JSON header that says what they are."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np

from echobench.classify.classifiers import Classifier
from echobench.classify.dataset import Dataset, read_arrays
from echobench.classify.stored import put_together, take_apart
from echobench.errors import InputError
from echobench.files import head, replacing, require_replaceable

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 2e9
HEADER = "echobench_model"


@dataclass(frozen=True)
class Training:
    """What a model was trained on."""

    origin: str
    """Simulated, measured, or both."""
    sources: list[str]
    examples: dict[str, int]
    """By class."""
    groups: dict[str, list[str]]
    """By class."""
    created: str
    echobench_version: str

    @classmethod
    def of(cls, data: Dataset, sources: list[str]) -> Self:
        members = {name: data.groups[data.labels == name].tolist() for name in data.classes}
        return cls(
            data.origin, sources, {name: len(each) for name, each in members.items()},
            {name: sorted(set(each)) for name, each in members.items()},
            datetime.now(UTC).date().isoformat(), version("echobench"),
        )  # fmt: skip


@dataclass(frozen=True, eq=False)
class TrainedModel:
    rig: str
    method: str
    classifier: Classifier
    training: Training
    name: str = ""
    """Where it was loaded from."""

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "rig": self.rig,
            "method": self.method,
            "classes": list(self.classifier.classes),
            "trained_on": self.training.origin,
            "sources": self.training.sources,
            "examples": self.training.examples,
            "specimens": {name: len(each) for name, each in self.training.groups.items()},
            "created": self.training.created,
        }

    def save(self, path: Path) -> None:
        check_replaceable(path)
        arrays: dict[str, Any] = {}
        header = {
            "format_version": FORMAT_VERSION,
            "rig": self.rig,
            "method": self.method,
            "training": asdict(self.training),
            "classifier": take_apart(self.classifier, arrays),
        }
        arrays[HEADER] = np.frombuffer(json.dumps(header).encode(), np.uint8)
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez_compressed(file, **arrays)

    @classmethod
    def load(
        cls, path: Path, name: str = "", ready: Callable[[str, str], object] | None = None
    ) -> Self:
        """`ready(rig, method)` is called first, to import the rig's own Stored classes."""
        foreign = path.is_file() and head(path, 2) != b"PK"
        if foreign or HEADER not in (arrays := read_arrays(path, MAX_MODEL_BYTES)):
            raise InputError(f"{path} is not a model file")
        try:
            header = json.loads(arrays[HEADER].tobytes())
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(f"it has format {header['format_version']}: upgrade echobench")
            rig, method = str(header["rig"]), str(header["method"])
            if ready:
                ready(rig, method)
            if not isinstance(classifier := put_together(header["classifier"], arrays), Classifier):
                raise ValueError("it holds no classifier")
            return cls(rig, method, classifier, Training(**header["training"]), name or str(path))
        except InputError as error:
            raise InputError(f"cannot use {path}: {error}") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"the model {path} is damaged ({error})") from None


def check_replaceable(path: Path) -> None:
    require_replaceable(path, "a model", _is_model)


def _is_model(path: Path) -> bool:
    try:
        return HEADER in read_arrays(path, MAX_MODEL_BYTES)
    except InputError:
        return False
