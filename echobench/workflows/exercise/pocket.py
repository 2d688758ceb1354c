"""What is assumed of the NanoVNAs and the LiteVNA."""

import numpy as np
from numpy.typing import NDArray

from echobench.instruments.nanovna import registers
from echobench.instruments.nanovna.analyser import PocketAnalyser
from echobench.instruments.nanovna.registers import LiteVna, NanoVnaV2
from echobench.instruments.nanovna.shell import UNCORRECTED, WITH_CHANNEL, NanoVna
from echobench.instruments.vna import Sweep, Sweeps
from echobench.simulators.launch import SimulatedBench
from echobench.workflows.exercise.assumption import (
    Broken,
    Checklist,
    NotChecked,
    Trial,
    Undo,
    put_back,
    require,
)

START_HZ, STEP_HZ, POINTS = 904_000_000, 2_000_000, 11
WIDEST_HZ = 1e4
SHORTEST_CABLE_S = 0.5e-9

POCKET = Checklist(
    "Pocket analysers",
    PocketAnalyser,
    "It has one level only, and makes some more sweeps within 902 to 927 MHz. You will be asked to "
    "take its antenna off for a moment.",
)


def _measure(
    vna: PocketAnalyser,
    start: int = START_HZ,
    step: int = STEP_HZ,
    points: int = POINTS,
    if_bandwidth: float = WIDEST_HZ,
) -> Sweeps:
    """S11 and S21."""
    grid = {"start": start, "stop": start + step * (points - 1), "points": points}
    vna.configure(Sweep.build(**grid, if_bandwidth=if_bandwidth, parameters=["S11", "S21"]))
    vna.trigger()
    vna.finish()
    return vna.fetch()


def _require_sweeps(trial: Trial[PocketAnalyser]) -> None:
    if causes := trial.broken & {"takes-the-sweep", "fresh-sweeps", "waits-for-the-sweep"}:
        raise NotChecked(f"{min(causes)} is broken")


@POCKET.assumes("both-ports")
def _both_ports(trial: Trial[PocketAnalyser]) -> str:
    """It measures S21 in the same sweep as S11."""
    _require_sweeps(trial)
    first, second = (_measure(trial.device)[1] for _ in range(2))
    require((first != second).any(), "S21 never changes, not even by noise")
    return f"S21 has a median of {20 * np.log10(np.median(np.abs(first)) + 1e-15):.0f} dB"


@POCKET.assumes("first-point")
def _first_point(trial: Trial[PocketAnalyser]) -> str:
    """A segment's first point is as good as the others."""
    _require_sweeps(trial)
    # The same frequencies, each one place later in the second sweep.
    differences = np.abs(
        _measure(trial.device)[0, :-1] - _measure(trial.device, START_HZ - STEP_HZ)[0, 1:]
    )
    first, usual = differences[0], np.median(differences[1:])
    seen = f"as a first point a frequency reads {first:.1g} off, and elsewhere {usual:.1g}"
    require(first < 5 * usual + 0.005, seen)
    return seen


@POCKET.assumes("cable-delay")
def _cable_delay(trial: Trial[PocketAnalyser]) -> str:
    """A raw sweep of an open cable has a phase that falls with frequency. You are asked to help."""
    _require_sweeps(trial)
    role = trial.device.role

    def attach(what: str, task: str) -> bool | None:
        def stand_in(simulator: SimulatedBench) -> bool:
            simulator.attach(role, what)
            return True

        return trial.person.ask(f"{role}: {task} Done?", stand_in)

    if not attach("open", "leave a cable on port 1, with nothing on its far end."):
        raise NotChecked("that needs an open cable")
    s11 = _measure(trial.device)[0]
    attach("antenna", "put back what was on the cable.")
    delay_s = -np.angle(np.vdot(s11[:-1], s11[1:])) / (2 * np.pi * STEP_HZ)
    seen = f"the cable's echo has a delay of {delay_s * 1e9:.1f} ns"
    require(delay_s > SHORTEST_CABLE_S, seen)
    return seen


def _remember_bandwidth(nanovna: NanoVna) -> Undo:
    def read(setting: str) -> str:
        nanovna.get_in_step()
        return nanovna.ask(setting).partition("(")[0].removeprefix(setting).strip()

    found = {"bandwidth": read("bandwidth")}
    return lambda: put_back(found, read, lambda name, value: nanovna.ask(f"{name} {value}"))


SHELL = Checklist("NanoVNA-H and -H4", NanoVna, remember=_remember_bandwidth)


@SHELL.assumes("most-points")
def _most_points(trial: Trial[PocketAnalyser]) -> str:
    """It sweeps as many points at once as `info` says, or 101 if that does not say."""
    _require_sweeps(trial)
    points = trial.device.most_points
    _measure(trial.device, step=STEP_HZ * (POINTS - 1) // points, points=points)
    return f"{points} points"


def _as_text(nanovna: NanoVna, mask: int) -> NDArray[np.float64]:
    stop = START_HZ + STEP_HZ * (POINTS - 1)
    reply = nanovna.ask(f"scan {START_HZ} {stop} {POINTS} {mask | WITH_CHANNEL[0]}")
    values = np.array([nanovna.number(word) for word in reply.split()])
    require(len(values) == 2 * POINTS, f"a sweep as text has {len(values)} numbers")
    return values


@SHELL.assumes("raw-sweeps")
def _raw_sweeps(trial: Trial[NanoVna]) -> str:
    """The mask of `scan` leaves out the calibration that is set on the device."""
    nanovna = trial.device
    nanovna.get_in_step()
    raw, again, corrected = (_as_text(nanovna, mask) for mask in (UNCORRECTED, UNCORRECTED, 0))
    if np.abs(corrected - raw).max() > 5 * np.abs(again - raw).max() + 0.005:
        return "a sweep with the mask differs from one without"
    question = f"{nanovna.role}: is a calibration switched on in its menu?"
    if trial.person.ask(question, lambda simulator: bool(simulator.look(nanovna.role))):
        raise Broken("the mask makes no difference")
    raise NotChecked("that needs a calibration on the device")


V2 = Checklist("NanoVNA V2 and LiteVNA", NanoVnaV2)


@V2.assumes("repeats")
def _repeats(trial: Trial[PocketAnalyser]) -> str:
    """Asked for several records at each frequency, it gives that many of each, with no gap."""
    _require_sweeps(trial)
    _measure(trial.device, if_bandwidth=25)
    return "it does so for a bandwidth of 25 Hz"


@V2.assumes("model")
def _model(trial: Trial[NanoVnaV2]) -> str:
    """Its versions tell a LiteVNA, a V2 Plus4 and an older V2 apart. You are asked."""
    sweep = Sweep.build(start=START_HZ, stop=START_HZ, points=1, if_bandwidth=WIDEST_HZ)
    rate = trial.device.configure(sweep).if_bandwidth
    name = "a V2 Plus4" if rate > registers.V2Settings.records_per_second else "a V2 before Plus4"
    name = "a LiteVNA" if isinstance(trial.device, LiteVna) else name
    trial.confirm(f"is it {name}?", rate, 0, f"it passes for {name}, and is not")
    return name


def _remember_registers(lite: LiteVna) -> Undo:
    def read(register: str) -> str:
        lite.link.write(bytes([registers.READ_BYTE, int(register, 16)]))
        return str(lite.read(1)[0])

    def write(register: str, value: str) -> None:
        lite.link.write(bytes([registers.WRITE[1], int(register, 16), int(value)]))

    found = {each: read(each) for each in map(hex, (registers.AVERAGE, registers.CHANNELS))}
    return lambda: put_back(found, read, write)


LITE = Checklist("LiteVNA", LiteVna, remember=_remember_registers)
