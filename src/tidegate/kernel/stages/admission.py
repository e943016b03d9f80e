"""Admit, the last stage that may refuse an event: tells new ids from repeats, and guards memory."""

from tidegate.kernel.language.jit import branchy, entry, inline
from tidegate.kernel.language.pointers import Struct, Words
from tidegate.kernel.stages.ids import Ids, add_id, find_id, id_record, is_mostly_rising
from tidegate.kernel.storage.heap import Heap, is_exhausted
from tidegate.kernel.storage.table import NOT_FOUND, Table, find, prefetch_slot, scramble
from tidegate.kernel.values.column import Column, load
from tidegate.kernel.values.status import CONFLICT, FRESH, MEMORY_FULL, NEW_KEY, REPEAT
from tidegate.kernel.windows.layout import Rows, is_entered

_PREFETCH_ROWS = 16


class Admission(Struct):
    heap: Heap
    ids: Ids
    rows: Rows
    id: Column
    field_count: int
    fields: Words  # the address of each Column


class KeyProbe(Struct):
    heap: Heap
    keys: Table
    by: Column
    where: Words


class MemoryGuard(Struct):
    heap_count: int
    heaps: Words
    limit_words: int  # past this much in use, new keys are refused
    ceiling_words: int  # past this much, every new event is
    status: Words
    admission: Admission  # unset if events have no id
    probe_count: int
    probes: KeyProbe


@branchy
def _admit(job: Admission, start: int, stop: int) -> None:
    heap, ids, status, sequence = job.heap, job.ids, job.rows.status, job.rows.sequence
    is_counting = is_mostly_rising(ids)
    for row in range(start, stop):
        if row + _PREFETCH_ROWS < stop and not is_counting:
            prefetch_slot(heap, Table(ids), load(job.id, row + _PREFETCH_ROWS))
        if status[row] != FRESH:
            continue
        digest = ids.seed
        for index in range(job.field_count):
            digest = scramble(digest, load(Column(job.fields[index]), row))
        known = ids.tail
        sequence[row] = add_id(heap, ids, load(job.id, row))
        record = id_record(heap, ids, sequence[row])
        if sequence[row] == known:
            record.digest = digest
        else:
            status[row] = REPEAT if record.digest == digest else CONFLICT


@entry
def admit(job: Admission, scratch: Words, start: int, stop: int) -> int:
    _admit(job, start, stop)
    return 0


@branchy
def _refusal(job: MemoryGuard, row: int, is_full: bool) -> int:
    if (
        job.admission
        and find_id(job.admission.heap, job.admission.ids, load(job.admission.id, row)) != NOT_FOUND
    ):
        return FRESH
    if is_full:
        return MEMORY_FULL
    for index in range(job.probe_count):
        probe = job.probes + index
        key = load(probe.by, row)
        if is_entered(key, probe.where, row) and find(probe.heap, probe.keys, key) == NOT_FOUND:
            return NEW_KEY
    return FRESH


@inline
def _pressure(job: MemoryGuard) -> int:
    used = 0
    for index in range(job.heap_count):
        heap = Heap(job.heaps[index])
        if is_exhausted(heap):
            return MEMORY_FULL
        used += heap.top - heap.freed
    return MEMORY_FULL if used > job.ceiling_words else NEW_KEY if used > job.limit_words else FRESH


@entry
def guard_memory(job: MemoryGuard, scratch: Words, start: int, stop: int) -> int:
    """Returns what is being refused: FRESH (nothing), NEW_KEY or MEMORY_FULL."""
    pressure = _pressure(job)
    for row in range(start, stop if pressure != FRESH else start):
        if job.status[row] == FRESH:
            job.status[row] = _refusal(job, row, pressure == MEMORY_FULL)
    return pressure
