"""A policy that has passed its checks."""

from dataclasses import dataclass
from pathlib import Path

from tidegate.inputs.columns import ColumnSpec
from tidegate.policy.events import EventSettings
from tidegate.policy.graph import Node
from tidegate.policy.lookups import LookupSource
from tidegate.policy.schema import Rule
from tidegate.policy.scores import PolicyModel


@dataclass(frozen=True)
class Plan:
    """What the kernel computes for each event."""

    nodes: list[Node]  # inputs first
    fields: dict[str, Node]  # outcomes included, secrets not
    features: dict[str, Node]
    scores: dict[str, tuple[Node, ...]]
    conditions: list[Node]  # one for each rule
    event_key: Node | None  # the id, within its kind
    outcome_due: Node
    lookups: list[LookupSource]


@dataclass(frozen=True)
class Policy:
    path: Path
    files: tuple[Path, ...]  # this one and all that it names
    actions: tuple[str, ...]
    memory_limit_bytes: int | None
    event: EventSettings
    models: dict[str, PolicyModel]
    rules: tuple[Rule, ...]
    notes: tuple[str, ...]
    plan: Plan

    @property
    def fields(self) -> dict[str, ColumnSpec]:
        """The fields of an event that may be used and shown."""
        return {name: spec for name, spec in self.event.fields.items() if name not in self.event.secrets}

    @property
    def history_fields(self) -> dict[str, ColumnSpec]:
        """Those, and the outcome that only history has."""
        return self.fields | self.event.outcome_fields

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(self.plan.features)
