"""A first policy, guessed from a file of events."""

import json
import keyword
import re
import shlex
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from tidegate.inputs.columns import ColumnSpec, fold_name
from tidegate.inputs.guessing.roles import Roles, field_type, guess_roles
from tidegate.inputs.guessing.survey import Column, Survey, survey
from tidegate.inputs.options import ReadOptions

# The output's own columns, and the outcome as expressions name it.
_RESERVED = frozenset({"action", "rules", "flags", "label"})
_DAY_SECONDS = 86_400


def starter_policy(events: Path | None, options: ReadOptions, policy: Path = Path("policy.toml")) -> str:
    """The text of a policy for this file or, without one, for card payments. It will be saved as `policy`."""
    if events is None:
        roles = guess_roles(_card_payments(), Path())
        opening = ["A starter policy for card payments. Rename the fields to match your events."]
    else:
        roles = guess_roles(survey(events, options), events)
        opening = [f"A starter policy, guessed from {events.name}. Check each guess, then try:"]
        opening.append("  " + command_line("backtest", policy, events, options))
    return _Draft(roles).text([*opening, *roles.notes], command_line("train", policy, events, options))


def command_line(command: str, policy: Path, events: Path | None, options: ReadOptions) -> str:
    """A command that reads the events as they were read here, from the same working directory."""
    return shlex.join(["tidegate", command, str(policy), str(events or "EVENTS"), *_flags(options)])


def _card_payments() -> Survey:
    return Survey(
        [
            Column(ColumnSpec("id", "text"), is_unique=True, is_binary=False),
            Column(ColumnSpec("time", "time")),
            Column(ColumnSpec("customer", "text"), is_binary=False),
            Column(ColumnSpec("merchant", "text"), is_binary=False),
            Column(ColumnSpec("amount", "number"), is_binary=False),
            Column(ColumnSpec("fraud", "number")),
        ]
    )


def _flags(options: ReadOptions) -> list[str]:
    given = {
        "--encoding": None if options.encoding == "utf-8" else options.encoding,
        "--separator": "tab" if options.separator == "\t" else options.separator,
        "--decimal-mark": options.decimal_mark,
        "--date-order": options.date_order,
        "--columns": ",".join(options.columns or ()),
    }
    return [word for flag, value in given.items() if value for word in (flag, value)]


class _Draft:
    """Writes the policy's text, and keeps its names distinct."""

    def __init__(self, roles: Roles) -> None:
        self._roles = roles
        columns = [*roles.fields, *filter(None, [roles.label])]
        self._taken = {fold_name(name) for name in (*_RESERVED, *(column.spec.name for column in columns))}
        self._names = {column.spec.name: self._field_name(column.spec.name) for column in roles.fields}
        self._features: list[str] = []
        self._rules: list[str] = []
        self._inputs = [
            self._names[column.spec.name]
            for column in roles.fields
            if field_type(column, roles) not in ("text", "time") and column.spec.name != "index"
        ]
        self._delay, self._short, self._long = _durations(roles.time)

    def text(self, opening: list[str], train_command: str) -> str:
        self._add_features_and_rules()
        sections = [
            list(map(_comment, opening)),
            ["[event]", *self._event()],
            ["[event.fields]", *map(self._field, self._roles.fields)],
            ["[features]", *self._features],
            *([rule] for rule in self._rules),
            self._model(train_command),
        ]
        return "\n\n".join("\n".join(lines) for lines in sections) + "\n"

    def _fresh(self, name: str) -> str:
        stem, number = name, 1
        while fold_name(name) in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(fold_name(name))
        return name

    def _field_name(self, column: str) -> str:
        if column in _RESERVED:
            return self._fresh(f"event_{column}")
        return self._fresh(re.sub(r"\.+", "_", column)) if "." in column else column

    def _name(self, column: Column) -> str:
        return self._names[column.spec.name]

    def _term(self, column: Column) -> str:
        name = self._name(column)
        is_bare = name.isidentifier() and not keyword.iskeyword(name)
        return name if is_bare and unicodedata.is_normalized("NFKC", name) else f"field({name!r})"

    def _event(self) -> list[str]:
        roles = self._roles
        lines = [f"id = {_quoted(self._name(roles.id))}"] if roles.id else []
        lines.append(f"time = {_quoted(self._name(roles.time))}")
        lines.append('timezone = "UTC"  # of times that carry no offset, and for hour()')
        if roles.amount:
            lines.append(f"amount = {_quoted(self._name(roles.amount))}  # the money that reports add up")
        if roles.label:
            lines.append(f"label = {_quoted(roles.label.spec.name)}")
            lines.append(f'label_delay = "{self._delay}"  # set this to how long an outcome takes to arrive')
        if optional := [self._name(column) for column in roles.fields if column.spec.optional]:
            lines.append(f"optional = [{', '.join(map(_quoted, optional))}]")
        return lines

    def _field(self, column: Column) -> str:
        name, kind = self._name(column), field_type(column, self._roles)
        settings = {
            "path": column.spec.name if name != column.spec.name else None,
            "format": column.spec.format if kind == "time" else None,
        }
        more = "".join(f", {setting} = {_quoted(value)}" for setting, value in settings.items() if value)
        return f"{_key(name)} = " + (f'{{ type = "{kind}"{more} }}' if more else f'"{kind}"')

    def _feature(self, name: str, expression: str, comment: str = "") -> str:
        name = self._fresh(name)
        if comment:
            self._features.append(_comment(comment))
        self._features.append(f"{_key(name)} = {_quoted(expression)}")
        self._inputs.append(name)
        return name

    def _rule(self, name: str, when: str, comment: str) -> None:
        self._rules.append(
            f'{_comment(comment)}\n[[rules]]\nname = "{name}"\nwhen = {_quoted(when)}\naction = "review"'
        )

    def _add_features_and_rules(self) -> None:
        roles, short, long = self._roles, self._short, self._long
        self._feature("hour_of_day", f"hour({self._term(roles.time)})")
        keys: list[Column | None] = [*roles.keys] or [None]
        for key in keys:
            stem = _stem(key.spec.name) if key else "all"
            by = f"by={self._term(key)}, " if key else ""
            whose = f"By {key.spec.name}" if key else "Over all events"
            count = self._feature(f"{stem}_count_{short}", f"count({by}window='{short}')", f"{whose}:")
            usual = self._feature(f"{stem}_count_{long}", f"count({by}window='{long}')")
            if roles.label:
                share = f"mean(label, {by}window='{long}', delay='{self._delay}')"
                self._feature(f"{stem}_bad_share", f"coalesce({share}, 0)")
            if key is not keys[0]:
                continue
            self._feature(f"{stem}_seconds_since_last", f"since_last({by}window='{long}')")
            if key or not roles.amount:
                self._rule("burst", f"{count} >= 20", "Many events in a short time.")
            if roles.amount:
                self._add_amount(roles.amount, stem, by, usual)

    def _add_amount(self, column: Column, stem: str, by: str, count: str) -> None:
        amount, short, long = self._term(column), self._short, self._long
        self._feature(f"{stem}_sum_{short}", f"sum({amount}, {by}window='{short}')")
        mean = self._feature(f"{stem}_mean_{long}", f"mean({amount}, {by}window='{long}', current=False)")
        ratio = self._feature("amount_ratio", f"{amount} / {mean}")
        self._rule(
            "unusual amount", f"{ratio} > 5 and {count} > 5", "Far above the mean of the earlier events."
        )
        sample = column.sample.cast(pl.Float64, strict=False)
        high = sample.filter(sample.is_finite()).quantile(0.999)
        limit = f"{float(f'{high:.2g}'):f}".rstrip("0").rstrip(".") if high else "10000"
        if len(limit) < 15:
            self._rule("large amount", f"{amount} > {limit}", "Set this limit to suit your business.")

    def _model(self, train_command: str) -> list[str]:
        name = self._fresh("risk")
        first = "To add a model, " + ("" if self._roles.label else "name a label column in [event], ")
        lines = [
            f"{first}remove the # from the lines below, and run:",
            f"  {train_command} --model {name}",
            "",
            f"[models.{name}]",
            f'file = "{name}.json"',
            "inputs = [",
            *(f"    {_quoted(name)}," for name in self._inputs),
            "]",
            "",
            "[[rules]]",
            'name = "high score"',
            f'when = "{name} > 0.9"',
            'action = "block"',
        ]
        return [_comment(line) if line else "" for line in lines]


def _durations(time: Column) -> tuple[str, str, str]:
    """A label delay, a short window and a long one, all small enough to act within the file."""
    seconds = [moment for value in time.sample.cast(pl.String) if (moment := _seconds(value)) is not None]
    days = (max(seconds) - min(seconds)) / _DAY_SECONDS if seconds else 365
    if days >= 60:
        return "7d", "1d", "30d"
    return ("1d", "1h", "7d") if days >= 10 else ("1h", "1h", "1d") if days >= 0.5 else ("1m", "1m", "1h")


def _seconds(text: str) -> float | None:
    with suppress(ValueError):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
            count = float(text)
            return next((count / 10**power for power in (0, 3, 6, 9) if count < 10 ** (11 + power)), None)
        return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()
    return None


def _stem(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", unicodedata.normalize("NFKC", name)).lower()
    stem = re.sub(r"_(id|no|num|number)$", "", words).strip("_")
    return stem if stem.isidentifier() else "key"


def _quoted(text: str) -> str:
    # JSON's escapes are TOML's too; only TOML forbids a bare DEL.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _quoted(name)


def _comment(text: str) -> str:
    return "# " + re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", "?", text)
