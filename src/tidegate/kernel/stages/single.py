"""One event, from its Python dict to its answer, in one call."""

from tidegate.kernel.language.cpython import (
    PyObject,
    clear_exception,
    context_of,
    dict_item,
    dict_size,
    float_value,
    int_value,
    new_bytes,
    new_int,
    new_result,
    new_str,
    release,
    utf8_of,
)
from tidegate.kernel.language.jit import entry, inline
from tidegate.kernel.language.machine import call, move_bytes, stack_words
from tidegate.kernel.language.pointers import WORD_BYTES, Bytes, Struct, Words
from tidegate.kernel.stages.commit import AnswerWord, answer_place
from tidegate.kernel.stages.program import Step
from tidegate.kernel.values.calendar import DAY, HOUR, MINUTE, SECOND
from tidegate.kernel.values.column import NOTHING, Column, load, store
from tidegate.kernel.values.fields import (
    SECRET,
    TEXT,
    Field,
    Reading,
    from_boolean,
    from_float,
    from_integer,
    from_nothing,
    from_text,
    from_time,
)
from tidegate.kernel.values.status import CULPRIT_SHIFT, FRESH, REPEAT, UNUSUAL
from tidegate.kernel.values.text import ROOM_WORDS, Texts, spell
from tidegate.kernel.values.times import midnight
from tidegate.kernel.values.wide import MISSING

TEXT_END = 0xFF  # never part of UTF-8


class KnownObjects(Struct):
    """Addresses, as `id` gives them."""

    dict_type: int
    str_type: int
    int_type: int
    float_type: int
    decimal_type: int
    datetime_type: int
    none: int
    true: int
    false: int
    utcoffset: PyObject


class NamedField(Struct):
    field: Field
    name: PyObject
    is_optional: int


class Single(Struct):
    known: KnownObjects
    texts: Texts
    status: Words
    scratch: Words
    field_count: int
    fields: NamedField
    step_count: int
    steps: Step
    word_count: int
    answer: AnswerWord
    text_count: int
    text_features: Words  # the address of each one's Column


@inline
def _from_datetime(known: KnownObjects, field: Field, moment: PyObject) -> Reading:
    """Reads the bytes that CPython's datetime macros read, which follow the header and the hash."""
    parts = Bytes(Words(moment + 1) + 1)
    has_zone, offset = parts[0], 0
    if has_zone:
        delta = new_result(known.utcoffset, moment)
        if not delta:
            clear_exception()
            return UNUSUAL, NOTHING
        has_zone = int(delta.address != known.none)
        if has_zone:
            # Days, seconds and microseconds, in 32 bits each.
            amounts = Words(delta + 1) + 1
            offset = (amounts[0] << 32 >> 32) * DAY + (amounts[0] >> 32) * SECOND + (amounts[1] & 0xFFFF_FFFF)
        release(delta)
    clock = midnight(parts[1] << 8 | parts[2], parts[3], parts[4])[1]
    clock += (
        parts[5] * HOUR + parts[6] * MINUTE + parts[7] * SECOND + (parts[8] << 16 | parts[9] << 8 | parts[10])
    )
    return from_time(field, clock - offset, has_zone)


@inline
def _from_str(field: Field, text: PyObject, room: Words) -> Reading:
    content = utf8_of(text, room)
    if not content:
        clear_exception()
        return UNUSUAL, NOTHING
    return from_text(field, content, room[0])


@inline
def _read(known: KnownObjects, field: Field, value: PyObject, room: Words) -> Reading:
    type_id = value.type_id
    if type_id == known.str_type:
        return _from_str(field, value, room)
    if type_id == known.float_type:
        return from_float(field, float_value(value))
    if type_id == known.int_type:
        room[0] = 0
        number = int_value(value, room)
        return (UNUSUAL, NOTHING) if room[0] else from_integer(field, number)
    if type_id == known.datetime_type:
        return _from_datetime(known, field, value)
    if value.address == known.none:
        return from_nothing(field)
    if value.address == known.true or value.address == known.false:
        return from_boolean(field, value.address == known.true)
    if type_id == known.decimal_type and field.kind != TEXT:
        text = new_str(value)
        if text:
            reading = _from_str(field, text, room)
            release(text)
            return reading
        clear_exception()
    return UNUSUAL, NOTHING


@inline
def _validate(job: Single, event: PyObject) -> int:
    if event.type_id != job.known.dict_type:
        return UNUSUAL
    found = 0
    for index in range(job.field_count):
        named = job.fields + index
        value, field = dict_item(event, named.name), named.field
        if not value and not named.is_optional:
            return UNUSUAL
        found += bool(value)
        if field.kind != SECRET:
            status, taken = _read(job.known, field, value, job.scratch) if value else from_nothing(field)
            if status != FRESH:
                return status | index << CULPRIT_SHIFT
            store(field.column, 0, taken)
    # An undeclared name may be an absent field, spelled another way.
    return UNUSUAL if found < job.field_count and dict_size(event) > found else FRESH


@entry
def run_single(bound: PyObject, event: PyObject) -> PyObject:
    """Returns bytes (the answer's words, then each text feature), or the status of a refusal as an int."""
    job = Single(context_of(bound))
    job.texts.clock += 1
    job.status[0] = _validate(job, event)
    for index in range(job.step_count):
        if job.status[0] > REPEAT:
            break
        call((job.steps + index).function, (job.steps + index).job, job.scratch.address, 0, 1)
    if job.status[0] > REPEAT:
        return new_int(job.status[0])
    for index in range(job.word_count):
        job.scratch[index] = answer_place(job.answer, index, 0)[0]
    size = job.word_count * WORD_BYTES
    for index in range(job.text_count):
        text, room = load(Column(job.text_features[index]), 0), stack_words(ROOM_WORDS)
        content, length = spell(job.texts, text, room) if text[1] != MISSING else (Bytes(room), 0)
        move_bytes(Bytes(job.scratch) + size, content, length)
        Bytes(job.scratch)[size + length] = TEXT_END
        size += length + 1
    return new_bytes(Bytes(job.scratch), size)
