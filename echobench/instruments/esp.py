"""Newport ESP300, ESP301 and ESP302 stage controllers."""

import re
from collections.abc import Callable, Mapping, Sequence

from pydantic import Field

from echobench.instruments.errors import InstrumentError, PositionInDoubt
from echobench.instruments.stage import SerialSettings, Stage, StageStatus, decimal

UNITS = {0: "counts", 1: "steps", 2: "mm", 3: "um", 4: "in", 7: "deg", 9: "rad"}
ERROR_QUEUE_LENGTH = 10
# Following error, hard limits, motor off, homing aborted.
POSITION_FAULTS = {3, 4, 5, 13, 20}
# An ESP300 cannot say whether it was homed. Homing therefore leaves this value in the
# front panel's slow jog speed, which the controller forgets when it is switched off.
HOMED_MARK = 0.0123

_ERROR = re.compile(r"(\d{1,4}), *-?\d+, *(.*)")


class EspSettings(SerialSettings):
    baud_rate: int = Field(19200, gt=0)
    """19200 on RS-232; 921600 on an ESP301's USB port."""


class NewportEsp(Stage):
    Settings = EspSettings
    terminator = "\r"
    channel_pattern = "[1-6]"

    def identify(self) -> str:
        self.send("VE?")
        version = self.receive_until(lambda line: "ESP" in line)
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
        powered, mark = self._ask(f"{channel}MO?", f"{channel}JW?")
        return self.flag(powered) and abs(self.number(mark) - HOMED_MARK) < 5e-5

    def home(self, channels: Sequence[str], pause: Callable[[], None]) -> None:
        for channel in channels:
            # The mark goes first, so that a search that is cut short leaves none.
            self._command(f"{channel}JW{2 * HOMED_MARK}", f"{channel}MO", f"{channel}OR")
            # One "stopped" is not believed: the next axis may need this one out of its way.
            before = None
            while (now := self.status()).moving or not _still(before, now, channel):
                before = now
                pause()
            self._command(f"{channel}JW{HOMED_MARK}")

    def move(self, targets: Mapping[str, float]) -> None:
        self._command(*(f"{channel}PA{decimal(value)}" for channel, value in targets.items()))

    def status(self) -> StageStatus:
        replies = self._ask(*(c + query for c in self.channels for query in ("MD?", "TP")), "TB?")
        self._raise_error(replies.pop())
        positions = dict(zip(self.channels, map(self.number, replies[1::2]), strict=True))
        return StageStatus(not all(map(self.flag, replies[::2])), positions)

    def halt(self) -> None:
        # Never AB: it cuts the motors' power, and a vertical axis drops.
        self.send(";".join(f"{channel}ST" for channel in self.channels))

    def make_safe(self) -> None:
        self.send(";".join([*(f"{channel}ST" for channel in self.channels), "TB?"]))
        self.receive_until(_ERROR.fullmatch)
        self._drain_errors()

    def _ask(self, *queries: str) -> list[str]:
        self.send(*queries)
        return [self.receive() for _ in queries]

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
            if self._error(*self._ask("TB?"))[0] == 0:
                return


def _still(before: StageStatus | None, now: StageStatus, channel: str) -> bool:
    if before is None or before.moving:
        return False
    return abs(now.positions[channel] - before.positions[channel]) < 0.01
