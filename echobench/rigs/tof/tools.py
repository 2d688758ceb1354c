"""What the ToF rig's own commands do: calibrate, undistort, and exchange tables with Weka."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from echobench.acquire.runfile.reader import Run
from echobench.classify.dataset import Dataset
from echobench.classify.splits import grouped_folds
from echobench.errors import InputError
from echobench.files import replacing, require_new
from echobench.instruments.depth import Calibration
from echobench.process.tof import lens
from echobench.process.tof.history import summarise
from echobench.process.tof.transforms import COEFFICIENTS
from echobench.rigs.tof.arff import Table, write_arff
from echobench.rigs.tof.clips import Recording
from echobench.rigs.tof.paper import Features, feature_set, pixels_of

CALIBRATION_FRAMES, MAX_CLIP_BYTES, MOST_ROWS = 30, 2e9, 1_000_000


def calibrate(
    runs: Sequence[Run], squares: tuple[int, int]
) -> tuple[Calibration, float, list[Path]]:
    """The lens, the RMS error in pixels, and the runs in which no board was found."""
    if not 4 <= min(squares) <= max(squares) <= 40:
        raise InputError("a checkerboard has from 4 to 40 squares along each side")
    views, missed, shapes = [], [], set()
    for recording in map(Recording, runs):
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
    return Calibration.build(**table), error, missed


def undistort(run: Run, out: Path) -> None:
    """Save the run's frames as a pinhole would see them, in the .npz layout of `train`."""
    recording = Recording(run)
    plan = recording.plan
    if plan.frames * plan.stored.height * plan.stored.width * 8 > MAX_CLIP_BYTES:
        raise InputError(f"{run.path} would take over {MAX_CLIP_BYTES / 1e9:g} GB as one array")
    require_new(out)
    clip, shutter_s = recording.clip(recording.finished(plan.frames))
    with replacing(out) as draft, draft.open("wb") as file:
        np.savez(
            file, signals=lens.undistort(clip, recording.lens)[None], shutter_s=shutter_s,
            lens=[lens.Lens(*recording.lens[:4])], simulated=run.simulated,
            labels=plan.label or "", groups=plan.specimen or run.path.name,
        )  # fmt: skip


def export_arff(
    data: Dataset, features: str, out: Path, test: Path | None = None,
    coefficients: int = COEFFICIENTS,
) -> dict[Path, int]:  # fmt: skip
    """One row to a pixel, from examples prepared for the paper's method. Returns the rows written.

    With `test`, about a fifth of the specimens or recordings go there instead.
    """
    name, paths = feature_set(features), [out, test] if test else [out]
    require_new(*paths)
    if not len(data := data[data.labels != ""]):
        raise InputError("no example has a label: give `label` in the plan")
    parts = [pixels := pixels_of(data, MOST_ROWS)]
    if test:
        if (fewest := min(data.groups_per_class().values(), default=0)) < 2:
            raise InputError("a test file takes two specimens or recordings of each material")
        parts = [
            pixels[rows] for rows in grouped_folds(pixels.labels, pixels.groups, min(fewest, 5))[0]
        ]
    columns = Features.fit(name, parts[0].signals, coefficients)
    classes = sorted(set(pixels.labels.tolist()))
    # Neither gets its name until both are whole: one alone would block a second try.
    with ExitStack() as drafts:
        for path, part in zip(paths, parts, strict=True):
            table = Table(columns.attributes, columns.table(part.signals), part.labels)
            write_arff(drafts.enter_context(replacing(path)), table, classes)
    return dict(zip(paths, map(len, parts), strict=True))
