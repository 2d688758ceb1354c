"""Physik Instrumente controllers that speak GCS 2.0: a servo, a stepper and a piezo motor."""

import re
from collections.abc import Callable
from typing import NamedTuple

from echobench.simulators.lab import Lab
from echobench.simulators.motion import Axis
from echobench.simulators.settings import Table
from echobench.simulators.stage import Controller, finite_number
from echobench.simulators.wire import RefusedError

SYNTAX, UNKNOWN_COMMAND, NOT_READY, OUT_OF_TRAVEL, TOO_FAST, STOPPED = 1, 2, 5, 7, 8, 10
BAD_AXIS, OUT_OF_RANGE, DOUBLE_AXIS, PARAMETER_COUNT = 15, 17, 22, 24
NO_REFERENCE_SWITCH, NO_LIMIT_SWITCH, REFERENCING_OFF, UNKNOWN_PARAMETER = 31, 32, 50, 54
ON_LIMIT_SWITCH, MOTION_ERROR = 216, -1024
UNIT_PARAMETER = 0x07000601

_UNIT_NAMES = {"mm": "mm", "um": "µm", "in": "in", "deg": "deg"}
_RAMPS = {"VEL": "speed", "ACC": "acceleration", "DEC": "deceleration"}
_OTHER_COMMANDS = "#5 #7 #24 *IDN? CSV? EAX ERR? FNL FPL FRF HLP? HLT MOV MVR RON SAI? SPA? STP SVO"


class Product(NamedTuple):
    name: str
    lacks: tuple[str, ...]
    is_stepper: bool = False


_PRODUCTS = {
    "C-884": Product("C-884.4DC", lacks=("EAX", "EAX?")),
    "C-663": Product("C-663.12", lacks=("EAX", "EAX?"), is_stepper=True),
    "E-873": Product("E-873.3QTU", lacks=("VEL", "VEL?", "ACC", "ACC?", "DEC", "DEC?", "PUN?")),
}


class Gcs(Controller):
    terminator = re.compile(rb"[\n\x05\x07\x18]")
    faults = (*Controller.faults, "unsettled")
    models = tuple(_PRODUCTS)
    breakable = ("unit-name", "missing-command", "refused-query", "latest-error", "refused-whole")

    def __init__(self, role: str, lab: Lab, table: Table) -> None:
        super().__init__(role, lab, table)
        self._error = self._earlier_error = 0
        self._line = b""
        self._product = _PRODUCTS[self.model]
        self._switch_on(enabled=lab.simulation.referenced)
        self._queries: dict[str, Callable[[Axis], object]] = {
            "POS?": lambda axis: axis.reading(lab.now()),
            "MOV?": lambda axis: axis.target + axis.offset,
            "ONT?": self._on_target,
            "FRF?": self._referenced,
            "SVO?": lambda axis: int(axis.powered),
            "VEL?": lambda axis: axis.speed,
            "ACC?": lambda axis: axis.acceleration,
            "DEC?": lambda axis: axis.deceleration,
            "TMN?": lambda axis: axis.soft_limits[0],
            "TMX?": lambda axis: axis.soft_limits[1],
            "PUN?": lambda axis: _UNIT_NAMES[axis.unit] + "." * ("unit-name" in self.broken),
            "CST?": lambda axis: "SIMULATED",
            "TRS?": lambda axis: int(self.setup.switches == "reference"),
            "LIM?": lambda axis: int(self.setup.switches != "none"),
            "RON?": lambda axis: int(self._flags["RON"][axis]),
            "EAX?": lambda axis: int(self._flags["EAX"][axis]),
        }

    def _switch_on(self, *, enabled: bool) -> None:
        self._flags = {
            "RON": dict.fromkeys(self.axes.values(), True),
            "EAX": dict.fromkeys(self.axes.values(), enabled or "EAX" in self._product.lacks),
        }
        if self.setup.switches == "none":  # an absolute encoder
            for axis in self.axes.values():
                axis.referenced, axis.offset = True, 0.0

    def reboot(self) -> None:
        super().reboot()
        self._error, self._line = 0, b""
        self._switch_on(enabled=False)

    def tripped(self, axis: Axis, cause: str, time: float) -> None:
        self._error = MOTION_ERROR if cause == "stall" else ON_LIMIT_SWITCH
        if cause == "stall":
            self.release(axis, time, cause)
            self._stop(list(self.axes.values()), time, dead=True)
        axis.target = axis.rest

    def answer(self, message: bytes) -> bytes:
        self._line += message[:-1]  # a single-byte command may come in the middle of a line
        words = [f"#{message[-1]}"]
        if message.endswith(b"\n"):
            words, self._line = self._line.decode("latin-1").upper().split(), b""
        try:
            lines = self._obey(words[0], words[1:]) if words else []
        except RefusedError as error:
            self._earlier_error = self._error if "latest-error" in self.broken else 0
            self._error = error.code
            lines = ["?"] if "refused-query" in self.broken and words[0].endswith("?") else []
        return (" \n".join(lines) + "\n").encode("cp1252") if lines else b""

    def _obey(self, name: str, words: list[str]) -> list[str]:
        now = self.lab.now()
        match name:
            case _ if name in self._product.lacks:
                raise RefusedError(UNKNOWN_COMMAND)
            case _ if name in self._queries:
                values = {axis: self._queries[name](axis) for axis in self._named(words)}
                return [
                    f"{axis.channel}={value:{'z.6f' if isinstance(value, float) else ''}}"
                    for axis, value in values.items()
                ]
            case "*IDN?":
                maker = "(c)2020 Physik Instrumente (PI) GmbH & Co. KG"
                return [f"{maker}, {self._product.name}, SIMULATED, 1.0"]
            case "SPA?":
                return self._parameters(words)
            case "CSV?":
                return ["2.0"]
            case "SAI?":
                return list(self.axes) or [""]
            case "HLP?":
                known = {*_OTHER_COMMANDS.split(), *_RAMPS, *self._queries}
                known -= set(self._product.lacks)
                return ["The following commands are valid:", *sorted(known), "end of help"]
            case "ERR?":
                error, self._error, self._earlier_error = self._error, self._earlier_error, 0
                return [str(error)]
            case "#5":
                self.lab.polled(self.end)
                moving = map(self.seems_moving, self.axes.values())
                return [f"{sum(flag << bit for bit, flag in enumerate(moving)):X}"]
            case "#7":
                self.lab.polled(max((a.end for a in self.axes.values() if a.homing), default=0))
                return ["\xb0" if self.homing else "\xb1"]
            case "#24" | "STP" | "HLT":
                self._stop(self._named(words), now, dead=name != "HLT")
                self._error = STOPPED
            case "FRF" | "FNL" | "FPL":
                self._reference(name, self._named(words), now)
            case "SVO":
                self._switch_servos(self._states(words), now)
            case "RON" | "EAX":
                self._flags[name] |= self._states(words)
            case "MOV" | "MVR":
                self._go(self._pairs(words), relative=name == "MVR")
            case _ if name in _RAMPS:
                if "refused-whole" in self.broken:
                    self._set_ramps(name, self._pairs(words[:2]))
                self._set_ramps(name, self._pairs(words))
            case _:
                raise RefusedError(SYNTAX if "missing-command" in self.broken else UNKNOWN_COMMAND)
        return []

    def _named(self, words: list[str]) -> list[Axis]:
        """The axes with these names, or all of them if there are none."""
        axes = {name.upper(): axis for name, axis in self.axes.items()}
        if not axes.keys() >= set(words):
            raise RefusedError(BAD_AXIS)
        if len(set(words)) < len(words):
            raise RefusedError(DOUBLE_AXIS)
        return [axes[word] for word in words or axes]

    def _pairs(self, words: list[str]) -> dict[Axis, float]:
        if not words or len(words) % 2:
            raise RefusedError(PARAMETER_COUNT)
        values = (finite_number(word, SYNTAX, SYNTAX) for word in words[1::2])
        return dict(zip(self._named(words[::2]), values, strict=True))

    def _states(self, words: list[str]) -> dict[Axis, bool]:
        states = self._pairs(words)
        if not set(states.values()) <= {0, 1}:
            raise RefusedError(OUT_OF_RANGE)
        return {axis: bool(state) for axis, state in states.items()}

    def _parameters(self, words: list[str]) -> list[str]:
        if len(words) != 2:
            raise RefusedError(PARAMETER_COUNT)
        (axis,) = self._named(words[:1])
        if words[1].lstrip("0X") not in (f"{UNIT_PARAMETER:X}", str(UNIT_PARAMETER)):
            raise RefusedError(UNKNOWN_PARAMETER)
        return [f"{axis.channel} {UNIT_PARAMETER:#x}={_UNIT_NAMES[axis.unit]}"]

    def _reference(self, command: str, axes: list[Axis], now: float) -> None:
        if command == "FRF" and self.setup.switches != "reference":
            raise RefusedError(NO_REFERENCE_SWITCH)
        if self.setup.switches == "none":
            raise RefusedError(NO_LIMIT_SWITCH)
        if not all(self._flags["RON"][axis] for axis in axes):
            raise RefusedError(REFERENCING_OFF)
        if not all(axis.powered for axis in axes):
            raise RefusedError(NOT_READY)
        for axis in axes:
            low, high = axis.soft_limits
            axis.home = {"FRF": 0.0, "FNL": low, "FPL": high}[command]
            self.home(axis, now)

    def _on_target(self, axis: Axis) -> int:
        self.lab.polled(axis.end)
        at_rest = axis.powered and not self.seems_moving(axis)
        return int(at_rest and not self.suffers("unsettled"))

    def _referenced(self, axis: Axis) -> int:
        if axis.homing:
            self.lab.polled(axis.end)
        return int(axis.referenced)

    def _stop(self, axes: list[Axis], time: float, *, dead: bool) -> None:
        for axis in axes:
            velocity = axis.at(time).velocity
            self.stop(axis, time, dead=dead)
            if dead and velocity and axis.referenced and self._product.is_stepper:
                self._lose_steps(axis, velocity, time)
            axis.target = axis.rest

    def _lose_steps(self, axis: Axis, velocity: float, time: float) -> None:
        """The steps end at once, and the load carries the rotor on."""
        overshoot = velocity * abs(velocity) / (2 * axis.top_acceleration)
        before = axis.coordinate(time)
        axis.jump(axis.rest + overshoot, time)
        axis.offset -= overshoot
        distance = abs(axis.coordinate(time) - before)
        self.lab.record("steps-lost", self.role, axis=axis.name, distance=distance)

    def _switch_servos(self, states: dict[Axis, bool], now: float) -> None:
        if any(state and not self._flags["EAX"][axis] for axis, state in states.items()):
            raise RefusedError(NOT_READY)
        for axis, state in states.items():
            if not state:
                self.release(axis, now, "command")
            elif not axis.powered:
                axis.powered, axis.target = True, axis.rest

    def _go(self, targets: dict[Axis, float], *, relative: bool) -> None:
        if relative:
            targets = {axis: step + (axis.target + axis.offset) for axis, step in targets.items()}
        for axis, target in targets.items():
            if not (axis.powered and axis.referenced):
                raise RefusedError(NOT_READY)
            if not axis.soft_limits[0] <= target <= axis.soft_limits[1]:
                raise RefusedError(OUT_OF_TRAVEL)
        self.move(targets, self.lab.now())

    def _set_ramps(self, name: str, values: dict[Axis, float]) -> None:
        for axis, value in values.items():
            if not 0 < value <= (axis.top_speed if name == "VEL" else axis.top_acceleration):
                raise RefusedError(TOO_FAST if name == "VEL" else OUT_OF_RANGE)
        for axis, value in values.items():
            setattr(axis, _RAMPS[name], value)
