"""What lies between a pocket analyser's receivers and the scene: its flaws, cables and antennas."""

import math
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.simulators.lab import Lab
from echobench.simulators.settings import LINK_FAULTS, Table
from echobench.simulators.thz.settings import Scene, SceneObject
from echobench.simulators.thz.world import MIRROR_ECHO, NOISE_BANDWIDTH_HZ, SPEED_OF_LIGHT, World
from echobench.simulators.wire import Device, Server

Floats = NDArray[np.float64]
Spectrum = NDArray[np.complex128]

REFLECTIONS = {"open": 1.0, "short": -1.0, "load": 0.0, "25 ohm": -1 / 3}
TRANSMISSIONS = {"through": 1.0, "20 dB": 0.1}
CABLE_DELAY_S = 5e-9
"""There and back through the analyser and half a metre of cable."""
ANTENNA_DELAY_S = 1.2e-9
"""There and back from the antenna's connector to where it radiates."""
CUT_OFF_HZ = 0.9e9
LEAST_NOISE = 1e-6
"""No receiver reads the same twice, and a client tells stale sweeps by that."""
PLATE_SIZE_M = 1e-3, 0.4, 0.4


def _delayed(frequencies_hz: Floats, delay_s: float) -> Spectrum:
    return np.asarray(np.exp(-2j * np.pi * frequencies_hz * delay_s))


def as_received(frequencies_hz: Floats, s11: Spectrum, s21: Spectrum, s22: Spectrum) -> Spectrum:
    """The raw S11 and S21, shaped (2, frequency), of a reciprocal network between the cables."""
    gigahertz = frequencies_hz / 1e9
    loss = 10 ** (-(0.5 + 0.9 * np.sqrt(gigahertz) + 0.2 * gigahertz) / 20)
    ripple = 1 + 0.06 * _delayed(frequencies_hz, 0.45e-9)
    tracking = loss * ripple * _delayed(frequencies_hz, CABLE_DELAY_S)
    directivity = (0.02 + 0.02 * gigahertz) * _delayed(frequencies_hz, 0.3e-9)
    source_match = (0.03 + 0.015 * gigahertz) * _delayed(frequencies_hz, CABLE_DELAY_S - 0.2e-9)
    load_match = (0.02 + 0.01 * gigahertz) * _delayed(frequencies_hz, CABLE_DELAY_S + 0.1e-9)
    leakage = 10 ** ((4 * gigahertz - 80) / 20) * _delayed(frequencies_hz, 0.8e-9)

    passed = s21 / (1 - load_match * s22)
    reflection = s11 + s21 * passed * load_match
    bounces = 1 / (1 - source_match * reflection)
    transmitted = 0.8 * tracking * _delayed(frequencies_hz, 0.15e-9) * passed * bounces
    return np.array([directivity + tracking * reflection * bounces, leakage + transmitted])


def vivaldi(frequencies_hz: Floats) -> tuple[Spectrum, Spectrum]:
    """A palm-sized antenna's own reflection, and what it makes of the scene's echoes."""
    matched = 1 / (1 + (CUT_OFF_HZ / frequencies_hz) ** 8)
    feed = np.sqrt(1 - 0.97 * matched) * _delayed(frequencies_hz, 0.3e-9)
    tips = 0.05 * matched * _delayed(frequencies_hz, ANTENNA_DELAY_S + 0.2e-9)
    gain = matched * 10 ** ((3 + frequencies_hz / 1e9) / 10)
    mirror_at_one_metre = gain * SPEED_OF_LIGHT / frequencies_hz / (8 * np.pi)
    coupling = mirror_at_one_metre / MIRROR_ECHO * _delayed(frequencies_hz, ANTENNA_DELAY_S)
    return feed + tips, coupling


class Readings(NamedTuple):
    """Measurements in a row, each of one frequency at one moment."""

    grid_hz: Floats
    """The sweep's frequencies, evenly spaced."""
    indices: NDArray[np.intp]
    """Which of them each reading is of."""
    times: Floats
    bandwidth_hz: float


class PocketAnalyser(Device):
    """Measures frequency by frequency, each where the antenna is at that moment."""

    serial = True
    faults: ClassVar[tuple[str, ...]] = (*LINK_FAULTS, "garbage-sweep")
    breakable: ClassVar[tuple[str, ...]] = (
        *("takes-the-sweep", "fresh-sweeps", "waits-for-the-sweep", "pace"),
        *("both-ports", "first-point", "cable-delay"),
    )

    def __init__(self, role: str, lab: Lab, table: Table) -> None:
        super().__init__(role, lab, table)
        self._rng = np.random.default_rng(lab.simulation.seed)
        self.attach("antenna")
        self.reboot()
        # Compiles the physics before the first client comes.
        self.measure(Readings(np.array([1e9]), np.array([0]), np.array([lab.now()]), 1.0))

    def listen(self) -> str:
        return f"socket://127.0.0.1:{Server(self).port}"

    @property
    def radiating(self) -> bool:
        """No command switches the source off."""
        return True

    def attach(self, what: str, distance_m: float = 0.0) -> None:
        scene = self.lab.simulation.scene
        if what == "nothing ahead":
            scene = _with_objects(scene)
        elif what == "plate":
            _, y, z, _ = self.lab.pose(self.lab.now())
            plate = SceneObject(kind="plate", size=PLATE_SIZE_M, position=(distance_m, y, z))
            scene = _with_objects(scene, plate)
        elif what not in ("antenna", *REFLECTIONS, *TRANSMISSIONS):
            known = ", ".join(("antenna", "nothing ahead", "plate", *REFLECTIONS, *TRANSMISSIONS))
            raise InputError(f"the simulated bench has no {what!r}: use {known}")
        self._attached = what
        self._world = World(scene.model_copy(update={"noise": False}))

    def measure(self, readings: Readings) -> Spectrum:
        """Raw S11 and S21, shaped (2, reading)."""
        frequencies = readings.grid_hz[readings.indices]
        zero: Spectrum = np.zeros(len(frequencies), complex)
        if self._attached in REFLECTIONS:
            s11 = np.full_like(zero, REFLECTIONS[self._attached])
            raw = as_received(frequencies, s11, zero, zero)
        elif self._attached in TRANSMISSIONS:
            s21 = np.full_like(zero, TRANSMISSIONS[self._attached])
            raw = as_received(frequencies, zero, s21, zero)
        else:
            own, coupling = vivaldi(frequencies)
            s11, s21 = (coupling * self._echoes(readings, name) for name in ("S11", "S21"))
            raw = as_received(frequencies, own + s11, s21, own)
        scene = self.lab.simulation.scene
        power = 10 ** (scene.noise_level / 10) * readings.bandwidth_hz / NOISE_BANDWIDTH_HZ
        spread = max(math.sqrt(scene.noise * power / 2), LEAST_NOISE)
        spread *= "fresh-sweeps" not in self.broken  # so the same numbers come each time
        real, imaginary = self._rng.normal(0, spread, (2, *raw.shape))
        return self._as_broken(raw + real + 1j * imaginary, readings)

    def _as_broken(self, raw: Spectrum, readings: Readings) -> Spectrum:
        if "both-ports" in self.broken:
            raw[1] = 0
        if "first-point" in self.broken:
            raw[:, readings.indices == 0] *= 0.8
        return raw.conj() if "cable-delay" in self.broken else raw

    def _echoes(self, readings: Readings, parameter: str) -> Spectrum:
        def sweep_at(time: float) -> Spectrum:
            *position, rotation = self.lab.pose(time)
            sweep = self._world.sweep(
                np.array(position),
                readings.grid_hz,
                readings.bandwidth_hz,
                rotation_rad=rotation,
                drift_m=self.lab.drift(time),
                parameter=parameter,
            )
            return np.asarray(sweep, complex)

        times, indices = readings.times, readings.indices
        if all(axis.still(times[0], times[-1]) for axis in self.lab.axes.values()):
            return sweep_at(times.mean())[indices]
        return np.array([sweep_at(time)[i] for time, i in zip(times, indices, strict=True)])


def _with_objects(scene: Scene, *objects: SceneObject) -> Scene:
    return scene.model_copy(update={"objects": objects, "slabs": ()})
