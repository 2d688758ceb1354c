"""Quantities as people type them ("325 GHz", "1mm"), read into SI floats.

Each kind of quantity has its own short list of units, so letter case carries no meaning:
"1 MM" is a millimetre and "10 mhz" ten megahertz.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from echobench.errors import InputError

MAX_LENGTH = 100
NUMBER = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?")
_QUANTITY = re.compile(rf"({NUMBER.pattern})\s*(.*)")
THOUSANDS_OR_DECIMAL = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_SPELLING = str.maketrans({"−": "-", "μ": "u", "°": "deg", "²": "^2"})


@dataclass(frozen=True, eq=False)
class Kind:
    """A kind of quantity: its units with their size in SI, and those it is shown in."""

    name: str
    units: Mapping[str, float]
    shown_in: tuple[str, ...]

    def size_of(self, unit: str) -> float | None:
        sizes = {name.casefold(): size for name, size in self.units.items()}
        return sizes.get(unit.strip().casefold().translate(_SPELLING))

    def parse(self, text: str) -> float:
        text = text.strip()
        if len(text) > MAX_LENGTH:
            raise InputError(f"{text[:20]!r}... is not {self.name}: over {MAX_LENGTH} characters")
        match = _QUANTITY.fullmatch(text.casefold().translate(_SPELLING))
        if not match:
            raise InputError(f'{text!r} is not {self.name}, such as "1 {self.shown_in[-1]}"')
        number, unit = match[1], match[2].replace(" ", "").replace("**", "^")
        if not unit:
            raise InputError(f'{text} has no unit: write "{number} {self.shown_in[-1]}", say')
        if THOUSANDS_OR_DECIMAL.fullmatch(number):
            raise InputError(f"the comma in {text!r} may mark thousands or decimals: use a point")
        if (size := self.size_of(unit)) is None:
            raise InputError(f"{text!r} is not {self.name}: use {', '.join(self.units)}")
        # Fifteen digits drop the binary dust of the product, so "0.3 mm" equals 0.0003.
        value = float(f"{float(number.replace(',', '.')) * size:.15g}")
        if not math.isfinite(value):
            raise InputError(f"{text!r} is too large")
        return value

    def format(self, value: float, digits: int = 14) -> str:
        fitting = [unit for unit in self.shown_in if abs(value) >= self.units[unit]]
        unit = fitting[-1] if fitting else self.shown_in[0]
        return f"{value / self.units[unit] + 0.0:.{digits}g} {unit}"


def _per(kind: Kind, name: str, suffix: str) -> Kind:
    units = {unit + suffix: size for unit, size in kind.units.items()}
    return Kind(name, units, tuple(unit + suffix for unit in kind.shown_in))


LENGTH = Kind(
    "a length", {"nm": 1e-9, "um": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1, "in": 0.0254}, ("mm",)
)
ANGLE = Kind("an angle", {"deg": math.pi / 180, "mrad": 1e-3, "rad": 1}, ("deg",))
DURATION = Kind(
    "a time",
    {"ps": 1e-12, "ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600},
    ("ns", "us", "ms", "s"),
)
FREQUENCY = Kind(
    "a frequency",
    {"Hz": 1, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9, "THz": 1e12, "S/s": 1, "kS/s": 1e3, "MS/s": 1e6},
    ("Hz", "kHz", "MHz", "GHz"),
)
POWER = Kind("a power level", {"dBm": 1}, ("dBm",))
LEVEL = Kind("a level", {"dB": 1}, ("dB",))
VOLTAGE = Kind("a voltage", {"uV": 1e-6, "mV": 1e-3, "V": 1}, ("mV", "V"))
TEMPERATURE = Kind("a temperature", {"degC": 1, "C": 1}, ("degC",))
"""In degrees Celsius, unlike the other kinds, because a unit here has no offset."""
HUMIDITY = Kind("a relative humidity", {"%": 1}, ("%",))
SPEED = _per(LENGTH, "a speed", "/s")
ACCELERATION = _per(LENGTH, "an acceleration", "/s^2")
ANGULAR_SPEED = _per(ANGLE, "an angular speed", "/s")
ANGULAR_ACCELERATION = _per(ANGLE, "an angular acceleration", "/s^2")


def describe_figure(key: str, value: float) -> tuple[str, str]:
    """The name and the value, for people, of a figure whose key ends in its unit."""
    name, _, unit = key.rpartition("_")
    if not name:
        return key, f"{value:,g}"
    kind = {"m": LENGTH, "s": DURATION, "hz": FREQUENCY}.get(unit)
    unit = {"db": "dB"}.get(unit, unit)
    return name.replace("_", " "), kind.format(value, 4) if kind else f"{value:.3g} {unit}"
