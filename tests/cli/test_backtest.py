import polars as pl
import pytest

READERS = {"csv": pl.read_csv, "parquet": pl.read_parquet, "jsonl": pl.read_ndjson}
ACTIONS = ["allow", "block", "allow", "allow"]


@pytest.mark.parametrize("kind", READERS)
def test_it_writes_decisions_a_report_and_a_summary(tidegate, folder, kind):
    result = tidegate(f"backtest policy.toml events.csv --out out.{kind} --report report.html --threads 1")
    assert result.status == 0
    assert "Caught 50.0% 1 of 2 positives" in result.out
    assert "Money caught 70.25" in result.out
    assert "overspent block 1 0 100.0% 1" in result.out
    assert READERS[kind](folder / f"out.{kind}")["action"].to_list() == ACTIONS
    assert "overspent" in (folder / "report.html").read_text()


def test_several_files_out_of_order_are_counted_and_written_once(tidegate, folder):
    events = pl.read_csv("events.csv")
    events[:1].write_csv("early.csv")
    events[1:].write_parquet("late.parquet")
    assert "Decided 4 events" in tidegate("backtest policy.toml late.parquet early.csv --out out.csv").out
    assert pl.read_csv("out.csv")["action"].to_list() == ACTIONS[1:] + ACTIONS[:1]


@pytest.mark.parametrize("dates", ["--date-order dmy", "--time-format '%d/%m/%Y %H:%M'"])
def test_the_reading_options_reach_the_reader(tidegate, folder, dates):
    (folder / "gb.csv").write_bytes("1|02/01/2026 09:00|卡|1,250\n".encode("gb18030"))
    options = f"--encoding gb18030 --separator '|' --decimal-mark , {dates} --columns 'id, time,card,amount'"
    assert tidegate(f"backtest policy.toml gb.csv --out out.parquet {options}").status == 0
    time, card, amount = pl.read_parquet("out.parquet")["time", "card", "amount"].row(0)
    assert (time.month, time.day, card, amount) == (1, 2, "卡", 1.25)


def test_a_bad_row_stops_the_run_and_spares_the_earlier_output(tidegate, folder):
    (folder / "bad.csv").write_text((folder / "events.csv").read_text().replace("5.00", "[red]five"))
    (folder / "out.csv").write_text("earlier")
    result = tidegate("backtest policy.toml bad.csv --out out.csv")
    assert result.status == 2
    assert all(part in result.err for part in ("bad.csv", "amount", "[red]five"))
    assert (folder / "out.csv").read_text() == "earlier"

    result = tidegate("backtest policy.toml bad.csv --out out.csv --skip-bad aside.csv")
    assert (result.status, "Set 1 bad row aside" in result.out) == (0, True)
    assert pl.read_csv("out.csv")["id"].to_list() == [1, 2, 4]
    assert "[red]five" in (folder / "aside.csv").read_text()


def test_against_shows_the_flips(tidegate, folder):
    (folder / "old.toml").write_text((folder / "policy.toml").read_text().replace("> 100", "> 50"))
    result = tidegate("backtest policy.toml events.csv --against old.toml --out out.csv")
    assert "Against old.toml, 1 of 4 decisions flip" in result.out
    assert "block allow 1" in result.out
    assert pl.read_csv("out.csv")["flipped"].to_list() == [True, False, False, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out events.csv", "would overwrite events.csv"),
        ("--out alias.csv", "would overwrite events.csv"),
        ("--out stolen.csv", "would overwrite"),
        ("--skip-bad ./events.csv", "would overwrite events.csv"),
        ("--out both.csv --skip-bad both.csv", "also writes"),
        ("--report policy.toml", "must end in .html"),
        ("--report absent/report.html", "no folder absent"),
        ("--out .", "is a folder"),
        ("--out out.xlsx", ".parquet"),
    ],
)
def test_an_output_that_would_do_harm_or_fail_is_refused_first(tidegate, folder, options, message):
    (folder / "alias.csv").symlink_to("events.csv")
    before = {file: file.read_bytes() for file in folder.iterdir()}
    result = tidegate(f"backtest policy.toml events.csv {options}")
    assert result.status == 2
    assert message in result.err
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


@pytest.mark.parametrize("kind", READERS)
def test_skip_bad_taken_for_a_switch_spares_the_first_file_of_events(tidegate, folder, kind):
    first = folder / f"first.{kind}"
    getattr(pl.read_csv("events.csv"), f"write_{kind.replace('jsonl', 'ndjson')}")(first)
    before = first.read_bytes()
    result = tidegate(f"backtest policy.toml --skip-bad {first.name} events.csv")
    assert (result.status, "would overwrite" in result.err) == (2, True)
    assert first.read_bytes() == before


@pytest.mark.parametrize("kind", READERS)
def test_skip_bad_replaces_its_own_earlier_file(tidegate, folder, kind):
    (folder / "bad.csv").write_text((folder / "events.csv").read_text().replace("5.00", "five"))
    for events in ("events.csv", "bad.csv", "bad.csv", "events.csv"):
        assert tidegate(f"backtest policy.toml {events} --skip-bad aside.{kind}").status == 0


@pytest.mark.parametrize(
    ("old", "new", "is_offered"),
    [("5.00", "five", True), ("2026-01-01 11:00", "01/02/2026", False), ("card", "iban", False)],
)
def test_skip_bad_is_offered_only_where_it_is_the_cure(tidegate, folder, old, new, is_offered):
    (folder / "bad.csv").write_text((folder / "events.csv").read_text().replace(old, new))
    result = tidegate("backtest policy.toml bad.csv")
    assert (result.status, "--skip-bad" in result.err) == (2, is_offered)
