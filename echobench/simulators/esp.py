"""A Newport ESP300 motion controller."""

import re
from collections import deque
from time import monotonic, sleep

from echobench.simulators.lab import Lab
from echobench.simulators.motion import Axis
from echobench.simulators.settings import Table
from echobench.simulators.stage import Controller, finite_number
from echobench.simulators.wire import RefusedError

HOMED_JOG_SPEED = 0.0123
"""What echobench leaves in the volatile JW setting of an axis that it has homed."""
MAX_LINE = 80

_COMMAND = re.compile(r"(\d*)([A-Z]{2})(.*)")
_UNIT_CODES = {"mm": 2, "um": 3, "in": 4, "deg": 7}
_RAMPS = {"VA": "speed", "AC": "acceleration", "AG": "deceleration"}
_AXIS_COMMANDS = "AC AG AU DH DP ID JH JW MD MF MO OH OL OM OR PA PR SL SN SR ST TP TV VA VU WS"
_ERRORS = {
    0: "NO ERROR DETECTED",
    6: "COMMAND DOES NOT EXIST",
    7: "PARAMETER OUT OF RANGE",
    9: "AXIS NUMBER OUT OF RANGE",
    24: "COMMAND SYNTAX ERROR",
    37: "AXIS NUMBER MISSING",
    38: "COMMAND PARAMETER MISSING",
}
_AXIS_ERRORS = {
    1: "PARAMETER OUT OF RANGE",
    3: "FOLLOWING ERROR THRESHOLD EXCEEDED",
    4: "POSITIVE HARDWARE LIMIT DETECTED",
    5: "NEGATIVE HARDWARE LIMIT DETECTED",
    6: "POSITIVE SOFTWARE LIMIT DETECTED",
    7: "NEGATIVE SOFTWARE LIMIT DETECTED",
    8: "MOTOR / STAGE NOT CONNECTED",
    10: "MAXIMUM VELOCITY EXCEEDED",
    11: "MAXIMUM ACCELERATION EXCEEDED",
    13: "MOTOR NOT ENABLED",
    20: "HOMING ABORTED",
    30: "COMMAND NOT ALLOWED DURING HOMING",
}


def _code(axis: Axis, error: int) -> int:
    return 100 * int(axis.channel) + error


def _number(text: str) -> float:
    return finite_number(text, if_garbled=24 if text else 38, if_infinite=7)


class Esp(Controller):
    terminator = re.compile(rb"\r")
    channels = ("1", "2", "3")
    models = ("ESP300",)
    breakable = ("line-length", "mark-is-forgotten")

    def __init__(self, role: str, lab: Lab, table: Table) -> None:
        super().__init__(role, lab, table)
        self._errors: deque[tuple[int, float]] = deque(maxlen=10)
        self._stored = self._defaults()
        self._silent_until = 0.0
        for axis in self.axes.values():
            if axis.referenced:
                self._stored[axis]["JW"] = HOMED_JOG_SPEED

    def _defaults(self) -> dict[Axis, dict[str, float]]:
        return {
            axis: {
                **{"JW": axis.small, "JH": 10 * axis.small, "OL": axis.small, "OM": 1},
                **{"OH": 20 * axis.small, "SL": axis.soft_limits[0], "SR": axis.soft_limits[1]},
            }
            for axis in self.axes.values()
        }

    def reboot(self) -> None:
        super().reboot()
        self._errors.clear()
        if "mark-is-forgotten" not in self.broken:
            self._stored = self._defaults()

    def tripped(self, axis: Axis, cause: str, time: float) -> None:
        if cause == "stall":
            self._errors.append((_code(axis, 3), time))
            self.release(axis, time, cause)
        else:
            self._errors.append((_code(axis, 4 if axis.target > axis.rest else 5), time))
            self._silent_until = monotonic() + self.setup.silence_after_limit

    def answer(self, message: bytes) -> bytes:
        if self._silent_until > monotonic():  # what it is sent waits in its input buffer
            self.lab.lock.release()
            try:
                sleep(max(0.0, self._silent_until - monotonic()))
            finally:
                self.lab.lock.acquire()
        line = message.decode("latin-1").strip()
        if len(line) > MAX_LINE or ("line-length" in self.broken and len(message) > 64):
            self._errors.append((24, self.lab.now()))
            return b""
        replies = ""
        for command in filter(None, line.upper().replace(" ", "").split(";")):
            try:
                if (reply := self._obey(command)) is not None:
                    replies += f"{reply}\r\n"
            except RefusedError as error:
                self._errors.append((error.code, self.lab.now()))
        return replies.encode()

    def _obey(self, command: str) -> str | int | None:
        if not (match := _COMMAND.fullmatch(command)):
            raise RefusedError(6)
        number, name, value = match.groups()
        if name not in _AXIS_COMMANDS.split() or (name == "ST" and not number):
            return self._general(name)
        if not number:
            raise RefusedError(37)
        if (channel := number.lstrip("0")) not in self.channels:
            raise RefusedError(9)
        if channel not in self.axes:
            raise RefusedError(100 * int(channel) + 8)
        if value == "?" or name in ("TP", "TV", "DP", "MD", "ID"):
            return self._query(self.axes[channel], name)
        self._act(self.axes[channel], name, value)
        return None

    def _general(self, name: str) -> str | int | None:
        now = self.lab.now()
        match name:
            case "VE":
                return "ESP300 Version 3.08 09/09/02"
            case "TE" | "TB":
                code, time = self._errors.popleft() if self._errors else (0, now)
                text = _ERRORS[code] if code < 100 else _AXIS_ERRORS[code % 100]
                ticks = int((time - self.lab.started) / 400e-6)
                return code if name == "TE" else f"{code}, {ticks}, {text}"
            case "ST":
                for axis in self.axes.values():
                    self._act(axis, "ST", "")
            case "AB":
                for axis in self.axes.values():
                    self.release(axis, now, "command")
            case _:
                raise RefusedError(6)
        return None

    def _query(self, axis: Axis, name: str) -> str | int:
        match name:
            case "MD":
                self.lab.polled(axis.end)
                return int(not self.seems_moving(axis))
            case "MO" | "MF":
                return int(axis.powered)
            case "SN":
                return _UNIT_CODES[axis.unit]
            case "ID":
                return f"SIMULATED, SN{axis.channel}"
            case "JW":
                return f"{self._stored[axis][name]:.{self.setup.jog_speed_decimals}f}"
            case "TP":
                value = axis.reading(self.lab.now())
            case "TV":
                value = axis.at(self.lab.now()).velocity
            case "DP" | "PA":
                value = axis.target + axis.offset
            case "VU":
                value = axis.top_speed
            case "AU":
                value = axis.top_acceleration
            case _ if name in _RAMPS:
                value = getattr(axis, _RAMPS[name])
            case _ if name in self._stored[axis]:
                value = self._stored[axis][name]
            case _:
                raise RefusedError(24)
        return f"{value:z.5f}"

    def _act(self, axis: Axis, name: str, value: str) -> None:
        now = self.lab.now()
        match name:
            case "PA":
                self._go(axis, _number(value))
            case "PR":
                self._go(axis, axis.rest + axis.offset + _number(value))
            case "MO":
                axis.powered = True
            case "MF":
                self.release(axis, now, "command")
            case "ST":
                if axis.homing:
                    self._errors.append((_code(axis, 20), now))
                self.stop(axis, now)
            case "OR":
                if _number(value or "1") not in range(7):
                    raise RefusedError(_code(axis, 1))
                if not axis.powered:
                    raise RefusedError(_code(axis, 20))
                self.home(axis, now)
            case "DH":
                axis.offset = _number(value or "0") - axis.at(now).position
            case "WS":
                delay = _number(value or "0") / 1000
                self.lab.wait(lambda: max(axis.end, now) + delay)
            case _:
                self._set(axis, name, _number(value))

    def _set(self, axis: Axis, name: str, value: float) -> None:
        if name in _RAMPS:
            top, too_much = (axis.top_speed, 10) if name == "VA" else (axis.top_acceleration, 11)
            if not 0 < value <= top:
                raise RefusedError(_code(axis, too_much if value > 0 else 1))
            setattr(axis, _RAMPS[name], value)
        elif name in self._stored[axis]:
            self._stored[axis][name] = value
        elif name != "SN" or value != _UNIT_CODES[axis.unit]:
            raise RefusedError(_code(axis, 1))

    def _go(self, axis: Axis, target: float) -> None:
        stored = self._stored[axis]
        if axis.homing:
            raise RefusedError(_code(axis, 30))
        if not axis.powered:
            raise RefusedError(_code(axis, 13))
        if not stored["SL"] <= target <= stored["SR"]:
            raise RefusedError(_code(axis, 6 if target > stored["SR"] else 7))
        self.move({axis: target}, self.lab.now())
