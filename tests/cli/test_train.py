import pytest

from tidegate.offline.demo.simulation import simulate


@pytest.fixture(autouse=True)
def untrained(folder):
    with (folder / "policy.toml").open("a") as policy:
        policy.write('[models.risk]\nfile = "models/risk.json"\ninputs = ["amount", "spent"]\n')
    simulate(100, 30).write_parquet(folder / "history.parquet")


def test_training_turns_a_policy_without_its_model_into_a_valid_one(tidegate):
    assert tidegate("check policy.toml").status == 1
    result = tidegate("train policy.toml history.parquet --model risk --trees 10 --until 2026-01-20")
    assert result.status == 0
    assert "Held out 2026-01-20" in result.out
    assert "average precision 0." in result.out
    assert tidegate("check policy.toml").status == 0
    assert "Average precision" in tidegate("backtest policy.toml history.parquet").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model rsik", "Its models are risk"),
        ("--model risk --since 01/02/2026", "--since takes a time like"),
        ("--model risk --skip-bad history.parquet", "would overwrite"),
    ],
)
def test_a_mistake_is_named(tidegate, options, message):
    result = tidegate(f"train policy.toml history.parquet {options}")
    assert result.status == 2
    assert message in result.err
