"""A leaner `range` for kernels.

Numba's own works out the number of turns first and counts it down beside the index. In a loop that runs
once or twice, that is most of the work.
"""

from typing import Any

from llvmlite import ir
from numba.core import types
from numba.core.imputils import RefType, iternext_impl, lower_builtin
from numba.core.typing.templates import ConcreteTemplate, infer_global
from numba.extending import models, register_model

_WORD = ir.IntType(64)
_STATE = ir.LiteralStructType([_WORD.as_pointer(), _WORD, _WORD])  # the next index, the stop and the step


class _Counter(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("tidegate.counter", types.int64)


register_model(_Counter)(lambda manager, kind: models.PrimitiveModel(manager, kind, _STATE))


def lean_range(*bounds: int) -> range:
    return range(*bounds)


class _Typing(ConcreteTemplate):  # type: ignore[misc]
    key = lean_range
    cases = tuple(_Counter()(*[types.int64] * count) for count in (1, 2, 3))


def _lower_range(context: Any, builder: ir.IRBuilder, signature: Any, bounds: Any) -> ir.Value:
    start, stop, step = (_WORD(0), bounds[0], _WORD(1)) if len(bounds) == 1 else (*bounds, _WORD(1))[:3]
    with builder.goto_entry_block():
        index = builder.alloca(_WORD)
    builder.store(start, index)
    state = _STATE(None)
    for position, part in enumerate((index, stop, step)):
        state = builder.insert_value(state, part, position)
    return state


def _lower_next(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any, result: Any) -> None:
    place, stop, step = (builder.extract_value(arguments[0], position) for position in range(3))
    index, is_rising = builder.load(place), builder.icmp_signed(">", step, _WORD(0))
    result.set_valid(builder.select(is_rising, *(builder.icmp_signed(test, index, stop) for test in "<>")))
    result.yield_(index)
    builder.store(builder.add(index, step, flags=["nsw"]), place)


infer_global(lean_range, types.Function(_Typing))
lower_builtin(lean_range, types.VarArg(types.Any))(_lower_range)
lower_builtin("getiter", _Counter)(lambda context, builder, signature, arguments: arguments[0])
lower_builtin("iternext", _Counter)(iternext_impl(RefType.UNTRACKED)(_lower_next))
