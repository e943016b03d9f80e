"""Adds up the leaves that rows have reached, in the output columns.

Trees are added one after another, in the training library's order and precision. That gives the
library's own margin to the last bit, and the same result however rows and trees are grouped.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tidegate.kernel.language.jit import inline
from tidegate.kernel.language.pointers import Floats
from tidegate.kernel.scoring.job import ScoreJob
from tidegate.kernel.scoring.tables import Forest, Singles, Tables

ROWS_PER_BLOCK = 256
TREES_PER_GROUP = 8

# (model, the address of the leaves found, tree, row), where trees and rows count from the first one found
LeafFinder = Callable[[Forest, int, int, int], int]
# (job, the address of the leaves found, first tree, stop tree, first row, stop row)
Adder = Callable[[ScoreJob, int, int, int, int, int], None]


@inline
def begin_sums(job: ScoreJob, start: int, stop: int) -> None:
    model = Tables(job.model)
    for output in range(model.output_count):
        column, base = Floats(job.outputs[output]), model.base[output]
        for row in range(start, stop):
            column[row] = base


def adder(find_leaf: LeafFinder) -> Adder:
    """Makes the function that adds a run of trees to a range of rows."""
    add_singles = _adder(find_leaf, Singles, np.float32)
    add_doubles = _adder(find_leaf, Floats, np.float64)

    @inline
    def add(job: ScoreJob, found: int, first_tree: int, stop_tree: int, start: int, stop: int) -> None:
        if Forest(job.model).single_precision:
            add_singles(job, found, first_tree, stop_tree, start, stop)
        else:
            add_doubles(job, found, first_tree, stop_tree, start, stop)

    return add


def _adder(find_leaf: LeafFinder, values_as: Any, number: Any) -> Adder:
    @inline
    def add_run(
        model: Forest, found: int, skipped: int, trees: int, values: int, sums: Floats, rows: int
    ) -> None:
        stride = model.tree_stride
        for row in range(rows):
            total, own = number(sums[row]), values_as(values)
            for tree in range(trees):
                total += number(own[find_leaf(model, found, skipped + tree, row)])
                own += stride
            sums[row] = total

    @inline
    def add(job: ScoreJob, found: int, first_tree: int, stop_tree: int, start: int, stop: int) -> None:
        model = Forest(job.model)
        for output in range(model.output_count):
            run = model.totals + output
            first = max(run.first_tree, first_tree)
            trees = min(run.stop_tree, stop_tree) - first
            values = (values_as(model.values) + (run.first_value + first * model.tree_stride)).address
            sums = Floats(job.outputs[output]) + start
            if stop - start > 1 and first == first_tree and trees == TREES_PER_GROUP:
                # Constants let the compiler unroll the trees.
                add_run(model, found, 0, TREES_PER_GROUP, values, sums, stop - start)
            elif trees > 0:
                add_run(model, found, first - first_tree, trees, values, sums, stop - start)

    return add
