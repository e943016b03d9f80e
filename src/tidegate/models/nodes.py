"""All trees' nodes in one set of arrays, proved to form trees, for the layouts to draw on."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidegate.models.checks import check_limit
from tidegate.models.definition import LEAF, MAX_DEPTH, Definition, Flags, Integers, Numbers, require


@dataclass(frozen=True)
class Nodes:
    """Trees are ordered by output. A tree's nodes are in breadth-first order, so siblings are neighbours."""

    roots: Integers
    tree_output: Integers
    tree: Integers
    is_leaf: Flags
    left: Integers
    reading: Integers  # twice the input's position, plus one if the node uses the missing range
    threshold: Numbers
    missing_left: Flags
    categories: dict[int, Numbers]
    leaf_count: Integers  # at or under the node
    first_leaf: Integers  # of those, counting its tree's leaves from the left
    leaf_values: Numbers  # a row for each leaf, in the nodes' order


def gather_nodes(definition: Definition) -> Nodes:
    trees = sorted(definition.trees, key=lambda tree: tree.output)
    sizes = np.array([tree.left.size for tree in trees])
    starts = np.cumsum(sizes) - sizes
    tree_of = np.repeat(np.arange(len(trees)), sizes)

    def joined(name: str) -> NDArray[Any]:
        parts = [getattr(tree, name) for tree in trees]
        return np.concatenate(
            [np.zeros(n, bool) if p is None else p for p, n in zip(parts, sizes, strict=True)]
        )

    children = np.stack([joined("left"), joined("right")], axis=1)
    is_leaf = children[:, 0] == LEAF
    inside = (children > 0) & (children < sizes[tree_of, None])
    require(inside[~is_leaf].all(), "a node's child is outside its tree")
    inputs = joined("input")[~is_leaf]
    require(((inputs >= 0) & (inputs < definition.input_count)).all(), "a node reads an input that it lacks")
    children += starts[tree_of, None]
    # With one parent each and none for a root, whatever a root reaches is a tree.
    require(np.bincount(children[~is_leaf].ravel(), minlength=1).max() <= 1, "a node has two parents")

    levels = [starts]
    while (parents := levels[-1][~is_leaf[levels[-1]]]).size:
        check_limit(len(levels), MAX_DEPTH, "or more levels in a tree")
        levels.append(children[parents].ravel())
    leaf_count, first_leaf = _count_leaves(levels, is_leaf)

    reached = np.concatenate(levels)
    order = reached[np.argsort(tree_of[reached], kind="stable")]
    place = np.full(is_leaf.size, -1)
    place[order] = np.arange(order.size)
    nodes = Nodes(
        roots=place[starts],
        tree_output=np.array([tree.output for tree in trees]),
        tree=tree_of[order],
        is_leaf=is_leaf[order],
        left=place[np.where(is_leaf[order], order, children[order, 0])],
        reading=(joined("input") * 2 + joined("uses_missing_range"))[order],
        threshold=joined("threshold")[order],
        missing_left=joined("missing_left")[order],
        categories={
            int(place[start + node]): listed
            for start, tree in zip(starts, trees, strict=True)
            for node, listed in tree.categories.items()
            if place[start + node] >= 0 and not is_leaf[start + node]
        },
        leaf_count=leaf_count[order],
        first_leaf=first_leaf[order],
        leaf_values=joined("values")[order[is_leaf[order]]],
    )
    _check_contents(nodes, definition)
    return nodes


def _count_leaves(levels: list[Integers], is_leaf: Flags) -> tuple[Integers, Integers]:
    families = [(above[~is_leaf[above]], below[0::2], below[1::2]) for above, below in pairwise(levels)]
    leaf_count, first_leaf = np.ones(is_leaf.size, np.int64), np.zeros(is_leaf.size, np.int64)
    for parents, left, right in reversed(families):
        leaf_count[parents] = leaf_count[left] + leaf_count[right]
    for parents, left, right in families:
        first_leaf[left] = first_leaf[parents]
        first_leaf[right] = first_leaf[parents] + leaf_count[left]
    return leaf_count, first_leaf


def _check_contents(nodes: Nodes, definition: Definition) -> None:
    require(not np.isnan(nodes.threshold[~nodes.is_leaf]).any(), "a threshold is not a number")
    largest = np.finfo(np.float32 if definition.single_precision else np.float64).max
    require((np.abs(nodes.leaf_values) <= largest).all(), "a leaf's value is not a finite number")
    require((np.abs(definition.base) <= largest).all(), "its base score is out of range")
    require(np.isfinite(np.concatenate([[], *nodes.categories.values()])).all(), "a category is not a number")
