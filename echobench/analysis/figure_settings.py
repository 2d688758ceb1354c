"""How a figure is drawn."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from echobench.errors import InputError
from echobench.model import Length, Level, Model
from echobench.process.sar.settings import Extent


def flipped_axes(given: Any) -> str:
    """Such as "yz" for "z, y" or ["y", "z"], and "" for "none"."""
    text = re.sub(r"none|[\s,]", "", "".join(map(str, given)).lower())
    if set(text) - set("xyz"):
        raise InputError(f"name the axes to flip, such as z or yz, or none; not {given!r}")
    return "".join(sorted(set(text)))


class Slice(Model):
    """A plane of an image. Write it as "z = 3 mm", or for one of constant x as "100 mm"."""

    axis: Literal["x", "y", "z"] = "x"
    """The axis that the plane is at right angles to."""
    at: Length
    """Its place along that axis."""

    @model_validator(mode="wrap")
    @classmethod
    def _from_text(cls, given: Any, parse: Any) -> Any:
        if isinstance(given, str) and "=" in given:
            return parse(dict(zip(("axis", "at"), given.split("=", 1), strict=True)))
        return parse(given if isinstance(given, dict | cls) else {"at": given})


class FigureSettings(Model):
    """How a figure for a paper is drawn."""

    width: Length = Field(0.085, ge=0.03, le=1)
    """Of the whole figure, as it will be printed. For data before focusing, 160 mm by default."""
    dynamic_range: Level = Field(35.0, gt=0, le=200)
    """How far below the brightest pixel the colours reach. Before focusing, 60 dB by default."""
    titles: tuple[str, ...] = ()
    """One for each panel."""
    slices: tuple[Slice, ...] = ()
    """A panel for each of these planes, in place of the projection."""
    view: Literal["front", "top", "side"] = "front"
    """Project along x, z or y."""
    show: tuple[Literal["level", "phase", "delay", "range"], ...] = ()
    """Which quantities of the data before focusing get a panel."""
    scale: Literal["common", "panel"] = "common"
    """Whether the brightest pixel of all panels sets the colours, or each panel's own."""
    linear: bool = False
    """Show amplitudes in place of decibels."""
    absolute: bool | None = None
    """Show levels as they are, not over the peak. By default, only for data before focusing."""
    x: Extent | None = None
    """Crop to this stretch of x, or of range. A projection takes in only that."""
    y: Extent | None = None
    """Crop to this stretch of y."""
    z: Extent | None = None
    """Crop to this stretch of z."""
    flip: Annotated[str, BeforeValidator(flipped_axes)] | None = None
    """The axes that run the other way, such as "z" or "yz". By default, as `image` was told."""
    columns: int | None = Field(None, ge=1)
    """How many panels stand in a row."""
    colours: str = "inferno"
    """The name of a Matplotlib colour map."""
    font_size: float = Field(8, ge=4, le=40)
    """In points."""
    dpi: int = Field(600, ge=50, le=1200)
