"""Tables for the kernel that sweeps over every split with byte vectors."""

from typing import Any

import numpy as np

from tidegate.kernel.scoring.sums import ROWS_PER_BLOCK
from tidegate.kernel.scoring.sweep import (
    MAX_LEAVES,
    MAX_MARKS,
    RULER_WORDS,
    Ruler,
    Sweep,
    sweep_blocks,
    sweep_rows,
    sweep_scratch_words,
)
from tidegate.kernel.scoring.vectors import BIAS, MARKS_PER_STEP, MAX_CODES, TREES_PER_BAND
from tidegate.models.definition import Definition, Integers, Numbers
from tidegate.models.layouts.program import Program, forest_fields, missing_ranges, pack, records
from tidegate.models.nodes import Nodes

_FILL_FOUR_BYTES = 0x01010101


def sweep_program(definition: Definition, nodes: Nodes) -> Program | None:
    """None if the trees are too large, have categories, or need too many codes."""
    leaves = nodes.leaf_count[nodes.roots]
    if nodes.categories or leaves.max() > MAX_LEAVES:
        return None
    splits = np.flatnonzero(~nodes.is_leaf)
    reading = (nodes.input * 2 + nodes.uses_missing_range)[splits]
    if np.unique(reading).size > MAX_CODES:
        return None
    readings, marks, ruler, bound = _make_rulers(reading, nodes.threshold[splits])
    used, code = np.unique(ruler * 2 + ~nodes.missing_left[splits], return_inverse=True)
    if used.size > MAX_CODES:
        return None
    code_indices = np.full(2 * readings.size, used.size)
    code_indices[used] = np.arange(used.size)

    tree, gap = nodes.tree[splits], nodes.first_leaf[nodes.left[splits] + 1] - 1
    last = (nodes.first_leaf + nodes.leaf_count)[splits] - 1
    parts = np.stack([code, bound ^ BIAS, last ^ BIAS], axis=1)
    stride = int(leaves.max())
    tables = pack(
        Sweep,
        definition,
        ruler_count=readings.size,
        rulers=records(
            Ruler,
            input=readings >> 1,
            low_code=code_indices[0::2],
            high_code=code_indices[1::2],
            **missing_ranges(definition, readings & 1 != 0),
        ),
        marks=marks,
        code_count=used.size,
        **_by_band(leaves - 1, tree, gap, parts),
        **forest_fields(definition, nodes, (nodes.tree * stride + nodes.first_leaf)[nodes.is_leaf], stride),
        **_by_tree(leaves - 1, tree, gap, parts),
    )
    return Program(tables, sweep_scratch_words(leaves.size, used.size), sweep_rows, sweep_blocks)


def _make_rulers(reading: Integers, threshold: Numbers) -> tuple[Integers, Numbers, Integers, Integers]:
    """Each ruler's way of reading an input and its marks; then each split's ruler and place on it."""
    readings: list[int] = []
    rows = []
    ruler, bound = np.zeros((2, reading.size), np.int64)
    for way in np.unique(reading).tolist():
        own = np.flatnonzero(reading == way)
        distinct, rank = np.unique(threshold[own], return_inverse=True)
        ruler[own], bound[own] = len(rows) + rank // MAX_MARKS, rank % MAX_MARKS
        for start in range(0, distinct.size, MAX_MARKS):
            fine, part = np.full(MAX_MARKS + 1, np.inf), distinct[start : start + MAX_MARKS]
            fine[: part.size] = part
            rows.append(np.concatenate([fine[MARKS_PER_STEP - 1 :: MARKS_PER_STEP], fine]))
            readings.append(way)
    return np.array(readings, np.int64), np.array(rows).reshape(-1, RULER_WORDS), ruler, bound


def _starts(counts: Integers) -> Any:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.uint32)


def _by_band(split_counts: Integers, tree: Integers, gap: Integers, parts: Integers) -> dict[str, Any]:
    # A band holds trees of like size, since its smaller ones are padded with splits that always go left.
    largest_first = np.argsort(-split_counts, kind="stable")
    starts, lanes = _starts(split_counts[largest_first[::TREES_PER_BAND]]), np.argsort(largest_first)
    table = np.full((starts[-1], 3, TREES_PER_BAND), 255 ^ BIAS, np.uint8)
    table[:, 0] = 0
    band, lane = np.divmod(lanes[tree], TREES_PER_BAND)
    table[starts[band] + gap, :, lane] = parts
    return {"lanes": lanes.astype(np.uint32), "band_starts": starts, "band_splits": table}


def _by_tree(split_counts: Integers, tree: Integers, gap: Integers, parts: Integers) -> dict[str, Any]:
    starts = _starts(split_counts)
    table = np.zeros((starts[-1], 3), np.uint32)
    table[starts[tree] + gap] = parts * (ROWS_PER_BLOCK, _FILL_FOUR_BYTES, _FILL_FOUR_BYTES)
    return {"tree_starts": starts, "tree_splits": table}
