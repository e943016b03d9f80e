"""Tables for the kernels that walk down each tree."""

from typing import Any

import numpy as np

from tidegate.kernel.scoring.walk import HIGHEST_KEY, LOWEST_KEY, NumberKey
from tidegate.models.definition import Definition, Integers
from tidegate.models.layouts.categories import CategorySplits
from tidegate.models.layouts.program import reading_fields, records
from tidegate.models.nodes import Nodes


def walk_fields(
    definition: Definition, nodes: Nodes, categorical: CategorySplits, leaf_numbers: Integers
) -> dict[str, Any]:
    bounds, keys = np.zeros((2, nodes.left.size), np.int64)
    bounds[nodes.is_leaf] = leaf_numbers

    numeric = ~nodes.is_leaf
    numeric[categorical.node] = False
    ways, key_of = np.unique((nodes.reading * 2 + nodes.missing_left)[numeric], return_inverse=True)
    bits = (nodes.threshold[numeric] + 0.0).view(np.int64)
    bounds[numeric], keys[numeric] = bits ^ ((bits >> 63) & HIGHEST_KEY), 1 + key_of

    # Nodes that compare numbers read bit 0, so it stays clear.
    goes_right = np.packbits(np.append(False, categorical.goes_right), bitorder="little")
    bounds[categorical.node] = 1 + categorical.first_way
    keys[categorical.node] = 1 + ways.size + categorical.category
    return {
        "nodes": np.stack([bounds, keys | (2 * nodes.left << 32)], axis=1),
        "roots": (2 * nodes.roots).astype(np.uint32),
        "number_count": ways.size,
        "numbers": records(
            NumberKey,
            when_missing=np.where(ways & 1, LOWEST_KEY, HIGHEST_KEY),
            **reading_fields(definition, ways >> 1),
        ),
        "goes_right": goes_right,
    }
