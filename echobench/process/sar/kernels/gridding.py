"""The inner loop that lays sweeps on a grid."""

from typing import Any

from echobench.process.sar.kernels.lanes import kernel


@kernel
def add_to_column(
    sweeps: Any, start: int, points: Any, firsts: Any, weights: Any, cells: Any
) -> None:
    """cells[firsts[n] + tap] += weights[n, tap] x sweeps[points[n], start:], in float32."""
    for n in range(len(points)):
        sweep = sweeps[points[n], start:]
        for tap in range(weights.shape[1]):
            cell, weight = cells[firsts[n] + tap], weights[n, tap]
            for f in range(len(cell)):
                cell[f] += weight * sweep[f]
