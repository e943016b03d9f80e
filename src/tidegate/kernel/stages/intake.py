"""Validate, for a frame: fills a field's column from an Arrow array."""

from tidegate.kernel.language.jit import entry, inline
from tidegate.kernel.language.pointers import Bytes, Floats, Struct, Words
from tidegate.kernel.values.column import NOTHING, store
from tidegate.kernel.values.fields import (
    Field,
    Reading,
    from_boolean,
    from_decimal,
    from_float,
    from_integer,
    from_nothing,
    from_text,
    from_time,
)
from tidegate.kernel.values.status import CULPRIT_SHIFT, FRESH

ABSENT, INTEGERS, FLOATS, STRING_VIEWS, DECIMALS, BOOLEANS, INSTANTS, CLOCK_TIMES = range(8)
_INLINE_VIEW_MAX = 12
_LOW_HALF = 0xFFFF_FFFF


class Source(Struct):
    form: int
    scale: int  # of a decimal, or of a time in seconds
    offset: int  # of the array in its buffers
    validity: Bytes  # unset if nothing is null
    values: Words
    text_buffers: Words


class Intake(Struct):
    field: Field
    culprit: int
    source: Source
    first_row: Words  # where in the source the chunk starts
    status: Words


@inline
def _bit(bits: Bytes, index: int) -> int:
    return bits[index >> 3] >> (index & 7) & 1


@inline
def _read(field: Field, source: Source, form: int, index: int) -> Reading:
    values = source.values
    if form == ABSENT or (source.validity and not _bit(source.validity, index)):
        return from_nothing(field)
    if form == INTEGERS:
        return from_integer(field, values[index])
    if form == FLOATS:
        return from_float(field, Floats(values)[index])
    if form >= INSTANTS:
        return from_time(
            field, values[index] // 1000 if source.scale == 9 else values[index], form == INSTANTS
        )
    if form == BOOLEANS:
        return from_boolean(field, _bit(Bytes(values), index))
    item = values + 2 * index
    if form == DECIMALS:
        return from_decimal(field, (item[0], item[1]), source.scale)
    size, content = item[0] & _LOW_HALF, Bytes(item) + 4
    if size > _INLINE_VIEW_MAX:
        content = Bytes(source.text_buffers[item[1] & _LOW_HALF]) + (item[1] >> 32)
    return from_text(field, content, size)


@entry
def take_column(job: Intake, scratch: Words, start: int, stop: int) -> int:
    field, source = job.field, job.source
    first, form = source.offset + job.first_row[0], source.form
    for row in range(start, stop):
        status, value = _read(field, source, form, first + row)
        store(field.column, row, value if status == FRESH else NOTHING)
        if status != FRESH and job.status[row] == FRESH:
            job.status[row] = status | job.culprit << CULPRIT_SHIFT
    return 0
