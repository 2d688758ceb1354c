"""The paper's features: a pixel's distance fluctuations and intensities, joined and transformed."""

from itertools import combinations

import numpy as np
from scipy import fft, signal

from echobench.process.tof.lens import Raster

COEFFICIENTS = 32
"""How many of each transform are kept, unless another number is asked for."""


def pixel_vectors(clip: Raster) -> Raster:
    """(pixel, 2 frames): s_k = d_k - mean(d) in mm, then i_k. A missing reading counts as 0."""
    distance, intensity = clip.reshape(len(clip), -1, 2).T
    count = np.maximum(np.isfinite(distance).sum(axis=1, keepdims=True), 1)
    fluctuation = 1000 * (distance - np.nansum(distance, axis=1, keepdims=True) / count)
    return np.nan_to_num(np.hstack([fluctuation, intensity], dtype=np.float32))


def karhunen_loeve_basis(vectors: Raster, count: int) -> Raster:
    """(2 frames, count): the eigenvectors of the covariance, the strongest first."""
    basis = np.linalg.eigh(np.cov(vectors, rowvar=False))[1][:, ::-1]
    return np.ascontiguousarray(basis[:, :count], np.float32)


def fourier(vectors: Raster, count: int) -> Raster:
    return np.asarray(np.abs(fft.rfft(vectors)[:, :count]))


def hilbert(vectors: Raster, count: int) -> Raster:
    """The envelope of the analytic signal, at evenly spread moments."""
    moments = np.linspace(0, vectors.shape[1], count, endpoint=False)
    return np.asarray(np.abs(signal.hilbert(vectors)[:, moments.astype(int)]))


def cosine(vectors: Raster, count: int) -> Raster:
    return np.asarray(fft.dct(vectors, norm="ortho")[:, :count])


def chirp_z(vectors: Raster, count: int) -> Raster:
    """On an arc that spirals in from the unit circle, in steps half as wide as the FFT's."""
    length = vectors.shape[1]
    step = np.exp((1 / count - 1j * np.pi) / length)
    return np.asarray(np.abs(signal.czt(vectors, count, step)), np.float32)


_FIXED = {"fourier": fourier, "hilbert": hilbert, "dct": cosine, "chirp": chirp_z}
TRANSFORMS = (*_FIXED, "kl")
FEATURE_SETS = (*TRANSFORMS, *map("+".join, combinations(TRANSFORMS, 2)))


def transform(name: str, vectors: Raster, basis: Raster) -> Raster:
    """(pixel, coefficient), with as many coefficients as the Karhunen-Loeve `basis`."""
    return vectors @ basis if name == "kl" else _FIXED[name](vectors, basis.shape[1])
