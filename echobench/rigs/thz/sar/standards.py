"""Calibrating an analyser on its bench, while a person connects one standard after another."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from echobench.acquire.station import role_of
from echobench.errors import EchobenchError, InputError
from echobench.files import require_new
from echobench.instruments.vna import Sweep, Vna, source_port
from echobench.io.touchstone import read_touchstone
from echobench.process.calibration import ErrorTerms, Spectrum, reflector_response
from echobench.process.numerics import Floats
from echobench.rigs.thz.plan import ThzPlan, analyser_of
from echobench.rigs.thz.sar.antennas import hears_echoes
from echobench.rigs.thz.sar.calibrating import Reflector, saved, touchstone_files, with_reflector
from echobench.rigs.thz.sar.calibration import AT_THE_CABLES, Calibration, matching
from echobench.rigs.thz.step import ThzStep
from echobench.units import LENGTH
from echobench.workflows.benches import BenchSource, assemble, load_bench, simulate, transcript_of
from echobench.workflows.failsafe import off_if_killed
from echobench.workflows.plans import PlanSource, load_plan

Ask = Callable[[str], object]
Measure = Callable[[str, str], dict[str, Spectrum]]
"""Takes a standard's name and what a person must do. Gives the sweep of each parameter."""

IDEAL = {"open": 1, "short": -1, "load": 0}
LEAST_AVERAGES = 8
"""The standards' noise would stay in every sweep that they correct."""
WORST_MATCH = 0.7
"""No port is this bad, and a standard that is left on or taken for another gives 1 or more."""
LEAST_THROUGH = 10
"""Times the leakage."""


def ask_in_terminal(task: str) -> None:
    print(f"{task} Then press Enter.", end=" ", file=sys.stderr, flush=True)
    if not sys.stdin.readline():
        raise EchobenchError("nobody answered, so no calibration was made: run this in a terminal")


def calibrate_vna(
    plan: PlanSource,
    bench: BenchSource,
    out: str | Path | None = None,
    *,
    plate: float | str | None = None,
    ideal: str | Path | None = None,
    ask: Ask = ask_in_terminal,
) -> Calibration:
    """Measure open, short, load and through, as far as the plan's parameters need them.

    `ask` is told what to connect, and returns once that is done. A simulated bench does it itself.
    With `plate`, the distance of a metal plate, the antenna's delay is measured and taken off too.
    `ideal` is a folder with the kit's open.s1p, short.s1p and load.s1p. Nothing moves.
    """
    plan, analyser = load_plan(plan), analyser_of(load_bench(bench))
    if not isinstance(plan, ThzPlan):
        raise InputError(f"a {plan.rig} plan has no sweep to calibrate")
    analyser.check(plan.sweep)
    parameters, frequencies = analyser.parameters(plan.sweep), plan.sweep.frequencies
    distance_m = 0.0 if plate is None else Reflector.build(distance=plate).distance
    ranges_m = _plate_ranges(plan.sweep, parameters, distance_m) if distance_m else {}
    ideals = _ideals(ideal, frequencies)
    if out is not None:
        require_new(Path(out))

    with _measuring(plan, bench, ask, distance_m) as (measure, record):
        terms = _error_terms(measure, parameters, frequencies, ideals)
        made = Calibration.of_parameters(frequencies, terms, [record])
        if ranges_m:
            made = _with_antennas(made, measure, ranges_m, distance_m)
    return saved(made, out)


def _error_terms(
    measure: Measure, parameters: Sequence[str], frequencies: Floats, ideals: Mapping[str, Spectrum]
) -> dict[str, ErrorTerms]:
    terms, with_load = {}, {}
    for port in sorted(set(map(source_port, parameters))):
        reflection = f"S{port}{port}"
        standards = list(IDEAL) if reflection in parameters else ["load"]
        task = f"Put the {{}} on the end of port {port}'s cable, in place of the antenna."
        sweeps = {name: measure(name, task.format(name)) for name in standards}
        with_load[port] = sweeps["load"]
        if reflection in parameters:
            measured = [sweeps[name][reflection] for name in IDEAL]
            terms[reflection] = ErrorTerms.solve(frequencies, measured, list(ideals.values()))
            if np.median(np.abs(terms[reflection].source_match)) > WORST_MATCH:
                raise InputError(
                    f"what was measured on port {port} cannot be an open, a short and a load: "
                    "tighten the connectors, and calibrate again with each standard in its turn"
                )
    joined: dict[str, dict[str, Spectrum]] = {}
    for name in (name for name in parameters if name not in terms):
        ports = " and ".join(sorted(name[1:]))
        if ports not in joined:
            task = f"Join the cables of ports {ports} with the through."
            joined[ports] = measure("through", task)
        through, leakage = joined[ports][name], with_load[source_port(name)][name]
        if np.median(np.abs(through)) < LEAST_THROUGH * np.median(np.abs(leakage)):
            raise InputError(f"next to nothing passes between ports {ports}: check the through")
        terms[name] = ErrorTerms.of_through(through, leakage)
    return {name: terms[name] for name in parameters}


def _plate_ranges(sweep: Sweep, parameters: Sequence[str], distance_m: float) -> dict[str, float]:
    """Half the way by the plate, for each reflection and each antenna that stands beside."""
    offsets = {each.parameter: each.receiver_offset for each in sweep.parameters or ()}
    ranges = {}
    for name in parameters:
        x, y, z = offsets.get(name) or (0.0, 0.0, 0.0)
        if hears_echoes(name, offsets.get(name)):
            ranges[name] = math.hypot(2 * distance_m - x, y, z) / 2
    if not ranges or sweep.points == 1:
        raise InputError(
            "a plate needs a band of frequencies, and a reflection such as S11 or a parameter "
            "whose receiver_offset puts it beside the antenna"
        )
    return ranges


def _with_antennas(
    made: Calibration, measure: Measure, ranges_m: Mapping[str, float], distance_m: float
) -> Calibration:
    """What a plate adds to a sweep has been through an antenna on its way out, and back."""
    frequencies = made.frequencies_hz
    empty = measure("nothing ahead", "Put the antennas back, and clear the space in front of them.")
    with_plate = measure(
        "plate",
        f"Stand a flat metal plate square to the beam, {LENGTH.format(distance_m)} ahead of the "
        "antenna's front. Leave all else as it is, and step back.",
    )
    for name, range_m in ranges_m.items():
        before, after = made.correct(np.array([empty[name], with_plate[name]]), frequencies, name)
        echo = (after - before)[None]
        response = reflector_response(echo, frequencies, np.array([range_m]), None, alone=True)
        step = {"kind": "plate", "x_m": distance_m}
        made = with_reflector(made, frequencies, name, response, step)
    return made


@contextmanager
def _measuring(
    plan: ThzPlan, source: BenchSource, ask: Ask, distance_m: float
) -> Iterator[tuple[Measure, dict[str, Any]]]:
    """Also gives the record of what is measured. Stages stay unconnected, as that resets some."""
    bench = load_bench(source)
    role = role_of(Vna, bench, "network analyser")
    parameters = analyser_of(bench).parameters(plan.sweep)
    sweep = plan.sweep.model_copy(update={"averages": max(plan.sweep.averages, LEAST_AVERAGES)})
    with ExitStack() as stack:
        simulator = None
        if bench.simulation is not None and not transcript_of(source):
            simulator = stack.enter_context(simulate(bench))
        station = stack.enter_context(assemble(source, simulator=simulator))
        stack.enter_context(off_if_killed(station))
        stack.enter_context(station.safe_afterwards())
        station.retrying(lambda: station.connect(role))
        step = ThzStep(plan.model_copy(update={"sweep": sweep}), station)
        standards: list[str] = []

        def once() -> dict[str, Spectrum]:
            step.prepare()
            step.measure()
            return dict(zip(parameters, step.collect().values(), strict=True))

        def measure(name: str, task: str) -> dict[str, Spectrum]:
            station.make_safe()  # Hands are about to be on the cables.
            if simulator:
                simulator.attach(role, name, distance_m)
            else:
                ask(task)
            if name in (*IDEAL, "through"):
                standards.append(name)
            return station.retrying(once)

        analyser = station.identities[role]
        record = {"kind": AT_THE_CABLES, "standards": standards, "analyser": analyser}
        yield measure, record | {"simulated": station.simulated}


def _ideals(folder: str | Path | None, frequencies_hz: Floats) -> dict[str, Spectrum]:
    if folder is None:
        return {name: np.full(len(frequencies_hz), value, complex) for name, value in IDEAL.items()}
    files = {file.stem.casefold(): file for file in touchstone_files(folder)}
    ideals = {}
    for name in IDEAL:
        if name not in files:
            raise InputError(f"there is no {name}.s1p in {folder}")
        network = read_touchstone(files[name])
        chosen = matching(frequencies_hz, network.frequencies_hz, str(files[name]))
        ideals[name] = network.sweep(None)[chosen]
    return ideals
