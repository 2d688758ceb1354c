"""Sixteen floats as one value inside Numba kernels.

Numba's own vectoriser gives up on recurrences and table look-ups, which is all that imaging
does. These are plain LLVM vectors, so they compile to whatever the processor has. Offsets count
elements of a C-contiguous array, and are not checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numpy.polynomial import Chebyshev, Polynomial
from numpy.typing import NDArray

from echobench.compiled import compiled

LANES = 16
_INDEX = ir.IntType(32)


def aligned_zeros(shape: tuple[int, ...], dtype: type[np.generic]) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no load of lanes straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def whole_lanes(count: Any) -> Any:
    """`count`, or an array of counts, rounded up to a multiple of LANES."""
    return -(-count // LANES) * LANES


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        vector = ir.VectorType(element, LANES)
        super().__init__(manager, lanes, vector)  # type: ignore[no-untyped-call]


extending.register_model(Lanes)(_LanesModel)
_SINGLE = Lanes(types.float32)
_operation: Callable[[Callable[..., Any]], Any] = extending.intrinsic
"""Makes a function that returns a signature and its code generator callable in kernels."""


def _pick(builder: Any, first: Any, second: Any, indices: Any) -> Any:
    mask = list(indices)
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, len(mask))(mask))


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if isinstance(kind, Lanes):
        return value
    scalar = context.cast(builder, value, kind, lanes.dtype)
    vector = builder.insert_element(context.get_value_type(lanes)(None), scalar, _INDEX(0))
    return _pick(builder, vector, vector, [0] * LANES)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, vector: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    width = 32 if values[-1].type.element == ir.FloatType() else 64
    signature = ir.FunctionType(result, [value.type for value in values])
    full_name = f"llvm.{name}.v{LANES}f{width}"
    function = cgutils.get_or_insert_function(builder.module, signature, full_name)
    return builder.call(function, values, **options)


def _define_arithmetic(function: Any, instruction: str) -> None:
    def result(left: Any, right: Any) -> Any:
        kinds = {kind for kind in (left, right) if isinstance(kind, Lanes)}
        return kinds.pop() if len(kinds) == 1 else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left = _spread(context, builder, values[0], signature.args[0], signature.return_type)
        right = _spread(context, builder, values[1], signature.args[1], signature.return_type)
        return getattr(builder, instruction)(left, right, flags=["contract"])

    extending.type_callable(function)(lambda context: result)
    for kinds in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        extending.lower_builtin(function, *kinds)(generate)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_arithmetic(getattr(operator, _name), _instruction)
    _define_arithmetic(getattr(operator, f"i{_name}"), _instruction)


def _elementwise(name: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, name, values[0].type, values[0])

    return _operation(lambda typing, lanes: (lanes(lanes), generate))


sqrt, floor, nearest = _elementwise("sqrt"), _elementwise("floor"), _elementwise("rint")


@_operation
def zeros(typing: Any) -> Any:
    return _SINGLE(), lambda context, *_: context.get_value_type(_SINGLE)(None)


@_operation
def single(typing: Any, lanes: Any) -> Any:
    """Lanes rounded to single precision."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fptrunc(values[0], context.get_value_type(_SINGLE))

    return _SINGLE(lanes), generate


def _extreme(comparison: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes, other = signature.args
        left, right = values[0], _spread(context, builder, values[1], other, lanes)
        return builder.select(builder.fcmp_ordered(comparison, left, right), left, right)

    return _operation(lambda typing, lanes, other: (lanes(lanes, other), generate))


minimum, maximum = _extreme("<"), _extreme(">")


@_operation
def total(typing: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        scalar = values[0].type.element
        operands = scalar(-0.0), values[0]
        return _call(builder, "vector.reduce.fadd", scalar, *operands, fastmath=["reassoc"])

    return lanes.dtype(lanes), generate


@_operation
def load(typing: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        address = _address(context, builder, array, values[0], values[1], vector)
        return builder.load(address, align=4)

    return Lanes(array.dtype)(array, types.intp), generate


@_operation
def store(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Writes lanes to an array of their own type, or truncated to an int32 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        value = values[2]
        if array.dtype == types.int32:
            value = builder.fptosi(value, ir.VectorType(_INDEX, LANES))
        address = _address(context, builder, array, values[0], values[1], value.type)
        builder.store(value, address, align=4)

    return types.void(array, types.intp, lanes), generate


@_operation
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Asks for an element's cache line. The element need not exist."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1], ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INDEX(0), _INDEX(2), _INDEX(1)])

    return types.void(array, types.intp), generate


@_operation
def load_complex(typing: Any, array: Any, offset: Any) -> Any:
    """The real and the imaginary parts of sixteen complex64 values."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), 2 * LANES)
        address = _address(context, builder, array, values[0], values[1], vector)
        both = builder.load(address, align=4)
        parts = [_pick(builder, both, both, range(part, 2 * LANES, 2)) for part in range(2)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(_SINGLE, 2)(array, types.intp), generate


@_operation
def load_neighbours(typing: Any, table: Any, start: Any, indices: Any, offset: Any) -> Any:
    """The parts of complex64 `table[start + i]` and of the next value, for sixteen `indices` i.

    One short load a lane and a transpose take a fraction of the time of four gathers.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _address(context, builder, indices, values[2], values[3], _INDEX)
        origin = _address(context, builder, table, values[0], values[1], ir.IntType(64))
        quad = ir.VectorType(ir.FloatType(), 4)

        def pair(lane: int) -> Any:
            index = builder.load(builder.gep(first, [_INDEX(lane)]))
            address = builder.bitcast(builder.gep(origin, [index]), quad.as_pointer())
            return builder.load(address, align=4)

        def joined(lane: int) -> Any:
            low = _pick(builder, pair(lane), pair(lane + 4), range(8))
            high = _pick(builder, pair(lane + 8), pair(lane + 12), range(8))
            return _pick(builder, low, high, range(LANES))

        def within_quads(left: Any, right: Any, pattern: list[int]) -> Any:
            return _pick(builder, left, right, [q + i for q in range(0, LANES, 4) for i in pattern])

        a, b, c, d = map(joined, range(4))
        parts = [
            within_quads(within_quads(a, b, merge), within_quads(c, d, merge), half)
            for merge in ([0, 16, 1, 17], [2, 18, 3, 19])
            for half in ([0, 1, 16, 17], [2, 3, 18, 19])
        ]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(_SINGLE, 4)(table, types.intp, indices, types.intp), generate


def _half_turn_series(function: Callable[[Any], Any], terms: int) -> tuple[float, ...]:
    """The near-minimax polynomial in t^2 for `function` of t up to a half, highest power first."""
    fit = Chebyshev.interpolate(lambda u: function(np.sqrt(u)), terms - 1, domain=[0, 0.25])
    return tuple(map(float, fit.convert(kind=Polynomial).coef[::-1]))


def inlined(function: Callable[..., Any]) -> Any:
    """A helper of kernels, compiled into them."""
    return extending.register_jitable(forceinline=True)(function)


def kernel(function: Callable[..., None]) -> Any:
    return compiled(function, error_model="numpy")


@inlined
def polynomial(coefficients: tuple[float, ...], u: Any) -> Any:
    value = coefficients[0] * u + coefficients[1]
    for coefficient in coefficients[2:]:
        value = value * u + coefficient
    return value


@inlined
def fraction(turns: Any) -> Any:
    """What is left of `turns` after the nearest whole number, in single precision."""
    return single(turns - nearest(turns))


def _cos_sin(terms: int) -> Any:
    sines = _half_turn_series(lambda t: np.sin(2 * np.pi * t) / t, terms)
    cosines = _half_turn_series(lambda t: np.cos(2 * np.pi * t), terms)

    def cos_sin(t: Any) -> Any:
        return polynomial(cosines, t * t), t * polynomial(sines, t * t)

    return inlined(cos_sin)


# The cosine and sine of 2 pi x a `fraction`: to about 5e-5, and to the limit of single precision.
cos_sin, fine_cos_sin = _cos_sin(5), _cos_sin(7)


@inlined
def times(a: Any, b: Any) -> Any:
    """The product of two complex numbers given as (real, imaginary)."""
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]
