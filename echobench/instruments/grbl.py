"""Grbl 1.1 and grblHAL controllers, in machine coordinates.

Moves are jogs, because a jog can be cancelled without the reset that a G-code move needs.
"""

import math
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from echobench.instruments.errors import Glitch, PositionInDoubt, Silence
from echobench.instruments.stage import Drive, Stage, StageStatus, decimal

CHANNELS = "XYZ"
STATUS, CANCEL_JOG, RESET = b"?", b"\x85", b"\x18"
BOOT_SECONDS = 2.5
BRAKING_POLLS, POLL_SECONDS = 200, 0.01
MAX_REPLY_LINES = 2000
IDLE_DELAY, REPORT_MASK, REPORT_INCHES, HOMING, HOMING_DIRECTIONS, PULL_OFF = 1, 10, 13, 22, 23, 27
FIRST_MAX_RATE, FIRST_ACCELERATION, FIRST_TRAVEL = 110, 120, 130
AUTO_REPORT, HOMING_PASSES = 481, range(44, 50)
NEVER_RELEASE = 255
# The bits of grblHAL's $22. Grbl fixes the first two when it is built, and tells them in `$I`.
LOCK_AT_START, ZERO_AT_HOME, RESET_UNLOCKS = 4, 8, 64
OPTION_NO_LOCK, OPTION_ZERO_AT_HOME = "L", "Z"
NEEDS_RESET = "error:79"
LOCKED = ("error:8", "error:9", NEEDS_RESET)

_STATUS = re.compile(r"<(\w+)[:\d]*\|MPos:([^,|]+),([^,|]+),([^,|>]+)[^<>]*>")
_SETTING = re.compile(r"\$(\d{1,5})=(.*)")
_OPTIONS = re.compile(r"\[OPT:([^,\]]*)")


class Grbl(Stage):
    channel_pattern = f"[{CHANNELS}]"
    homes_all_at_once = True

    _homing = False
    _alarmed = False
    _position: Mapping[str, float] = dict.fromkeys(CHANNELS, 0.0)
    _options = ""
    _is_hal = False

    @property
    def stopped_homing(self) -> str:
        if self.could_fall:
            return "Homing runs to its end, because the reset that stops it would let z fall"
        return f"{super().stopped_homing}. That took a reset, which released the motors"

    def identify(self) -> str:
        try:
            return self._version()
        except Silence:
            self._wake()  # it may have been starting, because opening the port resets most boards
            return self._version()

    def check(self) -> None:
        settings = self._read_settings()

        def require(number: int, fits: Callable[[float], bool], advice: str) -> None:
            value = self._setting(settings, number)
            if not fits(value):
                raise self.refusal(f"${number} is {value:g}: {advice}")

        require(REPORT_INCHES, lambda value: value == 0, "it counts in inches; set $13=0")
        require(REPORT_MASK, lambda value: value % 2 == 1, "set $10=1 to report machine positions")
        if AUTO_REPORT in settings:
            require(AUTO_REPORT, lambda value: value == 0, "unasked reports go stale; set $481=0")
        self._require_lock(int(self._setting(settings, HOMING)))
        for drive in self.drives:
            self._require_homing_pass(settings, drive.channel)
            # A simulated board has whatever travel its bench asks for.
            ends = self._travel(settings, drive) if self.is_hardware else (-math.inf, math.inf)
            # A rotation stage is a linear axis whose "millimetres" are scaled to degrees.
            self.require_fit(drive, "deg" if drive.unit == "deg" else "mm", *ends)
            if drive.vertical:
                advice = "the vertical axis would be released between moves; set $1=255"
                require(IDLE_DELAY, lambda value: value == NEVER_RELEASE, advice)
            # These live in the EEPROM and are the lab's to change.
            index, feed = CHANNELS.index(drive.channel), drive.speed * 60
            require(FIRST_MAX_RATE + index, (feed * 0.999).__le__, "slower than the bench's speed")
            limit = drive.acceleration * 1.001
            require(FIRST_ACCELERATION + index, limit.__ge__, "over the bench's acceleration")

    def examine(self) -> list[str]:
        settings = self._read_settings()
        facts = []
        for drive in self.drives:
            low, high = self._travel(settings, drive)
            facts.append(f"{drive.channel} goes from {low:g} to {high:g} {drive.unit}")
            if not drive.lies_within(low, high):
                facts[-1] += ", so a real board would refuse this bench's travel"
        return facts

    def configure(self) -> None:
        """Each move carries its own speed."""

    def referenced(self, channel: str) -> bool:
        return self._report()[0] != "Alarm"

    def home(self, channels: Sequence[str], pause: Callable[[], None]) -> None:
        if self._is_hal and self._report()[0] == "Alarm":
            self._reset()  # after a limit alarm it answers, but will not home
            self._version()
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
        # Only a reset ends a homing cycle, and it releases the motors.
        self.link.write(RESET if self._homing and not self.could_fall else CANCEL_JOG)

    def make_safe(self) -> None:
        if self._alarmed or (self._homing and not self.could_fall):
            self._reset()
            self.identify()  # reads past the alarms and messages of its start
            return
        if self._state_if_heard(first=CANCEL_JOG) not in (None, "Home"):
            self._homing = False
        elif self._homing:
            raise self.refusal(self.stopped_homing)
        else:
            self._wake()
            self._version()

    def _wake(self) -> None:
        """Reset a board that is in a limit alarm, where it hears nothing else.

        One lost reply is no reason to: it would release the motors if an axis were still braking.
        """
        if self._state_if_heard() in (None, "Alarm"):
            self._reset()

    def _reset(self) -> None:
        self.link.open()  # drops the banner of an earlier reset, which is not the one to wait for
        self.link.write(RESET)
        self.receive_until(lambda line: line.startswith("Grbl"), BOOT_SECONDS)
        self._homing = self._alarmed = False

    def _state_if_heard(self, first: bytes = b"") -> str | None:
        self.link.write(first + STATUS)
        try:
            line = self.receive_until(lambda line: line.startswith("<"))
        except Silence:
            return None
        return re.split(r"[|:,>]", line[1:])[0]

    def _version(self) -> str:
        # `$I` is refused while an axis moves.
        self.link.write(CANCEL_JOG + b"$I\n")
        line = self.receive_until(lambda line: line.startswith(("[VER:", "error:")))
        if line.startswith("error:"):
            self._await_braking()  # so that the next try gets through
            raise Glitch(self.role, "the controller is still busy")
        details = "\n".join(self._until_ok(str))
        if "FluidNC" in line:
            raise self.refusal(
                "FluidNC is not supported: its list of settings says neither where the travel "
                "lies nor whether the motors stay on. Use Grbl 1.1 or grblHAL"
            )
        self._options = "".join(_OPTIONS.findall(details))
        self._is_hal = "[FIRMWARE:grblHAL]" in details
        return "Grbl " + line.removeprefix("[VER:").strip("]:")

    def _await_braking(self) -> None:
        for _ in range(BRAKING_POLLS):
            if self._state_if_heard() != "Jog":
                return
            time.sleep(POLL_SECONDS)

    def _read_settings(self) -> dict[int, str]:
        """As text, because some of grblHAL's are names and addresses."""
        matches = map(_SETTING.fullmatch, self._command("$$"))
        return {int(match[1]): match[2] for match in matches if match}

    def _setting(self, settings: Mapping[int, str], number: int) -> float:
        if number not in settings:
            raise Glitch(self.role, f"${number} is missing from the list of settings")
        return self.number(settings[number])

    def _require_lock(self, homing: int) -> None:
        """The alarm state is the only sign that a board has not been homed."""
        wanted = homing | 1
        if self._is_hal:
            wanted |= LOCK_AT_START
        wanted &= ~RESET_UNLOCKS
        if homing != wanted:
            advice = f"set $22={wanted}"
        elif OPTION_NO_LOCK in self._options:
            advice = "build Grbl with HOMING_INIT_LOCK, or on grblHAL add 4 to $22"
        else:
            return
        cause = f"$22 is {homing}, and the board would count as homed after a restart: {advice}"
        raise self.refusal(cause)

    def _require_homing_pass(self, settings: Mapping[int, str], channel: str) -> None:
        """grblHAL unlocks after homing the axes of its passes, even if they leave one out."""
        passes = [int(self.number(settings[each])) for each in HOMING_PASSES if each in settings]
        bit = 1 << CHANNELS.index(channel)
        if self._is_hal and passes and not any(mask & bit for mask in passes):
            cause = f"homing leaves axis {channel} out: add {bit} to one of $44, $45 and $46"
            raise self.refusal(cause)

    def _travel(self, settings: Mapping[int, str], drive: Drive) -> tuple[float, float]:
        """The machine coordinates from where homing leaves an axis to the far end of its travel.

        The board itself checks nothing by default. Homing backs off the switch by the pull-off.
        """
        index = CHANNELS.index(drive.channel)
        length = self._setting(settings, FIRST_TRAVEL + index)
        pull_off = self._setting(settings, PULL_OFF)
        homes_downwards = int(self._setting(settings, HOMING_DIRECTIONS)) >> index & 1
        homing = int(self._setting(settings, HOMING))
        if OPTION_ZERO_AT_HOME in self._options or homing & ZERO_AT_HOME:
            return (0.0, length - pull_off) if homes_downwards else (pull_off - length, 0.0)
        return (pull_off - length, 0.0) if homes_downwards else (-length, -pull_off)

    def _report(self) -> tuple[str, dict[str, float]]:
        self.link.write(STATUS)
        line = self.receive_until(lambda line: self._checked(line).startswith("<"))
        if not (match := _STATUS.fullmatch(line)):
            raise self.garbled(line)
        self._alarmed &= match[1] == "Alarm"
        return match[1], dict(zip(CHANNELS, map(self.number, match.groups()[1:]), strict=True))

    def _command(self, command: str) -> list[str]:
        self.send(command)
        return self._until_ok(self._checked)

    def _until_ok(self, checked: Callable[[str], str]) -> list[str]:
        lines: list[str] = []
        while (line := checked(self.receive())) != "ok":
            lines.append(line)
            if len(lines) > MAX_REPLY_LINES:
                raise self.garbled(line)
        return lines

    def _checked(self, line: str) -> str:
        if line.startswith("Grbl"):
            raise PositionInDoubt(self.role, "the controller was reset")
        if line.startswith("ALARM") or line in LOCKED:
            self._alarmed |= line.startswith("ALARM")
            raise PositionInDoubt(self.role, f"the controller is locked ({line})")
        if line.startswith("error:"):
            raise self.refusal(f"refused a command ({line})")
        return line
