"""A slab's material from what passes through it, beside what passes with nothing there.

With the complex index n, r = (n - 1) / (n + 1), the thickness d and p = exp(-j pi k n d),

    sample / through = (1 - r^2) p / (1 - r^2 p^2) exp(j pi k d)

for a plane wave. k is 2 f / c. A beam that spreads seems to come from d (1 - 1 / n) nearer.
"""

import math

import numpy as np
from scipy import signal

from echobench.errors import InputError
from echobench.process.dielectric.result import HIGHEST_INDEX, Dielectric, Spectrum, fit
from echobench.process.numerics import Floats
from echobench.units import LENGTH

# Another index is ruled out if it leaves this many times as much unexplained,
WORSE_FIT = 4
# and if it does so beyond the smooth errors of phase that any set-up has, in radians.
LEAST_ERROR = 0.01


def from_transmission(
    sample: Spectrum, through: Spectrum, k: Floats, thickness_m: float, distance_m: float
) -> Dielectric:
    """The sweeps (F,) are taken with and without the slab, by antennas `distance_m` apart."""
    weights = np.abs(through) / np.linalg.norm(through)
    measured = sample * np.exp(-1j * np.angle(through)) / np.linalg.norm(through)
    middle = float(k.min() + k.max()) / 2

    def passed(index: float, loss_tangent: float) -> Spectrum:
        n = index * np.sqrt(1 - 1j * loss_tangent)
        r, p = (n - 1) / (n + 1), np.exp(-1j * np.pi * k * n * thickness_m)
        first, second = (distance_m + thickness_m * (trips / index - 1) for trips in (1, 3))
        slab = (1 - r**2) * p / (1 - r**2 * p**2 * first / second) * distance_m / first
        return np.asarray(weights * slab * np.exp(1j * np.pi * k * thickness_m))

    def fitted(index: float) -> tuple[float, Floats, Floats]:
        nepers = math.log(np.linalg.norm(passed(index, 0)) / np.linalg.norm(measured))
        start = [index, max(nepers, 0) / (np.pi / 2 * middle * index * thickness_m)]
        best, covariance = fit(lambda unknowns: measured - passed(*unknowns), start, free=4)
        # A slab passes the same with its index negated, and a poor start may end there.
        best[0] = abs(best[0])
        return float(np.linalg.norm(measured - passed(*best))), best, covariance

    # The phase gives the index only to within whole turns. The band must tell which.
    turn = 2 / (middle * thickness_m)
    indices = np.arange(1, HIGHEST_INDEX, min(turn / 12, 0.02))
    models = (passed(index, 0) for index in indices)
    likeness = np.array([np.vdot(each, measured).real / np.linalg.norm(each) for each in models])
    peaks = signal.find_peaks(np.pad(likeness, 1, constant_values=-np.inf))[0] - 1
    likely = sorted(peaks, key=lambda peak: -likeness[peak])[:4]
    fits = sorted((fitted(float(indices[peak])) for peak in likely), key=lambda each: each[0])
    misfit, (index, loss), covariance = fits[0]
    bound = WORSE_FIT**0.5 * math.hypot(misfit, LEAST_ERROR * float(np.linalg.norm(measured)))
    rivals = [each[1][0] for each in fits if each[0] < bound and abs(each[1][0] - index) > turn / 4]
    if misfit > np.linalg.norm(measured) / 2 or index < 0.98:
        raise InputError(
            "what comes through does not fit a slab of that thickness: check that the sample is "
            "in the beam of the scan and not of the reference, that it is not opaque, and the sign"
        )
    if rivals:
        raise InputError(
            f"this band cannot tell a permittivity of {index**2:.3g} from {rivals[0] ** 2:.3g}, "
            "whose phase differs by whole turns: sweep a wider band, or measure the reference anew"
        )

    # A drift of phase between the two runs passes for index. The slope over the band shows it.
    (_, _, drift), _ = fit(
        lambda unknowns: measured - passed(*unknowns[:2]) * np.exp(1j * unknowns[2]),
        [index, loss, 0.0],
        free=4,
    )
    index_error, loss_error = np.sqrt(np.diag(covariance))
    index_error = math.hypot(index_error, math.hypot(drift, LEAST_ERROR) * turn / (2 * np.pi))
    # A real horn spreads less than the point source that is allowed for.
    spreading = thickness_m * (1 - 1 / index) / distance_m
    per_tangent = np.pi / 2 * middle * index * thickness_m
    loss_error = math.hypot(loss_error, math.hypot(spreading / 2, LEAST_ERROR) / per_tangent)
    found = f"From transmission, between antennas {LENGTH.format(distance_m, 3)} apart."
    permittivity, error = float(index**2), float(2 * index * index_error)
    return Dielectric(permittivity, error, float(loss), loss_error, (found,)).if_sure()
