"""Fourier transforms of sixteen spatial frequencies at once, several times as fast as SciPy's.

A strip is a line of cells, each the real and then the imaginary parts of sixteen frequencies.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from echobench.process.sar.lanes import LANES, aligned_zeros, inlined, kernel, load, store, times
from echobench.process.sar.scan import phasor

CELL = 2 * LANES
_SIN_THIRD = math.sin(2 * math.pi / 3)
_COS_1, _COS_2 = (math.cos(2 * math.pi * n / 5) for n in (1, 2))
_SIN_1, _SIN_2 = (math.sin(2 * math.pi * n / 5) for n in (1, 2))


def strip_size(least: float) -> int:
    """The next length that `Strips` can transform: its factors are 2, 3 and 5."""
    return int(fft.next_fast_len(math.ceil(least), real=True))


class Strips:
    """One thread's room for `count` strips of `size` cells."""

    def __init__(self, count: int, size: int) -> None:
        # An odd length keeps the strips out of each other's cache sets.
        self.cells: NDArray[np.float32] = aligned_zeros((count, size | 1, CELL), np.float32)
        self._spare = aligned_zeros((size, CELL), np.float32)
        self._roots = phasor(-np.arange(size) / size, np.complex64)

    def transform(self, strips: slice, filled: int) -> None:
        """The forward transform, in place, of strips that are zero past `filled` cells."""
        _transform(self.cells[strips], filled, self._roots, self._spare)


@inlined
def load_cell(strips: Any, cell: int) -> Any:
    return load(strips, cell * CELL), load(strips, cell * CELL + LANES)


@inlined
def store_cell(strips: Any, cell: int, value: Any) -> None:
    store(strips, cell * CELL, value[0])
    store(strips, cell * CELL + LANES, value[1])


@inlined
def _sum_difference(a: Any, b: Any) -> Any:
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


@inlined
def _plus(a: Any, factor: float, b: Any) -> Any:
    return a[0] + factor * b[0], a[1] + factor * b[1]


@inlined
def _minus_plus_j(a: Any, b: Any) -> Any:
    """a - j b, and a + j b."""
    return (a[0] + b[1], a[1] - b[0]), (a[0] - b[1], a[1] + b[0])


@inlined
def _two(x: Any, at: int, apart: int) -> Any:
    return _sum_difference(load_cell(x, at), load_cell(x, at + apart))


@inlined
def _three(x: Any, at: int, apart: int) -> Any:
    first, (even, odd) = load_cell(x, at), _two(x, at + apart, apart)
    one, two = _minus_plus_j(_plus(first, -0.5, even), (_SIN_THIRD * odd[0], _SIN_THIRD * odd[1]))
    return _plus(first, 1.0, even), one, two


@inlined
def _four(x: Any, at: int, apart: int) -> Any:
    (a, b), (c, d) = _two(x, at, 2 * apart), _two(x, at + apart, 2 * apart)
    (zero, two), (one, three) = _sum_difference(a, c), _minus_plus_j(b, d)
    return zero, one, two, three


@inlined
def _five(x: Any, at: int, apart: int) -> Any:
    first = load_cell(x, at)
    (a, b), (c, d) = _two(x, at + apart, 3 * apart), _two(x, at + 2 * apart, apart)
    one, four = _minus_plus_j(
        _plus(_plus(first, _COS_1, a), _COS_2, c), _plus((_SIN_1 * b[0], _SIN_1 * b[1]), _SIN_2, d)
    )
    two, three = _minus_plus_j(
        _plus(_plus(first, _COS_2, a), _COS_1, c), _plus((_SIN_2 * b[0], _SIN_2 * b[1]), -_SIN_1, d)
    )
    return _plus(_plus(first, 1.0, a), 1.0, c), one, two, three, four


def _pass_of(radix: int, butterfly: Any) -> Any:
    """One pass of Stockham's algorithm, after those whose radices multiply to `stride`."""

    def one_pass(source: Any, target: Any, stride: int, roots: Any) -> None:
        apart = len(roots) // radix
        for group in range(0, apart, stride):
            for cell in range(stride):
                outputs = butterfly(source, group + cell, apart)
                store_cell(target, radix * group + cell, outputs[0])
                for n in range(1, radix):
                    root = roots[np.uintp(n * group)]
                    turned_output = times(outputs[n], (root.real, root.imag))
                    store_cell(target, radix * group + cell + n * stride, turned_output)

    return inlined(one_pass)


_by_2, _by_3, _by_4, _by_5 = map(_pass_of, (2, 3, 4, 5), (_two, _three, _four, _five))


@kernel
def _transform(strips: Any, filled: int, roots: Any, spare: Any) -> None:
    size = len(roots)
    for strip in range(len(strips)):
        source, target, stride, in_place = strips[strip], spare, 1, True
        source[filled:] = 0
        while stride < size:
            left = size // stride
            if left % 5 == 0:
                _by_5(source, target, stride, roots)
                stride *= 5
            elif left % 4 == 0:
                _by_4(source, target, stride, roots)
                stride *= 4
            elif left % 3 == 0:
                _by_3(source, target, stride, roots)
                stride *= 3
            else:
                _by_2(source, target, stride, roots)
                stride *= 2
            source, target, in_place = target, source, not in_place
        for cell in range(0 if in_place else size):
            store_cell(target, cell, load_cell(source, cell))
