"""The default classifier: it goes by an object's true size and the picture of its face."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from echobench.classify.classifiers import Classifier, Method
from echobench.classify.confidence import Prediction, fit_temperature
from echobench.classify.dataset import Dataset
from echobench.classify.estimators import Estimator, Matrix, fit_frozen, softmax
from echobench.classify.splits import grouped_folds
from echobench.process.detect.outline import Detection

Image = NDArray[np.float32]
ROWS, COLUMNS = 96, 48
SCALING, STRETCH = 0.05, 0.03
LEAST_VARIANTS, VARIANTS_PER_CLASS = 15, 450
STRANGE = 0.55
# How far the logarithm of a side, with the blur added, may be from that of a taught example.
SIZE_TOLERANCE, BLUR_MM = 0.2, 8.0
# What a wrong size takes off the logarithm of a class's odds.
MISFIT = 2.0


@dataclass(frozen=True, eq=False)
class Face:
    """Its long side comes first in everything. `picture` is 0 at the noise and about 1 on it."""

    picture: Image
    relief_mm: Image
    seen: Image
    sides_mm: NDArray[np.float64]
    cut: NDArray[np.float64]
    thickness_mm: float

    @classmethod
    def of(cls, found: Detection) -> "Face":
        assert found.picture is not None
        assert found.relief_m is not None
        seen = ~np.isnan(found.picture)
        excess = np.sqrt(np.nan_to_num(found.picture, nan=1.0).clip(1)) - 1
        picture = excess / max(np.quantile(excess[seen], 0.75) if seen.any() else 0, 0.1)
        sides, thickness = np.maximum(1e3 * found.size_m[1:], 1), 1e3 * found.thickness_m
        return cls(
            picture.astype(np.float32), 1e3 * found.relief_m, seen.astype(np.float32), sides,
            np.array(found.cut), thickness,
        ).lengthwise()  # fmt: skip

    def mapped(self, change: Any, **fields: Any) -> "Face":
        images = {name: change(getattr(self, name)) for name in ("picture", "relief_mm", "seen")}
        return replace(self, **images, **fields)

    def lengthwise(self) -> "Face":
        if self.sides_mm[0] >= self.sides_mm[1]:
            return self
        return self.mapped(np.transpose, sides_mm=self.sides_mm[::-1], cut=self.cut[::-1])


def features_of(face: Face, upside_down: bool = False) -> NDArray[np.float32]:
    """The same for all four ways up, since a face's orientation says nothing of its kind."""
    picture, relief, seen = (
        cv2.resize(np.ascontiguousarray(each), (COLUMNS, ROWS), interpolation=cv2.INTER_AREA)
        for each in (face.picture, face.relief_mm, face.seen)
    )
    picture = np.where(seen > 0.5, picture.clip(0, 2), 0.8).astype(np.float32)
    smooth = cv2.GaussianBlur(picture, (0, 0), 1.8)
    relief = np.asarray((relief - np.median(relief)) * seen * smooth.clip(0, 1), np.float32)
    # The end with the darkest band, which is a screen or a grip, goes on top.
    first, last, *_ = _window(smooth)
    if (first + last > ROWS) != upside_down:
        picture, smooth, relief = picture[::-1], smooth[::-1], relief[::-1]
    length, width = np.log(face.sides_mm)
    sizes = [length, width, length - width, *face.cut, np.log(max(face.thickness_mm, 10))]
    rims = smooth[:, 1:5], smooth[:, -5:-1], smooth[1:6].T, smooth[-6:-1].T
    parts = [
        sizes,
        np.quantile(smooth, [0.03, 0.1, 0.25, 0.5, 0.97]),
        np.sort([np.quantile(rim.max(axis=1)[4:-4], 0.15) for rim in rims]),
        [np.abs(smooth - smooth[:, ::-1]).mean(), np.abs(smooth - smooth[::-1]).mean()],
        _blocks(picture),
        _blocks(relief)[::3],
        *(_window(each) for each in (smooth, 1 - np.abs(cv2.blur(relief, (5, 5))))),
        *(_rhythms(each) for each in (picture, relief)),
    ]
    return np.concatenate(parts).astype(np.float32)


def _blocks(image: Image) -> Matrix:
    """Twelve bands along the length, each at the middle, the flanks and the rims."""
    means = image.reshape(12, 8, 8, 6).mean(axis=(1, 3))
    folded = (means[:, :4] + means[:, :3:-1]) / 2
    return np.column_stack([folded[:, 2:].mean(axis=1), folded[:, 1], folded[:, 0]]).ravel()


def _window(smooth: NDArray[Any]) -> list[float]:
    """The band, such as a screen, that is most unlike the rest: where, how long and how dark."""
    profile = smooth[:, 12:-12].mean(axis=1)
    sums, count = np.append(0, (profile - profile.mean()).cumsum()), len(profile)
    lengths = np.maximum(np.arange(count + 1) - np.arange(count + 1)[:, None], 0)
    contrast = (
        (sums[:, None] - sums) * (lengths > 0) / np.sqrt((lengths + 2) * (count - lengths + 2))
    )
    first, last = divmod(int(contrast.argmax()), count + 1)
    band = smooth[first : max(last, first + 1)]
    inside, rim = band[:, 12:-12].mean(), max(band[:, :8].mean(), band[:, -8:].mean())
    return [first, last, last - first, contrast.max(), inside, rim - inside]


def _rhythms(image: Image) -> Matrix:
    """Spectra across and along the lower part, where rows and columns of keys show."""
    lower = image[44:-4]
    across = lower.reshape(2, -1, COLUMNS).mean(axis=1)
    across = np.fft.rfft(across - across.mean(axis=1, keepdims=True), 2 * COLUMNS)[:, 4:19]
    centred = across * np.exp(1j * np.pi * np.arange(4, 19) * (COLUMNS - 1) / (2 * COLUMNS))
    along = lower[:, 6:-6].mean(axis=1)
    along = np.abs(np.fft.rfft((along - along.mean()) * np.hanning(len(along))))[2:12]
    rest = lower - lower.mean(axis=0) - lower.mean(axis=1, keepdims=True)
    return np.concatenate([centred.real.mean(axis=0), along, [rest.std()]])


def variant(face: Face, rng: np.random.Generator, spread: float) -> Face:
    """The same thing in another scan: cropped, blurred, noisier, and lit otherwise."""
    if rng.random() < 0.25 and not face.cut.any():
        axis, kept = rng.integers(2), rng.uniform(0.65, 0.95)
        count = max(2, round(kept * face.picture.shape[axis]))
        part = np.arange(count) + rng.integers(2) * (face.picture.shape[axis] - count)
        chosen = np.eye(2)[axis]
        face = face.mapped(
            lambda image: image.take(part, axis), sides_mm=face.sides_mm * kept**chosen, cut=chosen
        )
    shape = face.picture.shape
    light = cv2.resize(rng.normal(0, 0.12 * spread, (4, 3)), shape[::-1])
    speckle = cv2.GaussianBlur(rng.normal(0, rng.uniform(0, 0.4), shape), (0, 0), 0.9)
    picture = cv2.GaussianBlur(np.ascontiguousarray(face.picture), (0, 0), rng.uniform(0.1, 1.2))
    picture = picture.clip(0) ** np.exp(rng.normal(0, 0.2 * spread)) * np.exp(light) + speckle
    sides = face.sides_mm * np.exp(rng.normal(0, SCALING) + rng.normal(0, STRETCH, 2))
    sides += rng.normal(0, 0.7 * spread, 2)
    return replace(face, picture=picture.astype(np.float32), sides_mm=sides.clip(1)).lengthwise()


def stranger(face: Face, rng: np.random.Generator) -> Face:
    """Something else of about its size: blotches, strokes, patches or a ragged outline."""
    rows, columns = shape = face.picture.shape

    def blotches(cells: Any, smooth: bool = True) -> Any:
        way = cv2.INTER_CUBIC if smooth else cv2.INTER_NEAREST
        return cv2.resize(rng.standard_normal(cells), shape[::-1], interpolation=way)

    match rng.integers(5):
        case 0:
            picture = 0.8 + rng.uniform(0.2, 0.5) * blotches(rng.integers((1, 4), 12))
        case 1:
            picture = np.zeros(shape)
            path = (rng.random((rng.integers(3, 7), 2)) * (columns, rows)).astype(np.int32)
            cv2.polylines(
                picture, [path], False, 1.0, max(1, round(columns * rng.uniform(0.1, 0.3)))
            )
            picture = np.maximum(picture, picture[:, ::-1] * rng.integers(2))
        case 2:
            widths = rng.permutation([1, 0.35, 0.45, *rng.uniform(0.2, 1, 2)])
            widths = np.interp(np.linspace(0, 4, rows), range(5), widths)
            picture = 1.0 * (np.abs(np.linspace(-1, 1, columns)) <= widths[:, None])
        case _:
            raised = blotches(rng.integers(6, 18, 2), smooth=False) > rng.uniform(0.6, 1.4)
            picture = np.where(raised, rng.uniform(1.1, 2), rng.uniform(0.4, 0.9))
    grain = cv2.GaussianBlur(rng.normal(0, rng.uniform(0.2, 0.7), shape), (0, 0), 1.0)
    picture = (cv2.GaussianBlur(picture, (0, 0), 1.0) * (1 + grain)).clip(0) + rng.uniform(0, 0.15)
    relief = rng.uniform(0, 0.6) * blotches(rng.integers(4, 14, 2)) + rng.uniform(0, 2) * grain
    picture, relief = np.array([picture / np.quantile(picture, 0.75), relief], np.float32)
    sides = face.sides_mm * np.exp(rng.normal(0, 0.12, 2))
    return replace(face, picture=picture, relief_mm=relief, sides_mm=sides).lengthwise()


@dataclass(frozen=True, eq=False)
class FaceClassifier(Classifier, kind="thz.faces"):
    """A face is unknown if it looks like a stranger, or has no size that its class was seen in."""

    classes: tuple[str, ...]
    estimator: Estimator
    """It scores the classes, and last of all "something else"."""
    temperature: float
    sides_mm: tuple[Matrix, ...]
    """Of each class's examples."""

    def features(self, data: Dataset) -> Matrix:
        return np.array([features_of(face) for face in data.signals])

    def predict(self, data: Dataset) -> Prediction:
        scores = self.estimator(self.features(data))
        sized = np.array([[_fits(face, each) for each in self.sides_mm] for face in data.signals])
        probabilities = softmax(scores[:, :-1] / self.temperature - MISFIT * ~sized)
        best = probabilities.argmax(axis=1)
        # A class of one or two examples gets the benefit of the doubt.
        limits = STRANGE + (0.97 - STRANGE) / np.array([len(each) for each in self.sides_mm])
        known = (softmax(scores)[:, -1] < limits[best]) & sized[np.arange(len(data)), best]
        return Prediction(self.classes, probabilities, known)


def _fits(face: Face, taught_mm: Matrix) -> bool:
    excess = np.log((face.sides_mm + BLUR_MM) / (taught_mm + BLUR_MM))
    # What is cut off may be of any length, though more than half is unlikely.
    excess = np.where((face.cut > 0.1) & (excess < 0), excess / 3, excess)
    return bool(np.abs(excess).max(axis=1).min() <= SIZE_TOLERANCE * (1 + len(taught_mm) ** -0.5))


class Appearance(Method):
    """Signals are Detections. Made-up variants and strangers let one scan of a kind suffice."""

    def prepare(self, data: Dataset) -> Dataset:
        return data.with_signals([Face.of(found) for found in data.signals])

    def fit(self, data: Dataset) -> FaceClassifier:
        classes = data.classes
        truth = np.searchsorted(classes, data.labels)
        source, targets, features = map(np.array, zip(*_augmented(data, truth), strict=True))
        plain = np.array([features_of(face) for face in data.signals])

        def fitted(rows: NDArray[np.intp]) -> Estimator:
            chosen = np.isin(source, rows)
            return _fit(features[chosen], targets[chosen])

        held_out = [
            (fitted(train)(plain[test])[:, :-1], truth[test])
            for train, test in grouped_folds(data.labels, data.groups, 3)
            if len(np.unique(truth[train])) == len(classes) > 1
        ]
        temperature = 1.0
        if held_out:
            temperature = fit_temperature(*map(np.concatenate, zip(*held_out, strict=True)))
        sides = np.array([face.sides_mm for face in data.signals])
        by_class = tuple(sides[truth == number] for number in range(len(classes)))
        return FaceClassifier(classes, fitted(np.arange(len(data))), temperature, by_class)


def _augmented(data: Dataset, truth: NDArray[np.intp]) -> Iterator[tuple[int, int, Matrix]]:
    """The row that each made-up example comes from, its class, and its features."""
    rng, counts = np.random.default_rng(0), np.bincount(truth)
    for row, (face, number) in enumerate(zip(data.signals, truth.tolist(), strict=True)):
        # What a few scans cannot show of a kind's variety has to be assumed.
        spread = 1 + 1.5 / np.sqrt(counts[number])
        upset = 0.1 + 0.4 / counts[number]
        yield row, number, features_of(face)
        for turn in range(max(LEAST_VARIANTS, VARIANTS_PER_CLASS // counts[number])):
            yield row, number, features_of(variant(face, rng, spread), rng.random() < upset)
            if turn % 2:
                yield row, len(counts), features_of(variant(stranger(face, rng), rng, 1))


def _fit(features: Matrix, targets: NDArray[np.intp]) -> Estimator:
    from sklearn.ensemble import ExtraTreesClassifier, VotingClassifier
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    forest = ExtraTreesClassifier(80, max_features=0.3, min_samples_leaf=4, random_state=0)
    network = MLPClassifier(96, alpha=0.1, max_iter=40, learning_rate_init=3e-3, random_state=0)
    members = [("forest", forest), ("network", make_pipeline(StandardScaler(), network))]
    return fit_frozen(VotingClassifier(members, voting="soft"), features, targets)
