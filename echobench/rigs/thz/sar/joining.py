"""Several runs as one aperture.

Each run brings what is kept for it and what it states, and that applies to its own sweeps only. The
image's settings are kept in the image's file, and beside none of the runs.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from echobench.acquire.identity import run_id
from echobench.acquire.logbook import stored_poses
from echobench.acquire.runfile.reader import Indices
from echobench.analysis.image import Image
from echobench.analysis.projection import caption
from echobench.errors import InputError
from echobench.files import printable
from echobench.io.scans.source import describe_sweep
from echobench.notes import tell
from echobench.process.joining.joined import SAME_ANGLE, Part, Stacked, join
from echobench.process.numerics import Floats, phasor
from echobench.process.sar.estimate import Estimate
from echobench.process.sar.settings import ImageSettings
from echobench.rigs.thz.sar.calibration import matching
from echobench.rigs.thz.sar.focusing import Focusing
from echobench.rigs.thz.sar.geometry import Views
from echobench.rigs.thz.sar.statements import evidence_of, why_delay_is_unknown

FOUND_IF_OPEN = "conjugate", "background", "axis", "reverse_rotation"
"""Unless every run has the same, these are found from the data."""


def joined_image(runs: Sequence[Focusing], given: Mapping[str, Any]) -> Image:
    """`given` are the settings that were given for all the runs."""
    _require_alike(runs)
    settings, evidence = _common_settings(runs, given)
    frequencies = min((each.sar.frequencies_hz for each in runs), key=len)
    if any(len(each.sar.frequencies_hz) > len(frequencies) for each in runs):
        evidence.append(
            f"Only the sweep that all runs share is used: {describe_sweep(frequencies)}."
        )
    points = [each.sar.finished() for each in runs]
    parts = [_part(*each, frequencies, settings) for each in zip(runs, points, strict=True)]
    for each in runs:
        evidence += evidence_of(each.sar)
    joined = join(parts, settings.delay or 0.0)
    angles = joined.angles_rad if np.ptp(joined.angles_rad) > SAME_ANGLE else None
    views = Views(joined.scan, angles, all(r.sar.looks_along_x for r in runs), joined.weights)
    found = views.settle(settings, runs[0].sar.pin)
    evidence = [*dict.fromkeys(evidence), *joined.evidence, *found.evidence]
    volume = views.volume(settings, Estimate(found.settings, tuple(evidence)))

    made = [r.sar.describe() | o._asdict() for r, o in zip(runs, joined.offsets, strict=True)]
    sources, used = [each.sar.run for each in runs], [len(each) for each in points]
    damaged = [len(run.done()) - count for run, count in zip(sources, used, strict=True)]
    records = {"kept_settings": {}, "corrections": {"runs": made}, "flip": given.get("flip") or ""}
    image = Image.of(volume, sources[0], sum(used), max(sum(damaged), 0), **records)
    origin = {
        "run": ", ".join(part.name for part in parts),
        "caption": _caption(list(map(caption, sources, used, damaged))),
        "simulated": int(any(run.simulated for run in sources)),
    }
    return replace(image, attributes=image.attributes | origin)


def _caption(lines: list[str]) -> str:
    return "\n".join(lines if len(lines) <= 4 else [*lines[:3], f"and {len(lines) - 3} more runs"])


def _name(focusing: Focusing) -> str:
    return printable(str(focusing.sar.run.path))


def _require_alike(runs: Sequence[Focusing]) -> None:
    seen: dict[str, Focusing] = {}
    for each in runs:
        if seen.setdefault(run_id(each.sar.run), each) is not each:
            first = seen[run_id(each.sar.run)]
            raise InputError(f"{_name(first)} and {_name(each)} are the same run: give it once")
    specimens = {str(each.sar.run.stored("plan").get("specimen", "")) for each in runs} - {""}
    if len(specimens) > 1:
        raise InputError(f"the runs are of different specimens: {', '.join(sorted(specimens))}")
    traits: dict[str, list[Any]] = {
        "parameter": [each.sar.parameter.parameter for each in runs],
        "calibration": [each.sar.calibration is not None for each in runs],
        "empty": [each.sar.empty is not None for each in runs],
        "pin": [each.sar.pin and run_id(each.sar.pin.run) for each in runs],
    }
    for name, values in traits.items():
        _require_one(runs, name, values)


def _require_one(runs: Sequence[Focusing], name: str, values: list[Any]) -> None:
    for each, value in zip(runs, values, strict=True):
        if value != values[0]:
            raise InputError(
                f"{_name(runs[0])} and {_name(each)} differ in their {name}, as it is stated or "
                f"kept for them: give one --{name.replace('_', '-')} for all"
            )


def _common_settings(
    runs: Sequence[Focusing], given: Mapping[str, Any]
) -> tuple[ImageSettings, list[str]]:
    """What was given, and else what holds for every run; and what was done about the rest."""
    common: dict[str, Any] = {}
    evidence = []
    for name in ImageSettings.model_fields:
        values = [getattr(each.settings, name) for each in runs]
        known = [value for value in values if value is not None]
        if given.get(name) is not None:
            common[name] = values[0]
        elif name == "slabs" or not known:
            continue
        elif name == "antenna_reach":
            common[name] = max(known)
        elif name in ("range", "delay", *FOUND_IF_OPEN) and len(known) < len(runs):
            evidence.append(f"Only some of the runs have a {name}, so it is found from the data.")
        elif name == "range":
            common[name] = min(near for near, _ in known), max(far for _, far in known)
            evidence.append("Range: all that is stated or kept for any of the runs.")
        elif name == "delay":
            common[name] = values[0]
            evidence.append("Delay: each run's own, as it is stated or kept.")
        else:
            _require_one(runs, name, values)
            common[name] = values[0]
    for each in runs:
        tell(*each.choices.notes())
    return ImageSettings.build(**common), evidence


def _part(run: Focusing, points: Indices, frequencies: Floats, settings: ImageSettings) -> Part:
    """At the common frequencies, and as if it had been measured through the common delay."""
    if settings.delay is None and (cause := why_delay_is_unknown(run.sar)):
        raise InputError(cause)
    scan = run.take(points)
    columns = matching(frequencies, scan.frequencies_hz, _name(run))
    longer_s = 0.0 if settings.delay is None else (run.settings.delay or 0.0) - settings.delay
    advance = phasor(frequencies * (-longer_s if settings.conjugate else longer_s), np.complex64)
    scan = replace(
        scan, sweeps=Stacked([scan.sweeps], [advance], columns), frequencies_hz=frequencies
    )
    return Part(_name(run), scan, stored_poses(run.sar.run)[points, 3])
