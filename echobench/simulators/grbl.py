"""A GRBL board with open-loop steppers, homing and hard limits."""

import math
import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from echobench.errors import InputError
from echobench.simulators import grbl_boards as boards
from echobench.simulators.gcode import AXES, MM_PER_INCH, Block, Modes, interpret
from echobench.simulators.lab import Lab
from echobench.simulators.motion import Axis
from echobench.simulators.settings import Table
from echobench.simulators.stage import Controller
from echobench.simulators.wire import RefusedError

PLANNER_BLOCKS = 15
LINE_LENGTH = 80
CRITICAL_EVENT = 79

Job = Iterator[float]
"""A line being obeyed. It yields each bench time until which it has to wait."""


class Move(NamedTuple):
    target: dict[str, float]
    feed: float
    jog: bool


class Grbl(Controller):
    terminator = re.compile(rb"[\r\n?!~\x18\x80-\xff]")
    channels = tuple(AXES)
    models = tuple(boards.FIRMWARES)
    breakable = ("reports-when-asked",)

    def __init__(self, role: str, lab: Lab, table: Table) -> None:
        super().__init__(role, lab, table)
        self._firmware, self._is_hal = boards.FIRMWARES[self.model], self.model == "grblHAL"
        defaults = self._firmware.settings
        if unknown := self.setup.settings.keys() - defaults.keys():
            raise InputError(f"{role}: {self.model} has no setting ${min(unknown)}")
        given = {key: type(defaults[key])(value) for key, value in self.setup.settings.items()}
        self._settings = {**defaults, **given}
        for index, name in enumerate(AXES):
            axis = self.wired_or_spare(name)
            if axis.unit not in ("mm", "deg"):
                raise InputError(f"GRBL counts in mm, so axis {axis.name} needs unit mm or deg")
            self._settings[boards.MAX_RATE + index] = round(axis.bench_speed * 60, 3)
            self._settings[boards.ACCELERATION + index] = round(axis.bench_acceleration, 3)
            if axis.name:
                stated = given.get(boards.TRAVEL + index)
                travel = boards.build_machine(axis, self._settings, stated)
                self._settings[boards.TRAVEL + index] = round(travel, 3)
        self._settings |= given
        self._output: list[str] = []
        self._moves: deque[Move] = deque()
        self._lines: deque[str] = deque()
        self._slip: tuple[Axis, float] | None = None
        self._restart(alarm=self._locks_at_start() and not lab.simulation.referenced)
        self._output.clear()

    def _locks_at_start(self) -> bool:
        homing = int(self._settings[boards.HOMING])
        return bool(homing & boards.LOCK_AT_START if self._is_hal else homing)

    def _build_info(self) -> list[str]:
        lines = [f"[VER:{self._firmware.version}:]"]
        if not self._is_hal:
            return [*lines, f"[OPT:V,{PLANNER_BLOCKS},128]"]
        options = "VNM" + ("Z" if int(self._settings[boards.HOMING]) & boards.ZERO_AT_HOME else "")
        options += "" if self._locks_at_start() else "L"
        return [*lines, f"[OPT:{options},{PLANNER_BLOCKS},128,3,0]", "[FIRMWARE:grblHAL]"]

    def _restart(self, *, alarm: bool) -> None:
        self._alarm, self._halted, self._held = alarm, False, False
        self._moves.clear()
        self._lines.clear()
        self._line, self._modes, self._reports = b"", Modes(), 0
        self._job: Job | None = None
        self._wake, self._slip = 0.0, None
        for axis in self.axes.values():
            axis.powered |= self._settings[boards.IDLE_DELAY] == 255
        self._output += ["", self._firmware.banner]
        if alarm and self._is_hal:
            self._output += ["ALARM:11", "[MSG:Homing cycle required]"]
        elif alarm:
            self._output.append("[MSG:'$H'|'$X' to unlock]")

    def reboot(self) -> None:
        super().reboot()
        self._restart(alarm=self._locks_at_start())

    @property
    def may_speak(self) -> bool:
        return not self.lab.instant and bool(self._output or self._job or self._moves)

    def answer(self, message: bytes) -> bytes:
        self._line += message[:-1]  # real-time bytes are picked out of the middle of lines
        now, last = self.lab.now(), message[-1:]
        if last == b"\x18":
            self._reset(now)
        elif self._halted and not self._is_hal:
            pass
        elif last in (b"\r", b"\n"):
            self._lines.append(self._line.decode("latin-1"))
            self._line = b""
        elif last == b"?":
            self.lab.polled(self.end)
            self._report_status()
        elif last in (b"!", b"\x85"):
            self._hold(now, jogs_only=last != b"!")
        elif last == b"~" and self._held and self.end <= now:
            self._held = False
            self._begin(now)
        self._work()
        output, self._output = self._output, []
        return "".join(f"{line}\r\n" for line in output).encode()

    def _work(self) -> None:
        while self._job or self._lines:
            if self._job is None:
                self._job = self._obey(self._lines.popleft())
            elif self._wake > self.lab.now():
                if not self.lab.instant or math.isinf(self._wake):
                    return
                self.lab.wait(lambda: self._wake)
                continue
            if (wake := next(self._job, None)) is None:
                self._job = None
            self._wake = wake or 0.0

    def update(self, now: float) -> None:
        super().update(now)
        while self._moves and not self._held and (end := max(self.end, self._begun)) <= now:
            self._finish_slip()
            self._moves.popleft()
            self._begin(end)
            super().update(now)
        idle_delay = self._settings[boards.IDLE_DELAY]
        if idle_delay != 255 and not self._moves and self.end + idle_delay / 1000 <= now:
            self._release_all(now, "idle")

    def _begin(self, time: float) -> None:
        """Start the first move in the planner: a straight line within each axis's limits."""
        self._begun: float = time
        if math.isinf(self._wake):
            self._wake = time
        if not self._moves:
            return
        target, feed, _ = self._moves[0]
        axes = {self.axes[name]: reading for name, reading in target.items()}
        steps = {axis: abs(reading - axis.rest - axis.offset) for axis, reading in axes.items()}
        length = math.hypot(*steps.values())
        shares = {axis: step / length for axis, step in steps.items() if step > 1e-9}

        def limit(first: int) -> float:
            return min(self._limit(first, axis) / share for axis, share in shares.items())

        for axis, share in shares.items():
            axis.speed = share * min(feed, limit(boards.MAX_RATE)) / 60
            axis.acceleration = axis.deceleration = share * limit(boards.ACCELERATION)
        for axis in self.axes.values():
            axis.powered = True
        self.move({axis: axes[axis] for axis in shares}, time)

    def _limit(self, first: int, axis: Axis) -> float:
        return max(self._settings[first + AXES.index(axis.channel)], 1e-3)

    def tripped(self, axis: Axis, cause: str, time: float) -> None:
        if cause == "stall" or not self._settings[boards.HARD_LIMITS]:
            self._slip = axis, axis.target - axis.rest  # the steps go on; the stage does not
            return
        self._release_all(time, cause)
        self._halt("ALARM:1")

    def _finish_slip(self) -> None:
        if self._slip:
            self._slip[0].offset += self._slip[1]
        self._slip = None

    def _halt(self, alarm: str) -> None:
        """A critical alarm, after which only a reset gets through. grblHAL still reports."""
        self._output += [alarm, "[MSG:Reset to continue]"]
        self._alarm = self._halted = True
        self._job, self._wake = None, 0.0
        self._moves.clear()
        self._lines.clear()

    def _release_all(self, time: float, cause: str) -> None:
        for axis in self.axes.values():
            fallen = self.release(axis, time, cause)
            axis.offset -= fallen  # a step count does not notice a fall

    def _reset(self, now: float) -> None:
        moving = self.end > now
        if moving:
            self._output.append("ALARM:6" if self.homing else "ALARM:3")
            self._release_all(now, "homing-stopped" if self.homing else "command")
        stays_locked = self._alarm and not int(self._settings[boards.HOMING]) & boards.RESET_UNLOCKS
        self._restart(alarm=stays_locked or moving)

    def _hold(self, now: float, *, jogs_only: bool) -> None:
        jogging = bool(self._moves) and self._moves[0].jog
        if self._alarm or self.homing or (jogs_only and not jogging):
            return
        for axis in self.axes.values():
            self.stop(axis, now)
        if jogging:
            self._moves = deque([Move({}, 0.0, jog=True)])
        self._held = not jogging

    def _state(self) -> str:
        if self._alarm:
            return "Alarm"
        if self._held:
            return "Hold:1" if self.end > self.lab.now() else "Hold:0"
        if any(map(self.seems_moving, self.axes.values())):
            return "Jog" if self._moves and self._moves[0].jog else "Run"
        return "Idle"

    def _report_status(self) -> None:
        if self.homing:
            return
        now, mask = self.lab.now(), int(self._settings[boards.REPORT_MASK])
        scale, digits = (MM_PER_INCH, 4) if self._settings[boards.INCHES] else (1.0, 3)
        axes = [self.axes[name] for name in AXES]
        position = ",".join(f"{axis.reading(now) / scale:z.{digits}f}" for axis in axes)
        fields = [self._state(), f"{'MPos' if mask & 1 else 'WPos'}:{position}"]
        if mask & 2:
            fields.append(f"Bf:{PLANNER_BLOCKS - len(self._moves)},128")
        feed = 60 * math.hypot(*(axis.at(now).velocity for axis in axes)) / scale
        fields.append(f"FS:{feed:.0f},0")
        if self._reports % 10 == 0:
            fields.append("WCO:" + ",".join([f"{0:.{digits}f}"] * len(AXES)))
        elif self._reports % 10 == 1:
            fields.append("Ov:100,100,100")
        self._reports += 1
        self._output.append(f"<{'|'.join(fields)}>")

    def _obey(self, text: str) -> Job:
        line = re.sub(r"\([^)]*\)?|;.*|[\x00- /]", "", text).upper()
        was_halted = self._halted
        while self._held:  # lines wait unread during a hold
            yield math.inf
        try:
            if len(line) >= LINE_LENGTH:
                raise RefusedError(11)
            if self._halted and line not in ("$$", "$G", "$I"):
                raise RefusedError(CRITICAL_EVENT)
            if line.startswith("$"):
                yield from self._system(line[1:])
            elif line:
                if self._alarm or self._state() == "Jog":
                    raise RefusedError(9)
                block = interpret(line, self._modes, self._planned())
                self._modes = block.modes
                yield from self._carry_out(block, jog=False)
        except RefusedError as error:
            self._output.append(f"error:{error.code}")
        else:
            if was_halted or not self._halted:
                self._output.append("ok")

    def _planned(self) -> dict[str, float]:
        position = {name: axis.rest + axis.offset for name, axis in self.axes.items()}
        for move in self._moves:
            position |= move.target
        return position

    def _until_planner_holds(self, most: int) -> Job:
        while len(self._moves) > most:
            yield math.inf if self._held else self.end
            self.update(self.lab.now())

    def _carry_out(self, block: Block, *, jog: bool) -> Job:
        if block.dwell is not None:
            if not any(axis.claims_stopped for axis in self.axes.values()):
                yield from self._until_planner_holds(0)
            yield self.lab.now() + block.dwell
        if not block.target:
            return
        lowest = {name: -self._limit(boards.TRAVEL, self.axes[name]) for name in block.target}
        within = all(lowest[name] <= reading <= 0 for name, reading in block.target.items())
        if self._settings[boards.SOFT_LIMITS] and not within:
            if jog:
                raise RefusedError(15)
            for axis in self.axes.values():
                self.stop(axis, self.lab.now())
            self._halt("ALARM:2")
            return
        yield from self._until_planner_holds(PLANNER_BLOCKS - 1)
        steps = {name: round(reading, 3) for name, reading in block.target.items()}
        self._moves.append(Move(steps, block.modes.feed if block.modes.motion else math.inf, jog))
        if len(self._moves) == 1:
            self._begin(self.lab.now())

    def _system(self, line: str) -> Job:
        state = self._state()
        if line == "":
            self._output.append("[HLP:$$ $# $G $I $N $x=val $Nx=line $J=line $SLP $C $X $H ~ ! ?]")
        elif line == "G":
            if "reports-when-asked" in self.broken:
                self._report_status()
            self._output.append(self._modes.report())
        elif line == "X":
            self._output += ["[MSG:Caution: Unlocked]"] * self._alarm
            self._alarm = False
        elif line.startswith("J="):
            if state not in ("Idle", "Jog"):
                raise RefusedError(8)
            block = interpret(line[2:], self._modes, self._planned(), jog=True)
            yield from self._carry_out(block, jog=True)
        elif state not in ("Idle", "Alarm") and (line, state) != ("$", "Jog"):
            raise RefusedError(8)
        elif line == "$":
            self._output += [
                f"${key}={value:{'d' if isinstance(value, int) else '.3f'}}"
                for key, value in self._settings.items()
                if key not in self._firmware.unlisted
            ]
            self._output += self._firmware.text_settings
        elif line == "I":
            self._output += self._build_info()
        elif line == "N":
            self._output += ["$N0=", "$N1="]
        elif line.startswith("H"):
            yield from self._home(line)
        else:
            self._store(line)

    def _home(self, line: str) -> Job:
        if not self._settings[boards.HOMING]:
            raise RefusedError(5)
        if line != "H":
            raise RefusedError(3)
        self._moves.clear()
        self._alarm = True  # until the cycle is through
        for names in "Z", "XY":
            for axis in (self.axes[name] for name in names):
                axis.powered, axis.speed = True, max(self._settings[boards.HOMING_RATE], 1e-3) / 60
                axis.acceleration = axis.deceleration = self._limit(boards.ACCELERATION, axis)
                self.home(axis, self.lab.now())
            yield self.end
            self.update(self.lab.now())
        self._alarm = False

    def _store(self, line: str) -> None:
        key, equals, text = line.partition("=")
        if not key.isdecimal():
            raise RefusedError(3 if key[:1].isdecimal() or key.startswith(("H", "X", "G")) else 2)
        if not equals or int(key) not in self._settings:
            raise RefusedError(3)
        if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)", text):
            raise RefusedError(2)
        if float(text) < 0:
            raise RefusedError(4)
        if int(key) == boards.SOFT_LIMITS and float(text) and not self._settings[boards.HOMING]:
            raise RefusedError(10)
        self._settings[int(key)] = type(self._firmware.settings[int(key)])(float(text))
