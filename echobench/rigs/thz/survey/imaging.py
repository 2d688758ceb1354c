"""What imaging takes from the survey that a run keeps."""

from dataclasses import replace

import numpy as np

from echobench.acquire.parameters import parameters_of
from echobench.acquire.setup import setup_of
from echobench.process.sar.scan import SarScan
from echobench.process.sar.settings import ImageSettings
from echobench.process.survey.choosing import window_of
from echobench.process.survey.hearing import Heard
from echobench.rigs.thz.sar.run import SarRun
from echobench.rigs.thz.survey.kept import SurveySweeps

TAKEN_OFF = "Survey: the antenna's own echo, which it found, is taken off each sweep."
ORIGIN = "Survey: the antenna's own echo shows the sign, and that the cables add no more delay."


def with_survey(sar: SarRun, settings: ImageSettings) -> tuple[SarRun, ImageSettings, list[str]]:
    """The run less its antenna's echo, the settings that the survey settles, and the evidence.

    A short period leaves the focus too many readings, so the survey's long one is asked instead.
    """
    survey = SurveySweeps.kept_in(sar.run)
    if not (survey and settings.range) or settings.surface or sar.calibration or sar.sees_through:
        return sar, settings, []
    sweeps = survey.sweeps[list(parameters_of(sar.run)).index(sar.array)]
    medium, said = settings.permittivity, []
    scan = SarScan.checked(sweeps, survey.frequencies_hz, survey.positions_m, None, medium)
    heard = Heard.of(scan, settings.delay or 0.0, setup_of(sar.run).antenna_reach)
    if heard.hears_antenna and not settings.conjugate:
        settings = settings.model_copy(update={"delay": settings.delay or 0.0, "conjugate": False})
        said.append(ORIGIN)
    assert settings.range
    plane = float(sar.positions_m[:, 0].mean())
    depths = settings.range[0] - plane, settings.range[1] - plane
    window = window_of(depths, float(np.linalg.norm(np.ptp(sar.positions_m, axis=0))))
    short = SarScan.blank(sar.frequencies_hz, survey.positions_m, None, medium)
    # An empty scene takes the antenna's echo off itself, and is aligned by it.
    if not sar.empty and (notch := heard.notch(window, short)):
        sar = replace(sar, notch=notch)
        said.append(TAKEN_OFF)
    return sar, settings, said
