"""Small operations on a column of text that the cleaners of all types share."""

import re
from collections.abc import Callable

import polars as pl

from tidegate.inputs.batch import Problem
from tidegate.inputs.columns import shown
from tidegate.inputs.events import MISSING_WORDS

PADDING = " \t\r\n\0\u00a0\u3000\u200b\ufeff"
_MISSING = f"(?i)^(?:{'|'.join(pl.escape_regex(word) for word in sorted(MISSING_WORDS))})$"
# A spreadsheet shows 12 digits and more in this form, and saves what it shows.
_ROUNDED = r"^\s*[+-]?[0-9](?:[.,][0-9]+)?[eE]\+(?:1[1-9]|[2-9][0-9])\s*$"
_FEW_ROWS = 64  # up to here a Python loop is quicker than a call into Polars


def all_match(values: pl.Series, pattern: str) -> bool:
    if len(values) > _FEW_ROWS:
        return bool(values.str.contains(pattern).all())
    # Python's $ also matches before a last line break.
    match = re.compile(pattern.removesuffix("$") + r"\Z").match
    return all(value is None or match(value) for value in values.to_list())


def trimmed(values: pl.Series) -> pl.Series:
    """Values of a field that is not text, without padding, full-width forms and words for 'missing'."""
    if not values.str.len_bytes().equals(values.str.len_chars()):
        values = values.str.normalize("NFKC").str.replace_all(r"\p{Cf}", "")
    values = values.str.strip_chars(PADDING).str.strip_prefix("'")
    return values.set(values.str.contains(_MISSING), None)


def refuse(
    values: pl.Series, bad: pl.Series, cause: Callable[[str], str], problems: list[Problem]
) -> pl.Series:
    """Notes a problem for each bad value, and returns the column with nulls in their place."""
    indices = bad.arg_true()
    if indices.is_empty():
        return values
    column = values.name
    problems.extend(
        Problem(index, column, cause(str(value)))
        for index, value in zip(indices.to_list(), values.gather(indices).to_list(), strict=True)
    )
    return values.clone().scatter(indices, None)


def refuse_rounded(values: pl.Series, problems: list[Problem]) -> pl.Series:
    """Refuses ids, counts and times that lost their last digits in a spreadsheet."""
    if len(values) <= _FEW_ROWS and not any(value and "+" in value for value in values.to_list()):
        return values
    return refuse(values, values.str.contains(_ROUNDED), lost_digits, problems)


def lost_digits(value: str) -> str:
    return (
        f"{shown(value)} has lost its last digits, as happens in a spreadsheet or a float column. "
        "Export it again with the column as text"
    )
