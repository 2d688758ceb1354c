"""Making a calibration from standards or a reflector."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from echobench.acquire.parameters import parameters_of
from echobench.acquire.runfile.reader import Run
from echobench.errors import InputError
from echobench.files import require_new
from echobench.io.scans.source import some
from echobench.io.touchstone import is_touchstone, read_touchstone
from echobench.io.traces import standard_name
from echobench.model import Duration, Length, Model
from echobench.notes import tell
from echobench.process.calibration import ErrorTerms, Response, locate_point, reflector_response
from echobench.process.numerics import Floats
from echobench.process.sar.sampling import SPEED_OF_LIGHT
from echobench.rigs.thz.plan import ThzPlan
from echobench.rigs.thz.sar.calibration import UNNAMED, Calibration, matching
from echobench.rigs.thz.sar.run import RunSource, SarRun
from echobench.rigs.thz.sar.statements import empty_evidence
from echobench.units import LENGTH

Files = str | Path | Sequence[str | Path]
MOST_POINTS, GRID_SIDE = 1024, 15


class Reflector(Model):
    kind: Literal["plate", "point"] = "plate"
    """A flat metal plate that faces the antenna, or a small ball or corner."""
    distance: Length = Field(gt=0)
    """Along x, from where ranges are to be counted to the reflector's face."""
    delay: Duration | None = None
    """The cables' delay, roughly. By default the bench's, if it states one."""
    conjugate: bool = False
    """For instruments whose phase grows with delay."""


def calibrate_one_port(
    measured: Files, ideal: Files, out: str | Path | None = None, parameter: str | None = None
) -> Calibration:
    """Calibrate by Touchstone files of three standards or more. Folders are paired by file name."""
    found, wanted = touchstone_files(measured), touchstone_files(ideal)
    if any(isinstance(each, str | Path) and Path(each).is_dir() for each in (measured, ideal)):
        by_name = [{file.stem.casefold(): file for file in each} for each in (found, wanted)]
        if lacking := [file.name for name, file in by_name[0].items() if name not in by_name[1]]:
            raise InputError(f"no ideal standard is named as {some(lacking)} is")
        wanted = [by_name[1][file.stem.casefold()] for file in found]
    if len(found) != len(wanted):
        raise InputError(f"there are {len(found)} measured standards and {len(wanted)} ideal ones")
    frequencies = read_touchstone(found[0]).frequencies_hz

    def sweep(file: Path, measured: bool) -> Any:
        network = read_touchstone(file)
        values = network.sweep(parameter if measured or network.s.shape[1] > 1 else None)
        return values[matching(frequencies, network.frequencies_hz, str(file))]

    readings = [sweep(file, measured=True) for file in found]
    terms = ErrorTerms.solve(frequencies, readings, [sweep(file, False) for file in wanted])
    step = {"kind": "one-port", "standards": [file.name for file in found]}
    name = standard_name(parameter) if parameter else ""
    # Standards are reflections, whatever a radar's files call them.
    named = name if name in ("S22", "S33", "S44") else ""
    return saved(Calibration(frequencies, terms, (step,), parameter=named), out)


def calibrate_reflector(
    run: RunSource,
    out: str | Path | None = None,
    *,
    empty: RunSource | None = None,
    calibration: Calibration | str | Path | None = None,
    parameter: str | None = None,
    **reflector: Any,
) -> Calibration:
    """The reference plane and the phase at each frequency, from a scan of a reflector.

    `reflector` takes `distance`, `kind` ("plate" or "point"), `delay` and `conjugate`. The result
    includes `calibration`, or else the run's own. It serves each of the run's parameters that hears
    the reflector, unless `parameter` picks one.
    """
    target = Reflector.build(**reflector)
    if out is not None:
        require_new(Path(out))
    run = Run.of(run)
    given = Calibration.for_run(run, calibration)
    if given and given.conjugate:
        raise InputError("the calibration has a reflector in it already: start from the standards")
    held = [each.parameter for each in parameters_of(run).values()]
    sars = [
        SarRun.of(run, given, empty, parameter=name)
        for name in ([parameter] if parameter else held)
    ]
    sars[0].require_no_turn("to calibrate by a reflector")
    hearing = [each for each in sars if not each.sees_through]
    if not hearing:
        raise InputError(
            f"{sars[0].parameter} of {run.path} has no receiver beside its transmitter, so it "
            "hears no reflector: state its receiver_offset in the plan, or use `echobench "
            "calibrate-vna`"
        )
    frequencies, made = sars[0].frequencies_hz, given
    for sar in hearing:
        name = sar.calibrated_parameter
        if given and not given.corrects(name):
            sar = SarRun.of(run, empty=empty, parameter=name)
        response, step = _response(sar, target)
        before = replace(_including(made, name, frequencies), conjugate=target.conjugate)
        made = with_reflector(before, frequencies, name, response, step)
    assert made
    return saved(made, out)


def _including(
    made: Calibration | None, parameter: str | None, frequencies_hz: Floats
) -> Calibration:
    """With perfect terms for a parameter that it does not correct yet."""
    if made and made.corrects(parameter):
        return made
    terms = (
        {name or UNNAMED: made.terms_at(frequencies_hz, name or None) for name in made.all_terms}
        if made
        else {}
    )
    terms[parameter or ""] = ErrorTerms.perfect(len(frequencies_hz))
    return Calibration.of_parameters(frequencies_hz, terms, made.steps if made else [])


def _response(sar: SarRun, target: Reflector) -> tuple[Response, dict[str, Any]]:
    """What the rig adds to the reflector's echo, and the record of this step."""
    points, frequencies = sar.finished(), sar.frequencies_hz
    senders, receivers = np.hsplit(sar.pairs_m, 2)
    if target.kind == "plate":
        # A plate is never so square to the beam that the phase would hold across the aperture.
        off_centre = np.linalg.norm(senders[points] - senders.mean(axis=0), axis=1)
        points = points[[off_centre.argmin()]]
    elif len(points) > MOST_POINTS:
        points = np.sort(np.random.default_rng(0).choice(points, MOST_POINTS, replace=False))
    sar = sar.aligned(points)
    tell(*empty_evidence(sar))
    senders, receivers, sweeps = senders[points], receivers[points], sar.sweeps(points)[:]
    sweeps = sweeps.conj() if target.conjugate else sweeps
    step: dict[str, Any] = {"kind": target.kind, "run": sar.run.path.name, "x_m": target.distance}
    if target.kind == "plate":
        mirrored = receivers * [-1, 1, 1] + [2 * target.distance, 0, 0]
        ranges = np.linalg.norm(senders - mirrored, axis=1) / 2
    else:
        y, z = locate_point(sweeps, frequencies, (senders + receivers) / 2, target.distance)
        point = [target.distance, y, z]
        paths = [np.linalg.norm(each - point, axis=1) for each in (senders, receivers)]
        ranges, step = sum(paths) / 2, step | {"y_m": y, "z_m": z}
    # A calibration has taken the cables off already.
    expected = 0.0 if sar.calibration else sar.delay_s or None
    rough = expected if target.delay is None else target.delay
    response = reflector_response(sweeps, frequencies, ranges, rough, alone=sar.empty is not None)
    step |= {"simulated": sar.run.simulated}
    step |= {"empty": sar.empty.run.path.name} if sar.empty else {}
    return response, step


def with_reflector(
    before: Calibration,
    frequencies_hz: Floats,
    parameter: str | None,
    response: Response,
    step: dict[str, Any],
) -> Calibration:
    """A calibration that also takes a reflector's `response` off one parameter, or the first."""
    terms = {name: before.terms_at(frequencies_hz, name or None) for name in before.all_terms}
    name = parameter if parameter in terms else before.parameter
    spectrum = response.spectrum(frequencies_hz)
    terms[name] = terms[name].divided_by(spectrum.conj() if before.conjugate else spectrum)
    step = step | {
        "delay_s": response.delay_s,
        "delay_m": response.delay_s * SPEED_OF_LIGHT / 2,
        "phase_spread_rad": float(response.phase_rad.std()),
        **({"parameter": name} if name else {}),
    }
    made = Calibration.of_parameters(frequencies_hz, terms, [*before.steps, step])
    return replace(made, conjugate=before.conjugate)


def reflector_plan(plan: ThzPlan, kind: str) -> ThzPlan:
    """A short scan on the plan's own positions: the middle one, or for a point a coarse grid."""
    table, spans = plan.to_table(), plan.aperture.spans
    if not spans or spans.keys() - {"y", "z"}:
        raise InputError("a reflector is scanned along y and z: load a plan with only those axes")
    for name, span in spans.items():
        # A rectangle of this share of each side lies inside an ellipse.
        margin = math.ceil(0.15 * (span.count - 1)) * (plan.aperture.shape == "ellipse")
        inside = span.values[margin : max(span.count - margin, margin + 1)]
        stride = len(inside) if kind == "plate" else math.ceil(len(inside) / GRID_SIDE)
        values = inside[(len(inside) - 1) % stride // 2 :: stride]
        ends = {"start": values[0], "stop": values[-1], "step": span.step * stride}
        table["aperture"][name] = {key: LENGTH.format(value) for key, value in ends.items()}
    table["aperture"] |= {"order": "snake", "shape": "rectangle"}
    # The reflector need not stand where the objects do.
    table |= {"stop_when_stable": False, "label": None, "notes": None, "scene": {}}
    return ThzPlan.parse(table, "the calibration")


def touchstone_files(given: Files) -> list[Path]:
    paths = [Path(given)] if isinstance(given, str | Path) else [Path(each) for each in given]
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"there is no file or folder {missing[0]}")
    files = []
    for path in paths:
        files += sorted(filter(is_touchstone, path.iterdir())) if path.is_dir() else [path]
    if not files:
        raise InputError(f"there is no Touchstone file in {some(paths)}")
    return files


def saved(calibration: Calibration, out: str | Path | None) -> Calibration:
    if out is None:
        return calibration
    calibration.save(out)
    return replace(calibration, name=Path(out).name)
