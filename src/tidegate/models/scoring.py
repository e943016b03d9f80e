"""Runs a program's kernels from Python: on columns with any number of threads, or on one row."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidegate.kernel.language.cpython import builtin
from tidegate.kernel.language.pointers import WORD_BYTES, Words
from tidegate.kernel.scoring.job import ScoreJob
from tidegate.kernel.scoring.one_row import OneRow, score_one
from tidegate.models.definition import Definition, Numbers
from tidegate.models.layouts.program import Program, aligned_words, records

_CHUNK_BYTES = 512 * 1024  # of columns, which should stay in the cache between being copied and being read
_ROW_STEP = 256


class Workspace:
    """One thread's job, scratch, and columns for a chunk of rows."""

    def __init__(self, program: Program, input_count: int, output_count: int, rows: int) -> None:
        self.rows = rows
        # Columns a power of two apart would share a cache set.
        self._columns = np.zeros((input_count + output_count, rows + 8 if rows > 1 else 1))
        self.inputs, self.outputs = self._columns[:input_count, :rows], self._columns[input_count:, :rows]
        self._addresses = self._columns.ctypes.data + np.arange(len(self._columns)) * self._columns.strides[0]
        self._tables, self._words = program.tables, aligned_words(program.scratch_words + ScoreJob.words)
        self.scratch = Words.to(self._words)
        self.job = ScoreJob(self.scratch + program.scratch_words)
        self.job.model = Words.to(program.tables)
        self.job.inputs = Words.to(self._addresses)
        self.job.outputs = self.job.inputs + input_count


class BulkScorer:
    def __init__(self, program: Program, input_count: int, output_count: int) -> None:
        self._program, self._input_count, self._output_count = program, input_count, output_count
        self._chunk_rows = _ROW_STEP * max(
            1, _CHUNK_BYTES // ((input_count + output_count) * WORD_BYTES * _ROW_STEP)
        )
        self._idle: list[Workspace] = []

    def score(self, columns: NDArray[Any] | list[NDArray[Any]], threads: int) -> Numbers:
        """A row of outputs for each row of the columns."""
        rows = len(columns[0])
        scores = np.empty((rows, self._output_count))
        threads = min(threads, rows // _ROW_STEP)
        if threads <= 1:
            self._score_range(columns, scores, 0, rows)
            return scores
        ends = [rows * part // threads for part in range(threads + 1)]
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda *span: self._score_range(columns, scores, *span), ends, ends[1:]))
        return scores

    def _score_range(self, columns: Any, scores: Numbers, start: int, stop: int) -> None:
        try:
            space = self._idle.pop()
        except IndexError:
            space = Workspace(self._program, self._input_count, self._output_count, self._chunk_rows)
        for first in range(start, stop, space.rows):
            count = min(space.rows, stop - first)
            if isinstance(columns, list):
                for target, column in zip(space.inputs, columns, strict=True):
                    target[:count] = column[first : first + count]
            else:
                space.inputs[:, :count] = columns[:, first : first + count]
            self._program.bulk_kernel(space.job, space.scratch, 0, count)
            scores[first : first + count] = space.outputs[:, :count].T
        self._idle.append(space)


def row_scorer(program: Program, definition: Definition) -> Callable[[Any], Any]:
    """The built-in that scores one row; see `score_one`."""
    space = Workspace(program, definition.input_count, definition.base.size, rows=1)
    names = None if definition.categories else tuple(map(sys.intern, definition.input_names or ()))
    context = records(
        OneRow,
        job=space.job.address,
        scratch=space.scratch.address,
        row_kernel=program.row_kernel.address,
        names=id(names) if names else 0,
        none=id(None),
        numpy_float_type=id(np.float64),
        array_type=id(np.ndarray),
        float64_dtype=id(np.dtype(np.float64)),
        float32_dtype=id(np.dtype(np.float32)),
        **{f"{kind.__name__}_type": id(kind) for kind in (float, int, bool, list, tuple, dict)},
    )
    return builtin(score_one, OneRow.to(context), keep_alive=(context, space, names))
