"""Adds up the leaves that rows have reached.

Trees are added one after another, in the training library's order and precision. That gives the
library's own margin to the last bit, and the same result however rows are grouped.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tidegate.kernel.language.jit import inline
from tidegate.kernel.language.pointers import Floats, Pointer
from tidegate.kernel.scoring.job import ScoreJob
from tidegate.kernel.scoring.links import finish
from tidegate.kernel.scoring.tables import Forest, Singles

TREES_PER_GROUP = 8


def row_adder(found_as: Any) -> Callable[[ScoreJob, int, int], None]:
    """Makes `add(job, found, row)`, which scores a row from the leaf found in every tree."""

    def in_precision(values_as: Any, number: Any) -> Callable[[ScoreJob, int, int], None]:
        @inline
        def add(job: ScoreJob, found: int, row: int) -> None:
            model = Forest(job.model)
            for output in range(model.output_count):
                run = model.totals + output
                values = values_as(model.values) + (run.first_value + run.first_tree * model.tree_stride)
                total = number(model.base[output])
                for tree in range(run.first_tree, run.stop_tree):
                    total += number(values[found_as(found)[tree]])
                    values += model.tree_stride
                Floats(job.outputs[output])[row] = total

        return add

    add_singles, add_doubles = in_precision(Singles, np.float32), in_precision(Floats, np.float64)

    @inline
    def add(job: ScoreJob, found: int, row: int) -> None:
        if Forest(job.model).single_precision:
            add_singles(job, found, row)
        else:
            add_doubles(job, found, row)
        finish(job, row)

    return add


def group_adder(
    found_as: type[Pointer], rows_per_tree: int
) -> Callable[[ScoreJob, int, int, int, int], None]:
    """Makes `add(job, found, first_tree, start, stop)`, which adds a group of trees to the outputs."""
    leaves_as: Any = found_as

    def in_precision(values_as: Any, number: Any) -> Callable[[ScoreJob, int, int, int, int], None]:
        @inline
        def add(job: ScoreJob, found: int, first_tree: int, start: int, stop: int) -> None:
            model = Forest(job.model)
            stride = model.tree_stride
            for output in range(model.output_count):
                run = model.totals + output
                first = max(run.first_tree, first_tree)
                count = min(run.stop_tree, first_tree + TREES_PER_GROUP) - first
                values = values_as(model.values) + (run.first_value + first * stride)
                leaves = leaves_as(found) + (first - first_tree) * rows_per_tree
                column = Floats(job.outputs[output]) + start
                if count == TREES_PER_GROUP:
                    for row in range(stop - start):
                        total = number(column[row])
                        for tree in range(TREES_PER_GROUP):
                            total += number((values + tree * stride)[leaves[tree * rows_per_tree + row]])
                        column[row] = total
                    continue
                for tree in range(count):
                    for row in range(stop - start):
                        value = values[tree * stride + leaves[tree * rows_per_tree + row]]
                        column[row] = number(column[row]) + number(value)

        return add

    add_singles, add_doubles = in_precision(Singles, np.float32), in_precision(Floats, np.float64)

    @inline
    def add(job: ScoreJob, found: int, first_tree: int, start: int, stop: int) -> None:
        model = Forest(job.model)
        if first_tree == 0:
            for output in range(model.output_count):
                column, base = Floats(job.outputs[output]), model.base[output]
                for row in range(start, stop):
                    column[row] = base
        if model.single_precision:
            add_singles(job, found, first_tree, start, stop)
        else:
            add_doubles(job, found, first_tree, start, stop)
        if first_tree + TREES_PER_GROUP >= model.tree_count:
            for row in range(start, stop):
                finish(job, row)

    return add
