"""What the microphone hears: the speaker's sound by way of targets, the mount and the room."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.special import erfc

from echobench.simulators.sonar.air import absorption, sound_speed
from echobench.simulators.sonar.scattering import Echo, beam, path_spread, scatter
from echobench.simulators.sonar.settings import Scene, Target
from echobench.simulators.sonar.surfaces import Array

PASCALS_PER_SQUARE_VOLT = 2e-4
"""At 1 m and at resonance: 100 V of chirp on 200 V of bias gives 4 Pa, or 103 dB."""
MICROPHONE_V_PER_PA = 4e-3
SPEAKER_HZ, SPEAKER_Q, MICROPHONE_HZ, AMPLIFIER_HZ = 55e3, 1.2, 110e3, 200e3
TOP_HZ = 200e3
CROSSTALK = 0.02
MOUNT_RADIUS_M = 0.025
LEAD_S, RINGING_S = 50e-6, 200e-6

Pose = Sequence[float]
"""The x, y, z and rotation of the stages."""


class World:
    def __init__(self, scene: Scene, seed: int) -> None:
        self._scene, self._random = scene, np.random.default_rng([seed, 0])
        self._speed = sound_speed(scene.air.temperature, scene.air.humidity)
        room = np.random.default_rng([seed, 1])
        ranges = room.uniform(0.4, 4, (scene.clutter, 1))
        bearings = room.normal(0, 0.2, (scene.clutter, 2))
        self._clutter = np.hstack([ranges, ranges * bearings])
        self._clutter_sizes = 1e-3 * room.lognormal(0, 0.7, scene.clutter)
        self._clutter_slopes = room.uniform(-0.5, 0.5, scene.clutter)

    def listen(
        self, drives: Sequence[Array], rate: float, count: int, pose: Pose, carry_scene: bool = True
    ) -> Array:
        """Volts from the microphone, shaped (drives, count), from when the speaker gets each drive.

        The echoes are worked out once for all. The stages carry either the targets or the sensor.
        """
        scene = self._scene
        spread = 2 * max(map(path_spread, scene.targets), default=0) / self._speed
        tail = math.ceil((spread + LEAD_S + RINGING_S) * rate)
        size = fft.next_fast_len(max(map(len, drives)) + tail, real=True)
        frequencies = fft.rfftfreq(size, 1 / rate)
        frequencies = frequencies[frequencies <= TOP_HZ]
        # An electrostatic speaker's force goes as the square of its voltage.
        forces = [fft.rfft((drive**2 - drive[-1] ** 2) / 2, size) for drive in drives]
        sounds = np.array(forces)[:, : len(frequencies)] * self._electronics(frequencies)
        loss_db = absorption(frequencies, scene.air.temperature, scene.air.humidity)
        volts = scene.noise * self._random.standard_normal((len(drives), count))
        for path, response in self._echoes(frequencies, pose, carry_scene):
            delay = path / self._speed + scene.delay
            first = math.floor((delay - LEAD_S) * rate)
            if first < count:
                level_db = self._random.normal(0, scene.flutter) - loss_db * path
                shift = np.exp(-2j * np.pi * frequencies * (delay - first / rate))
                echo = fft.irfft(sounds * response * shift * 10 ** (level_db / 20), size)
                start, stop = max(first, 0), min(first + size, count)
                volts[:, start:stop] += echo[:, start - first : stop - first]
        return volts

    def _electronics(self, frequencies: Array) -> NDArray[np.complex128]:
        s = 1j * frequencies
        tuned = s / SPEAKER_HZ
        speaker = tuned / SPEAKER_Q / (1 + tuned / SPEAKER_Q + tuned**2)
        microphone = 1 / (1 + math.sqrt(2) * s / MICROPHONE_HZ + (s / MICROPHONE_HZ) ** 2)
        cut_off = erfc((frequencies - 0.9 * TOP_HZ) / (0.05 * TOP_HZ)) / 2
        amplifier = cut_off / (1 + s / AMPLIFIER_HZ)
        gain = PASCALS_PER_SQUARE_VOLT * MICROPHONE_V_PER_PA * 10 ** (self._scene.gain / 20)
        return np.asarray(gain * speaker * microphone * amplifier)

    def _echoes(self, frequencies: Array, pose: Pose, carry_scene: bool) -> Iterator[Echo]:
        scene, k = self._scene, 2 * np.pi * frequencies / self._speed
        yield Echo(scene.offset, np.full(len(k), CROSSTALK, complex))
        for target in scene.targets:
            placed = self._placed(target, pose, carry_scene)
            if placed.position[0] <= path_spread(target) / 4:
                continue
            echo = scatter(placed, scene.offset, scene.speaker_radius, k[1], len(k))
            yield echo
            if scene.mount_reflection:
                # The mount is a small disc from afar, and a mirror from near by.
                disc = 0.5j * k * MOUNT_RADIUS_M**2
                mount = scene.mount_reflection * disc / (1 + 4 * disc / echo.path)
                yield Echo(2 * echo.path, mount * echo.response**2)
        clutter = zip(self._clutter, self._clutter_sizes, self._clutter_slopes, strict=True)
        for place, size, slope in clutter:
            x, y, z = place if carry_scene else _from_sensor(place, pose)
            if x > 0:
                distance = math.hypot(x, y, z)
                lit = beam(k, scene.speaker_radius, math.hypot(y, z) / distance)
                colour = (1e-3 + frequencies / SPEAKER_HZ) ** slope
                yield Echo(2 * distance, (size / distance**2 + 0j) * lit * colour)

    def _placed(self, target: Target, pose: Pose, carry_scene: bool) -> Target:
        """The target as the sensor sees it. A turntable turns each target on the spot."""
        if carry_scene:
            position, turn = np.add(target.position, pose[:3]), pose[3]
        else:
            position, turn = _from_sensor(np.array(target.position), pose), -pose[3]
        yaw, pitch = self._random.normal([target.yaw + turn, target.pitch], self._scene.wobble)
        return target.model_copy(update={"position": tuple(position), "yaw": yaw, "pitch": pitch})


def _from_sensor(place: Array, pose: Pose) -> Array:
    x, y, z = place - pose[:3]
    cos, sin = math.cos(pose[3]), math.sin(pose[3])
    return np.array([cos * x + sin * y, cos * y - sin * x, z])
