"""How kernels see their arguments: an array as an address and a length, and a named tuple of arrays as one address.

numba would pass each of a model's 150 arrays as seven numbers, into every call. That took a fifth of a small fit, and
half of the time to compile. In a kernel an index is never negative, and a slice never starts beyond its array.
"""

# mypy: allow-untyped-decorators, allow-subclassing-any

import ctypes
import operator
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate

Arrays = TypeVar("Arrays", bound=tuple[Any, ...])
_WORD = ir.IntType(64)
# In NumPy's C interface an array's address follows the object's head. `array.ctypes.data` takes six times as long.
_address_at = ctypes.c_int64.from_address


class View(types.Type):
    """A contiguous vector, or a matrix of such."""

    def __init__(self, dtype: Any, ndim: int = 1) -> None:
        self.dtype, self.ndim = dtype, ndim
        super().__init__(f"view({dtype}, {ndim})")

    @property
    def element(self) -> Any:
        """Indices are stored in 32 bits, and read as plain integers."""
        return types.intp if isinstance(self.dtype, types.Integer) else self.dtype


class Table(types.Type):
    """A named tuple as consecutive words: an integer, an array's address and shape, or an inner tuple's words."""

    def __init__(self, arrays: Any) -> None:
        self.fields, self.size = {}, 0
        for name, value in zip(arrays._fields, arrays, strict=True):
            value = value.arrays if isinstance(value, _Pinned) else value
            if isinstance(value, np.ndarray):
                kind, size = View(numba.from_dtype(value.dtype), value.ndim), 1 + value.ndim
            else:
                kind, size = (inner := Table(value), inner.size) if isinstance(value, tuple) else (types.intp, 1)
            self.fields[name], self.size = (kind, self.size), self.size + size
        super().__init__(type(arrays).__name__)

    @property
    def key(self) -> object:
        return self.name, *self.fields.values()


class _Pinned:
    def __init__(self, arrays: tuple[Any, ...]) -> None:
        self.arrays, self.words = arrays, _words(arrays)
        self._memory = np.array(self.words, np.int64)
        self.address = self._memory.ctypes.data


def _words(arrays: tuple[Any, ...]) -> list[int]:
    words: list[int] = []
    for value in arrays:
        if isinstance(value, np.ndarray):
            words += (_address_at(id(value) + object.__basicsize__).value, *value.shape)
        else:
            words += (
                value.words if isinstance(value, _Pinned) else _words(value) if isinstance(value, tuple) else [value]
            )
    return words


def pinned(arrays: Arrays) -> Arrays:
    """Return a named tuple of contiguous arrays as an argument for entry points. Only kernels can read its fields."""
    return cast(Arrays, _Pinned(arrays))


extending.typeof_impl.register(_Pinned)(lambda value, _: Table(value.arrays))
extending.register_model(Table)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _WORD.as_pointer())
)


@extending.register_model(View)
class _ViewModel(extending.models.StructModel):
    def __init__(self, manager: Any, kind: View) -> None:
        super().__init__(
            manager, kind, [("data", types.CPointer(kind.dtype)), *zip("nm", [types.intp] * kind.ndim, strict=False)]
        )


def make_view(context: Any, builder: Any, kind: View, data: Any, *shape: Any) -> Any:
    layout = context.get_value_type(kind)
    return cgutils.pack_struct(builder, [builder.bitcast(data, layout.elements[0]), *shape])


@extending.unbox(Table)
def _unbox(kind: Table, pinned_object: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(pinned_object, "address")
    pointer = c.builder.bitcast(c.pyapi.long_as_voidptr(address), _WORD.as_pointer())
    c.pyapi.decref(address)
    return extending.NativeValue(pointer)


@extending.lower_cast(types.Array, View)
def _from_array(context: Any, builder: Any, given: Any, kind: View, value: Any) -> Any:
    array = context.make_array(given)(context, builder, value)
    return make_view(context, builder, kind, array.data, *cgutils.unpack_tuple(builder, array.shape))


@extending.infer_getattr
class _Fields(AttributeTemplate):
    key = Table

    def generic_resolve(self, table: Table, name: str) -> Any:
        return table.fields[name][0] if name in table.fields else None


@extending.lower_getattr_generic(Table)
def _field(context: Any, builder: Any, table: Table, address: Any, name: str) -> Any:
    kind, offset = table.fields[name]
    if isinstance(kind, Table):
        return builder.gep(address, [_WORD(offset)], inbounds=True)

    def word(position: int, of_type: Any = _WORD) -> Any:
        place = builder.gep(address, [_WORD(offset + position)], inbounds=True)
        loaded = builder.load(builder.bitcast(place, of_type.as_pointer()))
        loaded.set_metadata("invariant.load", builder.module.add_metadata([]))  # so loops need not read it again
        return loaded

    if not isinstance(kind, View):
        return word(0)
    return make_view(context, builder, kind, word(0, cgutils.voidptr_t), *map(word, range(1, 1 + kind.ndim)))


@extending.type_callable(len)
def _type_length(_: Any) -> Any:
    return lambda view: types.intp if isinstance(view, View) else None


@extending.lower_builtin(len, View)
def _length(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_value(arguments[0], 1)


def _index_type(index: Any) -> Any:
    return types.UniTuple(types.intp, 2) if isinstance(index, types.BaseTuple) else types.intp


@extending.type_callable(operator.getitem)
def _type_get(_: Any) -> Any:
    def typer(view: Any, index: Any) -> Any:
        if not isinstance(view, View):
            return None
        if isinstance(index, types.SliceType):
            return view(view, index)
        is_row = view.ndim == 2 and not isinstance(index, types.BaseTuple)
        return (View(view.dtype) if is_row else view.element)(view, _index_type(index))

    return typer


@extending.type_callable(operator.setitem)
def _type_set(_: Any) -> Any:
    return lambda view, index, value: (
        types.none(view, _index_type(index), view.dtype) if isinstance(view, View) else None
    )


def _place(context: Any, builder: Any, kind: View, view: Any, index: Any) -> Any:
    """Return the address of an element or of a row."""
    place, *shape = cgutils.unpack_tuple(builder, view, 1 + kind.ndim)
    indices = [index] if index.type == _WORD else cgutils.unpack_tuple(builder, index)
    for one, length, stride in zip(indices, shape, [*shape[1:], None], strict=False):
        if numba.config.BOUNDSCHECK:
            cgutils.do_boundscheck(context, builder, one, length)
        place = builder.gep(place, [builder.mul(one, stride) if stride else one], inbounds=True)
    return place


@extending.lower_builtin(operator.getitem, View, types.Any)
def _get(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (kind, index_kind), (view, index), result = signature.args, arguments, signature.return_type
    if isinstance(index_kind, types.SliceType):
        (data, length), (start, stop, _) = (
            cgutils.unpack_tuple(builder, view, 2),
            cgutils.unpack_tuple(builder, index, 3),
        )
        stop = builder.select(builder.icmp_signed("<", stop, length), stop, length)
        return make_view(context, builder, kind, builder.gep(data, [start], inbounds=True), builder.sub(stop, start))
    place = _place(context, builder, kind, view, index)
    if isinstance(result, View):
        return make_view(context, builder, result, place, builder.extract_value(view, 2))
    return context.cast(builder, builder.load(place, align=4), kind.dtype, result)


@extending.lower_builtin(operator.setitem, View, types.Any, types.Any)
def _set(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(arguments[2], _place(context, builder, signature.args[0], *arguments[:2]), align=4)
    return context.get_dummy_value()
