"""Finds leaves by walking down from the root: for trees of any size.

Inputs first become integer keys that order as the numbers do. Many walks then advance together without
branches, so that their cache misses overlap, and those that have arrived drop out after every few steps.
"""

import math

from tidegate.kernel.language.jit import entry, inline, kernel
from tidegate.kernel.language.machine import bits_of
from tidegate.kernel.language.pointers import Bytes, Floats, Struct, Words
from tidegate.kernel.scoring.categories import Categorical, category_key
from tidegate.kernel.scoring.job import ScoreJob
from tidegate.kernel.scoring.links import finish
from tidegate.kernel.scoring.sums import TREES_PER_GROUP, adder, begin_sums
from tidegate.kernel.scoring.tables import Forest, Indices

LOWEST_KEY, HIGHEST_KEY = -(2**63), 2**63 - 1
_STEPS_PER_PASS = 3
# The more rows meet a tree while it is in the cache the better, as long as their keys fit there too.
_FEWEST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 128, 1024
_KEYS_PER_BLOCK = 32 * 1024


class NumberKey(Struct):
    input: int
    when_missing: int  # the lowest or the highest key
    missing_from: float  # values in this closed range count as missing too
    missing_to: float


class Walk(Categorical):
    """A node is two words: a bound, then the index of its key and that of its left child, 32 bits each.

    A key above the bound leads to the right child, which follows the left. For a category, the bound is
    where the node's bits start. A leaf is its own child: it reads key 0, which is always the lowest, and
    its bound is its number.
    """

    nodes: Words
    roots: Indices
    number_count: int
    numbers: NumberKey
    goes_right: Bytes  # a bit for each categorical node and category


@inline
def _leaf_of_row(model: Forest, found: int, tree: int, row: int) -> int:
    return Indices(found)[tree]


@inline
def _leaf_in_block(model: Forest, found: int, tree: int, row: int) -> int:
    return Indices(found)[tree * _MOST_BLOCK_ROWS + row]


_add_row, _add_group = adder(_leaf_of_row), adder(_leaf_in_block)


@kernel
def _make_keys(job: ScoreJob, row: int, keys: Words) -> None:
    model = Walk(job.model)
    keys[0] = LOWEST_KEY
    for index in range(model.number_count):
        number = model.numbers + index
        value = Floats(job.inputs[number.input])[row]
        bits = bits_of(value + 0.0)  # the sum turns -0.0 into 0.0
        missing = math.isnan(value) | ((number.missing_from <= value) & (value <= number.missing_to))
        keys[1 + index] = number.when_missing if missing else bits ^ ((bits >> 63) & HIGHEST_KEY)
    for index in range(model.category_count):
        category = model.categories + index
        value = Floats(job.inputs[category.input])[row]
        keys[1 + model.number_count + index] = category_key(Categorical(model), category, value)


@inline
def _key_count(model: Walk) -> int:
    return 1 + model.number_count + model.category_count


@inline
def _advance(
    model: Walk, keys: Words, row_mask: int, walks: Words, count: int, found: Indices, categorical: bool
) -> None:
    nodes, goes_right = model.nodes, model.goes_right
    key_count, last_number = _key_count(model), model.number_count
    while count:
        unfinished = 0
        for index in range(count):
            walk = walks[index]
            node, slot = walk >> 32, walk & 0xFFFFFFFF
            own_keys = keys + (slot & row_mask) * key_count
            for _ in range(_STEPS_PER_PASS):
                bound, links = nodes[node], Indices(nodes + node)
                key = own_keys[links[2]]
                right = int(key > bound)
                if categorical:
                    is_category = -int(links[2] > last_number)
                    bit = (bound + key) & is_category
                    right = (right & ~is_category) | ((goes_right[bit >> 3] >> (bit & 7)) & 1)
                node = links[3] + 2 * right
            found[slot] = nodes[node]
            walks[unfinished] = (node << 32) | slot
            unfinished += Indices(nodes + node)[2] != 0
        count = unfinished


@inline
def _walk(model: Walk, keys: Words, row_mask: int, walks: Words, count: int, found: Indices) -> None:
    """Finishes walks, each a node's word index over the slot of `found` that gets its leaf's number."""
    if model.category_count:
        _advance(model, keys, row_mask, walks, count, found, True)
    else:
        _advance(model, keys, row_mask, walks, count, found, False)


def walk_scratch_words(model: Walk) -> int:
    keys = max(_KEYS_PER_BLOCK, (1 + model.number_count + model.category_count) * _FEWEST_BLOCK_ROWS)
    return keys + max(2 * model.tree_count, (1 + TREES_PER_GROUP) * _MOST_BLOCK_ROWS)


@entry
def walk_rows(job: ScoreJob, scratch: Words, start: int, stop: int) -> int:
    model = Walk(job.model)
    walks, found, keys = scratch, Indices(scratch + model.tree_count), scratch + 2 * model.tree_count
    for row in range(start, stop):
        _make_keys(job, row, keys)
        for tree in range(model.tree_count):
            walks[tree] = (model.roots[tree] << 32) | tree
        _walk(model, keys, 0, walks, model.tree_count, found)
        begin_sums(job, row, row + 1)
        _add_row(job, found.address, 0, model.tree_count, row, row + 1)
        finish(job, row)
    return 0


@entry
def walk_blocks(job: ScoreJob, scratch: Words, start: int, stop: int) -> int:
    model = Walk(job.model)
    walks, found = scratch, Indices(scratch + _MOST_BLOCK_ROWS)
    keys = scratch + (1 + TREES_PER_GROUP) * _MOST_BLOCK_ROWS
    block_rows = min(max(_KEYS_PER_BLOCK // _key_count(model), _FEWEST_BLOCK_ROWS), _MOST_BLOCK_ROWS)
    for first in range(start, stop, block_rows):
        rows = min(block_rows, stop - first)
        for row in range(rows):
            _make_keys(job, first + row, keys + row * _key_count(model))
        begin_sums(job, first, first + rows)
        for group in range(0, model.tree_count, TREES_PER_GROUP):
            trees, count = min(TREES_PER_GROUP, model.tree_count - group), 0
            for tree in range(trees):
                for row in range(rows):
                    walks[count + row] = (model.roots[group + tree] << 32) + tree * _MOST_BLOCK_ROWS + row
                count += rows
                # A short block has too few walks to overlap, so it meets the whole group at once.
                if rows >= _FEWEST_BLOCK_ROWS or tree == trees - 1:
                    _walk(model, keys, _MOST_BLOCK_ROWS - 1, walks, count, found)
                    count = 0
            _add_group(job, found.address, group, group + trees, first, first + rows)
        for row in range(first, first + rows):
            finish(job, row)
    return 0
