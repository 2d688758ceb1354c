"""The driver through the real nidaqmx package, and the truth that the simulator keeps."""

import signal
import subprocess
import sys
import time

import grpc
import nidaqmx
import numpy as np
import pytest
from nidaqmx.errors import DaqError, DaqNotFoundError

import echobench
from echobench.errors import InputError
from echobench.instruments.errors import InstrumentError
from echobench.instruments.nidaq import Overrun
from echobench.rigs.sonar.step import SonarStep
from echobench.workflows.benches import connect, parse_bench
from tests import support
from tests.sonar.benches import bench, echoes_of, plan

BENCH = bench({"radar": {}, "speaker": {"ramp": "0.1 s"}})


@pytest.fixture(scope="module")
def served():
    with echobench.simulate(BENCH) as simulator:
        yield simulator


@pytest.fixture
def simulator(served):
    """Every test must leave the output at 0 V, having done no harm."""
    before = len(served.events())
    yield served
    assert not served.state()["rf_on"]
    assert served.events()[before:] == []


@pytest.fixture
def daq(simulator):
    with connect(BENCH, simulator=simulator) as station:
        yield station.devices["daq"]


def channel_to(simulator):
    port = simulator.addresses["daq"].split(":")[-1].split("/")[0]
    return grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)])


def test_bias_is_held_between_pings_and_rates_are_read_back(daq, simulator):
    rates = daq.prepare_pings(300e3, 300, 2000)
    assert rates == pytest.approx((100e6 / 333, 100e6 / 333))
    daq.load_chirp(100 * np.sin(np.arange(300)) * np.hanning(300))
    for _ in range(2):
        assert daq.ping().std() > 1e-3
        assert simulator.state()["rf_on"]


def test_the_bias_ramps_down_even_if_the_daq_cannot_read_its_output(daq, simulator, monkeypatch):
    def refuse(*_, **__):
        raise DaqError("not supported", -200077)

    monkeypatch.setattr("echobench.instruments.nidaq_link._Tasks.measure_output", refuse)
    daq.prepare_pings(1e6, 100, 200)
    daq.load_chirp(np.zeros(10))
    daq.ping()
    before = len(simulator.events())
    for _ in range(2):
        daq.make_safe()
    assert not simulator.state()["rf_on"]
    assert simulator.events()[before:] == []


def test_driver_refuses_a_chirp_that_passes_the_limits_only_with_its_bias(daq):
    daq.prepare_pings(1e6, 100, 200)
    with pytest.raises(InputError, match="401 V on the speaker"):
        daq.load_chirp(np.array([0, 201.0, 0]))


@pytest.mark.parametrize(
    ("speaker", "amplitude", "cause"),
    [
        ({}, "201 V", "-1 V on the speaker"),
        ({"limits": ["0 V", "250 V"]}, "100 V", "300 V on the speaker"),
        ({"bias": "350 V", "bias_source": "external"}, "100 V", "450 V on the speaker"),
        ({"gain": 25}, "100 V", "needs 12 V from the DAQ"),
        ({"bias": "500 V"}, "1 V", "500 V on the speaker"),
        ({"limits": ["50 V", "400 V"]}, "1 V", "must include 0 V"),
    ],
)
def test_limits_are_checked_before_anything_is_connected(speaker, amplitude, cause):
    with pytest.raises(InputError, match=cause):
        echobench.check(plan(chirp={"amplitude": amplitude}), bench({"speaker": speaker}))


@pytest.mark.parametrize("key", ["gain", "limits", "bias", "bias_source"])
def test_a_speaker_has_no_default_ratings(key):
    table = BENCH.to_table()
    del table["instruments"]["daq"]["speaker"][key]
    with pytest.raises(InputError, match=f"{key} is missing"):
        parse_bench(table, "bench")


def test_simulator_sees_harm_and_refuses_what_the_device_refuses(served):
    with channel_to(served) as channel:
        options = nidaqmx.GrpcSessionOptions(channel, "")
        with nidaqmx.Task(grpc_options=options) as task:
            with pytest.raises(DaqError, match="-200170"):
                task.ao_channels.add_ao_voltage_chan("Dev1/ao2")
            task.ao_channels.add_ao_voltage_chan("Dev1/ao0")
            with pytest.raises(DaqError, match="-200561"):
                task.write(11.0)
            task.write(-1.0)
            task.write(0.0)
    kinds = [event["kind"] for event in served.events()[-3:]]
    assert kinds == ["speaker-overdriven", "bias-step", "bias-step"]


@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_output_is_ramped_down_after_an_error(simulator, tmp_path, failure):
    class Failing(SonarStep):
        def collect(self):
            assert simulator.state()["rf_on"]
            raise failure

    with connect(BENCH, simulator=simulator) as station:
        with pytest.raises(failure):
            echobench.run(plan(grid={"pings": 5}), station, tmp_path / "run.h5", step=Failing)
        assert not simulator.state()["rf_on"]


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_output_comes_down_after_signals_and_on_connecting_after_a_kill(tmp_path):
    files = (
        support.write(tmp_path / "plan.toml", plan(grid={"pings": 500})),
        tmp_path / "bench.toml",
    )
    with echobench.simulate(BENCH, speed=1) as simulator:
        support.write(files[1], real := support.real(BENCH, simulator))
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGKILL:
            out = tmp_path / f"{number.name}.h5"
            line = [sys.executable, "-m", "echobench", "run", files[0], "--bench", files[1]]
            with subprocess.Popen(
                [*line, "--out", out], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            ) as scan:  # fmt: skip
                while not (out.exists() and len(echobench.Run(out).done())):
                    assert scan.poll() is None
                    time.sleep(0.05)
                scan.send_signal(number)
            assert simulator.state()["rf_on"] == (number == signal.SIGKILL)
        with connect(real):
            assert not simulator.state()["rf_on"]
        assert simulator.events() == []


def test_faults_lose_no_ping_and_do_no_harm_and_the_replay_is_exact(tmp_path):
    faults = [
        {"instrument": "daq", "kind": "dropped-link", "after": 105, "outage": "2 s"},
        {"instrument": "daq", "kind": "reboot", "after": 260, "outage": "5 s"},
    ]
    faulty = bench({"speaker": {"ramp": "0.1 s"}}, faults=faults)
    scan, transcript = plan(grid={"pings": 12}), tmp_path / "scan.jsonl"
    with echobench.simulate(faulty) as simulator:
        with connect(faulty, simulator=simulator, record=transcript) as station:
            first = echobench.run(scan, station, tmp_path / "first.h5")
        assert [event["kind"] for event in simulator.events()] == ["dropped-link", "reboot"]
        assert not simulator.state()["rf_on"]
    assert support.kinds(first).count("glitch") >= 2
    for recording in first.read("recordings"):
        assert np.abs(echoes_of(recording).range_m - 1.254).min() < 1e-3
    with connect(f"replay:{transcript}") as station:
        again = echobench.run(scan, station, tmp_path / "again.h5")
    for name in "recordings", "time_s":
        assert again.read(name).tobytes() == first.read(name).tobytes()


def test_stream_keeps_time_and_reports_an_overrun(daq, simulator):
    rate = daq.start_stream(3000.0)
    began = simulator.clock.now()
    assert [daq.read_stream(1500).shape for _ in range(3)] == [(2, 1500)] * 3
    assert simulator.clock.now() - began == pytest.approx(4500 / rate)
    simulator.clock.sleep(31)
    with pytest.raises(Overrun):
        daq.read_stream(1500)
    daq.start_stream(3000.0)
    assert daq.read_stream(10).shape == (2, 10)


def test_a_missing_driver_says_what_to_install(monkeypatch):
    def absent(*_):
        raise DaqNotFoundError("no library")

    # Patched, so that a PC that has the driver and a DAQ is not touched.
    monkeypatch.setattr("nidaqmx.utils._select_interpreter", absent)
    table = {"instruments": {"daq": {"driver": "ni-daq", "address": "Dev1"}}}
    with pytest.raises(InstrumentError, match="install NI-DAQmx"), connect(parse_bench(table, "")):
        pass
