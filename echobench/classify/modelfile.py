"""A model file: an .npz of plain arrays, with a JSON header that says what they are."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np

from echobench.classify.classifiers import Classifier, Method
from echobench.classify.dataset import Dataset, read_arrays
from echobench.classify.features import Probe
from echobench.classify.stored import put_together, take_apart
from echobench.errors import InputError
from echobench.files import head, replacing, require_replaceable
from echobench.parsing import load_json

FORMAT_VERSION = 2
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
        examples = {name: len(each) for name, each in members.items()}
        groups = {name: sorted(set(each)) for name, each in members.items()}
        today = datetime.now(UTC).date().isoformat()
        return cls(data.origin, sources, examples, groups, today, version("echobench"))

    @property
    def all_groups(self) -> list[str]:
        return [group for each in self.groups.values() for group in each]


@dataclass(frozen=True, eq=False)
class TrainedModel:
    rig: str
    method: str
    classifier: Classifier
    training: Training
    name: str = ""
    """Where it was loaded from."""
    probe: Probe | None = None
    """None if its method names no feature set."""

    def version_of(self, method: Method) -> Method:
        """`method`, or its earlier version whose features the model was trained with."""
        if not self.probe:
            return (method, *method.earlier)[-1]
        for each in method, *method.earlier:
            known = each.feature_set(self.classifier)
            if known and (known.name, known.version) == (self.probe.name, self.probe.version):
                return each
        raise InputError(
            f"it needs version {self.probe.version} of the features {self.probe.name}, which this "
            "installation lacks: upgrade echobench, or the plug-in with which it was trained"
        )

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "rig": self.rig,
            "method": self.method,
            "features": self.probe and f"{self.probe.name} {self.probe.version}",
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
            "probe": take_apart(self.probe, arrays),
        }
        arrays[HEADER] = np.frombuffer(json.dumps(header).encode(), np.uint8)
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez_compressed(file, **arrays)

    @classmethod
    def load(
        cls, path: Path, name: str = "", find_method: Callable[[str, str], Method] | None = None
    ) -> Self:
        """`find_method(rig, method)` imports the rig's own Stored classes, and has the features
        against which the model is checked."""
        foreign = path.is_file() and head(path, 2) != b"PK"
        if foreign or HEADER not in (arrays := read_arrays(path, MAX_MODEL_BYTES)):
            raise InputError(f"{path} is not a model file")
        try:
            header = load_json(arrays[HEADER].tobytes(), "its header")
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(f"it has format {header['format_version']}: upgrade echobench")
            rig, method = str(header["rig"]), str(header["method"])
            found = find_method(rig, method) if find_method else None
            if not isinstance(classifier := put_together(header["classifier"], arrays), Classifier):
                raise ValueError("it holds no classifier")
            model = cls(rig, method, classifier, Training(**header["training"]), name or str(path))
            if header["format_version"] > 1:
                probe = put_together(header["probe"], arrays)
            else:
                oldest = model.version_of(found).feature_set(classifier) if found else None
                probe = Probe.of_format_1(oldest.name) if oldest else None
            if not isinstance(probe, Probe | None):
                raise ValueError("it holds no probe")
            model = replace(model, probe=probe)
            if found and probe:
                feature_set = model.version_of(found).feature_set(classifier)
                assert feature_set
                probe.check(feature_set)
            return model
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
