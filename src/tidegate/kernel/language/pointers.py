"""Typed pointers that mean the same in a kernel and in plain Python.

Kernels take pointers rather than arrays, since each array costs reference counting and dispatch time.
Nothing checks bounds, so whoever builds a table validates it first.

`Words(x)` casts an address or any other pointer. `p + n` moves by n items, `p[n]` reads an item,
`p.address` is the integer address, and a null pointer is false.
"""

import ctypes
import operator
import sys
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy.typing as npt
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global
from numba.extending import models, register_model, type_callable

WORD_BYTES = 8
LINE_WORDS = 8  # in a cache line
_BYTE = ir.IntType(8)
_WORD = ir.IntType(64)
_ADDRESS = _BYTE.as_pointer()

Item = TypeVar("Item", int, float)


def _lower_cast(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    (target,) = arguments
    return target if isinstance(signature.args[0], PointerType) else builder.inttoptr(target, _ADDRESS)


class Pointer:
    """An address, and the size of what lies there."""

    __slots__ = ("address",)
    item_bytes: ClassVar[int] = 1
    address: int

    def __init__(self, target: "int | Pointer") -> None:
        self.address = target.address if isinstance(target, Pointer) else target

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        type_callable(cls)(lambda context: lambda target: PointerType(cls))
        lower_builtin(cls, types.Any)(_lower_cast)

    @classmethod
    def to(cls, array: npt.NDArray[Any]) -> Self:
        """Points at an array's first item. The caller keeps the array alive."""
        return cls(array.ctypes.data)

    def __add__(self, items: int) -> Self:
        return type(self)(self.address + items * self.item_bytes)

    def __bool__(self) -> bool:
        return self.address != 0

    def __index__(self) -> int:
        return self.address


class Items(Pointer, Generic[Item]):
    """Points at numbers, which a kernel reads widened to 64 bits."""

    __slots__ = ()
    stored: ClassVar[types.Number]
    _ctype: ClassVar[Any]

    def __init_subclass__(cls, stored: types.Number, ctype: Any) -> None:
        super().__init_subclass__()
        cls.stored, cls._ctype, cls.item_bytes = stored, ctype, ctypes.sizeof(ctype)

    def __getitem__(self, index: int) -> Item:
        item: Item = self._ctype.from_address(self.address + index * self.item_bytes).value
        return item

    def __setitem__(self, index: int, item: Item) -> None:
        self._ctype.from_address(self.address + index * self.item_bytes).value = item


class Bytes(Items[int], stored=types.uint8, ctype=ctypes.c_uint8):
    __slots__ = ()


class Words(Items[int], stored=types.int64, ctype=ctypes.c_int64):
    __slots__ = ()


class Floats(Items[float], stored=types.float64, ctype=ctypes.c_double):
    __slots__ = ()


class Struct(Pointer):
    """Points at a record whose annotated fields are one word each: an int, a float or a pointer."""

    __slots__ = ()
    field_types: ClassVar[dict[str, Any]] = {}
    words: ClassVar[int] = 0

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        scope = vars(sys.modules[cls.__module__]) | {cls.__name__: cls}
        own = {
            name: scope[hint] if isinstance(hint, str) else hint for name, hint in cls.__annotations__.items()
        }
        assert not own.keys() & dir(Struct), "a field would hide an attribute of Struct"
        cls.field_types = cls.field_types | own
        cls.words = len(cls.field_types)
        cls.item_bytes = cls.words * WORD_BYTES
        for position, (name, kind) in enumerate(cls.field_types.items()):
            setattr(cls, name, _python_field(position, kind))


def _python_field(position: int, kind: Any) -> property:
    view: Any = Floats if kind is float else Words

    def write(record: Struct, value: Any) -> None:
        view(record)[position] = value if kind is float else int(value)

    return property(lambda record: kind(view(record)[position]), write)


class PointerType(types.Type):  # type: ignore[misc]
    """Numba's view of a Pointer subclass."""

    def __init__(self, target: type[Pointer]) -> None:
        self.target = target
        super().__init__(f"{target.__module__}.{target.__qualname__}")


register_model(PointerType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _ADDRESS))


def numba_type(hint: Any) -> types.Type:
    """The machine type of an annotation."""
    if isinstance(hint, type) and issubclass(hint, Pointer):
        return PointerType(hint)
    if getattr(hint, "__origin__", None) is tuple:
        return types.BaseTuple.from_types([numba_type(part) for part in hint.__args__])
    return {int: types.int64, float: types.float64, bool: types.boolean, type(None): types.none}[hint]


def _place(builder: ir.IRBuilder, base: ir.Value, index: ir.Value, item: ir.Type) -> ir.Value:
    return builder.gep(builder.bitcast(base, item.as_pointer()), [index])


def _widened(pointer: PointerType) -> types.Type:
    return types.float64 if isinstance(pointer.target.stored, types.Float) else types.int64  # type: ignore[attr-defined]


def _operator(operation: Any, signature_for: Any) -> Any:
    """Types an operator on pointers, and returns the decorator that lowers it."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = operation

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return signature_for(arguments[0]) if isinstance(arguments[0], PointerType) else None

    infer_global(operation)(Template)
    return lower_builtin(operation, PointerType, types.VarArg(types.Any))


def _lower_add(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    base, items = arguments
    return _place(builder, base, builder.mul(items, _WORD(signature.args[0].target.item_bytes)), _BYTE)


def _lower_read(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    stored = signature.args[0].target.stored
    item = builder.load(_place(builder, arguments[0], arguments[1], context.get_value_type(stored)), align=1)
    return context.cast(builder, item, stored, signature.return_type)


def _lower_write(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    base, index, item = arguments
    stored = signature.args[0].target.stored
    item = context.cast(builder, item, signature.args[2], stored)
    builder.store(item, _place(builder, base, index, item.type), align=1)
    return context.get_dummy_value()


def _lower_truth(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    return cgutils.is_not_null(builder, arguments[0])


def _lower_not(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    return cgutils.is_null(builder, arguments[0])


_operator(operator.add, lambda p: p(p, types.int64))(_lower_add)
_operator(operator.iadd, lambda p: p(p, types.int64))(_lower_add)
_operator(operator.getitem, lambda p: _widened(p)(p, types.int64))(_lower_read)
_operator(operator.setitem, lambda p: types.none(p, types.int64, _widened(p)))(_lower_write)
_operator(bool, lambda p: types.boolean(p))(_lower_truth)
_operator(operator.not_, lambda p: types.boolean(p))(_lower_not)


class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = PointerType

    def generic_resolve(self, pointer: Any, name: str) -> types.Type | None:
        if name == "address":
            return types.int64
        hint = getattr(pointer.target, "field_types", {}).get(name)
        return hint and numba_type(hint)


def _field(context: Any, builder: ir.IRBuilder, pointer: Any, base: ir.Value, name: str) -> tuple[Any, Any]:
    fields = pointer.target.field_types
    kind = numba_type(fields[name])
    return kind, _place(builder, base, _WORD(list(fields).index(name)), context.get_value_type(kind))


def _lower_get(context: Any, builder: ir.IRBuilder, pointer: Any, base: ir.Value, name: str) -> ir.Value:
    if name == "address":
        return builder.ptrtoint(base, _WORD)
    return builder.load(_field(context, builder, pointer, base, name)[1])


def _lower_set(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any, name: str) -> None:
    kind, place = _field(context, builder, signature.args[0], arguments[0], name)
    builder.store(context.cast(builder, arguments[1], signature.args[1], kind), place)


infer_getattr(_Fields)
lower_getattr_generic(PointerType)(_lower_get)
lower_setattr_generic(PointerType)(_lower_set)
