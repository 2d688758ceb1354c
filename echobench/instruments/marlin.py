"""3-D printers that run Marlin 2, in machine coordinates. Nothing here heats or extrudes.

Marlin never says where an axis is, only where its last move will end. So a reading waits for the
moves to end, and then takes the count of steps, which shows a move that a soft limit shortened or
that bed levelling bent.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from pydantic import Field

from echobench.instruments.errors import PositionInDoubt
from echobench.instruments.links import Link
from echobench.instruments.marlin_lines import CHANNELS, FIRMWARE_NAME, Conversation
from echobench.instruments.stage import SerialSettings, Stage, StageStatus, decimal

SHORT_MOVE_SECONDS = 0.5
"""A halt lets a move that is no longer than this end, because to stop it would cost the homing."""
FEWEST_STEPS = 6
"""Marlin drops a move of fewer steps."""
PIECES = 3
"""Marlin holds a move back for 0.1 s, unless this many are queued."""
REPORT_ROUNDING_MM = 0.005

_NUMBER = r"(-?\d{1,10}(?:\.\d{1,10})?)"
_XYZ = rf"X:? ?{_NUMBER} +Y:? ?{_NUMBER} +Z:? ?{_NUMBER}"
_POSITION = re.compile(rf"{_XYZ}.* Count [XA]: ?{_NUMBER} [YB]: ?{_NUMBER} [ZC]: ?{_NUMBER}")
_JOINT_MOTORS = re.compile(r"Count (?:A:|X: ?-?\d+ ?B:)")
"""Version 2.1 leaves out the space before B."""
_SOFT_LIMITS = re.compile(rf"Min: *{_XYZ}.*?Max: *{_XYZ}")
_TRAVEL_ACCELERATION = re.compile(rf"M204 P\S+(?: R\S+)? T{_NUMBER}")
_FEED_PERCENTAGE = re.compile(r"FR:(\d{1,5})%")
_LEVELLING = re.compile(r"Bed Leveling (On|Off)", re.IGNORECASE)
_INCHES = re.compile(r"^echo: *G20\b", re.MULTILINE)
_NAME = re.compile(rf"{FIRMWARE_NAME}(.*?)(?: SOURCE_CODE_URL:|$)", re.MULTILINE)


class MarlinSettings(SerialSettings):
    baud_rate: int = Field(115200, gt=0)
    """As the firmware was built: mostly 115200 or 250000."""


class Machine(NamedTuple):
    """What the firmware knows of its mechanics, by channel, in mm and seconds."""

    steps_per_mm: dict[str, float]
    top_speeds: dict[str, float]
    top_accelerations: dict[str, float]
    travel_acceleration: float


class Marlin(Stage):
    Settings = MarlinSettings
    channel_pattern = f"[{CHANNELS}]"
    halting_costs_reference = True

    def __init__(self, role: str, settings: SerialSettings, link: Link) -> None:
        super().__init__(role, settings, link)
        self._printer = Conversation(self)
        self._machine: Machine | None = None
        self._undo: dict[str, str] = {}
        """By setting: the command that puts it back as it was found."""
        self._offsets = dict.fromkeys(CHANNELS, 0.0)
        """The workspace's coordinates less the machine's."""
        self._acceleration = ""
        self._goal = dict.fromkeys(CHANNELS, 0)
        """In steps: where the last move ends, unless it is stopped."""
        self._move_seconds = 0.0
        """How long the move under way takes in all, or 0 at rest."""
        self._was_stopped = False

    @property
    def stopped_homing(self) -> str:
        return f"{super().stopped_homing}. Most printers must first be switched off and on"

    @property
    def seconds_to_make_safe(self) -> float:
        return SHORT_MOVE_SECONDS

    @property
    def next_line(self) -> int:
        return self._printer.number + 1

    @property
    def machine(self) -> Machine:
        if self._machine is None:
            self.check()
        assert self._machine is not None
        return self._machine

    def identify(self) -> str:
        reply = "\n".join(self._printer.synchronise())
        # An earlier session may have left it moving.
        self._move_seconds = self._move_seconds or SHORT_MOVE_SECONDS
        name = str(_NAME.findall(reply)[-1]).strip()
        if not name.startswith("Marlin") or name.startswith("Marlin 1."):
            raise self.refusal(f"the firmware is {name[:60]!r}, and this driver is for Marlin 2")
        return name

    def check(self) -> None:
        self._survey()

    def examine(self) -> list[str]:
        travel = self._survey()
        facts = []
        for channel in self.channels:
            step_um = 1000 / self.machine.steps_per_mm[channel]
            low, high = travel[channel]
            reach = f", from {low:g} to {high:g} mm" if math.isfinite(low) else ""
            facts.append(f"{channel} moves in steps of {step_um:.3g} um{reach}")
        return facts

    def configure(self) -> None:
        self._await_rest()
        self._printer.note_homed(self._printer.homed)  # so that the count never runs into the mask
        self._use_millimetres()
        self._printer.ask("G90")
        self._printer.ask("M84 S0")  # or idle motors are released, and the homing is lost
        percentages = _FEED_PERCENTAGE.findall(self._optional("M220"))
        if percentages != ["100"]:
            self._undo.setdefault("feed", f"M220 S{percentages[-1] if percentages else 100}")
            self._optional("M220 S100")
        if self._remember_levelling():
            self._printer.ask("M420 S0")
        self._survey()
        self._acceleration, self._goal = "", self._read_counts()

    def referenced(self, channel: str) -> bool:
        self._await_rest()
        self._read_counts()  # a restart shows only in an exchange
        return channel in self._printer.homed

    def home(self, channels: Sequence[str], pause: Callable[[], None]) -> None:
        printer = self._printer
        printer.synchronise()
        self._await_rest()
        printer.ask("M84 S0")
        self._remember_levelling()  # G28 switches it off or on, as the firmware was built
        # Many printers lift Z first. If the bench has no Z, nothing would take that back.
        no_lift = "" if "Z" in self.channels else " R0"
        printer.note_homed(printer.homed - set(channels))
        for channel in channels:
            self._move_seconds = math.inf
            pause()
            reply = "\n".join(printer.ask_at_length(f"G28 {channel}{no_lift}", pause))
            self._move_seconds = 0.0
            pause()
            if re.search(r"Home .*First|Past Bed|out\. bed", reply, re.IGNORECASE):
                raise self.refusal(
                    f"axis {channel} was not homed: home the printer's X and Y first"
                )
            printer.ask("M400")  # A report of the switch would come only after G28's `ok`.
            printer.note_homed(printer.homed | {channel})

    def move(self, targets: Mapping[str, float]) -> None:
        if not targets.keys() <= self._printer.homed:
            raise PositionInDoubt(self.role, "the printer has lost its homing")
        steps_per_mm, start = self.machine.steps_per_mm, self._goal
        steps = {c: round(value * steps_per_mm[c]) - start[c] for c, value in targets.items()}
        most_steps = max(map(abs, steps.values()))
        if most_steps < FEWEST_STEPS:
            return  # Marlin would count it in its coordinates, and stay where it is
        legs = {c: abs(count) / steps_per_mm[c] for c, count in steps.items() if count}
        speed, acceleration = self._ramp(legs)
        self._set_acceleration(acceleration)
        self._goal = start | {c: start[c] + count for c, count in steps.items()}
        self._move_seconds = _duration(math.hypot(*legs.values()), speed, acceleration)
        pieces = PIECES if most_steps >= PIECES * (FEWEST_STEPS + 1) else 1
        for piece in range(1, pieces + 1):
            if self._was_stopped:
                return
            ends = {c: start[c] + round(steps[c] * piece / pieces) for c in legs}
            words = [
                c + decimal(end / steps_per_mm[c] + self._offsets[c]) for c, end in ends.items()
            ]
            self._printer.ask(f"G1 {' '.join(words)} F{decimal(speed * 60)}")

    def status(self) -> StageStatus:
        """Waits for the move to end, because Marlin cannot tell how far it has got."""
        self._await_rest()
        self._goal = self._read_counts()
        steps_per_mm = self.machine.steps_per_mm
        return StageStatus(False, {c: self._goal[c] / steps_per_mm[c] for c in self.channels})

    def halt(self) -> None:
        if self._move_seconds > SHORT_MOVE_SECONDS and not self._was_stopped:
            self._stop()

    def make_safe(self) -> None:
        # A printer that has restarted, given up or hit a switch is at rest.
        with suppress(PositionInDoubt):
            if not self._printer.dead:
                self._come_to_rest()
        for setting in reversed(list(self._undo)):
            if not self._printer.dead:
                self._optional(self._undo[setting])
            del self._undo[setting]

    def _stop(self) -> None:
        self._was_stopped = True
        self._printer.quick_stop()

    def _come_to_rest(self) -> None:
        self.halt()
        if self._move_seconds and not self._was_stopped:
            self._goal = self._read_counts()
            self._printer.begin("M400")
            if not self._printer.ends_within(SHORT_MOVE_SECONDS + 0.2):
                self._stop()
        self._await_rest()

    def _await_rest(self) -> None:
        if self._move_seconds:
            self._printer.ask("M400", 0.0 if self._move_seconds == math.inf else self._move_seconds)
            self._move_seconds = 0.0
        if self._was_stopped:
            # M410 stops without braking, so steps may be lost, unless the move was over by then.
            if self._read_counts() != self._goal:
                self._printer.note_homed(())
            self._was_stopped = False

    def _ramp(self, legs: Mapping[str, float]) -> tuple[float, float]:
        """The speed and the acceleration along the path, such that no axis exceeds its own."""
        length = math.hypot(*legs.values())
        movers = [
            (drive, length / legs[drive.channel]) for drive in self.drives if drive.channel in legs
        ]
        tops = self.machine.top_accelerations
        speed = min(drive.speed * ratio for drive, ratio in movers)
        acceleration = min(min(d.acceleration, tops[d.channel]) * ratio for d, ratio in movers)
        return speed, acceleration

    def _set_acceleration(self, acceleration: float) -> None:
        command = f"M204 T{decimal(acceleration)}"
        if command != self._acceleration:
            found = decimal(self.machine.travel_acceleration)
            self._undo.setdefault("acceleration", f"M204 T{found}")
            self._printer.ask(command)
            self._acceleration = command

    def _use_millimetres(self) -> str:
        """Returns the list of settings, which also shows the unit."""
        settings = "\n".join(self._printer.ask("M503"))
        if not _INCHES.search(settings):
            return settings
        self._undo.setdefault("unit", "G20")
        self._printer.ask("G21")
        return "\n".join(self._printer.ask("M503"))

    def _survey(self) -> dict[str, tuple[float, float]]:
        """Read the mechanics, refuse what does not fit, and return each channel's travel."""
        if _JOINT_MOTORS.search(self._optional("M114")):
            raise self.refusal(
                "its motors do not move one axis each, as on a CoreXY or delta printer. "
                "Only Cartesian printers are supported"
            )
        was_borrowed = "unit" in self._undo
        self._machine = self._read_machine(self._use_millimetres())
        self._read_offsets()
        travel = self._read_travel()
        if "unit" in self._undo and not was_borrowed:
            self._printer.ask(self._undo["unit"])
            del self._undo["unit"]
        for drive in self.drives:
            # A rotation stage is a linear axis whose "millimetres" are scaled to degrees.
            self.require_fit(drive, "deg" if drive.unit == "deg" else "mm", *travel[drive.channel])
            top_speed = self._machine.top_speeds[drive.channel]
            if drive.speed > top_speed * 1.001:
                raise self.refusal(
                    f"the bench moves axis {drive.channel} at {drive.speed:g} mm/s, but the "
                    f"printer at most at {top_speed:g} mm/s (M203): lower the bench's speed"
                )
        return travel

    def _read_machine(self, settings: str) -> Machine:
        def by_channel(code: str) -> dict[str, float]:
            match = re.search(rf"{code} {_XYZ}", settings)
            if not match or min(map(float, match.groups())) <= 0:
                raise self.garbled(f"no {code} in the list of settings")
            return dict(zip(CHANNELS, map(float, match.groups()), strict=True))

        acceleration = _TRAVEL_ACCELERATION.search(settings)
        if not acceleration:
            raise self.garbled("no M204 in the list of settings")
        limits = by_channel("M203"), by_channel("M201")
        return Machine(by_channel("M92"), *limits, float(acceleration[1]))

    def _read_offsets(self) -> None:
        """G92, M206 and G54 shift the coordinates that moves are given in, but not the count."""
        coordinates, counts = self._read_position()
        for channel, steps_per_mm in self.machine.steps_per_mm.items():
            offset = coordinates[channel] - counts[channel] / steps_per_mm
            is_rounding = abs(offset) <= 1.001 * (REPORT_ROUNDING_MM + 0.5 / steps_per_mm)
            self._offsets[channel] = 0.0 if is_rounding else round(offset, 2)

    def _read_travel(self) -> dict[str, tuple[float, float]]:
        travel = dict.fromkeys(CHANNELS, (-math.inf, math.inf))
        limits = _SOFT_LIMITS.search(self._optional("M211").replace("\n", " "))
        # With levelling on, the offset of Z is not known. It is checked before the first move.
        known = "XY" if self._levelling() else CHANNELS
        for index, channel in enumerate(known if limits else ""):
            assert limits
            low, high = (float(limits[index + n]) - self._offsets[channel] for n in (1, 4))
            travel[channel] = round(low, 2), round(high, 2)
        return travel

    def _levelling(self) -> bool | None:
        """Whether bed levelling is on, or None if the firmware was built without it."""
        state = _LEVELLING.search(self._optional("M420"))
        return state[1].lower() == "on" if state else None

    def _remember_levelling(self) -> bool:
        """Returns whether it is on."""
        is_on = self._levelling()
        if is_on is not None:
            self._undo.setdefault("levelling", f"M420 S{is_on:d}")
        return bool(is_on)

    def _read_counts(self) -> dict[str, int]:
        return self._read_position()[1]

    def _read_position(self) -> tuple[dict[str, float], dict[str, int]]:
        """The coordinates in the workspace, and the counts of steps from the machine's zero."""
        reply = "\n".join(self._printer.ask("M114"))
        reports = _POSITION.findall(reply)
        if not reports:
            raise self.garbled(reply)
        values = [float(value) for value in reports[-1]]  # earlier ones came unasked
        coordinates = dict(zip(CHANNELS, values[:3], strict=True))
        return coordinates, dict(zip(CHANNELS, map(round, values[3:]), strict=True))

    def _optional(self, command: str) -> str:
        return "\n".join(self._printer.ask_if_known(command))


def _duration(length: float, speed: float, acceleration: float) -> float:
    peak = min(speed, math.sqrt(length * acceleration))
    return length / peak + peak / acceleration
