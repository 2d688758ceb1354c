"""The settings of the sonar's analysis."""

from typing import Self

from pydantic import Field, model_validator

from echobench.errors import InputError
from echobench.model import Length, Model


class SonarSettings(Model):
    """The settings of `recognize` for a sonar run."""

    range: tuple[Length, Length] = (0.0, 100.0)
    """The nearest and the farthest range at which to look."""
    pings: int | None = Field(None, ge=1)
    """Name the targets anew in each pass of this many pings, and not once for the whole run."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not 0 <= self.range[0] < self.range[1]:
            raise InputError("range must go from the nearer end to the farther")
        return self
