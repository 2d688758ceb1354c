"""The survey's sweeps, as a later run keeps and uses them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from echobench.acquire.bench import Bench
from echobench.acquire.drift import SceneChanged
from echobench.acquire.engine import Engine, Hook
from echobench.acquire.parameters import array_names, parameters_of
from echobench.acquire.plan import Constant
from echobench.acquire.runfile.reader import Run
from echobench.errors import InputError
from echobench.instruments.vna import Sweep, VnaSettings
from echobench.io.scans.source import describe_sweep
from echobench.process.coherence import Sweeps
from echobench.process.numerics import Floats
from echobench.rigs.lookup import bench_of

SWEEPS, FREQUENCIES, POSITIONS = "survey_sweeps", "survey_frequencies_hz", "survey_positions_m"
AGAIN = "Survey the full plan again, or take the line `survey` out of this one"
WITNESSES = 3
SAME_PLACE_M = 20e-6


@dataclass(frozen=True, eq=False)
class SurveySweeps:
    sweeps: Sweeps
    """As measured, shaped (parameter, place, frequency)."""
    frequencies_hz: Floats
    positions_m: Floats
    """Of the stages."""

    @classmethod
    def load(cls, file: str, sweep: Sweep, parameters: Sequence[str], bench: Bench) -> Self:
        """Refuses a survey of another bench, another band or other parameters."""
        if not Path(file).is_file():
            raise InputError(
                f"the plan names the survey {file}, and there is no such file. {AGAIN}"
            )
        run = require_whole(Run(file))
        try:
            bench_of(run).require_same(bench, "survey's")
        except InputError as error:
            raise InputError(f"{error}. {AGAIN}") from None
        frequencies = run.constant("frequencies_hz")
        if not np.allclose(frequencies[[0, -1]], [sweep.start, sweep.stop], rtol=1e-9):
            raise InputError(
                f"the survey has {describe_sweep(frequencies)}, and the plan another band. {AGAIN}"
            )
        arrays = {each.parameter: array for array, each in parameters_of(run).items()}
        if lacking := [name for name in parameters if name not in arrays]:
            raise InputError(f"the survey did not measure {lacking[0]}. {AGAIN}")
        sweeps = np.array([run.read(arrays[name]) for name in parameters])
        return cls(sweeps, frequencies, run.constant("positions_m"))

    @classmethod
    def kept_in(cls, run: Run) -> Self | None:
        if SWEEPS not in run.extents:
            return None
        return cls(run.constant(SWEEPS), run.constant(FREQUENCIES), run.constant(POSITIONS))

    def to_keep(self) -> dict[str, Constant]:
        place, frequency = "survey_place", "survey_frequency"
        return {
            SWEEPS: Constant(("survey_parameter", place, frequency), self.sweeps),
            FREQUENCIES: Constant((frequency,), self.frequencies_hz, "Hz"),
            POSITIONS: Constant((place, "xyz"), self.positions_m, "m"),
        }


def require_whole(survey: Run) -> Run:
    if survey.rig != "thz":
        raise InputError(f"{survey.path} is a {survey.rig} run, not a survey")
    if (count := len(survey.intact())) < len(survey):
        raise InputError(
            f"{survey.path} holds only {count} of its {len(survey)} places: survey again"
        )
    return survey


class SurveyCheck(Hook):
    """Before the first point, measures a few surveyed places, to see that this is their scene."""

    def __init__(self, analyser: VnaSettings, sweep: Sweep) -> None:
        self._analyser, self._sweep, self._due = analyser, sweep, True

    def before_segment(self, engine: Engine) -> None:
        due, self._due = self._due and not engine.done.any(), False
        survey = SurveySweeps.kept_in(engine.sound_run()) if due else None
        if not survey:
            return
        from echobench.process.survey.folding import changed_echoes

        witnesses = _witnesses(engine, survey)
        if not witnesses:
            engine.log(
                "warning", "the scene is not compared with the survey's: no place is in both"
            )
            return
        rows = [engine.visit(index) for index in witnesses.values()]
        parameters, band_hz = self._analyser.parameters(self._sweep), np.ptp(survey.frequencies_hz)
        for name, array, old in zip(
            parameters, array_names(parameters), survey.sweeps, strict=True
        ):
            now, cable_cells = (
                np.array([r[array] for r in rows]),
                self._analyser.delay_of(name) * band_hz,
            )
            new, gone = changed_echoes(old[list(witnesses)], now, cable_cells)
            if new and not engine.accept_scene:
                raise SceneChanged(
                    f"this is not the surveyed scene: {name} has echoes that the survey lacks, and "
                    "the short sweep may fold or lose them. Put it back, survey the full plan "
                    "again, or resume with --accept-scene"
                )
            if new or gone:
                engine.log("warning", f"the echoes in {name} are not those of the survey")


def _witnesses(engine: Engine, survey: SurveySweeps) -> dict[int, int]:
    """For the most central of the survey's places that the plan has too, the plan's point."""
    places, chosen = survey.positions_m, dict[int, int]()
    for place in np.argsort(np.linalg.norm(places - places.mean(axis=0), axis=1)).tolist():
        distances = np.linalg.norm(engine.poses[:, :3] - places[place], axis=1)
        index = int(distances.argmin())
        if distances[index] < SAME_PLACE_M and engine.can_visit([*chosen.values(), index]):
            chosen[place] = index
        if len(chosen) == WITNESSES:
            break
    return chosen
