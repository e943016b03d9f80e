"""XGBoost's JSON and UBJSON models.

XGBoost rounds inputs to float32, goes left below the threshold, and sends listed categories right.
"""

import json
from dataclasses import replace
from itertools import pairwise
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
    float32_at_most,
    numbered,
    real_names,
    require,
    unsupported,
)
from tidegate.models.readers.ubjson import decode_ubjson

_OBJECTIVES = {
    Link.IDENTITY: "reg:squarederror reg:linear reg:squaredlogerror reg:pseudohubererror reg:absoluteerror "
    "reg:quantileerror binary:logitraw rank:pairwise rank:ndcg rank:map",
    Link.SIGMOID: "binary:logistic reg:logistic",
    Link.SOFTMAX: "multi:softprob multi:softmax",
    Link.EXP: "count:poisson reg:gamma reg:tweedie survival:cox survival:aft",
    Link.STEP: "binary:hinge",
}
_LINKS = {name: link for link, names in _OBJECTIVES.items() for name in names.split()}
# Up to this release, names of categories are cut by characters but stored as bytes.
_LAST_TO_GARBLE_NAMES = (3, 3)


def read_fitted_xgboost(fitted: Any) -> Definition:
    booster = fitted.get_booster() if hasattr(fitted, "get_booster") else fitted
    definition = read_xgboost(decode_ubjson(bytes(booster.save_raw("ubj"))))
    missing = getattr(fitted, "missing", None)
    if missing is None or np.isnan(missing):
        return definition
    if definition.weights is not None:
        raise unsupported(f"XGBoost's linear booster with missing={missing}", "Train with NaN for missing.")
    below, last = float32_at_most([np.nextafter(np.float32(missing), -np.inf), np.float32(missing)])
    return replace(
        definition,
        missing_range=(float(np.nextafter(below, np.inf)), float(last)),
        trees=tuple(replace(t, uses_missing_range=np.ones(t.left.size, bool)) for t in definition.trees),
        notes=(*definition.notes, f"An input of {missing} counts as missing."),
    )


def read_xgboost(document: dict[str, Any]) -> Definition:
    learner = document["learner"]
    sizes, objective = learner["learner_model_param"], learner["objective"]["name"]
    if objective not in _LINKS:
        raise unsupported(f"XGBoost's objective {objective!r}")
    outputs = max(int(sizes["num_class"]), int(sizes.get("num_target", 1)))
    check_limit(outputs, MAX_OUTPUTS, "outputs")
    head = Definition(
        source="XGBoost",
        input_count=int(sizes["num_feature"]),
        input_names=real_names(learner.get("feature_names"), "f"),
        base=np.broadcast_to(_base_margin(sizes["base_score"], _LINKS[objective]), outputs),
        link=_LINKS[objective],
    )
    booster = learner["gradient_booster"]
    if booster["name"] == "gblinear":
        weights = _singles(booster["model"]["weights"]).reshape(head.input_count + 1, outputs)
        # This booster starts every output from the first base score.
        return replace(head, weights=weights[:-1].T, base=head.base[0] + weights[-1])

    model = booster.get("gbtree", booster)["model"]
    require(len(model["trees"]) == int(model["gbtree_model_param"]["num_trees"]), "some trees are lost")
    dart = list(booster.get("weight_drop", model.get("weight_drop", []))) or [1] * len(model["trees"])
    trees = [_tree(*parts) for parts in zip(model["trees"], model["tree_info"], dart, strict=True)]
    used, notes = _up_to_best_round(learner, model, outputs)
    categories = _category_names(model, tuple(document["version"][:2]))
    return replace(
        head,
        trees=tuple(trees[:used]),
        single_precision=True,
        category_rounding=Rounding.FLOAT32_DOWN,
        categories=categories,
        unseen_category=-1.0,
        notes=notes,
    )


def _singles(numbers: Any) -> Numbers:
    return np.asarray(numbers, np.float32).astype(np.float64)


def _base_margin(saved: str, link: Link) -> Numbers:
    score = np.array(json.loads(saved), np.float32)
    if link == Link.SIGMOID:
        return _singles(-np.log((1 / score - 1).astype(np.float64)))
    return _singles(np.log(score.astype(np.float64)) if link == Link.EXP else score)


def _up_to_best_round(learner: Any, model: Any, outputs: int) -> tuple[int, tuple[str, ...]]:
    """How many trees to use, and a note if that is not all of them."""
    count, best = len(model["trees"]), learner.get("attributes", {}).get("best_iteration")
    if best is None:
        return count, ()
    per_round = outputs * int(model["gbtree_model_param"].get("num_parallel_tree", 1))
    starts = model.get("iteration_indptr", range(0, count + 1, per_round))
    used, rounds = int(best) + 1, len(starts) - 1
    require(used > 0, "its best round is negative")
    if used >= rounds:
        return count, ()
    return int(starts[used]), (f"Training stopped early, so the first {used} of {rounds} rounds are used.",)


def _tree(saved: dict[str, Any], output: int, weight: float) -> Tree:
    left, right = np.array(saved["left_children"], np.int64), np.array(saved["right_children"], np.int64)
    conditions = np.asarray(saved["split_conditions"], np.float32)
    missing_left, is_leaf = np.asarray(saved["default_left"], np.int64) != 0, left == LEAF
    width = int(saved["tree_param"].get("size_leaf_vector", 1))
    if width <= 1:
        values = _singles(conditions)[:, None]
    elif "leaf_weights" in saved:
        # A leaf's right child is its row among the weights.
        values = _singles(saved["leaf_weights"]).reshape(-1, width)[np.where(is_leaf, right, 0)]
    else:
        values = _singles(saved["base_weights"]).reshape(-1, width)

    categories, listed = {}, np.asarray(saved.get("categories", []), np.float64)
    places = (saved.get(f"categories_{part}", []) for part in ("nodes", "segments", "sizes"))
    for node, start, size in zip(*places, strict=True):
        require(0 <= start <= start + size <= listed.size, "a split's categories are lost")
        categories[int(node)] = listed[start : start + size]
    flipped = list(categories)
    left[flipped], right[flipped], missing_left[flipped] = (
        right[flipped],
        left[flipped],
        ~missing_left[flipped],
    )

    threshold = float32_at_most(np.nextafter(conditions, np.float32(-np.inf)))
    threshold[flipped] = 0
    return Tree(
        left=np.where(is_leaf, LEAF, left),
        right=np.where(is_leaf, LEAF, right),
        input=np.asarray(saved["split_indices"], np.int64),
        threshold=threshold,
        missing_left=missing_left,
        values=values * np.float32(weight),
        output=int(output),
        categories=categories,
        cover=_singles(saved["sum_hessian"]) if "sum_hessian" in saved else None,
    )


def _category_names(model: Any, release: tuple[int, ...]) -> dict[int, dict[str, float]]:
    mappings = {}
    for position, saved in enumerate(model.get("cats", {}).get("enc", [])):
        names = saved["values"]
        if "offsets" in saved:
            text = np.asarray(names, np.int64).astype(np.uint8).tobytes()
            if release <= _LAST_TO_GARBLE_NAMES and not text.isascii():
                raise unsupported(
                    f"this model: XGBoost garbled the non-ASCII category names of input {position}",
                    "Train with ASCII or integer categories.",
                )
            names = [text[start:stop].decode() for start, stop in pairwise(saved["offsets"])]
        if len(names):
            mappings[position] = numbered(names)
    return mappings
