"""Each spelling is checked in a column and in a single event, which must agree."""

from datetime import datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tidegate.errors import EventError, TidegateError
from tidegate.inputs.columns import ColumnSpec
from tidegate.inputs.events import clean_event
from tidegate.inputs.frames import read_frame
from tidegate.inputs.options import ReadOptions

TIME = [ColumnSpec("t", "time")]


def table(values):
    return "t;x\n" + "".join(f"{value};1\n" for value in values)


def moment(value):
    return value if isinstance(value, datetime) else datetime.fromisoformat(value)


@pytest.mark.parametrize(
    ("written", "time_format", "meant"),
    [
        (" 2024-01-31 10:05 ", None, "2024-01-31 10:05"),
        ("2024/1/31 9:05:07", None, "2024-01-31 09:05:07"),
        ("31.01.2024 10:05:07,25", None, "2024-01-31 10:05:07.25"),
        ("1/31/2024 12:05 AM", None, "2024-01-31 00:05"),
        ("1/31/24, 12:05:07 p.m.", None, "2024-01-31 12:05:07"),
        ("03/03/2024", None, "2024-03-03"),
        ("2 Jan 2024", None, "2024-01-02"),
        ("02-JAN-24 03.05.07.000000 PM", None, "2024-01-02 15:05:07"),
        ("September 2nd, 2024 1:05 PM", None, "2024-09-02 13:05"),
        ("02JAN2024:10:05:07", None, "2024-01-02 10:05:07"),
        ("Tue, 02 Jan 2024 10:05:07 GMT", None, "2024-01-02 10:05:07Z"),
        ("02/Jan/2024:10:05:07 +0530", None, "2024-01-02 10:05:07+05:30"),
        ("2024-01-02 10:05:07 UTC+8", None, "2024-01-02 10:05:07+08:00"),
        ("2024-01-02 10:05:07.123 -0500", None, "2024-01-02 10:05:07.123-05:00"),
        ("2024年1月2日 下午3:05", None, "2024-01-02 15:05"),
        ("２０２４年1月2日 3时05分07秒", None, "2024-01-02 03:05:07"),
        ("20240102", None, "2024-01-02"),
        ("20240102100507", None, "2024-01-02 10:05:07"),
        ("20240102100507250", None, "2024-01-02 10:05:07.25"),
        ("20240102T100507Z", None, "2024-01-02 10:05:07Z"),
        ("20240102 10:05:07", None, "2024-01-02 10:05:07"),
        ("930101", "%y%m%d", "1993-01-01"),
        ("50101", "%y%m%d", "2005-01-01"),
        ("01/02/2024 10:05:07.25", "%d/%m/%Y %H:%M:%S.%f", "2024-02-01 10:05:07.25"),
        ("2024-02-01 10:05", "%d/%m/%Y %H:%M", "2024-02-01 10:05"),
        ("45293.417025463", "excel", "2024-01-02 10:00:31"),
        ("14400688", "epoch_ms", "1970-01-01 04:00:00.688Z"),
        ("1.5", "epoch_s", "1970-01-01 00:00:01.5Z"),
    ],
)
def test_spellings(written, time_format, meant):
    specs = [ColumnSpec("t", "time", format=time_format)]
    batch = read_frame(pl.DataFrame({"t": [written, None]}), specs)
    assert batch.problems == []
    assert (moment(batch.frame["t"][0]), batch.frame["t"][1]) == (moment(meant), None)
    assert moment(clean_event({"t": written}, specs)["t"]) == moment(meant)


@pytest.mark.parametrize(
    "text",
    ["soon", "31/02/2024", "2024-01-02 10:05 EST", "1/2/2024x", "10:05:07", "1704189907", "1704189907.5"],
)
def test_other_text_is_left_for_the_kernel(read, text):
    assert read(table([text, "31/01/2024"]), TIME).values == [text, "2024-01-31"]
    assert clean_event({"t": text}, TIME) == {"t": text}


@settings(max_examples=40)
@given(
    st.lists(st.datetimes(datetime(1970, 1, 1), datetime(2068, 1, 1)), min_size=1, max_size=80),
    st.sampled_from(["%d/%m/%Y %H:%M:%S", "%m-%d-%Y %I:%M:%S %p", "%d %b %y %H:%M:%S", "%Y%m%d%H%M%S"]),
    st.booleans(),
)
def test_times_survive_their_spelling(moments, pattern, is_stated):
    moments = [value.replace(microsecond=0) for value in [*moments, datetime(2024, 1, 31)]]
    frame = pl.DataFrame({"t": [value.strftime(pattern) for value in moments]})
    batch = read_frame(frame, [ColumnSpec("t", "time", format=pattern if is_stated else None)])
    assert list(map(moment, batch.frame["t"])) == moments


def test_an_order_that_nothing_settles_is_refused(read):
    content = table(["03/03/2024", "01/02/2024 10:00"])
    result = read(content, TIME)
    assert result.values == ["2024-03-03", None]
    assert result.problems[0].startswith(
        "row 3, column 't': '01/02/2024' could be 2024-02-01 or 2024-01-02. Say which with --date-order"
    )
    assert read(content, TIME, date_order="mdy").values[1] == "2024-01-02 10:00"
    with pytest.raises(EventError, match=r"'t': '01/02/2024' could be .* YYYY-MM-DD"):
        clean_event({"t": "01/02/2024"}, TIME)


def test_evidence_late_in_the_file_counts(read, small_batches):
    result = read(table(["01/02/2024"] * 30 + ["13/02/2024"] + ["01/02/2024"] * 9 + ["02/14/2024"]), TIME)
    assert result.values == ["2024-02-01"] * 30 + ["2024-02-13"] + ["2024-02-01"] * 9 + [None]
    assert result.problems[0].startswith("row 42, column 't': '02/14/2024' does not fit the date order dmy")


@pytest.mark.parametrize(
    ("value", "fix"),
    [
        ("930101", "--date-order ymd"),
        ("31/01/24", "--date-order dmy or ymd"),
        ("45293.5", "excel"),
        ("14400688", "epoch_ms"),
        ("1.58388E+12", "lost its last digits"),
    ],
)
def test_numbers_that_may_not_be_epoch_times_are_refused(read, value, fix):
    result = read(table([value]), TIME)
    assert result.values == [None]
    assert fix in result.problems[0]


def test_a_count_of_seconds_stays_one(read, small_batches):
    values = ["0", "60", *map(str, range(100, 130)), "45293", "930101", "20240131"]
    result = read(table(values), TIME)
    assert (list(map(float, result.values)), result.problems) == (list(map(float, values)), [])


def test_typed_numbers_that_spell_dates():
    assert read_frame(pl.DataFrame({"t": [20240131]}), TIME).frame["t"][0] == "2024-01-31"
    assert "could be 1993-01-01" in read_frame(pl.DataFrame({"t": [930101]}), TIME).problems[0].cause
    assert read_frame(pl.DataFrame({"t": [930101, 939999]}), TIME).frame["t"].to_list() == [930101, 939999]
    stated = [ColumnSpec("t", "time", format="%y%m%d")]
    assert moment(read_frame(pl.DataFrame({"t": [50101.0]}), stated).frame["t"][0]) == datetime(2005, 1, 1)
    assert moment(clean_event({"t": 930101}, stated)["t"]) == datetime(1993, 1, 1)


@pytest.mark.parametrize("value", ["01/02/24 10:00", "1704189907", "32/01/2024 10:00"])
def test_a_value_against_the_stated_format_is_refused(read, value):
    result = read(table(["01/02/2024 10:00", value]), TIME, time_format="%d/%m/%Y %H:%M")
    assert (moment(result.values[0]), result.values[1]) == (datetime(2024, 2, 1, 10), None)
    assert "does not fit the time format" in result.problems[0]


@pytest.mark.parametrize(
    "option",
    [
        {"time_format": "DD/MM/YYYY"},
        {"time_format": "%Y %Q"},
        {"date_order": "ydm"},
        {"decimal_mark": ";"},
        {"separator": "||"},
        {"encoding": "rot13"},
    ],
)
def test_bad_options(option):
    with pytest.raises(TidegateError, match=next(iter(option.values())).replace("|", r"\|")):
        ReadOptions(**option)
