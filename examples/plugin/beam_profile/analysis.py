"""Finds the beam and describes it. Training, model files and `unknown` come with echobench."""

from types import MappingProxyType

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from echobench import Dataset, Detection, InputError, Result, Run
from echobench.analysis.plots import picture
from echobench.analysis.recognizer import Follower, Recognizer
from echobench.classify.classifiers import Classifier, Method, fit_features
from echobench.model import Model

FLOOR = 0.01
"""Readings under this share of the peak are left out: far away, noise would widen the beam."""


def read_profile(run: Run, points: np.ndarray) -> np.ndarray:
    """(point, 3): y and z in metres, and the detector's volts."""
    return np.column_stack([run.read("positions_m", points)[:, 1:], run.read("detector_v", points)])


def power_shares(profile: np.ndarray) -> np.ndarray:
    volts = profile[:, 2]
    lit = volts > FLOOR * volts.max(initial=0)
    if lit.sum() < 3:
        raise InputError("the beam lights fewer than three points")
    return volts * lit / volts[lit].sum()


def locate(profile: np.ndarray) -> dict[str, float]:
    """The centroid, and the diameter by second moments. A Gaussian beam's is twice its waist."""
    shares, places = power_shares(profile), profile[:, :2]
    centre = shares @ places
    mean_square = shares @ ((places - centre) ** 2).sum(axis=1)
    return {"y_m": centre[0], "z_m": centre[1], "diameter_m": np.sqrt(8 * mean_square)}


def describe(profile: np.ndarray) -> list[float]:
    """Two numbers that stay the same when the beam is moved, turned, widened or dimmed."""
    shares, places = power_shares(profile), profile[:, :2]
    offsets = (places - shares @ places) @ [1, 1j]
    mean_square = shares @ np.abs(offsets) ** 2
    peakedness = shares @ np.abs(offsets) ** 4 / mean_square**2
    elongation = abs(shares @ offsets**2) / mean_square
    return [peakedness, elongation]


class ByMoments(Method):
    def prepare(self, data: Dataset) -> Dataset:
        return data.with_signals(np.array([describe(profile) for profile in data.signals]))

    def fit(self, data: Dataset) -> Classifier:
        def estimator():
            return make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))

        return fit_features(estimator, data)


class BeamFollower(Follower):
    def __init__(self, run: Run, model) -> None:
        self.run, self.model, self.profile = run, model, np.empty((0, 3))

    def add(self, points: np.ndarray) -> None:
        self.profile = np.vstack([self.profile, read_profile(self.run, points)])

    def result(self) -> Result:
        found = Detection(locate(self.profile))
        if self.model:
            example = ByMoments().prepare(Dataset.of([self.profile]))
            found = Detection.predicted(found.place, self.model.classifier.predict(example))
        return Result([found], {"profile": self.profile})


class BeamRecognizer(Recognizer):
    methods = MappingProxyType({"default": ByMoments()})
    place = MappingProxyType({"y_m": 1e-3, "z_m": 1e-3})

    def examples(self, run, method, marks, settings) -> Dataset:
        """A run is one example. Without a mark from `echobench label`, it has its plan's label."""
        profile = read_profile(run, run.intact())
        mark = self.mark_of(locate(profile), marks)
        return Dataset.of([profile], mark.label, mark.specimen) if mark else Dataset.of([profile])

    def follow(self, run, method, model, settings) -> Follower:
        Model.parse(dict(settings), "the settings")  # This analysis has none, so any is refused.
        return BeamFollower(run, model)

    def draw(self, result: Result, png) -> None:
        y, z, volts = result.arrays["profile"].T
        with picture(result, png, inches=(6, 5)) as figure:
            axes = figure.add_subplot(xlabel="y (mm)", ylabel="z (mm)", aspect="equal")
            axes.set_title(result.objects[0].name("beam"))
            figure.colorbar(axes.scatter(1e3 * y, 1e3 * z, c=volts), label="V")


RECOGNIZER = BeamRecognizer()
