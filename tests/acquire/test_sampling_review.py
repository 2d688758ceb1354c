"""What `check` foretells of a SAR plan, against direct sums and closed forms."""

from pathlib import Path

import numpy as np
import pytest

import echobench
from echobench.process.detect.ghosts import ghosts_in
from echobench.process.sar.grating import BEAM_WIDTH, Grating, ghost_level_db
from echobench.process.sar.scan import SarScan
from echobench.rigs.rig import find_rig
from tests.support import C, plan

NARROW = {
    "aperture": {
        "y": {"start": "-20 mm", "stop": "20 mm"},
        "z": {"start": "-10 mm", "stop": "10 mm"},
    },
    "sweep": {"start": "400 GHz", "stop": "404 GHz", "points": 101},
}
OWN_PLANS = [
    *find_rig("thz").files.glob("*plan.toml"),
    *(Path(__file__).parents[2] / "examples").glob("thz-case-*.toml"),
]


def summed_ghost_db(grating, range_m, point_m):
    """Images one point by the plain sum, and takes the brightest voxel well to its side."""
    y, z = (
        np.linspace(-side / 2, side / 2, round(side / grating.step_m) + 1)
        for side in (grating.length_m, grating.width_m)
    )
    y, z = (each.ravel() for each in np.meshgrid(y, z))
    frequencies = np.linspace(grating.start_hz, grating.stop_hz, grating.frequencies)
    to_point = np.sqrt(range_m**2 + (y - point_m) ** 2 + z**2)
    beam = 0.5 ** ((2 * np.arccos(np.minimum(range_m / to_point, 1)) / BEAM_WIDTH) ** 2)
    # The sum over frequencies depends only on the difference in path, so it is tabulated.
    paths = np.arange(-1.5 * range_m, 1.5 * range_m, C / frequencies[-1] / 30)
    pulse = np.exp(4j * np.pi * np.outer(paths, frequencies) / C).mean(axis=1)
    aside = 0.7 * range_m * C / (2 * frequencies[-1] * grating.step_m)
    across = np.linspace(point_m + aside, min(point_m + 3 * aside, grating.length_m / 2), 100)
    brightest = 0
    for distance in np.linspace(0.6, 1.05, 46) * range_m:
        x = np.sqrt(np.maximum(distance**2 - (across - point_m) ** 2, 0))
        excess = np.sqrt(x[:, None] ** 2 + (y - across[:, None]) ** 2 + z**2) - to_point
        brightest = max(brightest, np.abs(np.interp(excess, paths, pulse) @ beam).max())
    return 20 * np.log10(brightest / beam.sum())


@pytest.mark.parametrize("seed", range(12))
def test_the_ghost_level_is_that_of_a_direct_sum(seed):
    random = np.random.default_rng(seed)
    start, band = 10 ** random.uniform(10, 11.7), [0, 0.01, 0.1, 0.45][seed % 4]
    step = C / start * random.uniform(0.8, 2.5)
    length, width = step * random.integers(15, 40), step * [0, 4, 12][seed % 3]
    grating = Grating(step, length, width, start, start * (1 + band), 41 if band else 1)
    sine = C / (start * (2 + band) * step)
    range_m = random.uniform(0.15, 0.9) * length / sine
    point_m = min(0, length / 2 - range_m * sine)
    expected = summed_ghost_db(grating, range_m, point_m)
    assert ghost_level_db(grating, range_m) == pytest.approx(expected, abs=2)


def test_a_long_aperture_is_predicted_from_fewer_positions():
    grating = Grating(1e-3, 0.4, 0, 400e9, 404e9, 11)
    assert ghost_level_db(grating, 0.4) == pytest.approx(summed_ghost_db(grating, 0.4, 0), abs=2)


def test_strong_ghosts_are_foretold_at_the_stated_range():
    dry = echobench.check(plan(**NARROW, scene={"range": ["40 mm", "40 mm"]}))
    assert dry.figures["y_ghost_level_db"] == pytest.approx(-4, abs=1.5)
    assert "the y step leaves ghosts only 3 dB below" in dry.warnings[0]
    assert dry.figures["y_resolution_m"] == pytest.approx(C / 402e9 * 0.04 / (2 * 0.04))


def test_with_no_range_stated_it_says_from_where_the_step_is_fine():
    dry = echobench.check(plan(**NARROW))
    # From there on, the ghost of an object at one edge falls beyond the other.
    beyond = 0.04 / (C / 404e9 / 2e-3)
    assert dry.figures["step_is_fine_beyond_m"] == pytest.approx(beyond, rel=0.05)
    assert "ghosts" in dry.warnings[0]
    assert "nearer than 108 mm" in dry.warnings[0]


@pytest.mark.parametrize(
    ("changes", "ghosts"),
    [
        ({"scene": {"range": ["120 mm", "200 mm"]}}, False),
        ({"scene": {"range": ["120 mm", "200 mm"]}, "hold": {"x": "80 mm"}}, True),
        ({"aperture": {"y": {"start": "0 mm", "stop": "37 mm", "step": "0.37 mm"}}}, False),
    ],
)
def test_ghosts_depend_on_the_distance_and_the_step(changes, ghosts):
    warnings = echobench.check(plan(**NARROW | changes)).warnings
    assert any("the y step" in each for each in warnings) == ghosts


@pytest.mark.parametrize(
    ("near", "far", "harm"),
    [(80, 160, ""), (920, 1000, ""), (200, 400, "deeper"), (1000, 1060, "antenna's own echo")],
)
def test_aliasing_is_warned_of_only_if_it_harms_the_stated_range(near, far, harm):
    """Echoes repeat every 171 mm."""
    scene = {"range": [f"{near} mm", f"{far} mm"]}
    warnings = echobench.check(plan(scene=scene)).warnings
    assert [harm in each for each in warnings] == [True] * bool(harm)
    if harm:
        enough = int(warnings[0].split("; ")[1].split()[0].replace(",", ""))
        assert (enough - 2) * C / 350e9 <= far / 1e3 < (enough - 1) * C / 350e9
        assert not echobench.check(plan(scene=scene, sweep={"points": enough})).warnings


@pytest.mark.parametrize("path", OWN_PLANS, ids=lambda path: path.name)
def test_our_own_plans_are_sound_with_or_without_their_range(path):
    own = echobench.load_plan(path)
    for scene in own.scene, {}, {"range": (0.98, 1.06)}:
        assert not echobench.check(echobench.ThzPlan.build(**dict(own, scene=scene))).warnings


def test_the_template_covers_the_objects_of_the_bench_that_it_suggests():
    rig = find_rig("thz")
    aperture = echobench.load_plan(rig.files / "plan.toml").aperture
    for item in echobench.load_bench(rig.demo_bench).simulation["scene"]["objects"]:
        for span, middle, size in zip(
            (aperture.y, aperture.z), item["position"][1:], item["size"][1:], strict=True
        ):
            edge = abs(float(middle.split()[0])) + float(size.split()[0]) / 2
            assert span.start < -edge / 1e3 - 0.01
            assert span.stop > edge / 1e3 + 0.01


@pytest.mark.parametrize("path", OWN_PLANS, ids=lambda path: path.name)
def test_recognition_has_no_ghosts_to_report_for_our_own_plans(path):
    own = echobench.load_plan(path)
    positions = own.poses()[:, :3]
    sweeps = np.broadcast_to(np.complex64(0), (len(positions), own.sweep.points))
    scan = SarScan.checked(sweeps, own.sweep.frequencies, positions, None, 1.0)
    assert ghosts_in(scan, range_m=0.99, faint=False) is None
