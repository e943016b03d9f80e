"""Checks a definition and picks the fastest kernels that can run it."""

import numpy as np

from tidegate.kernel.scoring.linear import Linear, score_linear
from tidegate.kernel.scoring.sweep import Sweep, sweep_blocks, sweep_rows, sweep_scratch_words
from tidegate.kernel.scoring.walk import Walk, walk_blocks, walk_rows, walk_scratch_words
from tidegate.models.checks import check_definition
from tidegate.models.definition import Definition
from tidegate.models.layouts.categories import CategorySplits, category_splits
from tidegate.models.layouts.program import Program, forest_fields, pack
from tidegate.models.layouts.sweep import band_fields, block_fields, code_splits, fits_sweep
from tidegate.models.layouts.walk import walk_fields
from tidegate.models.nodes import Nodes, gather_nodes


def program_for(definition: Definition) -> Program:
    check_definition(definition)
    if definition.weights is not None:
        tables = pack(
            Linear, definition, weights=definition.weights, skips_missing=not definition.needs_every_input
        )
        return Program(tables, 0, score_linear, score_linear)
    nodes = gather_nodes(definition)
    categorical = category_splits(definition, nodes)
    return (_sweeping if fits_sweep(nodes, categorical) else _walking)(definition, nodes, categorical)


def _walking(definition: Definition, nodes: Nodes, categorical: CategorySplits) -> Program:
    leaves = np.arange(len(nodes.leaf_values))
    fields = walk_fields(definition, nodes, categorical, leaves) | forest_fields(definition, nodes, leaves, 0)
    tables = pack(Walk, definition, **fields, **categorical.fields)
    return Program(tables, walk_scratch_words(Walk.to(tables)), walk_rows, walk_blocks)


def _sweeping(definition: Definition, nodes: Nodes, categorical: CategorySplits) -> Program:
    leaves, stride = nodes.first_leaf[nodes.is_leaf], int(nodes.leaf_count.max())
    coded = code_splits(definition, nodes, categorical)
    bands = band_fields(nodes, categorical, coded)
    tables = pack(
        Sweep,
        definition,
        **coded.fields,
        **categorical.fields,
        **(bands or walk_fields(definition, nodes, categorical, leaves)),
        **forest_fields(definition, nodes, nodes.tree[nodes.is_leaf] * stride + leaves, stride),
        **block_fields(nodes, categorical, coded),
    )
    scratch_words = sweep_scratch_words(Sweep.to(tables))
    if bands:
        return Program(tables, scratch_words, sweep_rows, sweep_blocks)
    return Program(tables, max(scratch_words, walk_scratch_words(Walk.to(tables))), walk_rows, sweep_blocks)
