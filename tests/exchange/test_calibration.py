import json

import h5py
import numpy as np
import pytest
import skrf

import echobench
from echobench.rigs.thz.sar.calibrating import (
    calibrate_one_port,
    calibrate_reflector,
    reflector_plan,
)
from echobench.rigs.thz.sar.calibration import Calibration
from echobench.rigs.thz.sar.correcting import correct
from echobench.rigs.thz.sar.imaging import autofocus
from tests import support
from tests.exchange.scans import C, echoes, imported, raster, refused, touchstone

F = np.linspace(75e9, 110e9, 201)
BAND = np.linspace(-1, 1, len(F))
APERTURE = raster(*[np.arange(-12, 13) * 2e-3] * 2)
TARGET = (0.1, 0.004, -0.006)
BOX = {"range": (0.08, 0.12), "range_pitch": 0.001, "pitch": 0.002}
# Cables of 1.3 ns, with the dispersion and the ripple of a waveguide.
SYSTEM = np.exp(-2j * np.pi * F * 1.3e-9 + 2j * BAND**2 + 0.3j * np.sin(4 * BAND))
DIRECTIVITY, MATCH = 0.2 * np.exp(-9j * BAND), 0.3 * np.exp(5j * BAND)
STANDARDS = {
    "short": -1 + 0 * BAND,
    "load": 0 * BAND,
    "offset": np.exp(1j + 1j * BAND),
    "open": 0.3j + 0 * BAND,
}


def measured(true):
    return DIRECTIVITY + SYSTEM * true / (1 - MATCH * true)


def scan(path, sweeps, positions=APERTURE, frequencies=F):
    return imported(path, sweeps, frequencies, positions)


def assert_focused(image, amplitude=1.0, place=TARGET):
    *found, height = image.peak()
    np.testing.assert_allclose(found, place, atol=1e-6)
    assert height == pytest.approx(amplitude, rel=0.03)


@pytest.fixture
def standards(tmp_path):
    noise = np.random.default_rng(0).normal(0, 1e-4, len(F))
    for kind, seen in (
        ("ideal", lambda s: s + 0j),
        ("measured", lambda s: measured(s) + noise * s**2),
    ):
        (tmp_path / kind).mkdir()
        for name, true in STANDARDS.items():
            (tmp_path / kind / f"{name}.s1p").write_text(touchstone(seen(true), F), "utf-8")
    return tmp_path / "measured", tmp_path / "ideal"


def test_one_port_correction_equals_scikit_rf_and_leaves_the_run_alone(tmp_path, standards):
    true = 0.5 * echoes(APERTURE, F)
    run = scan(tmp_path / "run.h5", measured(true))
    before = run.path.read_bytes()
    calibrate_one_port(*standards, tmp_path / "cal.h5")
    sweeps = correct(run, tmp_path / "corrected.h5", calibration=tmp_path / "cal.h5").read("sweeps")

    theirs, ideals = ([skrf.Network(str(f / f"{n}.s1p")) for n in STANDARDS] for f in standards)
    device = skrf.Network(frequency=ideals[0].frequency, s=run.read("sweeps")[7])
    expected = skrf.calibration.OnePort(theirs, ideals).apply_cal(device).s[:, 0, 0]
    np.testing.assert_allclose(sweeps[7], expected, atol=5e-7)
    np.testing.assert_allclose(sweeps, true, atol=1e-3)

    image = echobench.image(run, tmp_path / "image.h5", calibration=tmp_path / "cal.h5", **BOX)
    assert_focused(image, 0.5)
    with h5py.File(tmp_path / "image.h5") as file:
        made = json.loads(file.attrs["corrections"])["calibration"]
    assert (made["file"], made["steps"][0]["kind"]) == ("cal.h5", "one-port")
    assert run.path.read_bytes() == before


def test_wrong_standards_and_wrong_calibrations_are_refused(tmp_path, standards):
    files = [sorted(folder.iterdir()) for folder in standards]
    with refused("three standards, not 2"):
        calibrate_one_port(files[0][:2], files[1][:2])
    with refused("fewer than three ideal standards differ"):
        calibrate_one_port(files[0][:3], [files[1][0], *files[1][:2]])
    calibrate_one_port(*standards, path := tmp_path / "cal.h5")
    with refused("exists already"):
        calibrate_one_port(*standards, path)
    other = scan(tmp_path / "run.h5", echoes(APERTURE, F), frequencies=F + 1e7)
    with refused("cal.h5 has 201 frequencies from 75 GHz"):
        echobench.image(other, calibration=path)
    with refused("not a calibration"):
        Calibration.load(other.path)
    with h5py.File(path, "r+") as file:
        file["tracking"][0] = 1
    with refused("damaged"):
        Calibration.load(path)
    with h5py.File(path, "r+") as file:
        file.attrs["calibration_format_version"] = 3
    with refused("newer format"):
        Calibration.load(path)


def plate(distance, antenna=0.3):
    once = -np.exp(-4j * np.pi * F * distance / C)
    return (SYSTEM * (antenna + once + 0.1 * once**2))[None]


@pytest.mark.parametrize("conjugate", [False, True])
def test_a_plate_sets_the_reference_plane_and_the_phase(tmp_path, conjugate):
    seen = np.conj if conjugate else np.asarray
    run = scan(tmp_path / "run.h5", seen(SYSTEM * echoes(APERTURE, F)))
    mirror = scan(tmp_path / "plate.h5", seen(plate(0.2)), np.zeros((1, 3)))
    made = calibrate_reflector(mirror, tmp_path / "cal.h5", distance="200 mm", conjugate=conjugate)
    assert made.steps[0]["delay_s"] == pytest.approx(1.3e-9, abs=2e-11)
    assert_focused(echobench.image(run, calibration=tmp_path / "cal.h5", **BOX))
    assert echobench.image(run, delay=1.3e-9, conjugate=conjugate, **BOX).peak().amplitude < 0.9


def test_an_antenna_that_outshines_the_plate_is_not_taken_for_it(tmp_path):
    origin = np.zeros((1, 3))
    mirror = scan(tmp_path / "plate.h5", plate(0.2, antenna=3), origin)
    empty = scan(tmp_path / "empty.h5", 3 * SYSTEM[None], origin)
    with refused("may be the antenna's own"):
        calibrate_reflector(mirror, distance=0.2)
    for hint in {"empty": empty}, {"delay": "1.2 ns"}:
        step = calibrate_reflector(mirror, distance=0.2, **hint).steps[0]
        assert step["delay_s"] == pytest.approx(1.3e-9, abs=2e-11)
    noise = np.random.default_rng(0).normal(size=(1, 402)).view(complex)
    with refused("no clear echo"):
        calibrate_reflector(scan(tmp_path / "noise.h5", noise, origin), distance=0.2, delay=0.0)


def test_a_point_reflector_is_located_and_adds_to_the_standards(tmp_path, standards):
    extra = np.exp(-2j * np.pi * F * 0.2e-9 + 1j * BAND**2)
    ball = scan(
        tmp_path / "ball.h5", measured(-0.1 * extra * echoes(APERTURE, F, (0.15, -0.0053, 0.0031)))
    )
    made = calibrate_reflector(
        ball, kind="point", distance=0.15, calibration=calibrate_one_port(*standards)
    )
    assert [made.steps[1][key] for key in ("y_m", "z_m")] == pytest.approx(
        [-0.0053, 0.0031], abs=1e-4
    )
    run = scan(tmp_path / "run.h5", measured(0.5 * extra * echoes(APERTURE, F)))
    assert_focused(echobench.image(run, calibration=made, **BOX), 0.5)


@pytest.mark.parametrize("shape", ["rectangle", "ellipse"])
def test_a_reflectors_scan_visits_only_the_plans_own_positions(shape):
    plan = support.plan(aperture={"shape": shape, "y": {"stop": "130 mm"}, "z": {"stop": "60 mm"}})
    own = set(map(tuple, plan.poses().round(9)))
    plate, point = (reflector_plan(plan, kind).poses().round(9) for kind in ("plate", "point"))
    assert plate[:, 1:3].tolist() == [[0.08, 0.04]]
    assert 100 < len(point) <= 225
    assert set(map(tuple, point)) <= own


def test_the_empty_scene_is_subtracted_position_by_position(tmp_path):
    clutter = 5 * echoes(APERTURE, F, (0.11, -0.01, 0.01))
    run = scan(tmp_path / "run.h5", clutter + echoes(APERTURE, F))
    empty = scan(tmp_path / "empty.h5", clutter[::-1], APERTURE[::-1])
    assert_focused(echobench.image(run, empty=empty, **BOX))
    with refused("lacks 1 of the scan's positions, such as y = -24 mm"):
        echobench.image(run, empty=scan(tmp_path / "part.h5", clutter[1:], APERTURE[1:]))


def test_inverse_sar_with_a_receiver_beside_the_transmitter(tmp_path):
    # The antennas stand still, and the stages carry the target.
    moved, receiver = APERTURE + TARGET, np.array([0, 0.02, 0])
    path = np.linalg.norm(moved, axis=1) + np.linalg.norm(moved - receiver, axis=1)
    run = scan(tmp_path / "run.h5", np.exp(-2j * np.pi * np.outer(path, F) / C))
    geometry = {"inverse": True, "receiver_offset": ("0 mm", "20 mm", "0 mm")}
    assert_focused(echobench.image(run, **geometry, **BOX))
    focus = autofocus(run, **geometry)
    assert focus.range_m == pytest.approx(0.1, abs=focus.depth_of_focus_m / 5)
    assert focus.range_m + focus.delay_m == pytest.approx(0.1, abs=2e-4)


WIDE = raster(*[np.arange(-20, 21) * 2e-3] * 2)


@pytest.mark.parametrize(("count", "conjugate"), [(6, True), (101, False), (101, True)])
def test_autofocus_finds_sign_range_and_delay(tmp_path, count, conjugate):
    frequencies = np.linspace(70e9, 70e9 + 1e8 * (count - 1), count)
    random = np.random.default_rng(1)
    scene = sum(
        echoes(WIDE, frequencies, (0.12, *random.uniform(-0.02, 0.02, 2))) for _ in range(5)
    )
    sweeps = (scene + 10) * np.exp(-4j * np.pi * frequencies * 0.6 / C)
    sweeps = sweeps + random.normal(size=(len(WIDE), 2 * count)).view(complex)
    run = scan(tmp_path / "run.h5", sweeps.conj() if conjugate else sweeps, WIDE, frequencies)
    focus = autofocus(run)
    assert focus.conjugate == conjugate
    assert (focus.range_m, focus.delay_m) == pytest.approx((0.12, 0.6), abs=0.005)
    assert focus.ambiguity_m == pytest.approx(C / 2e8)
    image = echobench.image(run, autofocus=True).peak()
    assert image.x_m == pytest.approx(0.12, abs=0.012)
    assert image.amplitude > 0.85


def test_autofocus_refuses_a_scene_too_far_for_its_aperture_to_focus(tmp_path):
    small = np.column_stack([np.zeros(225), 2e-3 * (np.indices((15, 15)).reshape(2, -1).T - 7)])
    frequencies = np.linspace(75e9, 110e9, 81)
    sweeps = echoes(small, frequencies, (0.2, 0, 0)) * np.exp(-2j * np.pi * frequencies * 0.7e-9)
    with refused("2 Fresnel zones or more"):
        autofocus(scan(tmp_path / "run.h5", sweeps, small, frequencies))


def test_autofocus_keeps_to_its_region_and_refuses_noise(tmp_path):
    sweeps = 2 * echoes(WIDE, [70e9], (0.06, -0.02, 0)) + echoes(WIDE, [70e9], (0.12, 0.02, 0))
    run = scan(tmp_path / "run.h5", sweeps, WIDE, [70e9])
    whole, part = autofocus(run), autofocus(run, y=("5 mm", "40 mm"))
    assert (whole.range_m, part.range_m) == pytest.approx((0.06, 0.12), abs=0.005)
    assert (whole.delay_m, whole.ambiguity_m) == (0, None)
    noise = np.random.default_rng(0).normal(size=(len(WIDE), 2)).view(complex)
    with refused("nothing comes into focus"):
        autofocus(scan(tmp_path / "noise.h5", noise, WIDE, [70e9]))
