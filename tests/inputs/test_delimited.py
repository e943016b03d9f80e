import csv
import gzip
import io
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tidegate.errors import EventError
from tidegate.inputs import streams
from tidegate.inputs.columns import ColumnSpec
from tidegate.inputs.files import column_names

SPECS = [ColumnSpec("id", "text"), ColumnSpec("full name", "text"), ColumnSpec("amount", "decimal", 2)]
CLEAN = 'id,full name,amount\n007,"Lee, Ann",12.50\n008,Zoë,-3\n'
ROWS = [("007", "Lee, Ann", "12.50"), ("008", "Zoë", "-3")]

SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "title": "Payments, March\n\n" + CLEAN,
    "padded title": "Payments,,\nExported,2024-01-31,\n,,\n" + CLEAN,
    "group names": "Who,,How much\n" + CLEAN,
    "empty rows": 'id,full name,amount\n\n007,"Lee, Ann",12.50\n   \n,,\n008,Zoë,-3\n,,\n\n',
    "bare separators": CLEAN + ",,\n , ,\n",
    "semicolons": "id;full name;amount\n007;Lee, Ann;12,50\n008;Zoë;-3\n",
    "tabs": "id\tfull name\tamount\n007\tLee, Ann\t12.50\n008\tZoë\t-3\n",
    "bars": "id|full name|amount\n007|Lee, Ann|12.50\n008|Zoë|-3\n",
    "separator line": "sep=^\nid^full name^amount\n007^Lee, Ann^12.50\n008^Zoë^-3\n",
    "header spelling": CLEAN.replace("id,full name,amount", " ID ,Full_Name,ＡＭＯＵＮＴ"),
    "padding": 'id, full name, amount\n 007 , "Lee, Ann", 12.50 \n008,\u00a0Zoë ,-3\n',
    "all quoted": '"id","full name","amount"\n"007","Lee, Ann","12.50"\n"008","Zoë","-3"\n',
    "other columns": ',amount,x,full name,id\n0,12.50,a,"Lee, Ann",007\n1,-3,"b\nc",Zoë,008\n',
    "separator ends each line": CLEAN.replace("\n", ",\n"),
    "separator ends each row": 'id,full name,amount\n007,"Lee, Ann",12.50,\n008,Zoë,-3,\n',
    "separator ends the header": CLEAN.replace("amount", "amount,"),
    "protected zeros": CLEAN.replace("007", '="007"'),
    "decomposed accents": CLEAN.replace("ë", "e\u0308"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(read, tmp_path, form):
    result = read(SAVED[form], SPECS)
    assert (result.rows, result.problems) == (ROWS, [])
    names = {name.lower() for name in column_names(tmp_path / "events.csv")}
    assert "id" in names


def test_archives(read):
    assert read(gzip.compress(CLEAN.encode()), SPECS, "events.CSV.gz").rows == ROWS
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("march/events.csv", CLEAN)
        archive.writestr("__MACOSX/march/._events.csv", "x")
    assert read(packed.getvalue(), SPECS, "events.zip").rows == ROWS
    with zipfile.ZipFile(packed, "a") as archive:
        archive.writestr("april.csv", CLEAN)
    with pytest.raises(EventError, match="holds 2 files"):
        read(packed.getvalue(), SPECS, "events.zip")
    with pytest.raises(EventError, match="damaged or cut short"):
        read(gzip.compress(CLEAN.encode())[:-12], SPECS, "events.csv.gz")


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16"])
def test_another_encoding_is_named_by_the_user(read, encoding):
    content = "id,full name,amount\n1,Ann,2\n2,张伟,3\n".encode(encoding)
    assert read(content, SPECS, encoding=encoding).rows[1] == ("2", "张伟", "3")
    row = 3 if encoding == "gb18030" else 1
    with pytest.raises(EventError, match=f"Row {row} is not utf-8 text.*--encoding"):
        read(content, SPECS)


def test_no_header(read):
    body = "007;Lee, Ann;12,50\n008;Zoë;-3\n"
    names = ["id", "full name", "amount"]
    assert read(body, SPECS, columns=names).rows == ROWS
    assert read(CLEAN, SPECS, columns=names).rows == ROWS
    with pytest.raises(EventError, match=r"no header.*--columns"):
        read(body, SPECS)
    with pytest.raises(EventError, match="names 4 columns, but the rows have 3"):
        read(body, SPECS, columns=[*names, "more"])


def test_a_header_alone_gives_one_empty_batch(read):
    result = read("id,full name,amount", SPECS)
    assert (len(result.batches), result.columns, result.rows) == (1, ["id", "full name", "amount"], [])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "The file is empty"),
        ("id,full name,amuont\n1,a,2\n", "'amount' is missing. The nearest name given is 'amuont'"),
        ("id,full name,Amount,AMOUNT\n1,a,2,3\n", "Both 'Amount' and 'AMOUNT'"),
        ("id,full name,amount,amount\n1,a,2,3\n", "Both 'amount' and 'amount'"),
        (None, "No such file"),
    ],
)
def test_a_file_that_cannot_be_used_is_named(read, content, message):
    with pytest.raises(EventError, match=rf"events\.csv: .*{message}"):
        read(content, SPECS)


def test_an_exact_name_wins_and_an_absent_optional_column_is_left_out(read):
    specs = [ColumnSpec("a", "text"), ColumnSpec("A", "text", optional=True), ColumnSpec("b", "text")]
    result = read("B,b,a\n1,2,3\n", specs)
    assert (result.columns, result.rows) == (["a", "b"], [("3", "2")])


def test_bad_rows_stay_in_place_under_their_line_numbers(read):
    content = 'Title\nid,full name,amount\n1,"two\nlines",1\n\n2,short\n3,c,1,234.50\n4,"open,4\n5,e,5\n6,"cu'
    result = read(content, SPECS)
    assert result.values == ["1", None, None, None, "5", None]
    assert [problem.split(":")[0] for problem in result.problems] == ["row 6", "row 7", "row 8", "row 10"]
    originals = result.batches[0].originals([0, 2])
    assert originals[0] == {"id": "1", "full name": "two\nlines", "amount": "1"}
    assert originals[1]["rejected_text"] == "3,c,1,234.50"


def test_a_shifted_row_is_not_taken_for_one_with_a_trailing_separator(read):
    specs = [ColumnSpec("amount", "number")]
    result = read("id,amount,note\n1,5,\n2,1,234.50,\n3,6,\n", specs)
    assert (result.values, len(result.problems)) == (["5", None, "6"], 1)


def test_an_open_quote_in_the_last_column_swallows_no_rows(read):
    result = read('id,note\n1,"open\n2,b\n3,"c"\n4,5" disk\n', [SPECS[0], ColumnSpec("note", "text")])
    assert result.rows == [(None, None), ("2", "b"), ("3", "c"), ("4", '5" disk')]
    assert result.problems == ["row 2: a quote is opened and not closed; the row may be cut short."]


def test_words_for_missing_in_text(read):
    result = read("id,x\nNULL,1\n\\N,1\n NaN ,1\nNA,1\nNull,1\n", SPECS[:1])
    assert result.values == [None, None, None, "NA", "Null"]


def test_an_id_rounded_by_a_spreadsheet_is_refused(read):
    result = read("id,x\n1.23457E+18,1\n1234567890123456789,1\n12E+5,1\n", SPECS[:1])
    assert result.values == [None, "1234567890123456789", "12E+5"]
    assert result.problems[0].startswith("row 2, column 'id': '1.23457E+18' has lost its last digits")


def test_a_line_has_a_limit(read, small_batches, monkeypatch):
    monkeypatch.setattr(streams, "LINE_CHARACTERS_MAX", 100)
    with pytest.raises(EventError, match="longer than the limit of 100"):
        read("id\n" + "x" * 1000, SPECS[:1])


cells = st.text('ab,;"\n é', max_size=6).map(lambda text: f"x{text}x")


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(cells, cells), max_size=30), st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]))
def test_any_cells_survive_any_cut_into_batches(read, small_batches, rows, quoting):
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows([("id", "full name"), *rows])
    result = read(text.getvalue(), SPECS[:2])
    assert (result.rows, result.problems) == (rows, [])
    lines = [batch.origin.row_number(index) for batch in result.batches for index in range(len(batch.frame))]
    assert lines == [2 + n + "".join(map("".join, rows[:n])).count("\n") for n in range(len(rows))]
    progress = [batch.progress for batch in result.batches]
    assert progress == sorted(progress) and progress[-1] == 1


def test_a_stray_quote_on_every_line_costs_no_more_than_its_row(read):
    result = read("id,note\n1,a\n" + 'x","y\n' * 20_000, SPECS[:1])
    assert (result.values[0], len(result.problems)) == ("1", 20_000)


def test_a_quote_left_open_above_a_long_table_costs_one_row(read):
    result = read('id,note\n1,"open\n' + "2,some words\n" * 20_000, SPECS[:1])
    assert (result.values, len(result.problems)) == ([None] + ["2"] * 20_000, 1)
