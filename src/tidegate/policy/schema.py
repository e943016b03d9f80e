"""The shape of a policy file."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

ENTRIES_MAX = 10_000
Name = Annotated[str, Meta(min_length=1)]
_NOT_TOO_MANY = Meta(max_length=ENTRIES_MAX)


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class FieldSection(Section, frozen=True):
    type: str
    data_class: Literal["plain", "personal", "secret"] | None = field(default=None, name="class")
    path: Name | None = None
    format: Name | None = None


class EventSection(Section, frozen=True):
    time: Name
    id: Name | None = None
    kind: Name | None = None
    amount: Name | None = None
    timezone: str = "UTC"
    repeated_hour: Literal["refuse", "earlier", "later"] = "refuse"
    lateness: str = "1h"
    label: Name | None = None
    label_time: Name | None = None
    label_delay: str | None = None
    label_maturity: str | None = None
    optional: list[str] = []
    fields: Annotated[dict[str, str | FieldSection], _NOT_TOO_MANY] = {}


class ListSection(Section, frozen=True):
    file: Name
    key: Name | None = None
    valid_from: Name | None = None
    encoding: str = "utf-8"


class TableSection(Section, frozen=True):
    file: Name
    key: Name
    columns: dict[str, str | FieldSection] = {}
    valid_from: Name | None = None
    encoding: str = "utf-8"


class ModelSection(Section, frozen=True):
    file: Name
    inputs: list[str] | None = None


class Rule(Section, frozen=True):
    name: Name
    when: str
    action: str
    final: bool = False
    on_missing: Literal["skip", "fire"] = "skip"
    kinds: Annotated[list[Name | int], Meta(min_length=1)] | None = None


class PolicyFile(Section, frozen=True):
    actions: Annotated[list[Name], Meta(min_length=1, max_length=255)] = field(
        default_factory=lambda: ["allow", "review", "block"]
    )
    memory_limit: str | None = None
    event: EventSection | None = None
    lists: dict[str, str | list[str | int] | ListSection] = {}
    tables: dict[str, TableSection] = {}
    features: Annotated[dict[str, str], _NOT_TOO_MANY] = {}
    models: dict[str, ModelSection] = {}
    rules: Annotated[list[Rule], _NOT_TOO_MANY] = []
