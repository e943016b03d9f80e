import shlex
from typing import NamedTuple

import pytest

from tidegate.cli.app import run

POLICY = """
[event]
id = "id"
time = "time"
label = "fraud"
label_delay = "1h"

[event.fields]
card = "text"
amount = "decimal(2)"

[lists]
stolen = "stolen.csv"

[features]
spent = "sum(amount, by=card, window='1d')"

[[rules]]
name = "overspent"
when = "spent > 100 or card in stolen"
action = "block"
"""
EVENTS = """id,time,card,amount,fraud
1,2026-01-01 09:00,a,60.50,0
2,2026-01-01 10:00,a,70.25,1
3,2026-01-01 11:00,b,5.00,1
4,2026-01-02 12:00,b,1.00,0
"""


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, holding a policy, its list and some events."""
    monkeypatch.chdir(tmp_path)
    for name, text in {"policy.toml": POLICY, "events.csv": EVENTS, "stolen.csv": "z\n"}.items():
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.fixture
def tidegate(folder, capsys):
    def tidegate(line):
        status = run(shlex.split(line))
        out, err = capsys.readouterr()
        assert "failed unexpectedly" not in err
        return Result(status, " ".join(out.split()), err)

    return tidegate
