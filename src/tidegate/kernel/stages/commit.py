"""Commit: keeps each new event's answer, and gives a repeat its first answer again.

An answer is a list of words: the verdict, the scores, then the features. The first two stay with the id for
good. Features would outweigh all other state, so only those of recent events are kept, in a ring.
"""

from tidegate.kernel.expressions.rules import FEATURES_FORGOTTEN
from tidegate.kernel.language.jit import branchy, entry, inline, kernel
from tidegate.kernel.language.pointers import Struct, Words
from tidegate.kernel.stages.ids import Ids, id_record
from tidegate.kernel.storage.heap import Heap, copy_words
from tidegate.kernel.values.column import get
from tidegate.kernel.values.status import FRESH, REPEAT
from tidegate.kernel.values.text import Texts, hold
from tidegate.kernel.values.wide import MISSING
from tidegate.kernel.windows.layout import Rows

RECENT_EVENTS = 32_768
# Twice as long, so that a chunk of up to RECENT_EVENTS rows overwrites nothing that it may yet recall.
_RING_EVENTS = 2 * RECENT_EVENTS
RING_STRIDE = _RING_EVENTS + 8  # the extra cache line keeps features out of each other's cache sets


class AnswerWord(Struct):
    data: Words
    stride: int
    starts_text: int


class Recent(Struct):
    """The ring follows, one feature word after another."""

    committed: int


class Commit(Struct):
    heap: Heap
    ids: Ids
    rows: Rows
    recent: Recent
    texts: Texts  # unset if no feature is text
    lasting_count: int
    word_count: int
    answer: AnswerWord


@inline
def answer_place(words: AnswerWord, index: int, row: int) -> Words:
    return (words + index).data + row * (words + index).stride


@inline
def _ring(job: Commit, index: int) -> Words:
    return Words(job.recent + 1) + (index - job.lasting_count) * RING_STRIDE


@kernel
def _keep_whole(job: Commit, start: int, stop: int) -> bool:
    """Copies the features of many rows at once, if all are fresh and the ring does not wrap among them."""
    statuses, place = 0, job.rows.sequence[start] & (_RING_EVENTS - 1)
    if stop - start == 1 or place + stop - start > _RING_EVENTS:
        return False
    for row in range(start, stop):
        statuses |= job.rows.status[row]
    for index in range(job.lasting_count, job.word_count if statuses == FRESH else 0):
        ring, word = _ring(job, index) + place, job.answer + index
        if word.stride == 1:
            copy_words(ring, word.data + start, stop - start)
        else:
            for row in range(start, stop):
                ring[row - start] = word.data[row * word.stride]
    return statuses == FRESH


@branchy
def _hold_texts(job: Commit, start: int, stop: int) -> None:
    """A text keeps its spelling for as long as it is in the ring."""
    for index in range(job.lasting_count, job.word_count):
        for row in range(start, stop if (job.answer + index).starts_text else start):
            if job.rows.status[row] == FRESH:
                place = job.rows.sequence[row] & (_RING_EVENTS - 1)
                hold(job.texts, get(answer_place(job.answer, index, row), 2), 1)
                hold(job.texts, (_ring(job, index)[place], _ring(job, index + 1)[place]), -1)


@branchy
def _commit(job: Commit, start: int, stop: int) -> None:
    status, sequence = job.rows.status, job.rows.sequence
    if job.texts:
        _hold_texts(job, start, stop)
    for index in range(job.lasting_count, job.word_count if not _keep_whole(job, start, stop) else 0):
        ring, words, stride = _ring(job, index), (job.answer + index).data, (job.answer + index).stride
        for row in range(start, stop):
            if status[row] == FRESH:
                ring[sequence[row] & (_RING_EVENTS - 1)] = words[row * stride]
    for row in range(start, stop):
        if status[row] > REPEAT:
            continue
        kept = Words(id_record(job.heap, job.ids, sequence[row]) + 1)
        if status[row] == FRESH:
            job.recent.committed += 1
            for index in range(job.lasting_count):
                kept[index] = answer_place(job.answer, index, row)[0]
            continue
        is_recent = job.recent.committed - sequence[row] <= RECENT_EVENTS
        for index in range(job.word_count):
            word = MISSING
            if index < job.lasting_count:
                word = kept[index]
            elif is_recent:
                word = _ring(job, index)[sequence[row] & (_RING_EVENTS - 1)]
            answer_place(job.answer, index, row)[0] = word
        for index in range(job.word_count if job.texts else 0):
            # Marks it as used, so that it outlasts the call even if the ring moves on.
            if (job.answer + index).starts_text:
                hold(job.texts, get(answer_place(job.answer, index, row), 2), 0)
        if not is_recent and job.word_count > job.lasting_count:
            answer_place(job.answer, 0, row)[0] |= FEATURES_FORGOTTEN


@entry
def commit(job: Commit, scratch: Words, start: int, stop: int) -> int:
    _commit(job, start, stop)
    return 0
