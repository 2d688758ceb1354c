"""Train, evaluate and predict, for any rig. These calls block: a window runs them on a thread."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from echobench.acquire.identity import run_id, run_id_at
from echobench.acquire.runfile.reader import Run, is_run
from echobench.analysis.labels import read_marks
from echobench.analysis.recognizer import ModelSource, builtin_path, find_recognizer, load_model
from echobench.analysis.result import DEFAULT
from echobench.analysis.settings import RunSettings
from echobench.classify.dataset import UNKNOWN, Dataset
from echobench.classify.evaluation import Evaluation, cross_validate
from echobench.classify.features import Probe
from echobench.classify.modelfile import TrainedModel, Training, check_replaceable
from echobench.classify.prediction import Prediction
from echobench.errors import InputError, naming
from echobench.spread import Progress
from echobench.workflows.streams import is_part, stream_parts

SIMULATED = "simulated"
Source = Dataset | Run | str | Path
Data = Source | Sequence[Source]
"""Runs, .npz files, folders of either, or "simulated" for the rig's own training set."""


def load_examples(
    data: Data,
    rig: str,
    method: str = DEFAULT,
    settings: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    labelled: bool = True,
    cluster: str | None = None,
    model: TrainedModel | None = None,
) -> Dataset:
    """The examples in `data`, prepared for `method`, as it was for `model` if one is given.

    One file is in memory at a time.
    """
    recognizer, progress = find_recognizer(rig), progress or (lambda done, total: None)
    learner, parts = recognizer.method(method), []
    prepare = (model.version_of(learner) if model else learner).prepare
    sources = list(_expanded(data, recognizer.suffixes))
    for number, source in enumerate(sources, 1):
        if isinstance(source, Dataset):
            part = source.filled(group="all")
        elif isinstance(source, Run):
            if source.rig != rig:
                raise InputError(f"{source.path} is a {source.rig} run, not a {rig} run")
            part = _from_run(source, method, settings or {}, labelled, model)
        elif isinstance(source, Path):
            part = recognizer.read(source).filled(group=source.name)
        else:
            part = recognizer.simulate(method, progress, cluster)
            part = replace(part, simulated=np.ones(len(part), bool))
        file = source.path if isinstance(source, Run) else source
        with naming(file) if isinstance(file, Path) else nullcontext():
            parts.append(prepare(part) if len(part) else part)
        progress(number, len(sources))
    return Dataset.join(parts)


def train(
    data: Data,
    rig: str | None = None,
    out: str | Path | None = None,
    *,
    method: str = DEFAULT,
    progress: Progress | None = None,
    cluster: str | None = None,
    **settings: Any,
) -> TrainedModel:
    """Learn the labelled examples in `data`. `out` is a file, or `builtin:RIG` to rebuild that."""
    rig, method = (rig or _rig_of(data)).lower(), method.lower()
    path = None if out is None else _destination(str(out), data, rig, method)
    examples = _labelled(load_examples(data, rig, method, settings, progress, cluster=cluster))
    examples = examples[examples.labels != UNKNOWN]
    if not len(examples):
        raise InputError(f"every example is labelled {UNKNOWN}: there is nothing to learn")
    learner = find_recognizer(rig).method(method)
    classifier = learner.fit(examples)
    feature_set = learner.feature_set(classifier)
    probe = Probe.of(feature_set) if feature_set else None
    training = Training.of(examples, [_name_of(source) for source in _listed(data)])
    model = TrainedModel(rig, method, classifier, training, str(out or ""), probe)
    if path:
        model.save(path)
    return model


def evaluate(
    model: ModelSource,
    data: Data,
    *,
    folds: int = 5,
    progress: Progress | None = None,
    **settings: Any,
) -> Evaluation:
    """Score the model on labelled examples, never silently on specimens that it was trained on.

    Groups that it has not seen are scored as they are, and the others left out. If it has seen
    them all, its method is cross-validated by group; failing that, a note says so.
    """
    model = load_model(model)
    examples = load_examples(data, model.rig, model.method, settings, progress, model=model)
    examples = _labelled(examples)
    taught = model.training.groups
    seen = np.isin(examples.groups, model.training.all_groups)
    notes, prediction = [], None
    if not seen.all():
        split = "specimens that the model was not trained on"
        if seen.any():
            notes.append(f"{seen.sum()} examples of specimens that it was trained on are left out.")
        examples = examples[~seen]
    else:
        learnable = examples[examples.labels != UNKNOWN]
        learner = model.version_of(find_recognizer(model.rig).method(model.method))
        tested, prediction = cross_validate(learner, learnable, folds)
        if tested.any():
            examples, split = learnable[tested], "cross-validation by specimen"
            notes.append("The model has seen all of these groups, so its method was refitted.")
        else:
            prediction, split = None, "the specimens that the model was trained on"
    lone = [name for name in model.classifier.classes if len(taught.get(name, ())) == 1]
    groups = {name: set(examples.groups[examples.labels == name]) for name in lone}
    untested = [name for name in lone if groups[name] <= set(taught[name])]
    if untested:
        notes.append(
            f"Accuracy on other specimens is unknown for {', '.join(untested)}: "
            "there is one specimen to a class."
        )
    elif prediction is None and seen.all():
        notes.append("Accuracy on other specimens is unknown: the data cannot be split by them.")
    prediction = prediction or model.classifier.predict(examples)
    features = model.classifier.features(examples)
    return Evaluation(examples.labels, prediction, features, examples.origin, split, tuple(notes))


def predict(
    model: ModelSource, data: Data, *, progress: Progress | None = None, **settings: Any
) -> Prediction:
    """A label for each example in `data`, in order."""
    model = load_model(model)
    examples = load_examples(
        data, model.rig, model.method, settings, progress, labelled=False, model=model
    )
    if not len(examples):
        classes = model.classifier.classes
        return Prediction(classes, np.empty((0, len(classes))), np.empty(0, bool))
    return model.classifier.predict(examples)


def _listed(data: Data) -> Sequence[Source]:
    return [data] if isinstance(data, Source) else data


def _name_of(source: Source) -> str:
    if isinstance(source, Dataset):
        return "arrays"
    return (source.path if isinstance(source, Run) else Path(source)).name


def _expanded(data: Data, suffixes: Sequence[str] | None) -> Iterator[Source]:
    """Of a folder, the runs and the files that end in one of `suffixes`, or else all files."""
    if not _listed(data):
        raise InputError("no data is given")
    for source in _listed(data):
        if isinstance(source, Dataset | Run) or source == SIMULATED:
            yield source
        elif (path := Path(source)).is_dir():
            # Recordings are often filed with a folder to a class.
            found = _in_folder(path, "*", suffixes) or _in_folder(path, "*/*", suffixes)
            if not found:
                kinds = " or ".join(suffixes or ["other"])
                raise InputError(f"{path} holds no run and no {kinds} file")
            yield from found
        else:
            yield Run(path) if not path.is_file() or h5py.is_hdf5(path) else path


def _in_folder(folder: Path, pattern: str, suffixes: Sequence[str] | None) -> list[Source]:
    """Runs first. Hidden files, such as the "._" twins that macOS leaves, are no data."""
    files = sorted(each for each in folder.glob(pattern) if each.is_file() and each.name[0] != ".")
    others = [each for each in files if not suffixes or each.suffix.lower() in suffixes]
    return [*map(Run, filter(is_run, files)), *others]


def _rig_of(data: Data) -> str:
    for source in _expanded(data, None):
        if isinstance(source, Run):
            return source.rig
    raise InputError("say which rig the data is from, with --rig")


def _from_run(
    run: Run, method: str, settings: Mapping[str, Any], labelled: bool, model: TrainedModel | None
) -> Dataset:
    plan, recognizer = run.stored("plan"), find_recognizer(run.rig)
    try:
        chosen = RunSettings(run, settings)
        with chosen.in_use():
            examples = recognizer.examples(run, method, read_marks(run), chosen)
    except InputError as error:
        # Among many runs, the one at fault must be named.
        named = str(run.path) in str(error)
        raise InputError(str(error) if named else f"{run.path}: {error}") from None
    label, open_labels = plan.get("label", "").strip(), int(np.sum(examples.labels == ""))
    if label and open_labels > 1 and recognizer.plan_labels_one:
        if labelled and open_labels == len(examples):
            raise InputError(
                f"{run.path} has {open_labels} objects: say which is the {label} with "
                "`echobench label`"
            )
        label = ""
    examples = examples.filled(label, plan.get("specimen") or _recording(run, model))
    return replace(examples, simulated=np.full(len(examples), run.simulated))


def _recording(run: Run, model: TrainedModel | None) -> str:
    """The group of a run that names no specimen: the model's own for it, if it has seen the run."""
    name, identity, created = run.path.name, run_id(run), run.attributes.get("created")
    # Models of format 1 know a run by its name and its date, and a stream by its folder.
    former = f"{name} {created}"
    if is_part(run.path):
        folder = run.path.resolve().parent
        name = former = folder.name
        identity = run_id_at(stream_parts(folder)[0]) or identity
    taught = model.training.all_groups if model else []
    if former in taught:
        return former
    renamed = (group for group in taught if group.endswith((f" {identity}", f" {created}")))
    return next(renamed, f"{name} {identity}")


def _labelled(examples: Dataset) -> Dataset:
    if not (given := examples.labels != "").any():
        raise InputError(
            "no example has a label: give `label` in the plan, use `echobench label` on a run, "
            "or put `labels` in the .npz file"
        )
    return examples if given.all() else examples[given]


def _destination(out: str, data: Data, rig: str, method: str) -> Path:
    path = Path(out)
    if out.lower().startswith("builtin:"):
        path = builtin_path(f"builtin:{rig}:{method}")
        named = out.lower() in (f"builtin:{rig}", f"builtin:{rig}:{method}")
        if not named or list(_listed(data)) != [SIMULATED]:
            raise InputError(f"{out} is rebuilt from `{SIMULATED}` alone: name a file instead")
        path.parent.mkdir(exist_ok=True)
    check_replaceable(path)
    return path
