"""Features of ready-made maps in dB, such as range (rows) by Doppler (columns) about a target."""

from collections.abc import Callable

import numpy as np

from echobench.process.doppler.spectra import Real

CUTOUT_ROWS = 16
"""A map with no more rows is a cut-out in range, where what fills a whole column is clutter."""
CORE = 3
"""Cells to each side of the peak."""
SMALLEST = 11, 21
DB = 10 / np.log(10)


def map_features(maps_db: Real) -> Real:
    """(map, row, column) to (map, feature): the shape of the central peak, and what lies about it.

    Clutter is divided out, because it tells of the site and not of the target.
    """
    count = len(maps_db)
    noise_db = np.quantile(maps_db.reshape(count, -1), 0.4, axis=1)
    missing = np.maximum(np.subtract(SMALLEST, maps_db.shape[1:]), 0)
    level = np.clip(maps_db - noise_db[:, None, None], -60, 200).astype(np.float32)
    level = np.pad(level, [(0, 0), *((n // 2, n - n // 2) for n in missing)])
    rows, columns = level.shape[1:]
    down, across = np.arange(rows) - rows // 2, np.arange(columns) - columns // 2
    power, aside = 10 ** (level / 10), np.abs(across)
    clutter = np.maximum(np.sort(power, axis=1)[:, 1 : rows // 2 + 1].mean(axis=1) / 1.5, 1)
    clutter[:, (aside <= CORE) | (rows > CUTOUT_ROWS)] = 1
    clean = power / clutter[:, None]
    image = np.log1p(clean)

    middle = level[:, np.abs(down) <= 2][..., aside <= 1]
    row, column = np.unravel_index(middle.reshape(count, -1).argmax(axis=1), middle.shape[1:])
    row, column, each = row + rows // 2 - 2, column + columns // 2 - 1, np.arange(count)
    peak_db, steps = level[each, row, column], np.arange(-CORE, CORE + 1)
    core_rows, core_columns = row[:, None, None] + steps[:, None], column[:, None, None] + steps
    core = level[each[:, None, None], core_rows, core_columns]
    core = np.maximum(core, 0) - peak_db[:, None, None]

    in_range = power[..., aside <= 1].sum(axis=2)
    share = np.minimum(in_range, in_range[each, row][:, None])
    share *= np.abs(np.arange(rows) - row[:, None]) <= 2
    spectrum = np.log1p(np.einsum("nr,nrc->nc", share / share.sum(axis=1, keepdims=True), clean))
    excess = spectrum - np.log1p(clean[:, np.abs(down) > 2].mean(axis=1))
    tail = np.take_along_axis(in_range, np.minimum(row[:, None] + np.arange(-3, 6), rows - 1), 1)
    skirt = np.cumsum((spectrum + spectrum[:, ::-1])[:, across > 2], axis=1)
    sidebands = np.minimum(excess, excess[:, ::-1])[:, across < 0]
    # A slow target has clutter close by; a ridge at the map's edge says nothing of it.
    ridge = np.log(clutter) * (aside <= 0.3 * columns)
    parts = [
        noise_db,
        peak_db,
        peak_db + noise_db,
        row,
        image[:, np.abs(down) <= 5][..., aside <= CORE],
        core[:, 1:-1, 1:-1],
        _bends(core[:, :, CORE]),
        _bends(core[:, CORE]),
        *(_bends(core[:, CORE + n, 2:-2]) for n in (-1, 1, 2)),
        core[:, 2, 2] + core[:, 4, 4] - core[:, 2, 4] - core[:, 4, 2],
        DB * np.log1p(tail) - peak_db[:, None],
        spectrum[:, aside <= 6],
        excess[:, aside <= 6],
        _pool(spectrum, 12),
        _pool(excess, 12, np.max),
        _pool(sidebands, 6, np.max),
        _pool(skirt, 7),
        np.quantile(excess[:, aside > 2], [0.1, 0.5, 0.8, 0.9, 0.97, 1], axis=1).T,
        _pool(image[..., (aside > 2) & (aside <= 7)].mean(axis=2), 11),
        _pool(image[..., aside > 7].mean(axis=2), 11),
        ridge.max(axis=1),
        (ridge.max(axis=1) > 1) * aside[ridge.argmax(axis=1)],
        # These serve maps that are not centred on their target.
        *(np.quantile(image.max(axis=n), [0.5, 0.7, 0.85, 0.95, 1], axis=1).T for n in (1, 2)),
    ]
    if rows > CUTOUT_ROWS:
        thumbnail = _pool(_pool(image, 8).transpose(0, 2, 1), 8)
        parts += [thumbnail, np.log1p(np.abs(np.fft.rfft2(image))[:, :8, :8])]
    return np.column_stack([part.reshape(count, -1) for part in parts]).astype(np.float32)


def _bends(cut: Real) -> Real:
    """The curvature and the lean of a cut through a peak, at each distance from its middle.

    A point keeps the curvature of the radar's window wherever it falls between two cells.
    """
    half = cut.shape[1] // 2
    before, after = cut[:, half - 1 :: -1], cut[:, half + 1 :]
    return np.hstack([before + after - 2 * cut[:, [half]], after - before, np.abs(after - before)])


def _pool(values: Real, count: int, how: Callable[..., Real] = np.mean) -> Real:
    """The last axis in `count` stretches, or fewer if it is shorter."""
    stretches = np.array_split(values, min(count, values.shape[-1]), axis=-1)
    return np.stack([how(stretch, axis=-1) for stretch in stretches], axis=-1)
