"""Labels on single objects. They go in a small file beside the run, which is never altered."""

from pathlib import Path

from echobench.acquire.runfile.reader import Run
from echobench.acquire.sidecar import Sidecar
from echobench.analysis.recognizer import Mark, find_recognizer
from echobench.analysis.result import Detection, Place
from echobench.errors import InputError
from echobench.files import printable, versioned_json

FORMAT_VERSION = 1
MAX_LABEL_LENGTH = 200


def read_marks(run: Run) -> list[Mark]:
    if not (path := Sidecar(run, "labels").find()):
        return []
    with versioned_json(path, FORMAT_VERSION) as stored:
        marks = stored["marks"]
        return [Mark(str(m["label"]), str(m["specimen"]), dict(m["object"])) for m in marks]


def label(run: Run | str | Path, found: Place, name: str, specimen: str = "") -> list[Mark]:
    """Say what an object of a result is. An empty `name` takes its label away.

    `specimen` names which one of its kind it is, so that its detections stay together in a split.
    Returns all the run's labels.
    """
    run = Run.of(run)
    name, specimen = printable(name.strip()), printable(specimen.strip())
    if max(len(name), len(specimen)) > MAX_LABEL_LENGTH:
        raise InputError(f"a label or a specimen's name has at most {MAX_LABEL_LENGTH} characters")
    same = find_recognizer(run.rig).same_object
    marks = [mark for mark in read_marks(run) if not same(mark.object, found)]
    if name:
        marks.append(Mark(name, specimen, Detection.from_json(found).place))
    Sidecar(run, "labels").write(FORMAT_VERSION, {"marks": [vars(mark) for mark in marks]})
    return marks
