"""How a simulated Marlin was built, and the state in which the last user left it."""

from typing import Literal

from pydantic import PositiveFloat

from echobench.model import Model

Triple = tuple[float, float, float]


class Build(Model):
    """The keys of `[simulation.instruments.ROLE]`. Lists are for X, Y and Z, in mm and seconds."""

    steps_per_mm: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (80, 80, 400)
    top_speeds: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    """M203. Left out, they are Marlin's defaults, or the bench's speeds if those are higher."""
    size: Triple | None = None
    """The soft limits go from 0 to here. Left out, they fit the bench's travel."""
    homing_lift: float = 5.0
    """How far G28 lifts Z before it homes X or Y."""
    advanced_ok: bool = False
    """Whether `ok` carries the line's number and the room in the queues."""
    core_xy: bool = False
    """Whether it counts steps as a CoreXY printer does."""
    levelling: Literal["absent", "off", "on"] = "absent"
    """Bed levelling, for a bed that slopes by 1 in 200."""
    levels_after_homing: bool = True
    """Whether G28 leaves bed levelling on, if the printer has it. Otherwise it leaves it off."""
    inches: bool = False
    """G20 was left on."""
    relative: bool = False
    """G91 was left on."""
    feed_percentage: PositiveFloat = 100
    """As M220 left it."""
    workspace_offset: Triple = (0, 0, 0)
    """As M206 left it."""
    auto_reports: bool = False
    """Whether it sends its temperatures and its position every second."""


def axis_words(values: dict[str, float], colon: str = "", decimals: int = 2) -> str:
    return " ".join(f"{name}{colon}{value:z.{decimals}f}" for name, value in values.items())


def capabilities(version: str, build: Build) -> list[str]:
    able = {
        "SERIAL_XON_XOFF": False,
        "EEPROM": False,
        "AUTOREPORT_POS": True,
        "AUTOREPORT_TEMP": True,
        "AUTOLEVEL": build.levelling != "absent",
        "EMERGENCY_PARSER": False,
        "THERMAL_PROTECTION": True,
    }
    name = (
        f"FIRMWARE_NAME:Marlin {version} (simulated) "
        "SOURCE_CODE_URL:github.com/MarlinFirmware/Marlin PROTOCOL_VERSION:1.0 "
        "MACHINE_TYPE:3D Printer EXTRUDER_COUNT:1"
    )
    return [name, *(f"Cap:{feature}:{int(has)}" for feature, has in able.items())]
