"""What is assumed of a DAQ, and of the speaker, microphone and radar that are wired to it."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from echobench.instruments.nidaq import AT_REST_V, NiDaq
from echobench.instruments.nidaq_settings import Speaker
from echobench.workflows.exercise.assumption import Checklist, NotChecked, Trial, require

SHARE = 0.1
"""Of what the speaker is allowed."""
PING_RATE_HZ, CHIRP_S, LISTEN_S, CHIRP_HZ = 500e3, 1e-3, 10e-3, (35e3, 65e3)
STREAM_RATE_HZ, STREAM_S = 5e3, 0.5

DAQ = Checklist(
    "NI DAQ",
    NiDaq,
    "A speaker first gets a tenth of its bias, which you may check with a voltmeter. It then gets "
    "its bias, and plays two ultrasonic chirps at a tenth of the swing that its limits allow. The "
    "inputs are read for half a second.",
)


def _speaker(trial: Trial[NiDaq]) -> Speaker:
    if not trial.device.settings.speaker:
        raise NotChecked("the bench has no speaker")
    return trial.device.settings.speaker


def _small_swing(speaker: Speaker) -> float:
    room = min(speaker.bias - speaker.limits[0], speaker.limits[1] - speaker.bias)
    return SHARE * min(room, 10 * speaker.gain)


@contextmanager
def _small_level(trial: Trial[NiDaq]) -> Iterator[float]:
    """Gives the volts at the DAQ. It ramps down by itself, since the read-back is in doubt."""
    daq, speaker = trial.device, _speaker(trial)
    volts = SHARE * speaker.daq_volts(0.0) or _small_swing(speaker) / speaker.gain
    daq.make_safe()
    daq.ramp(speaker, 0.0, volts)
    try:
        yield volts
    finally:
        daq.ramp(speaker, volts, 0.0)


@DAQ.assumes("reads-its-output", vital=True)
def _reads_its_output(trial: Trial[NiDaq]) -> str:
    """It can measure its own output, from which a ramp down starts."""
    with _small_level(trial) as volts:
        read = trial.device.output_level(_speaker(trial))
    seen = f"{volts:.3g} V read back as {read:.3g} V"
    require(abs(read - volts) < AT_REST_V, seen)
    return seen


@DAQ.assumes("gain", vital=True)
def _gain(trial: Trial[NiDaq]) -> str:
    """The amplifier has the bench's gain. You are asked to read a voltmeter."""
    speaker = _speaker(trial)
    with _small_level(trial) as volts:
        rise = volts * speaker.gain
        expected = rise + (speaker.bias if speaker.bias_source == "external" else 0.0)
        trial.confirm(
            f"does a voltmeter at the speaker read {expected:.3g} V DC?",
            expected,
            0.1 * abs(rise),
            "the speaker has another voltage, so check `gain` and `bias_source` in the bench",
        )
    return f"{expected:.3g} V at the speaker"


def _pings(trial: Trial[NiDaq]) -> tuple[float, NDArray[np.float64], NDArray[np.float32]]:
    """The input's rate, the chirp, and two recordings of it."""
    daq, speaker = trial.device, _speaker(trial)
    if not daq.settings.microphone:
        raise NotChecked("the bench has no microphone")
    time_s = np.arange(round(CHIRP_S * PING_RATE_HZ)) / PING_RATE_HZ
    low, high = CHIRP_HZ
    chirp = np.sin(2 * np.pi * time_s * (low + (high - low) * time_s / CHIRP_S / 2))
    chirp *= np.hanning(len(chirp))
    rates = daq.prepare_pings(PING_RATE_HZ, len(chirp), round(LISTEN_S * PING_RATE_HZ))
    daq.load_chirp(_small_swing(speaker) * chirp)
    recordings = np.array([daq.ping(), daq.ping()])
    daq.make_safe()
    return rates.input, chirp, recordings


def _stream(trial: Trial[NiDaq]) -> tuple[float, NDArray[np.float32]]:
    """The rate, and the radar's inputs."""
    if not trial.device.settings.radar:
        raise NotChecked("the bench has no radar")
    rate = trial.device.start_stream(STREAM_RATE_HZ)
    samples = trial.device.read_stream(round(STREAM_S * STREAM_RATE_HZ))
    trial.device.make_safe()
    return rate, samples


def _recordings(trial: Trial[NiDaq]) -> list[tuple[str, float, NDArray[np.float32], float]]:
    """For each part that is wired: its rate over the one asked for, its samples and its range."""
    settings, parts = trial.device.settings, []
    if settings.radar:
        rate, samples = trial.once(_stream)
        parts.append(("radar", rate / STREAM_RATE_HZ, samples, settings.radar.range))
    if settings.speaker and settings.microphone:
        rate, _, samples = trial.once(_pings)
        parts.append(("microphone", rate / PING_RATE_HZ, samples, settings.microphone.range))
    if not parts:
        raise NotChecked("the bench has nothing on its inputs")
    return parts


@DAQ.assumes("sample-rate")
def _sample_rate(trial: Trial[NiDaq]) -> str:
    """It samples within 5 % of the rate that it is asked for."""
    ratios = {name: ratio for name, ratio, *_ in _recordings(trial)}
    seen = ", ".join(f"the {name} at {ratio:.1%} of the rate" for name, ratio in ratios.items())
    require(all(abs(ratio - 1) <= 0.05 for ratio in ratios.values()), seen)
    return seen


@DAQ.assumes("inputs-in-range")
def _inputs_in_range(trial: Trial[NiDaq]) -> str:
    """No input is stuck, or reaches the end of its range."""
    peaks = []
    for name, _, samples, range_v in _recordings(trial):
        peaks.append(f"the {name} peaks at {np.abs(samples).max():.2g} V of {range_v:g} V")
        require(np.abs(samples).max() < 0.99 * range_v, peaks[-1])
        require(np.ptp(samples, axis=1).all(), f"an input of the {name} never changes")
    return ", ".join(peaks)


@DAQ.assumes("starts-together")
def _starts_together(trial: Trial[NiDaq]) -> str:
    """The output starts on the same clock edge as the input, so an echo keeps its place."""
    _, chirp, recordings = trial.once(_pings)
    first, second = (np.correlate(each - each.mean(), chirp, "same") for each in recordings)
    if np.abs(first).max() < 10 * np.median(np.abs(first)):
        raise NotChecked("the microphone heard no chirp: put a plate half a metre ahead")
    shift = int(np.argmax(np.correlate(second, first, "full"))) - (len(first) - 1)
    seen = f"the echoes of two pings are {abs(shift)} samples apart"
    require(abs(shift) <= 2, seen)
    return seen
