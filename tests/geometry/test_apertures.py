"""Which axes move, in what order, and what becomes of those that do not."""

import itertools

import numpy as np
import pytest

import echobench
from echobench.acquire.aperture import Aperture
from echobench.acquire.logbook import stored_poses
from echobench.acquire.progressive import passes
from echobench.rigs.lookup import stored_plan
from echobench.workflows.plans import parse_plan
from tests import support
from tests.support import PLAN, C, assert_complete_and_true, stop_after

SWEEP = 'start = "325 GHz"\nstop = "500 GHz"\npoints = 201\nif_bandwidth = "10 kHz"'
LISTED = np.array([(0.030, 0.020), (0.0345, 0.0215), (0.031, 0.023), (0.0325, 0.020)])


def span(count, unit="mm", step=1, start=0):
    ends = {"start": start, "stop": start + (count - 1) * step, "step": step}
    return {key: f"{value} {unit}" for key, value in ends.items()}


def plan_with(aperture, **more):
    return parse_plan(PLAN | {"aperture": aperture} | more, "plan")


def listing(folder, text="y_mm,z_mm\n30,20\n34.5,21.5\n31,23\n32.5,20\n"):
    folder.mkdir(exist_ok=True)
    (folder / "points.csv").write_text(text, "utf-8")
    plan = f'rig = "thz"\n[aperture]\npoints = "points.csv"\n[sweep]\n{SWEEP}'
    (folder / "plan.toml").write_text(plan, "utf-8")
    return folder / "plan.toml"


@pytest.mark.parametrize("nesting", list(itertools.permutations(["x", "z", "rotation"])))
def test_any_nesting_is_a_nest_of_loops(nesting):
    counts = {"x": 2, "z": 3, "rotation": 4}
    table = {name: span(n, "deg" if name == "rotation" else "mm") for name, n in counts.items()}

    def steps(order):
        path = Aperture.parse(table | {"nesting": nesting, "order": order}, "").path()
        sizes = {name: np.radians(1) if name == "rotation" else 1e-3 for name in path}
        return np.column_stack([path[n] / sizes[n] for n in nesting[::-1]]).round().astype(int)

    loops = [list(each) for each in np.ndindex(*(counts[name] for name in nesting[::-1]))]
    assert steps("raster").tolist() == loops
    assert sorted(steps("progressive").tolist()) == sorted(steps("snake").tolist()) == loops
    moves = np.abs(np.diff(steps("snake"), axis=0))
    assert (moves.sum(axis=1) == 1).all()
    assert moves[:, 0].sum() == counts[nesting[-1]] - 1


def test_a_plane_keeps_its_orders():
    hole = {"y": ["2 mm", "30 mm"], "z": ["3 mm", "4 mm"]}, {"z": ["6 mm", "6 mm"]}
    table = {"y": span(13), "z": span(11), "shape": "ellipse", "exclude": hole}
    mask = Aperture.parse(table, "").mask()
    rows = [[(z, y) for y in range(13) if mask[z, y]] for z in range(11) if mask[z].any()]
    orders = {
        "raster": np.concatenate(rows),
        "snake": np.concatenate([row[:: (-1) ** n] for n, row in enumerate(rows)]),
        "progressive": np.concatenate(passes(mask)),
    }
    for order, cells in orders.items():
        path = Aperture.parse(table | {"order": order}, "").path()
        np.testing.assert_allclose(1e3 * np.column_stack([path["z"], path["y"]]), cells)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({}, "at least one of"),
        ({"y": span(3), "nesting": ["y", "z"]}, "each scanned axis once"),
        ({"y": span(3), "shape": "ellipse"}, "needs two"),
        ({"y": span(3), "exclude": [{"z": ["0 mm", "1 mm"]}]}, "exclude takes only y"),
        ({"y": span(3), "points": "a.csv"}, "as they are listed"),
        ({"points": "missing.csv"}, "cannot read"),
    ],
)
def test_wrong_apertures_are_refused(table, cause):
    with pytest.raises(echobench.InputError, match=cause):
        plan_with(table)


@pytest.mark.parametrize(
    "text",
    [
        "Panel 7\n\nNo;Z (cm);Y [mm];comment\n1;2;30;a\n2;2,15;34,5;b\n3;2,3;31;c\n4;2;32,5;d\n",
        "y\tz\n30 mm\t2 cm\n34.5mm\t21.5 mm\n31 mm\t23 mm\n32.5 mm\t0.02 m\n",
        "# y_m z_m\n0.03 0.02\n0.0345 0.0215\n0.031 0.023\n0.0325 0.02\n",
    ],
)
def test_points_as_people_save_them(tmp_path, text):
    np.testing.assert_allclose(echobench.load_plan(listing(tmp_path, text)).poses()[:, 1:3], LISTED)


@pytest.mark.parametrize("text", ["Angle (°)\n0\n90\n", "rotation\n0°\n90°\n", "phi_deg\n0\n90\n"])
def test_a_list_of_angles(tmp_path, text):
    angles = echobench.load_plan(listing(tmp_path, text)).poses()[:, 3]
    np.testing.assert_allclose(angles, [0, np.pi / 2])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2\n3,4\n", "needs a header"),
        ("y,z\n1,2\n", "needs the unit"),
        ("y_deg,z_mm\n1,2\n", "needs the unit"),
        ("y_mm,height_mm\n1,2\n", "is no axis"),
        ("y_mm,z_mm\n1,2\n3,\n5,6\n", "line 3"),
    ],
)
def test_doubtful_points_are_refused(tmp_path, text, cause):
    with pytest.raises(echobench.InputError, match=cause):
        echobench.load_plan(listing(tmp_path, text))


def test_listed_points_travel_with_the_run(tmp_path):
    plan = listing(tmp_path / "plans")
    loaded = echobench.load_plan(plan)
    run = echobench.run(plan, support.bench(), tmp_path / "run.h5", control=stop_after(2))
    (tmp_path / "plans" / "points.csv").unlink()
    assert len(run.done()) < 4
    assert stored_plan(run) == loaded
    assert_complete_and_true(echobench.resume(run.path))
    np.testing.assert_allclose(run.read("readback_m")[:, 1:], LISTED, atol=1e-5)


def test_a_campaign_goes_on_without_its_file_of_points(tmp_path):
    listing(tmp_path / "plans")
    campaign = tmp_path / "campaign.toml"
    campaign.write_text('plan = "plans/plan.toml"\n[[scans]]\nrepeats = 2\n', "utf-8")
    echobench.run_campaign(campaign, support.bench(), tmp_path / "runs", control=stop_after(2))
    (tmp_path / "plans" / "points.csv").unlink()
    runs = echobench.resume_campaign(tmp_path / "runs")
    assert [len(run.done()) for run in runs] == [4, 4]
    np.testing.assert_allclose(runs[1].read("positions_m")[:, 1:], LISTED)


def test_an_axis_that_is_left_out_stands_still(tmp_path):
    plan = plan_with({"y": span(5, start=30)})
    box = {"y": ["33 mm", "40 mm"], "z": ["-30 mm", "-10 mm"]}
    bench = support.bench(keep_out=[box])
    assert any("leaves z out" in each for each in echobench.check(plan, bench).warnings)
    with echobench.connect(bench) as station:
        station.move_to(z=-0.02)
        with pytest.raises(echobench.InputError, match=r"keep-out.*leaves out z"):
            echobench.run(plan, station, tmp_path / "run.h5")
        assert station.position() == pytest.approx({"y": 0, "z": -0.02}, abs=1e-5)
        station.move_to(z=0.02)
        run = echobench.run(plan, station, tmp_path / "run.h5", control=stop_after(2))
    assert stored_plan(run).hold.z == pytest.approx(0.02, abs=1e-5)
    # This bench starts with z at 0.
    assert_complete_and_true(echobench.resume(run.path))
    np.testing.assert_allclose(stored_poses(run)[:, 2], 0.02, atol=1e-5)
    np.testing.assert_allclose(run.read("readback_m")[:, 2], 0.02, atol=1e-5)


def test_check_judges_a_turntable():
    sweep = PLAN["sweep"] | {"start": "75 GHz", "stop": "110 GHz"}
    turn = {"rotation": span(180, "deg", 2)}
    hold = {"y": "0 mm", "z": "0 mm"}

    def check(near, far):
        plan = plan_with(turn, sweep=sweep, hold=hold, scene={"range": [near, far]})
        return echobench.check(plan, "sim:thz-turntable")

    small = check("185 mm", "215 mm")
    assert not small.warnings
    assert small.figures["turntable_resolution_m"] == pytest.approx(C / 92.5e9 / 4)
    assert small.figures["alias_free_radius_m"] == pytest.approx(C / 110e9 / 4 / np.radians(2))
    # 2 deg at 80 deg/s^2 is all ramp.
    assert small.duration_s == pytest.approx(179 * 2 * np.sqrt(2 / 80) + 180 * (0.1 + 0.0201))
    assert "a step under 0.78 deg" in check("150 mm", "250 mm").warnings[0]


def test_check_judges_a_listed_grid_as_the_grid(tmp_path):
    grid = plan_with({"y": span(21, step=3), "z": span(11, step=2)})
    rows = "".join(f"{1e3 * y:g},{1e3 * z:g}\n" for _, y, z, _ in grid.poses())
    listed = echobench.check(listing(tmp_path, f"y_mm,z_mm\n{rows}"))
    assert listed.figures == pytest.approx(echobench.check(grid).figures, rel=1e-3)
