"""What is assumed of every stage, tried with one small, slow move of each axis and back."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from echobench.acquire.bench import AXES, Axis
from echobench.acquire.routes import Poses, route
from echobench.errors import InputError
from echobench.instruments.errors import Glitch
from echobench.instruments.stage import Drive, Stage
from echobench.simulators.launch import SimulatedBench
from echobench.workflows.exercise.assumption import Checklist, NotChecked, Trial, Undo, require

STEP, SPEED = 5.0, 2.0
"""In mm or degrees, and that per second."""
SMALLEST_STEP = 0.5
POLL_SECONDS = 0.05
SIZES = {"mm": 1.0, "um": 1000.0, "in": 1 / 25.4, "deg": 1.0}
"""A millimetre or a degree, in each unit that a controller may count in."""
WAYS = {
    "x": ("the way the antenna looks", "against the way the antenna looks"),
    "y": ("left, seen from behind the antenna", "right, seen from behind the antenna"),
    "z": ("up, or to the top of the image", "down, or to the bottom of the image"),
    "rotation": ("anticlockwise, seen from above", "clockwise, seen from above"),
}


def _slow_down(stage: Stage) -> Undo:
    drives = stage.drives
    stage.drives = [
        replace(each, speed=min(each.speed, SPEED * SIZES[each.unit])) for each in drives
    ]

    def undo() -> list[str]:
        stage.drives = drives
        return []

    return undo


STAGE = Checklist(
    "Every stage",
    Stage,
    f"Each axis moves by at most {STEP:g} mm or degrees and back, at {SPEED:g} mm/s or deg/s at "
    "most, within the bench's travel and keep-outs. One more such move is halted. A controller "
    "with no speed setting uses its own. Watch the axes: you will be asked what they did. Homing, "
    "a longer move and a restart each need your yes.",
    _slow_down,
)


class Trip(NamedTuple):
    """One axis's move away from where it stood."""

    name: str
    step: str
    planned_s: float
    said_stopped_s: float
    short_when_stopped: bool
    went_the_right_way: bool | None
    went_that_far: bool | None


def _axes(trial: Trial[Stage]) -> dict[str, Axis]:
    present = trial.station.bench.axes.present
    return {name: axis for name, axis in present.items() if axis.controller == trial.device.role}


def _drive(trial: Trial[Stage], axis: Axis) -> Drive:
    return next(drive for drive in trial.device.drives if drive.channel == axis.channel)


def _seconds(trial: Trial[Stage], axis: Axis, step: float) -> float:
    drive = _drive(trial, axis)
    length = abs(step) / axis.kind.units[axis.unit]
    peak = min(drive.speed, np.sqrt(length * drive.acceleration))
    return float(length / peak + peak / drive.acceleration)


def _shifted(pose: Poses, name: str, step: float) -> Poses:
    shifted = pose.copy()
    shifted[AXES.index(name)] += step
    return shifted


def _ready(trial: Trial[Stage]) -> Poses:
    """Where the axes stand, once they are homed and within their travel."""
    station, person = trial.station, trial.person
    if names := station.motion.unreferenced():
        question = f"Not referenced: {', '.join(names)}. Homing takes every axis to its switch, at "
        if not person.allows(
            question + "the controller's speed. Is the way clear, and may it home?"
        ):
            raise NotChecked("the axes are not homed")
        station.motion.home()
    pose = station.motion.ready()
    # The way out is the way in, backwards: a printer's nozzle leaves its bed before it goes across.
    for name, axis in sorted(_axes(trial).items(), key=lambda each: -each[1].homing_order):
        place = pose[AXES.index(name)]
        if outside := float(np.clip(place, *axis.travel) - place):
            distance = axis.kind.format(abs(outside), 3)
            question = (
                f"Axis {name} stands {distance} outside its travel. May it move there, slowly?"
            )
            if abs(outside) > axis.tolerance and not person.allows(question):
                raise NotChecked(f"axis {name} stands outside its travel")
            pose = pose.copy()
            pose[AXES.index(name)] = np.clip(place, *axis.travel)
            try:
                station.motion.go(pose)
            except InputError as error:
                raise NotChecked(str(error)) from None
    return pose


def _step(trial: Trial[Stage], pose: Poses, name: str, axis: Axis) -> float:
    """The longest that has room on both sides, in case the axis runs backwards. Else on one."""
    unit = axis.kind.units["deg" if name == "rotation" else "mm"]

    def is_free(step: float) -> bool:
        there = _shifted(pose, name, step)
        try:
            route(pose, there, trial.station.bench)
        except InputError:
            return False
        return bool(axis.travel[0] <= there[AXES.index(name)] <= axis.travel[1])

    lengths = [size * unit for size in (STEP, STEP * 0.4, SMALLEST_STEP)]
    steps = [each for each in lengths[:2] if is_free(each) and is_free(-each)]
    steps += [sign * each for each in lengths for sign in (1, -1) if is_free(sign * each)]
    if not steps:
        raise NotChecked(f"axis {name} has no room to move")
    return steps[0]


def _trip(trial: Trial[Stage], start: Poses, name: str, axis: Axis) -> Trip:
    motion, clock, person = trial.station.motion, trial.station.clock, trial.person
    step = _step(trial, start, name, axis)
    there, planned_s = _shifted(start, name, step), _seconds(trial, axis, step)

    def place(simulator: SimulatedBench) -> float:
        return float(simulator.state()["positions"][name])

    length, carried = axis.kind.format(abs(step), 3), trial.station.bench.stages_carry
    warning = f"Axis {name} will move by {length}. Note where the {carried} stands. Ready?"
    if person.ask(warning, lambda simulator: True) is False:
        raise NotChecked(f"you did not want axis {name} to move")
    before, began = person.look(place), clock.now()
    motion.start(there)
    moving, pose = motion.read()
    while moving and clock.now() < began + 3 * planned_s + 2:
        motion.wait(POLL_SECONDS)
        moving, pose = motion.read()
    said_stopped_s = clock.now() - began
    short = not moving and abs(pose - there)[AXES.index(name)] > max(axis.tolerance, abs(step) / 50)
    motion.wait(planned_s - said_stopped_s)
    motion.rest()
    way = person.ask(
        f"Axis {name} has moved. Did the {carried} go {WAYS[name][step < 0]}?",
        lambda simulator: (place(simulator) - before) * step > 0,
    )
    far = person.ask(
        f"Was that by {length}?",
        lambda simulator: abs(abs((place(simulator) - before) / step) - 1) < 0.1,
    )
    motion.go(start)
    motion.wait(planned_s - said_stopped_s)
    return Trip(name, length, planned_s, said_stopped_s, bool(short), way, far)


def _trips(trial: Trial[Stage]) -> list[Trip]:
    start = _ready(trial)
    return [_trip(trial, start, name, axis) for name, axis in _axes(trial).items()]


def _has_its_own_speed(stage: Stage) -> bool:
    return any("its own speed" in fact for fact in stage.examine())


def as_seen(answers: dict[str, bool | None], fault: str) -> str:
    wrong = [name for name, answer in answers.items() if answer is False]
    require(not wrong, f"{', '.join(wrong)}: {fault}")
    if unseen := [name for name, answer in answers.items() if answer is None]:
        raise NotChecked(
            f"it takes a person to see that, and none answered for {', '.join(unseen)}"
        )
    return f"seen for {', '.join(answers)}"


@STAGE.assumes("arrives")
def _arrives(trial: Trial[Stage]) -> str:
    """An axis reads back within the bench's tolerance of its target."""
    return ", ".join(f"{trip.name} by {trip.step} and back" for trip in trial.once(_trips))


@STAGE.assumes("direction")
def _direction(trial: Trial[Stage]) -> str:
    """Each axis moves the way that the bench says. You are asked."""
    answers = {trip.name: trip.went_the_right_way for trip in trial.once(_trips)}
    return as_seen(answers, "went another way, so check `channel` and `direction` in the bench")


@STAGE.assumes("distance")
def _distance(trial: Trial[Stage]) -> str:
    """Each axis moves as far as its controller counts. You are asked."""
    answers = {trip.name: trip.went_that_far for trip in trial.once(_trips)}
    return as_seen(answers, "went another distance, so check the controller's steps per unit")


@STAGE.assumes("stopped-means-there")
def _stopped_means_there(trial: Trial[Stage]) -> str:
    """The controller says that a move is over only when it is."""
    for trip in trial.once(_trips):
        too_soon = trip.short_when_stopped or trip.said_stopped_s < trip.planned_s / 20
        require(not too_soon, f"axis {trip.name} was said to have stopped while on its way")
    return "no axis was said to have stopped early"


@STAGE.assumes("speed")
def _speed(trial: Trial[Stage]) -> str:
    """A move takes the time that its speed and acceleration give."""
    if _has_its_own_speed(trial.device):
        raise NotChecked("the controller has no speed setting")
    if "stopped-means-there" in trial.broken:
        raise NotChecked("the controller does not tell when a move ends")
    trips = trial.once(_trips)
    times = ", ".join(
        f"{t.name} took {t.said_stopped_s:.1f} s for {t.planned_s:.1f} s" for t in trips
    )
    require(
        all(0.8 * t.planned_s < t.said_stopped_s < 1.3 * t.planned_s + 0.5 for t in trips), times
    )
    return times


@STAGE.assumes("halts")
def _halts(trial: Trial[Stage]) -> str:
    """A halt stops a move."""
    stage, motion = trial.device, trial.station.motion
    trial.once(_trips)
    if trial.broken or _has_its_own_speed(stage):
        raise NotChecked("that needs a move that is known to be slow, and to go where it should")
    question = "Stopping a move makes this controller need homing again. May that be tried?"
    if stage.halting_costs_reference and not trial.person.allows(question):
        raise NotChecked("it would cost the homing")
    start = _ready(trial)
    name, axis = next(iter(_axes(trial).items()))
    step = _step(trial, start, name, axis)
    if _seconds(trial, axis, step) < 1:
        raise NotChecked(f"axis {name} has no room for a move that is long enough to stop")
    motion.start(_shifted(start, name, step))
    motion.wait(_seconds(trial, axis, step) / 4)
    stage.halt()
    stage.make_safe()
    motion.forget()
    motion.wait(_seconds(trial, axis, step))
    share = (motion.read()[1] - start)[AXES.index(name)] / step
    if not motion.unreferenced():
        motion.go(start)
    require(share < 0.95, f"axis {name} went on to its target")
    return f"axis {name} stopped after {share:.0%} of its move"


def restart(trial: Trial[Any]) -> None:
    """An experiment for `Trial.once`: the person switches a homed controller off and on."""
    role = trial.device.role
    if not trial.person.allows(f"{role}: will you restart it? It will need homing afterwards."):
        raise NotChecked("the controller was not restarted")
    if trial.station.motion.unreferenced():
        _ready(trial)
    task = f"{role}: switch it off and on now, and wait until it has started. Done?"

    def stand_in(simulator: SimulatedBench) -> bool:
        simulator.power_cycle(role)
        return True

    if not trial.person.ask(task, stand_in):
        raise NotChecked("the controller was not restarted")
    trial.station.motion.forget()
    try:
        trial.device.connect()
    except Glitch:  # A USB port went away with the power, and only a failure shows that.
        trial.device.connect()


@STAGE.assumes("restart-shows")
def _restart_shows(trial: Trial[Stage]) -> str:
    """After a restart, no axis passes for homed. You are asked to switch it off and on."""
    trial.once(restart)
    homed = [name for name, axis in _axes(trial).items() if trial.device.referenced(axis.channel)]
    require(not homed, f"{', '.join(homed)} passed for homed, so always scan with --home")
    return "every axis needs homing now"
