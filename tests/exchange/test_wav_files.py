"""WAV files as recorders leave them."""

import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import wavfile

import echobench
from echobench.io.wav import read_wav
from echobench.notes import collecting_notes
from echobench.rigs.sonar.examples import wav_example
from tests.exchange.scans import refused

SAMPLES = np.random.default_rng(0).integers(-30_000, 30_000, (4000, 2)).astype(np.int16)
TAGS = b"LIST" + struct.pack("<I", 12) + b"INFOISFT\0\0\0\0"


def wav(samples=SAMPLES, width=2, form=b"RIFF", sizes=None, after=b"", rate=4000):
    """`samples` fill the upper bytes of each `width`. `sizes` are the whole's and the data's."""
    order, frame = ">" if form == b"RIFX" else "<", width * samples.shape[1]
    octets = (samples.astype(np.int32) << 16).astype(f"{order}i4").view(np.uint8).reshape(-1, 4)
    data = (octets[:, :width] if order == ">" else octets[:, -width:]).tobytes()
    fields = 1, samples.shape[1], rate, rate * frame, frame, 8 * width
    head = b"fmt " + struct.pack(f"{order}IHHIIHH", 16, *fields)
    head += b"auxi" + struct.pack(f"{order}I", 5) + b"data \0"
    body = data + b"\0" * (len(data) % 2) + after
    whole, stated = sizes or (len(head) + len(body) + 12 + 36 * (form == b"RF64"), len(data))
    if form == b"RF64":
        head = b"ds64" + struct.pack("<IQQQI", 28, whole, stated, 0, 0) + head
        whole = stated = 0xFFFFFFFF
    whole, stated = (struct.pack(f"{order}I", size) for size in (whole, stated))
    return form + whole + b"WAVE" + head + b"data" + stated + body


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    channels=st.integers(1, 3),
    width=st.integers(2, 4),
    form=st.sampled_from([b"RIFF", b"RIFX", b"RF64"]),
    sizes=st.sampled_from([None, (0, 0), (50, 0), (2**32 - 1,) * 2, (2**31 + 50, 2**31), (86, 36)]),
    lost=st.integers(0, 40),
)
def test_every_whole_frame_is_read(tmp_path_factory, channels, width, form, sizes, lost):
    samples, path = SAMPLES.reshape(-1)[: 60 * channels].reshape(60, -1), "a.wav"
    whole = wav(samples, width, form, sizes)
    (path := tmp_path_factory.getbasetemp() / path).write_bytes(whole[: len(whole) - lost])
    with collecting_notes() as notes:
        read, rate = read_wav(path)
    frames = (60 * channels * width - lost) // (channels * width)
    np.testing.assert_array_equal(read.reshape(frames, -1) >> 16 * (width > 2), samples[:frames])
    assert (rate, len(notes)) == (4000, bool(lost or sizes))


@pytest.mark.parametrize(
    ("content", "note", "blocks"),
    [
        (wav()[:-1002], "cut short of the 4,000 frames in its header: its 3,749 frames", 3),
        (wav()[:-8000], "cut short of the 4,000 frames in its header: its 2,000 frames", 2),
        (wav(sizes=(0, 0)), "never closed by its recorder: its 4,000 frames", 4),
        (wav(after=TAGS), "", 4),
        (wav(after=TAGS)[:-3], "", 4),
        (wav() + b"TAG" + bytes(125), "", 4),
    ],
    ids=range(6),
)
def test_doppler_and_sonar_take_what_is_there_and_say_so(tmp_path, content, note, blocks):
    (path := tmp_path / "a.wav").write_bytes(content)
    with collecting_notes() as notes:
        run = echobench.import_recording(path, tmp_path / "run.h5", "24 GHz")
    np.testing.assert_array_equal(run.read("iq").ravel(), (SAMPLES @ [1, 1j])[: 1000 * blocks])
    with collecting_notes() as sonar_notes:
        assert len(wav_example(path).signals[0]) in range(1000 * blocks, 4001)
    assert notes == sonar_notes
    assert [note in each for each in notes] == [True] * bool(note)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a PCM.*save it as one"),
        (wav()[:30], "header is cut short"),
        (wav()[:58], "no samples after its header: copy or record it again"),
        (wav().replace(b"\x10\0\0\0\x01\0", b"\x10\0\0\0\x55\0", 1), "MPEG.*save it as one"),
    ],
    ids=range(4),
)
def test_what_holds_no_samples_is_refused(tmp_path, content, cause):
    (path := tmp_path / "a.wav").write_bytes(content)
    with refused(f"a.wav.*{cause}"):
        read_wav(path)


def test_a_software_radios_rate_is_brought_down(tmp_path):
    turns = np.exp(-2j * np.pi * 240 * np.arange(750_000) / 250e3)
    samples = (128 + 100 * np.column_stack([turns.real, turns.imag])).astype(np.uint8)
    wavfile.write(tmp_path / "a.wav", 250_000, samples)
    run = echobench.import_recording(tmp_path / "a.wav", tmp_path / "run.h5", "24 GHz")
    assert echobench.tracks(run.path).objects[0]["speed_m/s"] == pytest.approx(-1.499, abs=0.02)
