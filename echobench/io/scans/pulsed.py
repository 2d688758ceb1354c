"""A scan that was recorded in time, as pulsed THz, radar and ultrasound scanners do."""

from collections.abc import Callable

import numpy as np

from echobench.errors import InputError
from echobench.io.scans.settings import TIME, ImportSettings
from echobench.io.scans.source import Blocks, Places, Source, require_finite
from echobench.process.numerics import Floats, slices
from echobench.process.pulses import PulseTransform, pulse_band
from echobench.process.sar.sampling import SPEED_OF_LIGHT
from echobench.units import FREQUENCY

MIN_SAMPLES = 8
BLOCK_SAMPLES = 1_000_000
# Above this, a pulse is not sound.
_SURELY_LIGHT_HZ = 1e9
# Above this, a pulse is sampled by a laser.
_OPTICAL_HZ = 1e11


def from_pulses(
    times_s: Floats,
    places: Places,
    read: Callable[[], Blocks],
    settings: ImportSettings,
    notes: list[str],
) -> Source:
    """Each call of `read` gives all points anew, with their real (point, sample) records."""
    order = _in_time_order(times_s)
    delays = times_s[order] - (settings.time_zero or 0.0)
    if delays[-1] <= 0:
        last = TIME.format(times_s.max(), 6)
        raise InputError(
            f"the record ends at {last}, before time zero: give an earlier --time-zero"
        )
    transform = PulseTransform.of(delays)

    def sweeps(band: slice) -> Blocks:
        for points, records in read():
            if np.iscomplexobj(records) and records.imag.any():
                raise InputError(
                    "the samples are complex, and a record in time is real: "
                    "save the real signal, or give --frequencies if they are sweeps"
                )
            require_finite(points, records, places)
            for part in slices(len(points), BLOCK_SAMPLES // len(order)):
                yield points[part], transform.sweeps(records[part].real[:, order], band)

    power = np.zeros(len(transform.frequencies_hz))
    total = np.zeros(len(power), complex)
    for _, block in sweeps(slice(None)):
        total += block.sum(axis=0)
        power += np.square(np.abs(block), dtype=float).sum(axis=0)
    mean_sweep = (total / len(places.positions_m)).astype(np.complex64)
    power /= len(places.positions_m)
    if not power[1:].any():
        raise InputError("every record is constant, so nothing was measured: choose other --data")
    band = (
        _stated_band(transform.frequencies_hz, settings.band)
        if settings.band
        else pulse_band(power)
    )
    frequencies = transform.frequencies_hz[band]
    if not settings.speed and not _may_be_light(frequencies[-1], places):
        raise InputError(
            f"the pulse ends at {FREQUENCY.format(frequencies[-1], 3)}, as sound would: give "
            "--speed, such as 1480m/s in water or 5900m/s in steel, or 0.1m/ns for radar in soil"
        )
    zero = settings.time_zero or 0.0
    first, last = (TIME.format(time, 6) for time in times_s[order[[0, -1]]])
    which = "stated band" if settings.band else "band of the pulse (--band chooses another)"
    told = [
        f"{len(delays):,} samples from {first} to {last} are transformed, over the {which}",
        f"range counts from {TIME.format(zero, 6)} (--time-zero chooses another time)",
    ]
    burst_end = len(frequencies) > 1 and transform.burst_end(mean_sweep[band], power[band], band)
    if burst_end and not settings.range:
        until = TIME.format(burst_end + zero, 3)
        told.append(f"the transmitted pulse lasts until {until}, and is left out of the range")
    # A digitiser starts with its pulse, but an optical delay line counts from anywhere.
    zero_is_known = settings.time_zero is not None or burst_end or frequencies[-1] < _OPTICAL_HZ
    if not (zero_is_known or settings.range):
        told.append("with no --time-zero, the range is found from where the echoes focus")
    echoes = (burst_end or max(delays[0], 0.0), delays[-1]) if zero_is_known else None
    return Source(frequencies, places, sweeps(band), notes + told, pulsed=True, delays_s=echoes)


def _in_time_order(times_s: Floats) -> np.ndarray:
    order = np.argsort(times_s)
    if len(order) < MIN_SAMPLES:
        raise InputError(
            f"the time axis has {len(order)} samples, and a pulse needs {MIN_SAMPLES}: "
            "check --axes, or give --frequencies if the scan is not in time"
        )
    steps = np.diff(times_s[order])
    if (odd := (steps <= 0) | (steps > 2.5 * np.median(steps))).any():
        before, after = (TIME.format(t, 6) for t in times_s[order][odd.argmax() :][:2])
        raise InputError(
            f"the times go from {before} to {after} in one step, unlike the rest: "
            "save them with all their digits, or give --times FIRST:LAST if they are really even"
        )
    return order


def _stated_band(frequencies_hz: Floats, band: str) -> slice:
    ends = [FREQUENCY.parse(end) for end in band.split(":")]
    step, highest = (FREQUENCY.format(frequencies_hz[i], 4) for i in (1, -1))
    inside = np.flatnonzero((frequencies_hz >= max(ends[0], 1)) & (frequencies_hz <= ends[-1]))
    if len(ends) != 2 or len(inside) < 2 or ends[1] > frequencies_hz[-1] * (1 + 1e-9):
        raise InputError(
            f"the samples hold frequencies up to {highest} in steps of {step}, unlike {band}: "
            "give --band LOW:HIGH within them"
        )
    return slice(int(inside[0]), int(inside[-1]) + 1)


def _may_be_light(highest_hz: float, places: Places) -> bool:
    """Nobody scans an aperture that is smaller than the shortest wavelength."""
    aperture = np.ptp(places.positions_m, axis=0).max()
    return bool(highest_hz > _SURELY_LIGHT_HZ or aperture > SPEED_OF_LIGHT / highest_hz)
