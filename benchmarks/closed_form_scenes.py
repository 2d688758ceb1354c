"""Random scans from closed forms. They share no code with the simulator or the imaging."""

from dataclasses import dataclass

import numpy as np

C = 299_792_458.0
KINDS = "point", "several objects", "bare face", "rough face", "plate", "slab"
# Points, several objects, faces and slabs are equally likely.
SHARES = np.array([3, 3, 1, 1, 1, 3]) / 12
LAYOUTS = "grid", "sparse grid", "line"
MOST_VALUES = 1_500_000


@dataclass
class Scene:
    seed: int
    kind: str
    layout: str
    frequencies: np.ndarray
    positions: np.ndarray
    sweeps: np.ndarray
    targets: list
    """The (x, y, z) of each thing that the image must show."""
    conjugate: bool
    cable: float
    """As range, in metres."""
    depth_of_focus: float
    refraction: float
    """How much nearer than it seems a void comes into focus."""
    notes: str


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def echo(ranges, frequencies, amplitudes=1.0):
    """Of one range at each position. Evenly spaced frequencies allow a running product."""
    step = frequencies[1] - frequencies[0] if len(frequencies) > 1 else 0.0
    terms = np.empty((len(ranges), len(frequencies)), complex)
    terms[:, 0] = amplitudes * np.exp(-4j * np.pi * ranges * frequencies[0] / C)
    terms[:, 1:] = np.exp(-4j * np.pi * ranges * step / C)[:, None]
    return np.cumprod(terms, axis=1)


def scatterers(places, amplitudes, positions, frequencies, beam):
    """Isotropic points, seen through a Gaussian beam, with spreading there and back."""
    offsets = places[None] - positions[:, None]
    ranges = np.linalg.norm(offsets, axis=2)
    cosines = offsets[..., 0] / ranges
    gains = amplitudes * cosines**2 * np.exp(-((np.arccos(cosines) / beam) ** 2))
    terms = (gains * np.exp(-4j * np.pi * ranges * frequencies[0] / C)).astype(np.complex64)
    step = frequencies[1] - frequencies[0] if len(frequencies) > 1 else 0.0
    turn = np.exp(-4j * np.pi * ranges * step / C).astype(np.complex64)
    sweeps = np.empty((len(positions), len(frequencies)), complex)
    for column in range(len(frequencies)):
        sweeps[:, column] = terms.sum(axis=1)
        terms *= turn
    return sweeps


def fermat(positions, face, depth, y, z, index):
    """The optical path to a point `depth` under a flat face."""
    aside = np.hypot(positions[:, 1] - y, positions[:, 2] - z)[:, None]
    entries = aside * np.linspace(0, 1, 801)
    return (np.hypot(face, entries) + index * np.hypot(depth, aside - entries)).min(axis=1)


def aperture(rng, layout, side, zones, count):
    """At least as many steps as Fresnel zones, so that ghosts fall beside the scene."""
    if layout == "line":
        steps = max(int(rng.integers(40, 200)), int(1.5 * zones))
        along = np.linspace(-side / 2, side / 2, steps)
        return np.outer(along, np.eye(3)[rng.integers(1, 3)])
    steps = min(int(rng.integers(20, 90)), int(np.sqrt(MOST_VALUES / count)))
    steps = max(steps if layout == "grid" else int(rng.integers(50, 130)), int(1.2 * zones))
    rows = max(int(steps * rng.choice([1, 1, rng.uniform(0.5, 1)])), 2)
    y, z = ((np.arange(n) - (n - 1) / 2) * side / (steps - 1) for n in (steps, rows))
    grid = np.stack(np.meshgrid([0.0], y, z, indexing="ij"), axis=-1).reshape(-1, 3)
    if layout == "grid":
        return grid
    return rng.permutation(grid)[
        : max(int(min(len(grid), 4 * MOST_VALUES / count) * log_uniform(rng, 1 / 16, 1 / 2)), 600)
    ]


def draw(seed):
    rng = np.random.default_rng(seed)
    kind, layout = rng.choice(KINDS, p=SHARES), rng.choice(LAYOUTS, p=(0.5, 0.25, 0.25))
    top = log_uniform(rng, 1.5e9, 500e9)
    share = rng.choice([log_uniform(rng, 0.01, 0.2), rng.uniform(0.2, 0.5)], p=(0.3, 0.7))
    counts = 1, int(rng.integers(2, 32)), int(log_uniform(rng, 32, 3001)), 3001
    count = rng.choice(counts, p=(0.1, 0.1, 0.72, 0.08))
    if kind in ("bare face", "rough face", "slab"):
        # These have no outline in view, so only a band can show where they are.
        count, share = max(count, int(log_uniform(rng, 101, 1001))), rng.uniform(0.2, 0.5)
    wavelength = C / (top * (1 - share / 2))
    distance = log_uniform(rng, 3 * wavelength, 3.0)
    depth = {"several objects": rng.uniform(0.1, 0.8), "slab": rng.uniform(0.1, 0.6)}.get(kind, 0)
    distance = min(distance, 3.0 / (1 + depth))
    zones = max(log_uniform(rng, 4, 18 if count > 1000 else 40), 16 * wavelength / distance)
    side = np.sqrt(zones * wavelength * distance)
    positions = aperture(rng, layout, side, zones, count)
    spans = np.ptp(positions, axis=0)

    # A lab chooses a step in frequency that leaves room for the depth of its scene.
    slant = np.hypot(distance, side / 2) - distance
    if count >= 32:
        share = min(share, (count - 1) * C / (4 * (depth * distance + slant)) / top)
    frequencies = np.linspace(max(top * (1 - share), 1e9), top, count)
    wavelength = C / frequencies.mean()
    cell = C / (2 * np.ptp(frequencies)) if count > 1 else np.inf
    beam = rng.choice([np.inf, rng.uniform(0.6, 2) * np.arctan(side / distance)])
    everywhere = np.ones(len(positions))

    def somewhere(x, within=0.35):
        return np.array([x, *(rng.uniform(-within, within, 2) * spans[1:])])

    def seen(places, amplitudes):
        return scatterers(np.array(places), np.array(amplitudes), positions, frequencies, beam)

    refraction = 0.0
    if kind == "point":
        targets = [somewhere(distance)]
        sweeps = seen(targets, [1.0])
    elif kind == "several objects":
        depths = distance * (1 + depth * np.append([0, 1], rng.random(rng.integers(0, 4))))
        targets = [somewhere(x) for x in depths]
        faintest = 25 if cell < distance / 8 and count >= 32 else 8
        sweeps = seen(targets, 10 ** (-rng.uniform(0, faintest, len(targets)) / 20))
    elif kind == "bare face":
        targets = [np.array([distance, 0, 0])]
        tilt = rng.normal(size=2) * rng.choice([0, 0.2 * wavelength / side])
        sweeps = echo(distance + positions[:, 1:] @ tilt, frequencies)
    elif kind == "rough face":
        targets = [somewhere(distance, 0.1)]
        across = rng.uniform(-0.5, 0.5, (120, 2)) * rng.uniform(0.3, 0.8) * spans[1:]
        places = targets[0] + np.column_stack([across @ rng.normal(0, 0.05, 2), across])
        targets = [places[0]]
        sweeps = seen(places, np.exp(2j * np.pi * rng.random(len(places))))
    elif kind == "plate":
        # Physical optics, as a sum over patches that are small beside a Fresnel zone.
        targets = [somewhere(distance, 0.2)]
        sides = rng.uniform(0.15, 0.4, 2) * spans[1:]
        counts = np.ceil(2 * zones * sides / side).astype(int).clip(1, 16)
        y, z = ((np.arange(n) + 0.5) * s / n - s / 2 for n, s in zip(counts, sides, strict=True))
        patches = np.stack(np.meshgrid([0.0], y, z), axis=-1).reshape(-1, 3)
        sweeps = seen(targets[0] + patches, np.ones(len(patches)))
    else:
        index = rng.uniform(1.3, 2.5)
        thickness = depth * distance / index
        under, void = thickness * rng.uniform(0.2, 0.8), somewhere(distance)
        front = (index - 1) / (index + 1)
        sweeps = echo(distance * everywhere, frequencies, front)
        sweeps += echo((distance + index * thickness) * everywhere, frequencies, -0.8 * front)
        paths = fermat(positions, distance, under, *void[1:], index)
        sweeps += echo(paths, frequencies, front * log_uniform(rng, 0.03, 0.5))
        targets, refraction = [np.array([distance, 0, 0])], under * (index - 1 / index)
    sweeps /= np.abs(sweeps).max()

    notes = []
    if rng.random() < 0.4:
        notes.append("clutter")
        behind = distance * (1 + depth + rng.uniform(0.4, 1.2, (15, 1)))
        room = np.hstack([behind, rng.uniform(-1, 1, (15, 2)) * (side + 0.2 * distance)])
        sweeps += seen(room, np.full(15, 10 ** (-rng.uniform(35, 50) / 20)))
    if rng.random() < 0.5:
        notes.append("flange")
        flex = wavelength * 0.003 * np.sin(positions @ rng.normal(0, 3 / side, 3))
        flange = rng.uniform(0, min(0.03, distance / 4))
        sweeps += echo(flange + flex, frequencies, 10 ** (rng.uniform(-20, 25) / 20))
    cable = log_uniform(rng, 0.05, 3) * (rng.random() < 0.35)
    notes += ["cable"] * bool(cable)
    sweeps *= np.exp(-4j * np.pi * frequencies * cable / C)
    sigma = 10 ** (-rng.uniform(35, 70) / 20) * count**0.25
    sweeps += sigma * rng.standard_normal((len(positions), 2 * count)).view(complex) / np.sqrt(2)
    conjugate = bool(rng.random() < 0.5)

    farthest = max(target[0] for target in targets)
    half_angle = min(np.arctan(side / 2 / farthest), beam)
    description = (
        f"{top / 1e9:.3g} GHz, {count} frequencies, {len(positions)} positions, "
        f"{distance * 1e3:.0f} mm, {zones:.0f} zones"
    )
    return Scene(
        seed=seed,
        kind=str(kind),
        layout=str(layout),
        frequencies=frequencies,
        positions=positions,
        sweeps=(sweeps.conj() if conjugate else sweeps).astype(np.complex64),
        targets=targets,
        conjugate=conjugate,
        cable=cable,
        depth_of_focus=wavelength / (2 * (1 - np.cos(half_angle))),
        refraction=refraction,
        notes=", ".join([description, *notes]),
    )
