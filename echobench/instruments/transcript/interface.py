"""The calls that a transcript records: all that the engine and the rigs ask of a driver.

A driver may change what it sends within these. A new method that talks to an instrument needs a
line here, with the answer that earlier transcripts give to it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from inspect import isroutine, signature
from typing import Any

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from echobench.instruments.depth import DepthCamera, Frame
from echobench.instruments.device import Device
from echobench.instruments.logged import Sensor
from echobench.instruments.nidaq import NiDaq, Rates
from echobench.instruments.scpi_vna import ScpiVna
from echobench.instruments.stage import Stage, StageStatus
from echobench.instruments.vna import Setup, Sweep, Vna

TOLERANCE = 2e-6
"""Format 1 holds targets to six decimals, and voltages to the microvolt."""
ATTRIBUTES = "identity", "sweep_time"
"""What a call finds out and leaves on the driver."""

Arguments = Mapping[str, Any]


class Kind(Enum):
    """How strictly a call is held to the recording."""

    ACTION = auto()
    """A move or a measurement. These must come as recorded, and in the same order."""
    QUESTION = auto()
    """It gets the next answer before the next action, or else the latest one again."""
    EXPECTED = auto()
    """Like a question, but no answer holds beyond the instrument's own next action."""
    ROUTINE = auto()
    """Like a question, but with nothing recorded it just succeeds."""


def _none(device: Any, *_: Any, **__: Any) -> Arguments:
    return {}


@dataclass(frozen=True)
class Rule:
    kind: Kind
    arguments: Callable[..., Arguments] = _none
    """Takes what the method takes, and gives those that must be as recorded."""
    returns: Any = None
    default: Any = None

    @cached_property
    def result(self) -> TypeAdapter[Any]:
        """Checks a recorded result, and gives it its type again."""
        return TypeAdapter(self.returns, config=ConfigDict(arbitrary_types_allowed=True))


def _sweep(vna: Vna[Any], sweep: Sweep, *_: Any, **__: Any) -> Arguments:
    # Without its defaults, a key that a later release adds is no difference.
    arguments = sweep.model_dump(exclude_defaults=True, exclude={"averages", "parameters"})
    if (parameters := vna.settings.parameters(sweep)) != [vna.settings.default_parameter]:
        arguments["parameters"] = parameters
    return arguments


def _pings(daq: NiDaq, rate: float, chirp_samples: int, samples: int) -> Arguments:
    return {"rate": rate, "samples": samples}


def _chirp(daq: NiDaq, swing: Any) -> Arguments:
    return {"volts": swing / daq.settings.speaker.gain if daq.settings.speaker else swing}


RULES: dict[type, dict[str, Rule]] = {
    Device: {
        "connect": Rule(Kind.QUESTION),
        "examine": Rule(Kind.ROUTINE, returns=list[str], default=[]),
        "make_safe": Rule(Kind.EXPECTED),
    },
    Stage: {
        "check": Rule(Kind.ROUTINE),
        "configure": Rule(Kind.ROUTINE),
        "referenced": Rule(Kind.QUESTION, lambda stage, channel: {"channel": channel}, bool),
        "status": Rule(Kind.EXPECTED, returns=StageStatus),
        "home": Rule(Kind.ACTION, lambda stage, channels, pause: {"channels": list(channels)}),
        "move": Rule(Kind.ACTION, lambda stage, targets: targets),
        "halt": Rule(Kind.ROUTINE),
    },
    Vna: {
        "configure": Rule(Kind.ACTION, _sweep, Setup),
        "trigger": Rule(Kind.ROUTINE),
        "finish": Rule(Kind.ROUTINE),
        "fetch": Rule(Kind.ACTION, returns=np.ndarray),
    },
    ScpiVna: {
        "level": Rule(Kind.QUESTION, lambda vna, port: {"port": port}, float),
        "checked_levels": Rule(Kind.QUESTION, returns=dict[int | str, float]),
        "set_level": Rule(Kind.EXPECTED, lambda vna, port, level: {"port": port, "level": level}),
    },
    NiDaq: {
        "prepare_pings": Rule(Kind.ACTION, _pings, Rates),
        "load_chirp": Rule(Kind.ACTION, _chirp),
        "ping": Rule(Kind.ACTION, returns=np.ndarray),
        "start_stream": Rule(Kind.ACTION, lambda daq, rate: {"rate": rate}, float),
        "read_stream": Rule(Kind.ACTION, lambda daq, count: {"count": count}, np.ndarray),
    },
    DepthCamera: {
        "start": Rule(Kind.ACTION, lambda camera, shutter_s: {"us": round(shutter_s * 1e6)}),
        "grab": Rule(Kind.ACTION, returns=Frame),
    },
    # A plug-in's `read` may have a default of its own.
    Sensor: {"read": Rule(Kind.ACTION, lambda sensor, quantity="": {"quantity": quantity}, float)},
}


def rules_of(device: Device[Any]) -> dict[str, Rule]:
    tables = [table for interface, table in RULES.items() if isinstance(device, interface)]
    return {name: rule for table in tables for name, rule in table.items()}


def has_methods_of_its_own(driver: type) -> bool:
    """Whether a plug-in has methods or arguments that ours lack, and so must run in a replay."""
    ours = [each for each in driver.__mro__ if each.__module__.startswith("echobench.")]
    if driver in ours:
        return False
    for name in dir(driver):
        own = getattr(driver, name)
        if name.startswith("_") or not (isroutine(own) or isinstance(own, property)):
            continue
        inherited = next((getattr(each, name) for each in ours if hasattr(each, name)), None)
        if inherited is None or _parameters(own) != _parameters(inherited):
            return True
    return False


def _parameters(method: Any) -> list[str]:
    return list(signature(method).parameters) if isroutine(method) else []


def agree(recorded: Any, asked: Any) -> bool:
    if isinstance(recorded, Mapping) and isinstance(asked, Mapping):
        same_keys = recorded.keys() == asked.keys()
        return same_keys and all(agree(recorded[key], asked[key]) for key in asked)
    if isinstance(recorded, np.ndarray) and isinstance(asked, np.ndarray):
        # A waveform is the same with more silence at its end.
        difference = np.zeros(max(recorded.size, asked.size), complex)
        difference[: recorded.size] += recorded.ravel()
        difference[: asked.size] -= asked.ravel()
        return bool((np.abs(difference) <= TOLERANCE).all())
    if isinstance(recorded, int | float) and isinstance(asked, int | float):
        return abs(recorded - asked) <= TOLERANCE + 1e-14 * abs(asked)
    if isinstance(recorded, list) and isinstance(asked, list | tuple):
        return len(recorded) == len(asked) and all(map(agree, recorded, asked))
    return not isinstance(recorded, np.ndarray) and bool(np.all(recorded == asked))
