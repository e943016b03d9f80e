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
from tidegate.kernel.scoring.sums import ROWS_PER_BLOCK, TREES_PER_GROUP, adder, begin_sums
from tidegate.kernel.scoring.tables import Forest, Indices

LOWEST_KEY, HIGHEST_KEY = -(2**63), 2**63 - 1
_STEPS_PER_PASS = 3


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
    return Indices(found)[tree * ROWS_PER_BLOCK + row]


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
    keys = (1 + model.number_count + model.category_count) * ROWS_PER_BLOCK
    return 2 * max(model.tree_count, TREES_PER_GROUP * ROWS_PER_BLOCK) + keys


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
    slots = TREES_PER_GROUP * ROWS_PER_BLOCK
    walks, found, keys = scratch, Indices(scratch + slots), scratch + 2 * slots
    for first_row in range(start, stop, ROWS_PER_BLOCK):
        rows = min(ROWS_PER_BLOCK, stop - first_row)
        for row in range(rows):
            _make_keys(job, first_row + row, keys + row * _key_count(model))
        begin_sums(job, first_row, first_row + rows)
        for first_tree in range(0, model.tree_count, TREES_PER_GROUP):
            trees = min(TREES_PER_GROUP, model.tree_count - first_tree)
            for tree in range(trees):
                first_walk = (model.roots[first_tree + tree] << 32) | (tree * ROWS_PER_BLOCK)
                for row in range(rows):
                    walks[tree * rows + row] = first_walk + row
            _walk(model, keys, ROWS_PER_BLOCK - 1, walks, trees * rows, found)
            _add_group(job, found.address, first_tree, first_tree + trees, first_row, first_row + rows)
        for row in range(first_row, first_row + rows):
            finish(job, row)
    return 0
