"""Writes small policies for tests, and compares the engine's ways in."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count

from tidegate import Engine

START = datetime(2024, 1, 1, tzinfo=UTC)  # a Monday
_numbers = count()


def at(seconds):
    return START + timedelta(seconds=seconds)


def _table(entries):
    """A value in braces is an inline table already."""
    return "".join(
        f"{json.dumps(key, ensure_ascii=False)} = "
        f"{value if str(value).startswith('{') else json.dumps(value, ensure_ascii=False)}\n"
        for key, value in dict(entries).items()
    )


def write_policy(folder, fields=(), features=(), *, rules=(), top="", more="", **event):
    """Other keywords go under [event], whose time column is "time"."""
    text = f"{top}\n[event]\n{_table({'time': 'time'} | event)}"
    text += f"[event.fields]\n{_table(fields)}[features]\n{_table(features)}{more}\n"
    text += "".join(f"[[rules]]\n{_table(rule)}" for rule in rules)
    path = folder / f"policy-{next(_numbers)}.toml"
    path.write_text(text, encoding="utf-8")
    return path


def rule(when, action="block", **more):
    return {"name": when, "when": when, "action": action} | more


def values_of(folder, expression, fields, events, **settings):
    """One feature's value at each event. Events with no time come a second apart."""
    with Engine(write_policy(folder, fields, {"value": expression}, **settings)) as engine:
        return [
            engine.decide({"time": at(index)} | event).features["value"] for index, event in enumerate(events)
        ]


def as_row(decision):
    """What a frame of results holds for the same event."""
    verdict = {"action": decision.action, "rules": decision.rules, "flags": decision.flags}
    return decision.features | decision.scores | verdict
