"""PI controllers that speak GCS 2."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from echobench.instruments.errors import PositionInDoubt
from echobench.instruments.stage import SerialSettings, Stage, StageStatus, decimal

STOP_DEAD, ASK_IF_READY, READY = b"\x18", b"\x07", "\xb1"
UNKNOWN_COMMAND, STOPPED_ON_REQUEST = 2, 10
# The controller lacks the command, the stage cannot do it, or the parameter behind it is missing.
NOT_AVAILABLE = (UNKNOWN_COMMAND, 34, 54)
UNIT_PARAMETER = "0x07000601"
POSITION_FAULTS = {
    5: "an axis is not referenced, or its servo is off",
    45: "referencing failed",
    216: "an axis is on a limit switch",
    **dict.fromkeys((-1024, 1024), "motion error: an axis did not follow"),
}
REFUSALS = {
    7: "the position is outside the travel",
    8: "the speed is out of range",
    15: "no such axis",
    31: "the stage has no reference switch",
    32: "the stage has no limit switch",
}
LIMIT_SEARCHES = {"negative limit": "FNL", "positive limit": "FPL"}
UNITS = {"µm": "um", "°": "deg", "degree": "deg"}


class GcsSettings(SerialSettings):
    # Either search gives the same coordinates.
    link_keys = SerialSettings.link_keys | {"home_at"}

    home_at: Literal["negative limit", "positive limit"] | None = None
    """Where a stage with no reference switch homes: at its negative limit, unless given."""


class PiGcs2(Stage):
    Settings = GcsSettings
    settings: GcsSettings

    _can_brake = True
    _homing = False

    def identify(self) -> str:
        self.send("*IDN?")
        identity = self.receive_until(lambda line: "Physik Instrumente" in line)
        self.send("ERR?", "CSV?")
        self.number(self.receive())
        if int(version := self.number(self.receive())) != 2:
            raise self.refusal(f"speaks GCS {version:g}; this driver needs GCS 2")
        return identity

    def check(self) -> None:
        for drive in self.drives:
            low, high = map(self.number, self._ask(["TMN?", "TMX?"], [drive.channel]))
            unit = self._unit(drive.channel).lower()
            self.require_fit(drive, UNITS.get(unit, unit), low, high)

    def examine(self) -> list[str]:
        return [
            f"axis {channel} has no speed setting, and moves at its own speed"
            for channel in self.channels
            if self._ask_if_available("VEL?", channel) is None
        ]

    def configure(self) -> None:
        # A halt cannot wait for a refusal, so find out now, while the axes are at rest.
        self._can_brake = self._command_if_available(self._brake_command)
        for drive in self.drives:
            values = {"VEL": drive.speed, "ACC": drive.acceleration, "DEC": drive.acceleration}
            for name, value in values.items():
                if self._command_if_available(f"{name} {drive.channel} {decimal(value)}"):
                    (reply,) = self._ask([f"{name}?"], [drive.channel])
                    self.require_setting(f"{name} {drive.channel}", reply, value)

    def referenced(self, channel: str) -> bool:
        return all(map(self.flag, self._ask(["FRF?", "SVO?"], [channel])))

    def home(self, channels: Sequence[str], pause: Callable[[], None]) -> None:
        for channel in channels:
            search = self._home_search(channel)
            self._command_if_available(f"EAX {channel} 1")
            self._command(f"SVO {channel} 1")
            if search is None:
                continue
            self._command_if_available(f"RON {channel} 1")
            self._homing = True
            self._command(f"{search} {channel}")
            pause()
            while not self._is_home(channel):
                pause()
            self._homing = False

    def move(self, targets: Mapping[str, float]) -> None:
        self._command("MOV " + " ".join(f"{c} {decimal(value)}" for c, value in targets.items()))

    def status(self) -> StageStatus:
        replies, count = self._ask(["ONT?", "POS?"], self.channels), len(self.channels)
        positions = dict(zip(self.channels, map(self.number, replies[count:]), strict=True))
        return StageStatus(not all(map(self.flag, replies[:count])), positions)

    def halt(self) -> None:
        self.link.write(self._stop())

    def make_safe(self) -> None:
        self.link.write(self._stop() + b"ERR?\n")
        reply = self.receive_until(lambda line: line.lstrip("-").isdecimal())
        self._homing = False
        if self._can_brake and reply == str(UNKNOWN_COMMAND):
            self._can_brake = False
            self.make_safe()

    def _stop(self) -> bytes:
        """A dead stop can cost a stepper its count, which during homing is unknown anyway."""
        if self._homing or not self._can_brake:
            return STOP_DEAD
        return f"{self._brake_command}\n".encode()

    @property
    def _brake_command(self) -> str:
        return " ".join(["HLT", *self.channels])

    def _home_search(self, channel: str) -> str | None:
        """The command that references an axis, or None if its encoder is absolute."""
        has_reference_switch = self._ask_if_available("TRS?", channel)
        if has_reference_switch is None or self.flag(has_reference_switch):
            return "FRF"
        # A hard stop serves some stages as a limit switch.
        if any(self._ask_if_available(query, channel) == "1" for query in ("LIM?", "HAR?")):
            return LIMIT_SEARCHES[self.settings.home_at or "negative limit"]
        if not self.flag(*self._ask(["FRF?"], [channel])):
            raise self.refusal(f"axis {channel} has no switch to home at")
        return None

    def _is_home(self, channel: str) -> bool:
        referenced, on_target = map(self.flag, self._ask(["FRF?", "ONT?"], [channel]))
        if on_target or not referenced:
            return referenced
        # Either an earlier reference still stands, or the servo does not settle.
        self.link.write(ASK_IF_READY)
        return self.receive() == READY

    def _unit(self, channel: str) -> str:
        unit = self._ask_if_available("PUN?", channel)
        if unit is None:
            unit = self._ask_if_available("SPA?", channel, UNIT_PARAMETER)
        if unit is None:
            raise self.refusal(f"does not say what axis {channel} counts in")
        return unit

    def _ask_if_available(self, query: str, *arguments: str) -> str | None:
        self.send(" ".join([query, *arguments]), "ERR?")
        reply = self.receive()
        if "=" in reply:
            self._raise_error(self.receive())
            return reply.partition("=")[2].strip()
        if self.number(reply) in NOT_AVAILABLE:
            return None
        self._raise_error(reply)
        raise self.garbled(reply)

    def _ask(self, queries: Sequence[str], channels: Sequence[str]) -> list[str]:
        """One value for each query and channel. Replies come as `channel=value` lines."""
        self.send(*(" ".join([query, *channels]) for query in queries), "ERR?")
        values = []
        for channel in [*channels] * len(queries):
            name, is_value, value = (reply := self.receive()).partition("=")
            if not is_value:
                # A faulty query gets no answer, so this is the error code.
                self._raise_error(reply)
            if not is_value or name.strip() != channel:
                raise self.garbled(reply)
            values.append(value.strip())
        self._raise_error(self.receive())
        return values

    def _command(self, command: str) -> None:
        self.send(command, "ERR?")
        self._raise_error(self.receive())

    def _command_if_available(self, command: str) -> bool:
        self.send(command, "ERR?")
        reply = self.receive()
        if self.number(reply) in NOT_AVAILABLE:
            return False
        self._raise_error(reply)
        return True

    def _raise_error(self, reply: str) -> None:
        code = int(self.number(reply))
        if code in POSITION_FAULTS:
            raise PositionInDoubt(self.role, f"{POSITION_FAULTS[code]} (error {code})")
        if code not in (0, STOPPED_ON_REQUEST):
            raise self.refusal(f"{REFUSALS.get(code, 'refused')} (error {code})")
