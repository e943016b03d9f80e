"""`Model.predict_one` for the commonest arguments, read in place and scored without leaving machine code.

It holds the GIL throughout and runs no Python code, so one set of buffers serves every thread.
"""

import math

from llvmlite import ir

from tidegate.kernel.language.cpython import (
    PyObject,
    context_of,
    dict_item,
    float_value,
    int_value,
    new_float,
    tuple_item,
)
from tidegate.kernel.language.jit import KernelOnlyError, call_named, entry, inline, primitive
from tidegate.kernel.language.machine import I64, call, stack_words
from tidegate.kernel.language.pointers import Bytes, Floats, Struct, Words
from tidegate.kernel.scoring.job import ScoreJob
from tidegate.kernel.scoring.tables import Singles, Tables

_ADDRESS = ir.IntType(8).as_pointer()


class OneRow(Struct):
    job: ScoreJob  # its columns are one row long, and lie side by side
    scratch: Words
    row_kernel: int
    names: PyObject  # a tuple, or null if dicts are left to Python
    # The ids of the objects that arguments are recognised by.
    none: int
    float_type: int
    numpy_float_type: int
    int_type: int
    bool_type: int
    list_type: int
    tuple_type: int
    dict_type: int
    array_type: int
    float64_dtype: int
    float32_dtype: int


class _Array(PyObject):
    """The start of NumPy's array object, which its binary interface fixes."""

    data: Bytes
    dimension_count: int  # the low 32 bits
    shape: Words
    strides: Words
    owner: int
    dtype: int


@primitive(lambda builder, items: call_named(builder, "PySequence_Size", I64, items))
def _length(items: PyObject) -> int:
    raise KernelOnlyError


@primitive(lambda builder, *parts: call_named(builder, "PyList_GetItem", _ADDRESS, *parts))
def _list_item(items: PyObject, index: int) -> PyObject:
    raise KernelOnlyError


@primitive(lambda builder, *parts: call_named(builder, "PyByteArray_FromStringAndSize", _ADDRESS, *parts))
def _new_bytearray(content: Bytes, size: int) -> PyObject:
    raise KernelOnlyError


@primitive(lambda builder, value: call_named(builder, "Py_NewRef", _ADDRESS, value))
def _new_reference(value: PyObject) -> PyObject:
    raise KernelOnlyError


@inline
def _read_array(context: OneRow, array: _Array, row: Floats, count: int) -> bool:
    last = (array.dimension_count & 0xFFFFFFFF) - 1
    if not (last == 0 or (last == 1 and array.shape[0] == 1)) or array.shape[last] != count:
        return False
    data, stride = array.data, array.strides[last]
    if array.dtype == context.float64_dtype:
        for position in range(count):
            row[position] = Floats(data + position * stride)[0]
    elif array.dtype == context.float32_dtype:
        for position in range(count):
            row[position] = Singles(data + position * stride)[0]
    else:
        return False
    return True


@inline
def _read_items(context: OneRow, items: PyObject, row: Floats, count: int) -> bool:
    overflowed = stack_words(1)
    overflowed[0] = 0
    if items.type_id == context.dict_type:
        if not context.names:
            return False
    elif (items.type_id != context.list_type and items.type_id != context.tuple_type) or _length(
        items
    ) != count:
        return False
    for position in range(count):
        if items.type_id == context.list_type:
            item = _list_item(items, position)
        elif items.type_id == context.tuple_type:
            item = tuple_item(items, position)
        else:
            item = dict_item(items, tuple_item(context.names, position))
        if not item:
            return False
        if item.type_id == context.float_type or item.type_id == context.numpy_float_type:
            row[position] = float_value(item)
        elif item.type_id == context.int_type or item.type_id == context.bool_type:
            row[position] = int_value(item, overflowed)
            if overflowed[0]:
                return False
        elif item.address == context.none:
            row[position] = math.nan
        else:
            return False
    return True


@entry
def score_one(bound: PyObject, vector: PyObject) -> PyObject:
    """A float, a bytearray of several, or None for an argument that Python must convert first."""
    context = OneRow(context_of(bound))
    job = context.job
    model, row, scores = Tables(job.model), Floats(job.inputs[0]), Floats(job.outputs[0])
    if vector.type_id == context.array_type:
        understood = _read_array(context, _Array(vector), row, model.input_count)
    else:
        understood = _read_items(context, vector, row, model.input_count)
    if not understood:
        return _new_reference(PyObject(context.none))
    call(context.row_kernel, job.address, context.scratch.address, 0, 1)
    if model.output_count == 1:
        return PyObject(new_float(scores[0]))
    return _new_bytearray(Bytes(scores), 8 * model.output_count)
