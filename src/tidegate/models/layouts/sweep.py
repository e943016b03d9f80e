"""Tables for the kernels that sweep over every split with byte vectors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tidegate.kernel.scoring.sums import ROWS_PER_BLOCK
from tidegate.kernel.scoring.sweep import MAX_MARKS, RULER_WORDS, CategorySplit, Ruler
from tidegate.kernel.scoring.vectors import BIAS, BYTE_VALUES, MARKS_PER_STEP, TREES_PER_BAND
from tidegate.models.definition import Definition, Integers, Numbers
from tidegate.models.layouts.categories import CategorySplits
from tidegate.models.layouts.program import reading_fields, records
from tidegate.models.nodes import Nodes

_FILL_FOUR_BYTES = 0x01010101
_NEVER_EXCEEDED = BYTE_VALUES - 1
_MAX_MASK_WORDS = 2**23


@dataclass(frozen=True)
class CodedSplits:
    """The arrays have an item for each node. Only splits that compare numbers have a code and a bound."""

    code: Integers
    bound: Integers
    gap: Integers  # the number of the last leaf on its left
    last_leaf: Integers
    code_count: int
    fields: dict[str, Any]


def fits_sweep(nodes: Nodes, categorical: CategorySplits) -> bool:
    return bool(max(nodes.leaf_count.max(), categorical.key_counts.max(initial=0)) <= BYTE_VALUES)


def code_splits(definition: Definition, nodes: Nodes, categorical: CategorySplits) -> CodedSplits:
    numeric = ~nodes.is_leaf
    numeric[categorical.node] = False
    code, bound = np.zeros(numeric.size, np.int64), np.full(numeric.size, _NEVER_EXCEEDED)
    readings, marks, ruler, bound[numeric] = _make_rulers(nodes.reading[numeric], nodes.threshold[numeric])
    used, code[numeric] = np.unique(ruler * 2 + ~nodes.missing_left[numeric], return_inverse=True)
    indices = np.full(2 * readings.size, used.size)
    indices[used] = np.arange(used.size)
    rulers = records(
        Ruler, low_code=indices[0::2], high_code=indices[1::2], **reading_fields(definition, readings)
    )
    return CodedSplits(
        code=code,
        bound=bound,
        gap=nodes.first_leaf + nodes.leaf_count[nodes.left] - 1,
        last_leaf=nodes.first_leaf + nodes.leaf_count - 1,
        code_count=used.size,
        fields={"ruler_count": readings.size, "rulers": rulers, "marks": marks, "code_count": used.size},
    )


def _make_rulers(reading: Integers, threshold: Numbers) -> tuple[Integers, Numbers, Integers, Integers]:
    """Each ruler's way of reading an input and its marks; then each split's ruler and place on it."""
    readings: list[int] = []
    rows: list[Numbers] = []
    ruler, bound = np.zeros((2, reading.size), np.int64)
    order = np.argsort(reading)
    ways, firsts = np.unique(reading[order], return_index=True)
    for way, own in zip(ways.tolist(), np.split(order, firsts)[1:], strict=True):
        distinct, rank = np.unique(threshold[own], return_inverse=True)
        ruler[own], bound[own] = len(rows) + rank // MAX_MARKS, rank % MAX_MARKS
        for start in range(0, distinct.size, MAX_MARKS):
            fine, part = np.full(MAX_MARKS + 1, np.inf), distinct[start : start + MAX_MARKS]
            fine[: part.size] = part
            rows.append(np.concatenate([fine[MARKS_PER_STEP - 1 :: MARKS_PER_STEP], fine]))
            readings.append(way)
    return np.array(readings, np.int64), np.array(rows).reshape(-1, RULER_WORDS), ruler, bound


def _starts(counts: Integers) -> Any:
    return np.append(0, np.cumsum(counts)).astype(np.uint32)


def _split_bytes(nodes: Nodes, code: Integers, bound: Integers, last_leaf: Integers) -> Integers:
    return np.stack([code, bound ^ BIAS, last_leaf ^ BIAS], axis=1)[~nodes.is_leaf]


def band_fields(nodes: Nodes, categorical: CategorySplits, coded: CodedSplits) -> dict[str, Any] | None:
    """The tables for a single row, or None if its codes outnumber a byte or its masks would be too large."""
    # A band holds trees of like size, since its smaller ones are padded with splits that always go left.
    split_counts = nodes.leaf_count[nodes.roots] - 1
    largest_first = np.argsort(-split_counts, kind="stable")
    starts, lanes = _starts(split_counts[largest_first[::TREES_PER_BAND]]), np.argsort(largest_first)
    steps, key_starts = int(starts[-1]), _starts(categorical.key_counts).tolist()
    if coded.code_count > BYTE_VALUES or steps * key_starts[-1] > _MAX_MASK_WORDS:
        return None
    band, lane = np.divmod(lanes[nodes.tree], TREES_PER_BAND)
    step = starts[band] + coded.gap
    table = np.full((steps, 3, TREES_PER_BAND), _NEVER_EXCEEDED ^ BIAS, np.uint8)
    table[:, 0] = 0
    table[step[~nodes.is_leaf], :, lane[~nodes.is_leaf]] = _split_bytes(
        nodes, coded.code, coded.bound, coded.last_leaf
    )

    masks = np.zeros((key_starts[-1], steps), np.uint64)
    for node, category, first in zip(
        categorical.node, categorical.category, categorical.first_way, strict=True
    ):
        own = masks[key_starts[category] : key_starts[category + 1], step[node]]
        own[categorical.goes_right[first : first + own.size]] |= np.uint64(1 << int(lane[node]))
    return {
        "band_count": starts.size - 1,
        "lanes": lanes.astype(np.uint32),
        "band_starts": starts,
        "band_splits": table,
        "band_masks": masks,
    }


def block_fields(nodes: Nodes, categorical: CategorySplits, coded: CodedSplits) -> dict[str, Any]:
    """The tables for a block of rows."""
    tree = nodes.tree[categorical.node]
    category_starts = _starts(np.bincount(tree, minlength=nodes.roots.size))
    # After the numbers' codes come a spare one, each input's keys, and a code for each such split of a tree.
    first_free = coded.code_count + 1 + categorical.key_counts.size
    code, bound = coded.code.copy(), coded.bound.copy()
    code[categorical.node], bound[categorical.node] = (
        first_free + np.arange(tree.size) - category_starts[tree],
        0,
    )

    starts = _starts(nodes.leaf_count[nodes.roots] - 1)
    table = np.zeros((starts[-1], 3), np.uint32)
    scales = ROWS_PER_BLOCK, _FILL_FOUR_BYTES, _FILL_FOUR_BYTES
    table[(starts[nodes.tree] + coded.gap)[~nodes.is_leaf]] = (
        _split_bytes(nodes, code, bound, coded.last_leaf) * scales
    )
    return {
        "tree_starts": starts,
        "tree_splits": table,
        "category_starts": category_starts,
        "category_splits": records(
            CategorySplit, category=categorical.category, first_code=categorical.first_way
        ),
        # A look-up may load past the end of a split's codes.
        "category_codes": np.pad(categorical.goes_right, (0, BYTE_VALUES)).view(np.uint8) ^ BIAS,
    }
