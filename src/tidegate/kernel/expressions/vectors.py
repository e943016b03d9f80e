"""The commonest operations, each as a plain loop over words that LLVM turns into vector instructions."""

from tidegate.kernel.expressions.operations import Instruction, Op
from tidegate.kernel.language.jit import inline
from tidegate.kernel.language.machine import float_of
from tidegate.kernel.language.pointers import Words
from tidegate.kernel.values.column import number_word
from tidegate.kernel.values.wide import MISSING


@inline
def _unless_missing(a: int, b: int, result: int) -> int:
    return MISSING if (a == MISSING) | (b == MISSING) else result


@inline
def _on_words(op: int, out: Words, a: Words, b: Words, count: int) -> None:
    if op == Op.AND:
        for row in range(count):
            out[row] = 0 if min(a[row], b[row]) == 0 else max(a[row], b[row])
    elif op == Op.OR:
        for row in range(count):
            out[row] = 1 if (a[row] == 1) | (b[row] == 1) else max(a[row], b[row])
    elif op == Op.NOT:
        for row in range(count):
            out[row] = MISSING if a[row] == MISSING else a[row] ^ 1
    elif op == Op.WORD_EQUAL:
        for row in range(count):
            out[row] = _unless_missing(a[row], b[row], a[row] == b[row])
    elif op == Op.WORD_LESS:
        for row in range(count):
            out[row] = _unless_missing(a[row], b[row], a[row] < b[row])
    elif op == Op.WORD_LESS_EQUAL:
        for row in range(count):
            out[row] = _unless_missing(a[row], b[row], a[row] <= b[row])
    elif op == Op.WORD_MULTIPLY:
        for row in range(count):
            out[row] = _unless_missing(a[row], b[row], a[row] * b[row])
    else:
        for row in range(count):
            out[row] = _unless_missing(a[row], b[row], a[row] + (b[row] if op == Op.WORD_ADD else -b[row]))


@inline
def _on_floats(op: int, out: Words, a: Words, b: Words, count: int) -> None:
    if op == Op.FLOAT_LESS:
        for row in range(count):
            out[row] = _unless_missing(a[row], b[row], float_of(a[row]) < float_of(b[row]))
    elif op == Op.FLOAT_LESS_EQUAL:
        for row in range(count):
            out[row] = _unless_missing(a[row], b[row], float_of(a[row]) <= float_of(b[row]))
    elif op == Op.FLOAT_ADD:
        for row in range(count):
            out[row] = number_word(float_of(a[row]) + float_of(b[row]))
    elif op == Op.FLOAT_SUBTRACT:
        for row in range(count):
            out[row] = number_word(float_of(a[row]) - float_of(b[row]))
    elif op == Op.FLOAT_MULTIPLY:
        for row in range(count):
            out[row] = number_word(float_of(a[row]) * float_of(b[row]))
    elif op == Op.FLOAT_DIVIDE:
        for row in range(count):
            out[row] = number_word(float_of(a[row]) / float_of(b[row]))
    elif op == Op.WORD_TO_FLOAT:
        for row in range(count):
            out[row] = _unless_missing(a[row], 0, number_word(a[row] / float_of(b[row])))
    else:
        for row in range(count):
            out[row] = b[row] if a[row] == MISSING else a[row]


@inline
def run_vectorised(instruction: Instruction, start: int, stop: int) -> None:
    out, a, b = instruction.out.data + start, instruction.a.data + start, instruction.b.data + start
    if instruction.op < Op.FLOAT_LESS:
        _on_words(instruction.op, out, a, b, stop - start)
    else:
        _on_floats(instruction.op, out, a, b, stop - start)
