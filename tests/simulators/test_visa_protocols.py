"""VXI-11 and HiSLIP, through PyVISA-py and other projects' clients, and scans over both."""

import time

import numpy as np
import pytest
import pyvisa

import echobench
from echobench.instruments.errors import Glitch, Silence
from echobench.instruments.links import VisaLink
from echobench.simulators.launch import serve
from echobench.simulators.settings import Simulation
from echobench.simulators.thz.settings import Scene, SceneObject
from echobench.simulators.thz.world import World
from tests.simulators.wire_client import PNA, ZVA
from tests.support import VNAS, assert_complete_and_true, bench, plan

SCENE = Scene(objects=(SceneObject(position=(1.0, 0.02, 0.01)),), noise=False)
FAULTS = {
    "late-reply": {"delay": 600},
    "missing-reply": {},
    "cut-reply": {},
    "dropped-link": {},
    "reboot": {},
    "slow-write": {"delay": 0.08, "count": 100},
}


@pytest.fixture(scope="module", params=["vxi-11", "hislip"])
def served(request):
    """In real time, so that a sweep keeps the parser waiting."""
    faults = [{"instrument": kind, "kind": kind, "after": 1, **FAULTS[kind]} for kind in FAULTS]
    simulation = Simulation(scene=SCENE, protocol=request.param, faults=faults)
    with serve(simulation, {"zva": ZVA} | dict.fromkeys(["pna", *FAULTS], PNA), {}, 1) as running:
        yield running


def opened(served, role, timeout=5000):
    manager = pyvisa.ResourceManager("@py")
    return manager.open_resource(served.addresses[role], timeout=timeout, read_termination="\n")


def assert_silent(vna):
    vna.timeout = 50
    with pytest.raises(pyvisa.VisaIOError, match="VI_ERROR_TMO"):
        vna.read()
    vna.timeout = 5000


def assert_sees_the_scene(sweep):
    truth = World(SCENE).sweep((0, 0, 0), np.linspace(325e9, 500e9, len(sweep)), 1e4)
    np.testing.assert_allclose(np.ravel(sweep), truth, rtol=0, atol=2e-7 * abs(truth).max())


def test_scikit_rf(served):
    import skrf
    from skrf.vi.vna import keysight

    vna = keysight.PNA(served.addresses["pna"])
    with vna._resource:
        vna.ch1.frequency = skrf.Frequency(325, 500, 101, "GHz")
        assert_sees_the_scene(vna.ch1.get_active_trace().s)


def test_a_block_larger_than_one_message_of_the_protocol(served):
    with opened(served, "pna") as vna:
        vna.write("*RST;:FORM REAL,64;:SENS:SWE:POIN 100001;:SENS:BWID 15e6;:SENS:SWE:MODE SING")
        values = vna.query_binary_values("*WAI;:CALC:DATA? SDATA", "d", True, np.array)
    assert_sees_the_scene(values[::2] + 1j * values[1::2])


def test_a_device_clear_ends_a_wait_and_leaves_the_sweep_running(served):
    with opened(served, "pna") as vna:
        vna.query("*RST;*CLS;:SENS:SWE:TIME 600;MODE SING;MODE?")
        vna.write("*OPC?;:OUTP OFF")
        assert_silent(vna)
        vna.clear()
        assert vna.query("SENS:SWE:MODE?;:OUTP?;:SYST:ERR?") == 'SING;1;+0,"No error"'
        vna.query("*RST;*OPC?")


def test_a_reply_left_unread_is_discarded_with_an_error(served):
    with opened(served, "zva") as vna:
        vna.write("*CLS;*IDN?")
        while not vna.read_stb() & 16:
            time.sleep(0.01)
        assert vna.query("*ESR?;SYST:ERR?") == '4;-410,"Query INTERRUPTED"'
        assert vna.read_stb() == 0


@pytest.mark.parametrize("kind", ["late-reply", "missing-reply", "cut-reply"])
def test_after_a_lost_reply_a_new_link_is_in_step(served, kind):
    link = VisaLink("vna", served.addresses[kind], 5)
    link.open()
    link.write(b"*IDN?\n")
    with pytest.raises(Silence):
        link.read(None, 0.1)
    link.open()
    link.write(b"*OPC?\n")
    assert link.read(None, 5) == b"+1\n"
    link.close()


@pytest.mark.parametrize("kind", ["dropped-link", "reboot"])
def test_a_lost_link_is_a_glitch(served, kind):
    link = VisaLink("vna", served.addresses[kind], 5)

    def ask():
        link.open()
        link.write(b"*ESR?\n")
        return link.read(None, 5)

    with pytest.raises(Glitch, match="no link to"):
        ask()
    assert ask() == (b"+128\n" if kind == "reboot" else b"+0\n")
    link.close()


def test_a_short_read_does_not_hurry_the_next_write(served):
    link = VisaLink("vna", served.addresses["slow-write"], 5)
    link.open()
    with pytest.raises(Silence):
        link.read(None, 0.05)
    link.write(b"*OPC?\n")
    assert link.read(None, 5) == b"+1\n"
    link.close()


def test_a_reply_shorter_than_asked_for_is_silence(served):
    link = VisaLink("vna", served.addresses["zva"], 5)
    link.open()
    link.write(b"*OPC?\n")
    with pytest.raises(Silence):
        link.read(8, 0.2)
    link.close()


@pytest.mark.parametrize(("protocol", "vna"), [("vxi-11", VNAS[0]), ("hislip", VNAS[1])])
def test_a_scan_comes_through_every_fault(protocol, vna, tmp_path):
    strikes = {
        "late-reply": 40, "missing-reply": 85, "cut-reply": 130, "dropped-link": 175,
        "reboot": 220, "slow-write": 30, "garbage-sweep": 9, "stale-sweep": 12,
        "unterminated-block": 2,
    }  # fmt: skip
    faults = [
        {"instrument": "vna", "kind": kind, "after": after, "delay": "0.6 s"}
        for kind, after in strikes.items()
    ]
    described = bench(vna, timeout="0.4 s", simulation={"protocol": protocol, "faults": faults})
    with echobench.simulate(described) as simulator:
        with echobench.connect(described, simulator=simulator) as station:
            run = echobench.run(plan(), station, tmp_path / "run.h5")
        assert {event["kind"] for event in simulator.events()} == strikes.keys()
        assert not simulator.state()["rf_on"]
    assert_complete_and_true(run)
