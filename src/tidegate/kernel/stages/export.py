"""Copies a chunk's results into Arrow buffers."""

from tidegate.kernel.expressions.rules import ACTION_MASK
from tidegate.kernel.language.jit import entry
from tidegate.kernel.language.machine import move_bytes, stack_words
from tidegate.kernel.language.pointers import Bytes, Struct, Words
from tidegate.kernel.storage.heap import copy_words
from tidegate.kernel.values.column import Column, get
from tidegate.kernel.values.text import ROOM_WORDS, Texts, spell
from tidegate.kernel.values.wide import MISSING


class Export(Struct):
    column: Column
    first_row: Words  # a multiple of 64, so that threads never share a word of a bitmap
    values: Words
    width: int  # in words; 0 is a bitmap
    validity: Words


@entry
def export_column(job: Export, scratch: Words, start: int, stop: int) -> int:
    words, width, first = job.column.data, job.column.width, job.first_row[0]
    values = job.values + first * job.width
    if job.width == width:
        copy_words(values, words, stop * width)
    elif job.width == 2:
        for row in range(stop):
            values[2 * row], values[2 * row + 1] = words[row], words[row] >> 63
    for group in range(0, stop, 64):
        count, present, truths = min(64, stop - group), 0, 0
        if width == 1:
            for bit in range(count):
                present |= int(words[group + bit] != MISSING) << bit
        else:
            for bit in range(count):
                present |= int(words[2 * (group + bit) + 1] != MISSING) << bit
        job.validity[(first + group) >> 6] = present
        if not job.width:
            for bit in range(count):
                truths |= (words[group + bit] & 1) << bit
            job.values[(first + group) >> 6] = truths
    return 0


class ActionExport(Struct):
    verdicts: Words
    first_row: Words
    names: Words  # each action as an Arrow string view
    views: Words


@entry
def export_actions(job: ActionExport, scratch: Words, start: int, stop: int) -> int:
    verdicts, names, views = job.verdicts, job.names, job.views + 2 * job.first_row[0]
    for row in range(stop):
        name = names + 2 * (verdicts[row] & ACTION_MASK)
        views[2 * row], views[2 * row + 1] = name[0], name[1]
    return 0


@entry
def spell_texts(texts: Texts, values: Words, count: int, offsets: Words, spelled: Bytes) -> None:
    """Writes where each text ends and, if given room for them, the texts' bytes."""
    room = stack_words(ROOM_WORDS)
    for row in range(count):
        value = get(values + 2 * row, 2)
        content, size = spell(texts, value, room) if value[1] != MISSING else (Bytes(room), 0)
        if spelled:
            move_bytes(spelled + offsets[row], content, size)
        offsets[row + 1] = offsets[row] + size
