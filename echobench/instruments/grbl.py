"""GRBL 1.1 controllers, in machine coordinates.

Moves are jogs, because a jog can be cancelled without the reset that a G-code move needs.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from echobench.instruments.device import MAX_STRAY_LINES
from echobench.instruments.errors import Glitch, InstrumentError, PositionInDoubt, Silence
from echobench.instruments.stage import Stage, StageStatus, decimal

CHANNELS = "XYZ"
STATUS, CANCEL_JOG, RESET = b"?", b"\x85", b"\x18"
BOOT_SECONDS = 2.5
IDLE_DELAY, REPORT_MASK, REPORT_INCHES, HOMING_ENABLED = 1, 10, 13, 22
FIRST_MAX_RATE, FIRST_ACCELERATION = 110, 120
NEVER_RELEASE = 255.0
LOCKED = ("error:8", "error:9")

_STATUS = re.compile(r"<(\w+)[:\d]*\|MPos:([^,|]+),([^,|]+),([^,|>]+)[^<>]*>")
_SETTING = re.compile(r"\$(\d{1,3})=(\S+)")


class Grbl(Stage):
    channel_pattern = f"[{CHANNELS}]"
    homes_all_at_once = True

    _homing = False
    _position: Mapping[str, float] = dict.fromkeys(CHANNELS, 0.0)

    def identify(self) -> str:
        try:
            return self._version()
        except Silence:
            # It is still starting, because opening the port resets most boards, or it is in a
            # limit alarm, where it hears nothing but a reset. Either way it stands still.
            self.link.write(RESET)
            self.receive_until(lambda line: line.startswith("Grbl"), BOOT_SECONDS)
            return self._version()

    def check(self) -> None:
        settings = {
            int(match[1]): self.number(match[2])
            for match in map(_SETTING.fullmatch, self._command("$$"))
            if match
        }

        def require(number: int, fits: Callable[[float], bool], advice: str) -> None:
            if number not in settings:
                raise Glitch(self.role, f"${number} is missing from the list of settings")
            if not fits(settings[number]):
                raise InstrumentError(self.role, f"${number} is {settings[number]:g}: {advice}")

        require(REPORT_INCHES, lambda value: value == 0, "it counts in inches; set $13=0")
        require(REPORT_MASK, lambda value: value % 2 == 1, "set $10=1 to report machine positions")
        require(HOMING_ENABLED, bool, "without homing a reset goes unnoticed; set $22=1")
        for drive in self.drives:
            # A rotation stage is a linear axis whose "millimetres" are scaled to degrees.
            self.require_fit(drive, "deg" if drive.unit == "deg" else "mm", -math.inf, math.inf)
            if drive.vertical:
                require(
                    IDLE_DELAY, NEVER_RELEASE.__le__, "the vertical axis would drop; set $1=255"
                )
            # These live in the EEPROM and are the lab's to change.
            index, feed = CHANNELS.index(drive.channel), drive.speed * 60
            require(FIRST_MAX_RATE + index, (feed * 0.999).__le__, "slower than the bench's speed")
            limit = drive.acceleration * 1.001
            require(FIRST_ACCELERATION + index, limit.__ge__, "over the bench's acceleration")

    def configure(self) -> None:
        """Each move carries its own speed."""

    def referenced(self, channel: str) -> bool:
        return self._report()[0] != "Alarm"

    def home(self, channels: Sequence[str], pause: Callable[[], None]) -> None:
        self._homing = True
        self.send("$H")
        # The answer comes when homing ends, and nothing else is answered until then.
        while True:
            pause()
            with suppress(Silence):
                if self._checked(self.link.read(None, 0.05).decode("latin-1").strip()) == "ok":
                    self._homing = False
                    return

    def move(self, targets: Mapping[str, float]) -> None:
        # The feed is along the path, per minute; no axis may exceed its own speed.
        legs = {c: abs(value - self._position[c]) for c, value in targets.items()}
        speeds = {drive.channel: drive.speed for drive in self.drives}
        seconds = max(leg / speeds[channel] for channel, leg in legs.items())
        speed = math.hypot(*legs.values()) / seconds if seconds else min(speeds.values())
        words = "".join(f"{channel}{decimal(value)}" for channel, value in targets.items())
        self._command(f"$J=G21G90G53{words}F{speed * 60:.1f}")

    def status(self) -> StageStatus:
        state, self._position = self._report()
        if state not in ("Idle", "Jog", "Run"):
            raise PositionInDoubt(self.role, f"the controller is in its {state} state")
        return StageStatus(state != "Idle", {c: self._position[c] for c in self.channels})

    def halt(self) -> None:
        # Only a reset ends a homing cycle.
        self.link.write(RESET if self._homing else CANCEL_JOG)

    def make_safe(self) -> None:
        self.link.write((RESET if self._homing else CANCEL_JOG) + STATUS)
        self._homing = False
        try:
            self.receive_until(lambda line: line.startswith(("<", "Grbl", "ALARM")))
        except Silence:
            self.identify()

    def _version(self) -> str:
        # `$I` is refused while an axis moves.
        self.link.write(CANCEL_JOG + b"$I\n")
        line = self.receive_until(lambda line: line.startswith(("[VER:", "error:")))
        if line.startswith("error:"):
            raise Glitch(self.role, "the controller is still busy")
        self.receive_until("ok".__eq__)
        return "Grbl " + line.removeprefix("[VER:").strip("]:")

    def _report(self) -> tuple[str, dict[str, float]]:
        self.link.write(STATUS)
        line = self.receive_until(lambda line: self._checked(line).startswith("<"))
        if not (match := _STATUS.fullmatch(line)):
            raise self.garbled(line)
        return match[1], dict(zip(CHANNELS, map(self.number, match.groups()[1:]), strict=True))

    def _command(self, command: str) -> list[str]:
        self.send(command)
        lines: list[str] = []
        while (line := self._checked(self.receive())) != "ok":
            lines.append(line)
            if len(lines) > MAX_STRAY_LINES:
                raise self.garbled(line)
        return lines

    def _checked(self, line: str) -> str:
        if line.startswith("Grbl"):
            raise PositionInDoubt(self.role, "the controller was reset")
        if line.startswith("ALARM") or line in LOCKED:
            raise PositionInDoubt(self.role, f"the controller is locked ({line})")
        if line.startswith("error:"):
            raise InstrumentError(self.role, f"refused a command ({line})")
        return line
