"""A frequency extender, as a bench describes it: its band, its wiring and the drive it takes."""

import re
from typing import Self

from pydantic import Field, field_validator, model_validator

from echobench.errors import InputError
from echobench.model import Frequency, Model, Power

Port = int | str
"""A source of the analyser: a front port's number, or the name of another."""
REAR = "rear"
MOST_PORTS = 6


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
    lo_port: Port
    """What drives LO: a port, "rear" with a test set, "generator", or a PNA source's name."""
    configuration: str | None = Field(None, pattern=r"^[\w .,+()/-]{1,64}$")
    """The name of the configuration or converter type stored on the analyser."""
    rf_multiplier: int | None = Field(None, ge=1)
    """In place of a configuration: the module's RF factor."""
    lo_multiplier: int | None = Field(None, ge=1)
    """In place of a configuration: the module's LO factor."""
    intermediate_frequency: Frequency | None = Field(None, gt=0)
    """In place of a configuration: the module's IF."""

    @field_validator("lo_port", mode="before")
    @classmethod
    def _a_number_or_a_name(cls, given: object) -> Port:
        port = port_named(str(given).strip())
        if isinstance(port, int) and 1 <= port <= MOST_PORTS:
            return port
        if isinstance(given, str) and re.fullmatch(r"[A-Za-z][\w .()/-]{0,63}", str(port)):
            return given.lower() if given.lower() in (REAR, "generator") else port
        raise InputError(f"give a port from 1 to {MOST_PORTS}, or a source's name")

    @model_validator(mode="after")
    def _one_route(self) -> Self:
        factors = self.rf_multiplier, self.lo_multiplier, self.intermediate_frequency
        if any(factors) if self.configuration else not all(factors):
            raise InputError(
                "give either configuration, or rf_multiplier, lo_multiplier and "
                "intermediate_frequency"
            )
        if self.rf_port == self.lo_port:
            raise InputError("rf_port and lo_port must differ")
        if self.lo_level is not None and self.lo_level > self.lo_limit:
            raise InputError(f"lo_level is over the lo_limit of {self.lo_limit:g} dBm")
        if self.lo_port == REAR and (self.lo_level is not None or not self.configuration):
            raise InputError('lo_port = "rear" needs a configuration, and has no lo_level to set')
        return self

    @property
    def inputs(self) -> list[tuple[str, Port, float]]:
        """The name, the source and the limit of each input whose drive the analyser sets."""
        both = [("RF", self.rf_port, self.rf_limit), ("LO", self.lo_port, self.lo_limit)]
        return both[:1] if self.lo_port == REAR else both


def port_named(name: str) -> Port:
    """Both "3" and "Port 3" are the front port 3. Any other name stays as it is."""
    number = re.fullmatch(r"(?:port *)?([0-9]{1,2})", name, re.IGNORECASE)
    return int(number[1]) if number else name


def describe(port: Port) -> str:
    return f"port {port}" if isinstance(port, int) else port
