"""Labels on single objects. They go in a small file beside the run, which is never altered."""

import json
from pathlib import Path

from echobench.acquire.runfile.reader import Run
from echobench.errors import InputError
from echobench.files import replacing, versioned_json
from echobench.rigs.recognition import Found, Mark, find_recognizer

FORMAT_VERSION = 1
MAX_LABEL_LENGTH = 200


def labels_path(run: Run) -> Path:
    return run.path.with_suffix(".labels.json")


def read_marks(run: Run) -> list[Mark]:
    """Labels that were left by an earlier run of the same name do not count."""
    if not (path := labels_path(run)).exists():
        return []
    with versioned_json(path, FORMAT_VERSION) as stored:
        marks = [
            Mark(str(m["label"]), str(m["specimen"]), dict(m["object"])) for m in stored["marks"]
        ]
        return marks if stored["run_created"] == run.attributes.get("created") else []


def label(run: Run | str | Path, found: Found, name: str, specimen: str = "") -> list[Mark]:
    """Say what an object of a result is. An empty `name` takes its label away.

    `specimen` names which one of its kind it is, so that its sightings stay together in a split.
    Returns all the run's labels.
    """
    run = Run.of(run)
    name, specimen = name.strip(), specimen.strip()
    if max(len(name), len(specimen)) > MAX_LABEL_LENGTH:
        raise InputError(f"a label or a specimen's name has at most {MAX_LABEL_LENGTH} characters")
    same = find_recognizer(run.rig).same_object
    marks = [mark for mark in read_marks(run) if not same(mark.object, found)]
    if name:
        guessed = "label", "best_label", "confidence", "taught_label"
        marks.append(Mark(name, specimen, {k: v for k, v in found.items() if k not in guessed}))
    stored = {
        "format_version": FORMAT_VERSION,
        "run_created": run.attributes.get("created"),
        "marks": [vars(mark) for mark in marks],
    }
    with replacing(labels_path(run)) as draft:
        draft.write_text(json.dumps(stored, indent=1), encoding="utf-8")
    return marks
