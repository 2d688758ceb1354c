"""Whatever was left on an analyser, a scan never drives the extender over its limit.

The simulators reckon the true drive by themselves, and record any excess.
"""

from contextlib import contextmanager

import numpy as np
import pytest

import echobench
from echobench.instruments.device import find_driver
from echobench.instruments.errors import Glitch, InstrumentError
from echobench.rigs.thz.step import ThzStep
from echobench.simulators.launch import serve
from echobench.simulators.settings import Simulation
from tests.simulators.wire_client import Client, tell
from tests.support import VNAS, C, bench, plan, real, stop_after

MODULE = {"band": [325e9, 500e9], "rf_limit": 10.0, "lo_limit": 10.0}
STORED = MODULE | {"configuration": "WR2.2"}
FACTORS = MODULE | {"rf_multiplier": 36, "lo_multiplier": 24, "intermediate_frequency": 279e6}
ANALYSERS = {
    "pna": (VNAS[0], STORED | {"lo_port": 3}),
    "direct": (VNAS[0], FACTORS | {"lo_port": 3}),
    "rear": (VNAS[0], STORED | {"lo_port": "rear"}),
    "external": (VNAS[0], STORED | {"lo_port": "MXG"}),
    "zva": (VNAS[1], STORED | {"lo_port": 4}),
    "generator": (VNAS[1], STORED | {"lo_port": "generator"}),
}
VARIANTS = {
    "two-port": (VNAS[0], FACTORS | {"lo_port": "Port 1 Src2"}),
    "zna": (VNAS[1], STORED | {"rf_port": 2, "lo_port": 4}),
}
SWEEP = plan(sweep={"power": "5 dBm"}).sweep
SCENE = Simulation.parse(bench().simulation, "simulation").scene
TEST_SET = 'SYST:CONF:MWAV:TSET:{} "WR2.2",{}'
ACTIVATE = 'SYST:CONF:MWAV:CONF:ACT "WR2.2"'
USUAL_TEST_SET = {"NAME": '"N5262A"', "ALC": 1, "POW:OFFS": 0}


def stored_test_set(**changes):
    settings = USUAL_TEST_SET | {name.replace("_", ":"): to for name, to in changes.items()}
    return [*(TEST_SET.format(*setting) for setting in settings.items()), ACTIVATE]


def tables(analysers):
    return {role: {"driver": d, "extender": extender} for role, (d, extender) in analysers.items()}


@pytest.fixture(scope="module")
def lab():
    with serve(Simulation(scene=SCENE), tables(ANALYSERS), {}) as running:
        yield running


@contextmanager
def left_with(lab, role, *commands, **changes):
    """The driver, for an analyser that its last user has left so, with RF off."""
    driver, extender = (ANALYSERS | VARIANTS)[role]
    start = stored_test_set() if "configuration" in extender and driver == VNAS[0] else []
    tell(lab, role, *start, "*RST;*CLS;:OUTP OFF", *commands, "OUTP OFF")
    kind, before = find_driver(driver), len(lab.events())
    settings = kind.Settings(
        driver=driver, address=lab.addresses[role], timeout=1, extender=extender | changes
    )
    vna = kind(role, settings, kind.make_link(role, settings))
    try:
        yield vna
    finally:
        vna.link.close()
    assert lab.events()[before:] == []


def measure(vna):
    vna.connect()
    setup = vna.configure(SWEEP)
    vna.trigger()
    vna.finish()
    echo = vna.fetch() * np.exp(4j * np.pi * SWEEP.frequencies / C)
    assert np.abs(np.angle(echo)).max() < 0.15
    return setup


def rf_is_on(lab, role):
    with Client(lab.addresses[role]) as client:
        return client.ask("OUTP?") == "1"


@pytest.mark.parametrize(
    ("role", "commands", "drive"),
    [
        ("pna", ["SOUR:POW:COUP OFF;SLOP 1.2;SLOP:STAT ON;:SOUR:POW3 -20"], -5 + 1.2 * 500 / 36),
        ("pna", ["SOUR:POW1:CORR:OFFS 9;DATA 0,7,1;STAT ON"], -5 + 9 + 7),
        ("pna", stored_test_set(ALC=0, POW_OFFS=14), -5 + 14 + 0.113 * 500 / 36),
        ("zva", ["SOUR:POW1:SLOP 0.5;CORR:LEV:OFFS 4"], 0.5 * 500 / 36 + 4),
    ],
)
def test_the_simulators_reckon_the_true_drive(lab, role, commands, drive):
    tell(lab, role, *(stored_test_set() if role == "pna" else []), "*RST", *commands, "OUTP OFF")
    before = len(lab.events())
    tell(lab, role, "OUTP ON")
    (event,) = lab.events()[before:]
    assert (event["kind"], event["input"]) == ("extender-overdriven", "rf")
    assert event["level"] == pytest.approx(drive)


# Each is under the limit as it is found, or at the start of the sweep. The plan asks for 5 dBm.
TOO_MUCH = [
    ("direct", ["SOUR:POW -30", "SOUR:POW:SLOP 0.4;SLOP:STAT ON"], "RF.*5.56 dB from the power s"),
    ("direct", ["SOUR:POW:COUP OFF;:SOUR:POW3 3;:SOUR:POW:SLOP 0.35;SLOP:STAT ON"], "power slope"),
    ("pna", ["SOUR:POW:SLOP 0.4;SLOP:STAT ON"], "RF.*power slope"),
    ("pna", ["SOUR:POW1:CORR:OFFS 6"], "RF.*up to 11 dBm .5 dBm . 6 dB from the power offset"),
    ("pna", ["SOUR:POW3:CORR:OFFS 16"], "LO.*power offset"),
    ("pna", ["SOUR:POW1:CORR:DATA 0,6,0;STAT ON"], "RF.*6 dB from the source power cal"),
    ("pna", ["SOUR:POW3:CORR:DATA 0,0,16;STAT ON;:FORM REAL,64"], "LO.*16 dB from the source"),
    ("pna", stored_test_set(ALC=0, POW_OFFS=4), "RF.*5.57 dB from the test set"),
    ("pna", stored_test_set(NAME='"N5292A"', POW_OFFS=4), "RF.*5.57 dB from the test set"),
    ("pna", ["SOUR:POW1:ALC:REC ON"], "levelled by a receiver.*RF drive cannot be known"),
    ("pna", ["SOUR:POW3 8;:SOUR:POW3:ALC OPEN"], "open loop.*LO drive cannot be known"),
    ("external", ['SOUR:POW:COUP OFF;:SOUR:POW 11,"MXG"'], "LO power on MXG is 11 dBm"),
    ("zva", ["SOUR:POW1:SLOP 0.4"], "RF.*200 dB from the power slope at 500 GHz.*set what adds"),
    ("zva", ["SOUR:POW4:SLOP 0.8"], "LO.*power slope"),
    ("zva", ["SOUR:POW1:CORR:LEV:OFFS 6"], "RF.*up to 11 dBm.*cal power offset"),
    ("zva", ["SOUR:POW:CORR:DATA 'A1',0,6,0;:SOUR:POW1:CORR:STAT ON"], "RF.*6 dB from the source"),
    ("zva", ["SOUR:POW1:ALC ON"], "levelled by a receiver.*RF drive cannot be known"),
    ("generator", ["SOUR:POW:GEN1:OFFS 11,ONLY"], "LO power on generator is 11 dBm"),
    ("generator", ["SOUR:POW:CORR:GEN1:LEV:OFFS 11"], "LO.*cal power offset"),
]


@pytest.mark.parametrize(("role", "commands", "cause"), TOO_MUCH)
def test_all_that_adds_to_the_level_counts(lab, role, commands, cause):
    with left_with(lab, role, *commands) as vna:
        with pytest.raises(InstrumentError, match=cause):
            measure(vna)
        assert not rf_is_on(lab, role)


@pytest.mark.parametrize(
    ("role", "commands"),
    [
        ("pna", ["SOUR:POW1:PORT:STOP 12", "SENS:SWE:TYPE POW"]),
        ("pna", ["SENS:SEGM:ADD;ADD;POW:CONT ON;:SENS:SEGM2:POW3 12", "SENS:SWE:TYPE SEGM"]),
        ("zva", ["SOUR:POW1:OFFS 2,CPAD;:SOUR:POW:STOP 10", "SENS:SWE:TYPE POW"]),
        ("zva", ["SOUR:POW4:OFFS 0,CPAD;:SENS:SEGM:ADD;POW 12", "SENS:SWE:TYPE SEGM"]),
    ],
)
def test_a_power_or_segment_sweep_left_running_too_high_is_switched_off(lab, role, commands):
    tell(lab, role, "*RST;:OUTP OFF", *commands, "OUTP ON")
    assert lab.events()[-1]["level"] == 12
    refused = pytest.raises(InstrumentError, match=r"up to 12 dBm.*swept or segmented")
    with left_with(lab, role, *commands) as vna, refused:
        vna.connect()


@pytest.mark.parametrize(
    ("role", "commands", "added"),
    [
        ("direct", ["SOUR:POW:SLOP 0.113;SLOP:STAT ON"], {1: 1.57, 3: 2.36}),
        ("pna", ["SOUR:POW:SLOP 2", "SOUR:POW1:CORR:DATA 9"], {1: 0, 3: 0}),
        ("pna", ["SOUR:POW1:CORR:OFFS 2;DATA -1,3;STAT ON"], {1: 5, 3: 0}),
        ("pna", stored_test_set(ALC=0), {1: 1.57, 3: 0}),
        ("pna", stored_test_set(POW_OFFS=20), {1: 0, 3: 0}),
        ("rear", [], {1: 0}),
        ("external", [], {1: 0, "MXG": 0}),
        ("zva", ["SOUR:POW4:CORR:LEV:OFFS 3"], {1: 0, 4: 3}),
        ("generator", [], {1: 0, "generator": 0}),
    ],
)
def test_a_drive_that_stays_within_its_limit_is_measured_with(lab, role, commands, added):
    with left_with(lab, role, *commands) as vna:
        assert measure(vna).added == added


def test_what_is_added_in_mid_scan_is_noticed_without_another_exchange(lab):
    with left_with(lab, "pna") as vna:
        measure(vna)
        tell(lab, "pna", "SOUR:POW1:CORR:OFFS 1")
        writes, write = [], vna.link.write
        vna.link.write = lambda data: (writes.append(data), write(data))
        with pytest.raises(Glitch, match=r"CORR:OFFS. changed"):
            any(vna.fetch() is None for _ in range(50))
        assert len(writes) == 2 * 49
        assert len(set(writes[:-1])) == 2


@pytest.mark.parametrize(
    ("role", "changes", "cause"),
    [
        ("external", {"lo_port": 3}, 'put lo_port = "MXG"'),
        ("pna", {"lo_port": "rear"}, "put lo_port = 3"),
        ("rear", {"lo_port": 3, "lo_level": 5.0}, 'put lo_port = "rear", with no lo_level'),
        ("direct", {"lo_port": 2}, "share a source"),
        ("generator", {"lo_port": 4}, 'put lo_port = "generator"'),
        ("zva", {"lo_port": 3}, "put lo_port = 4"),
    ],
)
def test_a_bench_that_would_guard_the_wrong_lo_is_refused(lab, role, changes, cause):
    with left_with(lab, role, **changes) as vna:
        vna.connect()
        for action in vna.examine, lambda: vna.configure(SWEEP):
            with pytest.raises(InstrumentError, match=cause):
                action()
        assert not rf_is_on(lab, role)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_two_port_pna_and_a_zna_with_its_converter_on_port_2(variant):
    simulation = Simulation(scene=SCENE, analyser_variant=variant)
    with serve(simulation, tables({variant: VARIANTS[variant]}), {}) as lab:
        with left_with(lab, variant, lo_level=7.0) as vna:
            assert list(measure(vna).levels.values()) == [5, 7]
        wrong, cause = {
            "two-port": ({"lo_port": 3}, "has no port 3, only port 1, port 2, Port 1 Src2"),
            "zna": ({"rf_port": 1}, "the active configuration is ''"),
        }[variant]
        with left_with(lab, variant, **wrong) as vna, pytest.raises(InstrumentError, match=cause):
            measure(vna)


def test_frequency_offsets_are_set_in_keysights_order_and_set_again(lab):
    with left_with(lab, "direct") as vna:
        measure(vna)
        measure(vna)
        assert vna.exchange("ROUT:PATH:LOOP:R1?") == ["EXT"]


def test_a_refusal_keeps_its_cause_when_the_parser_drops_the_rest_of_the_line(lab):
    with left_with(lab, "pna", band=[300e9, 500e9]) as vna:
        vna.connect()
        with pytest.raises(InstrumentError, match=r"FREQ:STAR 300000000000.*-222") as raised:
            vna.configure(SWEEP.model_copy(update={"start": 300e9}))
        assert not isinstance(raised.value, Glitch)


@pytest.mark.parametrize("preference", ["0", "1"])
def test_an_unlevelled_source_fails_no_scan_and_the_preference_stays(lab, preference):
    with left_with(lab, "direct", f"SYST:ERR:REP:SUNL {preference}", rf_limit=15.0) as vna:
        tell(lab, "direct", "SYST:POW1:LIM 10;LIM:STAT ON")
        vna.connect()
        vna.configure(SWEEP.model_copy(update={"power": 14.0}))
        vna.trigger()
        vna.finish()
        vna.fetch()
        assert vna.exchange("SYST:ERR:REP:SUNL?") == [preference]
        vna.make_safe()
        tell(lab, "direct", "SYST:POW1:LIM:STAT OFF")


def test_a_scan_is_refused_over_the_limit_and_does_not_resume_with_another_drive(tmp_path):
    described = bench(simulation={"analyser_commands": ["SOUR:POW1:CORR:OFFS 6"]})
    path = tmp_path / "run.h5"
    with echobench.simulate(described) as lab:
        connected = real(described, lab)
        with pytest.raises(InstrumentError, match="up to 11 dBm"):
            echobench.run(plan(sweep={"power": "5 dBm"}), connected, path)
        tell(lab, "vna", "SOUR:POW1 0")
        with echobench.connect(described, simulator=lab) as station:
            echobench.run(plan(), station, path, control=stop_after(1))
            tell(lab, "vna", "SOUR:POW1:CORR:OFFS 0")
            with pytest.raises(InstrumentError, match="port_1_added_db"):
                echobench.resume(path, station)


@pytest.mark.parametrize("lo_port", [0, 7, 2.5, True, "", 'a"b', "rear"])
def test_an_lo_port_that_cannot_be_is_refused(lo_port):
    with pytest.raises(echobench.InputError, match="lo_port"):
        bench(VNAS[1], instruments={"vna": {"extender": {"lo_port": lo_port}}})


def test_a_sweep_that_repeats_one_before_the_last_is_a_glitch(monkeypatch):
    sweeps = np.random.default_rng(0).normal(1, 0.01, (4, 1, 201)).astype(np.complex64)
    with echobench.connect(bench()) as station:
        step = ThzStep(plan(), station)
        served = iter(sweeps[[0, 1, 2, 3, 1]])
        monkeypatch.setattr(station.devices["vna"], "fetch", lambda: next(served))
        step.prepare()
        for _ in range(3):
            step.collect()
        with pytest.raises(Glitch, match="repeats an earlier one"):
            step.collect()
