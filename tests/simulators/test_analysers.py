"""The analysers' protocols, by hand and through other projects' clients."""

import numpy as np
import pytest

from echobench.simulators.launch import serve
from echobench.simulators.settings import Drift, Simulation
from echobench.simulators.thz.settings import Scene, SceneObject
from echobench.simulators.thz.world import World
from tests.simulators.wire_client import EXTENDER, PNA, ZVA, Client, axis

SCENE = Scene(objects=(SceneObject(position=(1.0, 0.02, 0.01)),), noise=False)
FREQUENCIES = np.linspace(325e9, 500e9, 101)
DRIFT = 50e-6
BINARY = "FORM REAL,64;:FORM:BORD SWAP;:SENS:SWE:POIN 101;:SENS:BWID 10 kHz"


def assert_sees(sweep, y=0.0):
    truth = World(SCENE).sweep((0, y, 0), FREQUENCIES, 1e4, drift_m=DRIFT)
    np.testing.assert_allclose(np.ravel(sweep), truth, rtol=0, atol=2e-7 * abs(truth).max())


@pytest.fixture(scope="module")
def shared_bench():
    instruments = {
        "pna": PNA,
        "zva": ZVA,
        "plain": PNA | {"extender": EXTENDER | {"configuration": None}},
        "stage": {"driver": "newport-esp"},
        "thermometer": {"driver": "pymeasure"},
    }
    simulation = Simulation(scene=SCENE, drift=Drift(offset=DRIFT), rf_level=1.0, lo_level=2.0)
    axes = {"y": axis("stage", "1", direction=-1, origin=0.01)}
    with serve(simulation, instruments, axes) as bench:
        yield bench


@pytest.fixture
def bench(shared_bench):
    for role in "pna", "zva", "plain":
        with Client(shared_bench.addresses[role]) as vna:
            vna.ask("*RST;*CLS;*OPC?")
    with Client(shared_bench.addresses["stage"], "\r") as stage:
        stage.ask("1PA10;1WS;1MD?")
    return shared_bench


@pytest.fixture
def pna(bench):
    with Client(bench.addresses["pna"]) as vna:
        assert vna.ask(f"{BINARY};:SENS:SWE:MODE HOLD;:SYST:ERR?") == '+0,"No error"'
        yield vna


def single(pna):
    assert pna.ask("SENS1:SWE:MODE SING;*OPC?") == "+1"
    return pna.block()


def assert_no_errors(bench, role):
    with Client(bench.addresses[role]) as vna:
        assert vna.ask("SYST:ERR?").endswith('0,"No error"')


@pytest.mark.parametrize("role", ["pna", "zva"])
def test_scikit_rf(bench, role):
    import skrf
    from skrf.vi.vna import keysight, rohde_schwarz

    vna = {"pna": keysight.PNA, "zva": rohde_schwarz.ZVA}[role](bench.addresses[role])
    with vna._resource:
        vna.ch1.frequency = skrf.Frequency(325, 500, 101, "GHz")
        vna.ch1.if_bandwidth = 10_000
        network = vna.ch1.get_active_trace()
    np.testing.assert_allclose(network.f, FREQUENCIES)
    assert_sees(network.s)
    assert_no_errors(bench, role)


def test_qcodes(bench):
    drivers = pytest.importorskip("qcodes.instrument_drivers.Keysight.N52xx")
    vna = drivers.KeysightPNABase(
        "pna", bench.addresses["pna"], min_freq=10e6, max_freq=500e9, min_power=-30, max_power=6,
        nports=4, visalib="@py",
    )  # fmt: skip
    try:
        vna.start(325e9)
        vna.stop(500e9)
        vna.points(101)
        vna.if_bandwidth(10e3)
        vna.power(0)
        assert_sees(vna.polar())
    finally:
        vna.close()
    assert_no_errors(bench, "pna")


def test_pymeasure(bench, pna):
    from pymeasure.instruments.keysight import KeysightPNA

    vna = KeysightPNA(bench.addresses["pna"], visa_library="@py")
    with vna.adapter.connection:
        vna.ch_1.single()
        assert int(vna.complete) == 1
        np.testing.assert_allclose(vna.ch_1.tr_1.x_data, FREQUENCIES)
        assert_sees(np.ravel(vna.ch_1.tr_1.y_data_complex).view(complex))
    assert_no_errors(bench, "pna")


def test_rsinstrument(bench):
    from RsInstrument import BinFloatFormat, RsInstrument, StatusException

    with RsInstrument(bench.addresses["zva"], options="SelectVisa='socket'") as vna:
        vna.write("INIT1:CONT OFF;:SENS1:SWE:POIN 101;:FORM REAL,32")
        vna.write_with_opc("INIT1:IMM")
        vna.bin_float_numbers_format = BinFloatFormat.Single_4bytes
        assert_sees(np.array(vna.query_bin_or_ascii_float_list("CALC1:DATA? SDATA")).view(complex))
        with pytest.raises(StatusException, match="-113"):
            vna.write("SENS1:SWE:MODE SING")


def test_headers_in_every_spelling(pna):
    reply = pna.ask("sense1:frequency:start 0.4 THz;STOP?;*OPC?;star?;:BAND 11e3;:SENS:BWID:RES?")
    assert reply == "+5.00000000000E+011;+1;+4.00000000000E+011;+1.50000000000E+004"
    assert pna.ask("CALC:PAR:EXT 'a;b,c',S11;CAT:EXT?") == '"CH1_S11_1,S11,a;b,c,S11"'


@pytest.mark.parametrize(
    ("line", "code", "event"),
    [
        ("SENS1:FREQ:STAR 1e9", -222, 16),
        ("SENS1:FREQU:STAR 4e11", -113, 32),
        ("SENS1:SWE:POIN 11;SENS1:SWE:POIN 12", -113, 32),
        ("SENS2:SWE:POIN 11", -114, 32),
        ("SOUR:POW5 0", -114, 32),
        ("SENS1:SWE:POIN", -109, 32),
        ("SENS1:SWE:POIN 1,2", -108, 32),
        ("SENS1:SWE:POIN many", -104, 32),
        ("SENS1:SWE:MODE TWICE", -224, 16),
        ("CALC1:PAR:SEL 'ch1_s11_1'", -224, 16),
        ("SYST:CONF:MWAV:CONF:ACT 'WR10'", -224, 16),
        ("INIT1:IMM", -213, 16),
    ],
)
def test_refusals(pna, line, code, event):
    pna.send(line)
    assert pna.ask("*ESR?;*ESR?;SYST:ERR?").startswith(f"+{event};+0;{code},")
    assert pna.ask("SYST:ERR:COUN?") == "+0"


def test_after_an_error_a_pna_drops_the_rest_of_the_line_and_a_zva_goes_on(bench):
    for role, reply in ("pna", "+1"), ("zva", "1;1"):
        with Client(bench.addresses[role]) as vna:
            assert vna.ask("*OPC?;:SENS:SWE:POIN 0;*OPC?") == reply


def test_a_sweep_takes_bench_time(bench, pna):
    assert float(pna.ask("SENS:SWE:POIN 3001;TIME?")) == pytest.approx(0.3001)
    start = bench.clock.now()
    pna.ask("SENS:AVER ON;AVER:COUN 4;CLE;:SENS:SWE:GRO:COUN 4;:SENS:SWE:MODE GRO;*OPC?")
    assert bench.clock.now() - start == pytest.approx(4 * 0.3001)
    assert pna.ask("SENS:SWE:MODE?") == "HOLD"


def test_data_is_old_until_swept_and_wrong_while_moving(bench, pna):
    home = single(pna)
    with Client(bench.addresses["stage"], "\r") as stage:
        stage.ask("1PA5;1WS;1MD?")
        assert_sees(pna.block(), y=0.0)
        pna.ask("SENS:SWE:MODE SING;:SYST:ERR?")
        bench.clock.sleep(0.005)
        partial = pna.block()
        pna.ask("*OPC?")
        stage.ask("1PA-15;TB?")
        bench.clock.sleep(0.3)
        there = pna.block()
        assert_sees(there, y=0.005)
        np.testing.assert_array_equal(partial, np.r_[there[:49], home[49:]])
        moving = single(pna)
        stage.ask("1WS;1MD?")
    assert abs(moving - there).max() > 0.1 * abs(there - home).max()
    assert_sees(single(pna), y=0.025)


def test_an_average_that_is_not_cleared_mixes_two_places(bench, pna):
    group = "SENS:SWE:MODE GRO;*OPC?"
    pna.ask(f"SENS:AVER ON;AVER:COUN 2;:SENS:SWE:GRO:COUN 2;:{group}")
    home = pna.block()
    with Client(bench.addresses["stage"], "\r") as stage:
        stage.ask("1PA5;1WS;1MD?")
    pna.ask(group)
    assert_sees((pna.block() - home / 4) * 4 / 3, y=0.005)
    pna.ask(f"SENS:AVER:CLE;:{group}")
    assert_sees(pna.block(), y=0.005)


def test_with_rf_off_it_sees_nothing(pna):
    pna.send("OUTP OFF")
    assert not single(pna).any()


def test_frequency_offsets_must_be_right(bench):
    with Client(bench.addresses["plain"]) as pna:
        for header in "SENS:FREQ:STAR", "SENS:FOM:RANG1:FREQ:STOP":
            assert pna.ask(f"{BINARY};:{header} 325e9\nSYST:ERR?").startswith("-222")
        assert pna.ask('SENS:FOM:RNUM? "source2"') == "+4"
        pna.send("SENS:FOM:RANG2:FREQ:DIV 36;:SENS:FOM:RANG3:FREQ:MULT 0;OFFS 279e6")
        pna.send("SENS:FOM:RANG4:FREQ:DIV 24;:SENS:FOM ON;:SENS:FREQ:STAR 325e9;STOP 500e9")
        pna.send("SOUR:POW3:MODE ON")
        assert not single(pna).any()
        pna.send(f"SENS:FOM:RANG4:FREQ:OFFS {279e6 / 24}")
        assert_sees(single(pna))
        assert set(pna.block("CALC:X?", "<f8")) == {279e6}
        pna.send("SENS:FOM:DISP:SEL 'Primary';:SOUR:POW3:MODE AUTO")
        np.testing.assert_array_equal(pna.block("CALC:X?", "<f8"), FREQUENCIES)
        assert not single(pna).any()


def test_coupled_ports_can_overdrive_the_extender(bench, pna):
    before = len(bench.events())
    pna.ask("SYST:POW1:LIM 5;LIM:STAT ON;:SOUR:POW1 9;*OPC?")
    pna.ask("SOUR:POW1 0;:SYST:POW1:LIM:STAT OFF;*OPC?")
    harm = [(event["kind"], event["input"], event["level"]) for event in bench.events()[before:]]
    assert harm == [("extender-overdriven", "lo", 9)]


def test_zva_converter_levels_are_port_offsets(bench):
    with Client(bench.addresses["zva"]) as zva:
        assert zva.ask("SOUR1:POW4?;POW1:OFFS?;:SOUR1:POW4:OFFS?") == "0;1,ONLY;2,ONLY"
        assert zva.ask("FREQ:CONV:DEV:NAME?;MODE?;:FORM:BORD?") == "'ZVA-Z500';RILI4;SWAP"
        assert zva.ask("INIT1;:SYST:ERR?").startswith("-213")
        zva.send(f"INIT1:CONT OFF;:{BINARY}")
        assert set(zva.block().real) == {9.91e37}


def test_a_manual_trigger_takes_one_sweep_and_holding_keeps_it(pna):
    assert pna.ask("INIT:CONT OFF;:SENS:SWE:MODE CONT;:INIT1:IMM;*OPC?;:TRIG:SOUR?") == "+1;MAN"
    for _ in range(2):
        pna.send("SENS:SWE:MODE HOLD")
        assert_sees(pna.block())


def test_drift_grows_with_bench_time():
    scene = Scene(objects=(SceneObject(),), noise=False, flange=False, clutter=False)
    with (
        serve(Simulation(scene=scene, drift=Drift(rate=1e-8)), {"vna": PNA}, {}) as bench,
        Client(bench.addresses["vna"]) as pna,
    ):
        pna.send(BINARY)
        first = single(pna)
        bench.clock.sleep(3600)
        turn = np.angle(single(pna) / first)
    np.testing.assert_allclose(turn, -4 * np.pi * FREQUENCIES * 36e-6 / 299_792_458, atol=1e-3)
