"""What the user knows of the scene. It is stated in a plan or on import, and stays with the run."""

from collections.abc import Sized

from pydantic import Field, field_validator

from echobench.acquire.runfile.reader import Run
from echobench.errors import InputError
from echobench.model import Length, LengthOrAuto, Model
from echobench.process.sar.sampling import wave_speed
from echobench.process.sar.scan import MAX_DISTANCE_M
from echobench.units import LENGTH


class StatedScene(Model):
    range: tuple[Length, Length] | None = None
    """The nearest and the farthest x of the objects. If left out, it is found from the data."""
    surface: LengthOrAuto | None = None
    """The x at which air ends and a material begins, or "auto" to find it."""
    permittivity: float | None = Field(None, ge=1, lt=1e15)  # Sound is imaged as very slow light.
    """The relative permittivity behind `surface`. With no surface, that of the whole medium."""
    axis: tuple[Length, Length] | None = None
    """The x and y of a turntable's axis. If left out, it is found from the data."""

    def in_words(self) -> dict[str, str]:
        """What is stated, by its key."""
        words = {}
        if self.range:
            words["range"] = " to ".join(LENGTH.format(end, 6) for end in self.range)
        if self.surface is not None:
            found = self.surface == "auto"
            words["surface"] = "to be found" if found else LENGTH.format(float(self.surface), 6)
        if self.permittivity:
            speed = f" (a wave speed of {wave_speed(self.permittivity):.5g} m/s)"
            words["permittivity"] = f"{self.permittivity:g}" + speed * (self.permittivity > 1e4)
        if self.axis:
            words["axis"] = "x = {}, y = {}".format(*(LENGTH.format(at, 6) for at in self.axis))
        return words

    @field_validator("range", mode="before")
    @classmethod
    def _two_ends(cls, ends: object) -> object:
        if ends is not None and not (isinstance(ends, Sized) and len(ends) == 2):
            raise InputError('give the nearest and the farthest x, such as ["95 mm", "125 mm"]')
        return ends

    @field_validator("range")
    @classmethod
    def _near_then_far(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and ends[0] > ends[1]:
            raise InputError("give the nearer x first, and then the farther")
        if ends and max(map(abs, ends)) > MAX_DISTANCE_M:
            raise InputError(f"it goes beyond {MAX_DISTANCE_M:g} m")
        return ends

    @field_validator("surface")
    @classmethod
    def _within_reach(cls, x: float | str | None) -> float | str | None:
        if isinstance(x, float) and abs(x) > MAX_DISTANCE_M:
            raise InputError(f"it goes beyond {MAX_DISTANCE_M:g} m")
        return x


def stated_scene(run: Run) -> StatedScene:
    """A measured run has it in its plan. An imported one has no plan, and holds it by itself."""
    table = run.stored("plan").get("scene") or run.stored("scene")
    return StatedScene.parse(table, f"the scene in {run.path}")
