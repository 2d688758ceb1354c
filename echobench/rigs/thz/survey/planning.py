"""From a survey's run to the quicker plan."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echobench.acquire.bench import Bench
from echobench.acquire.parameters import parameters_of
from echobench.acquire.runfile.reader import Run
from echobench.acquire.scene import StatedScene
from echobench.errors import InputError
from echobench.instruments.vna import Sweep, VnaSettings
from echobench.model import Table, overlay, read_toml
from echobench.parsing import load_json
from echobench.process.numerics import Floats
from echobench.process.sar.estimate.reading import mm
from echobench.process.sar.scan import SarScan
from echobench.process.sar.settings import Extent
from echobench.process.sar.thresholds import USUAL_REACH_M
from echobench.process.survey import choosing
from echobench.process.survey.hearing import Heard, decibels, hull, strongest
from echobench.rigs.lookup import bench_of, stored_plan
from echobench.rigs.thz.plan import ThzPlan, analyser_of
from echobench.rigs.thz.sar.run import SarRun
from echobench.rigs.thz.sar.statements import why_delay_is_unknown
from echobench.rigs.thz.survey.kept import require_whole
from echobench.rigs.thz.survey.result import Survey
from echobench.units import FREQUENCY, LENGTH
from echobench.workflows.editing import save_table
from echobench.workflows.plans import anchored, dry_run, parse_plan

PLACES = 36


@dataclass(frozen=True, eq=False)
class Channel:
    """The survey of one S-parameter."""

    name: str
    scan: SarScan
    delay_s: float
    delay_is_stated: bool
    sees_through: bool = False


@dataclass(frozen=True)
class Choice:
    sweep: Sweep
    range: Extent | None
    found: list[str]
    given_up: list[str]


def choose(
    channels: list[Channel],
    scene: StatedScene,
    sweep: Sweep,
    positions_m: Floats,
    analyser: VnaSettings,
    calibrated: bool = False,
) -> Choice:
    """`sweep` is the survey's. `positions_m` are all of the plan's."""
    aside_m = choosing.spread_places(positions_m, len(channels[0].scan.positions_m))[1]
    across_m = float(np.linalg.norm(np.ptp(positions_m, axis=0)))
    plane = float(channels[0].scan.positions_m[:, 0].mean())
    stated = scene.range and (scene.range[0] - plane, scene.range[1] - plane)
    # Behind a surface, depth is not distance; and imaging finds the slab's back face by itself.
    in_air = [each for each in channels if scene.surface is None and not each.sees_through]
    heard = {
        each: _hear(each, analyser, stated if each in in_air else None, across_m, scene.surface)
        for each in channels
    }
    if not any(each.scene for each in heard.values()):
        where, remedy = ("in the stated range", "correct") if stated else ("", "state")
        raise InputError(
            f"the survey hears nothing {where or 'but the antenna and the room'}: put the objects "
            f"in place, or {remedy} the range under [scene]"
        )
    found = [
        choosing.scene_depths(heard[each], aside_m + _half_offset(each.scan))
        for each in in_air
        if heard[each].scene
    ]
    depths = stated or (_outwards(found) if found else None)
    band = heard[channels[0]].band
    if found and not stated and depths and depths[0] + band.period < USUAL_REACH_M:
        raise InputError(
            f"this sweep's echoes repeat every {mm(band.period)}, and a survey cannot tell one "
            "repeat from the next: state the range under [scene], or give the plan more points"
        )

    rise = choosing.noise_rise(list(heard.values()), len(positions_m))
    counts = np.arange(sweep.points)
    for channel, each in heard.items():
        if depths and channel in in_air:
            window = choosing.window_of(depths, across_m + _half_offset(channel.scan))
        else:
            # With no range to go by, the analysis needs a profile that holds every echo unfolded.
            window = 0.0, hull(each.echoes)[1] if each.echoes else band.period
        counts = np.intersect1d(counts, choosing.clear_counts(each, window, rise, aside_m))
    if scene.surface == "auto":  # Or else nothing would tell which of its repeats is the surface.
        counts = counts[(counts - 1) * band.cell > USUAL_REACH_M]
    # A calibration holds only at its own frequencies. And if the survey's echoes may have been
    # folded already, only a part of its frequencies is sure to fold them in the same way.
    if calibrated or band.period < max(USUAL_REACH_M, depths[1] if depths else 0):
        counts = counts[(sweep.points - 1) % (counts - 1) == 0]
    quicker = _quickest(sweep, counts.tolist(), rise, analyser)

    given_up = []
    if (more := _noise(quicker) / _noise(sweep)) > 1.05:
        given_up.append(f"the image has {decibels(more):.0f} dB more noise")
    if quicker.points < sweep.points:
        period = band.cell * (quicker.points - 1)
        given_up.append(f"echoes repeat every {mm(period)} in place of {mm(band.period)}")
    x = scene.range or (depths and (depths[0] + plane, depths[1] + plane))
    if x and not scene.range:
        given_up.append(f"only x from {mm(x[0])} to {mm(x[1])} is imaged and searched")
    lines = [line for channel, each in heard.items() for line in _findings(channel, each)]
    return Choice(quicker, x, lines, given_up)


def _hear(
    channel: Channel, analyser: VnaSettings, stated: Extent | None, across_m: float, surface: object
) -> Heard:
    reach = analyser.antenna_reach
    if channel.sees_through:
        return Heard.of(channel.scan, channel.delay_s, -math.inf)
    if half := _half_offset(channel.scan):  # The leak from one antenna to the other comes first.
        reach = half + (reach or choosing.MARGIN_M)
    window = stated and choosing.window_of(stated, across_m + half)
    heard = Heard.of(channel.scan, channel.delay_s, reach, window)
    is_object = bool(stated and any(each.echo.flat for each in heard.scene)) or surface is not None
    heard.require_known_origin(channel.delay_is_stated or is_object)
    return heard


def _half_offset(scan: SarScan) -> float:
    return float(np.linalg.norm(scan.middles_m[0] - scan.positions_m[0]))


def _outwards(extents: list[Extent]) -> Extent:
    """All of them, to whole millimetres."""
    return math.floor(1e3 * np.min(extents)) / 1e3, math.ceil(1e3 * np.max(extents)) / 1e3


def _noise(sweep: Sweep) -> float:
    """What the noise power of an image is proportional to."""
    return sweep.if_bandwidth / sweep.points


def _quickest(full: Sweep, counts: list[int], rise: float, analyser: VnaSettings) -> Sweep:
    """The fewest of these frequencies that the analyser can make, at its widest bandwidth."""
    for points in [*counts, full.points]:
        allowed = rise * _noise(full) * points
        widest = analyser.widest_bandwidth(allowed)
        if widest < full.if_bandwidth <= allowed:  # The survey has shown that it has this one.
            widest = full.if_bandwidth
        sweep = full.model_copy(update={"points": points, "if_bandwidth": widest})
        if widest <= 1.001 * allowed and analyser.sweep_time(sweep) <= analyser.sweep_time(full):
            with suppress(InputError):
                analyser.check(sweep)
                return sweep
    return full


def _findings(channel: Channel, heard: Heard) -> list[str]:
    parts = []
    for name, echoes in ("scene", heard.scene), ("antenna", heard.antenna), ("room", heard.room):
        if echoes:
            near, far = hull(echoes)
            where = f"at {mm(strongest(echoes).range)}"
            where = where if name == "antenna" else f"from {mm(near)} to {mm(far)}"
            parts.append(f"the {name} {where} ({decibels(strongest(echoes).echo.level):.0f} dB)")
    parts.append(f"noise of {decibels(heard.noise):.0f} dB at each frequency")
    lines = [f"Heard in {channel.name}: {', '.join(parts)}."]
    if not (channel.delay_is_stated or heard.hears_antenna or channel.sees_through):
        lines.append("These ranges take the cables to have no delay, as the bench states none.")
    return lines


def write_plan(source: Path | Table, file: Path, out: Path, like: Path | None = None) -> Survey:
    """Write the plan that the survey `file` allows, with the comments of `source` or `like`."""
    if isinstance(source, Path):
        like, typed = source, read_toml(source)
        table = anchored(typed, source.parent)
        typed = typed if source.parent.resolve() == out.parent.resolve() else table
    else:
        typed = table = source
    plan, run = parse_plan(table, "the plan"), require_whole(Run(file))
    assert isinstance(plan, ThzPlan)
    bench = bench_of(run)
    analyser, state = analyser_of(bench), load_json(run.attributes["settings"], str(file))
    # The analyser may have rounded the plan's bandwidth to one that it has.
    measured = plan.sweep.model_copy(update={"if_bandwidth": state["if_bandwidth_hz"]})
    channels = [_channel(run, each.parameter, plan.scene) for each in parameters_of(run).values()]
    calibrated = bool(analyser.calibration or state["calibrated"])
    choice = choose(channels, plan.scene, measured, plan.poses()[:, :3], analyser, calibrated)

    sweep: Table = {"points": choice.sweep.points}
    if choice.sweep.if_bandwidth != measured.if_bandwidth:
        sweep["if_bandwidth"] = FREQUENCY.format(choice.sweep.if_bandwidth)
    changes: Table = {"survey": file.name, "sweep": sweep}
    if choice.range and not plan.scene.range:
        changes["scene"] = {"range": [LENGTH.format(end, 6) for end in choice.range]}
    quicker = parse_plan(anchored(overlay(table, changes), file.parent), str(out))
    assert isinstance(quicker, ThzPlan)
    checked = dry_run(quicker, bench)
    save_table(overlay(typed, changes), out, like)
    return Survey(
        out,
        file,
        quicker.sweep.points,
        quicker.sweep.if_bandwidth,
        quicker.scene.range,
        plan.duration(bench),
        checked.duration_s,
        stored_plan(run).duration(bench),
        choice.found,
        choice.given_up,
        _suggestions(quicker, bench, checked.duration_s) + checked.warnings,
    )


def _channel(run: Run, parameter: str, scene: StatedScene) -> Channel:
    sar = SarRun.of(run, parameter=parameter)
    if not sar.sees_through and (cause := why_delay_is_unknown(sar)):
        raise InputError(f"a survey cannot tell range, since {cause}")
    scan = sar.scan(sar.finished(), (scene.surface is None and scene.permittivity) or 1.0)
    stated = bool(sar.delay_s or sar.calibration)
    return Channel(parameter, scan, sar.delay_s, stated, sar.sees_through)


def _suggestions(plan: ThzPlan, bench: Bench, duration_s: float) -> list[str]:
    points, suggestions = len(plan.poses()), []
    moving = 1 - points * plan.dwell_on(bench) / duration_s
    if moving > 1 / 2:
        suggestions.append(
            f"moving and settling now take {moving:.0%} of the time, so a smaller aperture or a "
            "shorter settle would save most"
        )
    if points > 10_000 and len(plan.aperture.spans) == 2 and plan.aperture.order != "progressive":
        suggestions.append('order = "progressive" would show the objects after 1/16 of the points')
    if plan.sweep.averages > 1:
        suggestions.append("a narrower IF bandwidth is quicker than as many averages")
    return suggestions
