import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import echobench
from echobench import InputError, units
from echobench.acquire.routes import move_times, route
from tests.support import PLAN, bench, plan, write


@pytest.mark.parametrize("text", ["1.5 mm", "1.5mm", "1,5 MM", "1500 µm", "1500 μm", " 15e-4 m "])
def test_a_length_as_people_type_it(text):
    assert units.LENGTH.parse(text) == 0.0015


@pytest.mark.parametrize(
    ("text", "cause"),
    [("1", "no unit"), ("1 GHz", "not a length"), ("1,500 mm", "thousands"), ("1e999 m", "large")],
)
def test_a_doubtful_length_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        units.LENGTH.parse(text)


@settings(derandomize=True, database=None)
@given(st.floats(-1e3, 1e3))
def test_a_length_survives_being_written(value):
    assert units.LENGTH.parse(units.LENGTH.format(value)) == pytest.approx(value, rel=1e-12)


def test_plans_and_benches_survive_their_files(tmp_path):
    assert echobench.load_plan(write(tmp_path / "plan.toml", plan())) == plan()
    assert echobench.load_bench(write(tmp_path / "bench.toml", bench())) == bench()


def test_a_plan_as_windows_saves_it(tmp_path):
    text = "\ufeff" + plan().to_toml().upper().replace("FALSE", "false").replace("\n", "\r\n")
    (tmp_path / "plan.toml").write_bytes(text.encode())
    assert echobench.load_plan(tmp_path / "plan.toml") == plan()


def test_a_count_may_stand_in_quotes():
    assert plan(sweep={"points": " 201"}) == plan(sweep={"points": 201.0}) == plan()
    for doubtful in True, "3.000", "3,001", 200.5:
        with pytest.raises(InputError, match=r"sweep\.points: .* integer"):
            plan(sweep={"points": doubtful})


def test_snake_raster_and_cut_apertures():
    def cells(**aperture):
        return np.rint(plan(aperture=aperture).poses()[:, 1:3] * 1e3 - [30, 20]).tolist()

    assert cells(order="raster") == [[y, z] for z in range(4) for y in range(5)]
    assert cells()[3:7] == [[3, 0], [4, 0], [4, 1], [3, 1]]
    corner = {"y": ["33 mm", "34 mm"], "z": ["23 mm", "23 mm"]}
    assert sorted(cells(exclude=[corner])) == sorted(c for c in cells() if c[0] < 3 or c[1] < 3)
    assert [0, 0] not in cells(shape="ellipse")
    assert [2, 0] in cells(shape="ellipse")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sweep": {"if_bandwith": "1 kHz"}}, "did you mean 'if_bandwidth'"),
        ({"sweep": {"start": 325}}, "sweep.start: 325 has no unit"),
        ({"sweep": {"stop": "501 GHz"}}, "outside the extender's band"),
        ({"sweep": {"power": "11 dBm"}}, "over the extender's RF limit"),
        ({"aperture": {"y": {"stop": "201 mm"}}}, "y = 201 mm is beyond the travel"),
        ({"aperture": {"y": {"stop": "34.5 mm"}}}, "not a whole number"),
        ({"aperture": {"y": {"step": "1 nm"}, "z": {"step": "1 nm"}}}, "over the limit"),
        ({"aperture": {"y": {"step": "0 mm"}}}, "step: Input should be greater"),
        ({"aperture": {"settle": "-1 s"}}, "settle: Input should be greater"),
        ({"drift_interval": "1 ns"}, "at least"),
        ({"hold": {"x": "1 mm"}}, "no x axis"),
    ],
)
def test_a_bad_plan_is_named(changes, cause):
    with pytest.raises(InputError, match=cause):
        echobench.check(plan(**changes), "sim:thz-point")


@pytest.mark.parametrize("limit", ["rf_limit", "lo_limit"])
def test_drive_limits_have_no_default(limit):
    table = bench().to_table()
    del table["instruments"]["vna"]["extender"][limit]
    with pytest.raises(InputError, match=f"{limit} is missing"):
        echobench.Bench.parse(table, "bench")


@pytest.mark.parametrize(("key", "value"), [("tolerance", "-10 um"), ("speed", "0 mm/s")])
def test_an_axis_has_bounds(key, value):
    with pytest.raises(InputError, match=f"axes.y.{key}: Input should be greater than 0"):
        bench(axes={"y": {key: value}})


@pytest.mark.parametrize(("points", "warned"), [(1601, True), (2335, True), (2336, False)])
def test_a_sweep_that_may_leave_the_range_in_doubt_is_warned_of(points, warned):
    sweep = {"start": "325 GHz", "stop": "500 GHz", "points": points}
    warnings = echobench.check(plan(sweep=sweep)).warnings
    assert any("2,336 frequencies would reach 2 m" in each for each in warnings) == warned


def test_a_new_plan_is_valid_and_a_new_bench_must_be_filled_in(tmp_path):
    plan_file, bench_file = echobench.new("thz", tmp_path)
    assert echobench.check(plan_file, "sim:thz-point").points_total == 81 * 101
    assert echobench.load_plan(plan_file).sweep.power is None
    with pytest.raises(InputError, match="rf_limit is missing"):
        echobench.load_bench(bench_file)
    with pytest.raises(InputError, match="exists already"):
        echobench.new("thz", tmp_path)


def test_a_terahertz_sweep_needs_an_extender_with_limits():
    with pytest.raises(InputError, match="no extender"):
        echobench.check(plan(), bench(instruments={"vna": {"extender": None}}))


def test_move_times_follow_the_trapezoid():
    ends = np.array([[0, 0.001, 0, 0], [0, 0.1, -0.001, 0]])
    expected = [2 * np.sqrt(0.001 / 0.08), 0.1 / 0.02 + 0.02 / 0.08]
    assert move_times(np.zeros((2, 4)), ends, bench()) == pytest.approx(expected)


def test_moves_go_round_a_keep_out_box_or_are_refused():
    boxed = bench(keep_out=[{"y": ["10 mm", "50 mm"], "z": ["-5 mm", "10 mm"]}])
    stops = route(np.zeros(4), np.array([0, 0.03, 0.02, 0]), boxed)
    assert np.array(stops)[:, 1:3].tolist() == [[0, 0.02], [0.03, 0.02]]
    with pytest.raises(InputError, match="would touch a keep-out box"):
        route(np.zeros(4), np.array([0, 0.06, 0, 0]), boxed)
    with pytest.raises(InputError, match="is in a keep-out box"):
        echobench.check(plan(aperture={"z": {"start": "10 mm"}}), boxed)


def test_a_script_may_give_si_numbers():
    sweep = {"start": 325e9, "stop": 500e9, "points": 201, "if_bandwidth": 1e4}
    assert echobench.ThzPlan(aperture=PLAN["aperture"], sweep=sweep) == plan()
