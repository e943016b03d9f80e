"""Tables for the kernel that walks down each tree."""

from typing import Any

import numpy as np

from tidegate.kernel.scoring.walk import (
    FIRST_CATEGORY,
    HIGHEST_KEY,
    LOWEST_KEY,
    MISSING_CATEGORY,
    CategoryKey,
    NumberKey,
    Walk,
    walk_blocks,
    walk_rows,
    walk_scratch_words,
)
from tidegate.models.checks import check_limit
from tidegate.models.definition import Definition, Integers
from tidegate.models.layouts.program import Program, forest_fields, missing_ranges, pack, records
from tidegate.models.nodes import Nodes

MAX_CATEGORY_BITS = 2**32


def walk_program(definition: Definition, nodes: Nodes) -> Program:
    bounds, keys = np.zeros((2, nodes.left.size), np.int64)
    leaf_numbers = np.arange(len(nodes.leaf_values))
    bounds[nodes.is_leaf] = leaf_numbers

    numeric = ~nodes.is_leaf
    numeric[list(nodes.categories)] = False
    reading = nodes.input * 4 + nodes.uses_missing_range * 2 + nodes.missing_left
    readings, key_of = np.unique(reading[numeric], return_inverse=True)
    bits = (nodes.threshold[numeric] + 0.0).view(np.int64)
    bounds[numeric], keys[numeric] = bits ^ ((bits >> 63) & HIGHEST_KEY), 1 + key_of
    numbers = records(
        NumberKey,
        input=readings >> 2,
        when_missing=np.where(readings & 1, LOWEST_KEY, HIGHEST_KEY),
        **missing_ranges(definition, readings & 2 != 0),
    )
    categorical = _place_categories(definition, nodes, bounds, keys, 1 + readings.size)

    tables = pack(
        Walk,
        definition,
        nodes=np.stack([bounds, keys | (2 * nodes.left << 32)], axis=1),
        roots=(2 * nodes.roots).astype(np.uint32),
        number_count=readings.size,
        numbers=numbers,
        **categorical,
        **forest_fields(definition, nodes, leaf_numbers, tree_stride=0),
    )
    key_count = 1 + readings.size + categorical["category_count"]
    return Program(tables, walk_scratch_words(nodes.roots.size, key_count), walk_rows, walk_blocks)


def _place_categories(
    definition: Definition, nodes: Nodes, bounds: Integers, keys: Integers, first_key: int
) -> dict[str, Any]:
    """Fills in the bounds and keys of categorical nodes, and returns the fields that they need."""
    readers: dict[int, list[int]] = {}
    for node in nodes.categories:
        readers.setdefault(int(nodes.input[node] * 2 + nodes.uses_missing_range[node]), []).append(node)
    known = [np.unique(np.concatenate([nodes.categories[node] for node in own])) for own in readers.values()]
    counts = np.array([values.size for values in known], np.int64)
    row_bytes = (counts + FIRST_CATEGORY + 7) // 8
    bit_count = 8 * sum(len(own) * int(size) for own, size in zip(readers.values(), row_bytes, strict=True))
    check_limit(bit_count, MAX_CATEGORY_BITS, "pairs of a categorical split and a category")

    # Nodes that compare numbers read bit 0, so it stays clear.
    goes_right, used = np.zeros(1 + bit_count // 8, np.uint8), 1
    for key, (own, values, size) in enumerate(
        zip(readers.values(), known, row_bytes, strict=True), first_key
    ):
        for node in own:
            right = np.ones(8 * size, bool)
            right[MISSING_CATEGORY] = not nodes.missing_left[node]
            right[FIRST_CATEGORY + values.searchsorted(nodes.categories[node])] = False
            goes_right[used : used + size] = np.packbits(right, bitorder="little")
            bounds[node], keys[node] = 8 * used, key
            used += size
    readings = np.array(list(readers), np.int64)
    return {
        "category_count": readings.size,
        "categories": records(
            CategoryKey,
            input=readings >> 1,
            first_known=np.cumsum(counts) - counts,
            known_count=counts,
            **missing_ranges(definition, readings & 1 != 0),
        ),
        "known": np.concatenate([[], *known]),
        "rounding": definition.category_rounding,
        "goes_right": goes_right,
    }
