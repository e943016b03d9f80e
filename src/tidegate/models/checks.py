"""Checks on a definition's sizes and numbers. Kernels check no bounds, so nothing reaches them unchecked."""

import numpy as np

from tidegate.errors import ModelError
from tidegate.models.definition import MAX_INPUTS, MAX_NODES, MAX_OUTPUTS, Definition, Tree, require


def check_limit(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise ModelError(f"The model has {count:,} {things}; the limit is {limit:,}.")


def check_definition(definition: Definition) -> None:
    inputs, outputs = definition.input_count, definition.base.size
    require(inputs > 0 and outputs > 0 and definition.base.ndim == 1, "it has no inputs or no outputs")
    check_limit(inputs, MAX_INPUTS, "inputs")
    check_limit(outputs, MAX_OUTPUTS, "outputs")
    check_limit(sum(tree.left.size for tree in definition.trees), MAX_NODES, "nodes")
    require(np.isfinite(definition.base).all(), "its base score is not a finite number")
    require(np.isfinite(definition.divisor) and definition.divisor, "its scale is zero or not finite")
    require(
        all(0 <= position < inputs for position in definition.categories), "categories belong to no input"
    )
    if (names := definition.input_names) is not None:
        if len(names) != inputs:
            raise ModelError(f"The model has {inputs} inputs, but {len(names)} names were given for them.")
        if len(set(names)) != inputs:
            raise ModelError("Two of the model's inputs have the same name.")
    if definition.weights is not None:
        require(not definition.trees, "it has both trees and weights")
        require(
            definition.weights.shape == (outputs, inputs), "its weights do not fit its inputs and outputs"
        )
        require(np.isfinite(definition.weights).all(), "a weight is not a finite number")
        return
    require(definition.trees, "it has no trees")
    for number, tree in enumerate(definition.trees):
        require(_is_whole(tree), f"the lists of tree {number} differ in length")
        width = tree.values.shape[1]
        fits = 0 <= tree.output < outputs if width == 1 else (width, tree.output) == (outputs, 0)
        require(fits and width == definition.trees[0].values.shape[1], f"tree {number} fits no output")
        require(
            all(0 <= node < tree.left.size and listed.ndim == 1 for node, listed in tree.categories.items()),
            f"tree {number} has categories for no node",
        )


def _is_whole(tree: Tree) -> bool:
    lists = tree.left, tree.right, tree.input, tree.threshold, tree.missing_left
    shapes = {items.shape for items in (*lists, tree.uses_missing_range, tree.cover) if items is not None}
    return tree.values.ndim == 2 and tree.left.size > 0 and shapes == {tree.values.shape[:1]}
