"""A SIMD value for Numba kernels: one number for each of several pairs of objects.

A kernel loads `Lanes` from an array whose innermost axis runs across objects, and computes with
them as it would with scalars. Scalars mix in and are broadcast. Stating the vectors outright,
where a loop would leave them to the auto-vectoriser, keeps a recurrence in registers.
Lanes hold floats or signed integers; `/`, `absolute` and `square_root` are for floats only.
"""

import operator
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import models, overload, register_model

# Four AVX-512 registers are enough independent chains to hide the latency of a recurrence. Other
# processors have a quarter of the room in registers, and would spill so wide a value to memory.
_HAS_AVX512 = "+avx512f" in get_host_cpu_features()
LANE_BYTES = int(os.environ.get("KREIN_LANE_BYTES", 256 if _HAS_AVX512 else 64))
# One register: less padding beside objects of unequal length, where the chain is short.
NARROW_BYTES = 64
_CACHE_LINE = 64

# Type checkers would count the typing context among the arguments that kernels pass.
intrinsic: Any = extending.intrinsic


def lane_count(dtype: np.dtype) -> int:
    return LANE_BYTES // dtype.itemsize


def rows_fill_lanes_better(n_rows: int, n_columns: int, lanes: int) -> bool:
    """Whether a block, whose columns go side by side, is worth computing as its transpose."""
    return n_rows * -(-n_columns // lanes) > 1.1 * n_columns * -(-n_rows // lanes)


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape)) * dtype.itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


class Lanes(types.Type):
    def __init__(self, dtype: Any, size: int = LANE_BYTES) -> None:
        self.dtype = dtype
        self.count = 8 * size // dtype.bitwidth
        super().__init__(name=f"Lanes({dtype}, {self.count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, lanes: Lanes) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], index_type, types.intp)
    vector = context.get_value_type(lanes)
    return builder.gep(builder.bitcast(array.data, vector.as_pointer()), [index])


def _loading(lanes: Lanes, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, lanes), align=1)

    return lanes(array, index), generate


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Vector number `index` of a C-contiguous array, unchecked."""
    return _loading(Lanes(array.dtype), array, index)


@intrinsic
def load_narrow(typing: Any, array: Any, index: Any) -> Any:
    """As `load`, for an array of vectors of `NARROW_BYTES`."""
    return _loading(Lanes(array.dtype, NARROW_BYTES), array, index)


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Set vector number `index` of a C-contiguous array, unchecked. A scalar fills a wide one."""
    lanes = Lanes(array.dtype)
    if value == Lanes(array.dtype, NARROW_BYTES):
        lanes = value

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = broadcast(context, builder, arguments[2], value, lanes)
        builder.store(vector, _address(context, builder, signature, arguments, lanes), align=1)

    return types.void(array, index, value), generate


def broadcast(context: Any, builder: Any, value: Any, value_type: Any, lanes: Lanes) -> Any:
    if value_type == lanes:
        return value
    blank = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    scalar = context.cast(builder, value, value_type, lanes.dtype)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    everywhere = ir.Constant(ir.VectorType(ir.IntType(32), lanes.count), None)
    return builder.shuffle_vector(first, blank, everywhere)


def lanewise(emit: Callable[..., Any], *operand_types: Any) -> Any:
    """The signature and code generator of an operation with at least one `Lanes` operand."""
    lanes = next(operand for operand in operand_types if isinstance(operand, Lanes))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = zip(arguments, operand_types, strict=True)
        return emit(builder, *(broadcast(context, builder, *pair, lanes) for pair in operands))

    return lanes(*operand_types), generate


def _define(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    @intrinsic
    def operation(typing: Any, a: Any, b: Any) -> Any:
        return lanewise(emit, a, b)

    @overload(function, strict=False)
    def implement(a: Any, b: Any) -> Any:
        if isinstance(a, Lanes) or isinstance(b, Lanes):
            return lambda a, b: operation(a, b)
        return None


def _arithmetic(real: str, whole: str, *flags: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        if _is_whole(a):
            return getattr(builder, whole)(a, b)
        return getattr(builder, real)(a, b, flags=flags)

    return emit


def _is_whole(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.IntType)


# "contract" allows fused multiply-adds and nothing else: infinities must survive.
_define(operator.add, _arithmetic("fadd", "add", "contract"))
_define(operator.sub, _arithmetic("fsub", "sub"))
_define(operator.mul, _arithmetic("fmul", "mul", "contract"))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))


def _select_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    compare = builder.icmp_signed if _is_whole(a) else builder.fcmp_ordered
    return builder.select(compare("<", a, b), then, otherwise)


@intrinsic
def if_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then if a < b else otherwise`, lane by lane."""
    return lanewise(_select_less, a, b, then, otherwise)


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    return lanewise(lambda builder, a, b: _select_less(builder, a, b, a, b), a, b)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    return lanewise(lambda builder, a, b: _select_less(builder, b, a, a, b), a, b)


def _call_real(builder: Any, name: str, lanes: Lanes, vector: Any) -> Any:
    symbol = f"llvm.{name}.v{lanes.count}f{lanes.dtype.bitwidth}"
    signature = ir.FunctionType(vector.type, [vector.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, symbol), [vector])


@intrinsic
def absolute(typing: Any, a: Any) -> Any:
    return lanewise(lambda builder, vector: _call_real(builder, "fabs", a, vector), a)


@intrinsic
def square_root(typing: Any, a: Any) -> Any:
    return lanewise(lambda builder, vector: _call_real(builder, "sqrt", a, vector), a)
