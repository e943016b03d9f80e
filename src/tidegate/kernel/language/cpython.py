"""Kernels as Python built-in functions, and the calls of CPython's C API that they use.

A built-in costs about 20 ns to call and reads its argument in place, where converting the argument and
passing Numba's dispatcher costs several hundred. It runs with the GIL held.
"""

import ctypes
from collections.abc import Callable
from typing import Any

from llvmlite import ir

from tidegate.kernel.language.jit import Entry, Function, KernelOnlyError, call_named, inline, primitive
from tidegate.kernel.language.machine import I64
from tidegate.kernel.language.pointers import Bytes, Struct, Words

_ADDRESS = ir.IntType(8).as_pointer()
_TAKES_ONE_ARGUMENT = 0x0008  # METH_O


class PyObject(Struct):
    references: int
    type_id: int  # equals id(type(the object))


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_new_function = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


def builtin(
    function: Entry[[PyObject, PyObject], PyObject], context: Struct, keep_alive: object
) -> Callable[[Any], Any]:
    """A built-in of one argument that runs `function(bound, argument)`; see `context_of`."""
    definition = _MethodDefinition(b"tidegate_kernel", function.address, _TAKES_ONE_ARGUMENT, None)
    bound = (context.address, definition, keep_alive)
    made: Callable[[Any], Any] = _new_function(ctypes.addressof(definition), bound, None)
    return made


def _api(name: str, result: ir.Type) -> Callable[[Function], Function]:
    return primitive(lambda builder, *arguments: call_named(builder, name, result, *arguments))


@_api("PyTuple_GetItem", _ADDRESS)
def tuple_item(items: PyObject, index: int) -> PyObject:
    """A borrowed reference."""
    raise KernelOnlyError


@_api("PyDict_GetItem", _ADDRESS)
def dict_item(mapping: PyObject, key: PyObject) -> PyObject:
    """A borrowed reference, or null."""
    raise KernelOnlyError


@_api("PyDict_Size", I64)
def dict_size(mapping: PyObject) -> int:
    raise KernelOnlyError


@_api("PyLong_AsLongLongAndOverflow", I64)
def int_value(number: PyObject, overflowed: Words) -> int:
    """Sets the low half of `overflowed[0]` if the number needs more than 64 bits."""
    raise KernelOnlyError


@_api("PyLong_AsVoidPtr", _ADDRESS)
def _int_as_pointer(number: PyObject) -> Words:
    raise KernelOnlyError


@_api("PyFloat_AsDouble", ir.DoubleType())
def float_value(number: PyObject) -> float:
    raise KernelOnlyError


@_api("PyUnicode_AsUTF8AndSize", _ADDRESS)
def utf8_of(text: PyObject, size: Words) -> Bytes:
    """Null, with an exception set, for text that holds a lone surrogate."""
    raise KernelOnlyError


@_api("PyObject_Str", _ADDRESS)
def new_str(value: PyObject) -> PyObject:
    raise KernelOnlyError


@_api("PyObject_CallOneArg", _ADDRESS)
def new_result(function: PyObject, argument: PyObject) -> PyObject:
    raise KernelOnlyError


@_api("PyLong_FromLongLong", _ADDRESS)
def new_int(number: int) -> PyObject:
    raise KernelOnlyError


@_api("PyFloat_FromDouble", _ADDRESS)
def new_float(number: float) -> PyObject:
    raise KernelOnlyError


@_api("PyBytes_FromStringAndSize", _ADDRESS)
def new_bytes(content: Bytes, size: int) -> PyObject:
    raise KernelOnlyError


@_api("Py_DecRef", ir.VoidType())
def release(value: PyObject) -> None:
    raise KernelOnlyError


@_api("PyErr_Clear", ir.VoidType())
def clear_exception() -> None:
    raise KernelOnlyError


@inline
def context_of(bound: PyObject) -> Words:
    return _int_as_pointer(tuple_item(bound, 0))
