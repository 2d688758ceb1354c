"""Compares sweeps with those measured earlier in the same places, one parameter at a time."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from echobench.acquire.bench import Bench
from echobench.acquire.checks import DriftCheck, SceneCheck
from echobench.acquire.drift import Drift, Offset, SceneChanged
from echobench.acquire.engine import Hook
from echobench.acquire.parameters import array_names
from echobench.acquire.plan import Row
from echobench.instruments.vna import is_reflection
from echobench.process import coherence
from echobench.process.sar.sampling import SPEED_OF_LIGHT
from echobench.rigs.thz.plan import ThzPlan, analyser_of

LARGEST_FAINT_CHANGE = 0.1
LARGEST_PHASE_ERROR_RAD = 0.02
"""A transmission that is weaker here may be strong elsewhere, and must not get this noise."""
LOOKS_FOR_NOISE = 4


def echo_checks(plan: ThzPlan, bench: Bench) -> list[Hook]:
    # A transmission may be noise alone. Without a range profile, only repeating it shows that.
    transmits = not all(map(is_reflection, analyser_of(bench).parameters(plan.sweep)))
    has_profile = plan.sweep.points >= coherence.FEWEST_FOR_A_PROFILE
    looks = LOOKS_FOR_NOISE if transmits and not has_profile else 1
    compare = partial(compare_echoes, plan, bench)
    return [SceneCheck(compare, looks), DriftCheck(compare, looks)]


def compare_echoes(
    plan: ThzPlan, bench: Bench, before: Sequence[Row], now: Sequence[Row], drift: Drift
) -> Offset | None:
    """Of the parameter whose `drift` this is."""
    analyser, frequencies, latest = analyser_of(bench), plan.sweep.frequencies, drift.latest
    parameters, index = analyser.parameters(plan.sweep), plan.drift_tables().index(drift.table)
    parameter, array = parameters[index], array_names(parameters)[index]
    old, new = (np.array([row[array] for row in rows]) for rows in (before, now))
    looks = new.reshape(len(old), -1, len(frequencies))
    if looks.shape[1] > 1 and not coherence.is_clear_of_noise(old, looks):
        return None
    times = np.array([row["time_s"] for row in before])
    match = coherence.compare_sweeps(
        coherence.remove_offset(old, frequencies, *drift.at(times)),
        coherence.remove_offset(looks.mean(axis=1), frequencies, latest.phase_rad, latest.delay_s),
        frequencies,
        analyser.delay_of(parameter) if is_reflection(parameter) else None,
    )
    if not match:
        return None
    echoes = "the echoes" + (f" in {parameter}" if len(parameters) > 1 else "")
    if match.change > coherence.LARGEST_CHANGE:
        raise SceneChanged(f"{echoes} differ by {min(match.change, 1):.0%} of their energy")
    # In such an analyser's band, the antenna and the cable outweigh the scene a thousand times.
    if analyser.sends_raw_data and len(old) > 1:
        change = coherence.change_behind_antenna(old, looks.mean(axis=1), frequencies)
        if change > LARGEST_FAINT_CHANGE:
            raise SceneChanged(f"{echoes} differ by {min(change, 1):.0%} behind the antenna's own")
    if coherence.is_jump(match.delay_s, match.delay_error_s):
        jump_m = abs(match.delay_s) * SPEED_OF_LIGHT / 2
        raise SceneChanged(f"{echoes} have shifted by {jump_m * 1e3:.2f} mm in range")
    if match.phase_error_rad > LARGEST_PHASE_ERROR_RAD and not is_reflection(parameter):
        return None
    return Offset(latest.phase_rad + match.phase_rad, latest.delay_s + match.delay_s)
