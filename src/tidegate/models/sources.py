"""Recognises a model, by a file's content or an object's library, and hands it to its reader."""

import codecs
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tidegate.errors import ModelError
from tidegate.models.definition import Definition
from tidegate.models.readers.catboost import read_catboost, read_cbm, read_fitted_catboost
from tidegate.models.readers.lightgbm import read_fitted_lightgbm, read_lightgbm
from tidegate.models.readers.scikit import read_scikit
from tidegate.models.readers.ubjson import decode_ubjson, looks_like_ubjson
from tidegate.models.readers.xgboost import read_fitted_xgboost, read_xgboost
from tidegate.models.saved import FORMAT, read_saved

MAX_FILE_BYTES = 2**31
_LIBRARIES: dict[str, Callable[[Any], Definition]] = {
    "xgboost": read_fitted_xgboost,
    "lightgbm": read_fitted_lightgbm,
    "catboost": read_fitted_catboost,
    "sklearn": read_scikit,
}
# A binary pickle, a text pickle, and joblib's default compression.
_PICKLE_STARTS = (b"\x80", b"ccopy_reg", b"x\x01", b"x^", b"x\x9c", b"x\xda")
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib")
_PICKLE = (
    "This looks like a pickle, which can run any code when opened, so Tidegate never loads one. Where the "
    "model was trained, write it with Model.load(fitted).save('model.json')."
)
_UNKNOWN = (
    "This is not a model that Tidegate knows. It reads the files of Model.save, and those of save_model in "
    "XGBoost (JSON or UBJSON), LightGBM (text) and CatBoost (JSON or .cbm)."
)
_MALFORMED = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError)


@contextmanager
def blaming(source: str) -> Iterator[None]:
    """Names the source in any error, and turns a stumble over malformed content into a ModelError."""
    try:
        with np.errstate(all="ignore"):
            yield
    except ModelError as error:
        raise ModelError(f"{source}: {error}") from None
    except _MALFORMED as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200].rstrip(".")
        raise ModelError(f"{source}: The model cannot be read: {cause}.") from error


def read_fitted(fitted: Any) -> Definition:
    for kind in type(fitted).__mro__:
        if reader := _LIBRARIES.get(kind.__module__.partition(".")[0]):
            return reader(fitted)
    raise ModelError("This is neither a path nor a fitted XGBoost, LightGBM, CatBoost or scikit-learn model.")


def read_file(path: Path) -> Definition:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ModelError(f"The file is larger than the limit of {MAX_FILE_BYTES >> 30} GiB.")
        if not path.is_file():
            raise ModelError("This is not a file.")
        content = path.read_bytes().removeprefix(codecs.BOM_UTF8).lstrip()
    except OSError as error:
        raise ModelError(f"The file cannot be opened: {error.strerror}.") from None
    if content.startswith(b"CBM1"):
        return read_cbm(content)
    if content.startswith(b"tree"):
        return read_lightgbm(content.decode())
    if content.startswith(b"{"):
        return _read_document(decode_ubjson(content) if looks_like_ubjson(content) else json.loads(content))
    if content.startswith(_PICKLE_STARTS) or set(path.suffixes).intersection(_PICKLE_SUFFIXES):
        raise ModelError(_PICKLE)
    raise ModelError(_UNKNOWN if content else "The file is empty.")


def _read_document(document: dict[str, Any]) -> Definition:
    if document.get("format") == FORMAT:
        return read_saved(document)
    if "learner" in document:
        return read_xgboost(document)
    if "features_info" in document:
        return read_catboost(document)
    raise ModelError(_UNKNOWN)
