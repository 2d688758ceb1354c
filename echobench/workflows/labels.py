"""Labels on single objects. They go in a small file beside the run, which is never altered."""

from pathlib import Path

from echobench.acquire.runfile.reader import Run
from echobench.acquire.sidecar import Sidecar
from echobench.errors import InputError
from echobench.files import printable, versioned_json
from echobench.rigs.recognition import Found, Mark, find_recognizer

FORMAT_VERSION = 1
MAX_LABEL_LENGTH = 200


def read_marks(run: Run) -> list[Mark]:
    if not (path := Sidecar(run, "labels").find()):
        return []
    with versioned_json(path, FORMAT_VERSION) as stored:
        return [
            Mark(str(m["label"]), str(m["specimen"]), dict(m["object"])) for m in stored["marks"]
        ]


def label(run: Run | str | Path, found: Found, name: str, specimen: str = "") -> list[Mark]:
    """Say what an object of a result is. An empty `name` takes its label away.

    `specimen` names which one of its kind it is, so that its sightings stay together in a split.
    Returns all the run's labels.
    """
    run = Run.of(run)
    name, specimen = printable(name.strip()), printable(specimen.strip())
    if max(len(name), len(specimen)) > MAX_LABEL_LENGTH:
        raise InputError(f"a label or a specimen's name has at most {MAX_LABEL_LENGTH} characters")
    same = find_recognizer(run.rig).same_object
    marks = [mark for mark in read_marks(run) if not same(mark.object, found)]
    if name:
        guessed = "label", "best_label", "confidence", "taught_label"
        marks.append(Mark(name, specimen, {k: v for k, v in found.items() if k not in guessed}))
    Sidecar(run, "labels").write(FORMAT_VERSION, {"marks": [vars(mark) for mark in marks]})
    return marks
