import csv
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest

from tidegate.errors import TidegateError
from tidegate.inputs.batch import Problem
from tidegate.inputs.columns import ColumnSpec
from tidegate.inputs.files import read_file
from tidegate.offline.writing import FrameWriter, RejectWriter

FRAME = pl.DataFrame(
    {
        "id": ["007", 'a,"b"\n}'],
        "amount": [Decimal("-12345678901234567.10"), None],
        "score": [-0.5, float("nan")],
        "night": [True, None],
        "day": [date(2024, 1, 31)] * 2,
        "time": pl.Series([datetime(2024, 1, 31, 2, 0, 0, 250000, UTC)] * 2).dt.convert_time_zone(
            "Asia/Shanghai"
        ),
        "rules": [["big", "new card"], []],
        "classes": [[0.25, 0.75], None],
    }
)
SPECS = [ColumnSpec("id", "text"), ColumnSpec("amount", "number")]


def written(path, *frames):
    with FrameWriter(path) as writer:
        for frame in frames:
            writer.write(frame)
    return path


def test_csv(tmp_path, capsys):
    text = written(tmp_path / "out.csv", FRAME[:0], FRAME[:1], FRAME[1:]).read_text()
    time = "2024-01-31T10:00:00.250+08:00"
    assert list(csv.reader(text.splitlines(keepends=True))) == [
        FRAME.columns,
        ["007", "-12345678901234567.10", "-0.5", "true", "2024-01-31", time, "big; new card", "0.25; 0.75"],
        ['a,"b"\n}', "", "NaN", "", "2024-01-31", time, "", ""],
    ]
    written(None, FRAME)
    assert capsys.readouterr().out == text


def test_parquet(tmp_path):
    assert pl.read_parquet(written(tmp_path / "out.PARQUET", FRAME[:1], FRAME[1:])).equals(FRAME)


def test_json_lines(tmp_path):
    lines = written(tmp_path / "out.jsonl", FRAME[:0], FRAME).read_text().splitlines()
    first, second = (json.loads(line, parse_float=Decimal) for line in lines)
    assert list(first) == FRAME.columns
    assert (first["amount"], first["rules"]) == (FRAME["amount"][0], ["big", "new card"])
    assert datetime.fromisoformat(first["time"]) == FRAME["time"][0]
    assert (second["id"], second["amount"], second["score"]) == (FRAME["id"][1], None, None)


def test_text_is_never_a_formula_and_reads_back_as_it_was(tmp_path):
    texts = ["=1+1", "+49 30", "-A1", "@SUM(1)", "＝1", "'=1", '="1"', "-5", "'plain", "a=b"]
    frame = pl.DataFrame({"=name": texts, "rules": [["=x"]] * len(texts), "padded": [" \t=1"] * len(texts)})
    path = written(tmp_path / "out.csv", frame)
    cells = [cell for row in csv.reader(path.read_text().splitlines()) for cell in row]
    assert [cell for cell in cells if cell.lstrip()[0] in "=+-@＝"] == ["-5"]
    (batch,) = read_file(path, [ColumnSpec("=name", "text")])
    assert batch.frame["=name"].to_list() == texts


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.jsonl"])
@pytest.mark.parametrize("writer_type", [FrameWriter, RejectWriter])
def test_an_error_leaves_the_old_file_and_no_other(tmp_path, name, writer_type):
    path = tmp_path / name
    with FrameWriter(path) as writer:
        writer.write(pl.DataFrame({"rejected_file": ["old.csv"]}))
    old = path.read_bytes()
    with pytest.raises(KeyboardInterrupt), writer_type(path) as writer:
        if writer_type is FrameWriter:
            writer.write(FRAME)
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], old)


def test_a_replaced_file_keeps_its_permissions_and_links(tmp_path):
    path, link = tmp_path / "out.csv", tmp_path / "link.csv"
    path.touch(0o600)
    link.symlink_to(path)
    written(link, FRAME)
    assert (path.stat().st_mode & 0o777, link.is_symlink(), path.read_text()[:3]) == (0o600, True, "id,")


@pytest.mark.parametrize(("name", "message"), [("out.xlsx", "must end in"), ("no/out.csv", "No such file")])
@pytest.mark.parametrize("writer_type", [FrameWriter, RejectWriter])
def test_a_bad_place_is_refused_before_any_work(tmp_path, name, message, writer_type):
    with pytest.raises(TidegateError, match=message):
        writer_type(tmp_path / name).__enter__()


def test_later_frames_may_lack_columns_but_not_add_them(tmp_path):
    path = written(tmp_path / "out.parquet", FRAME, FRAME.select("score", "id"))
    assert pl.read_parquet(path)["night"].to_list() == [True, None, None, None]
    with pytest.raises(TidegateError, match="'amount', which the first rows lack"):
        written(path, FRAME.select("id"), FRAME)


def set_aside(target, *sources):
    with RejectWriter(target) as rejects:
        for source in sources:
            for batch in read_file(source, SPECS):
                rejects.write(batch, [*batch.problems, Problem(0, "id", "is odd"), Problem(0, None, "twice")])
    return rejects.count


@pytest.mark.parametrize("name", ["bad.csv", "bad.jsonl", "bad.parquet"])
def test_rejected_rows_of_any_sources_can_be_read_again(tmp_path, name):
    (tmp_path / "a.csv").write_text("Title\nid,amount,note\n=1,-1.50,kept\n2,5,fine\n")
    (tmp_path / "b.jsonl").write_text(
        '{"ID": 12345678901234567890, "amount": 0.1234567890123456789, "x": {"y": 1}}'
    )
    pl.DataFrame({"id": [3], "Amount": [Decimal("2.50")]}).write_parquet(tmp_path / "c.parquet")
    sources = [tmp_path / source for source in ("a.csv", "b.jsonl", "c.parquet")]
    assert set_aside(tmp_path / name, *sources) == 3
    extra = ["rejected_file", "rejected_row", "rejected_cause", "note", "x.y"]
    (batch,) = read_file(
        tmp_path / name, [*SPECS, *(ColumnSpec(name, "text", optional=True) for name in extra)]
    )
    assert [(row[0], Decimal(row[1]), *row[2:]) for row in batch.frame.rows()] == [
        ("=1", Decimal("-1.50"), str(sources[0]), "3", "id: is odd; twice", "kept", None),
        (
            "12345678901234567890",
            Decimal("0.1234567890123456789"),
            str(sources[1]),
            "1",
            "id: is odd; twice",
            None,
            "1",
        ),
        ("3", Decimal("2.50"), str(sources[2]), "1", "id: is odd; twice", None, None),
    ]


def test_ambiguous_and_ragged_rows_do_not_pass_unmended(tmp_path):
    (tmp_path / "a.csv").write_text("id;amount\n1;1.234\n2;3;4\n")
    assert set_aside(tmp_path / "bad.csv", tmp_path / "a.csv") == 2
    (batch,) = read_file(tmp_path / "bad.csv", [*SPECS, ColumnSpec("rejected_text", "text")])
    assert batch.frame.rows() == [("1", None, None), (None, None, "2;3;4")]
    assert "could be 1234" in batch.problems[0].cause


def test_a_run_with_no_bad_rows_replaces_old_ones(tmp_path):
    (tmp_path / "bad.csv").write_text("rejected_file,rejected_row,rejected_cause\nold.csv,2,stale\n")
    assert set_aside(tmp_path / "bad.csv") == 0
    assert (tmp_path / "bad.csv").read_text() == "rejected_file,rejected_row,rejected_cause\n"
