import pytest

from tidegate.inputs.columns import ColumnSpec

AMOUNT = [ColumnSpec("amount", "number")]


def table(values, separator=";"):
    return f"amount{separator}x\n" + "".join(f'"{value}"{separator}1\n' for value in values)


@pytest.mark.parametrize(
    ("written", "clean"),
    [
        (["1,234.50", "1,234", "12,34,567.8", "1.234"], ["1234.50", "1234", "1234567.8", "1.234"]),
        (["1.234,50", "1.234", "1,234", "1,5E+03"], ["1234.50", "1234", "1.234", "1.5E+03"]),
        (["1.234.567", "1.234"], ["1234567", "1234"]),
        (["0,123", "1,234"], ["0.123", "1.234"]),
        (["1234.567", "1.234"], ["1234.567", "1.234"]),
        (["1 234,5", "1\u00a0234", "1\u202f234\u202f567"], ["1234.5", "1234", "1234567"]),
        (["1'234.50", "1’234"], ["1234.50", "1234"]),
        (["(12.50)", "12.50-", "−12.50", "+5", "１２．５"], ["-12.50", "-12.50", "-12.50", "+5", "12.5"]),
        (["$1,234.50", "-$5", "$-5", "($5.00)", "5 $"], ["1234.50", "-5", "-5", "-5.00", "5"]),
        (["NA", "n/a", " ", "None", "#N/A", "1"], [None] * 5 + ["1"]),
        (["#DIV/0!", "12%", "1 2", "1,23,4.5", "(-5)", "-", "5 kg", "2.5"], None),
    ],
)
def test_spellings(read, written, clean):
    result = read(table(written), AMOUNT)
    assert (result.values, result.problems) == (clean or written, [])


@pytest.mark.parametrize(("value", "separator"), [("1.234", ";"), ("1,234", ";"), ("1,234", ",")])
def test_a_mark_that_nothing_settles_is_refused(read, value, separator):
    content = table(["7", value], separator)
    result = read(content, AMOUNT)
    assert result.values == ["7", None]
    assert result.problems[0].startswith(f"row 3, column 'amount': '{value}' could be 1234 or the fraction")
    assert "--decimal-mark" in result.problems[0]
    assert read(content, AMOUNT, decimal_mark=value[1]).values == ["7", "1.234"]
    assert read(content, AMOUNT, decimal_mark=",."[value[1] == ","]).values == ["7", "1234"]


def test_commas_between_cells_speak_for_a_decimal_point(read):
    assert read(table(["1.234", "151.250"], ","), AMOUNT).values == ["1.234", "151.250"]


@pytest.mark.parametrize("separator", ";,")
def test_evidence_late_in_the_file_counts(read, small_batches, separator):
    result = read(table(["1.234"] * 40 + ["2,5"], separator), AMOUNT)
    assert len(result.batches) > 3
    assert (result.values, result.problems) == (["1234"] * 40 + ["2.5"], [])


def test_the_mark_does_not_change_between_batches(read, small_batches):
    result = read(table(["2.5"] + ["7"] * 40 + ["2,5"]), AMOUNT)
    assert result.problems == [
        "row 43, column 'amount': '2,5' does not fit the decimal mark '.' that holds for this column."
    ]


def test_other_columns_settle_the_mark_only_if_they_agree(read):
    specs = [ColumnSpec("count", "integer"), ColumnSpec("a", "number"), ColumnSpec("b", "number")]
    assert read("count;a;b\n1.200;2,5;3\n", specs).rows == [("1200", "2.5", "3")]
    assert read("count;a;b\n1.200;2,5;3.5\n", specs).rows == [(None, "2.5", "3.5")]


def test_two_currencies_are_not_added_up(read):
    result = read(table(["$5", "5 €"]), AMOUNT)
    assert result.values == ["5", None]
    assert "another currency" in result.problems[0]


def test_a_rounded_integer_is_refused(read):
    assert read(table(["1.23457E+18", "1e5"]), [ColumnSpec("amount", "integer")]).values == [None, "1e5"]


def test_booleans(read):
    result = read(table([" TRUE ", "0.0", "是", "NA", "maybe"]), [ColumnSpec("amount", "boolean")])
    assert result.values == ["TRUE", "0", "1", None, "maybe"]
