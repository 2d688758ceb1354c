"""The O3D driver against its simulator, against ifm's own client, and against any bytes."""

import queue
import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import echobench
from echobench.instruments.depth import DOUBTFUL, INVALID, SATURATED
from echobench.instruments.errors import Glitch, InstrumentError, Silence
from echobench.instruments.o3d import IfmO3d, O3dSettings
from echobench.instruments.o3d_frames import BadFrame, MixedExposures, parse_frame
from echobench.instruments.o3d_link import split_address
from echobench.model import overlay
from echobench.workflows.benches import parse_bench
from tests.tof.support import bench

fuzzed = settings(derandomize=True, database=None, max_examples=150, deadline=None)


def chunk(kind, pixel_format, pixels, version=2):
    header = 48 if version == 2 else 36
    fields = (
        kind,
        header + len(pixels),
        header,
        version,
        4,
        1,
        pixel_format,
        250,
        7,
        0,
        3,
        5 * 10**8,
    )
    return struct.pack("<12I", *fields)[:header] + pixels


def frame(version=2, exposures=(2500, 0, 0)):
    chunks = (
        chunk(100, 2, struct.pack("<4H", 1000, 1001, 1002, 1003), version),
        chunk(302, 0, b"diagnostics.", version),
        chunk(103, 2, struct.pack("<4H", 50, 60, 70, 80), version),
        chunk(300, 0, bytes([0x30, 0x33, 0x39, 0xB0]), version),
    )
    return b"star" + b"".join(chunks) + b"extime" + struct.pack("<3I", *exposures) + b"stop"


@pytest.mark.parametrize(("version", "time_s"), [(1, 250e-6), (2, 3.5)])
def test_a_frame_is_read_as_the_manual_lays_it_out(version, time_s):
    read = parse_frame(frame(version))
    assert read.distance_mm.tolist() == [[1000, 0, 0, 1003]]
    assert read.amplitude.tolist() == [[50, 60, 70, 80]]
    assert read.flags.tolist() == [[0, INVALID | SATURATED, INVALID, DOUBTFUL]]
    assert read[3:] == (2.5e-3, 7, time_s)


def test_a_frame_of_two_exposures_is_refused():
    with pytest.raises(MixedExposures):
        parse_frame(frame(exposures=(125, 5000, 0)))


@st.composite
def damaged(draw, whole):
    data = bytearray(whole)
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, len(data)))
        new = draw(st.sampled_from([bytes(4), b"\xff" * 4]) | st.binary(max_size=8))
        data[at : at + draw(st.sampled_from([len(new), 0, 9]))] = new
    return bytes(data)


@fuzzed
@given(st.binary() | damaged(frame()) | damaged(frame(version=1)))
def test_any_bytes_give_a_frame_or_our_own_error(content):
    with suppress(BadFrame):
        read = parse_frame(content)
        assert read.distance_mm.shape == read.amplitude.shape == read.flags.shape


class Canned:
    def __init__(self, data):
        self.data = data

    def read(self, count, timeout):
        if count > len(self.data):
            raise Silence("camera", "no more")
        taken, self.data = self.data[:count], self.data[count:]
        return taken


@fuzzed
@given(
    damaged(b"0010L000000008\r\n0010{}\r\n0000L%09d\r\n0000%b\r\n" % (len(frame()) + 6, frame()))
)
def test_any_stream_gives_a_frame_or_our_own_error(data):
    camera = IfmO3d("camera", O3dSettings(driver="ifm-o3d"), Canned(data))
    with suppress(InstrumentError):
        assert camera._next_frame().shutter_s > 0


def test_an_address_has_no_default_and_is_checked():
    assert split_address("127.0.0.1") == ("127.0.0.1", 50010, 80)
    assert split_address("127.0.0.1:1:2") == ("127.0.0.1", 1, 2)
    for wrong in "", ":80", "127.0.0.1:99999", "TCPIP::127.0.0.1::1::SOCKET":
        with pytest.raises(echobench.InputError, match="is not HOST"):
            split_address(wrong)


@pytest.fixture(scope="module")
def simulator():
    with echobench.simulate(bench()) as running:
        yield running


@pytest.fixture
def camera(simulator):
    with echobench.connect(bench(), simulator=simulator) as station:
        yield station.devices["camera"]


def test_amplitude_follows_the_shutter_that_each_frame_reports(camera):
    camera.start(1e-3)
    short = camera.grab()
    camera.start(4e-3)
    long = camera.grab()
    assert (short.shutter_s, long.shutter_s) == (1e-3, 4e-3)
    middle = np.s_[56:76, 75:100]
    assert long.amplitude[middle].mean() / short.amplitude[middle].mean() == pytest.approx(4, 0.01)
    assert long.distance_mm[64:68, 86:90].mean() == pytest.approx(1000, abs=8)


def test_a_shutter_out_of_range_is_refused_and_not_clamped(camera):
    with pytest.raises(InstrumentError, match="exposes for 10000 us when asked for 20000"):
        camera.start(20e-3)


def exposure_that_another_program_gets(camera):
    camera._command(b"p1")
    camera._next_frame()
    return camera._next_frame().shutter_s


@pytest.mark.parametrize("pause", [0, 400], ids=["in its session", "after its session has lapsed"])
def test_the_exposure_is_set_back_afterwards(camera, simulator, pause):
    camera.start(2e-3)
    camera.start(3e-3)
    simulator.clock.sleep(pause)
    camera.make_safe()
    assert exposure_that_another_program_gets(camera) == 1e-3


def test_the_session_is_kept_alive_and_another_exposure_is_noticed(camera, simulator):
    camera.start(2e-3)
    for _ in range(6):
        simulator.clock.sleep(120)
        assert camera.grab().shutter_s == 2e-3
    camera.call("setTemporaryApplicationParameters", {"imager_001/ExposureTime": 500})
    camera.grab()
    with pytest.raises(Glitch, match="exposure has changed"):
        camera.grab()


def test_a_busy_camera_is_triggered_again_and_not_taken_to_run_free():
    faults = [{"kind": "busy", "instrument": "camera", "after": n, "count": 3} for n in (1, 9)]
    busy = parse_bench(overlay(bench().to_table(), {"simulation": {"faults": faults}}), "bench")
    with (
        echobench.simulate(busy) as simulator,
        echobench.connect(busy, simulator=simulator) as station,
    ):
        camera = station.devices["camera"]
        camera.start(2e-3)
        numbers = [camera.grab().number for _ in range(8)]
        assert [event["kind"] for event in simulator.events()] == ["busy"] * 6
    assert np.diff(numbers).tolist() == [1] * 7


def test_a_session_left_open_does_not_lock_the_next_scan_out(camera):
    camera.start(2e-3)
    camera.link.close()
    successor = IfmO3d("camera", camera.settings, camera.link)
    successor.connect()
    successor.start(3e-3)
    assert successor.grab().shutter_s == 3e-3
    camera.make_safe()


def ifm_client(simulator):
    ifm = pytest.importorskip("ifm3dpy")
    host, pcic_port, xmlrpc_port = split_address(simulator.addresses["camera"])
    assert host == "127.0.0.1"
    return ifm, ifm.device.O3D(host, xmlrpc_port), pcic_port


def test_ifm3dpy_gets_the_same_frames_as_our_driver(camera, simulator):
    ifm, device, pcic_port = ifm_client(simulator)
    ids, arrived = ifm.framegrabber.buffer_id, queue.Queue()
    wanted = [
        ids.RADIAL_DISTANCE_IMAGE,
        ids.AMPLITUDE_IMAGE,
        ids.CONFIDENCE_IMAGE,
        ids.EXPOSURE_TIME,
    ]
    camera.start(8e-3)
    grabber = ifm.framegrabber.FrameGrabber(device, pcic_port)
    grabber.on_new_frame(
        lambda f: arrived.put((f.frame_count(), *(np.array(f.get_buffer(i)) for i in wanted)))
    )
    assert grabber.start(wanted).wait_for(10_000)[0]
    try:
        for _ in range(5):
            ours = camera.grab()
            number, distance, amplitude, confidence, exposures = arrived.get(timeout=10)
            assert number == ours.number
            assert np.array_equal(distance, ours.distance_mm)
            assert np.array_equal(amplitude, ours.amplitude)
            assert np.array_equal(confidence & 0b11, ours.flags)
            assert struct.unpack("<3I", exposures.tobytes()) == (8000, 0, 0)
        assert (ours.flags & SATURATED).any()
    finally:
        grabber.stop().wait_for(10_000)


def test_ifm3dpy_sets_the_exposure_and_its_session_keeps_us_out(camera, simulator):
    _, device, _ = ifm_client(simulator)
    device.request_session()
    try:
        device.set_temporary_application_parameters({"imager_001/ExposureTime": "2500"})
        with pytest.raises(InstrumentError, match="Close other programs"):
            camera.start(1e-3)
    finally:
        assert device.cancel_session()
    camera.start(1e-3)
