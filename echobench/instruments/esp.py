"""Newport ESP300, ESP301 and ESP302 stage controllers."""

import re
from collections.abc import Callable, Mapping, Sequence

from pydantic import Field

from echobench.instruments.errors import InstrumentError, PositionInDoubt, Silence
from echobench.instruments.stage import SerialSettings, Stage, StageStatus, decimal

UNITS = {0: "counts", 1: "steps", 2: "mm", 3: "um", 4: "in", 7: "deg", 9: "rad"}
ERROR_QUEUE_LENGTH = 10
HOMING_ABORTED = 20
# Following error, hard limits, motor off.
POSITION_FAULTS = {3, 4, 5, 13, HOMING_ABORTED}
# An ESP300 cannot say whether it was homed. Homing therefore leaves a mark in the front panel's
# slow jog speed, which the controller forgets when it is switched off. It is the first of these
# that survives the rounding of the controller's replies.
HOMED_MARKS = (0.0123, 0.123, 0.23)
NO_MARK = 0.05

_ERROR = re.compile(r"(\d{1,4}), *-?\d+, *(.*)")


class EspSettings(SerialSettings):
    baud_rate: int = Field(19200, gt=0)
    """19200 on RS-232; 921600 on an ESP301's USB port."""


class NewportEsp(Stage):
    Settings = EspSettings
    terminator = "\r"
    channel_pattern = "[1-6]"

    _under_way = False
    _unreported = ""
    """A fault of an axis that came to light while getting back in step with the controller."""

    def identify(self) -> str:
        self.send("VE?")
        try:
            version = self.receive_until(lambda line: "ESP" in self._noted(line))
        except Silence as silence:
            if self.identity:
                raise
            hint = f"at {self.settings.baud_rate} baud (an ESP301 on USB needs baud_rate = 921600)"
            raise Silence(self.role, f"{silence.cause} {hint}") from None
        self._drain_errors()
        return version

    def check(self) -> None:
        for drive in self.drives:
            replies = self._ask(*(drive.channel + query for query in ("SN?", "SL?", "SR?")))
            code, low, high = map(self.number, replies)
            self.require_fit(drive, UNITS.get(int(code), f"unit {code:g}"), low, high)

    def configure(self) -> None:
        for drive in self.drives:
            values = {"VA": drive.speed, "AC": drive.acceleration, "AG": drive.acceleration}
            for name, value in values.items():
                self._command(f"{drive.channel}{name}{decimal(value)}")
                (reply,) = self._ask(f"{drive.channel}{name}?")
                self.require_setting(drive.channel + name, reply, value)

    def referenced(self, channel: str) -> bool:
        powered, jog_speed = self._ask(f"{channel}MO?", f"{channel}JW?")
        return self.flag(powered) and _is_mark(self.number(jog_speed))

    def home(self, channels: Sequence[str], pause: Callable[[], None]) -> None:
        self._unreported = ""
        for channel in channels:
            # The mark goes first, so that a search that is cut short leaves none.
            self._command(f"{channel}JW{NO_MARK}", f"{channel}MO", f"{channel}OR")
            self._under_way = True
            # One "stopped" is not believed: the next axis may need this one out of its way.
            before = None
            while (now := self.status()).moving or not _still(before, now, channel):
                before = now
                pause()
            self._leave_mark(channel)

    def move(self, targets: Mapping[str, float]) -> None:
        self._command(*(f"{channel}PA{decimal(value)}" for channel, value in targets.items()))
        self._under_way = True

    def status(self) -> StageStatus:
        unreported, self._unreported = self._unreported, ""
        if unreported:
            self._raise_error(unreported)
        queries = [channel + query for channel in self.channels for query in ("MD?", "TP")]
        replies = self._ask(*queries, "TB?")
        self._raise_error(replies.pop())
        positions = dict(zip(self.channels, map(self.number, replies[1::2]), strict=True))
        self._under_way = not all(map(self.flag, replies[::2]))
        return StageStatus(self._under_way, positions)

    def halt(self) -> None:
        # Never AB: it cuts the motors' power, and a vertical axis drops.
        self.send(";".join(f"{channel}ST" for channel in self.channels))

    def make_safe(self) -> None:
        self._under_way = False
        self.send(";".join([*(f"{channel}ST" for channel in self.channels), "TB?"]))
        self._noted(self.receive_until(_ERROR.fullmatch))
        self._drain_errors()

    def _leave_mark(self, channel: str) -> None:
        for mark in HOMED_MARKS:
            self._command(f"{channel}JW{mark}")
            (reply,) = self._ask(f"{channel}JW?")
            if _is_mark(self.number(reply)):
                return
        cause = f"{channel}JW reads {reply} after it was set to {mark}, so homing leaves no mark"
        raise self.refusal(cause)

    def _ask(self, *queries: str) -> list[str]:
        self.send(*queries)
        # An ESP300 is silent for up to 5 s after a limit switch: under twice the default timeout.
        extra_time = self.settings.timeout if self._under_way else 0.0
        return [self.receive(extra_time) for _ in queries]

    def _command(self, *commands: str) -> None:
        self._raise_error(*self._ask(";".join([*commands, "TB?"])))

    def _error(self, reply: str) -> tuple[int, str]:
        if not (match := _ERROR.fullmatch(reply)):
            raise self.garbled(reply)
        return int(match[1]), match[2].lower()

    def _raise_error(self, reply: str) -> None:
        code, text = self._error(reply)
        axis, fault = divmod(code, 100)
        if code:
            kind = PositionInDoubt if axis and fault in POSITION_FAULTS else InstrumentError
            raise kind(self.role, f"{f'axis {axis}: ' if axis else ''}{text} (error {code})")

    def _drain_errors(self) -> None:
        for _ in range(ERROR_QUEUE_LENGTH + 1):
            if self._error(self._noted(*self._ask("TB?")))[0] == 0:
                return

    def _noted(self, line: str) -> str:
        """Keep a fault that no call is there to raise. Those from before connecting are dropped."""
        if self.identity and _ERROR.fullmatch(line):
            axis, fault = divmod(self._error(line)[0], 100)
            if axis and fault in POSITION_FAULTS - {HOMING_ABORTED}:
                self._unreported = line
        return line


def _is_mark(jog_speed: float) -> bool:
    return any(abs(jog_speed - mark) < 5e-5 for mark in HOMED_MARKS)


def _still(before: StageStatus | None, now: StageStatus, channel: str) -> bool:
    if before is None or before.moving:
        return False
    return abs(now.positions[channel] - before.positions[channel]) < 0.01
