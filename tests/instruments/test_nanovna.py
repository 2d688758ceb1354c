"""The pocket analysers' drivers: their faults, their refusals, and a sweep that never stops."""

import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import echobench
from echobench.instruments.errors import InstrumentError
from echobench.instruments.nanovna import registers
from echobench.simulators.catalog import find_simulator
from tests.instruments.test_replies import device
from tests.pocket import (
    CLOSE,
    POCKET_VNAS,
    bench,
    connected,
    measure,
    plan,
    raw_reflection,
    sweep,
    worst_error,
)
from tests.support import kinds

EMPTY_THE_QUEUE = bytes([0x20, 0x30, 0])


@pytest.fixture(scope="module")
def v2():
    with connected(bench("nanovna-v2", options={"model": "V2"})) as both:
        yield both


@pytest.mark.parametrize("driver", POCKET_VNAS)
def test_a_scan_through_every_fault_is_true_and_replays(driver, tmp_path):
    faults = [
        {"instrument": "vna", "kind": kind, "after": 20 + 5 * number, "delay": "0.5 s"}
        for number, kind in enumerate(find_simulator(driver).faults)
    ]
    faulty = bench(driver, "0.3 s", simulation={"faults": faults})
    both = plan(sweep={"parameters": ["S11", "S21"], "averages": 10, "points": 11})
    transcript = tmp_path / "scan.jsonl"
    with echobench.simulate(faulty) as simulator:
        with echobench.connect(faulty, simulator=simulator, record=transcript) as station:
            run = echobench.run(both, station, tmp_path / "run.h5")
        assert {each["kind"] for each in simulator.events()} == {each["kind"] for each in faults}
    assert worst_error(run) < CLOSE
    assert "glitch" in kinds(run)
    for number, prefix in enumerate(["replay:", "replay:bytes:"]):
        again = echobench.run(both, f"{prefix}{transcript}", tmp_path / f"{number}.h5")
        for array in "sweeps", "sweeps_S21":
            assert np.array_equal(again.read(array), run.read(array))


def records_of_a_move(station, simulator, request, seconds, count):
    """The errors and indices of the records that a bare request gets, `seconds` into a move."""
    vna, wanted = station.devices["vna"], sweep()
    vna.configure(wanted)
    station.move_to(y=0.1, z=0)
    measure(vna)
    station.motion.start(np.array([0, 0.15, 0, 0]))  # It takes 2.75 s.
    simulator.clock.sleep(seconds)
    vna.link.write(request + bytes([0x18, 0x30, count]))
    records = np.frombuffer(vna.link.read(32 * count, 3), registers.RECORD)
    station.motion.rest()
    outgoing, reflected, _ = (records["waves"] @ [1, 1j]).T
    truth = raw_reflection(wanted.frequencies, (0, 0.15, 0))
    return np.abs(reflected / outgoing - truth[records["index"]]), records["index"].astype(int)


def test_a_v2_sweeps_on_through_a_move_and_misleads_a_naive_client(v2):
    station, simulator = v2
    errors, indices = records_of_a_move(station, simulator, b"", 3.0, 200)
    # The queue holds the move's first 127 records, each from another place. It dropped the rest.
    assert errors[:127].min() > 10 * CLOSE
    assert errors[127:].max() < CLOSE
    assert np.flatnonzero(np.diff(indices) % 51 != 1).tolist() == [126]
    errors, _ = records_of_a_move(station, simulator, EMPTY_THE_QUEUE, 2.0, 102)
    assert errors[0] > errors[20] > errors[40] > errors[60] > CLOSE > errors[80:].max()


def test_only_records_begun_after_the_trigger_reach_a_point(v2):
    station, simulator = v2
    vna, wanted = station.devices["vna"], sweep()
    rate = vna.configure(wanted).if_bandwidth
    measure(vna)
    station.move_to(y=0.12, z=0)
    for share in 0.1, 0.5, 0.9:
        simulator.clock.sleep(1 + share / rate)
        began = simulator.clock.now()
        assert np.abs(measure(vna) - raw_reflection(wanted.frequencies, (0, 0.12, 0))).max() < CLOSE
        # The record under way was let finish, and then every frequency had its whole time.
        assert (simulator.clock.now() - began) * rate == pytest.approx(51.5, abs=0.5)


@pytest.mark.parametrize(
    ("driver", "changes", "message"),
    [
        ("nanovna", {"stop": "3 GHz"}, "outside the band of a nanovna, 10 kHz to 1.5 GHz"),
        ("litevna", {"stop": "7 GHz"}, "50 kHz to 6.3 GHz"),
        ("litevna", {"parameters": ["S22"]}, "measures S11 and S21, and not S22"),
        ("litevna", {"power": "0 dBm"}, "take power out"),
        ("litevna", {"start": "1000000000.5 Hz", "stop": "1500000000.5 Hz"}, "whole hertz"),
    ],
)
def test_a_sweep_that_it_cannot_make_is_refused_with_no_instrument(driver, changes, message):
    with pytest.raises(echobench.InputError, match=message):
        echobench.check(plan(sweep=changes), bench(driver))


@pytest.mark.parametrize("points", [4, 300, 1024, 99_998])
def test_the_remedy_for_broken_hertz_is_accepted(points):
    with pytest.raises(echobench.InputError, match="whole hertz") as refusal:
        echobench.check(plan(sweep={"points": points}), bench("litevna"))
    remedy = dict(re.findall(r'(start|stop) = "(.+?)"', str(refusal.value)))
    mended = plan(sweep={"points": points, **remedy})
    echobench.check(mended, bench("litevna"))
    assert mended.sweep.stop == pytest.approx(1.5e9, rel=1e-3)


def test_what_only_the_device_knows_is_refused_before_a_move(v2):
    station, _ = v2
    with pytest.raises(InstrumentError, match="is no Plus4, and reaches only 3 GHz"):
        station.devices["vna"].configure(sweep(stop="4 GHz"))
    settings = bench("litevna").instruments["vna"]
    with pytest.raises(InstrumentError, match='is a NanoVNA V2: put driver = "nanovna-v2"'):
        registers.LiteVna("vna", settings, station.devices["vna"].link).connect()


def test_a_v2_that_went_back_to_its_screen_is_given_the_sweep_again(v2):
    station, _ = v2
    vna, wanted = station.devices["vna"], sweep(points=101)  # as many as its screen has
    vna.configure(wanted)
    before = measure(vna)
    vna.make_safe()
    assert np.abs(measure(vna) - before).max() < CLOSE


def test_emptying_the_queue_keeps_the_identity_of_firmware_with_64_registers():
    _, address, value = registers.EMPTY_THE_QUEUE
    assert (address, value) == (registers.VARIANT % 64, find_simulator("litevna").versions[0])


def test_firmware_without_binary_sweeps_is_refused():
    old = bench("nanovna", options={"binary": False})
    with pytest.raises(InstrumentError, match="update it"), echobench.connect(old):
        pass


SHELL_PIECES = [b"ch> ", b"\r\n", b"info\r\n", b"help\r\n", b"scan_bin", b"[p:0", b"(0Hz)", b"\xff"]


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.binary(max_size=200) | st.lists(st.sampled_from(SHELL_PIECES)).map(b"".join))
def test_any_reply_after_the_handshake_gives_a_value_or_our_own_error(replies):
    for driver in POCKET_VNAS:
        first, second = (device(driver, b"").handshake(number)[1] for number in (1, 2))
        vna = device(driver, first + replies + second + 2 * replies)
        with suppress(echobench.EchobenchError):
            vna.connect()
            vna.configure(sweep(points=2))
            assert measure(vna).shape == (1, 2)
        assert vna.link.sent
