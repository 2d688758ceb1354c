"""The compiled inner loops of imaging. The names here take and give plain NumPy arrays.

Only these modules use `lanes`, which works on LANES values at once.
"""

from echobench.process.sar.kernels.filtering import BandFilter
from echobench.process.sar.kernels.gridding import add_to_column
from echobench.process.sar.kernels.lanes import LANES, whole_lanes
from echobench.process.sar.kernels.projection import TILE, project
from echobench.process.sar.kernels.propagation import END, MARGIN, Propagator, Waves, even_runs

__all__ = [
    "END",
    "LANES",
    "MARGIN",
    "TILE",
    "BandFilter",
    "Propagator",
    "Waves",
    "add_to_column",
    "even_runs",
    "project",
    "whole_lanes",
]
