"""Finds leaves with byte vectors: for trees of up to 256 leaves.

A number first becomes a code, the count of thresholds below it, which loses nothing that the trees can
tell apart. A single row then meets a band of trees at once, and a block of rows meets one tree at a time.
"""

import math

from tidegate.kernel.language.jit import entry, inline, kernel
from tidegate.kernel.language.pointers import WORD_BYTES, Bytes, Floats, Struct, Words
from tidegate.kernel.scoring.categories import Categorical, category_key
from tidegate.kernel.scoring.job import ScoreJob
from tidegate.kernel.scoring.links import finish
from tidegate.kernel.scoring.sums import ROWS_PER_BLOCK, TREES_PER_GROUP, adder, begin_sums
from tidegate.kernel.scoring.tables import Forest, Indices
from tidegate.kernel.scoring.vectors import (
    BAND_SPLIT_BYTES,
    BIAS,
    BLOCK_SPLIT_BYTES,
    BYTE_VALUES,
    MARKS_PER_STEP,
    TREES_PER_BAND,
    count_below,
    sweep_band,
    sweep_block,
    translate_block,
)
from tidegate.kernel.scoring.walk import Walk

MAX_MARKS = MARKS_PER_STEP**2 - 1
RULER_WORDS = MARKS_PER_STEP + MARKS_PER_STEP**2
_FEWEST_ROWS_FOR_A_BLOCK = 64
_ROW_CODE_BYTES = BYTE_VALUES + 64  # the codes, a spare one, and at the end the direction of the last row


class Ruler(Struct):
    """Measures an input against up to MAX_MARKS thresholds. Its two codes differ for a missing value."""

    input: int
    low_code: int  # the index of the code that sends a missing value left
    high_code: int
    missing_from: float  # values in this closed range count as missing too
    missing_to: float


class CategorySplit(Struct):
    category: int
    first_code: int  # it has one for each of the category's keys


class Sweep(Walk):
    """Has either bands or the fields of a walk, for single rows."""

    ruler_count: int
    rulers: Ruler
    marks: Floats  # for each ruler, every sixteenth threshold and then all of them, padded with infinity
    code_count: int  # a code that no split reads goes to a spare place after these

    band_count: int
    lanes: Indices  # each tree's place among the bands
    band_starts: Indices
    band_splits: Bytes
    band_masks: Words  # for each category's key and each step of the bands, the lanes that it sends right

    tree_starts: Indices
    tree_splits: Bytes
    category_starts: Indices
    category_splits: CategorySplit
    category_codes: Bytes


def sweep_scratch_words(model: Sweep) -> int:
    steps = model.band_starts[model.band_count] if model.band_count else 0
    for_row = _ROW_CODE_BYTES + model.band_count * TREES_PER_BAND + steps * WORD_BYTES
    codes = model.code_count + 1 + (model.category_count and model.category_count + model.tree_stride)
    return max(for_row, (TREES_PER_GROUP + codes) * ROWS_PER_BLOCK) // WORD_BYTES


@inline
def _leaf_of_row(model: Forest, found: int, tree: int, row: int) -> int:
    return Bytes(found)[Sweep(model).lanes[tree]]


@inline
def _leaf_in_block(model: Forest, found: int, tree: int, row: int) -> int:
    return Bytes(found)[tree * ROWS_PER_BLOCK + row]


_add_row, _add_group = adder(_leaf_of_row), adder(_leaf_in_block)


@inline
def _measure(job: ScoreJob, start: int, rows: int, codes: Bytes, code_stride: int) -> None:
    model = Sweep(job.model)
    rulers, marks, inputs = model.rulers, model.marks, job.inputs
    for index in range(model.ruler_count):
        ruler, coarse = rulers + index, marks + index * RULER_WORDS
        column = Floats(inputs[ruler.input]) + start
        missing_from, missing_to = ruler.missing_from, ruler.missing_to
        low, high = codes + ruler.low_code * code_stride, codes + ruler.high_code * code_stride
        for row in range(rows):
            value = column[row]
            rank = count_below(coarse, value) * MARKS_PER_STEP
            rank += count_below(coarse + MARKS_PER_STEP + rank, value)
            missing = -int(math.isnan(value) | ((missing_from <= value) & (value <= missing_to)))
            low[row], high[row] = (rank & ~missing) ^ BIAS, (rank | missing) ^ BIAS


@inline
def _merge_masks(job: ScoreJob, row: int, masks: Words) -> None:
    model = Sweep(job.model)
    steps = model.band_starts[model.band_count]
    for index in range(model.category_count):
        category = model.categories + index
        key = category_key(Categorical(model), category, Floats(job.inputs[category.input])[row])
        own, kept = model.band_masks + (category.first_key + key) * steps, -int(index > 0)
        for step in range(steps):
            masks[step] = (masks[step] & kept) | own[step]


@kernel
def _score_row(job: ScoreJob, scratch: Words, row: int) -> None:
    model = Sweep(job.model)
    codes = Bytes(scratch)
    found = codes + _ROW_CODE_BYTES
    masks = Words(found + model.band_count * TREES_PER_BAND)
    _measure(job, row, 1, codes, 1)
    _merge_masks(job, row, masks)
    # Each row takes the bands in the opposite order to the last, so it starts with those still in the cache.
    codes[_ROW_CODE_BYTES - 1] ^= 1
    for turn in range(model.band_count):
        band = model.band_count - 1 - turn if codes[_ROW_CODE_BYTES - 1] & 1 else turn
        first, stop = model.band_starts[band], model.band_starts[band + 1]
        splits = model.band_splits + first * BAND_SPLIT_BYTES
        own_masks = masks + first if model.category_count else Words(0)
        sweep_band(splits, stop - first, codes, model.code_count, own_masks, found + band * TREES_PER_BAND)
    begin_sums(job, row, row + 1)
    _add_row(job, found.address, 0, model.tree_count, row, row + 1)
    finish(job, row)


@inline
def _sweep_tree(model: Sweep, tree: int, codes: Bytes, keys: Bytes, found: Bytes) -> None:
    own_codes = keys + model.category_count * ROWS_PER_BLOCK
    for index in range(model.category_starts[tree], model.category_starts[tree + 1]):
        split = model.category_splits + index
        table, size = model.category_codes + split.first_code, (model.categories + split.category).key_count
        translate_block(table, size, keys + split.category * ROWS_PER_BLOCK, own_codes)
        own_codes += ROWS_PER_BLOCK
    first, stop = model.tree_starts[tree], model.tree_starts[tree + 1]
    sweep_block(model.tree_splits + first * BLOCK_SPLIT_BYTES, stop - first, codes, found)


@inline
def _score_block(job: ScoreJob, scratch: Words, start: int, stop: int) -> None:
    """Lanes past the last row hold stale codes, and nothing reads their leaves."""
    model = Sweep(job.model)
    found = Bytes(scratch)
    codes = found + TREES_PER_GROUP * ROWS_PER_BLOCK
    keys = codes + (model.code_count + 1) * ROWS_PER_BLOCK
    _measure(job, start, stop - start, codes, ROWS_PER_BLOCK)
    for index in range(model.category_count):
        category = model.categories + index
        column = Floats(job.inputs[category.input]) + start
        for row in range(stop - start):
            keys[index * ROWS_PER_BLOCK + row] = category_key(Categorical(model), category, column[row])
    begin_sums(job, start, stop)
    for group in range(0, model.tree_count, TREES_PER_GROUP):
        for tree in range(group, min(group + TREES_PER_GROUP, model.tree_count)):
            _sweep_tree(model, tree, codes, keys, found + (tree - group) * ROWS_PER_BLOCK)
        _add_group(job, found.address, group, group + TREES_PER_GROUP, start, stop)
    for row in range(start, stop):
        finish(job, row)


@entry
def sweep_rows(job: ScoreJob, scratch: Words, start: int, stop: int) -> int:
    for row in range(start, stop):
        _score_row(job, scratch, row)
    return 0


@entry
def sweep_blocks(job: ScoreJob, scratch: Words, start: int, stop: int) -> int:
    fewest = _FEWEST_ROWS_FOR_A_BLOCK if Sweep(job.model).band_count else 1
    while stop - start >= fewest:
        _score_block(job, scratch, start, min(stop, start + ROWS_PER_BLOCK))
        start += ROWS_PER_BLOCK
    for row in range(start, stop):
        _score_row(job, scratch, row)
    return 0
