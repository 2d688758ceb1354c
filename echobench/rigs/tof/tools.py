"""What the ToF rig's own commands do: calibrate, undistort, and exchange tables with Weka."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from echobench.acquire.runfile.reader import Run
from echobench.analysis.recognizer import load_model
from echobench.classify.splits import grouped_folds
from echobench.classify.tree import Tree
from echobench.errors import InputError
from echobench.files import replacing, require_new
from echobench.instruments.depth import LensCalibration
from echobench.io.arff import ArffTable, read_arff, write_arff
from echobench.model import Table
from echobench.process.tof import lens
from echobench.process.tof.history import summarise
from echobench.process.tof.transforms import COEFFICIENTS
from echobench.rigs.tof.examples import TofRun
from echobench.rigs.tof.methods.paper import BEST_PAIR, Features, PixelVote, feature_set, pixels_of
from echobench.workflows.campaign_folder import runs_in
from echobench.workflows.learning import Data, load_examples

CALIBRATION_FRAMES, MAX_CLIP_BYTES, MOST_ROWS = 30, 2e9, 1_000_000


class LensFit(NamedTuple):
    lens: LensCalibration
    error_px: float
    """The RMS distance of the corners from where the lens puts them."""
    views: int
    missed: list[Path]
    """The runs in which no board was found."""


def calibrate_lens(
    runs: Sequence[Run | str | Path] | str | Path, squares: tuple[int, int] = (8, 6)
) -> LensFit:
    """A ToF camera's lens, from runs or campaigns with five or more views of a checkerboard."""
    if not 4 <= min(squares) <= max(squares) <= 40:
        raise InputError("a checkerboard has from 4 to 40 squares along each side")
    views, missed, shapes = [], [], set()
    runs = [runs] if isinstance(runs, str | Path) else runs
    for recording in (TofRun(run) for each in runs for run in runs_in(each)):
        if recording.plan.store != "frame":
            raise InputError(f"{recording.run.path} holds only a region, not whole frames")
        clip = recording.clip(recording.finished(CALIBRATION_FRAMES))[0]
        shapes.add(clip.shape[1:3])
        if (corners := lens.find_corners(summarise(clip).amplitude, squares)) is None:
            missed.append(recording.run.path)
        else:
            views.append(corners)
    if len(shapes) != 1:
        raise InputError("calibration takes runs whose frames are all of one size")
    found, error = lens.calibrate(views, squares, shapes.pop())
    values = [round(value, 4) for value in found]
    table = {"focal_px": values[:2], "centre_px": values[2:4], "distortion": values[4:]}
    return LensFit(LensCalibration.build(**table), error, len(views), missed)


def undistort(run: Run | str | Path, out: str | Path) -> None:
    """Save the run's frames as a pinhole would see them, in the .npz layout of `train`."""
    run, out = Run.of(run), Path(out)
    recording = TofRun(run)
    plan = recording.plan
    if plan.frames * plan.stored.height * plan.stored.width * 8 > MAX_CLIP_BYTES:
        raise InputError(f"{run.path} would take over {MAX_CLIP_BYTES / 1e9:g} GB as one array")
    require_new(out)
    clip, shutter_s = recording.clip(recording.finished(plan.frames))
    signals = lens.undistort(clip, recording.lens)[None]
    camera: Table = {"shutter_s": shutter_s, "lens": [lens.Lens(*recording.lens[:4])]}
    names: Table = {"labels": plan.label or "", "groups": plan.specimen or run.path.name}
    with replacing(out) as draft, draft.open("wb") as file:
        np.savez(file, signals=signals, simulated=run.simulated, **camera, **names)


def export_arff(
    source: Data,
    out: str | Path,
    test: str | Path | None = None,
    features: str = BEST_PAIR,
    coefficients: int = COEFFICIENTS,
) -> dict[Path, int]:
    """Write the ToF paper's features for Weka, one row to a pixel. Returns each file's rows.

    With `test`, about a fifth of the specimens or recordings go there instead.
    """
    name, paths = feature_set(features), [Path(each) for each in (out, test) if each]
    require_new(*paths)
    data = load_examples(source, "tof", "paper")
    data = data[data.labels != ""]
    if not len(data):
        raise InputError("no example has a label: give `label` in the plan")
    pixels = pixels_of(data, MOST_ROWS)
    parts = [pixels]
    if test:
        if (fewest := min(data.groups_per_class().values(), default=0)) < 2:
            raise InputError("a test file takes two specimens or recordings of each material")
        folds = grouped_folds(pixels.labels, pixels.groups, min(fewest, 5))
        parts = [pixels[rows] for rows in folds[0]]
    columns = Features.fit(name, parts[0].signals, coefficients)
    classes = sorted(set(pixels.labels.tolist()))
    # Neither gets its name until both are whole: one alone would block a second try.
    with ExitStack() as drafts:
        for path, part in zip(paths, parts, strict=True):
            table = ArffTable(columns.attributes, columns.table(part.signals), part.labels)
            write_arff(drafts.enter_context(replacing(path)), table, classes)
    return dict(zip(paths, map(len, parts), strict=True))


def decision_tree(source: str | Path) -> Tree:
    """The pruned tree that is learnt from an .arff table, or that a model of `paper` holds."""
    if Path(source).suffix.lower() == ".arff":
        return Tree.fit(*read_arff(Path(source)))
    classifier = load_model(source).classifier
    if not isinstance(classifier, PixelVote):
        raise InputError(f"{source} has no tree: train it with --rig tof --method paper")
    return classifier.tree
