"""What is assumed of a depth camera."""

from typing import Any

import numpy as np

from echobench.instruments.depth import INVALID, DepthCamera, Frame
from echobench.instruments.o3d import IfmO3d, Refusal
from echobench.workflows.exercise.assumption import Broken, Checklist, NotChecked, Trial, require

SHUTTER_S, FRAMES = 0.5e-3, 4

CAMERA = Checklist(
    "Every depth camera",
    DepthCamera,
    "It takes a few frames at a short exposure, and one at the bench's longest. Put something flat "
    "in the middle of its view: you will be asked how far away that is.",
)


def _frames(trial: Trial[DepthCamera[Any]], shutter_s: float, count: int) -> list[Frame]:
    trial.device.start(shutter_s)
    frames = [trial.device.grab() for _ in range(count)]
    trial.device.make_safe()
    return frames


def _short_shutter(trial: Trial[DepthCamera[Any]]) -> float:
    return min(SHUTTER_S, float(trial.device.settings.longest_shutter))


def _exposes(trial: Trial[DepthCamera[Any]], shutter_s: float) -> str:
    (frame,) = _frames(trial, shutter_s, 1)
    seen = f"{frame.shutter_s * 1e6:.0f} us, when asked for {shutter_s * 1e6:.0f} us"
    require(abs(frame.shutter_s - shutter_s) < 1e-6, seen)
    return seen


@CAMERA.assumes("exposure")
def _exposure(trial: Trial[DepthCamera[Any]]) -> str:
    """It exposes for the time that it is asked to, and says so in each frame."""
    return _exposes(trial, _short_shutter(trial))


@CAMERA.assumes("longest-exposure")
def _longest_exposure(trial: Trial[DepthCamera[Any]]) -> str:
    """It can expose for the bench's `longest_shutter`."""
    return _exposes(trial, trial.device.settings.longest_shutter)


def _stream(trial: Trial[DepthCamera[Any]]) -> list[Frame]:
    return _frames(trial, _short_shutter(trial), FRAMES)


@CAMERA.assumes("counts-frames")
def _counts_frames(trial: Trial[DepthCamera[Any]]) -> str:
    """It numbers its frames one by one, so that a lost one shows."""
    frames = trial.once(_stream)
    steps = np.diff([frame.number for frame in frames]) % 2**32
    require((steps == 1).all(), f"their numbers go up by {steps.tolist()}")
    rows, columns = frames[0].flags.shape
    return f"{len(frames)} frames of {columns} by {rows} pixels"


@CAMERA.assumes("distance")
def _distance(trial: Trial[DepthCamera[Any]]) -> str:
    """Its distances are in millimetres. You are asked."""
    frame = trial.once(_stream)[-1]
    middle = tuple(slice(size // 2 - 2, size // 2 + 3) for size in frame.flags.shape)
    valid = frame.distance_mm[middle][frame.flags[middle] & INVALID == 0]
    if not valid.size:
        raise NotChecked("it sees nothing in the middle of its view")
    distance_m = float(np.median(valid)) / 1000
    trial.confirm(
        f"is the thing in the middle of its view {distance_m:.2f} m away?",
        distance_m,
        0.1 * distance_m,
        f"it reads {distance_m:.2f} m, which is not the distance",
    )
    return f"{distance_m:.2f} m"


O3D = Checklist("ifm O3D", IfmO3d)


@O3D.assumes("refuses-aloud", only_asks=True)
def _refuses_aloud(trial: Trial[IfmO3d]) -> str:
    """An XML-RPC call that it cannot obey gives a fault. The driver ignores the fault's code."""
    try:
        trial.device.call("echobenchNoSuchMethod", in_session=False)
    except Refusal as refusal:
        return refusal.cause
    raise Broken("a method that does not exist gave no fault")
