"""Keeps text in a CSV file from being run as a spreadsheet formula, in a way that reading undoes."""

import polars as pl

# Apostrophes are part of the pattern so that text which already starts with one survives a round trip.
_FORMULA = r"'*(?:[\t\r\n]|[\s\x00]*[=+\-@＝＋－＠])"
_NEGATIVE_NUMBER = r"^-[0-9][0-9.,]*(?:[eE][+-]?[0-9]+)?$"


def guard(values: pl.Series) -> pl.Series:
    """Puts an apostrophe before each text that a spreadsheet would evaluate."""
    risky = values.str.contains(f"^{_FORMULA}")
    if not risky.any():
        return values
    risky &= ~values.str.contains(_NEGATIVE_NUMBER)
    return ("'" + values).alias(values.name).zip_with(risky.fill_null(False), values)


def unguard(values: pl.Series) -> pl.Series:
    """Undoes `guard`, and the ="00123" with which exports protect leading zeros."""
    return values.str.replace(f"""^'({_FORMULA})|^="([^"]*)"$""", "${1}${2}")


def unguarded(text: str) -> str:
    return str(unguard(pl.Series([text]))[0]) if text.startswith("'") else text
