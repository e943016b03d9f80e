import subprocess
import sys
from decimal import Decimal

import polars as pl
import pytest

from tidegate.errors import EventError
from tidegate.inputs.columns import ColumnSpec
from tidegate.inputs.files import column_names, read_file, read_list
from tidegate.inputs.options import ReadOptions


def test_parquet(read, tmp_path, small_batches):
    frame = pl.DataFrame(
        {
            "ID": range(2**62, 2**62 + 11),
            "sum": [{"value": Decimal("0.123456789012345678")}] * 11,
            "day": ["01/02/2024"] * 9 + ["02/13/2024", "13/02/2024"],
        }
    )
    frame.write_parquet(tmp_path / "e[1].parquet", row_group_size=6)
    specs = [
        ColumnSpec("id", "text"),
        ColumnSpec("x", "decimal", 18, path="sum.value"),
        ColumnSpec("day", "time"),
    ]
    result = read(None, specs, "e[1].parquet", date_order="mdy")
    assert result.rows[0] == (2**62, Decimal("0.123456789012345678"), "2024-01-02")
    assert result.problems[0].startswith("row 11, column 'day'")
    originals = [row for batch in result.batches for row in batch.originals(range(len(batch.frame)))]
    assert originals == frame.to_dicts()
    assert column_names(tmp_path / "e[1].parquet") == ["ID", "sum.value", "day"]
    frame.clear().write_parquet(tmp_path / "none.parquet")
    assert read(None, specs, "none.parquet").columns == ["id", "x", "day"]


@pytest.mark.parametrize(
    ("name", "message"), [("e.parquet", "not Parquet"), ("e.xlsx", "Save it as CSV"), ("e.csv.xz", "Unpack")]
)
def test_other_formats_are_refused(read, name, message):
    with pytest.raises(EventError, match=message):
        read("id\n1\n", [ColumnSpec("id", "text")], name)


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(EventError, match="folder"):
        column_names(tmp_path)


def test_a_list(tmp_path, small_batches):
    path = tmp_path / "list.txt"
    path.write_bytes(('\ufeff007\r\n\r\n  a, "b" \r\nZoe\u0308\n' + "9\n" * 100 + "last").encode())
    assert read_list(path).to_list() == ["007", 'a, "b"', "Zoë", *["9"] * 100, "last"]
    path.write_text("")
    assert (read_list(path).to_list(), read_list(path).dtype) == ([], pl.String)


def test_single_events_need_no_polars():
    modules = "tidegate.inputs.columns, tidegate.inputs.options, tidegate.inputs.events"
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; assert 'polars' not in sys.modules"], check=True
    )


def test_bank_transactions(shared_data):
    path = shared_data / "bank" / "trans.asc"
    specs = [ColumnSpec("date", "time"), ColumnSpec("amount", "decimal", 2), ColumnSpec("bank", "text")]
    (batch,) = read_file(path, specs, ReadOptions(date_order="ymd"))
    assert batch.frame.row(0) == ("1993-01-01", "700.00", None)
    assert [problem.index for problem in batch.problems] == [len(batch.frame) - 1]
    assert f"row {path.read_bytes().count(10) + 1}: a quote" in batch.describe(batch.problems[0])
    (batch,) = read_file(path, specs)
    assert "row 2, column 'date': '930101' could be 1993-01-01" in batch.describe(batch.problems[0])


def test_retail_invoices(shared_data):
    path = shared_data / "retail" / "2011-12-09.csv"
    specs = [ColumnSpec("customer id", "text"), ColumnSpec("Quantity", "integer")]
    (batch,) = read_file(path, specs)
    assert (batch.frame.rows(), batch.problems) == (
        pl.read_csv(path, infer_schema=False).select("CustomerID", "Quantity").rows(),
        [],
    )


def test_market_trades(shared_data):
    options = ReadOptions(columns="time,price,size,exchange,condition,suspect", time_format="epoch_ms")
    specs = [ColumnSpec("time", "time"), ColumnSpec("price", "integer")]
    (batch,) = read_file(shared_data / "market" / "ibm_20131007_trade.zip", specs, options)
    assert batch.frame.with_columns(pl.col("time").dt.epoch("ms")).row(0) == (14430270, "1815200")
    assert batch.problems == []


def test_damaged_text_in_parquet_is_refused(read, tmp_path):
    path = tmp_path / "e.parquet"
    pl.DataFrame({"id": ["abcdef"]}).write_parquet(path, compression="uncompressed")
    with pytest.raises(EventError, match="damaged"):
        read(path.read_bytes().replace(b"abcdef", b"abc\xffef"), [ColumnSpec("id", "text")], path.name)
