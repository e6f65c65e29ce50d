"""Eight numbers that a kernel computes with at once, in the processor's vector registers.

They add, subtract, multiply and divide with each other and with plain numbers. The compiler vectorises simple loops by
itself, but it cannot keep a tile of a matrix in registers.
"""

# mypy: allow-untyped-decorators, allow-subclassing-any

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typeconv import Conversion

from limitscan.likelihood.arrays import LANES
from limitscan.likelihood.kernels.views import View, make_view
from limitscan.model.spec import Array

Lanes: TypeAlias = Any


class _LanesType(types.Type):
    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


_LANES, _VECTOR, _INDEX = _LanesType("lanes"), ir.VectorType(ir.DoubleType(), LANES), ir.IntType(32)
extending.register_model(_LanesType)(lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR))


def _picked(builder: Any, first: Any, second: Any, positions: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, LANES)(list(positions)))


@extending.lower_cast(types.Number, _LanesType)
def _in_every_lane(context: Any, builder: Any, given: Any, _: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), context.cast(builder, value, given, types.float64), _INDEX(0))
    return _picked(builder, first, first, [0] * LANES)


def _define(function: Any, instruction: str) -> None:
    extending.type_callable(function)(lambda _: lambda a, b: _LANES(_LANES, _LANES) if _LANES in (a, b) else None)
    extending.lower_builtin(function, _LanesType, _LanesType)(
        lambda context, builder, signature, arguments: getattr(builder, instruction)(*arguments)
    )


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)


def _intrinsic(typer: Callable[..., Any]) -> Callable[..., Lanes]:
    return cast(Callable[..., Lanes], extending.intrinsic(typer))


@_intrinsic
def repeated(_: Any, number: float) -> Any:
    """Return a number in every lane."""
    return _LANES(_LANES), lambda context, builder, signature, arguments: arguments[0]


@_intrinsic
def in_lanes(_: Any, vector: Array) -> Any:
    """Return a view of a vector whose elements are lanes."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, length = cgutils.unpack_tuple(builder, arguments[0], 2)
        return make_view(context, builder, View(_LANES), data, builder.udiv(length, length.type(LANES)))

    return View(_LANES)(View(types.float64)), build


@_intrinsic
def only_if(_: Any, value: Lanes, condition: Lanes) -> Any:
    """Return the value in the lanes where the condition is not 0. The others are 0, also where the value is NaN."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_unordered("!=", arguments[1], _VECTOR(None)), arguments[0], _VECTOR(None))

    return _LANES(_LANES, _LANES), build


@_intrinsic
def pair_sums(_: Any, first: Lanes, second: Lanes) -> Any:
    """Return the sums of neighbouring lanes: those of `first`, and then those of `second`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(
            *(_picked(builder, arguments[0], arguments[1], range(start, 2 * LANES, 2)) for start in (0, 1))
        )

    return _LANES(_LANES, _LANES), build


@_intrinsic
def total(_: Any, lanes: Lanes) -> Any:
    """Return the sum of the lanes."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (sums,) = arguments
        for distance in (4, 2, 1):
            sums = builder.fadd(sums, _picked(builder, sums, sums, (lane ^ distance for lane in range(LANES))))
        return builder.extract_element(sums, _INDEX(0))

    return types.float64(_LANES), build
