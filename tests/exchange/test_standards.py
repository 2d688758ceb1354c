"""Calibrating on the bench with open, short, load and through."""

import io
import shutil

import h5py
import numpy as np
import pytest
import skrf

import echobench
from echobench.errors import InputError
from echobench.process.calibration import ErrorTerms
from echobench.rigs.thz.sar.run import SarRun
from tests.pocket import POINT, bench, measure, plan
from tests.support import C, real, write

BAND = {"stop": "6 GHz", "points": 101, "if_bandwidth": "500 Hz"}
BESIDE = ["0 mm", "80 mm", "0 mm"]
PLAN = plan(sweep=BAND | {"parameters": ["S11", {"parameter": "S21", "receiver_offset": BESIDE}]})
FREQUENCIES = PLAN.sweep.frequencies
SCENE = {
    "noise": True,
    "noise_level": "-55 dB",
    "second_module": {"offset": BESIDE, "faces": "ahead"},
}
IN_TURN = ["open", "short", "load", "through", "nothing ahead", "plate"]


@pytest.fixture(scope="module")
def lab():
    """A bench as a lab writes it, and the simulator at which a person would stand."""
    described = bench("litevna", simulation={"scene": SCENE})
    with echobench.simulate(described) as simulator:
        yield real(described, simulator), simulator


def calibrate(lab, standards=IN_TURN, wanted=PLAN, **options):
    described, simulator = lab
    turns, tasks = iter(standards), []

    def person(task):
        tasks.append(task)
        simulator.attach("vna", next(turns), 0.3)

    return echobench.calibrate_vna(wanted, described, ask=person, **options), tasks


@pytest.fixture(scope="module")
def at_the_cables(lab, tmp_path_factory):
    path = tmp_path_factory.mktemp("calibration") / "cables.h5"
    return path, calibrate(lab, out=path)[1]


@pytest.fixture(scope="module")
def with_antennas(lab, tmp_path_factory):
    path = tmp_path_factory.mktemp("calibration") / "antennas.h5"
    calibrate(lab, out=path, plate="300 mm")
    return path


def raw(lab, attached):
    described, simulator = lab
    simulator.attach("vna", attached)
    with echobench.connect(described, simulator=simulator) as station:
        station.devices["vna"].configure(PLAN.sweep)
        return measure(station.devices["vna"])


def scan(lab, out, **keys):
    described, simulator = lab
    table = described.to_table()
    table["instruments"]["vna"] |= keys
    simulator.attach("vna", "antenna")
    path = write(out.with_suffix(".toml"), echobench.Bench.parse(table, "bench"))
    with echobench.connect(path, simulator=simulator) as station:
        return echobench.run(PLAN, station, out)


def decibels(error):
    return 20 * np.log10(np.abs(error).max())


def test_it_asks_for_each_standard_in_turn(at_the_cables):
    assert all(name in task for name, task in zip(IN_TURN[:4], at_the_cables[1], strict=True))


@pytest.mark.parametrize(
    ("attached", "parameter", "true"), [("25 ohm", "S11", -1 / 3), ("20 dB", "S21", 0.1)]
)
def test_a_known_load_comes_out_within_40_db(lab, at_the_cables, attached, parameter, true):
    sweep = raw(lab, attached)[int(parameter == "S21")]
    corrected = echobench.Calibration.load(at_the_cables[0]).correct(sweep, FREQUENCIES, parameter)
    assert decibels(sweep - true) > -20
    assert decibels(corrected - true) < -40


def test_the_isolation_takes_the_leakage_off():
    leakage, tracking = np.array([0.01j, -0.02]), np.array([0.5, 0.4j])
    terms = ErrorTerms.of_through(leakage + tracking, leakage)
    assert terms.correct(leakage + 0.003 * tracking) == pytest.approx([0.003, 0.003])
    assert ErrorTerms.of_through(tracking).correct(0.5 * tracking) == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize(
    ("standards", "message"),
    [
        (["open", "open", "load"], "cannot be an open, a short and a load"),
        (["load", "short", "open"], "cannot be an open, a short and a load"),
        (["antenna"] * 3, "cannot be an open, a short and a load"),
        (["open", "short", "load", "load"], "check the through"),
    ],
)
def test_a_standard_that_was_not_connected_is_noticed(lab, tmp_path, standards, message):
    with pytest.raises(InputError, match=message):
        calibrate(lab, standards, out=tmp_path / "calibration.h5")
    assert list(tmp_path.iterdir()) == []


def test_a_kits_own_files_say_what_its_standards_are(lab, tmp_path):
    axis = skrf.Frequency.from_f(FREQUENCIES, unit="Hz")
    for name, value in {"open": 1, "short": -1, "load": -1 / 3}.items():
        skrf.Network(frequency=axis, s=np.full(101, value)).write_touchstone(tmp_path / name)
    made, _ = calibrate(lab, ["open", "short", "25 ohm"], plan(sweep=BAND), ideal=tmp_path)
    assert decibels(made.correct(raw(lab, "load")[0], FREQUENCIES)) < -40


def test_with_nobody_to_ask_nothing_is_measured(lab, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    with pytest.raises(echobench.EchobenchError, match="nobody answered"):
        echobench.calibrate_vna(PLAN, lab[0])


@pytest.mark.parametrize("parameter", ["S11", "S21"])
def test_a_run_keeps_its_benchs_calibration(lab, with_antennas, tmp_path, parameter):
    copy = shutil.copy(with_antennas, tmp_path / "today.h5")
    run = scan(lab, tmp_path / "run.h5", calibration="today.h5")
    copy.unlink()
    sar = SarRun.of(run, parameter=parameter)
    assert (
        sar.describe()["calibration"]["sha256"] == echobench.Calibration.load(with_antennas).digest
    )
    paths = sum(np.linalg.norm(each - POINT, axis=1) for each in np.hsplit(sar.pairs_m, 2))
    echoes = sar.sweeps(run.done())[:] * np.exp(2j * np.pi * np.outer(paths, FREQUENCIES) / C)
    delays = np.arange(-300, 301) * 1e-11
    profile = np.abs(echoes.mean(axis=0) @ np.exp(2j * np.pi * np.outer(FREQUENCIES, delays)))
    assert abs(delays[profile.argmax()]) * C / 2 < 3e-3, "the antennas' delay is off too"


def test_a_calibration_that_does_not_fit_is_refused_before_a_move(lab, at_the_cables, tmp_path):
    table = lab[0].to_table()
    table["instruments"]["vna"]["calibration"] = str(at_the_cables[0])
    with pytest.raises(InputError, match=r"its nearest to 1\.025 GHz is"):
        echobench.check(plan(sweep=BAND | {"points": 201}), echobench.Bench.parse(table, "bench"))
    table["instruments"]["vna"]["calibration"] = str(tmp_path / "gone.h5")
    with pytest.raises(InputError, match="no such file: make it with `echobench calibrate-vna`"):
        echobench.check(PLAN, echobench.Bench.parse(table, "bench"))


def test_a_delay_that_nobody_knows_is_never_imaged(lab, at_the_cables, tmp_path):
    run = scan(lab, tmp_path / "run.h5")
    for source in run, echobench.correct(run, tmp_path / "copy.h5"):
        with pytest.raises(InputError, match="holds raw sweeps"):
            echobench.image(source)
    with pytest.raises(InputError, match="ends at the cables"):
        echobench.image(run, calibration=at_the_cables[0])
    stated = echobench.image(run, delay="6.2 ns", range=("0.1 m", "0.3 m"), background="mean")
    assert stated.evidence[0].startswith("Calibration: none")


def test_one_that_names_no_parameter_keeps_its_format_and_corrects_no_transmission(tmp_path):
    step = {"kind": "one-port", "standards": []}
    echobench.Calibration(FREQUENCIES, ErrorTerms.perfect(101), (step,)).save(tmp_path / "old.h5")
    with h5py.File(tmp_path / "old.h5") as file:
        assert file.attrs["calibration_format_version"] == 1
    loaded, sweep = echobench.Calibration.load(tmp_path / "old.h5"), np.ones(101, complex)
    assert loaded.correct(sweep, FREQUENCIES, "S22") == pytest.approx(sweep)
    with pytest.raises(InputError, match="corrects a reflection, and not S21"):
        loaded.correct(sweep, FREQUENCIES, "S21")
