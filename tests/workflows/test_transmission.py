"""Scans of several S-parameters: what is stored and said, and what counts as a fault."""

import numpy as np
import pytest

import echobench
from echobench.acquire.drift import Drift, SceneChanged
from echobench.acquire.parameters import find_parameter, parameters_of
from echobench.model import overlay
from echobench.rigs.thz.checks import compare_echoes
from echobench.rigs.thz.sar.run import SarRun
from echobench.rigs.thz.step import find_flaw
from echobench.simulators.settings import Simulation
from echobench.simulators.thz.world import World
from echobench.workflows.benches import parse_bench
from tests.support import ZNB, C, kinds, plan, stop_after

BAND = {"start": "75 GHz", "stop": "110 GHz", "points": 64}
CROSSED = {"parameter": "s21", "name": "VH", "receiver_offset": ["0 mm", "40 mm", "0 mm"]}
SCENE = {
    "objects": [{"position": ["150 mm", "20 mm", "20 mm"]}],
    "second_module": {"offset": ["0 mm", "40 mm", "0 mm"], "faces": "ahead"},
    "noise_level": "-100 dB",
}


def two_ports(driver="keysight-pna", scene=SCENE, **simulation):
    table = echobench.load_bench("sim:thz-slab").to_table()
    table["simulation"] = {"scene": scene, **simulation}
    vna = table["instruments"]["vna"]
    vna.update(driver=driver, timeout="0.4 s")
    if driver == ZNB:
        del vna["extender"]
    elif driver != "keysight-pna":
        vna["extender"] = overlay(vna["extender"], {"lo_port": 4, "second_module": {"lo_port": 4}})
    return parse_bench(table, "bench")


def both(parameters=("S11", CROSSED), sweep=BAND, **changes):
    return plan(sweep={**sweep, "parameters": list(parameters)}, **changes)


def worst_error(run, bench, array, sweeps=None):
    """Against the scene without noise, as a share of the sweeps' size."""
    scene = Simulation.parse(bench.simulation, "simulation").scene
    places, frequencies = run.read("positions_m"), run.read("frequencies_hz")
    expected = World(scene.model_copy(update={"noise": False})).sweeps(
        places, frequencies, 1e4, parameter=parameters_of(run)[array].parameter
    )
    errors = (run.read(array) if sweeps is None else sweeps) - expected
    return (np.linalg.norm(errors, axis=1) / np.linalg.norm(expected, axis=1)).max()


@pytest.mark.parametrize("driver", ["keysight-pna", "rohde-schwarz-zva", ZNB])
def test_they_come_through_faults_a_stop_and_a_replay(driver, tmp_path):
    chances = {"garbage-sweep": 8, "stale-sweep": 9, "dropped-link": 150, "reboot": 260}
    faults = [{"instrument": "vna", "kind": kind, "after": n} for kind, n in chances.items()]
    bench = two_ports(driver, faults=faults)
    band = BAND | {"start": "8 GHz", "stop": "18 GHz"} if driver == ZNB else BAND
    scan = both(["S11", CROSSED, "S22"], band | {"averages": 2, "power": "-3 dBm"})
    record, path = tmp_path / "first.jsonl", tmp_path / "run.h5"
    with echobench.simulate(bench) as lab:
        with echobench.connect(bench, simulator=lab, record=record) as station:
            echobench.run(scan, station, path, control=stop_after(15))
        with echobench.connect(bench, simulator=lab) as station:
            run = echobench.resume(path, station)
        assert sorted(event["kind"] for event in lab.events()) == sorted(chances)
    replayed = echobench.run(scan, f"replay:{record}", tmp_path / "2.h5", control=stop_after(15))
    assert len(run.intact()) == len(run)
    assert list(parameters_of(run)) == ["sweeps", "sweeps_S21", "sweeps_S22"]
    assert find_parameter(run, "vh")[1].receiver_offset == (0, 0.04, 0)
    assert "measuring S11, S21, S22" in run.events()[0].message
    for array in parameters_of(run):
        assert worst_error(run, bench, array) < 0.02
        np.testing.assert_array_equal(replayed.read(array)[:15], run.read(array)[:15])


def test_check_says_what_is_measured_and_counts_the_source_ports():
    bench = two_ports()
    alone, forward, two_way = (
        echobench.check(scan, bench) for scan in (plan(sweep=BAND), both(), both(["S21", "S12"]))
    )
    assert (alone.measures, forward.measures) == (["S11"], ["S11", "S21 (VH)"])
    assert forward.duration_s == alone.duration_s
    assert two_way.duration_s - alone.duration_s == pytest.approx(20 * 64 / 10e3)


def test_an_analyser_that_showed_s21_is_not_measured_as_s11_in_silence(tmp_path):
    bench = two_ports(analyser_commands=["CALC:PAR:MOD S21"])
    run = echobench.run(plan(sweep=BAND), bench, tmp_path / "run.h5")
    start, warning, _ = (event.message for event in run.events())
    assert "measuring S11" in start
    assert "showed S21, but the scan measures only S11" in warning
    assert worst_error(run, bench, "sweeps") < 0.02


def test_each_parameter_loses_its_own_drift(tmp_path):
    bench = two_ports(drift={"rate": "20 um/s"})
    run = echobench.run(both(drift_interval="2 s"), bench, tmp_path / "run.h5")
    assert len(Drift.of(run, "drift_S21").offsets) > 2
    for array, parameter in parameters_of(run).items():
        corrected = SarRun.of(run, parameter=parameter.parameter).sweeps(run.done())[:]
        # The drift before the first check is a part of the scene.
        first = 4 * np.pi * run.read("frequencies_hz") / C * 20e-6 * Drift.of(run).times[0]
        assert worst_error(run, bench, array) > 0.3
        assert worst_error(run, bench, array, corrected * np.exp(1j * first)) < 0.05


@pytest.mark.parametrize("sweep", [BAND, BAND | {"stop": "75 GHz", "points": 1}])
def test_a_transmission_of_noise_alone_is_no_fault_and_gets_no_drift(sweep, tmp_path):
    blocked = two_ports(scene={"objects": SCENE["objects"]})
    scan, path = both(["S21"], sweep, drift_interval="2 s"), tmp_path / "run.h5"
    with echobench.connect(blocked) as station:
        echobench.run(scan, station, path, control=stop_after(8))
        run = echobench.resume(path, station)
    assert len(run.intact()) == len(run)
    assert "glitch" not in kinds(run)
    assert len(Drift.of(run).offsets) == 1


def looks_at(level, shift_m=0.0, seed=0):
    """Two rows with one path in S21, at `level` times the noise at each frequency."""
    random, frequencies = np.random.default_rng(seed), both().sweep.frequencies
    for path_m in 0.2, 0.2 + shift_m:
        noise = random.normal(0, np.sqrt(0.5), (64, 2)) @ [1, 1j]
        sweep = level * np.exp(-2j * np.pi * frequencies * path_m / C) + noise
        yield [{"time_s": 0.0, "sweeps_S21": sweep}]


def test_a_faint_transmission_is_no_changed_scene_and_a_moved_one_is():
    scan, bench, drift = both(), two_ports(), Drift([], [], table="drift_S21")
    for seed, level in enumerate(np.geomspace(0.3, 100, 400)):
        offset = compare_echoes(scan, bench, *looks_at(level, seed=seed), drift)
        assert offset or level < 20
        assert not offset or abs(offset.phase_rad) < 0.1
    with pytest.raises(SceneChanged, match="in S21 have shifted"):
        compare_echoes(scan, bench, *looks_at(30, shift_m=1e-3), drift)


def test_zeros_and_a_pass_band_are_flaws_of_a_reflection_only():
    weak, other = np.random.default_rng(0).normal(0, 1e-5, (2, 64)).astype(np.complex64)
    passing, garbage = (np.where(np.arange(64) == 9, size, weak) for size in (0.5, 50))
    for sweep, previous in (0 * weak, 0 * weak), (passing, other):
        assert find_flaw(sweep, previous, reflection=True)
        assert not find_flaw(sweep, previous, reflection=False)
    assert find_flaw(garbage, other, reflection=False) == "holds spikes"
    assert find_flaw(weak, weak, reflection=False) == "repeats the one before"


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ([], "at least one"),
        (["S21", "s21"], "S21 is given twice"),
        (["S51"], "ports 1 to 4"),
        (["S11';*RST"], "ports 1 to 4"),
        ([{"name": "VH"}], "parameter is missing"),
        ([CROSSED, {"parameter": "S11", "name": "vh"}], "VH is given twice"),
        ([CROSSED | {"name": "V\nH"}], "one line"),
    ],
)
def test_parameters_that_cannot_be_are_refused(parameters, cause):
    with pytest.raises(echobench.InputError, match=cause):
        both(parameters)


def test_a_plan_keeps_its_parameters_as_they_were_typed():
    table = both().to_table()
    assert table["sweep"]["parameters"] == ["S11", CROSSED | {"parameter": "S21"}]
    assert plan(sweep={"parameters": "s11, S21"}).sweep.parameters_or("") == ["S11", "S21"]
