"""`survey`: measures a few dozen places of a plan, and writes a quicker plan."""

from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from echobench.acquire.bench import Bench
from echobench.acquire.control import Control
from echobench.acquire.routes import allows, move_times
from echobench.acquire.station import Station
from echobench.errors import InputError
from echobench.files import require_new
from echobench.model import Table
from echobench.process.sar.thresholds import FEWEST_FREQUENCIES
from echobench.process.survey.choosing import spread_places
from echobench.rigs.thz.plan import ThzPlan, analyser_of
from echobench.rigs.thz.survey.planning import PLACES, write_plan
from echobench.rigs.thz.survey.result import Survey
from echobench.workflows import scans
from echobench.workflows.benches import BenchSource, load_bench
from echobench.workflows.plans import PlanSource, dry_run, load_plan, parse_plan

FEWEST_PLACES = 8


def survey(
    plan: PlanSource,
    bench: BenchSource | Station,
    out: str | Path,
    *,
    home: bool = False,
    speed: float | None = None,
    record: str | Path | None = None,
    control: Control | None = None,
) -> Survey:
    """Measure a few dozen places with the plan's full sweep, and write a quicker plan to `out`.

    The new plan differs in its number of frequencies, its IF bandwidth and the scene's range. It
    names the survey's run, which is saved beside it. The other arguments are those of `run`.
    """
    out, file = Path(out), survey_file(Path(out))
    options: dict[str, Any] = {"home": home, "speed": speed, "record": record, "control": control}
    table = survey_plan(full := load_plan(plan), load_bench(bench), file)
    try:
        sparse = parse_plan(table, "the survey")
    finally:
        places_file(file).unlink()
    scans.run(sparse, bench, file, **options)
    return write_plan(Path(plan) if isinstance(plan, str | Path) else full.to_table(), file, out)


def survey_file(out: Path) -> Path:
    """A new name for the survey of the plan `out`, which must be new too."""
    if out.suffix.lower() != ".toml":
        raise InputError(f"the new plan's name must end in .toml, unlike {out.name}")
    require_new(out)
    files = (out.with_name(f"{out.stem}-survey{f'-{n}' * (n > 1)}.h5") for n in count(1))
    return next(file for file in files if not (file.exists() or places_file(file).exists()))


def places_file(survey: Path) -> Path:
    return survey.absolute().with_suffix(".csv")


def survey_plan(plan: object, bench: Bench, file: Path) -> Table:
    """The plan of the survey `file`. Its points are in `places_file`, which is written here."""
    plan = _surveyable(plan, bench)
    path = plan.path()
    chosen = _short_route(plan, spread_places(plan.poses(), PLACES)[0].tolist(), bench)
    if len(chosen) < FEWEST_PLACES:
        raise InputError(
            f"a survey needs {FEWEST_PLACES} places that it can move between, and this plan has "
            f"{len(chosen)}: run the plan as it is"
        )
    places = np.column_stack([values[chosen] for values in path.values()])
    header = ",".join(f"{axis}_m" for axis in path)
    np.savetxt(places_file(file), places, "%.12f", ",", header=header, comments="")
    table = plan.model_dump(
        mode="json", include={"rig", "scene", "sweep", "hold"}, exclude_none=True
    )
    aperture = {"points": str(places_file(file)), "settle": plan.aperture.to_table()["settle"]}
    return table | {"aperture": aperture, "drift_interval": "0 s", "notes": "A survey"}


def _surveyable(plan: object, bench: Bench) -> ThzPlan:
    """All that can be refused before a move."""
    if not isinstance(plan, ThzPlan):
        raise InputError("only a SAR scan can be surveyed: a plan of the thz rig")
    if plan.survey:
        raise InputError("this plan came from a survey: survey the one that has the full sweep")
    dry_run(plan, bench)
    if np.ptp(plan.poses()[:, [0, 3]], axis=0).any():
        raise InputError("a survey needs a scan along y and z, with no turn and no move along x")
    if plan.sweep.points < FEWEST_FREQUENCIES:
        raise InputError(f"a survey needs {FEWEST_FREQUENCIES} frequencies or more, to tell range")
    analyser = analyser_of(bench)
    if analyser.sends_raw_data and not (analyser.delay or analyser.calibration):
        raise InputError(
            "this analyser sends raw sweeps, so a survey cannot tell range: name a calibration in "
            "the bench, or state the delay there"
        )
    return plan


def _short_route(plan: ThzPlan, points: list[int], bench: Bench) -> list[int]:
    """From the plan's earliest, each time to the nearest that no keep-out box cuts off."""
    poses, route = plan.poses(), [min(points)]
    waiting = [point for point in points if point not in route]
    while waiting:
        seconds = move_times(poses[[route[-1]] * len(waiting)], poses[waiting], bench)
        nearest = (waiting[number] for number in np.argsort(seconds))
        point = next((each for each in nearest if allows(poses[[route[-1], each]], bench)), None)
        if point is None:
            break
        route.append(point)
        waiting.remove(point)
    return route
