"""Finds the event that a label is for, and tells every store that counts labels."""

from tidegate.kernel.language.jit import entry
from tidegate.kernel.language.pointers import Struct, Words
from tidegate.kernel.stages.ids import Ids, find_id
from tidegate.kernel.storage.heap import Heap
from tidegate.kernel.storage.table import NOT_FOUND, Table, record_of
from tidegate.kernel.values.column import Column, get, load
from tidegate.kernel.values.status import AMBIGUOUS_ID, FRESH, UNKNOWN_ID
from tidegate.kernel.values.text import Texts, pair
from tidegate.kernel.values.wide import MISSING
from tidegate.kernel.windows.labels import relabel
from tidegate.kernel.windows.layout import Store


class Labelling(Struct):
    heap: Heap
    ids: Ids
    kind_heap: Heap
    kinds: Table  # unset if events have no kind
    texts: Texts
    status: Words
    id: Column
    kind: Column
    label: Words
    store_count: int
    stores: Words


@entry
def apply_labels(job: Labelling, scratch: Words, start: int, stop: int) -> int:
    for row in range(start, stop):
        event_id, kind = load(job.id, row), load(job.kind, row)
        tries_every_kind = bool(job.kinds) and kind[1] == MISSING
        sequence, matches = NOT_FOUND, 0
        for number in range(job.kinds.tail if tries_every_kind else 1):
            if tries_every_kind:
                kind = get(record_of(job.kind_heap, job.kinds, number), 2)
            found = find_id(job.heap, job.ids, pair(job.texts, kind, event_id) if job.kinds else event_id)
            sequence, matches = max(sequence, found), matches + (found != NOT_FOUND)
        job.status[row] = FRESH if matches == 1 else AMBIGUOUS_ID if matches else UNKNOWN_ID
        for index in range(job.store_count if matches == 1 else 0):
            relabel(Store(job.stores[index]), sequence << 1 | job.label[row])
    return 0
