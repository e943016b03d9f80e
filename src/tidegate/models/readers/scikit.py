"""Fitted scikit-learn models.

Classic trees round inputs to float32 and compare them with float64 thresholds. Histogram boosting stays
in float64, and takes an unknown category for a missing one.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tidegate.kernel.scoring.tables import Link
from tidegate.models.definition import (
    LEAF,
    Definition,
    Numbers,
    Tree,
    float32_at_most,
    numbered,
    real_names,
    unsupported,
)

_LINKS = {
    "IdentityLink": Link.IDENTITY,
    "LogLink": Link.EXP,
    "LogitLink": Link.SIGMOID,
    "HalfLogitLink": Link.SIGMOID,
    "MultinomialLogit": Link.SOFTMAX,
}
_REFUSES_MISSING = "scikit-learn refuses missing inputs to this model, so they give a missing score."


def read_scikit(fitted: Any) -> Definition:
    from sklearn.utils.validation import check_is_fitted

    lineage = [kind.__name__ for kind in type(fitted).__mro__]
    reader = next((_READERS[name] for name in lineage if name in _READERS), None)
    if reader is None:
        raise unsupported(
            f"scikit-learn's {lineage[0]}", "It runs trees, forests, gradient boosting and linear models."
        )
    check_is_fitted(fitted)
    return reader(fitted)


def _definition(fitted: Any, **parts: Any) -> Definition:
    notes = [*parts.pop("notes", ()), *[_REFUSES_MISSING] * parts.get("needs_every_input", False)]
    classes = np.asarray(getattr(fitted, "classes_", [])).tolist()
    if classes != list(range(len(classes))):
        scored = classes[1:] if len(classes) == 2 else classes
        notes.append(f"The score is for class {', then '.join(map(repr, scored))}.")
    return Definition(
        source="scikit-learn",
        input_count=fitted.n_features_in_,
        input_names=real_names(getattr(fitted, "feature_names_in_", None)),
        notes=tuple(notes),
        **parts,
    )


def _classic_tree(saved: Any, values: Numbers, output: int = 0) -> Tree:
    return Tree(
        left=saved.children_left.astype(np.int64),
        right=saved.children_right.astype(np.int64),
        input=saved.feature.astype(np.int64),
        threshold=float32_at_most(saved.threshold),
        missing_left=saved.missing_go_to_left.astype(bool),
        values=np.array(values),
        output=output,
        cover=saved.weighted_n_node_samples.copy(),
    )


def _forest(fitted: Any) -> Definition:
    is_classifier = hasattr(fitted, "classes_")
    if is_classifier and fitted.n_outputs_ > 1:
        raise unsupported("a classifier with several targets", "Fit one model for each.")
    if is_classifier and len(fitted.classes_) < 2:
        raise unsupported("a classifier that saw only one class")
    trees = []
    for member in getattr(fitted, "estimators_", [fitted]):
        values = member.tree_.value.reshape(member.tree_.node_count, -1)
        binary = is_classifier and values.shape[1] == 2
        trees.append(_classic_tree(member.tree_, values[:, 1:] if binary else values))
    return _definition(
        fitted, base=np.zeros(trees[0].values.shape[1]), trees=tuple(trees), divisor=len(trees)
    )


def _stopped_early(rounds: int, most: int) -> list[str]:
    return [f"Training stopped early, so {rounds} rounds are used."] * (rounds < most)


def _boosting(fitted: Any) -> Definition:
    constant = type(fitted.init_).__name__ in ("DummyClassifier", "DummyRegressor", "str")
    if not constant or getattr(fitted.init_, "strategy", None) == "stratified":
        raise unsupported("gradient boosting that starts from another model", "Fit it without init.")
    link = type(fitted._loss.link).__name__
    return _definition(
        fitted,
        base=fitted._raw_predict_init(np.zeros((1, fitted.n_features_in_), np.float32))[0],
        trees=tuple(
            _classic_tree(member.tree_, fitted.learning_rate * member.tree_.value[:, 0], output)
            for members in fitted.estimators_
            for output, member in enumerate(members)
        ),
        link=_LINKS[link],
        divisor=0.5 if link == "HalfLogitLink" else 1.0,
        needs_every_input=not fitted.__sklearn_tags__().input_tags.allow_nan,
        notes=_stopped_early(len(fitted.estimators_), fitted.n_estimators),
    )


def _histogram_boosting(fitted: Any) -> Definition:
    positions = np.arange(fitted.n_features_in_)
    codes: list[Numbers] = []
    mappings = {}
    if fitted.is_categorical_ is not None:
        # The trees see categorical inputs first, numbered by an encoder.
        positions = np.argsort(~fitted.is_categorical_, kind="stable")
        encoder = fitted._preprocessor.named_transformers_["encoder"]
        for position, seen in zip(positions.tolist(), encoder.categories_, strict=False):
            known = [category for category in seen.tolist() if category == category]
            if all(isinstance(value, float | int) and float(value) == value for value in known):
                codes.append(np.array(known, np.float64))
            else:
                # The encoder gives None a category of its own, the last. Here it is the missing value.
                texts = [category for category in known if category is not None]
                mappings[position] = numbered(texts)
                codes.append(np.r_[np.arange(len(texts)), [np.nan] * (len(known) - len(texts))])
    return _definition(
        fitted,
        base=fitted._baseline_prediction.ravel().astype(np.float64),
        trees=tuple(
            _histogram_tree(member, output, positions, codes)
            for members in fitted._predictors
            for output, member in enumerate(members)
        ),
        link=_LINKS[type(fitted._loss.link).__name__],
        categories=mappings,
        unseen_category=-1.0,
        notes=_stopped_early(fitted.n_iter_, fitted.max_iter),
    )


def _histogram_tree(member: Any, output: int, positions: Any, codes: list[Numbers]) -> Tree:
    nodes = member.nodes
    is_leaf, missing_left = nodes["is_leaf"] != 0, nodes["missing_go_to_left"] != 0
    left, right = (np.where(is_leaf, LEAF, nodes[side].astype(np.int64)) for side in ("left", "right"))
    categories = {}
    for node in np.flatnonzero((nodes["is_categorical"] != 0) & ~is_leaf).tolist():
        known = codes[nodes["feature_idx"][node]]
        bitset = member.raw_left_cat_bitsets[nodes["bitset_idx"][node]]
        goes_left = np.unpackbits(bitset.view(np.uint8), bitorder="little")[: known.size] != 0
        # Unlisted categories go right, so the side that takes unknown ones becomes the right.
        if missing_left[node]:
            left[node], right[node], goes_left, missing_left[node] = (
                right[node],
                left[node],
                ~goes_left,
                False,
            )
        missing_left[node] = np.isnan(known[goes_left]).any()
        categories[node] = known[goes_left & ~np.isnan(known)]
    return Tree(
        left=left,
        right=right,
        input=positions[nodes["feature_idx"]],
        threshold=nodes["num_threshold"].copy(),
        missing_left=missing_left,
        values=nodes["value"][:, None].copy(),
        output=output,
        categories=categories,
        cover=nodes["count"].astype(np.float64),
    )


def _linear(fitted: Any, link: Link = Link.IDENTITY, *notes: str) -> Definition:
    weights = fitted.coef_.toarray() if hasattr(fitted.coef_, "toarray") else fitted.coef_
    weights = np.array(weights, np.float64, ndmin=2)
    base = np.broadcast_to(np.array(fitted.intercept_, np.float64), len(weights))
    return _definition(fitted, base=base, weights=weights, link=link, needs_every_input=True, notes=notes)


def _logistic(fitted: Any) -> Definition:
    return _linear(fitted, Link.SOFTMAX if len(fitted.classes_) > 2 else Link.SIGMOID)


def _linear_classifier(fitted: Any) -> Definition:
    if getattr(fitted, "loss", None) == "log_loss":
        return _linear(fitted, Link.NORMALISED_SIGMOID if len(fitted.classes_) > 2 else Link.SIGMOID)
    raise unsupported(
        f"this {type(fitted).__name__}, whose output is not logistic",
        "Use LogisticRegression, or SGDClassifier with loss='log_loss'.",
    )


def _generalised_linear(fitted: Any) -> Definition:
    return _linear(fitted, _LINKS[type(fitted._base_loss.link).__name__])


def _pipeline(fitted: Any) -> Definition:
    """Standard scaling folds into the weights of a linear model."""
    *scalers, last = (step for _, step in fitted.steps if step not in (None, "passthrough"))
    definition = read_scikit(last)
    for scaler in reversed(scalers):
        if definition.weights is None or type(scaler).__name__ != "StandardScaler":
            raise unsupported(
                f"a Pipeline with {type(scaler).__name__} before {type(last).__name__}",
                "Compute the inputs as features of the policy, and load the last step.",
            )
        weights = definition.weights / (scaler.scale_ if scaler.with_std else 1)
        base = definition.base - (weights @ scaler.mean_ if scaler.with_mean else 0)
        names = real_names(getattr(scaler, "feature_names_in_", None))
        definition = replace(definition, weights=weights, base=base, input_names=names)
    return definition


# By the name of a class or of any of its bases, the nearest first.
_READERS: dict[str, Callable[[Any], Definition]] = {
    "BaseDecisionTree": _forest,
    "ForestClassifier": _forest,
    "RandomForestRegressor": _forest,
    "ExtraTreesRegressor": _forest,
    "BaseGradientBoosting": _boosting,
    "BaseHistGradientBoosting": _histogram_boosting,
    "LogisticRegression": _logistic,
    "LinearClassifierMixin": _linear_classifier,
    "_GeneralizedLinearRegressor": _generalised_linear,
    "LinearModel": _linear,
    "BaseSGDRegressor": _linear,
    "Pipeline": _pipeline,
}
