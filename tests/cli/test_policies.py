import re
import stat

import pytest


def test_a_key_is_random_hex_that_only_its_owner_reads(tidegate, folder):
    printed = tidegate("keygen one.key").out + tidegate("keygen two.key").out
    one, two = (folder / "one.key").read_text(), (folder / "two.key").read_text()
    assert re.fullmatch(r"[0-9a-f]{64}\n", one)
    assert one != two
    assert one.strip() not in printed
    assert stat.S_IMODE((folder / "one.key").stat().st_mode) == 0o600


def test_keygen_never_overwrites(tidegate, folder):
    assert tidegate("keygen stolen.csv").status == 2
    assert (folder / "stolen.csv").read_text() == "z\n"


def test_init_writes_a_policy_that_passes_its_check(tidegate, folder):
    assert tidegate("init new/site").status == 0
    assert stat.S_IMODE((folder / "new/site/master.key").stat().st_mode) == 0o600
    assert tidegate("check new/site/policy.toml").status == 0


def test_a_policy_guessed_from_events_decides_them(tidegate):
    assert tidegate("init site --from events.csv").status == 0
    assert "Decided 4 events" in tidegate("backtest site/policy.toml events.csv").out


@pytest.mark.parametrize("name", ["policy.toml", "master.key"])
def test_init_touches_nothing_if_either_file_exists(tidegate, folder, name):
    (folder / "site").mkdir()
    (folder / "site" / name).write_text("mine")
    assert tidegate("init site").status == 2
    assert [(file.name, file.read_text()) for file in (folder / "site").iterdir()] == [(name, "mine")]


def test_init_from_a_missing_file_leaves_nothing_behind(tidegate, folder):
    assert tidegate("init site --from absent.csv").status == 2
    assert not (folder / "site").exists()


def test_check_sums_up_a_valid_policy(tidegate):
    result = tidegate("check policy.toml")
    assert result.status == 0
    assert "1 feature, 0 models, 1 rule" in result.out


def test_a_faulty_policy_fails_its_check_and_is_bad_input_elsewhere(tidegate, folder):
    policy = folder / "policy.toml"
    policy.write_text(policy.read_text().replace("spent > 100", "spnet > 100"))
    result = tidegate("check policy.toml")
    assert result.status == 1
    assert re.search(r"policy\.toml:20:\d+.*'spnet'.*'spent'", result.err)
    assert tidegate("backtest policy.toml events.csv").status == 2


def test_the_commands_that_init_suggests_work_as_written(tidegate, folder):
    rows = "".join(
        f"{n},{1_700_000_000 + n * 3600},卡{n % 9},{n % 7},{int(n % 7 == 6)}\n" for n in range(500)
    )
    (folder / "my data").mkdir()
    (folder / "my data/e.csv").write_bytes(rows.encode("gb18030"))
    options = "--encoding gb18030 --columns id,time,card,amount,fraud"
    printed = tidegate(f"init site --from 'my data/e.csv' {options}").out
    policy = folder / "site/policy.toml"
    backtest, train = re.findall(r"#   tidegate (.*)", policy.read_text())
    assert backtest in printed
    assert "Decided 500 events" in tidegate(backtest).out
    head, tail = policy.read_text().split("# [models.")
    policy.write_text(head + "[models." + re.sub(r"(?m)^# ", "", tail))
    assert tidegate(f"{train} --trees 2").status == 0


def test_init_given_events_in_place_of_a_folder_points_to_from(tidegate):
    assert "--from events.csv" in tidegate("init events.csv").err
