"""What is assumed of network analysers, tried with a few sweeps at the lowest level."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from echobench.errors import InputError
from echobench.instruments.errors import Glitch, InstrumentError
from echobench.instruments.extender import Port, describe
from echobench.instruments.extender_vna import ExtenderVna
from echobench.instruments.scpi import UNDEFINED_HEADER
from echobench.instruments.scpi_vna import ScpiVna
from echobench.instruments.vna import Sweep, Sweeps, Vna, source_ports
from echobench.units import FREQUENCY
from echobench.workflows.exercise import analyser_settings
from echobench.workflows.exercise.assumption import Checklist, NotChecked, Trial, require

SWEEPS, POINTS, MOST_POINTS, SWEEP_SECONDS = 3, 101, 2001, 0.25
LOW_LEVELS_DBM = -60.0, -40.0, -30.0, -20.0, -10.0
"""An analyser gets the first of these that it takes."""
BANDS_HZ = (902e6, 927e6), (5.73e9, 5.83e9), (24e9, 24.1e9), (61e9, 61.5e9), (122e9, 123e9)
"""For an analyser that cannot be asked what it sweeps. They are set aside for science."""

ANALYSER = Checklist(
    "Every analyser", Vna, f"It makes {SWEEPS} sweeps, at the lowest RF level that it takes."
)
SCPI = Checklist(
    "SCPI analysers",
    ScpiVna,
    "It gets some commands that are wrong on purpose, so it may beep. RF is left off.",
    analyser_settings.remember,
)
EXTENDER = Checklist(
    "Analysers that can work an extender",
    ExtenderVna,
    "An extender's LO has the level that it has in a scan, and the drive guard applies.",
)


class Sweeping(NamedTuple):
    sweep: Sweep
    if_bandwidth: float
    traces: list[Sweeps]
    seconds: list[float]

    @property
    def least_seconds(self) -> float:
        return self.sweep.points / self.if_bandwidth

    @property
    def was_too_quick(self) -> bool:
        return min(self.seconds) < 0.6 * self.least_seconds


def lowest_level(vna: ScpiVna[Any], port: Port) -> float:
    """Set with RF off, and never above the level that the port has."""
    vna.make_safe()
    found = vna.level(port)
    for level in LOW_LEVELS_DBM:
        try:
            if level < found:
                with vna.explaining_glitches():
                    vna.set_level(port, level)
                return level
        except Glitch:
            raise
        except InstrumentError:
            vna.make_safe()  # which also clears its errors
    return min(found, vna.level(port))


def _grids(vna: Vna[Any]) -> Iterator[tuple[float, float, int]]:
    """The analyser's own comes first, because another could switch its calibration off."""
    if isinstance(vna, ScpiVna):
        replies = vna.exchange("SENS1:FREQ:STAR?", "SENS1:FREQ:STOP?", "SENS1:SWE:POIN?")
        start, stop, points = map(vna.number, replies)
        yield start, stop, int(points) if 2 <= points <= MOST_POINTS else POINTS
    if extender := getattr(vna.settings, "extender", None):
        yield extender.band[0], extender.band[1], POINTS
    for start, stop in BANDS_HZ:
        yield start, stop, POINTS


def _choose_sweep(vna: Vna[Any]) -> Sweep:
    parameters = None
    if isinstance(vna, ScpiVna):
        # The driver deletes a trace that drives any other port, which could not be undone.
        ports = source_ports([vna.settings.default_parameter, *vna.catalog().values()])
        parameters = [f"S{port}{port}" for port in ports]
    refusal = ""
    for start, stop, points in _grids(vna):
        try:
            grid = {"start": start, "stop": stop, "points": points, "parameters": parameters}
            sweep = Sweep.build(**grid, if_bandwidth=points / SWEEP_SECONDS)
            vna.settings.check(sweep)
        except InputError as error:
            refusal = refusal or str(error)
        else:
            return sweep
    raise NotChecked(f"no sweep fits both the bench and the analyser's traces: {refusal}")


def _sweeping(trial: Trial[Vna[Any]]) -> Sweeping:
    vna, clock = trial.device, trial.station.clock
    sweep = _choose_sweep(vna)
    if isinstance(vna, ScpiVna):
        ports = source_ports(vna.settings.parameters(sweep))
        sweep = sweep.model_copy(update={"power": min(lowest_level(vna, port) for port in ports)})
    result = Sweeping(sweep, vna.configure(sweep).if_bandwidth, [], [])
    for _ in range(SWEEPS):
        # As during a move: an analyser that never stops has old data by now.
        trial.station.motion.wait(2 * SWEEP_SECONDS)
        began = clock.now()
        vna.trigger()
        vna.finish()
        result.seconds.append(clock.now() - began)
        result.traces.append(vna.fetch())
        if result.was_too_quick:
            break
    vna.make_safe()
    return result


@ANALYSER.assumes("takes-the-sweep")
def _takes_the_sweep(trial: Trial[Vna[Any]]) -> str:
    """It measures the frequencies that it is asked for, and gives a finite number at each."""
    sweep, _, traces, _ = trial.once(_sweeping)
    shape = len(trial.device.settings.parameters(sweep)), sweep.points
    for trace in traces:
        require(trace.shape == shape, f"a sweep has the shape {trace.shape}, and not {shape}")
        require((np.abs(trace) < 1e30).all(), "a sweep has points that are not numbers")
    band = f"{FREQUENCY.format(sweep.start)} to {FREQUENCY.format(sweep.stop)}"
    level = "" if sweep.power is None else f" at {sweep.power:g} dBm"
    decibels = 20 * math.log10(max(float(np.median(np.abs(traces))), 1e-15))
    return f"{sweep.points} points from {band}{level}, with a median of {decibels:.0f} dB"


@ANALYSER.assumes("fresh-sweeps")
def _fresh_sweeps(trial: Trial[Vna[Any]]) -> str:
    """Each trigger gives a new sweep, which differs from the last at least by its noise."""
    traces = np.array(trial.once(_sweeping).traces)
    if len(traces) < 2:
        raise NotChecked("the first sweep was over too soon")
    same = (traces[1:] == traces[:-1]).mean()
    seen = f"{same:.0%} of the points repeat"
    require(same < 0.5, seen)
    return seen


@ANALYSER.assumes("waits-for-the-sweep")
def _waits_for_the_sweep(trial: Trial[Vna[Any]]) -> str:
    """A sweep begins after its trigger, and is over when the analyser says so."""
    done = trial.once(_sweeping)
    seen = f"{min(done.seconds):.2f} s, where its bandwidth needs {done.least_seconds:.2f} s"
    require(not done.was_too_quick, seen)
    return seen


@ANALYSER.assumes("pace", needed=False)
def _pace(trial: Trial[Vna[Any]]) -> str:
    """A sweep takes at most twice the time that a plan's duration counts on."""
    sweep, *_, seconds = trial.once(_sweeping)
    expected = trial.device.settings.sweep_time(sweep)
    seen = f"{min(seconds):.2f} s, where {expected:.2f} s is expected"
    require(min(seconds) < 2 * expected + 0.1, seen)
    return seen


@SCPI.assumes("rf-off", vital=True)
def _rf_off(trial: Trial[ScpiVna[Any]]) -> str:
    """`OUTP OFF` switches its sources off."""
    trial.device.make_safe()
    return "OUTP? gives 0"


def error_after(vna: ScpiVna[Any], command: str) -> str:
    """In two lines, because a parser may drop what follows an error."""
    vna.send(f"*CLS;:{command}", "SYST:ERR?")
    return vna.receive()


@SCPI.assumes("unknown-command", only_asks=True)
def _unknown_command(trial: Trial[ScpiVna[Any]]) -> str:
    """A command that it lacks gives error -113."""
    error = error_after(trial.device, "ECHO:BENCH")
    require(error.startswith(UNDEFINED_HEADER), f"it gives {error}")
    return error


@SCPI.assumes("unknown-trace")
def _unknown_trace(trial: Trial[ScpiVna[Any]]) -> str:
    """Selecting a trace that does not exist gives an error, whatever its code."""
    error = error_after(trial.device, "CALC1:PAR:SEL 'no_such_trace'")
    require(trial.device.number(error.partition(",")[0]), "it gives no error")
    return error


@EXTENDER.assumes("levels-apart", vital=True)
def _levels_apart(trial: Trial[ExtenderVna]) -> str:
    """Setting the RF level leaves the LO's as it is."""
    vna, extender = trial.device, trial.device.settings.extender
    if not extender or len(extender.inputs) < 2:
        raise NotChecked("the bench has no LO whose level can be read")
    vna.make_safe()
    rf_level = vna.level(extender.rf_port)
    others = {port: vna.level(port) for _, port, _ in extender.inputs if port != extender.rf_port}
    # One decibel up or down, with RF off: the level may be at either end of its range.
    with suppress(InstrumentError), vna.explaining_glitches():
        vna.set_level(extender.rf_port, rf_level + (1 if rf_level <= LOW_LEVELS_DBM[-1] else -1))
    if vna.level(extender.rf_port) == rf_level:
        raise NotChecked("the RF level would not change")
    changed = [describe(port) for port, level in others.items() if vna.level(port) != level]
    require(not changed, f"{', '.join(changed)} changed too")
    return ", ".join(f"{describe(port)} stays at {level:g} dBm" for port, level in others.items())
