"""A bench: which instruments at which addresses, and what they may be asked to do."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationInfo, model_validator

from echobench import model, units
from echobench.errors import InputError
from echobench.instruments.device import DeviceSettings, find_driver
from echobench.instruments.stage import WOULD_FALL, Drive, Stage
from echobench.model import Angle, Length, Model, leaves

AXES = ("x", "y", "z", "rotation")
"""The columns of a pose: range, azimuth and elevation in metres, and rotation in radians."""
FREE_AXIS_KEYS = "travel", "speed", "acceleration", "tolerance", "homing_order", "held_by"
"""They say how an axis may move and not where a point lies, so they may change before resuming."""


class Axis(Model):
    """The controller reads `origin + direction * coordinate`."""

    kind: ClassVar[units.Kind]

    controller: Annotated[str, BeforeValidator(lambda role: str(role).lower())]
    """The role of the stage controller under [instruments]."""
    channel: Annotated[str, BeforeValidator(lambda channel: str(channel).upper())]
    """The controller's number or letter for this axis."""
    direction: Literal[1, -1]
    """1 if the controller counts up as the bench's coordinate grows, else -1."""
    homing_order: int = Field(ge=1, strict=True)
    """Lower numbers home first."""
    unit: str
    origin: float
    travel: tuple[float, float]
    speed: float
    acceleration: float
    tolerance: float

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.travel[0] >= self.travel[1]:
            raise InputError("travel must go from the lower end to the higher")
        return self

    def to_controller(self, coordinate: float) -> float:
        return (self.origin + self.direction * coordinate) / self.kind.units[self.unit]

    def from_controller(self, reading: float) -> float:
        return (reading * self.kind.units[self.unit] - self.origin) * self.direction

    def drive(self) -> Drive:
        size = self.kind.units[self.unit]
        low, high = sorted(map(self.to_controller, self.travel))
        speed, acceleration = self.speed / size, self.acceleration / size
        return Drive(self.channel, self.unit, low, high, speed, acceleration)


class LinearAxis(Axis):
    kind = units.LENGTH

    unit: Literal["mm", "um", "in"] = "mm"
    """What the controller counts in. A controller that is set otherwise is refused."""
    origin: Length
    """The controller's reading where the bench's coordinate is zero."""
    travel: tuple[Length, Length]
    """The lowest and highest bench coordinate allowed."""
    speed: model.Speed = Field(gt=0)
    """Set and read back before the first move, as the acceleration is."""
    acceleration: model.Acceleration = Field(gt=0)
    tolerance: Length = Field(10e-6, gt=0)
    """How far the read-back may be from the target."""


class VerticalAxis(LinearAxis):
    held_by: Literal["brake", "self-locking screw", "self-locking drive"] | None = None
    """What keeps the axis from falling when its motor has no power. A real bench must say."""

    def drive(self) -> Drive:
        return replace(super().drive(), vertical=True, held=self.held_by is not None)


class RotaryAxis(Axis):
    kind = units.ANGLE

    unit: Literal["deg"] = "deg"
    origin: Angle
    """The controller's reading where the bench's angle is zero."""
    travel: tuple[Angle, Angle]
    """The lowest and highest bench angle allowed."""
    speed: model.AngularSpeed = Field(gt=0)
    """Set and read back before the first move, as the acceleration is."""
    acceleration: model.AngularAcceleration = Field(gt=0)
    tolerance: Angle = Field(units.ANGLE.parse("0.02 deg"), gt=0)
    """How far the read-back may be from the target."""


class Axes(Model):
    x: LinearAxis | None = None
    y: LinearAxis | None = None
    z: VerticalAxis | None = None
    """Vertical."""
    rotation: RotaryAxis | None = None

    @property
    def present(self) -> dict[str, Axis]:
        return {name: axis for name in AXES if (axis := getattr(self, name))}


class Region(Model):
    """A box, ends included. It reaches without end along an axis that it leaves out."""

    x: tuple[Length, Length] | None = None
    y: tuple[Length, Length] | None = None
    z: tuple[Length, Length] | None = None
    rotation: tuple[Angle, Angle] | None = None

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if not any(getattr(self, name) for name in AXES):
            raise InputError(f"give the ends along at least one of {', '.join(AXES)}")
        return self

    @property
    def corners(self) -> tuple[list[float], list[float]]:
        ends = [getattr(self, name) or (-float("inf"), float("inf")) for name in AXES]
        return [min(pair) - 1e-9 for pair in ends], [max(pair) + 1e-9 for pair in ends]


def _settings_of_its_driver(table: Any, info: ValidationInfo) -> Any:
    if isinstance(table, dict) and isinstance(name := table.get("driver"), str):
        table = {**table, "driver": name.lower()}
        return find_driver(name).Settings.model_validate(table, context=info.context)
    return table


Role = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]{0,31}$")]
Instrument = Annotated[SerializeAsAny[DeviceSettings], BeforeValidator(_settings_of_its_driver)]


class Bench(Model):
    """The instruments, axes and limits of one set-up, as a bench file gives them."""

    name: str = ""
    """Shown in the window and kept in each run."""
    instruments: dict[Role, Instrument] = Field(min_length=1)
    """One table for each instrument, under its role, such as vna or stage."""
    axes: Axes = Axes()
    stages_carry: Literal["antenna", "scene"] = "antenna"
    """Whether the axes move the antenna or sensor past the scene, or the scene past it."""
    keep_out: tuple[Region, ...] = Field((), max_length=100)
    """Boxes, in bench coordinates, that no move may touch."""
    simulation: dict[str, Any] | None = None
    """With this table the instruments are simulated. Only a logged sensor's address is used."""

    @model_validator(mode="after")
    def _wired_up(self) -> Self:
        if self.simulation is None:
            for role, settings in self.instruments.items():
                if not settings.address:
                    raise InputError(f"instruments.{role}: address is missing")
        seen: dict[tuple[str, str], str] = {}
        homing_orders: dict[str, int] = {}
        for name, axis in self.axes.present.items():
            settings_ = self.instruments.get(axis.controller)
            driver = settings_ and find_driver(settings_.driver)
            if not (driver and issubclass(driver, Stage)):
                raise InputError(
                    f"axes.{name}: {axis.controller!r} is not a stage in [instruments]"
                )
            if not re.fullmatch(driver.channel_pattern, axis.channel):
                raise InputError(f"axes.{name}: channel must match {driver.channel_pattern}")
            if (other := seen.setdefault((axis.controller, axis.channel), name)) != name:
                raise InputError(f"axes {other} and {name} have the same channel")
            first_order = homing_orders.setdefault(axis.controller, axis.homing_order)
            if driver.homes_all_at_once and axis.homing_order != first_order:
                raise InputError(
                    f"axes.{name}: {axis.controller} homes all its axes in its firmware's order, "
                    "so give them one homing_order"
                )
        for role, settings in self.instruments.items():
            if issubclass(find_driver(settings.driver), Stage) and role not in homing_orders:
                raise InputError(f"instruments.{role}: no axis under [axes] uses this controller")
        for region in self.keep_out:
            for name in AXES:
                if getattr(region, name) and name not in self.axes.present:
                    raise InputError(f"keep_out: the bench has no {name} axis")
        return self

    def require_held(self) -> None:
        """Refuse real stages with a vertical axis that could fall.

        This is no rule of the model, because runs that were stored without the key must open.
        """
        if self.simulation is None and self.axes.z and not self.axes.z.held_by:
            raise InputError(WOULD_FALL)

    def require_same(self, other: Self, whose: str) -> None:
        """Refuse a bench that differs in a setting that a measurement depends on."""
        if changes := differences(self._settings(), other._settings()):
            raise InputError(f"the bench differs from the {whose}: {'; '.join(changes)}")

    def _settings(self) -> dict[str, Any]:
        free = ["name", "keep_out"]
        free += [f"axes.{name}.{key}" for name in AXES for key in FREE_AXIS_KEYS]
        for role, settings in self.instruments.items():
            free += [f"instruments.{role}.{key}" for key in settings.link_keys]
        table = self.to_table() | {"simulation": self.simulation is not None}
        within = tuple(f"{key}." for key in free)
        return {key: value for key, value in leaves(table) if not f"{key}.".startswith(within)}


def differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    old, new = dict(leaves(before)), dict(leaves(now))
    return [
        f"{key} was {old.get(key, 'not given')} and is now {new.get(key, 'not given')}"
        for key in old | new
        if old.get(key) != new.get(key)
    ]
