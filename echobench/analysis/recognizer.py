"""What a rig supplies to the one recognition pipeline, and the models that go with it.

`Rig.recognizer` names an instance of `Recognizer`. With it, `train`, `evaluate`, `predict`,
`recognize`, `label`, built-in models and live analysis work for that rig.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar

from echobench.acquire.plan import Plan
from echobench.acquire.runfile.reader import Indices, Run
from echobench.analysis.result import DEFAULT, Place, Result
from echobench.classify.classifiers import Method
from echobench.classify.dataset import Dataset, read_npz
from echobench.classify.modelfile import TrainedModel
from echobench.errors import InputError
from echobench.rigs.rig import find_rig
from echobench.spread import Progress, spread

NO_MODEL = "none"
ModelSource = TrainedModel | str | Path


@dataclass(frozen=True)
class Mark:
    """A label that a person put on one object, or on a region that they drew."""

    label: str
    specimen: str
    object: Place

    def at(self, *keys: str) -> list[Any]:
        """Where the object is. A script may have labelled any table."""
        if not self.object.keys() >= set(keys):
            raise InputError(f"the label {self.label} needs its object's {', '.join(keys)}")
        return [self.object[key] for key in keys]


class Follower(ABC):
    """Analyses one run as it grows. Offline analysis is one `add` and one `result`."""

    refusal = ""
    """Why it cannot find objects in this run, if it only gives the window a picture."""

    @abstractmethod
    def add(self, points: Indices) -> None:
        """Take in further finished, undamaged points. None is given twice."""

    @abstractmethod
    def result(self) -> Result:
        """For all the points so far. An InputError here is shown, and then tried again."""


class StopRule(ABC):
    """Judges a growing scan at fixed numbers of points, however fast the analysis runs."""

    checkpoints: Sequence[int]

    @abstractmethod
    def reason(self, result: Result) -> str:
        """Why the scan may end, given the result at the next checkpoint; or else ""."""


class Recognizer(ABC):
    """Importing its module must define the rig's own `Stored` classes, or else `method` must."""

    methods: Mapping[str, Method]
    """By name. One is called `default`."""
    place: ClassVar[Mapping[str, float]] = {}
    """The keys that say where an object is, and by how much each may differ between two
    detections of it, such as `{"point": 0, "range_m": 0.02}`."""

    plan_labels_one: ClassVar[bool] = False
    """Whether a plan's `label` names a single object, and so is unclear if a run has several."""

    def method(self, name: str) -> Method:
        if name.lower() not in self.methods:
            raise InputError(f"no method is called {name!r}: use {', '.join(self.methods)}")
        return self.methods[name.lower()]

    def examples(
        self, run: Run, method: str, marks: Sequence[Mark], settings: Mapping[str, Any]
    ) -> Dataset:
        """The run's examples, with signals as in the rig's .npz layout (not yet prepared).

        Give labels and groups only where `marks` (see `mark_of`) or the run's own points do.
        The rest get the plan's `label` and `specimen`, and `simulated` is filled in.
        """
        raise InputError(f"{run.rig} runs cannot be learnt from")

    def read(self, path: Path) -> Dataset:
        """The examples in a file that is not a run. Extend this for formats such as WAV."""
        return read_npz(path)

    suffixes: ClassVar[tuple[str, ...]] = (".npz",)
    """Of the files in a folder that `read` is given."""

    def simulate(self, method: str, progress: Progress, cluster: str | None) -> Dataset:
        """The simulated, seeded training set of the built-in model, not yet prepared.

        `echobench train simulated --rig RIG --out builtin:RIG` saves the model in the rig's
        folder, as models/METHOD.npz. `training_set` spreads the work over cores or a cluster.
        """
        raise InputError("this rig has no simulated training set")

    @abstractmethod
    def follow(
        self, run: Run, method: str, model: TrainedModel | None, settings: Mapping[str, Any]
    ) -> Follower:
        """With no model, objects are found and left unlabelled.

        `settings` are as a person typed them (`--set KEY=VALUE`): check them with `Model.parse`.
        """

    @abstractmethod
    def draw(self, result: Result, png: Path) -> None:
        """An annotated picture, titled with `result.caption`."""

    def stop_rule(self, plan: Plan) -> StopRule | None:
        """Asked only if the plan has an attribute `stop_when_stable` that is true."""
        return None

    def same_object(self, one: Place, other: Place) -> bool:
        shared = [key for key in self.place if key in one and key in other]
        return bool(shared) and all(abs(one[key] - other[key]) <= self.place[key] for key in shared)

    def mark_of(self, found: Place, marks: Sequence[Mark]) -> Mark | None:
        return next((mark for mark in marks if self.same_object(found, mark.object)), None)


def training_set(
    make: Callable[[Any], Dataset], parts: Sequence[Any], progress: Progress, cluster: str | None
) -> Dataset:
    """The examples that `make` gives for each of `parts`, on all cores or on a Dask cluster."""
    made = []
    for part in spread(make, parts, cluster):
        made.append(part)
        progress(len(made), len(parts))
    return Dataset.join(made)


def find_recognizer(rig: str) -> Recognizer:
    if not (name := find_rig(rig).recognizer):
        raise InputError(f"the {rig} rig has no recognition")
    recognizer: Recognizer = resolve_name(name)
    return recognizer


def builtin_path(name: str) -> Path:
    """The file behind `builtin:RIG` or `builtin:RIG:METHOD`."""
    rig, _, method = name.lower().removeprefix("builtin:").partition(":")
    find_recognizer(rig).method(method or DEFAULT)
    return find_rig(rig).files / "models" / f"{method or DEFAULT}.npz"


def load_model(source: ModelSource) -> TrainedModel:
    """A model file, `builtin:RIG` or `builtin:RIG:METHOD`."""
    if isinstance(source, TrainedModel):
        return source
    name = str(source)
    path = builtin_path(name) if name.lower().startswith("builtin:") else Path(name)
    return TrainedModel.load(path, name, lambda rig, method: find_recognizer(rig).method(method))


def method_of(model: TrainedModel) -> Method:
    """The version of the model's method that prepares examples as they were in its training."""
    return model.version_of(find_recognizer(model.rig).method(model.method))


def model_for(run: Run, model: ModelSource | None, method: str | None) -> TrainedModel | None:
    """A built-in model knows only simulated objects, so it is no default for measured ones."""
    if model is None:
        model = f"builtin:{run.rig}" + (f":{method}" if method not in (None, DEFAULT) else "")
        if not (run.simulated and builtin_path(model).exists()):
            return None
    if model == NO_MODEL:
        return None
    loaded = load_model(model)
    if loaded.rig != run.rig:
        raise InputError(f"{run.path} is a {run.rig} run, and the model is for {loaded.rig}")
    if method and method.lower() != loaded.method:
        raise InputError(f"the model was trained with the method {loaded.method}, not {method}")
    return loaded
