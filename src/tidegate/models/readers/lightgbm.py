"""LightGBM's text models.

LightGBM compares in float64, but first takes any input within a tiny distance of zero for zero.
"""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np

from tidegate.kernel.scoring.categories import Rounding
from tidegate.kernel.scoring.tables import Link
from tidegate.models.checks import check_limit
from tidegate.models.definition import (
    LEAF,
    MAX_OUTPUTS,
    Definition,
    Numbers,
    Tree,
    numbered,
    real_names,
    require,
    unsupported,
)

_OBJECTIVES = {
    Link.IDENTITY: "regression regression_l1 huber fair quantile mape lambdarank rank_xendcg custom",
    Link.SIGMOID: "binary cross_entropy multiclassova",
    Link.SOFTMAX: "multiclass",
    Link.EXP: "poisson gamma tweedie",
    Link.SOFTPLUS: "cross_entropy_lambda",
}
_LINKS = {name: link for link, names in _OBJECTIVES.items() for name in names.split()}
_LAST_LINES = ("pandas_categorical:", "end of parameters", "end of parser")
_NEAR_ZERO = float(np.float32(1e-35))
_CATEGORICAL, _DEFAULT_LEFT = 1, 2  # bits of decision_type; the two above them say what is missing
_NOTHING_MISSING, _ZERO_MISSING = 0, 1


def read_fitted_lightgbm(fitted: Any) -> Definition:
    booster = fitted.booster_ if hasattr(fitted, "fit") else fitted
    definition = read_lightgbm(booster.model_to_string())
    if booster.best_iteration <= 0:
        return definition
    note = f"Training stopped early, so the first {booster.best_iteration} rounds are used."
    return replace(definition, notes=(*definition.notes, note))


def read_lightgbm(text: str) -> Definition:
    body, end, tail = text.replace("\r\n", "\n").partition("\nend of trees")
    require(end and tail.rstrip().rpartition("\n")[2].startswith(_LAST_LINES), "it is cut short")
    head, *blocks = map(_fields, body.split("\nTree="))
    objective, *options = head.get("objective", "custom").split()
    if objective not in _LINKS:
        raise unsupported(f"LightGBM's objective {objective!r}")
    outputs = int(head["num_tree_per_iteration"])
    check_limit(outputs, MAX_OUTPUTS, "outputs")
    stated = len(head["tree_sizes"].split()) if "tree_sizes" in head else len(blocks)
    require(outputs > 0 and len(blocks) == stated and stated % outputs == 0, "some trees are lost")
    steepness = next((float(o.removeprefix("sigmoid:")) for o in options if o.startswith("sigmoid:")), 1.0)
    return Definition(
        source="LightGBM",
        input_count=int(head["max_feature_idx"]) + 1,
        input_names=real_names(head["feature_names"].strip(" ").split(" "), "Column_"),
        base=np.zeros(outputs),
        trees=tuple(_tree(block, number % outputs) for number, block in enumerate(blocks)),
        divisor=(len(blocks) // outputs if "average_output" in head else 1) / steepness,
        link=Link.SIGNED_SQUARE if "sqrt" in options else _LINKS[objective],
        missing_range=(-_NEAR_ZERO, _NEAR_ZERO),
        category_rounding=Rounding.TOWARD_ZERO,
        categories=_category_names(head["feature_infos"].split(), tail),
        notes=("The objective is custom, so the score is the raw margin.",) * (objective == "custom"),
    )


def _fields(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.split("\n"))


def _tree(saved: dict[str, str], output: int) -> Tree:
    if saved.get("is_linear", "0").strip() != "0":
        raise unsupported("LightGBM's linear leaves", "Train without linear_tree.")

    def numbers(name: str, kind: Any = np.float64) -> Any:
        return np.array(saved.get(name, "").split(), kind)

    values = numbers("leaf_value")
    splits = values.size - 1
    require(values.size == int(saved["num_leaves"]), "a tree has lost leaves")

    def padded(items: Any, for_leaves: Any = 0) -> Any:
        """Splits come first, then leaves."""
        return np.concatenate([items, np.full(values.size, for_leaves, items.dtype)])

    def children(name: str) -> Any:
        child = numbers(name, np.int64)
        return padded(np.where(child < 0, splits + ~child, child), LEAF)

    kind, threshold = numbers("decision_type", np.int64), numbers("threshold")
    categorical, missing = kind & _CATEGORICAL != 0, kind >> 2 & 3
    words, starts = numbers("cat_threshold", "<u4"), numbers("cat_boundaries", np.int64)
    sets = {int(node): int(threshold[node]) for node in np.flatnonzero(categorical)}
    missing_left = np.where(missing == _NOTHING_MISSING, threshold >= 0, kind & _DEFAULT_LEFT != 0)
    around_zero = np.where(threshold >= 0, _NEAR_ZERO, np.nextafter(-_NEAR_ZERO, -1))
    cover = np.concatenate([numbers("internal_count"), numbers("leaf_count")])
    return Tree(
        left=children("left_child"),
        right=children("right_child"),
        input=padded(numbers("split_feature", np.int64)),
        threshold=padded(np.where(np.abs(threshold) <= _NEAR_ZERO, around_zero, threshold)),
        missing_left=padded(missing_left & ~categorical),
        uses_missing_range=padded((missing == _ZERO_MISSING) & ~categorical),
        values=np.concatenate([np.zeros(splits), values])[:, None],
        output=output,
        categories={node: _members(words[starts[at] : starts[at + 1]]) for node, at in sets.items()},
        cover=cover if cover.size == splits + values.size else None,
    )


def _members(bitset: Any) -> Numbers:
    return np.flatnonzero(np.unpackbits(bitset.view(np.uint8), bitorder="little")).astype(np.float64)


def _category_names(ranges: list[str], tail: str) -> dict[int, dict[str, float]]:
    """LightGBM saves the categories of each pandas column that had some, but not which columns those were."""
    saved = re.search(r"^pandas_categorical:(.*)", tail, re.MULTILINE)
    lists = (json.loads(saved[1]) if saved else None) or []
    if not lists:
        return {}
    stated = re.search(r"^\[categorical_feature: ([\d,]+)\]", tail, re.MULTILINE)
    declared = {position for position, seen in enumerate(ranges) if seen[0] not in "[n"}
    declared |= set(map(int, stated[1].split(","))) if stated else set()
    # Ordered categories are trained as numbers, so only their range gives them away.
    for candidates in sorted(declared), range(len(ranges)):
        earliest = _fit(lists, ranges, list(candidates))
        if earliest and earliest == _fit(lists[::-1], ranges, list(candidates)[::-1])[::-1]:
            return dict(zip(earliest, map(numbered, lists), strict=True))
    raise unsupported(
        "this model: LightGBM did not record which inputs its pandas categories belong to",
        "Train with every category column, and no other, as a categorical feature.",
    )


def _fit(lists: list[Any], ranges: list[str], candidates: list[int]) -> list[int]:
    """The first positions, in order, whose values in training could be the codes of each list."""
    found: list[int] = []
    for position in candidates:
        seen = [] if ranges[position] == "none" else map(float, ranges[position].strip("[]").split(":"))
        if len(found) < len(lists) and all(v.is_integer() and -1 <= v < len(lists[len(found)]) for v in seen):
            found.append(position)
    return found if len(found) == len(lists) else []
