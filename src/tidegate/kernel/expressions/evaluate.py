"""Runs instructions over a range of rows."""

from tidegate.kernel.expressions.arithmetic import exact_arithmetic, float_function
from tidegate.kernel.expressions.lookups import Lookup, find_row
from tidegate.kernel.expressions.operations import Instruction, Op
from tidegate.kernel.expressions.texts import CaseTable, lower, starts_with
from tidegate.kernel.expressions.vectors import run_vectorised
from tidegate.kernel.language.jit import entry, inline
from tidegate.kernel.language.machine import float_of
from tidegate.kernel.language.pointers import Bytes, Struct, Words
from tidegate.kernel.values.calendar import DAY, HOUR, Zone, offset_at
from tidegate.kernel.values.column import NOTHING, get, load, number_word, store
from tidegate.kernel.values.text import Texts, pair
from tidegate.kernel.values.wide import MISSING, Wide, wide_equal, wide_less, wide_to_float, widen


class Evaluation(Struct):
    count: int
    instructions: Instruction
    overflows: Words  # a row's first overflow is recorded here
    texts: Texts
    zone: Zone


@inline
def _of_present(job: Evaluation, instruction: Instruction, a: Wide, b: Wide, scratch: Words) -> Wide:
    op = instruction.op
    if op == Op.PAIR:
        return pair(job.texts, a, b)
    if op == Op.LOWER:
        return lower(job.texts, CaseTable(instruction.table), a, Bytes(scratch))
    if op == Op.CELL:
        return get(Words(a[0]) + b[0], instruction.out.width)
    if op == Op.EQUAL:
        word = int(wide_equal(a, b))
    elif op == Op.LESS:
        word = int(wide_less(a, b))
    elif op == Op.LESS_EQUAL:
        word = int(not wide_less(b, a))
    elif op == Op.TO_FLOAT:
        word = number_word(wide_to_float(a) / float_of(b[0]))
    elif op == Op.HOUR:
        word = (a[0] + offset_at(job.zone, a[0])) // HOUR % 24
    elif op == Op.DAY:
        word = (a[0] + offset_at(job.zone, a[0]) - b[0]) // DAY
    elif op == Op.STARTS_WITH:
        word = starts_with(job.texts, a, b, instruction.c.data[0])
    elif op == Op.FIND_ROW:
        word = find_row(Lookup(instruction.table), a, b[0])
    else:
        word = number_word(float_function(op, float_of(a[0]), float_of(b[0])))
    return widen(word)


@inline
def _run_by_row(job: Evaluation, instruction: Instruction, scratch: Words, start: int, stop: int) -> None:
    op = instruction.op
    for row in range(start, stop):
        a, b = load(instruction.a, row), load(instruction.b, row)
        if op == Op.IS_MISSING:
            result = int(a[1] == MISSING), 0
        elif op == Op.COALESCE:
            result = b if a[1] == MISSING else a
        elif op == Op.SELECT:
            result = b if a[0] == 1 else load(instruction.c, row)
        elif a[1] == MISSING or b[1] == MISSING:
            result = NOTHING
        elif Op.ADD <= op <= Op.SUMMABLE:
            overflowed, result = exact_arithmetic(op, a, b)
            if overflowed and not job.overflows[row]:
                job.overflows[row] = instruction.overflow
        else:
            result = _of_present(job, instruction, a, b, scratch)
        store(instruction.out, row, result)


@inline
def _evaluate(job: Evaluation, scratch: Words, start: int, stop: int) -> None:
    for index in range(job.count):
        instruction = job.instructions + index
        if instruction.op < Op.IS_MISSING:
            run_vectorised(instruction, start, stop)
        else:
            _run_by_row(job, instruction, scratch, start, stop)


@entry
def evaluate(job: Evaluation, scratch: Words, start: int, stop: int) -> int:
    _evaluate(job, scratch, start, stop)
    return 0


@entry
def evaluate_one(job: Evaluation, scratch: Words, start: int, stop: int) -> int:
    """For the first row alone, so that the compiler can drop the loops."""
    _evaluate(job, scratch, 0, 1)
    return 0
