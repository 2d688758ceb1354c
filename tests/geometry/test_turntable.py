"""Turntable scans: their image against the direct sum, and how their axis is found."""

import numpy as np
import pytest

import echobench
from echobench.analysis.pipeline import Analysis
from echobench.workflows.plans import parse_plan
from tests.geometry.scenes import SWEEP, seen_in, span, world, write_run
from tests.process.echoes import C, error_db, noise
from tests.results.runs import say
from tests.support import kinds, stop_after

AXIS = 0.2, 0.0
TURN = {"rotation": span(0, 357, 3, "deg")}
PINS = (0.21, 0.012, 0.0), (0.186, -0.005, 0.0), (0.203, -0.016, 0.0)
BOX = {"kind": "box", "specimen": 1, "size": (0.03, 0.044, 0.03), "position": (0.188, 0.005, 0)}
NO_CABLE = {"delay": 0.0}


def pins(places=PINS, axis=AXIS, sense=1, delay=0.0, sign=1, radius=0.0):
    """In closed form: the pins are turned, and the antenna stays in the room."""

    def measure(poses, frequencies):
        cos, sin = np.cos(sense * poses[:, 3]), np.sin(sense * poses[:, 3])
        sweeps = 0.02 * noise((len(poses), len(frequencies)))
        for x, y, z in np.subtract(places, (*axis, 0)):
            pin = np.c_[axis[0] + x * cos - y * sin, axis[1] + x * sin + y * cos, z + 0 * cos]
            delays = 2 * (np.linalg.norm(pin - poses[:, :3], axis=1) - radius) / C + delay
            sweeps += np.exp(-2j * np.pi * sign * np.outer(delays, frequencies))
        return sweeps

    return measure


def level_at(image, place):
    """The strongest voxel within 0.6 mm, against the peak."""
    axes = image.x_m, image.y_m, image.z_m
    near = [
        np.abs(a - at) <= max(6e-4, np.abs(a - at).min()) for a, at in zip(axes, place, strict=True)
    ]
    return image.amplitude[np.ix_(*near)].max() / image.peak().amplitude


def direct_error_db(image, run):
    """The antenna is carried round the objects by a matrix for each point."""
    places, axis = run.read("positions_m"), np.array([*image.settings.axis, 0])
    backwards = [
        [[np.cos(a), np.sin(a), 0], [-np.sin(a), np.cos(a), 0], [0, 0, 1]]
        for a in run.read("rotation_rad")
    ]
    places = axis + np.einsum("nij,nj->ni", backwards, places - axis)
    frequencies = run.read("frequencies_hz")
    sweeps = run.read("sweeps") * np.exp(2j * np.pi * frequencies * image.settings.delay)
    return error_db(image.image, sweeps, frequencies, places, (image.x_m, image.y_m, image.z_m))


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    plan = {"rig": "thz", "sweep": SWEEP, "drift_interval": "20 s"}
    plan = parse_plan(plan | {"aperture": {"rotation": span(0, 358.5, 1.5, "deg")}}, "plan")
    path = tmp_path_factory.mktemp("box") / "box.h5"
    echobench.run(plan, "sim:thz-turntable", path, control=stop_after(100))
    return echobench.resume(path)


def test_a_box_shows_its_four_sides(box, tmp_path):
    assert "drift" in kinds(box)
    said = say(f"image {box.path} --out {tmp_path / 'box.h5'}")
    assert all(text in said for text in ("Axis: x = 200.", "4 sharp points", "mirrored"))
    image = echobench.Image.load(tmp_path / "box.h5")
    assert image.settings.axis == pytest.approx(AXIS, abs=3e-4)
    assert direct_error_db(image, box) < -40
    plane, x, y = image.amplitude[:, :, 0], image.x_m, image.y_m
    across_x, across_y = plane[:, np.abs(y - 0.005) < 0.012], plane[np.abs(x - 0.203) < 0.007].T
    sides = [
        (across_x, x, 0.188),
        (across_x, x, 0.218),
        (across_y, y, -0.017),
        (across_y, y, 0.027),
    ]
    inside = plane[np.ix_(np.abs(x - 0.203) < 0.007, np.abs(y - 0.005) < 0.012)].mean()
    for lines, along, face in sides:
        near = np.abs(along - face) < 0.004
        assert lines[np.abs(along - face).argmin()].min() > 4 * inside
        middle = np.average(along[near], weights=(lines[near] ** 2).mean(axis=1))
        assert middle == pytest.approx(face, abs=5e-4)


def test_objects_are_not_named_but_the_window_gets_the_image(box):
    with pytest.raises(echobench.InputError, match="turns a turntable"):
        echobench.recognize(box)
    analysis = Analysis(box)
    analysis.advance()
    result = analysis.result()
    assert result.summary["from_above"]
    np.testing.assert_allclose(result.arrays["amplitude"], echobench.image(box).amplitude)
    with pytest.raises(echobench.InputError, match="turns a turntable"):
        echobench.correct(box, box.path.with_name("corrected.h5"))


def test_a_cylinder_resolves_height(tmp_path):
    places = (0.21, 0.008, 0.018), (0.19, -0.005, -0.012)
    aperture = {"rotation": span(0, 355, 5, "deg"), "z": span(-30, 30, 5)}
    run = write_run(tmp_path / "run.h5", aperture, pins(places))
    image = echobench.image(run, **NO_CABLE)
    assert direct_error_db(image, run) < -40
    assert min(level_at(image, place) for place in places) > 0.6
    assert level_at(image, (0.21, 0.008, -0.012)) < 0.3


def test_a_pin_shows_the_axis_the_delay_and_the_sign(tmp_path):
    pin = write_run(tmp_path / "pin.h5", TURN, pins([(0.22, 0.02, 0)], delay=1e-9, sign=-1))
    found = echobench.image(pin).settings
    assert (found.conjugate, found.delay) == (True, pytest.approx(1e-9, abs=2e-11))
    assert found.axis == pytest.approx(AXIS, abs=3e-3)

    # The near side of a rod seems to be a pin on a nearer table.
    rod = pins([(0.203, 0.004, 0)], delay=1e-9, sign=-1, radius=0.01)
    run = write_run(tmp_path / "rod.h5", TURN, rod)
    with pytest.raises(echobench.InputError, match="something round"):
        echobench.image(run, delay=1e-9, conjugate=True)
    image = echobench.image(run, tmp_path / "image.h5", pin=pin)
    x, y = np.meshgrid(image.x_m - found.axis[0] - 0.003, image.y_m - 0.004, indexing="ij")
    radii, power = np.hypot(x, y), image.amplitude[:, :, 0] ** 2
    assert power[np.abs(radii - 0.01) < 0.002].mean() > 4 * power[radii < 0.005].mean()
    assert echobench.image(run).settings.axis == pytest.approx(found.axis)


def test_an_unstated_delay_is_found_or_refused(tmp_path):
    run = write_run(tmp_path / "run.h5", TURN, pins(delay=1e-9))
    with pytest.raises(echobench.InputError, match="whether cables add"):
        echobench.image(run)
    by_axis = echobench.image(run, axis=AXIS)
    assert by_axis.settings.delay == pytest.approx(1e-9, abs=2e-12)
    by_range = echobench.image(run, range=(0.18, 0.22))
    assert "middle of the stated range" in " ".join(by_range.evidence)
    assert min(level_at(image, pin) for image in (by_axis, by_range) for pin in PINS) > 0.7


def test_the_sense_is_stated_or_seen_from_the_side(tmp_path):
    circle = write_run(tmp_path / "circle.h5", TURN, pins(sense=-1))
    stated = NO_CABLE | {"range": (0.18, 0.22)}
    assert level_at(echobench.image(circle, **stated), (0.21, -0.012, 0)) > 0.7
    assert level_at(echobench.image(circle, reverse_rotation=True, **stated), PINS[0]) > 0.7

    aside = 0.2, 0.007
    wide = write_run(tmp_path / "wide.h5", TURN | {"y": span(-30, 30, 30)}, pins(PINS, aside, -1))
    image = echobench.image(wide, **stated)
    assert image.settings.reverse_rotation
    assert image.settings.axis == pytest.approx(aside, abs=5e-4)
    assert min(level_at(image, pin) for pin in PINS) > 0.7


def test_rough_faces_leave_their_corners_to_go_by(tmp_path):
    sweep = SWEEP | {"start": "325 GHz", "stop": "500 GHz", "points": 401}
    scene = seen_in(world(BOX, turntable=AXIS))
    run = write_run(tmp_path / "run.h5", TURN, scene, 'antenna_reach = "30 mm"', sweep)
    image = echobench.image(run, range=(0.18, 0.225), pitch=2e-3)
    assert image.settings.axis == pytest.approx(AXIS, abs=3e-4)


@pytest.mark.parametrize(
    ("aperture", "places", "cause"),
    [
        (TURN, [(*AXIS, 0)], "no echo changes"),
        ({"rotation": span(0, 60, 3, "deg")}, PINS, "12 angles over 120 deg"),
    ],
)
def test_an_axis_that_does_not_show_must_be_stated(tmp_path, aperture, places, cause):
    scene = {"range": ["180 mm", "220 mm"]}
    run = write_run(tmp_path / "run.h5", aperture, pins(places), scene=scene)
    with pytest.raises(echobench.InputError, match=f"{cause}.*--axis"):
        echobench.image(run, **NO_CABLE)
    scene["axis"] = ["200 mm", "0 mm"]
    run = write_run(tmp_path / "stated.h5", aperture, pins(places), scene=scene)
    assert level_at(echobench.image(run, **NO_CABLE), places[0]) > 0.7


def test_an_empty_table_is_taken_off_angle_by_angle(tmp_path):
    empty = write_run(tmp_path / "empty.h5", TURN, pins(PINS[:1]))
    run = write_run(tmp_path / "run.h5", TURN, pins())
    image = echobench.image(run, empty=empty, axis=AXIS, **NO_CABLE)
    assert level_at(image, PINS[0]) < 0.2 < 0.7 < level_at(image, PINS[1])


def test_planes_at_several_x_focus_together(tmp_path):
    aperture = {"x": span(0, 20, 10), "y": span(-20, 20, 2), "z": span(-20, 20, 4)}
    run = write_run(tmp_path / "run.h5", aperture, pins([(0.1, 0.004, -0.004)]))
    peak = echobench.image(run).peak()
    assert peak == pytest.approx((0.1, 0.004, -0.004, 1), abs=0.03, rel=0)
    assert peak[:3] == pytest.approx((0.1, 0.004, -0.004), abs=1.1e-3)
    with pytest.raises(echobench.InputError, match="moves along x"):
        echobench.recognize(run)
    with pytest.raises(echobench.InputError, match="turns no turntable"):
        echobench.image(run, axis=AXIS)


@pytest.mark.parametrize("stated", [{}, {"delay": 1e-9}])
def test_the_sign_and_the_sense_are_found_about_a_stated_axis(tmp_path, stated):
    aperture = {"rotation": span(0, 354, 6, "deg"), "y": span(-20, 20, 40)}
    run = write_run(tmp_path / "run.h5", aperture, pins(sense=-1, sign=-1, delay=1e-9))
    image = echobench.image(run, axis=AXIS, **stated)
    assert (image.settings.conjugate, image.settings.reverse_rotation) == (True, True)
    assert min(level_at(image, pin) for pin in PINS) > 0.5


def test_a_stated_axis_that_the_echoes_do_not_circle_is_reported(tmp_path):
    run = write_run(tmp_path / "run.h5", TURN, pins())
    image = echobench.image(run, axis=(0.19, 0), conjugate=False, **NO_CABLE)
    assert "mm behind the axis" in " ".join(image.evidence)


@pytest.mark.parametrize("form", ["touchstone", "npz", "csv", "arrays"])
def test_a_turntable_scan_is_imported_with_its_angles(tmp_path, form):
    aperture = {"rotation": span(0, 300, 60, "deg"), "z": span(0, 2, 2)}
    run, source = write_run(tmp_path / "run.h5", aperture, pins()), tmp_path / f"scan.{form}"
    angles, places = run.read("rotation_rad"), run.read("positions_m")
    if form == "arrays":
        source = {"s11": run.read("sweeps"), "f": run.read("frequencies_hz")}
        source |= {"rotation_deg": np.degrees(angles), "z_m": places[:, 2]}
    else:
        echobench.export(run.path, source, format=form)
    back = echobench.import_run(source, tmp_path / "back.h5")
    assert back.read("rotation_rad") == pytest.approx(angles)
    assert back.read("positions_m") == pytest.approx(places)
