"""The [event] section: which columns an event has, and what each is for."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from tidegate.errors import PolicyError, suggestion
from tidegate.inputs.columns import NUMERIC_KINDS, ColumnSpec
from tidegate.policy.document import Document
from tidegate.policy.schema import EventSection, FieldSection
from tidegate.policy.units import parse_duration, parse_field


@dataclass(frozen=True)
class EventSettings:
    time: str
    id: str | None
    kind: str | None
    amount: str | None
    label: str | None
    label_time: str | None
    timezone: str
    zone: tzinfo
    repeated_hour: str
    lateness_us: int
    label_delay_us: int
    label_maturity_us: int
    fields: dict[str, ColumnSpec]  # what a live event has
    outcome_fields: dict[str, ColumnSpec]  # what only history has
    secrets: frozenset[str]


def read_event_section(document: Document, section: EventSection, results: Collection[str]) -> EventSettings:
    """`results` are the names of the features and models."""
    fields = _fields(document, section)
    outcome_fields: dict[str, ColumnSpec] = {}
    outcome_names: list[str | None] = []
    for name, declared in ((section.label, "boolean"), (section.label_time, "time")):
        if name is not None:
            # An outcome is no part of a live event, even where the policy lists it among the fields.
            given = fields.pop(name, ColumnSpec(name, "time"))
            # A column called "fraud" may well sit beside a model of that name.
            path, name = (given.path or name, f"{name}_label") if name in results else (given.path, name)
            long_form = FieldSection(
                type=declared, path=path, format=given.format if declared == "time" else None
            )
            outcome_fields[name] = parse_field(name, long_form, optional=True)
        outcome_names.append(name)
    secrets = frozenset(
        name
        for name, field in section.fields.items()
        if not isinstance(field, str) and field.data_class == "secret"
    )
    _check_roles(document, section, fields, secrets)
    durations = {}
    for key in ("lateness", "label_delay", "label_maturity"):
        with document.checking("event", key):
            if (text := getattr(section, key)) is not None:
                durations[key] = parse_duration(text)
    zone: tzinfo = UTC
    with document.checking("event", "timezone"):
        zone = _zone(section.timezone)
    delay = durations.get("label_delay", 0)
    return EventSettings(
        *(section.time, section.id, section.kind, section.amount),
        label=outcome_names[0],
        label_time=outcome_names[1],
        timezone=section.timezone,
        zone=zone,
        repeated_hour=section.repeated_hour,
        lateness_us=durations.get("lateness", 0),
        label_delay_us=delay,
        label_maturity_us=durations.get("label_maturity", delay),
        fields=fields,
        outcome_fields=outcome_fields,
        secrets=secrets,
    )


def _fields(document: Document, section: EventSection) -> dict[str, ColumnSpec]:
    implied = {section.id: "text", section.time: "time", section.kind: "text"}
    declared = {name: kind for name, kind in implied.items() if name is not None} | section.fields
    fields = {}
    for name, long_form in declared.items():
        with document.checking("event", "fields", name):
            fields[name] = parse_field(name, long_form, optional=name in section.optional)
    for name in section.optional:
        if name in (section.id, section.time):
            document.report(
                ("event", "optional"), f"{name!r} is the id or the time, which every event must have."
            )
        elif name not in declared and name not in (section.label, section.label_time):
            document.report(("event", "optional"), f"{name!r} is not a field.{suggestion(name, declared)}")
    document.raise_problems()
    return fields


def _check_roles(
    document: Document, section: EventSection, fields: dict[str, ColumnSpec], secrets: frozenset[str]
) -> None:
    keys = ("text", "integer")
    for role, kinds in {"time": ("time",), "id": keys, "kind": keys, "amount": NUMERIC_KINDS}.items():
        name = getattr(section, role)
        with document.checking("event", role):
            if name is not None and name not in fields:
                raise PolicyError(f"{name!r} is not a field of a live event.{suggestion(name, fields)}")
            if name is not None and fields[name].kind not in kinds:
                raise PolicyError(
                    f"The {role} must be of type {' or '.join(kinds)}, not {fields[name].kind}."
                )
            if name in secrets:
                raise PolicyError(f"{name!r} is secret, so nothing may use it.")
    if section.label_time and not section.label:
        document.report(("event", "label_time"), "label_time needs `label`, the outcome's column.")


def _zone(name: str) -> tzinfo:
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = suggestion(name, available_timezones()) or " Write one such as 'Asia/Shanghai'."
        raise PolicyError(f"The time zone {name!r} is unknown.{hint}") from None
