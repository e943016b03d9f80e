"""Guesses which columns are an event's id, time, outcome, keys and amount."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from tidegate.errors import EventError
from tidegate.inputs.guessing.kinds import TIME_WORDS, is_code, named
from tidegate.inputs.guessing.survey import SCALE_MAX, Column, Survey

_EVENT_IDS = (
    r"\b(trans|transaction|txn?|trx|event|payment|transfer|trade|order|invoice|message|request)|流水|交易|订单",
    r"^(id|uuid|guid|ref|reference|编号|序号)$",
)
_LABELS = (r"fraud|launder|chargeback|欺诈|洗钱", r"^(label|class|target|outcome|y|is sar|标签)$")
_KEYS = (
    r"customer|\bcust\b|client|\buser|客户|用户",
    r"account|\bacct|card|\bcc num|\bpan\b|iban|sender|payer|\borig|账|帐|卡号|付款",
    r"terminal|merchant|device|\bip\b|receiver|payee|beneficiary|\bdest|终端|商户|设备|收款",
    r"symbol|ticker|instrument|trader|证券|股票",
)
_AMOUNTS = (r"amount|\bamt\b|betrag|montant|金额", r"\b(total|sum|value|notional)\b", r"price|\bclose\b|价")
_OTHER_MONEY = r"balance|\bfee\b|\blimit\b|\bcost\b|余额|手续费"
_SECRETS = r"\b(cvv|cvc|pin|password|passwd|secret|otp)\b|密码"
_NOT_KEYS = r"\b(type|status|country|age|segment|category|present|brand)\b|类型"
_KEYS_MAX = 2
_KEY_MISSING_SHARE_MAX = 0.9
_UNITS_MAX = 10**15  # leaves room for the sums of a window in 64 bits


@dataclass
class Roles:
    fields: list[Column]
    time: Column
    id: Column | None = None
    label: Column | None = None
    amount: Column | None = None
    keys: list[Column] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _ranked(columns: list[Column], patterns: tuple[str, ...]) -> list[Column]:
    """The columns whose names fit a pattern, in the order of the patterns."""
    fitting = (column for pattern in patterns for column in columns if named(column.spec.name, pattern))
    return list({column.spec.name: column for column in fitting}.values())


def _first(columns: list[Column]) -> Column | None:
    return columns[0] if columns else None


def guess_roles(found: Survey, path: Path) -> Roles:
    columns = found.columns
    roles = Roles([], _event_time(columns, path))
    for column in columns:
        if column.spec.kind == "number" and "--decimal-mark" in (column.first_fault or ""):
            raise EventError(column.first_fault)
    binary = [
        column for column in columns if column.is_binary and column is not roles.time and not column.bad
    ]
    # Of isFraud and isFlaggedFraud, the shorter name is the outcome.
    roles.label = _first(_ranked(sorted(binary, key=lambda column: len(column.spec.name)), _LABELS))
    for column in columns:
        if named(column.spec.name, _SECRETS):
            roles.notes.append(f"{column.spec.name} is left out, so that it is never stored.")
        elif roles.label and column is not roles.label and named(column.spec.name, _LABELS[0]):
            roles.notes.append(f"{column.spec.name} is left out: it may give the outcome away.")
        elif column is not roles.label:
            roles.fields.append(column)

    numbers = [column for column in roles.fields if column.spec.kind == "number"]
    roles.amount = _first(_ranked(numbers, _AMOUNTS))
    texts = [column for column in roles.fields if column.spec.kind == "text"]
    ids = _ranked([column for column in texts if column.is_unique], _EVENT_IDS)
    roles.id = _first([column for column in ids if not _ranked([column], _KEYS)])
    texts = [column for column in texts if column is not roles.id and not named(column.spec.name, _NOT_KEYS)]
    # Guests have no customer id, so a key may well be missing from most rows.
    texts = [column for column in texts if column.missing <= _KEY_MISSING_SHARE_MAX * found.rows]
    texts.sort(key=lambda column: (column.missing * 2 > found.rows, not is_code(column.spec.name)))
    # One key of each sort, so that a customer's id and name do not make two.
    keys = [ranked[0] for pattern in _KEYS if (ranked := _ranked(texts, (pattern,)))]
    keys = keys or [column for column in texts if is_code(column.spec.name) and not column.is_unique][:1]
    roles.keys = list({column.spec.name: column for column in keys}.values())[:_KEYS_MAX]

    kept = [column for column in roles.fields if column.bad and field_type(column, roles) == column.spec.kind]
    kept += [roles.amount] if roles.amount and roles.amount.bad else []
    if found.bad_rows or kept or roles.time.missing:
        roles.notes.append("Some rows cannot be read; --skip-bad FILE sets them aside.")
    return roles


def _event_time(columns: list[Column], path: Path) -> Column:
    def merit(column: Column) -> tuple[bool, bool, bool, bool]:
        name = column.spec.name
        has_clock = column.sample.cast(pl.String).str.contains(r":[0-9]*[1-9]|^[0-9]{9}").any()
        is_other = named(name, r"birth|\bdob\b|expir|\bclose|\bend\b|settle|updated|出生")
        return not is_other, not column.missing, bool(has_clock), named(name, TIME_WORDS)

    times = [column for column in columns if column.spec.kind == "time"]
    if not times:
        raise EventError(
            f"{path}: No column looks like the time of an event. Name it 'time', and give --time-format "
            "if it is written in an unusual way."
        )
    time = max(times, key=merit)
    fault = time.first_fault or ""
    if "--date-order" in fault or ("--time-format" in fault and time.bad > len(time.sample)):
        raise EventError(fault)
    return time


def field_type(column: Column, roles: Roles) -> str:
    """The narrowest type, as a policy spells it, that every row of the column fits."""
    kind = column.spec.kind
    if column is not roles.time and column is not roles.amount:
        # A small number under a name like response_time is a duration.
        is_duration = (
            kind == "time" and column.sample.cast(pl.String).str.contains(r"^[0-9]{1,8}\b[^-]?$").any()
        )
        if column.bad or is_duration:
            return "text"
    if kind != "number":
        return kind
    scale = max(column.scale, 2)
    is_money = _ranked([column], (_AMOUNTS[0], _AMOUNTS[2], _OTHER_MONEY)) or column is roles.amount
    if is_money and scale <= SCALE_MAX and column.largest * 10**scale < _UNITS_MAX:
        return f"decimal({scale})"
    return "integer" if column.scale == 0 and column.largest < 2**53 else "number"
