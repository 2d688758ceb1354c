"""One scan made of several. Their sweeps stay where they are, and are read in blocks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, combinations

import numpy as np

from echobench.errors import InputError
from echobench.process.alignment import LONGEST_DRIFT_S, Offset
from echobench.process.coherence import LARGEST_CHANGE
from echobench.process.joining.cells import Cells, cells_of, density_weights
from echobench.process.joining.overlap import Overlap, compare_overlap
from echobench.process.numerics import Complexes, Floats, Integers
from echobench.process.sar.scan import SarScan, Sweeps, read_rows

SAME_ANGLE = 1e-3
"""In radians."""
INTERPOLATED_CHANGE = 0.1
"""Interpolation itself accounts for some of the difference between two scans."""


@dataclass(frozen=True)
class Part:
    name: str
    scan: SarScan
    angles_rad: Floats
    """Of the turntable at each point. Zeros if there is none."""


@dataclass(frozen=True)
class Joined:
    scan: SarScan
    angles_rad: Floats
    weights: Floats
    """Of each point, for the density of points about it."""
    offsets: list[Offset]
    """What was taken off each part."""
    evidence: list[str]


@dataclass(frozen=True)
class Stacked:
    """Chosen columns of several sets of sweeps, each times its own factor, one after another."""

    sources: Sequence[Sweeps]
    factors: Sequence[Complexes]
    """Shaped (frequency,)."""
    columns: Integers | slice

    dtype = np.dtype(np.complex64)

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate((each.shape[0] for each in self.sources), initial=0))

    @property
    def shape(self) -> tuple[int, ...]:
        return self._starts[-1], len(self.factors[0])

    def __getitem__(self, rows: slice) -> Complexes:
        wanted = np.arange(*rows.indices(self.shape[0]))
        blocks = [np.empty((0, self.shape[1]), np.complex64)]
        for source, factor, start in zip(self.sources, self.factors, self._starts, strict=False):
            own = wanted[(start <= wanted) & (wanted < start + source.shape[0])] - start
            if len(own):
                block = read_rows(source, slice(int(own[0]), int(own[-1]) + 1, rows.step))
                blocks.append(block[:, self.columns] * factor.astype(np.complex64))
        return np.concatenate(blocks)


def join(parts: Sequence[Part], flange_delay_s: float = 0.0) -> Joined:
    """The parts have the same frequencies. Raises if they show different scenes where they meet."""
    first = parts[0].scan
    # A turn that is complete brings the table back to where it began.
    angles = [(part.angles_rad + SAME_ANGLE) % (2 * np.pi) for part in parts]
    places = [np.column_stack([p.scan.middles_m, a]) for p, a in zip(parts, angles, strict=True)]
    cells = cells_of(places, np.array([*[first.wavelength / 16] * 3, SAME_ANGLE]))
    offsets, evidence = _aligned(parts, cells, flange_delay_s)
    factors = [each.phasor(first.frequencies_hz).conj().astype(np.complex64) for each in offsets]
    sweeps = Stacked([part.scan.sweeps for part in parts], factors, slice(None))
    senders, receivers = (np.vstack([p.scan.antennas_m[end] for p in parts]) for end in (0, -1))
    scan = SarScan.checked(sweeps, first.frequencies_hz, senders, receivers, first.permittivity)
    weights = density_weights(cells)
    total = sum(each.sum() for each in weights)
    shares = ", ".join(
        f"{p.name} {w.sum() / total:.0%}" for p, w in zip(parts, weights, strict=True)
    )
    evidence.append(f"Weighted for density, each run's share of the aperture is: {shares}.")
    turned = np.concatenate([part.angles_rad for part in parts])
    return Joined(scan, turned, np.concatenate(weights), offsets, evidence)


def _aligned(
    parts: Sequence[Part], cells: Sequence[Cells], flange_delay_s: float
) -> tuple[list[Offset], list[str]]:
    """Each part's offset from the first, by way of the widest overlaps; and the evidence."""
    overlaps: dict[tuple[int, int], Overlap] = {}
    for pair in combinations(range(len(parts)), 2):
        fine, coarse = sorted(pair, key=lambda number: cells[number].size)
        scans = [(parts[number].scan, cells[number]) for number in (fine, coarse)]
        if overlap := compare_overlap(scans[0], scans[1], flange_delay_s):
            _require_same_scene(parts[fine], parts[coarse], overlap)
            overlaps[fine, coarse] = overlap
            overlaps[coarse, fine] = _reversed(overlap)
    offsets, evidence = {0: Offset()}, []
    while waiting := [number for number in range(len(parts)) if number not in offsets]:
        links = {
            pair: o for pair, o in overlaps.items() if pair[0] in offsets and pair[1] in waiting
        }
        usable = [pair for pair in links if links[pair].match]
        if not usable:
            offsets[waiting[0]] = Offset()
            meets = any(pair[1] == waiting[0] for pair in links)
            cause = "has no echo fit to compare" if meets else "does not overlap"
            evidence.append(
                f"{parts[waiting[0]].name} {cause} with the runs before it, so its phase is taken "
                "as measured: a drift between them would blur the image."
            )
            continue
        known, new = max(usable, key=lambda pair: _trust(links[pair]))
        overlap, before = links[known, new], offsets[known]
        assert overlap.match
        phase, delay, *_ = overlap.match
        offsets[new] = Offset(before.phase_rad + phase, before.delay_s + delay)
        evidence.append(_alignment(parts[new], parts[known], overlap))
    return [offsets[number] for number in range(len(parts))], evidence


def _trust(overlap: Overlap) -> tuple[bool, bool, int]:
    return overlap.kind == "shared", overlap.kind == "interpolated", overlap.points


def _alignment(new: Part, known: Part, overlap: Overlap) -> str:
    assert overlap.match
    phase, delay, change, doubt, _ = overlap.match
    fit = f"and their echoes then differ by {change:.1%}"
    if overlap.kind == "adjoining":
        fit = f"and the phase then runs on to within {math.degrees(doubt):.1f} deg"
    return (
        f"{new.name} is aligned with {known.name} at {overlap.points:,} {overlap.kind} points: it "
        f"is moved by {-math.degrees(phase):z.1f} deg and {-delay * 1e12:z.2f} ps, {fit}."
    )


def _reversed(overlap: Overlap) -> Overlap:
    match = overlap.match
    back = match and match._replace(phase_rad=-match.phase_rad, delay_s=-match.delay_s)
    return replace(overlap, match=back)


def _require_same_scene(one: Part, other: Part, overlap: Overlap) -> None:
    if not overlap.match:
        return
    low, high = one.scan.band_hz
    # Up to a range cell may be drift. More, and the scene has been moved or a cable changed.
    longest_s = max(LONGEST_DRIFT_S, 1 / (high - low)) if high > low else LONGEST_DRIFT_S
    if overlap.match.change > (LARGEST_CHANGE if overlap.kind == "shared" else INTERPOLATED_CHANGE):
        cause = f"their echoes differ by {min(overlap.match.change, 1):.0%} of their energy"
    elif abs(overlap.match.delay_s) > longest_s:
        cause = (
            f"their echoes lie {abs(overlap.match.delay_s) * one.scan.speed / 2e-3:.1f} mm apart"
        )
    else:
        return
    raise InputError(
        f"{one.name} and {other.name} do not show the same scene: where they meet, {cause}. "
        "If the objects, the origin or the cables were changed between them, image each alone"
    )
