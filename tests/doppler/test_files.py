"""Pickles, the MAFAT sets and submission, and recordings from elsewhere."""

import collections
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import wavfile

from echobench.analysis.pipeline import recognize
from echobench.errors import InputError
from echobench.io.mafat import read_set
from echobench.io.pickles import read_pickled_arrays
from echobench.rigs.doppler.tools import import_recording
from echobench.studies.doppler import submit, write_simulated_sets
from echobench.workflows.learning import predict
from tests.doppler.scenes import BIN_M_S, noise, passing

DATA = {
    "iq": noise(24).reshape(2, 3, 4),
    "fortran": np.asfortranarray(np.arange(6, dtype=">i2").reshape(2, 3)),
    "strided": np.arange(24.0).reshape(2, 3, 4).transpose(1, 0, 2),
    "names": np.array(["human", "größer"]),
    "objects": np.array(["a", "bc"], object),
    "rows": [np.ones(3, np.uint8), np.zeros(3, np.uint8)],
    "scalars": [np.int64(3), np.int64(4)],
    "plain": [[1, 2.5], [True, 2**40]],
    "complex": 1 + 2j,
    "nothing": np.empty((0, 3)),
}


def load(folder, content):
    (path := folder / "data.pkl").write_bytes(content)
    return read_pickled_arrays(path)


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("table", [dict, collections.OrderedDict])
def test_data_comes_out_as_pickle_itself_gives_it(tmp_path, protocol, table):
    arrays = load(tmp_path, pickle.dumps(table(DATA), protocol))
    assert list(arrays) == list(DATA)
    for name, values in DATA.items():
        np.testing.assert_array_equal(arrays[name], values)


def test_names_of_numpy_1_are_read(tmp_path):
    content = pickle.dumps({"iq": DATA["iq"]}, 3).replace(b"numpy._core", b"numpy.core")
    np.testing.assert_array_equal(load(tmp_path, content)["iq"], DATA["iq"])


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("protocol", range(6))
def test_a_pickle_with_code_is_refused_and_does_not_run(tmp_path, protocol):
    touch = Touch(marker := tmp_path / "ran")
    for content in touch, {"iq": DATA["iq"], "x": [touch]}, {"x": np.array([touch], object)}:
        with pytest.raises(InputError, match="more than data"):
            load(tmp_path, pickle.dumps(content, protocol))
    assert not marker.exists()
    pickle.loads(pickle.dumps(touch, protocol))
    assert marker.exists()


def test_pickles_that_are_not_flat_data_are_refused(tmp_path):
    loop, wide = [], [[np.zeros(10_000)] * 1000] * 1000
    loop.append(loop)
    records = np.zeros(2, [("a", "O")])
    for value in loop, wide, records, np.dtype, {1, 2}, {"a": 1}, [[1], [1, 2]]:
        with pytest.raises(InputError):
            load(tmp_path, pickle.dumps({"x": value}))


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.integers(0, 10**6), st.integers(0, 255), st.sampled_from([2, 4, 5]))
def test_a_damaged_pickle_gives_arrays_or_a_message(tmp_path_factory, place, byte, protocol):
    content = bytearray(pickle.dumps(DATA, protocol))
    content[place % len(content)] = byte
    try:
        arrays = load(tmp_path_factory.getbasetemp(), content)
    except InputError:
        return
    assert not any(array.dtype.hasobject for array in arrays.values())


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    write_simulated_sets(folder := tmp_path_factory.mktemp("sets"), seed=3, scale=0.02)
    return folder


def test_the_sets_are_in_the_challenges_format(sets):
    assert len(list(sets.glob("*.pkl"))) == 5
    table = pickle.loads((sets / "training.pkl").read_bytes())
    assert table["iq_sweep_burst"].shape[1:] == (128, 32)
    assert (table["doppler_burst"].dtype, table["doppler_burst"].shape[1]) == (np.uint8, 32)
    assert (sets / "test.csv").read_text().startswith("segment_id,snr_type\n")
    data = read_set(sets / "training.csv")
    np.testing.assert_array_equal(data.signals, table["iq_sweep_burst"])
    assert (data.classes, data.origin) == (("animal", "human"), "simulated")
    with pytest.raises(InputError, match="exists already"):
        write_simulated_sets(sets)


def test_rows_are_matched_by_segment_however_the_csv_was_saved(sets, tmp_path):
    (tmp_path / "set.pkl").write_bytes((sets / "training.pkl").read_bytes())
    header, *rows = (sets / "training.csv").read_text().upper().replace(",", ";").splitlines()
    (listed := tmp_path / "set.csv").write_text("\n".join(["My set", header, "", *rows[::-1]]))
    clean, resaved = read_set(sets / "training.pkl"), read_set(listed)
    assert (resaved.labels == clean.labels).all()
    assert (resaved.groups == clean.groups).all()
    for lines, cause in (
        (rows[1:], "no row for segment"),
        (rows + rows[:1], "listed twice"),
        ([rows[0] + "S", *rows[1:]], "line 2.*is not human or animal"),
    ):
        listed.write_text("\n".join([header, *lines]))
        with pytest.raises(InputError, match=cause):
            read_set(listed)


def test_a_submission_gives_people_the_high_numbers(sets, tmp_path):
    submit("builtin:doppler", sets / "test.pkl", out := tmp_path / "submission.zip")
    with zipfile.ZipFile(out) as archive:
        header, *rows = archive.read("submission.csv").decode().splitlines()
    ids, chances = np.loadtxt(rows, delimiter=",").T
    answers = read_set(sets / "answers" / "test.pkl")
    assert header == "segment_id,prediction"
    assert (ids == answers.extras["segment_id"]).all()
    assert np.mean((chances > 0.5) == (answers.labels == "human")) > 0.75


def test_a_sound_cards_recording_of_another_band_is_understood(tmp_path):
    walker = {"speed": 1.5, "heading": np.pi, "unsteadiness": 0, "snr": 25.0}
    iq = passing(6, 44100, site=0, carrier=24.125e9, **walker)
    samples = np.column_stack([iq.real, iq.imag]) * 5e4
    wavfile.write(wav := tmp_path / "walk.wav", 44100, samples.astype(np.int16))
    run = import_recording(wav, tmp_path / "walk.h5", "24.125 GHz")
    (track,) = recognize(run, "builtin:doppler").objects
    assert track["label"] == "human"
    assert track["speed_m/s"] == pytest.approx(-1.5, abs=BIN_M_S)
    assert predict("builtin:doppler", run).labels.tolist() == ["human"] * 2


def test_plants_in_the_wind_leave_no_track(tmp_path):
    np.savez(windy := tmp_path / "windy.npz", iq=passing(30, site=203), sample_rate_hz=2000)
    run = import_recording(windy, tmp_path / "windy.h5", "10.525 GHz")
    assert recognize(run, "builtin:doppler").objects == recognize(run).objects == []


def test_recordings_that_cannot_be_read_say_why(tmp_path):
    wavfile.write(four := tmp_path / "four.wav", 2000, np.zeros((4000, 4), np.int16))
    (text := tmp_path / "text.wav").write_text("not a sound")
    np.savez(two := tmp_path / "two.npz", a=noise(), b=noise(seed=1))
    out = tmp_path / "run.h5"
    for source, options, cause in (
        (four, {}, "4 channels: save only"),
        (text, {}, "not a PCM"),
        (two, {}, "--key"),
        (two, {"key": "b"}, "--sample-rate"),
    ):
        with pytest.raises(InputError, match=cause):
            import_recording(source, out, "10 GHz", **options)
    run = import_recording(two, out, "10 GHz", key="b", sample_rate="2 kHz")
    np.testing.assert_allclose(run.read("iq").ravel(), noise(seed=1)[:4000], rtol=1e-6)
    with pytest.raises(InputError, match="exists already"):
        import_recording(two, out, "10 GHz", key="a", sample_rate="2 kHz")
