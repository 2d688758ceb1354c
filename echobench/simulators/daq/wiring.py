"""What is on the far side of the DAQ's terminals: an amplifier and speaker, or a radar."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.simulators.lab import Lab
from echobench.simulators.settings import Table

Volts = NDArray[np.float64]

LARGEST_STEP_V = 5.0
FASTEST_RAMP_V_PER_S = 10_000.0
CONVERTER_STEP_V = 10 / 32768


class Wiring:
    def __init__(self, role: str, lab: Lab, table: Table, excess_gain: float = 1.0) -> None:
        self._role, self._lab, self._excess_gain = role, lab, excess_gain
        self._speaker, self._microphone = table.get("speaker"), table.get("microphone")
        self._radar = table.get("radar")
        self.played: dict[str, Volts] = {}
        """By channel, the output that began with the inputs' first sample."""
        self._sonar_world = self._world("sonar") if self._speaker and self._microphone else None
        self._radar_world = self._world("doppler") if self._radar else None

    def _world(self, name: str) -> Any:
        simulation = self._lab.simulation
        if (scene := getattr(simulation, name)) is None:
            return None
        return import_module(f"echobench.simulators.{name}.world").World(scene, simulation.seed)

    def watch(self, channel: str, level: float, volts: Volts, rate: float) -> None:
        """Record the harm that an output does, going from `level` through `volts`."""
        if not (self._speaker and channel == self._speaker["channel"]):
            return
        before, after = self._at_speaker(np.array([level]))[0], self._at_speaker(volts)
        low, high = self._speaker["limits"]
        slack = CONVERTER_STEP_V * self._speaker["gain"]
        if after.max() > high + slack or after.min() < low - slack:
            worst = after.max() if after.max() > high + slack else after.min()
            self._lab.record("speaker-overdriven", self._role, level=float(worst))
        allowed = LARGEST_STEP_V + (FASTEST_RAMP_V_PER_S * len(volts) / rate if rate else 0.0)
        if abs(after[0] - before) > LARGEST_STEP_V or abs(after[-1] - after[0]) > allowed:
            self._lab.record("bias-step", self._role, start=float(before), stop=float(after[-1]))

    def inputs(
        self, channels: Sequence[str], first: int, count: int, rate: float, began: float
    ) -> Volts:
        """Shaped (channels, count)."""
        wired: dict[str, Volts] = {}
        radar, microphone, lab = self._radar, self._microphone, self._lab
        if radar and self._radar_world and {radar["i"], radar["q"]} & {*channels}:
            iq = self._radar_world.signal(first, count, rate, began - lab.started)
            wired[radar["i"]], wired[radar["q"]] = iq.real, iq.imag
        if microphone and self._speaker and self._sonar_world and microphone["channel"] in channels:
            played = self.played.get(self._speaker["channel"])
            drive = np.zeros(1) if played is None else self._at_speaker(played)
            pose, carry_scene = lab.pose(began), lab.simulation.scene.stages_carry == "scene"
            (heard,) = self._sonar_world.listen([drive], rate, first + count, pose, carry_scene)
            wired[microphone["channel"]] = heard[first:]
        return np.array([wired.get(channel, np.zeros(count)) for channel in channels], float)

    def speaker_volts(self, levels: Mapping[str, float]) -> float | None:
        if not self._speaker:
            return None
        return float(self._at_speaker(np.array(levels[self._speaker["channel"]])))

    def _at_speaker(self, volts: Volts) -> Volts:
        assert self._speaker
        external = self._speaker["bias"] * (self._speaker["bias_source"] == "external")
        return np.asarray(volts * self._speaker["gain"] * self._excess_gain + external)
