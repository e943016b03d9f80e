"""The built-in functions that decide, or label, one event."""

import sys
from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

from tidegate.engine.workspace import Task, Workspace
from tidegate.inputs.columns import ColumnSpec
from tidegate.kernel.language.cpython import builtin
from tidegate.kernel.language.pointers import Words
from tidegate.kernel.stages.foresight import Foresight, foresee
from tidegate.kernel.stages.labelling import Labelling, apply_labels
from tidegate.kernel.stages.single import KnownObjects, NamedField, Single, run_single
from tidegate.kernel.values.column import Column
from tidegate.kernel.values.fields import SECRET, Field
from tidegate.policy.types import type_of

# Takes a dict. Returns the answer's bytes, or the status of a refusal.
Native = Callable[[Any], Any]

_KNOWN = {
    **{f"{kind.__name__.lower()}_type": kind for kind in (dict, str, int, float, Decimal, datetime)},
    "none": None,
    "true": True,
    "false": False,
    "utcoffset": datetime.utcoffset,
}


def _native(
    space: Workspace, fields: Sequence[tuple[ColumnSpec, Field]], tasks: list[Task], words: int
) -> Native:
    tables = space.tables
    # An interned name is found in a dict by its address alone.
    names = [sys.intern(spec.name) for spec, _ in fields]
    named = [
        {"field": field, "name": id(name), "is_optional": spec.optional}
        for name, (spec, field) in zip(names, fields, strict=True)
    ]
    job = tables.record(
        Single,
        known=tables.record(KnownObjects, **{name: id(known) for name, known in _KNOWN.items()}),
        texts=space.state.texts,
        status=space.rows.status,
        scratch=space.scratch,
        field_count=len(named),
        fields=tables.records(NamedField, named),
        step_count=len(tasks),
        steps=space.steps(tasks),
        word_count=words,
        answer=space.answer,
        text_count=len(space.text_features) if words else 0,
        text_features=tables.words(space.text_features),
    )
    return builtin(run_single, job, (space, names))


def decider(space: Workspace) -> Native:
    event = space.state.policy.event
    fields = [
        (spec, space.tables.record(Field, kind=SECRET) if spec.name in event.secrets else space.field(spec))
        for spec in event.fields.values()
    ]
    known = [store for each, store in space.stores.items() if not each.first.by.level]
    foresight = space.tables.record(
        Foresight,
        admission=space.admission[0].job if space.admission else None,
        store_count=len(known),
        stores=space.tables.words(known),
    )
    tasks = [
        *space.validation,
        Task(foresee, foresight),
        space.guard,
        *space.admission,
        *space.decision,
        *space.commit,
    ]
    return _native(space, fields, tasks, space.answer_words)


def labeller(space: Workspace, specs: Sequence[ColumnSpec]) -> Native:
    """`specs` are those of the id, the kind and the label."""
    state, tables = space.state, space.tables
    widths = [type_of(spec).width for spec in specs]
    columns = [tables.record(Column, data=Words.to(tables.array(width)), width=width) for width in widths]
    fields = [
        (spec, state.field(tables, spec, column, False)) for spec, column in zip(specs, columns, strict=True)
    ]
    for spec, field in fields:
        field.needs_value = not spec.optional
    stores = [store for store in space.stores.values() if store.ledger]
    job = tables.record(
        Labelling,
        heap=state.events.heap,
        ids=state.ids,
        kind_heap=state.kind_arena and state.kind_arena.heap,
        kinds=state.kinds,
        texts=state.texts,
        status=space.rows.status,
        id=columns[0],
        kind=columns[1],
        label=columns[2].data,
        store_count=len(stores),
        stores=tables.words(stores),
    )
    return _native(space, fields, [Task(apply_labels, job)], 0)
