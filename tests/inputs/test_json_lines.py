import pytest

from tidegate.errors import EventError
from tidegate.inputs.columns import ColumnSpec
from tidegate.inputs.files import column_names

ID = ColumnSpec("id", "text")
AMOUNT = ColumnSpec("amount", "decimal", 18)


def test_no_digit_is_lost(read):
    content = (
        '{"id": 12345678901234567890123, "amount": 0.123456789012345678}\n{"id": "007", "amount": "1.10"}'
    )
    rows = read(content, [ID, AMOUNT], "e.jsonl").rows
    assert rows[0][0] == "12345678901234567890123"
    assert rows[0][1].removesuffix("e0") == "0.123456789012345678"
    assert rows[1] == ("007", "1.10")


def test_saved_forms(read):
    content = (
        '\ufeff{"ID": "a\\"\\u00e9\\n", "amount": NaN}\r\n\r\n  \n{"amount": 1, "id": "NaN", "x": [1]}\n'
    )
    result = read(content, [ID, AMOUNT], "e.JSONL")
    assert (result.rows, result.problems) == ([('a"é\n', None), ("NaN", "1")], [])


def test_a_json_number_has_a_point_whatever_the_texts_have(read):
    result = read('{"amount": 1.234}\n{"amount": "1.234"}\n{"amount": "2,5"}\n', [AMOUNT], "e.jsonl")
    assert list(map(float, result.values)) == [1.234, 1234, 2.5]
    assert read('{"amount": 1.234}\n', [AMOUNT], "e.jsonl", decimal_mark=",").values == ["1.234"]


def test_bad_lines(read):
    content = (
        '{"id": 1}\n\n{"di": 2}\n{"id": null}\n{"id": [3]}\n7\n{"id": 1} {"id": 2}\n{"id": "\\ud800"}\n{"id":'
    )
    result = read(content, [ID], "e.jsonl")
    assert result.values == ["1"] + [None] * 7
    assert [int(problem[4]) for problem in result.problems] == [3, 5, 6, 7, 8, 9]
    assert "row 3, column 'id': the field is left out" in result.problems[0]
    assert result.batches[0].originals([7]) == [{"rejected_text": '{"id":'}]


def test_deep_nesting_is_a_bad_line(read):
    result = read('{"id": 1}\n{"id": 2, "x": ' + "[" * 100_000 + "\n", [ID], "e.jsonl")
    assert (result.values, len(result.problems)) == (["1", None], 1)


def test_optional_fields_are_in_every_batch_or_in_none(read, small_batches):
    specs = [ID, ColumnSpec("late", "text", optional=True), ColumnSpec("never", "text", optional=True)]
    result = read('{"id": 1}\n' * 30 + '{"id": 2, "late": "x"}\n', specs, "e.jsonl")
    assert {tuple(batch.frame.columns) for batch in result.batches} == {("id", "late")}
    assert (result.rows[-2:], result.problems) == ([("1", None), ("2", "x")], [])


def test_a_rare_key_is_found(read):
    lines = ['{"id": 1}\n'] * 1000
    lines[501] = '{"id": 1, "rare": 5}\n'
    assert read("".join(lines), [ColumnSpec("rare", "text", optional=True)], "e.jsonl").values[501] == "5"


def test_paths(read, tmp_path):
    content = '{"id": 1, "Sum": {"value": 1.50}}\n{"id": 2, "Sum": null}\n{"id": 3, "Sum": {"x": 1}}\n'
    result = read(content, [ColumnSpec("amount", "number", path="sum.value")], "e.jsonl")
    assert (result.values, len(result.problems)) == (["1.50", None, None], 1)
    assert column_names(tmp_path / "e.jsonl") == ["id", "Sum.value", "Sum.x"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"idd": 1}\n', "'id' is missing. The nearest name given is 'idd'"),
        ('{"ID": 1, "Id": 2}\n', "could be the field 'id'"),
        ('[\n {"id": 1}\n]', "one JSON document"),
        ("\n", "empty"),
    ],
)
def test_a_file_that_cannot_be_used(read, content, message):
    with pytest.raises(EventError, match=message):
        read(content, [ID], "e.json")
