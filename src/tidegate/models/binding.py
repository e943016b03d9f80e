"""Turns what callers pass into a model's numbers.

Frames and dicts are bound by name, and their categories go through the mapping saved at training. Arrays
and lists are taken by position, and their numbers as they are, as the training libraries take them.
"""

import math
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidegate.errors import ModelError, suggestion
from tidegate.models.definition import Definition, Numbers, category_text

_NUMERIC_KINDS = "biuf"


def bind_row(definition: Definition, row: Any) -> list[float]:
    if isinstance(row, np.ndarray) and row.ndim == 1 and row.dtype.kind in _NUMERIC_KINDS:
        _check_width(definition, row.size)
        return [math.nan if value is None else float(value) for value in row.tolist()]
    if isinstance(row, list | tuple):
        if len(row) == 1 and isinstance(row[0], list | tuple | np.ndarray):
            row = list(np.array(row[0], object, ndmin=1))
        _check_width(definition, len(row))
        return [_number(definition, place, value, by_name=False) for place, value in enumerate(row)]
    if isinstance(row, Mapping) or (definition.input_names and _is_labelled_series(row)):
        if definition.input_names is None:
            raise ModelError("The model's inputs have no names, so give them as a list or an array.")
        names = _matching_names(definition.input_names, row.keys())
        return [_number(definition, place, row[name], by_name=True) for place, name in enumerate(names)]
    columns = bind_rows(definition, row if _is_frame(row) or getattr(row, "ndim", 1) == 2 else [row])
    if len(columns[0]) != 1:
        raise ModelError(f"predict_one takes one row, not {len(columns[0])}; use predict for more.")
    return [float(column[0]) for column in columns]


def bind_rows(definition: Definition, rows: Any) -> NDArray[Any] | list[NDArray[Any]]:
    """A numeric column for each input, of any type and stride."""
    if _is_frame(rows):
        return _bind_frame(definition, rows)
    if isinstance(rows, list | tuple) and all(isinstance(row, Mapping) for row in rows):
        return np.array([bind_row(definition, row) for row in rows]).reshape(-1, definition.input_count).T
    if hasattr(rows, "toarray"):
        raise ModelError("The gaps in a sparse matrix could be zero or missing, so pass an array.")
    try:
        matrix = np.asarray(rows)
    except ValueError:
        raise ModelError(f"Every row needs {definition.input_count} inputs.") from None
    if matrix.ndim != 2:
        raise ModelError(f"Expected rows of {definition.input_count} inputs, not the shape {matrix.shape}.")
    _check_width(definition, matrix.shape[1])
    if np.ma.is_masked(rows):
        matrix = np.where(rows.mask, np.nan, matrix)
    if matrix.dtype.kind in _NUMERIC_KINDS:
        return matrix.T
    if matrix.dtype.kind in "mM":
        raise ModelError("The model takes numbers, not times.")
    # NumPy spells the numbers of a list that also holds text as text, so start again.
    columns = (matrix if isinstance(rows, np.ndarray) else np.array(rows, object)).T
    return [_numbers(definition, place, column, by_name=False) for place, column in enumerate(columns)]


def _is_from(value: Any, library: str) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(value).__mro__)


def _is_labelled_series(value: Any) -> bool:
    return _is_from(value, "pandas") and value.ndim == 1 and value.axes[0].dtype.kind == "O"


def _is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns")


def _check_width(definition: Definition, width: int) -> None:
    if width != definition.input_count:
        raise ModelError(f"The model takes {definition.input_count} inputs, not {width}.")


def _matching_names(wanted: Sequence[str], given: Collection[Any]) -> Sequence[Any]:
    if all(name in given for name in wanted):
        return wanted
    # LightGBM saves a space in a name as an underscore.
    spellings = {str(name).replace(" ", "_"): name for name in given} | {str(name): name for name in given}
    for name in wanted:
        if name not in spellings:
            raise ModelError(f"The model's input {name!r} is absent.{suggestion(name, map(str, given))}")
    return [spellings[name] for name in wanted]


def _bind_frame(definition: Definition, frame: Any) -> list[NDArray[Any]]:
    if _is_from(frame, "polars") and hasattr(frame, "collect"):
        frame = frame.collect()
    names = list(frame.column_names if _is_from(frame, "pyarrow") else frame.columns)
    if len(set(names)) < len(names):
        raise ModelError("Two of the frame's columns have the same name.")
    chosen = _matching_names(definition.input_names, set(names)) if definition.input_names else names
    _check_width(definition, len(chosen))
    return [_bind_column(definition, place, frame[name]) for place, name in enumerate(chosen)]


def _bind_column(definition: Definition, place: int, column: Any) -> NDArray[Any]:
    import polars as pl

    from_pandas, mapped = _is_from(column, "pandas"), place in definition.categories
    if from_pandas and column.dtype.kind in _NUMERIC_KINDS and not mapped:
        plain = isinstance(column.dtype, np.dtype)
        return np.asarray(column.to_numpy() if plain else column.to_numpy(np.float64, na_value=np.nan))
    if from_pandas:
        codes, distinct = column.factorize()
        # A missing value has the code -1.
        return np.asarray(_numbers(definition, place, [*distinct, None], by_name=True)[codes])
    series = column if isinstance(column, pl.Series) else pl.Series(column)
    if (series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Null)) and not mapped:
        return series.cast(pl.Float64).to_numpy()
    if series.dtype.is_nested() or series.dtype.is_object():
        return _numbers(definition, place, series, by_name=True)
    distinct = series.unique()
    numbers = pl.Series(_numbers(definition, place, distinct, by_name=True))
    return series.replace_strict(distinct, numbers).cast(pl.Float64).to_numpy()


def _numbers(definition: Definition, place: int, values: Iterable[Any], *, by_name: bool) -> Numbers:
    return np.array([_number(definition, place, value, by_name=by_name) for value in values], np.float64)


def _number(definition: Definition, place: int, value: Any, *, by_name: bool) -> float:
    if isinstance(value, float | np.floating | np.integer) and place not in definition.categories:
        return float(value)
    is_text = isinstance(value, str)
    if value is None or value is getattr(sys.modules.get("pandas"), "NA", None):
        return math.nan
    try:
        if place in definition.categories and (by_name or is_text) and value == value:
            return definition.categories[place].get(category_text(value), definition.unseen_category)
        if not isinstance(value, str | bytes | np.complexfloating):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    name = repr(definition.input_names[place]) if definition.input_names else place
    raise ModelError(f"The model's input {name} takes a number, not {value!r:.60}.")
