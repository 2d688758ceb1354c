"""How a SAR run is focused: as chosen, or else as the run states, or else as its data show."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from echobench.acquire.runfile.reader import Indices, Run
from echobench.analysis.settings import FILE_SETTINGS, RunSettings
from echobench.errors import InputError
from echobench.process.autofocus import Autofocus, autofocus
from echobench.process.sar.estimate import Estimate
from echobench.process.sar.sampling import SPEED_OF_LIGHT
from echobench.process.sar.scan import SarScan
from echobench.process.sar.settings import ImageSettings
from echobench.process.sar.volume import Volume
from echobench.rigs.thz.sar.geometry import Views
from echobench.rigs.thz.sar.run import CORRECTIONS, SarRun
from echobench.rigs.thz.sar.statements import evidence_of, is_raw, statements, why_delay_is_unknown
from echobench.rigs.thz.settings import ThzSettings
from echobench.rigs.thz.survey.imaging import with_survey

RAW = (
    "Calibration: none, and this analyser sends raw sweeps, so levels are off and echoes may be "
    "blurred. `echobench calibrate-vna` makes one."
)
NOT_FOCUSING = *CORRECTIONS, "flip", "through", "clear"
FOUND_BEFORE = "This was found by an earlier analysis, and is kept beside the run."


class Focusing:
    """Images, recognition and the window all settle a run's settings here, and so agree."""

    def __init__(self, run: Run, given: Mapping[str, Any]) -> None:
        self.choices = choices = RunSettings.of(run, given)
        self.sar = SarRun.of(run, **{k: v for k, v in choices.items() if k in CORRECTIONS})
        others = {name: value for name, value in choices.items() if name not in NOT_FOCUSING}
        self.chosen = ThzSettings.build(**others)
        stated = {name: each for name, each in statements(self.sar).items() if name not in choices}
        if self.chosen.autofocus:
            self.sar.require_no_turn("with autofocus: `image` finds its axis and delay without")
            stated.pop("delay", None)
        if self.sar.pin or self.sar.angles_rad is None:
            stated.pop("axis", None)
        self._stated = [sentence for _, sentence in stated.values()]
        values = {name: value for name, (value, _) in stated.items()}
        self.settings = self.chosen.imaging.model_copy(update=values)
        """What is still None is left to `estimate`."""
        if not self.chosen.autofocus:
            self.sar, self.settings, surveyed = with_survey(self.sar, self.settings)
            self._stated += surveyed
        self.focus: Autofocus | None = None
        """What autofocus last found, if it is chosen."""

        # A script may give bare SI numbers. They are kept with their units, as a form shows them.
        typed = self.chosen.to_table() | self.sar.geometry.to_table()
        typed["parameter"] = self.sar.parameter.parameter
        for name, value in choices.given.items():
            if value is not None and name not in FILE_SETTINGS:
                choices.given[name] = typed.get(name, value)

    def take(self, points: Indices, verify: bool = False) -> SarScan:
        """The scan of these points, less the empty scene once that is aligned with them."""
        if self.sar.sees_through:
            raise InputError(
                f"{self.sar.parameter.parameter} of {self.sar.run.path} has no receiver beside its "
                "transmitter, so it passes through the sample and has no focus. Map it with "
                f"`echobench plot transmission {self.sar.run.path} --out maps.png` and --through "
                "or --clear. For a receiver beside the transmitter, give --receiver-offset X Y Z"
            )
        if (
            self.settings.surface is not None
            and "permittivity" not in self.settings.model_fields_set
        ):
            raise InputError(
                "a surface needs the permittivity behind it: state it, as 1 for apparent depths. "
                "`echobench permittivity` finds it from a slab's thickness"
            )
        self.sar = self.sar.aligned(points)
        return self.sar.scan(points, self.settings.ambient_permittivity, verify)

    def estimate(self, points: Indices, scan: SarScan) -> Estimate:
        """The settings filled in. A search is spared while its kept result still holds."""
        settings = self.settings
        delay_is_open = settings.delay is None and not self.chosen.autofocus
        if delay_is_open and (cause := why_delay_is_unknown(self.sar)):
            raise InputError(cause)
        evidence = [RAW] * is_raw(self.sar) + evidence_of(self.sar) + self._stated
        if self.chosen.autofocus:
            focus = self.autofocus(points, scan)
            evidence += focus.summary()

        def find() -> dict[str, Any]:
            known = self._autofocused(focus) if self.focus else settings
            found = self._views(points, scan).settle(known, self.sar.pin)
            filled = found.settings.model_dump()
            left_open = [name for name in filled if filled[name] != getattr(settings, name)]
            return {"settings": {k: filled[k] for k in left_open}, "evidence": found.evidence}

        inputs = self.sar.digest(points), settings.to_table(), self.chosen.autofocus
        found, earlier = self.choices.recall("estimate", inputs, find)
        evidence += found["evidence"]
        if earlier and (found["evidence"] or self.focus):
            evidence.append(FOUND_BEFORE)
        filled = ImageSettings.build(**settings.model_dump() | found["settings"])
        calibration = self.sar.calibration
        if calibration and calibration.has_reflector and found["settings"].get("conjugate"):
            # A plate cannot show the sign, and with the wrong one every range is wrong too.
            raise InputError(
                f"{self.sar.run.path} focuses with the other sign than the calibration was made "
                f"with: make that again with{'out' if calibration.conjugate else ''} --conjugate"
            )
        if settings.background == "mean" and "background" not in self.choices and filled.range:
            self._require_changing_echoes(filled.range[1])
        return Estimate(filled, tuple(evidence))

    def _require_changing_echoes(self, far_m: float) -> None:
        """The mean sweep takes with it an echo whose phase turns by less than pi over the scan."""
        positions = self.sar.positions_m
        distances = np.linalg.norm(positions - [far_m, *positions.mean(axis=0)[1:]], axis=1)
        shortest_m = SPEED_OF_LIGHT / self.sar.frequencies_hz.max()
        if self.sar.angles_rad is None and np.ptp(distances) < shortest_m / 4:
            raise InputError(
                f"{self.sar.run.path} spans so few wavelengths that an object's echo cannot be "
                "told from the antenna's own, and would show in a wrong place. Scan again without "
                "the object, and give that run as --empty. `--background mean` images it anyway"
            )

    def volume(self, points: Indices, verify: bool = False) -> Volume:
        scan = self.take(points, verify)
        return self._views(points, scan).volume(self.settings, self.estimate(points, scan))

    def _views(self, points: Indices, scan: SarScan) -> Views:
        angles = self.sar.angles_rad
        return Views(scan, None if angles is None else angles[points], self.sar.looks_along_x)

    def autofocus(self, points: Indices, scan: SarScan) -> Autofocus:
        settings = self.settings
        if settings.surface is not None:
            raise InputError(
                "autofocus would take the material behind a surface for a delay: leave it off "
                "(--no-autofocus), and state the delay"
            )
        region = {k: v for k, v in settings.to_table().items() if k in ("range", "y", "z")}
        inputs = self.sar.digest(points), region, settings.permittivity
        search = partial(autofocus, scan, settings.range, settings.y, settings.z)
        found, _ = self.choices.recall("autofocus", inputs, lambda: asdict(search()))
        self.focus = Autofocus(**found)
        return self.focus

    def _autofocused(self, focus: Autofocus) -> ImageSettings:
        """A sign or a delay that was chosen after autofocus goes before what that finds."""
        if self.settings.conjugate is not None:
            focus = replace(focus, conjugate=self.settings.conjugate)
        if self.settings.delay is not None:
            focus = replace(focus, delay_s=self.settings.delay)
        return focus.applied(self.settings)
