"""Follows a SAR run whose objects cannot be named, so that the window still shows its image."""

from typing import Any

import numpy as np

from echobench.acquire.runfile.reader import Indices
from echobench.analysis.recognizer import Follower
from echobench.analysis.result import Result
from echobench.rigs.thz.sar.focusing import Focusing


class ImageFollower(Follower):
    """Its result has a `ThzFollower`'s arrays and no objects. A turntable's is seen from above."""

    def __init__(self, focusing: Focusing) -> None:
        self._focusing, self._points = focusing, np.empty(0, np.intp)
        moves = "moves along x" if focusing.sar.angles_rad is None else "turns a turntable"
        self.refusal = (
            f"objects are named only in scans of one plane, and this one {moves}: "
            "`echobench image` shows them"
        )

    def add(self, points: Indices) -> None:
        self._points = np.union1d(self._points, points)

    def result(self) -> Result:
        volume = self._focusing.volume(self._points)
        amplitude, z_m, from_above = volume.amplitude, volume.z_m, bool(volume.settings.axis)
        if from_above:
            amplitude, z_m = amplitude.max(axis=2, keepdims=True), z_m.mean(keepdims=True)
        arrays: dict[str, Any] = {"amplitude": amplitude, "outlines_m": np.empty((0, 4, 2))}
        arrays |= {"x_m": volume.x_m, "y_m": volume.y_m, "z_m": z_m}
        summary = {
            "range_m": volume.x_m[[0, -1]].tolist(),
            "levelled": False,
            "from_above": from_above,
            "notes": [f"{self.refusal.partition(':')[0].capitalize()}."],
            "evidence": list(volume.evidence),
        }
        return Result([], arrays, summary)
