"""CatBoost's JSON models, and its own files through the library.

CatBoost rounds inputs to float32 and goes right above the border, or when a one-hot category matches.
"""

import json
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tidegate.errors import ModelError
from tidegate.kernel.scoring.tables import Link
from tidegate.models.definition import (
    LEAF,
    Definition,
    Numbers,
    Tree,
    float32_at_most,
    real_names,
    require,
    unsupported,
)

_LOSSES = {
    Link.IDENTITY: "RMSE MAE MAPE Quantile MultiQuantile Expectile Lq Huber LogCosh MultiRMSE "
    "MultiRMSEWithMissingValues YetiRank YetiRankPairwise PairLogit PairLogitPairwise QueryRMSE QuerySoftMax "
    "LambdaMart StochasticRank StochasticFilter GroupQuantile LogLinQuantile Cox SurvivalAft",
    Link.SIGMOID: "Logloss CrossEntropy Focal MultiLogloss MultiCrossEntropy MultiClassOneVsAll",
    Link.SOFTMAX: "MultiClass",
    Link.EXP: "Poisson Tweedie",
}
_LINKS = {name: link for link, names in _LOSSES.items() for name in names.split()}
_UNSUPPORTED_FEATURES = {
    "ctrs": "category counters",
    "text_features": "text features",
    "embedding_features": "embedding features",
}
_COUNTER_ADVICE = "Train on numbers, or with one_hot_max_size above the number of categories."
_MAX_OBLIVIOUS_DEPTH = 16


class _Split(NamedTuple):
    input: int = 0
    border: float = 0.0
    missing_left: bool = True
    category: float | None = None


def read_cbm(content: bytes) -> Definition:
    try:
        import catboost
    except ImportError:
        raise ModelError(
            "A .cbm file needs CatBoost: run `pip install catboost`, or save the model with format='json'."
        ) from None
    try:
        return read_fitted_catboost(catboost.CatBoost().load_model(blob=content))
    except catboost.CatBoostError as error:
        raise ModelError(f"CatBoost cannot read the model: {error}") from None


def read_fitted_catboost(fitted: Any) -> Definition:
    if not fitted.is_fitted():
        raise ModelError("The model is not fitted yet.")
    if fitted.get_text_feature_indices() or fitted.get_embedding_feature_indices():
        raise unsupported("CatBoost's text and embedding features")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        fitted.save_model(str(path), format="json")
        return read_catboost(json.loads(path.read_bytes()))


def read_catboost(document: dict[str, Any]) -> Definition:
    features = document["features_info"]
    for key, name in _UNSUPPORTED_FEATURES.items():
        if features.get(key):
            raise unsupported(f"CatBoost's {name}", _COUNTER_ADVICE)
    loss = document["model_info"]["params"]["loss_function"]["type"]
    if loss not in _LINKS:
        raise unsupported(f"CatBoost's loss {loss!r}")
    numeric, categorical = features.get("float_features", []), features.get("categorical_features", [])
    inputs = sorted(numeric + categorical, key=lambda feature: feature["flat_feature_index"])
    names = {entry["hash"] % 2**32: entry["value"] for entry in features.get("cat_features_hash", [])}
    # An integer stands for itself, so that arrays need no mapping; other names get numbers in between.
    codes = {name: _as_integer(name, place + 0.5) for place, name in enumerate(names.values())}

    def split(saved: dict[str, Any]) -> _Split:
        if saved["split_type"] == "FloatFeature":
            feature = numeric[saved["float_feature_index"]]
            missing_left = feature.get("nan_value_treatment") != "AsTrue"
            return _Split(feature["flat_feature_index"], saved["border"], missing_left)
        if saved["split_type"] != "OneHotFeature":
            raise unsupported(f"CatBoost's splits of type {saved['split_type']!r}", _COUNTER_ADVICE)
        if saved["value"] % 2**32 not in names:
            raise unsupported(
                "CatBoost's one-hot categories without their names",
                "Save the model with save_model(path, format='json', pool=training_pool).",
            )
        position = categorical[saved["cat_feature_index"]]["flat_feature_index"]
        return _Split(position, missing_left=False, category=codes[names[saved["value"] % 2**32]])

    scale, bias = document.get("scale_and_bias", (1, 0))
    if "oblivious_trees" in document:
        trees = [
            _oblivious(t, list(map(split, t["splits"] or [])), scale) for t in document["oblivious_trees"]
        ]
    else:
        trees = [_nested(root, split, scale) for root in document["trees"]]
    require(trees, "it has no trees")
    return Definition(
        source="CatBoost",
        input_count=len(inputs),
        input_names=real_names(feature.get("feature_id", "") for feature in inputs),
        base=np.broadcast_to(np.array(bias or 0, np.float64), trees[0].values.shape[1]),
        trees=tuple(trees),
        link=_LINKS[loss],
        categories={feature["flat_feature_index"]: codes for feature in categorical},
    )


def _as_integer(name: str, otherwise: float) -> float:
    digits = name.removeprefix("-")
    return float(name) if digits.isdecimal() and len(digits) < 16 and str(int(name)) == name else otherwise


def _oblivious(saved: dict[str, Any], splits: list[_Split], scale: float) -> Tree:
    """Every node of a level has the same split, and the last split gives a leaf's highest bit."""
    require(len(splits) <= _MAX_OBLIVIOUS_DEPTH, "a tree is deeper than CatBoost makes them")
    leaves = 2 ** len(splits)
    values = np.array(saved["leaf_values"], np.float64).reshape(leaves, -1)
    node = np.arange(2 * leaves - 1)
    return _tree(
        [*reversed(splits), _Split()],
        np.repeat(np.arange(len(splits) + 1), 2 ** np.arange(len(splits) + 1)),
        np.where(node < leaves - 1, 2 * node + 1, LEAF),
        np.concatenate([np.zeros_like(values[1:]), values]) * scale,
        np.concatenate([np.zeros(leaves - 1), saved.get("leaf_weights") or np.zeros(leaves)]),
    )


def _nested(root: dict[str, Any], split: Any, scale: float) -> Tree:
    nodes, left = [root], []
    for node in nodes:
        left.append(len(nodes) if "split" in node else LEAF)
        nodes += [node["left"], node["right"]] if "split" in node else []
    width = np.size(nodes[-1]["value"])
    return _tree(
        [split(node["split"]) if "split" in node else _Split() for node in nodes],
        np.arange(len(nodes)),
        np.array(left),
        np.array([np.broadcast_to(node.get("value", 0), width) for node in nodes], np.float64) * scale,
        np.array([node.get("weight", 0) for node in nodes], np.float64),
    )


def _tree(splits: list[_Split], split_of: Any, left: Any, values: Numbers, cover: Numbers) -> Tree:
    """A tree from nodes in breadth-first order, where only leaves have their cover yet."""
    position, border, missing_left, category = (
        np.array(part)[split_of] for part in zip(*splits, strict=True)
    )
    one_hot = np.not_equal(category, np.array(None))
    for node in np.flatnonzero(left != LEAF)[::-1].tolist():
        cover[node] = cover[left[node]] + cover[left[node] + 1]
    return Tree(
        left=left + one_hot,
        right=np.where(left == LEAF, LEAF, left + ~one_hot),
        input=position.astype(np.int64),
        threshold=float32_at_most(border.astype(np.float32)),
        missing_left=missing_left,
        values=values,
        categories={int(node): np.array([category[node]]) for node in np.flatnonzero(one_hot)},
        cover=cover if cover[0] else None,
    )
