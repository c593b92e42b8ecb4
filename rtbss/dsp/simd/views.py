"""Indexing that loads and stores sixteen lanes at once, inside kernels.

`reals(array)` views a C-contiguous float32 array of shape (..., LANES), and `complexes(array)` one of shape
(..., 2, LANES). A full index reads or writes a value of `lanes`; a shorter one gives a smaller view.
`view.shape` leaves out the trailing axes. Indices are neither checked nor wrapped.

A view borrows its memory. View the kernel's arguments only, never an array made inside it, which numba may
free early. For working storage call `real_scratch`, `complex_scratch` or `array_scratch`, outside any loop.
"""

import operator
from functools import reduce
from itertools import accumulate
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import infer_global
from numba.extending import intrinsic, lower_builtin, make_attribute_wrapper, models, register_model

from rtbss.dsp.simd.lanes import COMPLEX, REAL, VECTOR, Typing, parts_of, value_of

type View = Any  # for annotations


class _View(types.Type):
    def __init__(self, ndim: int, parts: int) -> None:
        self.ndim, self.parts = ndim, parts  # parts: 1 for real, 2 for complex
        super().__init__(f"lanes_view({ndim}, {parts})")


@register_model(_View)
class _ViewModel(models.StructModel):
    def __init__(self, manager: Any, kind: _View) -> None:
        members = [("data", types.CPointer(REAL)), ("shape", types.UniTuple(types.intp, kind.ndim))]
        super().__init__(manager, kind, members)


make_attribute_wrapper(_View, "shape", "shape")


def _make(builder: Any, data: Any, shape: list[Any]) -> Any:
    return cgutils.pack_struct(
        builder, [builder.bitcast(data, VECTOR.as_pointer()), cgutils.pack_array(builder, shape)]
    )


def _integers(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    if isinstance(kind, types.Integer):
        return [context.cast(builder, value, kind, types.intp)]
    items = zip(cgutils.unpack_tuple(builder, value), kind, strict=True)
    return [context.cast(builder, item, item_kind, types.intp) for item, item_kind in items]


def _locate(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, list[Any]]:
    """The address that an index names, and the shape of what lies there."""
    data, extents = cgutils.unpack_tuple(builder, args[0], 2)
    shape = cgutils.unpack_tuple(builder, extents)
    index = _integers(context, builder, signature.args[1], args[1])
    offset = cgutils.intp_t(0)
    for axis, extent in enumerate(shape):
        offset = builder.mul(offset, extent)
        if axis < len(index):
            offset = builder.add(offset, index[axis])
    return builder.gep(data, [builder.mul(offset, cgutils.intp_t(signature.args[0].parts))]), shape[len(index) :]


def _axes_left(view: _View, index: Any) -> int:
    return view.ndim - (1 if isinstance(index, types.Integer) else len(index))


@infer_global(operator.getitem)
class _GetTyping(Typing):
    def generic(self, args: tuple[Any, ...], keywords: Any) -> Any:
        view, index = args
        if not isinstance(view, _View) or (left := _axes_left(view, index)) < 0:
            return None
        return (_View(left, view.parts) if left else (REAL, COMPLEX)[view.parts - 1])(*args)


@infer_global(operator.setitem)
class _SetTyping(Typing):
    def generic(self, args: tuple[Any, ...], keywords: Any) -> Any:
        view, index, value = args
        if not isinstance(view, _View) or _axes_left(view, index) or (value == COMPLEX and view.parts == 1):
            return None
        return types.none(*args)


@lower_builtin(operator.getitem, _View, types.Integer)
@lower_builtin(operator.getitem, _View, types.BaseTuple)
def _get(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address, shape = _locate(context, builder, signature, args)
    if shape:
        return _make(builder, address, shape)
    parts = range(signature.args[0].parts)
    return value_of(builder, [builder.load(cgutils.gep(builder, address, part), align=4) for part in parts])


@lower_builtin(operator.setitem, _View, types.Integer, types.Any)
@lower_builtin(operator.setitem, _View, types.BaseTuple, types.Any)
def _set(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address, _ = _locate(context, builder, signature, args)
    parts = [*parts_of(context, builder, signature.args[2], args[2]), ir.Constant(VECTOR, None)]
    for part in range(signature.args[0].parts):
        builder.store(parts[part], cgutils.gep(builder, address, part), align=4)
    return context.get_dummy_value()


def _view_of(array: Any, parts: int) -> Any:
    if not (isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"):
        return None
    view = _View(array.ndim - parts, parts)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = context.make_array(array)(context, builder, args[0])
        return _make(builder, source.data, cgutils.unpack_tuple(builder, source.shape)[: view.ndim])

    return view(array), lower


def _scratch(shape: Any, parts: int) -> Any:
    view = _View(1 if isinstance(shape, types.Integer) else len(shape), parts)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        extents = _integers(context, builder, shape, args[0])
        count = cgutils.intp_t(parts)
        for extent in extents:
            count = builder.mul(count, extent)
        return _make(builder, builder.alloca(VECTOR, size=count), extents)

    return view(shape), lower


@intrinsic
def reals(typing: Any, array: Any) -> Any:
    return _view_of(array, 1)


@intrinsic
def complexes(typing: Any, array: Any) -> Any:
    return _view_of(array, 2)


@intrinsic
def real_scratch(typing: Any, shape: Any) -> Any:
    """Uninitialised storage on the stack, at 64 bytes an item. A thread may have only 512 kB in all."""
    return _scratch(shape, 1)


@intrinsic
def complex_scratch(typing: Any, shape: Any) -> Any:
    """As `real_scratch`, at 128 bytes an item."""
    return _scratch(shape, 2)


@intrinsic
def array_scratch(typing: Any, shape: Any) -> Any:
    """As `real_scratch`, but a plain float64 array. `np.empty` takes a tenth of a second to compile for each use."""
    array = types.Array(types.float64, 1 if isinstance(shape, types.Integer) else len(shape), "C")

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        extents, made = _integers(context, builder, shape, args[0]), context.make_array(array)(context, builder)
        strides = list(accumulate(extents[:0:-1], builder.mul, initial=cgutils.intp_t(8)))
        data = builder.alloca(ir.DoubleType(), size=reduce(builder.mul, extents))
        context.populate_array(made, data=data, shape=extents, strides=strides[::-1], itemsize=8, meminfo=None)
        return made._getvalue()

    return array(shape), lower
