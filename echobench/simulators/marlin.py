"""A Cartesian 3-D printer that runs Marlin 2, with open-loop steppers and a switch at each zero."""

import math
from typing import NamedTuple

from echobench.errors import InputError
from echobench.simulators.gcode import AXES, MM_PER_INCH
from echobench.simulators.lab import Lab
from echobench.simulators.marlin_builds import axis_words, capabilities
from echobench.simulators.marlin_queue import Job, MarlinQueue, UnknownCommandError, Words
from echobench.simulators.motion import Axis
from echobench.simulators.settings import Table

PLANNER_BLOCKS, FEWEST_STEPS = 15, 6
FIRST_MOVE_DELAY_S, MOVES_THAT_END_THE_DELAY = 0.1, 3
IDLE_TIMEOUT_S, QUICK_STOP_S = 120.0, 1.0
TOP_SPEEDS, TOP_ACCELERATIONS, HOMING_SPEEDS = (300, 300, 5), (3000, 3000, 100), (50, 50, 4)
SAFE_TO_STOP_MM_S, LOST_IN_A_QUICK_STOP_MM = 10.0, 0.16
BED_SLOPE = 1 / 200
HEATING = ("M104", "M109", "M140", "M190")


class Move(NamedTuple):
    target: dict[str, float]
    speed: float
    acceleration: float


def by_axis(values: tuple[float, ...]) -> dict[str, float]:
    return dict(zip(AXES, values, strict=True))


class Marlin(MarlinQueue):
    channels = tuple(AXES)
    models = ("2.1.2", "2.0.9")

    def __init__(self, role: str, lab: Lab, table: Table) -> None:
        super().__init__(role, lab, table)
        build = self.options
        self._steps_per_mm = by_axis(build.steps_per_mm)
        self._top_speeds = by_axis(build.top_speeds or TOP_SPEEDS)
        self._top_accelerations = by_axis(TOP_ACCELERATIONS)
        self._limits: dict[str, tuple[float, float]] = {}
        for index, name in enumerate(AXES):
            axis = self.wired_or_spare(name)
            if axis.unit not in ("mm", "deg"):
                raise InputError(f"Marlin counts in mm, so axis {axis.name} needs unit mm or deg")
            if not build.top_speeds:
                self._top_speeds[name] = max(self._top_speeds[name], math.ceil(axis.bench_speed))
            top = max(self._top_accelerations[name], math.ceil(axis.bench_acceleration))
            self._top_accelerations[name] = top
            fitted = min(0, math.floor(axis.reach[0])), max(0, math.ceil(axis.reach[1]))
            self._limits[name] = (0, build.size[index]) if build.size else fitted
        self._restart()
        self._relative, self._feed_percentage = build.relative, build.feed_percentage
        self._unit = MM_PER_INCH if build.inches else 1.0
        self._levelling = build.levelling == "on"
        self._position["Z"] -= self._bed_height(self._position)
        if lab.simulation.referenced:
            self._idle_timeout = 0.0

    def _restart(self) -> None:
        self._relative, self._unit, self._levelling, self._soft_limits = False, 1.0, False, True
        self._speed, self._feed_percentage, self._acceleration = 25.0, 100.0, 3000.0
        self._offsets = by_axis(self.options.workspace_offset)
        self._idle_timeout, self._last_active = IDLE_TIMEOUT_S, self.lab.now()
        self._moves: list[Move] = []
        self._start_at = self._discard_until = 0.0
        self._adopt_steppers()

    def _adopt_steppers(self) -> None:
        """`_position` is what the last command asked for, and `_counts` what was planned."""
        self._position = {name: self.axes[name].rest + self.axes[name].offset for name in AXES}
        self._counts = self._in_steps(self._position)
        self._position["Z"] -= self._bed_height(self._position)

    def reboot(self) -> None:
        super().reboot()
        self._restart()

    def _in_steps(self, position: dict[str, float]) -> dict[str, float]:
        return {name: round(value * self._steps_per_mm[name]) for name, value in position.items()}

    def _bed_height(self, position: dict[str, float]) -> float:
        return BED_SLOPE * (position["X"] + position["Y"]) if self._levelling else 0.0

    def update(self, now: float) -> None:
        super().update(now)
        while self._moves and (start := max(self.end, self._start_at)) <= now:
            self._begin(start)
            super().update(now)
        idle_since = max(self.end, self._last_active)
        if self._idle_timeout and not self._moves and idle_since + self._idle_timeout <= now:
            self._release_all(now, "idle")

    def _begin(self, time: float) -> None:
        """Start the first move, and with it those that carry on in its direction."""
        here = {name: axis.rest + axis.offset for name, axis in self.axes.items()}
        move = self._moves.pop(0)
        while self._moves and self._carries_on(here, move, self._moves[0]):
            move = self._moves.pop(0)
        length = math.dist([here[name] for name in AXES], [move.target[name] for name in AXES])
        legs = {name: abs(move.target[name] - here[name]) for name in AXES}
        shares = {name: leg / length for name, leg in legs.items() if leg > 1e-9}
        speeds = [self._top_speeds[name] / share for name, share in shares.items()]
        ramps = [self._top_accelerations[name] / share for name, share in shares.items()]
        for name, share in shares.items():
            axis = self.axes[name]
            axis.powered, axis.speed = True, share * min(move.speed, *speeds)
            axis.acceleration = axis.deceleration = share * min(move.acceleration, *ramps)
        self.move({self.axes[name]: move.target[name] for name in shares}, time)

    @staticmethod
    def _carries_on(here: dict[str, float], move: Move, following: Move) -> bool:
        start, corner, end = ([at[n] for n in AXES] for at in (here, move.target, following.target))
        detour = math.dist(start, corner) + math.dist(corner, end)
        return move[1:] == following[1:] and detour < 1.01 * math.dist(start, end)

    def tripped(self, axis: Axis, cause: str, time: float) -> None:
        if cause == "limit-switch":
            self.output.append(f"echo:endstops hit:  {axis.channel}:{axis.reading(time):.2f}")
        axis.offset += axis.target - axis.rest  # the planner believes that it arrived

    def _release_all(self, time: float, cause: str) -> None:
        for axis in self.axes.values():
            axis.offset -= self.release(axis, time, cause)  # a step count does not notice a fall
            axis.referenced = False

    def quick_stop(self, now: float) -> None:
        was_homing = self.homing
        self._moves.clear()
        for axis in self.axes.values():
            velocity = axis.at(now).velocity
            self.stop(axis, now, dead=True)
            if abs(velocity) > SAFE_TO_STOP_MM_S:
                slip = math.copysign(LOST_IN_A_QUICK_STOP_MM, velocity)
                axis.jump(axis.rest + slip, now)
                axis.offset -= slip
        self._adopt_steppers()
        self._discard_until = now + QUICK_STOP_S
        if was_homing:
            self._release_all(now, "homing-stopped")
            self.kill("echo:Homing Failed")

    def auto_reports(self) -> list[str]:
        return [" T:21.00 /0.00 B:21.00 /0.00 @:0 B@:0", self._report_position()]

    def obey(self, code: str, words: Words) -> Job:
        given = {name: value for name, value in words.items() if value is not None}
        if code in HEATING and given.get("S"):
            self.lab.record("heated", self.role)
        elif code in ("G0", "G1"):
            yield from self._until_planner_holds(PLANNER_BLOCKS - 1)
            self._plan(given)
        elif code in ("M400", "M410", "G4"):
            if "stopped-means-there" not in self.broken:
                yield from self._until_planner_holds(0)
            yield max(self._discard_until, self.lab.now() + given.get("P", 0) / 1e3)
        elif code == "G28":
            yield from self._home(words)
        elif code in ("M18", "M84") and "S" not in given:
            yield from self._until_planner_holds(0)
            self._release_all(self.lab.now(), "command")
        elif code == "M112":
            self._moves.clear()
            self._release_all(self.lab.now(), "command")
            self.kill("echo:M112 Shutdown")
        elif not self._set(code, given):
            self.output += self._report(code)

    def _until_planner_holds(self, most: int) -> Job:
        while len(self._moves) + (self.end > self.lab.now()) > most:
            yield max(self.end, self._start_at)
            self.update(self.lab.now())

    def _plan(self, given: dict[str, float]) -> None:
        now = self._last_active = self.lab.now()
        if given.get("E"):
            self.lab.record("extruded", self.role)
        if given.get("F", 0) > 0:
            self._speed = given["F"] * self._unit / 60
        for name in given.keys() & AXES:
            origin = self._position[name] if self._relative else -self._offsets[name]
            low, high = self._limits[name]
            target = origin + given[name] * self._unit
            is_limited = self._soft_limits and self.axes[name].referenced
            self._position[name] = min(max(target, low), high) if is_limited else target
        height = self._position["Z"] + self._bed_height(self._position)
        counts = self._in_steps(self._position | {"Z": height})
        if "arrives" in self.broken:  # as a skew correction would
            counts = {name: n + round(0.1 * self._steps_per_mm[name]) for name, n in counts.items()}
        most_steps = max(abs(counts[name] - self._counts[name]) for name in AXES)
        if most_steps < FEWEST_STEPS or now < self._discard_until:
            return
        if not self._moves and self.end <= now:
            self._start_at = now + FIRST_MOVE_DELAY_S
        self._counts = counts
        target_mm = {name: count / self._steps_per_mm[name] for name, count in counts.items()}
        speed = self._speed * self._feed_percentage / 100
        self._moves.append(Move(target_mm, speed, self._acceleration))
        if len(self._moves) >= MOVES_THAT_END_THE_DELAY:
            self._start_at = min(self._start_at, now)
            self.update(now)

    def _home(self, words: Words) -> Job:
        yield from self._until_planner_holds(0)
        names = [name for name in AXES if name in words] or list(AXES)
        lift, z = words.get("R", self.options.homing_lift) or 0.0, self.axes["Z"]
        # Until Z is homed it may be anywhere, so it goes up by the whole lift.
        height = max(lift, z.rest + z.offset) if z.referenced else z.rest + z.offset + lift
        if lift and names != ["Z"]:
            self._use_homing_ramp(z)
            z.travel(min(height - z.offset, z.soft_limits[1]), self.lab.now())
            yield from self._until_planner_holds(0)
        for name in names:
            self._use_homing_ramp(self.axes[name])
            self.home(self.axes[name], self.lab.now())
            yield from self._until_planner_holds(0)
            self.update(self.lab.now())
        self._levelling = self.options.levelling != "absent" and self.options.levels_after_homing
        self._last_active = self.lab.now()
        self._adopt_steppers()
        self.output.append(self._report_position())

    def _use_homing_ramp(self, axis: Axis) -> None:
        axis.powered, axis.speed = True, by_axis(HOMING_SPEEDS)[axis.channel]
        axis.acceleration = axis.deceleration = self._top_accelerations[axis.channel]

    def _set(self, code: str, given: dict[str, float]) -> bool:
        """Change a setting, if that is what the command does."""
        lengths = {name: given[name] * self._unit for name in given.keys() & AXES}
        if code in ("G20", "G21"):
            self._unit = MM_PER_INCH if code == "G20" else 1.0
        elif code in ("G90", "G91"):
            self._relative = code == "G91"
        elif code == "G92":
            self._offsets |= {name: each - self._position[name] for name, each in lengths.items()}
        elif code == "M17":
            for axis in self.axes.values():
                axis.powered = True
        elif code in ("M18", "M84"):
            self._idle_timeout, self._last_active = given["S"], self.lab.now()
        elif code == "M204" and given.get("T", 0) > 0:
            self._acceleration = given["T"] * self._unit
        elif code == "M211" and "S" in given:
            self._soft_limits = bool(given["S"])
        elif code == "M220" and given.get("S", 0) > 0:
            self._feed_percentage = given["S"]
        elif code == "M420" and "S" in given and self.options.levelling != "absent":
            height = self._position["Z"] + self._bed_height(self._position)
            self._levelling = bool(given["S"])
            self._position["Z"] = height - self._bed_height(self._position)
            return False  # it also reports
        else:
            return code in HEATING
        return True

    def _report(self, code: str) -> list[str]:
        settings = self._settings()
        if code in settings:
            return [settings[code]]
        if code == "M503":
            unit = "G21 ; (mm)" if self._unit == 1 else "G20 ; (in)"
            return ["echo:; Linear Units:", f"echo:  {unit}", *settings.values()]
        if code == "M114":
            return [self._report_position()]
        if code == "M115":
            return capabilities(self.model, self.options)
        if code == "M211":
            return self._report_limits()
        if code == "M220":
            return [f"FR:{self._feed_percentage:.0f}%"]
        if code == "M420" and self.options.levelling != "absent":
            return [f"echo:Bed Leveling {'ON' if self._levelling else 'OFF'}"]
        raise UnknownCommandError

    def _in_unit(self, millimetres: dict[str, float], colon: str = "") -> str:
        return axis_words({name: each / self._unit for name, each in millimetres.items()}, colon)

    def _settings(self) -> dict[str, str]:
        lists = {
            "M92": self._steps_per_mm | {"E": 500.0},
            "M203": self._top_speeds | {"E": 25.0},
            "M201": self._top_accelerations | {"E": 1e4},
            "M204": {"P": 3000.0, "R": 3000.0, "T": self._acceleration},
        }
        return {code: f"echo:  {code} {self._in_unit(values)}" for code, values in lists.items()}

    def _report_position(self) -> str:
        """Both halves say where the last move will end."""
        logical = {name: self._position[name] + self._offsets[name] for name in AXES}
        motors = "ABZ" if self.options.core_xy else AXES
        counts = dict(zip(motors, self._counts.values(), strict=True))
        return f"{self._in_unit(logical, ':')} E:0.00 Count {axis_words(counts, ':', 0)}"

    def _report_limits(self) -> list[str]:
        low, high = (
            axis_words({name: self._limits[name][end] + self._offsets[name] for name in AXES})
            for end in (0, 1)
        )
        limits, state = f"  Min:  {low}   Max:  {high}", "ON" if self._soft_limits else "OFF"
        if self.model.startswith("2.0"):
            return [f"echo:Soft endstops: {state}{limits}"]
        return [f"  M211 S{int(self._soft_limits)} ; {state}", limits]
