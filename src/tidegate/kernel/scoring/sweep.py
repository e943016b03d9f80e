"""Finds leaves with byte vectors: for trees of up to 256 leaves that only compare numbers.

An input first becomes a code, the count of thresholds below it, which loses nothing that the trees can
tell apart. A single row then meets many trees at once, and a block of rows meets one tree at a time.
"""

import math

from tidegate.kernel.language.jit import entry, inline, kernel
from tidegate.kernel.language.pointers import WORD_BYTES, Bytes, Floats, Struct, Words
from tidegate.kernel.scoring.job import ScoreJob
from tidegate.kernel.scoring.links import finish
from tidegate.kernel.scoring.sums import ROWS_PER_BLOCK, TREES_PER_GROUP, adder, begin_sums
from tidegate.kernel.scoring.tables import Forest, Indices
from tidegate.kernel.scoring.vectors import (
    BIAS,
    MARKS_PER_STEP,
    MAX_CODES,
    TREES_PER_BAND,
    count_below,
    sweep_band,
    sweep_block,
)

MAX_LEAVES = 256
MAX_MARKS = MARKS_PER_STEP**2 - 1
RULER_WORDS = MARKS_PER_STEP + MARKS_PER_STEP**2
_FEWEST_ROWS_FOR_A_BLOCK = 48
_ROW_CODE_BYTES = MAX_CODES + 64


class Ruler(Struct):
    """Measures an input against up to MAX_MARKS thresholds, and gives two codes that differ if it is missing."""

    input: int
    low_code: int  # the index of the code that sends a missing value left
    high_code: int
    missing_from: float  # values in this closed range count as missing too
    missing_to: float


class Sweep(Forest):
    ruler_count: int
    rulers: Ruler
    marks: Floats  # for each ruler, every sixteenth threshold and then all of them, padded with infinity
    code_count: int  # a code that no split reads is written after the others
    lanes: Indices  # each tree's place among the bands
    band_starts: Indices
    band_splits: Bytes
    tree_starts: Indices
    tree_splits: Bytes


@inline
def _measure(job: ScoreJob, start: int, rows: int, codes: Bytes, code_stride: int) -> None:
    model = Sweep(job.model)
    rulers, marks, inputs = model.rulers, model.marks, job.inputs
    for index in range(model.ruler_count):
        ruler, coarse = rulers + index, marks + index * RULER_WORDS
        column, missing_from, missing_to = (
            Floats(inputs[ruler.input]) + start,
            ruler.missing_from,
            ruler.missing_to,
        )
        low, high = codes + ruler.low_code * code_stride, codes + ruler.high_code * code_stride
        for row in range(rows):
            value = column[row]
            rank = count_below(coarse, value) * MARKS_PER_STEP
            rank += count_below(coarse + MARKS_PER_STEP + rank, value)
            missing = -int(math.isnan(value) | ((missing_from <= value) & (value <= missing_to)))
            low[row], high[row] = (rank & ~missing) ^ BIAS, (rank | missing) ^ BIAS


@inline
def _leaf_of_row(model: Forest, found: int, tree: int, row: int) -> int:
    return Bytes(found)[Sweep(model).lanes[tree]]


@inline
def _leaf_in_block(model: Forest, found: int, tree: int, row: int) -> int:
    return Bytes(found)[tree * ROWS_PER_BLOCK + row]


_add_row, _add_group = adder(_leaf_of_row), adder(_leaf_in_block)


@kernel
def _score_row(job: ScoreJob, scratch: Words, row: int) -> None:
    model = Sweep(job.model)
    codes = Bytes(scratch)
    found = codes + _ROW_CODE_BYTES
    _measure(job, row, 1, codes, 1)
    bands = (model.tree_count + TREES_PER_BAND - 1) // TREES_PER_BAND
    # Each row takes the bands in the opposite order to the last, and so starts with those still in the cache.
    codes[_ROW_CODE_BYTES - 1] ^= 1
    for step in range(bands):
        band = bands - 1 - step if codes[_ROW_CODE_BYTES - 1] & 1 else step
        first, stop = model.band_starts[band], model.band_starts[band + 1]
        splits = model.band_splits + first * 3 * TREES_PER_BAND
        sweep_band(splits, stop - first, codes, model.code_count, found + band * TREES_PER_BAND)
    begin_sums(job, row, row + 1)
    _add_row(job, found.address, 0, model.tree_count, row, row + 1)
    finish(job, row)


def sweep_scratch_words(tree_count: int, code_count: int) -> int:
    for_row = _ROW_CODE_BYTES + tree_count + TREES_PER_BAND
    for_block = (TREES_PER_GROUP + code_count + 1) * ROWS_PER_BLOCK
    return max(for_row, for_block) // WORD_BYTES + 1


@entry
def sweep_rows(job: ScoreJob, scratch: Words, start: int, stop: int) -> int:
    for row in range(start, stop):
        _score_row(job, scratch, row)
    return 0


@entry
def sweep_blocks(job: ScoreJob, scratch: Words, start: int, stop: int) -> int:
    model = Sweep(job.model)
    found = Bytes(scratch)
    codes = found + TREES_PER_GROUP * ROWS_PER_BLOCK
    while stop - start >= _FEWEST_ROWS_FOR_A_BLOCK:
        # Lanes past the last row hold stale codes, and nothing reads their leaves.
        rows = min(ROWS_PER_BLOCK, stop - start)
        _measure(job, start, rows, codes, ROWS_PER_BLOCK)
        begin_sums(job, start, start + rows)
        for group in range(0, model.tree_count, TREES_PER_GROUP):
            for tree in range(group, min(group + TREES_PER_GROUP, model.tree_count)):
                first, after = model.tree_starts[tree], model.tree_starts[tree + 1]
                sweep_block(
                    model.tree_splits + first * 12,
                    after - first,
                    codes,
                    found + (tree - group) * ROWS_PER_BLOCK,
                )
            _add_group(job, found.address, group, group + TREES_PER_GROUP, start, start + rows)
        for row in range(start, start + rows):
            finish(job, row)
        start += rows
    for row in range(start, stop):
        _score_row(job, scratch, row)
    return 0
