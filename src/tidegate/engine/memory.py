"""The memory that kernels work in: arenas for state, and tables that describe the work."""

import mmap
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt

from tidegate.errors import MemoryLimitError
from tidegate.kernel.language.pointers import LINE_WORDS, WORD_BYTES, Pointer, Struct, Words
from tidegate.kernel.storage.heap import SIZE_CLASSES, Heap
from tidegate.kernel.storage.table import Table

Record = TypeVar("Record", bound=Struct)
WordArray = npt.NDArray[np.int64]

_SLAB_WORDS = 1024
_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000 if sys.platform == "linux" else 0)
_SMALL_PAGES_BYTES = 2 * 2**20  # a small arena stays small


def default_limit_bytes() -> int:
    """Half of what the machine, or the container, has."""
    size = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for file in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            size = min(size, int(Path("/sys/fs/cgroup", file).read_text()))
    return size // 2


def _fill(record: Record, fields: Mapping[str, Any]) -> Record:
    for name, value in fields.items():
        setattr(record, name, 0 if value is None else value)
    return record


class Arena:
    """A heap that never moves: its address space is reserved whole, and takes memory only as it is used."""

    def __init__(self, usable_bytes: int, spare_bytes: int = 0) -> None:
        try:
            self._mapping = mmap.mmap(
                -1, usable_bytes + spare_bytes, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE
            )
        except (OSError, OverflowError):
            raise MemoryLimitError(
                "There is too little address space for the memory limit. Lower memory_limit in the policy."
            ) from None
        self.use_huge_pages(False)
        self.heap = Heap.to(np.frombuffer(self._mapping, np.int64))
        self.heap.top = Heap.words + SIZE_CLASSES
        self.heap.top_max = usable_bytes // WORD_BYTES

    def use_huge_pages(self, wanted: bool) -> None:
        with suppress(AttributeError, OSError):
            self._mapping.madvise(mmap.MADV_HUGEPAGE if wanted else mmap.MADV_NOHUGEPAGE, _SMALL_PAGES_BYTES)

    def root(self, kind: type[Record], extra_words: int = 0, **fields: Any) -> Record:
        """A record that lasts as long as the arena."""
        record = kind(Words(self.heap) + self.heap.top)
        self.heap.top += kind.words + extra_words
        return _fill(record, fields)

    def table(self, width: int, seed: int) -> Table:
        return self.root(Table, width=width, seed=seed)

    @property
    def used_bytes(self) -> int:
        return (self.heap.top - self.heap.freed) * WORD_BYTES


class Tables:
    """Owns records and arrays that kernels point to. Small ones lie side by side, to share cache lines."""

    def __init__(self) -> None:
        self._owned: list[object] = []
        self._slab: WordArray = np.zeros(0, np.int64)

    def array(self, count: int) -> WordArray:
        """Zeroed words. A long array starts on a cache line."""
        if count > len(self._slab):
            block = np.zeros(max(count, _SLAB_WORDS) + LINE_WORDS, np.int64)
            self._owned.append(block)
            block = block[-block.ctypes.data // WORD_BYTES % LINE_WORDS :]
            if count > _SLAB_WORDS // 2:
                return block[:count]
            self._slab = block
        array, self._slab = self._slab[:count], self._slab[count:]
        return array

    def words(self, values: Iterable[int | Pointer]) -> Words:
        listed = [int(value) for value in values]
        array = self.array(len(listed))
        array[:] = listed
        return Words.to(array)

    def record(self, kind: type[Record], /, **fields: Any) -> Record:
        return self.records(kind, [fields])

    def records(self, kind: type[Record], rows: Sequence[Mapping[str, Any]]) -> Record:
        """Points at the first of several records."""
        first = kind.to(self.array(kind.words * len(rows)))
        for index, fields in enumerate(rows):
            _fill(first + index, fields)
        return first
