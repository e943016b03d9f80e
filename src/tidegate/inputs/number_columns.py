"""Numbers as people write them, turned into `-1234.50`."""

import polars as pl

from tidegate.inputs.batch import Problem
from tidegate.inputs.cells import all_match, refuse, refuse_rounded, trimmed
from tidegate.inputs.columns import NUMERIC_KINDS, ColumnSpec, shown
from tidegate.inputs.conventions import Convention, Rescan

_WHOLE = r"^[+-]?[0-9]+$"
_WITH_POINT = r"^[+-]?[0-9]+(?:\.[0-9]+)?$"
_SURELY_WITH_POINT = r"^[+-]?(?:[0-9]+(?:\.[0-9]{1,2}|\.[0-9]{4,})?|(?:0|[0-9]{4,})\.[0-9]{3})$"
_EXPONENT = r"[eE][+-]?[0-9]+"
# Decimal points and commas alone: no sign but a leading minus, no spaces, no currency.
_BARE = r"^-?[0-9][0-9.,]*$"
_CURRENCY = r"(?:[A-Z]{1,2}\$|[\p{Sc}元円])"
_SPACED_THOUSANDS = r"^[+-]?[0-9]{1,3}(?:[ '’][0-9]{3})+(?:[.,][0-9]*)?$"


def _grammar(mark: str, thousands: str) -> str:
    # India groups by two digits above the thousands: 12,34,567.
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{thousands}][0-9]{{3}})+|[1-9][0-9]?(?:[{thousands}][0-9]{{2}})+"
    whole = rf"[0-9]+|{grouped}[{thousands}][0-9]{{3}}"
    return rf"^[+-]?(?:(?:{whole})(?:[{mark}][0-9]*)?|[0-9]*[{mark}][0-9]+(?:{_EXPONENT})?)$"


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_OTHER_MARK = {".": ",", ",": "."}
_AMBIGUOUS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_PROGRAM_WRITTEN = rf"^[+-]?[0-9]*\.?[0-9]+{_EXPONENT}$"


class NumberCleaner:
    """Cleans the numeric columns of one source.

    `points_presumed` is for sources whose form speaks for a decimal point (commas between the cells, JSON,
    Parquet, a frame): there 1.234 is taken as written unless some value shows a decimal comma.
    """

    def __init__(
        self, specs: list[ColumnSpec], stated_mark: str | None, points_presumed: bool, rescan: Rescan
    ) -> None:
        columns = [spec.name for spec in specs if spec.kind in NUMERIC_KINDS]
        self._marks = Convention(stated_mark, columns, _votes, rescan)
        self._points_presumed = points_presumed
        self._currencies: dict[str, str] = {}

    def clean(self, values: pl.Series, spec: ColumnSpec, problems: list[Problem]) -> pl.Series:
        if all_match(values, _WITH_POINT if self._marks.known(spec.name) == "." else _WHOLE):
            return values
        if self._marks.known(spec.name) is None and all_match(values, _SURELY_WITH_POINT):
            self._marks.settle(spec.name, ".")
            return values
        if not all_match(values, _BARE):
            values = trimmed(values)
            if spec.kind == "integer":
                values = refuse_rounded(values, problems)
            values = _undressed(self._in_one_currency(values, problems))
        mark = self._marks.observe(values)
        if mark is None:
            return self._settled(values, problems)
        return _with_point(values, mark, problems)

    def _settled(self, values: pl.Series, problems: list[Problem]) -> pl.Series:
        """Values of which none shows the decimal mark, read by what the rest of the source shows."""
        ambiguous = values.str.contains(_AMBIGUOUS)
        if not ambiguous.any():
            return values
        marks = self._marks.candidates(values.name)
        if self._points_presumed and self._marks.known(values.name) is None and "," in marks:
            marks.add(".")
        if len(marks) == 1:
            return _with_point(values, marks.pop(), problems)
        if self._points_presumed and not marks:
            ambiguous &= values.str.contains(",", literal=True)
        return refuse(values, ambiguous, _either_mark, problems)

    def _in_one_currency(self, values: pl.Series, problems: list[Problem]) -> pl.Series:
        # Dropping the signs of two currencies would add dollars to euros.
        signs = values.str.extract(_CURRENCY, 0)
        if signs.null_count() == len(signs):
            return values
        first = self._currencies.setdefault(values.name, signs.drop_nulls()[0])
        cause = f"is in another currency than the column's earlier amounts, which are in {first}"
        return refuse(values, signs != first, lambda value: f"{shown(value)} {cause}", problems)


def _undressed(values: pl.Series) -> pl.Series:
    """Without currency signs and spaced thousands, and with each kind of minus as a leading hyphen."""
    bare = (
        values.str.replace(rf"^([(+−–-]?) ?{_CURRENCY} ?| ?{_CURRENCY}(\)?)$", "${1}${2}")
        .str.replace(r"^[−–-] ?", "-")
        .str.replace(r"^\(([0-9.,][0-9.,'’ ]*)\)$|^([0-9.,][0-9.,'’ ]*?) ?[−-]$", "-${1}${2}")
    )
    spaced = bare.str.contains(_SPACED_THOUSANDS).fill_null(False)
    if spaced.any():
        bare = bare.str.replace_all("[ '’]", "").zip_with(spaced, bare)
    # What is still no number keeps its first spelling, for the message about it.
    return bare.zip_with(bare.str.contains(r"^[+-]?[.,]?[0-9][0-9.,eE+-]*$").fill_null(False), values)


def _votes(values: pl.Series) -> dict[str, int]:
    if not all_match(values, _BARE):
        values = _undressed(trimmed(values))
        values = values.filter(~values.str.contains(_PROGRAM_WRITTEN))
    point, comma = (values.str.contains(grammar) for grammar in _GRAMMARS.values())
    return {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())}


def _with_point(values: pl.Series, mark: str, problems: list[Problem]) -> pl.Series:
    fits = values.str.contains(_GRAMMARS[mark])
    converted = values.str.replace_all(_OTHER_MARK[mark], "", literal=True)
    if mark == ",":
        converted = converted.str.replace(",", ".", literal=True)
    if fits.all():
        return converted
    against = ~fits & values.str.contains(_GRAMMARS[_OTHER_MARK[mark]])
    against &= ~values.str.contains(_PROGRAM_WRITTEN)
    cause = f"does not fit the decimal mark {mark!r} that holds for this column"
    kept = refuse(values, against, lambda value: f"{shown(value)} {cause}", problems)
    return converted.zip_with(fits.fill_null(False), kept)


def _either_mark(value: str) -> str:
    fraction, whole = value.replace(",", "."), value.replace(",", "").replace(".", "")
    return (
        f"{shown(value)} could be {whole} or the fraction {fraction}. "
        "Say which with --decimal-mark '.' or --decimal-mark ','"
    )
