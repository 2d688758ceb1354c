"""Each injected fault shows on the wire as it would on the instrument."""

import numpy as np
import pytest

from echobench.errors import InputError
from echobench.simulators.launch import serve
from echobench.simulators.settings import Simulation
from echobench.simulators.thz.settings import Scene
from tests.simulators.wire_client import PNA, ZVA, Client, axis

ESP = {"driver": "newport-esp"}
SWEEP_FAULTS = ("garbage-sweep", "stale-sweep", "unaveraged-sweep", "unterminated-block")
FAULTS = {
    "late": (ESP, {"kind": "late-reply", "after": 1, "delay": 1.0}),
    "late-vna": (PNA, {"kind": "late-reply", "after": 1, "delay": 1.0}),
    "missing": (ESP, {"kind": "missing-reply", "after": 2, "count": 2}),
    "cut": (ESP, {"kind": "cut-reply", "after": 1}),
    "dropped": (ESP, {"kind": "dropped-link", "after": 2, "outage": 5.0}),
    "rebooted": (PNA, {"kind": "reboot", "after": 2}),
    **{kind: (ZVA, {"kind": kind, "after": 2}) for kind in SWEEP_FAULTS},
}


@pytest.fixture(scope="module")
def bench():
    faults = [{"instrument": role, **fault} for role, (_, fault) in FAULTS.items()]
    instruments = {role: table for role, (table, _) in FAULTS.items()}
    scene = Scene(flange=False, clutter=False)
    with serve(Simulation(faults=faults, scene=scene), instruments, {}) as bench:
        yield bench


def strikes(bench, role):
    return [event["kind"] for event in bench.events() if event["instrument"] == role]


@pytest.mark.parametrize(
    ("role", "end", "replies"),
    [("late", "\r", ["0", "ESP300 Version 3.08 09/09/02"]), ("late-vna", "\n", ["+1"])],
)
def test_a_late_reply_reaches_the_next_connection_only_on_a_serial_line(bench, role, end, replies):
    first, second = ("TE?", "VE?") if role == "late" else ("*IDN?", "*OPC?")
    client = Client(bench.addresses[role], end, timeout=0.1)
    with client, pytest.raises(TimeoutError):
        client.ask(first)
    with Client(bench.addresses[role], end) as client:
        assert client.lines(second, len(replies)) == replies
    assert strikes(bench, role) == ["late-reply"]


def test_missing_replies(bench):
    with Client(bench.addresses["missing"], "\r") as esp:
        assert esp.lines("TE?\rVE?\rVE?\rTE?", 2) == ["0", "0"]


def test_a_cut_reply_runs_into_the_next(bench):
    with Client(bench.addresses["cut"], "\r") as esp:
        reply = esp.ask("VE?\rTE?")
        assert reply.startswith("E")
        assert reply == esp.ask("VE?")[: len(reply) - 1] + "0"


def test_a_dropped_link_stays_away_for_its_outage(bench):
    address = bench.addresses["dropped"]
    with Client(address, "\r") as esp, Client(address, "\r") as other:
        assert other.ask("TE?") == "0"
        with pytest.raises(ConnectionError):
            esp.ask("TE?")
        with Client(address, "\r") as again, pytest.raises(ConnectionError):
            again.ask("TE?")
        bench.clock.sleep(5.1)
        with pytest.raises(ConnectionError):
            other.ask("TE?")
    with Client(address, "\r") as esp:
        assert esp.ask("TE?") == "0"


def test_a_rebooted_analyser_keeps_only_its_configuration(bench):
    with Client(bench.addresses["rebooted"]) as pna:
        assert pna.ask("SENS:SWE:POIN 11;POIN?") == "+11"
        with pytest.raises(ConnectionError):
            pna.ask("*IDN?")
    with Client(bench.addresses["rebooted"]) as pna:
        assert pna.ask("*ESR?;:SENS:SWE:POIN?;:SYST:CONF:MWAV:CONF:ACT?") == '+128;+201;"WR2.2"'


def three_sweeps(bench, role):
    """The fault strikes the second. With nothing in the scene, each is noise alone."""
    with Client(bench.addresses[role]) as zva:
        zva.send("INIT:CONT OFF;:FORM REAL,64;:SWE:POIN 2001;COUN 16;:AVER ON;:AVER:COUN 16")
        sweeps = []
        for index in range(3):
            assert zva.ask("AVER:CLE;:INIT;*OPC?") == "1"
            sweeps.append(zva.block(terminated=(role, index) != ("unterminated-block", 1)))
        assert zva.ask("SYST:ERR?") == '0,"No error"'
    assert strikes(bench, role) == [role]
    return sweeps


def test_garbage_sweep(bench):
    sweeps = three_sweeps(bench, "garbage-sweep")
    assert [(abs(sweep) < 1).all() for sweep in sweeps] == [True, False, True]


def test_stale_sweep(bench):
    first, second, third = three_sweeps(bench, "stale-sweep")
    assert (first == second).all()
    assert (second != third).all()


def test_unaveraged_sweep(bench):
    levels = [20 * np.log10(sweep.std()) for sweep in three_sweeps(bench, "unaveraged-sweep")]
    assert levels == pytest.approx([-97, -85, -97], abs=0.5)


def test_unterminated_block(bench):
    assert all(len(sweep) == 2001 for sweep in three_sweeps(bench, "unterminated-block"))


# How to start a 10 mm move, and how to ask about it, on each controller.
STAGES = {
    "newport-esp": ("1", "\r", "1PA10;TE?", "1MD?;1TP;1MO?;TE?;1JW?"),
    "pi-gcs2": ("1", "\n", "MOV 1 10\nERR?", "ONT?\nPOS?\nSVO?\nERR?\nFRF?"),
    "grbl": ("Y", "\n", "G0 Y10", "?"),
}
SIGNS = {
    "newport-esp": {
        "early-stopped": ["1", "5.00000", "1", "0", "0.01230"],
        "stall": ["1", "5.00000", "0", "103", "0.01230"],
        "limit-switch": ["1", "5.00000", "1", "104", "0.01230"],
        "reboot": ["1", "0.00000", "0", "0", "1.00000"],
    },
    "pi-gcs2": {
        "early-stopped": ["1=1", "1=5.000000", "1=1", "0", "1=1"],
        "stall": ["1=0", "1=5.000000", "1=0", "-1024", "1=1"],
        "limit-switch": ["1=1", "1=5.000000", "1=1", "216", "1=1"],
        "reboot": ["1=0", "1=0.000000", "1=0", "0", "1=0"],
    },
    "grbl": {
        "early-stopped": ["<Idle|MPos:0.000,5.000,0.000|FS:0,0|WCO:0.000,0.000,0.000>"],
        "stall": ["<Idle|MPos:0.000,10.000,0.000|FS:0,0|WCO:0.000,0.000,0.000>"],
        "limit-switch": ["ALARM:1", "[MSG:Reset to continue]"],
        "reboot": ["", "Grbl 1.1h ['$' for help]", "[MSG:'$H'|'$X' to unlock]"],
    },
}


@pytest.mark.parametrize("driver", STAGES)
def test_faults_of_motion(driver):
    channel, end, move, question = STAGES[driver]
    signs = SIGNS[driver]
    after = dict.fromkeys(signs, 1) | {"reboot": move.count("\n") + 2}
    faults = [{"kind": kind, "instrument": kind, "after": after[kind]} for kind in signs]
    instruments = {kind: {"driver": driver} for kind in signs}
    axes = {kind: axis(kind, channel) for kind in signs}
    with serve(Simulation(faults=faults), instruments, axes) as bench:
        for kind, expected in signs.items():
            with Client(bench.addresses[kind], end) as stage:
                stage.ask(move)
                bench.clock.sleep(0.8)
                assert stage.lines(question, len(expected)) == expected, kind
        truth = {"early-stopped": 0.01, "stall": 0.005, "limit-switch": 0.005, "reboot": 0.01}
        assert bench.state()["positions"] == pytest.approx(truth)


def test_faults_follow_the_seed():
    def outcome(seed):
        faults = [{"kind": "missing-reply", "instrument": "stage", "rate": 0.3}]
        with (
            serve(Simulation(seed=seed, faults=faults), {"stage": ESP}, {"y": axis("stage", "1")})
            as bench,
            Client(bench.addresses["stage"], "\r") as esp,
        ):  # fmt: skip
            esp.send("\r".join(f"1JH{index};1JH?" for index in range(200)))
            esp.socket.shutdown(1)
            return esp.file.read().split()

    first = outcome(1)
    assert 120 < len(first) < 160
    assert first == outcome(1) != outcome(2)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"kind": "stall", "instrument": "vna", "after": 1}, "cannot have a stall fault"),
        ({"kind": "stall", "instrument": "stgae", "after": 1}, "not a simulated instrument"),
        ({"kind": "gremlin", "instrument": "vna", "after": 1}, "is not a fault"),
        ({"kind": "reboot", "instrument": "vna"}, "either a rate or after"),
        ({"kind": "late-reply", "instrument": "vna", "rate": 1, "delay": 2}, "has no unit"),
    ],
)
def test_senseless_faults_are_refused(fault, message):
    with (
        pytest.raises(InputError, match=message),
        serve(Simulation.parse({"faults": [fault]}, "bench"), {"vna": PNA}, {}),
    ):
        pass
