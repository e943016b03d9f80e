"""Sends for the memory that a single event will need. It changes nothing.

Each store has to follow a chain: slot, record, state, entries. A wave of events overlaps those waits. One
event can only overlap its stores with each other, so they all take each link of the chain together.
"""

from tidegate.kernel.language.jit import branchy, entry
from tidegate.kernel.language.pointers import Struct, Words
from tidegate.kernel.stages.admission import Admission
from tidegate.kernel.storage.heap import at
from tidegate.kernel.storage.table import Table, guess, prefetch_slot
from tidegate.kernel.values.column import load
from tidegate.kernel.windows.layout import KeyRecord, Store, Visit, log_of
from tidegate.kernel.windows.waves import key_record, prefetch_edges, prefetch_key


class Foresight(Struct):
    admission: Admission  # unset if events have no id
    store_count: int
    stores: Words  # those whose key needs no history


@branchy
def _foresee(job: Foresight, keys: Words) -> None:
    for index in range(job.store_count):
        store = Store(job.stores[index])
        prefetch_slot(store.heap, store.keys, load(store.by, 0))
    if job.admission:
        prefetch_slot(job.admission.heap, Table(job.admission.ids), load(job.admission.id, 0))
    for index in range(job.store_count):
        store = Store(job.stores[index])
        keys[index] = key_record(store, guess(store.heap, store.keys, load(store.by, 0))).address
    for index in range(job.store_count):
        if keys[index]:
            prefetch_key(Store(job.stores[index]), KeyRecord(keys[index]))
    visit = Visit(keys + job.store_count)
    for index in range(job.store_count):
        store, key = Store(job.stores[index]), KeyRecord(keys[index])
        if key and key.state:
            visit.log, visit.state = log_of(key), at(store.heap, key.state)
            prefetch_edges(store, visit, 1)


@entry
def foresee(job: Foresight, scratch: Words, start: int, stop: int) -> int:
    _foresee(job, scratch)
    return 0
