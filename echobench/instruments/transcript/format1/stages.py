"""Stage controllers in format 1: Newport's ESP, PI's GCS 2 and GRBL."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from typing import Any, ClassVar

from echobench.instruments import esp, gcs
from echobench.instruments.device import Device
from echobench.instruments.errors import Glitch, InstrumentError, PositionInDoubt, Silence
from echobench.instruments.stage import Drive, Stage, StageStatus
from echobench.instruments.transcript.entries import Answer
from echobench.instruments.transcript.format1.reader import Exchange, Reader
from echobench.instruments.transcript.lines import Traffic


class StageReader(Reader):
    device: Stage
    halt: ClassVar[bytes]
    calls: ClassVar[Mapping[str, str]]
    """How the first message of each call begins."""

    def __init__(self, device: Device[Any], bench: Mapping[str, Any]) -> None:
        super().__init__(device, bench)
        self._identity = ""
        self._wanted = math.nan
        """The speed or acceleration that was set last."""
        axes = list(bench["axes"].values())
        self.channels = [each["channel"] for each in axes if each["controller"] == self.role]
        axes.sort(key=lambda axis: (axis["homing_order"], axis["controller"]))
        self._homed_together = [
            [axis["channel"] for axis in group]
            for role, group in groupby(axes, lambda axis: axis["controller"])
            if role == self.role
        ]

    def is_halt(self, step: Traffic) -> bool:
        return step.do == "write" and re.fullmatch(self.halt, step.data) is not None

    def begin(self, text: str) -> None:
        """Note the call that this message begins, unless it is part of one that has several."""
        name = next((name for name, start in self.calls.items() if re.match(start, text)), "")
        if name == "make_safe" or self.under_way not in ("connect", "make_safe", "home"):
            self.under_way = name

    def homed(self, channel: str) -> Iterator[Answer]:
        for channels in self._homed_together:
            if channels[-1] == channel:
                yield self.done({"channels": channels})

    def require_fit(self, channel: str, unit: str, low: float, high: float) -> None:
        drive = self.device.drives[self.device.channels.index(channel)]
        if unit != drive.unit:
            self.refuse(f"axis {channel} counts in {unit}, but the bench says {drive.unit}")
        if drive.low < low - 1e-6 or drive.high > high + 1e-6:
            self.refuse(
                f"the bench lets axis {channel} go from {drive.low:g} to {drive.high:g} "
                f"{unit}, but the controller only from {low:g} to {high:g}: check its origin"
            )

    def require_setting(self, name: str, reply: str) -> None:
        if abs(self.device.number(reply) - self._wanted) > 0.01 * self._wanted:
            self.refuse(f"{name} reads {reply} after it was set to {self._wanted:g}")

    def status(self, at_rest: list[str], positions: list[str]) -> Answer:
        places = dict(zip(self.channels, map(self.device.number, positions), strict=True))
        return self.done({}, StageStatus(not all(map(self.device.flag, at_rest)), places))


class EspReader(StageReader):
    halt = rb"(\dST[;\r])+"
    calls: ClassVar[Mapping[str, str]] = {
        "make_safe": r"(\dST;)+TB\?",
        "check": r"\dSN\?",
        "configure": r"\d(VA|AC|AG)",
        "referenced": r"\dMO\?\r\dJW\?",
        "home": r"\dJW0.0246;",
        "move": r"(\dPA[-.\d]+;)+TB\?",
        "status": r"(\dMD\?\r\dTP\r)+TB\?",
    }
    homed_mark = 0.0123
    position_faults = 3, 4, 5, 13, 20

    def read(self, exchange: Exchange) -> Iterator[Answer]:
        self.begin(text := exchange.text)
        if not self.under_way:
            return
        lines = exchange.lines()
        if text == "VE?":
            self._identity = lines[-1]
        elif text == "TB?":
            # Connecting and stopping both end by emptying the queue of errors.
            if self._error(lines[-1])[0] == 0:
                yield self.connected(self._identity) if self.under_way == "connect" else self.done()
        elif text.endswith("TB?") and self.under_way != "make_safe":
            self._raise_error(lines.pop())
            if self.under_way == "status":
                yield self.status(lines[::2], lines[1::2])
            elif self.under_way == "move":
                targets = re.findall(r"(\d)PA([^;]+)", text)
                yield self.done({channel: float(value) for channel, value in targets})
            elif text[1:] == f"JW{self.homed_mark};TB?":
                yield from self.homed(text[0])
            elif self.under_way == "configure":
                self._wanted = float(text[3:].partition(";")[0])
        elif self.under_way == "referenced":
            powered = self.device.flag(lines[0])
            marked = powered and abs(self.device.number(lines[1]) - self.homed_mark) < 5e-5
            yield self.done({"channel": text[0]}, marked)
        elif self.under_way == "check":
            code, low, high = map(self.device.number, lines)
            self.require_fit(text[0], esp.UNITS.get(int(code), f"unit {code:g}"), low, high)
        elif self.under_way == "configure":
            self.require_setting(text[:3], lines[0])

    def _error(self, reply: str) -> tuple[int, str]:
        error = re.fullmatch(r"(\d{1,4}), *-?\d+, *(.*)", reply)
        if not error:
            raise self.device.garbled(reply)
        return int(error[1]), error[2].lower()

    def _raise_error(self, reply: str) -> None:
        code, words = self._error(reply)
        axis, fault = divmod(code, 100)
        if code:
            kind = PositionInDoubt if axis and fault in self.position_faults else InstrumentError
            raise kind(self.role, f"{f'axis {axis}: ' if axis else ''}{words} (error {code})")


class GcsReader(StageReader):
    halt = b"\x18"
    calls: ClassVar[Mapping[str, str]] = {
        "make_safe": r"\x18ERR\?",
        "check": r"TMN\?|PUN\?|SPA\? \w+ 0x07000601",
        "configure": r"VEL|ACC|DEC",
        "referenced": r"FRF\? \w+\nSVO\?",
        "home": r"SVO \w+ 1\nERR\?",
        "move": r"MOV .*\nERR\?",
        "status": r"ONT\? .*\nPOS\?",
    }
    position_faults: ClassVar[Mapping[int, str]] = {
        5: "an axis is not referenced, or its servo is off",
        45: "referencing failed",
        216: "an axis is on a limit switch",
        -1024: "motion error: an axis did not follow",
    }
    refusals: ClassVar[Mapping[int, str]] = {
        7: "the position is outside the travel",
        8: "the speed is out of range",
        15: "no such axis",
    }
    unknown_command, stopped_on_request = 2, 10
    _travel = -math.inf, math.inf

    def read(self, exchange: Exchange) -> Iterator[Answer]:
        self.begin(text := exchange.text)
        if not self.under_way:
            return
        lines, words = exchange.lines(), text.partition("\n")[0].split()
        if text == "*IDN?":
            self._identity = lines[-1]
        elif self.under_way == "connect":
            _, version = map(self.device.number, lines)
            if int(version) != 2:
                self.refuse(f"speaks GCS {int(version)}; this driver needs GCS 2")
            yield self.connected(self._identity)
        elif self.under_way == "make_safe":
            yield self.done()
        # A controller that lacks PUN? is asked for a parameter next.
        elif (words[0], lines) != ("PUN?", [str(self.unknown_command)]):
            yield from self._answered(words, self._values(text, lines))

    def _answered(self, words: list[str], values: list[str]) -> Iterator[Answer]:
        if self.under_way == "status":
            yield self.status(values[: len(self.channels)], values[len(self.channels) :])
        elif self.under_way == "move":
            yield self.done(dict(zip(words[1::2], map(float, words[2::2]), strict=True)))
        elif self.under_way == "referenced":
            yield self.done({"channel": words[1]}, all(map(self.device.flag, values)))
        elif words[0] == "FRF?" and all(map(self.device.flag, values)):
            yield from self.homed(words[1])
        elif words[0] == "TMN?":
            low, high = map(self.device.number, values)
            self._travel = low, high
        elif self.under_way == "check":
            if not values:
                raise self.device.refusal(f"does not say what axis {words[1]} counts in")
            unit = values[0].lower()
            self.require_fit(words[1], gcs.UNITS.get(unit, unit), *self._travel)
        elif words[0] in ("VEL", "ACC", "DEC"):
            self._wanted = float(words[2])
        elif self.under_way == "configure":
            self.require_setting(f"{words[0][:3]} {words[1]}", values[0])

    def _values(self, text: str, lines: list[str]) -> list[str]:
        """Of the `channel=value` lines. The last line is the error code, unless it was garbled."""
        *values, last = lines
        code = int(self.device.number(last))
        if code in self.position_faults:
            raise PositionInDoubt(self.role, f"{self.position_faults[code]} (error {code})")
        if code not in (0, self.stopped_on_request):
            raise self.device.refusal(f"{self.refusals.get(code, 'refused')} (error {code})")
        asked = [line.split() for line in text.splitlines()[:-1]]
        channels = [channel for name, *each in asked if name.endswith("?") for channel in each]
        if len(values) < len(channels) and not text.startswith("SPA?"):
            raise self.device.garbled(last)
        return [line.partition("=")[2].strip() for line in values]


class GrblReader(StageReader):
    halt = b"\x85"
    calls: ClassVar[Mapping[str, str]] = {
        "make_safe": r"[\x85\x18]\?",
        "check": r"\$\$",
        "home": r"\$H",
        "move": r"\$J=G21G90G53",
        "status": r"\?",
    }
    _resetting = False

    def read(self, exchange: Exchange) -> Iterator[Answer | tuple[Answer, ...]]:
        text = exchange.sent.decode("latin-1")
        self.begin(text)
        if self.under_way in ("connect", "make_safe"):
            yield from self._get_in_step(exchange)
        elif self.under_way == "home":
            # Nothing is answered until homing ends.
            lines = [self._checked(each.decode("latin-1").strip()) for each in exchange.replies]
            if "ok" in lines:
                yield from self.homed(self._homed_together[0][-1])
            elif not isinstance(exchange.failure, Silence):
                exchange.require_whole()
        elif self.under_way:
            last = self._checked(exchange.lines()[-1])
            if self.under_way == "status":
                yield self._report(last)
            elif self.under_way == "move":
                targets = re.findall(r"([XYZ])([-.\d]+)", text)
                yield self.done({channel: float(value) for channel, value in targets})
            elif self.under_way == "check":
                self._check_settings(exchange.lines())

    def _check_settings(self, lines: list[str]) -> None:
        listed = re.findall(r"^\$(\d{1,3})=(\S+)$", "\n".join(lines), re.MULTILINE)
        settings = {int(number): self.device.number(value) for number, value in listed}

        def require(number: int, fits: Callable[[float], bool], advice: str) -> None:
            if number not in settings:
                raise Glitch(self.role, f"${number} is missing from the list of settings")
            if not fits(settings[number]):
                self.refuse(f"${number} is {settings[number]:g}: {advice}")

        def check_axis(drive: Drive) -> None:
            unit = "deg" if drive.unit == "deg" else "mm"
            self.require_fit(drive.channel, unit, -math.inf, math.inf)
            if drive.vertical:
                require(1, lambda delay: delay >= 255, "the vertical axis would drop; set $1=255")
            axis, feed = "XYZ".index(drive.channel), drive.speed * 60 * 0.999
            require(110 + axis, lambda rate: rate >= feed, "slower than the bench's speed")
            limit = drive.acceleration * 1.001
            require(120 + axis, lambda value: value <= limit, "over the bench's acceleration")

        require(13, lambda inches: inches == 0, "it counts in inches; set $13=0")
        require(10, lambda mask: mask % 2 == 1, "set $10=1 to report machine positions")
        require(22, bool, "without homing a reset goes unnoticed; set $22=1")
        for drive in self.device.drives:
            check_axis(drive)

    def _get_in_step(self, exchange: Exchange) -> Iterator[Answer]:
        """A controller that is silent gets a reset, and one more question."""
        if exchange.sent.endswith(b"?") or exchange.sent.endswith(b"$I\n"):
            was_reset, self._resetting = self._resetting, False
            if isinstance(exchange.failure, Silence) and not was_reset:
                return
        lines = exchange.lines()
        self._resetting = exchange.sent == b"\x18"
        if self._resetting:
            return
        if lines[-1].startswith("error:"):
            raise Glitch(self.role, "the controller is still busy")
        if self.under_way == "make_safe":
            yield self.done()
        else:
            (version,) = [line for line in lines if line.startswith("[VER:")][:1]
            yield self.connected("Grbl " + version.removeprefix("[VER:").strip("]:"))

    def _report(self, line: str) -> tuple[Answer, Answer]:
        """It answers whichever of two calls asked for it."""
        report = re.fullmatch(r"<(\w+)[:\d]*\|MPos:([^,|]+),([^,|]+),([^,|>]+)[^<>]*>", line)
        if not report:
            raise self.device.garbled(line)
        state, *positions = report.groups()
        places = dict(zip("XYZ", map(self.device.number, positions), strict=True))
        status = StageStatus(state != "Idle", {each: places[each] for each in self.channels})
        doubt = None
        if state not in ("Idle", "Jog", "Run"):
            doubt = PositionInDoubt(self.role, f"the controller is in its {state} state")
        return Answer("referenced", None, state != "Alarm"), self.done({}, status, fault=doubt)

    def _checked(self, line: str) -> str:
        if line.startswith("Grbl"):
            raise PositionInDoubt(self.role, "the controller was reset")
        if line.startswith("ALARM") or line in ("error:8", "error:9"):
            raise PositionInDoubt(self.role, f"the controller is locked ({line})")
        if line.startswith("error:"):
            raise self.device.refusal(f"refused a command ({line})")
        return line
