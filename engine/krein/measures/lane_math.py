"""More operations on `Lanes`: unaligned access, reductions across lanes, logarithm, exponential."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import register_jitable

from krein.measures.lanes import LANE_BYTES, Lanes, broadcast, intrinsic, lanewise

FLOAT64_LANES = LANE_BYTES // 8
# For parts of a kernel. A call would pass lanes through memory and count references to arrays.
_INLINE = {"forceinline": True, "error_model": "numpy", "_nrt": False}
inlined: Any = register_jitable(**_INLINE)
INLINED_OVERLOAD: dict[str, Any] = {"strict": False, "jit_options": _INLINE}
_INT32 = ir.IntType(32)


def _element_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, start_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    start = context.cast(builder, arguments[1], start_type, types.intp)
    vector = context.get_value_type(Lanes(array_type.dtype))
    return builder.bitcast(builder.gep(array.data, [start]), vector.as_pointer())


@intrinsic
def load_span(typing: Any, array: Any, start: Any, stop: Any) -> Any:
    """The first lanes of `array[start:stop]`, then zeros. A whole vector must be readable."""
    lanes = Lanes(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = builder.load(_element_address(context, builder, signature, arguments), align=1)
        length = builder.sub(arguments[2], arguments[1])
        length = broadcast(context, builder, length, types.intp, lanes)
        positions = ir.Constant(vector.type, [float(lane) for lane in range(lanes.count)])
        inside = builder.fcmp_ordered("<", positions, length)
        return builder.select(inside, vector, _constant(vector.type, 0.0))

    return lanes(array, types.intp, types.intp), generate


@intrinsic
def store_at(typing: Any, array: Any, start: Any, value: Any) -> Any:
    """Write lanes into a C-contiguous array from flat position `start` on, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _element_address(context, builder, signature, arguments)
        builder.store(arguments[2], address, align=1)

    return types.void(array, start, value), generate


@intrinsic
def filled(typing: Any, array: Any, value: Any) -> Any:
    """`value` in every lane, in the precision of `array`."""
    lanes = Lanes(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return broadcast(context, builder, arguments[1], value, lanes)

    return lanes(array, value), generate


@intrinsic
def broadcast_at(typing: Any, array: Any, position: Any) -> Any:
    """The number at a flat position of a C-contiguous array, unchecked, in every lane."""
    lanes = Lanes(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _element_address(context, builder, signature, arguments)
        scalar = context.get_value_type(array.dtype)
        value = builder.load(builder.bitcast(address, scalar.as_pointer()))
        return broadcast(context, builder, value, array.dtype, lanes)

    return lanes(array, position), generate


def _reduction(merge: Callable[..., Any]) -> Any:
    @intrinsic
    def reduce(typing: Any, lanes: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vector = arguments[0]
            while (half := vector.type.count // 2) > 0:
                mask = ir.VectorType(_INT32, half)
                low, high = (
                    builder.shuffle_vector(vector, vector, mask(list(range(start, start + half))))
                    for start in (0, half)
                )
                vector = merge(builder, low, high)
            return builder.extract_element(vector, _INT32(0))

        return lanes.dtype(lanes), generate

    return reduce


lane_sum = _reduction(lambda builder, a, b: builder.fadd(a, b))
lane_max = _reduction(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
lane_min = _reduction(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


def _constant(vector_type: Any, value: float) -> Any:
    return ir.Constant(vector_type, [value] * vector_type.count)


@intrinsic
def at_least_normal(typing: Any, x: Any) -> Any:
    """Non-negative lanes, raised to the least normal number, so that they can be divided by."""

    def emit(builder: Any, vector: Any) -> Any:
        least = _constant(vector.type, float(np.finfo(x.dtype.name).tiny))
        return builder.select(builder.fcmp_ordered(">", vector, least), vector, least)

    return lanewise(emit, x)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    total = _constant(x.type, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        product = builder.fmul(total, x, flags=["contract"])
        total = builder.fadd(product, _constant(x.type, coefficient), flags=["contract"])
    return total


def _series(builder: Any, x: Any, coefficient: Callable[[int], float], radius: float) -> Any:
    """A power series, cut where the precision of `x` no longer sees it for |x| <= radius."""
    single = x.type.element == ir.FloatType()
    negligible = coefficient(0) * float(np.finfo("float32" if single else "float64").eps)
    terms = next(k for k in range(100) if coefficient(k) * radius**k < negligible)
    return _polynomial(builder, x, [coefficient(k) for k in range(terms)])


def power_series(coefficient: Callable[[int], float], radius: float) -> Any:
    """The lane function x -> sum of coefficient(k) x^k, for coefficients that are positive."""

    @intrinsic
    def evaluate(typing: Any, x: Any) -> Any:
        return lanewise(lambda builder, vector: _series(builder, vector, coefficient, radius), x)

    return evaluate


@intrinsic
def log(typing: Any, x: Any) -> Any:
    """The natural logarithm of normal numbers. It is finite at 0, so that 0 log 0 is 0."""
    dtype = np.dtype(x.dtype.name)
    integers = ir.VectorType(ir.IntType(x.dtype.bitwidth), x.count)
    shift = _constant(integers, np.finfo(dtype).nmant)
    root_half = _constant(integers, int(dtype.type(0.5**0.5).view(f"i{dtype.itemsize}")))

    def emit(builder: Any, vector: Any) -> Any:
        # x = m 2^e with m within a factor sqrt(2) of 1, and log m = 2 atanh((m - 1) / (m + 1)).
        bits, one = builder.bitcast(vector, integers), _constant(vector.type, 1.0)
        exponent = builder.ashr(builder.sub(bits, root_half), shift)
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), vector.type)
        z = builder.fdiv(builder.fsub(mantissa, one), builder.fadd(mantissa, one))
        series = _series(builder, builder.fmul(z, z), lambda k: 2 / (2 * k + 1), 0.03)
        octaves = builder.sitofp(exponent, vector.type)
        whole = builder.fmul(octaves, _constant(vector.type, math.log(2)))
        return builder.fadd(whole, builder.fmul(z, series, flags=["contract"]), flags=["contract"])

    return lanewise(emit, x)


@intrinsic
def exp(typing: Any, x: Any) -> Any:
    """The exponential of float64 lanes that are at most 0; results below 1e-304 are 0."""
    integers = ir.VectorType(ir.IntType(64), x.count)

    def emit(builder: Any, vector: Any) -> Any:
        # Adding 1.5 * 2^52 rounds to a whole number, and leaves it in the lowest bits.
        rounder, ln2 = _constant(vector.type, 1.5 * 2**52), _constant(vector.type, math.log(2))
        octaves = builder.fmul(vector, _constant(vector.type, 1 / math.log(2)))
        rounded = builder.fadd(octaves, rounder)
        rest = builder.fsub(vector, builder.fmul(builder.fsub(rounded, rounder), ln2))
        series = _series(builder, rest, lambda k: 1 / math.factorial(k), 0.35)
        exponent = builder.shl(builder.bitcast(rounded, integers), _constant(integers, 52))
        bits = builder.add(builder.bitcast(series, integers), exponent)
        normal = builder.fcmp_ordered(">", vector, _constant(vector.type, -700.0))
        return builder.select(
            normal, builder.bitcast(bits, vector.type), _constant(vector.type, 0.0)
        )

    return lanewise(emit, x)
