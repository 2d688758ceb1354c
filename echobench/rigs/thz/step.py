"""Measures one point of a SAR scan, and refuses a sweep that cannot be a fresh, true one."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.acquire.parameters import array_names
from echobench.acquire.plan import Row
from echobench.acquire.station import Station
from echobench.acquire.step import Step
from echobench.instruments.errors import Glitch
from echobench.instruments.extender import Port
from echobench.instruments.vna import Sweeps, Vna, is_reflection
from echobench.rigs.lookup import device_of
from echobench.rigs.thz.plan import ThzPlan

LARGEST_RATIO = 1e3
SPIKE_FACTOR = 8
SWEEPS_REMEMBERED = 1000


class ThzStep(Step):
    """Measures one sweep. Extend it to store more with each point."""

    def __init__(self, plan: ThzPlan, station: Station) -> None:
        self._sweep, self._motion = plan.sweep, station.motion
        self._vna: Vna[Any] = device_of(Vna, station, "network analyser")
        self.measures = self._vna.settings.parameters(plan.sweep)
        self._levels: Mapping[Port, float] = {}
        self._recent: OrderedDict[bytes, None] = OrderedDict()

    def prepare(self) -> Mapping[str, Any]:
        setup = self._vna.configure(self._sweep, self._levels)
        self._levels, self.warnings = setup.levels, setup.warnings
        # One sweep to throw away, so that the first real one has something to be checked against.
        self._run_sweep()
        self._previous = self._vna.fetch()
        for sweep in self._previous:
            self._is_repeat(sweep)
        levels = {f"port_{port}_dbm": level for port, level in setup.levels.items()}
        levels |= {f"port_{port}_added_db": added for port, added in setup.added.items()}
        state = {"if_bandwidth_hz": setup.if_bandwidth, "calibrated": setup.calibrated, **levels}
        return state | {"raw": True} if self._vna.settings.sends_raw_data else state

    def measure(self) -> None:
        self._earlier: complex | NDArray[np.complex128] = 0j
        for _ in range(self._sweep.averages - 1):
            self._run_sweep()
            self._earlier = self._earlier + self._fetch().astype(complex)
        self._run_sweep()

    def collect(self) -> Row:
        sweeps: NDArray[Any] = self._fetch()
        if self._sweep.averages > 1:
            sweeps = (self._earlier + sweeps) / self._sweep.averages
        return dict(zip(array_names(self.measures), sweeps, strict=True))

    def _run_sweep(self) -> None:
        self._vna.trigger()
        self._motion.wait(self._vna.sweep_time)
        self._vna.finish()

    def _fetch(self) -> Sweeps:
        sweeps, previous = self._vna.fetch(), self._previous
        self._previous = sweeps
        for parameter, sweep, before in zip(self.measures, sweeps, previous, strict=True):
            flaw = find_flaw(sweep, before, is_reflection(parameter))
            if not flaw and self._is_repeat(sweep):
                flaw = "repeats an earlier one"
            if flaw:
                which = f"the sweep of {parameter}" if len(sweeps) > 1 else "the sweep"
                raise Glitch(self._vna.role, f"{which} {flaw}")
        return sweeps

    def _is_repeat(self, sweep: NDArray[np.complex64]) -> bool:
        """Remembers the sweep by its first values, which noise makes differ from any other's."""
        if not sweep[:8].all():  # There the noise is below the receiver's last digit.
            return False
        beginning = sweep[:8].tobytes()
        if beginning in self._recent:
            return True
        self._recent[beginning] = None
        if len(self._recent) > SWEEPS_REMEMBERED:
            self._recent.popitem(last=False)
        return False


def find_flaw(
    sweep: NDArray[np.complex64], previous: NDArray[np.complex64], reflection: bool = True
) -> str:
    """A reflection always holds the antenna's own echo. A transmission may be next to nothing."""
    with np.errstate(all="ignore"):
        size = np.abs(sweep)
        if not (largest := size.max()) < LARGEST_RATIO:
            return "holds impossible values"
        if np.count_nonzero((sweep == previous) & (sweep != 0)) > len(sweep) / 10:
            return "repeats the one before"
        if reflection and size.min() == 0:
            return "holds values that were not measured"
        # A resonance or a spur is in every sweep; garbage is only in one.
        sample = np.sort(size[:: 1 + len(size) // 64])
        ceiling = SPIKE_FACTOR * sample[len(sample) // 2]
        if not reflection:  # A narrow pass band may open from one place to the next.
            ceiling = max(ceiling, 1.0)
        if largest > ceiling and (size > np.fmax(ceiling, SPIKE_FACTOR * np.abs(previous))).any():
            return "holds spikes"
    return ""
