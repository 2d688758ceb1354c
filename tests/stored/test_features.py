"""A model is tied to the features that it was trained with, and keeps them when others come."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest

import echobench
from echobench.analysis.recognizer import find_recognizer, method_of
from echobench.classify.dataset import read_arrays
from echobench.classify.features import FIRST_PROBES, Probe
from echobench.classify.modelfile import HEADER
from echobench.process.doppler import gait
from echobench.rigs.doppler.methods import gaits
from echobench.rigs.tof.methods import default as tof
from tests.stored import answers
from tests.stored.kept import ANSWERS

pytestmark = pytest.mark.usefixtures("stored")
FEATURE_FUNCTIONS = {
    "builtin:doppler": "doppler.methods.gaits.gait_features",
    "doppler-iq-default.model": "doppler.methods.gaits.presence_features",
    "doppler-maps-default.model": "doppler.methods.default.map_features",
    "doppler-iq-baseline.model": "doppler.methods.baseline.baseline_spectrogram",
    "sonar-blind-default.model": "sonar.methods.blind.blind_features",
    "sonar-passes-paper.model": "sonar.methods.paper.paper_features",
    "sonar-passes-paper-fsp.model": "sonar.methods.paper.paper_features",
    "sonar-passes-paper-fts.model": "sonar.methods.paper.paper_features",
    "sonar-passes-default.model": "echobench.process.sonar.echoes._shapes",
    "tof-clips-default.model": "tof.methods.default.describe",
    "tof-clips-dct.model": "tof.methods.paper.transforms.transform",
    "imported-default.model": "echobench.process.detect.faces._key_spectra",
    "imported-paper.model": "thz.methods.paper.keypoints.describe_cluster",
    "imported-paper-sift.model": "thz.methods.paper.keypoints.describe_cluster",
}


@pytest.mark.parametrize("model", FEATURE_FUNCTIONS)
def test_a_model_of_format_1_is_refused_if_its_features_change_places(model, monkeypatch):
    name = FEATURE_FUNCTIONS[model]
    name = name if name.startswith("echobench") else f"echobench.rigs.{name}"
    function = resolve_name(name)
    monkeypatch.setattr(name, lambda *given: np.roll(function(*given), 1, axis=-1))
    with pytest.raises(echobench.InputError, match="not computed as they were in its training"):
        echobench.load_model(model)


def test_every_feature_set_of_format_1_is_pinned_and_far_from_its_tolerance():
    probes = {}
    for name in FEATURE_FUNCTIONS:
        model = echobench.load_model(name)
        probes[model.probe.name] = model.probe, method_of(model).feature_set(model.classifier)
    assert probes.keys() == {name.split()[0] for name in read_arrays(FIRST_PROBES)}
    random = np.random.default_rng(0)

    def rounded_otherwise(signal):
        if signal.dtype.kind == "i":
            return signal
        return (signal * random.normal(1, 2e-7, signal.shape)).astype(signal.dtype)

    for probe, feature_set in probes.values():
        jittered = replace(probe, signals=tuple(map(rounded_otherwise, probe.signals)))
        assert jittered.deviation(feature_set) < 0.2, probe.name


def test_a_model_saved_today_carries_its_own_probe(monkeypatch, tmp_path):
    model = echobench.load_model("doppler-iq-default.model")
    replace(model, probe=Probe.of(gaits.GAIT_FEATURES)).save(path := tmp_path / "gaits.model")
    monkeypatch.setattr("echobench.classify.features.FIRST_PROBES", tmp_path / "not needed")
    assert echobench.load_model(path).describe()["features"] == "doppler.gait 1"
    monkeypatch.setattr(gait, "LIMB_EDGES", gait.LIMB_EDGES * 1.05)
    with pytest.raises(echobench.InputError, match=r"doppler.gait \(version 1\)"):
        echobench.load_model(path)


def reversed_features(example):
    return tof.patch_features(example)[:, ::-1]


class SecondVersion(tof.DefaultMethod):
    """As a later release would change the features of a method."""

    earlier = (tof.DefaultMethod(),)

    def feature_set(self, classifier):
        def compute(clip):
            return reversed_features(tof.probe.example(clip))

        return replace(tof.PATCH_FEATURES, version=2, compute=compute)

    def prepare(self, data):
        return data.with_signals([reversed_features(each) for each in tof.examples_in(data)])


def test_old_and_new_models_both_work_after_a_change_of_features(monkeypatch, tmp_path):
    old, new, expected = "tof-clips-default.model", tmp_path / "new.model", ANSWERS["models"]
    clips = read_arrays(Path("tof-clips.npz"))
    unseen = echobench.Dataset.of(clips["signals"], clips["labels"], "another specimen")
    with monkeypatch.context() as later:
        later.setitem(find_recognizer("tof").methods, "default", SecondVersion())
        echobench.train("tof-clips.npz", "tof", new)
        assert echobench.load_model(new).describe()["features"] == "tof.patches 2"
        assert answers.prediction(new, "tof-clips.npz")["labels"] == expected[old]["labels"]
        given = answers.prediction(old, "tof-clips.npz")["probabilities"]
        np.testing.assert_allclose(given, expected[old]["probabilities"], atol=0.01)
        assert echobench.evaluate(old, unseen).to_json()["accuracy"] == 1
    with pytest.raises(echobench.InputError, match=r"needs version 2 of .*: upgrade echobench"):
        echobench.load_model(new)


def test_loading_needs_no_library_that_only_training_or_predicting_does(monkeypatch):
    for library in "torch", "sklearn", "mahotas", "mahotas.features":
        monkeypatch.setitem(sys.modules, library, None)
    for name in FEATURE_FUNCTIONS.keys() - {"imported-paper.model"}:
        assert echobench.load_model(name).probe


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda header: header["classifier"].update(kind="later.net"), "upgrade echobench, or"),
        (lambda header: header.update(probe=[1]), "damaged"),
        (lambda header: header["probe"]["fields"].update(signals=[]), "damaged"),
        (lambda header: header["probe"]["fields"].update(features=1), "damaged"),
    ],
)
def test_a_model_that_cannot_be_used_says_why(change, cause, tmp_path):
    echobench.load_model("tof-clips-dct.model").save(path := tmp_path / "model.npz")
    arrays = read_arrays(path)
    change(header := json.loads(arrays[HEADER].tobytes()))
    np.savez(path, **arrays | {HEADER: np.frombuffer(json.dumps(header).encode(), np.uint8)})
    with pytest.raises(echobench.InputError, match=cause):
        echobench.load_model(path)
