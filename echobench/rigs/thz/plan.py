"""The plan of a SAR scan."""

from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from echobench.acquire.aperture import Aperture
from echobench.acquire.bench import Bench
from echobench.acquire.parameters import array_names, drift_table
from echobench.acquire.plan import Column, Constant, Plan
from echobench.acquire.scene import StatedScene
from echobench.acquire.station import role_of
from echobench.errors import InputError
from echobench.instruments.vna import Sweep, Vna, VnaSettings


def analyser_of(bench: Bench) -> VnaSettings:
    vna = bench.instruments[role_of(Vna, bench, "network analyser")]
    assert isinstance(vna, VnaSettings)
    return vna


class ThzPlan(Plan):
    """A SAR scan: one frequency sweep at each position of an aperture."""

    coherent = True
    may_leave_axes_out = True

    rig: Literal["thz"] = "thz"
    scene: StatedScene = Field(StatedScene(), json_schema_extra={"first_in_form": True})
    aperture: Aperture
    sweep: Sweep
    stop_when_stable: bool = False
    """End a progressive scan once the objects found stay the same. `resume` measures the rest."""
    survey: str | None = Field(None, min_length=1, max_length=4096)
    """The run that `echobench survey` wrote this plan from. Its path is counted from the plan's
    file. Each run keeps a copy of its sweeps."""

    @model_validator(mode="after")
    def _can_stop(self) -> Self:
        if self.stop_when_stable and self.aperture.order != "progressive":
            raise InputError('stop_when_stable needs order = "progressive" under [aperture]')
        if self.stop_when_stable and self.aperture.spans.keys() - {"y", "z"}:
            raise InputError("stop_when_stable needs named objects, and so a scan along y and z")
        return self

    def path(self) -> dict[str, NDArray[np.float64]]:
        return self.aperture.path()

    def columns(self) -> dict[str, Column]:
        arrays = array_names(self.sweep.parameters_or("S11"))
        return dict.fromkeys(arrays, Column({"frequency": self.sweep.points}, "<c8"))

    def drift_tables(self) -> list[str]:
        return [drift_table(array) for array in array_names(self.sweep.parameters_or("S11"))]

    def constants(self) -> dict[str, Constant]:
        return {"frequencies_hz": Constant(("frequency",), self.sweep.frequencies, "Hz")}

    def constants_from(self, bench: Bench) -> dict[str, Constant]:
        return self._calibration_to_keep(bench) | self._survey_to_keep(bench)

    def _survey_to_keep(self, bench: Bench) -> dict[str, Constant]:
        if self.survey is None:
            return {}
        from echobench.rigs.thz.survey.kept import SurveySweeps

        parameters = analyser_of(bench).parameters(self.sweep)
        return SurveySweeps.load(self.survey, self.sweep, parameters, bench).to_keep()

    def _calibration_to_keep(self, bench: Bench) -> dict[str, Constant]:
        """The bench's calibration, which must correct all that the plan measures."""
        from echobench.rigs.thz.sar.calibration import Calibration

        analyser = analyser_of(bench)
        if analyser.calibration is None:
            return {}
        if not Path(analyser.calibration).is_file():
            raise InputError(
                f"the bench names the calibration {analyser.calibration}, and there is no such "
                "file: make it with `echobench calibrate-vna`"
            )
        calibration = Calibration.load(analyser.calibration)
        for parameter in analyser.parameters(self.sweep):
            calibration.terms_at(self.sweep.frequencies, parameter)
        return calibration.to_keep(self.sweep.frequencies)

    @property
    def settle(self) -> float:
        return self.aperture.settle

    @property
    def dwell(self) -> float:
        return self.sweep.averages * self.sweep.shortest_time

    def dwell_on(self, bench: Bench) -> float:
        return self.sweep.averages * analyser_of(bench).sweep_time(self.sweep)
