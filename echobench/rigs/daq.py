"""What the rigs on a DAQ share: its wiring, its rate, and WAV files from other recorders."""

import struct
import warnings
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import NDArray

from echobench.acquire.bench import Bench
from echobench.acquire.runfile.reader import Run
from echobench.acquire.station import Station, role_of
from echobench.errors import InputError
from echobench.instruments.nidaq import NiDaq
from echobench.instruments.nidaq_settings import Microphone, Radar, Speaker
from echobench.parsing import load_json
from echobench.rigs.lookup import device_of

KIND = "DAQ"
PartT = TypeVar("PartT", Speaker, Microphone, Radar)


def daq_of(station: Station) -> NiDaq:
    return device_of(NiDaq, station, KIND)


def wired(part: type[PartT], bench: Bench) -> PartT:
    """The bench's table for this part of its DAQ."""
    role, name = role_of(NiDaq, bench, KIND), part.__name__.lower()
    if not isinstance(table := getattr(bench.instruments[role], name), part):
        raise InputError(f"the bench has no [instruments.{role}.{name}] table")
    return table


def sample_rate_of(run: Run) -> float:
    """As the DAQ read it back, which may differ from the plan's."""
    settings = load_json(run.attributes["settings"], f"the set-up in {run.path}")
    return float(settings["sample_rate_hz"])


def read_wav(path: Path) -> tuple[NDArray[Any], float]:
    """The samples as they are stored, (sample,) or (sample, channel), and their rate."""
    from scipy.io import wavfile

    try:
        with warnings.catch_warnings(action="ignore", category=wavfile.WavFileWarning):
            rate, samples = wavfile.read(path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (
        ValueError, TypeError, EOFError, struct.error, UnboundLocalError, ZeroDivisionError,
    ) as error:  # fmt: skip
        raise InputError(f"{path} is not a PCM or floating-point WAV file ({error})") from None
    return samples, float(rate)


def wav_names(path: Path) -> tuple[str, str]:
    """A WAV file's label, which is the name of its folder, and its group."""
    folder = path.resolve().parent.name
    return folder, f"{folder}/{path.name}"
