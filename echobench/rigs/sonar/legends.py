"""Scales and axes that the picture and the window share."""

from collections.abc import Mapping
from typing import Any

import numpy as np

DYNAMIC_RANGE_DB = 60


def levels(decibels: Any) -> tuple[float, float]:
    top = float(np.nanmax(decibels))
    return top - DYNAMIC_RANGE_DB, top


def fingerprint_axis(arrays: Mapping[str, Any]) -> tuple[str, Any]:
    if "fingerprint_angles_deg" in arrays:
        return "rotation (deg)", arrays["fingerprint_angles_deg"]
    return "point", arrays["fingerprint_points"]
