"""Tidegate's own model file: a definition as JSON. docs/models.md describes it."""

import secrets
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tidegate.errors import ModelError
from tidegate.kernel.scoring.categories import Rounding
from tidegate.kernel.scoring.tables import Link
from tidegate.models.definition import LEAF, Definition, Tree

FORMAT = "tidegate-model"
VERSION = 1


class _Tree(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    output: int
    left: list[int]
    right: list[int]
    input: list[int]
    threshold: list[float | None]  # null is infinity
    missing_left: list[int]
    values: list[float]
    categories: dict[int, list[float]] = {}
    uses_missing_range: list[int] | None = None
    cover: list[float | None] | None = None


class _File(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    format: str
    version: int
    source: str
    notes: tuple[str, ...]
    input_count: int
    input_names: tuple[str, ...] | None
    link: str
    base: list[float]
    divisor: float
    single_precision: bool
    needs_every_input: bool
    missing_range: tuple[float, float] | None
    category_rounding: str
    categories: dict[int, dict[str, float]]
    unseen_category: float | None  # null is missing
    weights: list[list[float]] | None
    trees: list[_Tree]


_UNCHANGED = (
    *("source", "notes", "input_count", "input_names", "divisor", "single_precision"),
    *("needs_every_input", "missing_range", "categories"),
)


def encode_saved(definition: Definition) -> bytes:
    saved = _File(
        format=FORMAT,
        version=VERSION,
        link=definition.link.name.lower(),
        base=definition.base.tolist(),
        category_rounding=definition.category_rounding.name.lower(),
        unseen_category=definition.unseen_category,
        weights=None if definition.weights is None else definition.weights.tolist(),
        trees=list(map(_encode_tree, definition.trees)),
        **{name: getattr(definition, name) for name in _UNCHANGED},
    )
    return msgspec.json.encode(saved) + b"\n"


def _encode_tree(tree: Tree) -> _Tree:
    is_leaf, ranged = tree.left == LEAF, tree.uses_missing_range
    return _Tree(
        output=tree.output,
        left=tree.left.tolist(),
        right=tree.right.tolist(),
        input=np.where(is_leaf, 0, tree.input).tolist(),
        threshold=np.where(is_leaf, 0, np.maximum(tree.threshold, np.finfo(np.float64).min)).tolist(),
        missing_left=tree.missing_left.astype(int).tolist(),
        values=np.where(is_leaf[:, None], tree.values, 0).ravel().tolist(),
        categories={node: listed.tolist() for node, listed in tree.categories.items()},
        uses_missing_range=ranged.astype(int).tolist() if ranged is not None and ranged.any() else None,
        cover=None if tree.cover is None else tree.cover.tolist(),
    )


def read_saved(document: dict[str, Any]) -> Definition:
    if document["version"] != VERSION:
        raise ModelError(
            f"The model is in version {document['version']!r} of Tidegate's format, and this release reads "
            f"version {VERSION}. Upgrade Tidegate."
        )
    saved = msgspec.convert(document, _File, str_keys=True)
    return Definition(
        link=Link[saved.link.upper()],
        base=np.array(saved.base, np.float64),
        category_rounding=Rounding[saved.category_rounding.upper()],
        unseen_category=np.nan if saved.unseen_category is None else saved.unseen_category,
        weights=None if saved.weights is None else np.array(saved.weights, np.float64),
        trees=tuple(map(_decode_tree, saved.trees)),
        **{name: getattr(saved, name) for name in _UNCHANGED},
    )


def _decode_tree(saved: _Tree) -> Tree:
    threshold = np.array(saved.threshold, np.float64)
    return Tree(
        output=saved.output,
        left=np.array(saved.left, np.int64),
        right=np.array(saved.right, np.int64),
        input=np.array(saved.input, np.int64),
        threshold=np.where(np.isnan(threshold), np.inf, threshold),
        missing_left=np.array(saved.missing_left, bool),
        values=np.array(saved.values, np.float64).reshape(len(saved.left), -1),
        categories={node: np.array(listed, np.float64) for node, listed in saved.categories.items()},
        uses_missing_range=None
        if saved.uses_missing_range is None
        else np.array(saved.uses_missing_range, bool),
        cover=None if saved.cover is None else np.array(saved.cover, np.float64),
    )


def write_saved(definition: Definition, path: Path) -> None:
    """Replaces the file in one step, so that a failure leaves the old model whole."""
    draft = path.parent / f".{secrets.token_hex(8)}.tmp"
    try:
        try:
            draft.write_bytes(encode_saved(definition))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ModelError(f"Cannot write the model to {path}: {error.strerror}.") from None
