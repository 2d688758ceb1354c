"""A frequency extender, as a bench describes it: its band, its wiring and the drive it takes."""

import re
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from echobench.errors import InputError
from echobench.model import Frequency, Model, Power

Port = int | str
"""A source of the analyser: a front port's number, or the name of another."""
REAR = "rear"
MOST_PORTS = 6
_LEVELS = "rf_limit", "rf_level", "lo_limit", "lo_port", "lo_level"
LEVEL_KEYS = *_LEVELS, *(f"second_module.{key}" for key in _LEVELS)
"""These may change, since the levels that a run was measured with are compared as read back."""


def _a_number_or_a_name(given: object) -> Port:
    port = port_named(str(given).strip())
    if isinstance(port, int) and 1 <= port <= MOST_PORTS:
        return port
    if isinstance(given, str) and re.fullmatch(r"[A-Za-z][\w .()/-]{0,63}", str(port)):
        return given.lower() if given.lower() in (REAR, "generator") else port
    raise InputError(f"give a port from 1 to {MOST_PORTS}, or a source's name")


LoPort = Annotated[Port, BeforeValidator(_a_number_or_a_name)]


class SecondModule(Model):
    """It has the first module's band, and its configuration or factors."""

    rf_port: int = Field(2, ge=1, le=4)
    """The analyser's port that it is on."""
    rf_limit: Power | None = None
    """The highest RF drive that this module takes, from its label."""
    receive_only: bool = False
    """In place of an rf_limit, for a module that has no RF input."""
    rf_level: Power | None = None
    """The RF level to set for this module, in place of the plan's power."""
    lo_port: LoPort
    """What drives its LO. Behind a splitter or a test set, that is the first module's lo_port."""
    lo_limit: Power
    """The highest LO drive that this module takes, from its label."""
    lo_level: Power | None = None
    """The LO level to set, if it has an lo_port of its own."""

    @model_validator(mode="after")
    def _has_its_limit(self) -> Self:
        if self.receive_only == (self.rf_limit is not None):
            raise InputError("give either its label's rf_limit, or receive_only = true")
        if self.rf_level is not None:
            if self.rf_limit is None:
                raise InputError("a module that only receives has no rf_level")
            if self.rf_level > self.rf_limit:
                raise InputError(f"rf_level is over the rf_limit of {self.rf_limit:g} dBm")
        return self


class Extender(Model):
    band: tuple[Frequency, Frequency]
    """The waveguide band."""
    rf_limit: Power
    """The highest RF drive that the module takes, from its label."""
    lo_limit: Power
    """The highest LO drive that the module takes, from its label."""
    lo_level: Power | None = None
    """The LO level to set. Left out, it stays as the lab set it."""
    rf_port: int = Field(1, ge=1, le=4)
    """The analyser's port that drives RF."""
    lo_port: LoPort
    """What drives LO: a port, "rear" with a test set, "generator", or a PNA source's name."""
    configuration: str | None = Field(None, pattern=r"^[\w .,+()/-]{1,64}$")
    """The name of the configuration or converter type stored on the analyser."""
    rf_multiplier: int | None = Field(None, ge=1)
    """In place of a configuration: the module's RF factor."""
    lo_multiplier: int | None = Field(None, ge=1)
    """In place of a configuration: the module's LO factor."""
    intermediate_frequency: Frequency | None = Field(None, gt=0)
    """In place of a configuration: the module's IF."""
    second_module: SecondModule | None = None
    """A second module, for transmission."""

    @model_validator(mode="after")
    def _one_route(self) -> Self:
        factors = self.rf_multiplier, self.lo_multiplier, self.intermediate_frequency
        if any(factors) if self.configuration else not all(factors):
            raise InputError(
                "give either configuration, or rf_multiplier, lo_multiplier and "
                "intermediate_frequency"
            )
        return self

    @model_validator(mode="after")
    def _wired_safely(self) -> Self:
        second, levels = self.second_module, self.levels([], None)
        if second and second.rf_port == self.rf_port:
            raise InputError("the second_module needs an rf_port of its own")
        if second and second.lo_port == self.lo_port and second.lo_level is not None:
            raise InputError("the modules share their LO, so only the first has an lo_level")
        for module in self.modules:
            if module.lo_port in self.rf_ports:
                raise InputError("rf_port and lo_port must differ")
            if levels.get(module.lo_port, module.lo_limit) > module.lo_limit:
                raise InputError(f"lo_level is over the lo_limit of {module.lo_limit:g} dBm")
            if module.lo_port == REAR and (REAR in levels or not self.configuration):
                cause = 'lo_port = "rear" needs a configuration, and has no lo_level to set'
                raise InputError(cause)
        return self

    @property
    def modules(self) -> list["Extender | SecondModule"]:
        return [self, self.second_module] if self.second_module else [self]

    @property
    def rf_ports(self) -> list[Port]:
        return [module.rf_port for module in self.modules]

    @property
    def inputs(self) -> list[tuple[str, Port, float]]:
        """The name, the source and the limit of each input whose drive the analyser sets."""
        inputs: list[tuple[str, Port, float]] = []
        for whose, module in zip(("", "second module's "), self.modules, strict=False):
            if module.rf_limit is not None:
                inputs.append((f"{whose}RF", module.rf_port, module.rf_limit))
            if module.lo_port != REAR:
                inputs.append((f"{whose}LO", module.lo_port, module.lo_limit))
        return inputs

    def levels(self, driven_ports: Sequence[int], power: float | None) -> dict[Port, float]:
        """The levels to set: the plan's `power` on the ports that it drives, and the bench's."""
        levels: dict[Port, float | None] = dict.fromkeys(driven_ports, power)
        if self.second_module and self.second_module.rf_level is not None:
            levels[self.second_module.rf_port] = self.second_module.rf_level
        # Where the modules share their LO, the first one's level counts.
        levels |= {module.lo_port: module.lo_level for module in reversed(self.modules)}
        return {port: level for port, level in levels.items() if level is not None}


def port_named(name: str) -> Port:
    """Both "3" and "Port 3" are the front port 3. Any other name stays as it is."""
    number = re.fullmatch(r"(?:port *)?([0-9]{1,2})", name, re.IGNORECASE)
    return int(number[1]) if number else name


def describe(port: Port) -> str:
    return f"port {port}" if isinstance(port, int) else port
