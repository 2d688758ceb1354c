"""PI controllers that speak GCS 2."""

from collections.abc import Callable, Mapping, Sequence

from echobench.instruments.errors import InstrumentError, PositionInDoubt
from echobench.instruments.stage import Stage, StageStatus, decimal

STOP_ALL = b"\x18"
UNKNOWN_COMMAND, STOPPED_ON_REQUEST = 2, 10
UNIT_PARAMETER = "0x07000601"
POSITION_FAULTS = {
    5: "an axis is not referenced, or its servo is off",
    45: "referencing failed",
    216: "an axis is on a limit switch",
    -1024: "motion error: an axis did not follow",
}
REFUSALS = {7: "the position is outside the travel", 8: "the speed is out of range",
            15: "no such axis"}  # fmt: skip
UNITS = {"µm": "um", "°": "deg", "degree": "deg"}


class PiGcs2(Stage):
    def identify(self) -> str:
        self.send("*IDN?")
        identity = self.receive_until(lambda line: "Physik Instrumente" in line)
        self.send("ERR?", "CSV?")
        self.number(self.receive())
        if int(version := self.number(self.receive())) != 2:
            raise InstrumentError(self.role, f"speaks GCS {version:g}; this driver needs GCS 2")
        return identity

    def check(self) -> None:
        for drive in self.drives:
            low, high = map(self.number, self._ask(["TMN?", "TMX?"], [drive.channel]))
            unit = self._unit(drive.channel).lower()
            self.require_fit(drive, UNITS.get(unit, unit), low, high)

    def configure(self) -> None:
        for drive in self.drives:
            values = {"VEL": drive.speed, "ACC": drive.acceleration, "DEC": drive.acceleration}
            for name, value in values.items():
                self._command(f"{name} {drive.channel} {decimal(value)}")
                (reply,) = self._ask([f"{name}?"], [drive.channel])
                self.require_setting(f"{name} {drive.channel}", reply, value)

    def referenced(self, channel: str) -> bool:
        return all(map(self.flag, self._ask(["FRF?", "SVO?"], [channel])))

    def home(self, channels: Sequence[str], pause: Callable[[], None]) -> None:
        for channel in channels:
            self._command(f"SVO {channel} 1")
            self._command(f"FRF {channel}")
            pause()
            while not all(map(self.flag, self._ask(["FRF?", "ONT?"], [channel]))):
                pause()

    def move(self, targets: Mapping[str, float]) -> None:
        self._command("MOV " + " ".join(f"{c} {decimal(value)}" for c, value in targets.items()))

    def status(self) -> StageStatus:
        replies, count = self._ask(["ONT?", "POS?"], self.channels), len(self.channels)
        positions = dict(zip(self.channels, map(self.number, replies[count:]), strict=True))
        return StageStatus(not all(map(self.flag, replies[:count])), positions)

    def halt(self) -> None:
        self.link.write(STOP_ALL)

    def make_safe(self) -> None:
        self.link.write(STOP_ALL + b"ERR?\n")
        self.receive_until(lambda line: line.lstrip("-").isdecimal())

    def _unit(self, channel: str) -> str:
        try:
            return self._ask(["PUN?"], [channel])[0]
        except InstrumentError as error:
            if not error.cause.endswith(f"(error {UNKNOWN_COMMAND})"):
                raise
        # Controllers without PUN? keep the unit in a parameter.
        self.send(f"SPA? {channel} {UNIT_PARAMETER}", "ERR?")
        if "=" not in (reply := self.receive()):
            raise InstrumentError(self.role, f"does not say what axis {channel} counts in")
        self._raise_error(self.receive())
        return reply.partition("=")[2].strip()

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

    def _raise_error(self, reply: str) -> None:
        code = int(self.number(reply))
        if code in POSITION_FAULTS:
            raise PositionInDoubt(self.role, f"{POSITION_FAULTS[code]} (error {code})")
        if code not in (0, STOPPED_ON_REQUEST):
            raise InstrumentError(self.role, f"{REFUSALS.get(code, 'refused')} (error {code})")
