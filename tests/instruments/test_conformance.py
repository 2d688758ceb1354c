"""One suite over every driver of a kind, each against its simulator."""

import numpy as np
import pytest

import echobench
from echobench.instruments.errors import InstrumentError, PositionInDoubt
from tests import pocket
from tests.support import STAGES, VNAS, ZNB, C, bench, plan, real


@pytest.fixture(scope="module", params=STAGES)
def staged(request):
    turned = {"origin": "-30 mm", "direction": -1, "travel": ["-100 mm", "100 mm"]}
    described = bench(stage=request.param, axes={"y": turned})
    with (
        echobench.simulate(described) as simulator,
        echobench.connect(described, simulator=simulator) as station,
    ):
        yield station, simulator


def test_axes_go_where_the_bench_says(staged):
    station, simulator = staged
    station.move_to(y=0.0123456, z=-0.00005)
    station.jog(z="2 mm")
    wanted = pytest.approx({"y": 0.0123456, "z": 0.00195}, abs=1e-6)
    assert simulator.state()["positions"] == wanted
    assert station.position() == wanted


def test_a_long_move_takes_its_time_and_does_not_time_out(staged):
    station, simulator = staged
    station.move_to(y=-0.1)
    began = simulator.clock.now()
    station.move_to(y=0.1)
    assert simulator.clock.now() - began == pytest.approx(0.2 / 0.02 + 0.02 / 0.08, rel=0.01)


def test_a_jog_beyond_travel_is_refused_and_not_clamped(staged):
    station, simulator = staged
    station.move_to(y=0.099)
    with pytest.raises(echobench.InputError, match="beyond the travel"):
        station.jog(y=0.002)
    assert simulator.state()["positions"]["y"] == pytest.approx(0.099, abs=1e-6)


@pytest.mark.parametrize("how", ["halt", "make_safe"])
def test_stopping_keeps_the_motors_holding_and_tells_the_truth_of_the_reference(staged, how):
    station, simulator = staged
    station.move_to(y=0, z=0)
    station.motion.start(np.array([0, 0, 0.1, 0]))
    simulator.clock.sleep(1)
    station.motion.halt() if how == "halt" else station.make_safe()
    station.motion.halted.clear()
    if station.devices["stage"].halting_costs_reference:
        assert station.motion.unreferenced() == ["y", "z"]
    else:
        assert 0.015 < station.motion.ready()[2] < 0.025
    state = simulator.state()
    assert 0.015 < state["positions"]["z"] < 0.025
    assert not state["moving"]
    assert all(state["holding"].values())
    assert simulator.events() == []
    if station.motion.unreferenced():
        station.home()


@pytest.mark.parametrize("stage", STAGES)
def test_an_unreferenced_stage_moves_only_after_homing_is_asked_for(stage):
    described = bench(stage=stage, simulation={"referenced": False})
    with (
        echobench.simulate(described) as simulator,
        echobench.connect(described, simulator=simulator) as station,
    ):
        before = simulator.state()["positions"]
        with pytest.raises(PositionInDoubt, match="not referenced: y, z"):
            station.move_to(y=0.01)
        assert simulator.state()["positions"] == before
        station.home()
        station.move_to(y=0.01, z=0.02)
        assert simulator.state()["positions"] == pytest.approx({"y": 0.01, "z": 0.02})


@pytest.mark.parametrize("stage", STAGES)
def test_other_units_than_the_benchs_are_refused(stage):
    described = bench(stage=stage)
    with echobench.simulate(described) as simulator:
        wrong = real(bench(stage=stage, axes={"y": {"unit": "um"}}), simulator)
        with pytest.raises(InstrumentError, match="counts in mm"), echobench.connect(wrong):
            pass


def test_axes_on_three_controllers_with_a_rotation():
    turntable = {
        "controller": "table", "channel": "x", "direction": 1, "origin": "0 deg",
        "travel": ["-90 deg", "90 deg"], "speed": "10 deg/s", "acceleration": "40 deg/s^2",
        "homing_order": 3,
    }  # fmt: skip
    described = bench(
        instruments={"lift": {"driver": "pi-gcs2"}, "table": {"driver": "grbl"}},
        axes={"z": {"controller": "lift", "channel": 1}, "rotation": turntable},
    )
    with (
        echobench.simulate(described) as simulator,
        echobench.connect(described, simulator=simulator) as station,
    ):
        station.move_to(y=0.01, z=0.02, rotation=0.5)
        wanted = {"y": 0.01, "z": 0.02, "rotation": 0.5}
        assert simulator.state()["positions"] == pytest.approx(wanted, abs=1e-4)


EXTENDERS = [
    (VNAS[0], {}),
    (VNAS[1], {}),
    (ZNB, None),
    (VNAS[0], {"band": ["220 GHz", "330 GHz"], "configuration": "WR3.4"}),
    (VNAS[0], {"configuration": None, "rf_multiplier": 36, "lo_multiplier": 24,
               "intermediate_frequency": "279 MHz"}),
]  # fmt: skip


@pytest.mark.parametrize(("driver", "extender"), EXTENDERS)
def test_an_analyser_measures_the_closed_form_and_reads_its_settings_back(driver, extender):
    described = bench(driver, instruments={"vna": {"extender": extender} if extender else {}})
    start, stop = described.instruments["vna"].extender.band if driver in VNAS else (8e9, 18e9)
    changes = {
        "start": f"{start} Hz",
        "stop": f"{stop} Hz",
        "if_bandwidth": "9.9 kHz",
        "power": "3 dBm",
    }
    sweep = plan(sweep=changes).sweep
    with echobench.simulate(described) as simulator:
        with echobench.connect(described, simulator=simulator) as station:
            vna = station.devices["vna"]
            setup = vna.configure(sweep)
            vna.trigger()
            vna.finish()
            echo = vna.fetch() * np.exp(4j * np.pi * sweep.frequencies / C)
        assert not simulator.state()["rf_on"]
    assert np.abs(np.angle(echo)).max() < 0.15
    assert setup.if_bandwidth == 10e3
    levels = [3, 0] if driver in VNAS else [3]
    assert list(setup.levels.values()) == levels, "RF is set, and LO is left as it was"


@pytest.mark.parametrize("driver", VNAS)
@pytest.mark.parametrize("drive", ["rf", "lo"])
def test_too_much_drive_left_on_the_analyser_switches_rf_off(driver, drive, tmp_path):
    described = bench(driver, simulation={f"{drive}_level": "10.5 dBm"})
    with echobench.simulate(described) as simulator:
        assert simulator.state()["rf_on"]
        with pytest.raises(InstrumentError, match=f"{drive.upper()} power .* 10.5 dBm, over"):
            echobench.run(plan(), real(described, simulator), tmp_path / "run.h5")
        assert not simulator.state()["rf_on"]
        assert simulator.state()["positions"] == {"y": 0, "z": 0}
        assert simulator.events() == []
    assert list(tmp_path.iterdir()) == []


POCKET_OPTIONS = {
    "nanovna": {"model": "H", "stored_calibration": True},
    "nanovna-v2": {"model": "V2"},
}


@pytest.fixture(scope="module", params=pocket.POCKET_VNAS)
def pocket_simulator(request):
    described = pocket.bench(request.param, options=POCKET_OPTIONS.get(request.param))
    with pocket.connected(described) as both:
        yield both


@pytest.fixture
def pocket_bench(pocket_simulator):
    station, simulator = pocket_simulator
    simulator.attach("vna", "antenna")
    return station, simulator, station.devices["vna"]


@pytest.mark.parametrize("points", [1, 51, 1251])
def test_a_pocket_analysers_sweep_of_any_length_is_the_raw_closed_form(pocket_bench, points):
    station, _, vna = pocket_bench
    wanted = pocket.sweep(points=points, **({"stop": "1 GHz"} if points == 1 else {}))
    station.move_to(y=0.03, z=0.02)
    vna.configure(wanted)
    truth = pocket.raw_reflection(wanted.frequencies, (0, 0.03, 0.02))
    for _ in range(2):
        assert np.abs(pocket.measure(vna) - truth).max() < pocket.CLOSE


def test_a_pocket_analysers_parameters_come_in_the_plans_order(pocket_bench):
    _, simulator, vna = pocket_bench
    simulator.attach("vna", "through")
    vna.configure(pocket.sweep(parameters=["S21", "S11"]))
    s21, s11 = np.abs(pocket.measure(vna))
    assert s21.min() > 0.5
    assert s11.max() < 0.1


def test_a_pocket_analysers_parameters_together_equal_each_alone(pocket_bench):
    _, simulator, vna = pocket_bench
    simulator.attach("vna", "through")
    vna.configure(pocket.sweep(parameters=["S11", "S21"]))
    for parameter, row in zip(["S11", "S21"], pocket.measure(vna), strict=True):
        vna.configure(pocket.sweep(parameters=[parameter]))
        assert np.abs(pocket.measure(vna) - row).max() < pocket.CLOSE


def test_a_narrow_bandwidth_takes_the_time_that_the_plan_allows_for(pocket_bench):
    station, simulator, vna = pocket_bench
    station.move_to(y=0, z=0)
    wanted = pocket.sweep(if_bandwidth="10 Hz")
    assert vna.configure(wanted).if_bandwidth == 10
    began = simulator.clock.now()
    measured = pocket.measure(vna)
    assert simulator.clock.now() - began == pytest.approx(vna.settings.sweep_time(wanted), rel=0.01)
    assert (
        np.abs(measured - pocket.raw_reflection(wanted.frequencies, (0, 0, 0))).max() < pocket.CLOSE
    )
