"""What the rigs on a DAQ share: its wiring and its rate."""

from typing import TypeVar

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
