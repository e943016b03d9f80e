"""Builds the kernel's index of a list or table."""

import numpy as np

from tidegate.engine.columns import FieldFor, read_words
from tidegate.engine.memory import Arena, Tables, WordArray
from tidegate.engine.wording import bad_value, cell_at
from tidegate.errors import PolicyError
from tidegate.inputs.batch import Batch, Problem
from tidegate.inputs.columns import ColumnSpec
from tidegate.kernel.expressions.lookups import KeyRows, Lookup, index_keys
from tidegate.kernel.language.pointers import Words
from tidegate.kernel.values.calendar import EARLIEST
from tidegate.kernel.values.wide import MISSING
from tidegate.policy.lookups import LookupSource

_ARENA_BYTES_PER_ROW = 256  # several times what a key takes, even at the index's emptiest
_ARENA_BYTES_MIN = 4 * 2**20


def checked_words(batch: Batch, spec: ColumnSpec, field_for: FieldFor, *, keep: bool) -> WordArray:
    words, status = read_words(batch.frame, spec, field_for, keep=keep)
    if status.any():
        row = int(np.flatnonzero(status)[0])
        cause = bad_value(int(status[row]), spec, cell_at(batch.frame, spec.name, row))
        raise PolicyError(batch.describe(Problem(row, spec.name, cause)))
    return words


class LoadedLookup:
    def __init__(self, source: LookupSource, tables: Tables, field_for: FieldFor, seed: int) -> None:
        self._source = source
        for batch in source.batches:
            if batch.problems:
                raise PolicyError(batch.describe(batch.problems[0]))

        def read(spec: ColumnSpec, *, keep: bool = False) -> WordArray:
            return np.concatenate(
                [checked_words(batch, spec, field_for, keep=keep) for batch in source.batches]
            )

        keys = read(source.key)
        since = read(source.valid_from) if source.valid_from else np.full((len(keys), 1), MISSING)
        since[since == MISSING] = EARLIEST
        rows = np.hstack([since, *(read(cell, keep=True) for cell in source.cells)])
        order = np.flatnonzero(keys[:, 1] != MISSING)
        if source.valid_from or source.cells:
            order = order[np.lexsort((since[order, 0], keys[order, 0], keys[order, 1]))]
            self._refuse_contradictions(keys[order], rows[order], order)
        keys, self._rows = keys[order], rows[order]
        self.arena = Arena(_ARENA_BYTES_MIN + len(keys) * _ARENA_BYTES_PER_ROW)
        table = self.arena.table(KeyRows.words, seed)
        self.lookup = tables.record(
            Lookup, heap=self.arena.heap, table=table, rows=Words.to(self._rows), row_words=rows.shape[1]
        )
        index_keys(self.lookup, Words.to(keys), len(keys))

    def _refuse_contradictions(self, keys: WordArray, rows: WordArray, order: WordArray) -> None:
        is_same_key = (keys[1:] == keys[:-1]).all(axis=1) & (rows[1:, 0] == rows[:-1, 0])
        clashes = np.flatnonzero(is_same_key & (rows[1:] != rows[:-1]).any(axis=1))
        if len(clashes):
            row, key = int(order[clashes + 1].min()), self._source.key.name
            for batch in self._source.batches:
                if row < batch.frame.height:
                    cause = f"the key {batch.frame[key][row]!r} is listed again, with other values"
                    raise PolicyError(batch.describe(Problem(row, key, cause)))
                row -= batch.frame.height
