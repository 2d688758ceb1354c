"""An NI X Series DAQ such as the USB-6356: a speaker and microphone, or a radar's I and Q."""

import json
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.instruments.device import Device
from echobench.instruments.errors import Glitch, InstrumentError
from echobench.instruments.links import Link
from echobench.instruments.nidaq_settings import NiDaqSettings, Speaker

MAX_SAMPLES = 2_500_000
STREAM_BUFFER_S = 30.0
AT_REST_V = 0.02
"""An output that reads less than this is at 0 V, give or take the input's own error."""

PartT = TypeVar("PartT")


class Overrun(Glitch):
    """Samples were lost because they were not read in time. The stream has stopped."""


class Rates(NamedTuple):
    """In hertz, as read back: the DAQ silently changes a rate that its clock cannot make."""

    output: float
    input: float


_FAILURES = {"overrun": Overrun, "glitch": Glitch, "refusal": InstrumentError}


class NiDaq(Device[NiDaqSettings]):
    Settings = NiDaqSettings
    _held = 0.0
    """The level that the output is known to rest at, or else 0."""

    @classmethod
    def make_link(cls, role: str, settings: NiDaqSettings) -> Link:
        from echobench.instruments.nidaq_link import DaqmxLink  # NI's library is slow to load.

        return DaqmxLink(settings.address, settings.timeout)

    def connect(self) -> None:
        """An output holds its level when a program is killed, so it is brought down first."""
        self._held = 0.0
        super().connect()
        self.make_safe()

    def identify(self) -> str:
        return str(self._ask("identify"))

    @property
    def seconds_to_make_safe(self) -> float:
        return self.settings.speaker.ramp if self.settings.speaker else 0.0

    def make_safe(self) -> None:
        self._ask("release")
        if speaker := self.settings.speaker:
            if abs(level := self.output_level(speaker)) > AT_REST_V:
                self.ramp(speaker, level, 0.0)
            self._ask("hold", channel=speaker.channel, volts=0.0)
            self._held = 0.0

    def examine(self) -> list[str]:
        if not (speaker := self.settings.speaker):
            return []
        return [f"{speaker.channel} is at 0 V; the speaker's bias is {speaker.bias:g} V"]

    def prepare_pings(self, rate: float, chirp_samples: int, samples: int) -> Rates:
        """Raise the bias, and set up pings that play `chirp_samples` and record `samples`."""
        speaker = self._wired(self.settings.speaker, "speaker")
        microphone = self._wired(self.settings.microphone, "microphone")
        self.make_safe()
        if bias := speaker.daq_volts(0.0):
            self.ramp(speaker, 0.0, bias)
        self._samples = _bounded(samples)
        # At least one more sample, so that the output ends on the bias; USB moves them in pairs.
        self._played = _bounded(chirp_samples) // 2 * 2 + 2
        channels = {"speaker": speaker.channel, "microphone": microphone.channel}
        timing = {"rate": rate, "played": self._played, "recorded": samples}
        rates = self._ask("prepare_pings", **channels, input_range=microphone.range, **timing)
        return Rates(*rates)

    def load_chirp(self, swing: NDArray[np.float64]) -> None:
        """`swing` is in volts at the speaker, on top of the bias."""
        speaker = self._wired(self.settings.speaker, "speaker")
        speaker.check(swing.min(), swing.max())
        if len(swing) >= self._played:
            raise InputError("the chirp is longer than was prepared for")
        padded = np.pad(swing, (0, self._played - len(swing)))
        # Cut to microvolts, so that a replay does not hang on the last bit of a sine.
        volts = speaker.daq_volts(0.0) + np.trunc(padded / speaker.gain * 1e6) / 1e6
        self._ask("load", volts=volts.tolist())

    def ping(self) -> NDArray[np.float32]:
        """Play the chirp, and record the microphone in volts from the same clock edge."""
        self._ask("ping")
        return self._receive_samples(1, self._samples).ravel()

    def start_stream(self, rate: float) -> float:
        """Start sampling the radar's I and Q without end. Returns the actual rate."""
        radar = self._wired(self.settings.radar, "radar")
        self._ask("release")
        inputs = {"channels": radar.channels, "input_range": radar.range}
        buffer = round(rate * STREAM_BUFFER_S / 2) * 2
        return float(self._ask("start_stream", **inputs, rate=rate, buffer=buffer))

    def read_stream(self, count: int) -> NDArray[np.float32]:
        """Wait for the next samples: I and any Q in volts, (channel, count). Raises `Overrun`."""
        radar = self._wired(self.settings.radar, "radar")
        self._ask("read_stream", count=_bounded(count))
        return self._receive_samples(len(radar.channels), count)

    def output_level(self, speaker: Speaker) -> float:
        """Measured, since a restart or a kill leaves it unknown. Never past the limits."""
        held = self._held
        try:
            level = float(self._ask("measure_output", channel=speaker.channel))
        except Glitch:
            raise
        except InstrumentError:
            # Unless the level is known, a step to 0 V is safer than a ramp from a guess.
            return held
        low, high = (speaker.daq_volts(limit - speaker.bias) for limit in speaker.limits)
        return min(max(level, low), high)

    def ramp(self, speaker: Speaker, start: float, stop: float) -> None:
        self._ask("ramp", channel=speaker.channel, start=start, stop=stop, seconds=speaker.ramp)
        self._held = stop

    def _wired(self, part: PartT | None, name: str) -> PartT:
        if part is None:
            raise InputError(f"the bench has no [instruments.{self.role}.{name}] table")
        return part

    def _ask(self, action: str, **arguments: Any) -> Any:
        # Whatever fails or is cut short may leave the output anywhere.
        held, self._held = self._held, 0.0
        self.send(json.dumps([action, arguments]))
        reply = json.loads(self.receive())
        if "failure" in reply:
            raise _FAILURES[reply["failure"]](self.role, reply["cause"])
        self._held = held
        return reply["value"]

    def _receive_samples(self, channels: int, count: int) -> NDArray[np.float32]:
        data = self.link.read(4 * channels * count, self.settings.timeout)
        return np.frombuffer(data, "<f4").reshape(channels, count)


def _bounded(samples: int) -> int:
    if not 2 <= samples <= MAX_SAMPLES:
        raise InputError(f"the DAQ takes 2 to {MAX_SAMPLES:,} samples at a time, not {samples:,}")
    return samples
