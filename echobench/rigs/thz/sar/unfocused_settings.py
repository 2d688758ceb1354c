"""What to show of the data before focusing."""

import re
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from echobench.acquire.plan import Hold
from echobench.errors import InputError
from echobench.model import Frequency, Model
from echobench.process.sar.settings import Extent, Window


class Place(Hold):
    """A place in the scan. It may be written as "y = 3 mm, z = 0 mm"."""

    @model_validator(mode="wrap")
    @classmethod
    def _from_text(cls, given: Any, parse: Any) -> Any:
        if isinstance(given, list):  # `--set` has split it at the commas.
            given = ",".join(map(str, given))
        if not isinstance(given, str):
            return parse(given)
        before, *parts = re.split(r"[,;]?\s*([A-Za-z]+)\s*=", given.strip())
        if before or not parts:
            raise InputError(f'write a place as "y=3mm,z=0mm", not as {given!r}')
        return parse(dict(zip(map(str.lower, parts[::2]), parts[1::2], strict=True)))


class UnfocusedSettings(Model):
    """Which part of a run to show before focusing. Each kind of plot takes some of these."""

    at: Place = Place()
    """Where the axes stand that the plot does not run along. By default, near the middle."""
    point: int | None = Field(None, ge=0)
    """The number of a point, counted from 0, in place of `at`."""
    along: Literal["x", "y", "z", "rotation", "point"] | None = None
    """The axis that a B-scan runs along, or one of a map's. By default, the first scanned."""
    frequency: Frequency | None = None
    """A map at the nearest measured frequency, in place of one over the band."""
    range: Extent | None = None
    """The nearest and the farthest distance from the antenna: a profile's span or a map's gate."""
    window: Window = "hann"
    """The taper over frequency, for range profiles."""
    background: Literal["none", "mean"] | None = None
    """Use "mean" to subtract all that is the same everywhere. By default, as chosen for the run."""

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        if self.point is not None and self.at.to_table():
            raise InputError("give a point's number or its place, and not both")
        if self.frequency is not None and self.range:
            raise InputError("give a frequency or a range gate, and not both")
        if self.range and self.range[0] > self.range[1]:
            raise InputError("range must go from the lower value to the higher")
        return self
