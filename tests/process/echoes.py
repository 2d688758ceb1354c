"""Closed forms in double precision, which share no code with the imaging."""

import numpy as np

C = 299_792_458.0
THZ = np.linspace(325e9, 500e9, 201)


def plane(ny, nz, step=1e-3):
    """A centred grid of positions at x = 0."""
    y, z = ((np.arange(n) - (n - 1) / 2) * step for n in (ny, nz))
    return np.stack(np.meshgrid([0.0], y, z, indexing="ij"), axis=-1).reshape(-1, 3)


def delays(point, positions, receivers=None, permittivity=1.0):
    back = positions if receivers is None else receivers
    path = np.linalg.norm(positions - point, axis=1) + np.linalg.norm(back - point, axis=1)
    return path * np.sqrt(permittivity) / C


def echoes(targets, frequencies, positions, receivers=None, permittivity=1.0):
    """Sweeps of point targets, each (x, y, z) or (x, y, z, amplitude)."""
    sweeps = np.zeros((len(positions), len(frequencies)), complex)
    for target in targets:
        delay = delays(np.array(target[:3]), positions, receivers, permittivity)
        amplitude = target[3] if len(target) > 3 else 1
        sweeps += amplitude * np.exp(-2j * np.pi * np.outer(delay, frequencies))
    return sweeps


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(size=(*shape, 2)) @ np.array([1, 1j]) / np.sqrt(2)


def direct_sum(sweeps, frequencies, positions, voxels, receivers=None, permittivity=1.0):
    def at(voxel):
        delay = delays(voxel, positions, receivers, permittivity)
        return np.mean(sweeps * np.exp(2j * np.pi * np.outer(delay, frequencies)))

    return np.array([at(voxel) for voxel in voxels])


def error_db(image, sweeps, frequencies, positions, axes, samples=40, **medium):
    """Relative L2 error at the corners, the peak, and random voxels."""
    rng = np.random.default_rng(1)
    corners = np.ravel_multi_index(np.ix_(*([0, n - 1] for n in image.shape)), image.shape)
    chosen = np.concatenate([corners.ravel(), rng.integers(image.size, size=samples)])
    chosen = np.append(chosen, np.abs(image).argmax())
    indices = np.unravel_index(chosen, image.shape)
    voxels = np.column_stack([np.asarray(a)[i] for a, i in zip(axes, indices, strict=True)])
    exact = direct_sum(sweeps, frequencies, positions, voxels, **medium)
    errors = np.abs(image.ravel()[chosen] - exact)
    # The samples stand for all voxels but the peak, which is counted once.
    weights = np.append(np.full(len(chosen) - 1, image.size / len(chosen)), 1)
    return 10 * np.log10((weights @ errors**2 + 1e-300) / (weights @ np.abs(exact) ** 2))


def refracted_delays(point, positions, receivers, surface_m, permittivity, normal=(1, 0, 0)):
    """Fermat's principle: the least optical path over where a ray may cross the surface."""
    normal, index = np.asarray(normal) / np.linalg.norm(normal), np.sqrt(permittivity)
    depth = (np.asarray(point) - (surface_m, 0, 0)) @ normal

    def leg(antennas):
        straight = np.linalg.norm(antennas - point, axis=1)
        if depth <= 0:
            return straight
        height = ((surface_m, 0, 0) - antennas) @ normal
        across = np.sqrt(np.maximum(straight**2 - (height + depth) ** 2, 0))
        low, high = 0 * across, across
        for _ in range(40):
            inside = (low + high) / 2
            sine_in_air = (across - inside) / np.hypot(height, across - inside)
            beyond = index * inside / np.hypot(depth, inside) > sine_in_air
            low, high = np.where(beyond, low, inside), np.where(beyond, inside, high)
        return np.hypot(height, across - inside) + index * np.hypot(depth, inside)

    return (2 * leg(positions) if receivers is None else leg(positions) + leg(receivers)) / C
