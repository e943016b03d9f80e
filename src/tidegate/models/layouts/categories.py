"""The keys of categorical inputs, and the way that each key goes at each categorical split."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tidegate.kernel.scoring.categories import FIRST_CATEGORY, MISSING_CATEGORY, CategoryKey
from tidegate.models.checks import check_limit
from tidegate.models.definition import Definition, Flags, Integers
from tidegate.models.layouts.program import reading_fields, records
from tidegate.models.nodes import Nodes

MAX_CATEGORY_PAIRS = 2**30


@dataclass(frozen=True)
class CategorySplits:
    """The arrays have an item for each categorical split, in the order of their nodes."""

    node: Integers
    category: Integers  # the index of its CategoryKey
    first_way: Integers  # where its keys start in `goes_right`
    goes_right: Flags
    key_counts: Integers  # of each CategoryKey
    fields: dict[str, Any]  # of a Categorical


def category_splits(definition: Definition, nodes: Nodes) -> CategorySplits:
    splits = np.array(sorted(nodes.categories), np.int64)
    readings, category = np.unique(nodes.reading[splits], return_inverse=True)
    listed: list[list[Any]] = [[] for _ in readings]
    for node, index in zip(splits.tolist(), category.tolist(), strict=True):
        listed[index].append(nodes.categories[node])
    known = [np.unique(np.concatenate(lists)) for lists in listed]
    counts = np.array([FIRST_CATEGORY + values.size for values in known], np.int64)
    sizes = counts[category]
    check_limit(int(sizes.sum()), MAX_CATEGORY_PAIRS, "pairs of a categorical split and a category")

    first_way, goes_right = np.cumsum(sizes) - sizes, np.ones(sizes.sum(), bool)
    goes_right[first_way + MISSING_CATEGORY] = ~nodes.missing_left[splits]
    for node, index, first in zip(splits.tolist(), category.tolist(), first_way.tolist(), strict=True):
        goes_right[first + FIRST_CATEGORY + known[index].searchsorted(nodes.categories[node])] = False
    fields = {
        "category_count": readings.size,
        "categories": records(
            CategoryKey,
            first_key=np.cumsum(counts) - counts,
            key_count=counts,
            **reading_fields(definition, readings),
        ),
        "known": np.concatenate([[], *(np.append([np.nan] * FIRST_CATEGORY, values) for values in known)]),
        "rounding": definition.category_rounding,
    }
    return CategorySplits(splits, category, first_way, goes_right, counts, fields)
