"""Turns the status of a refused row into an error."""

from collections.abc import Callable, Sequence

import numpy as np
import numpy.typing as npt

from tidegate.engine.memory import WordArray
from tidegate.engine.state import State
from tidegate.engine.wording import bad_value, cell_at
from tidegate.errors import ConflictError, EventError, MemoryLimitError, TidegateError, UnknownEventError
from tidegate.inputs.batch import Batch, Problem
from tidegate.inputs.columns import ColumnSpec
from tidegate.kernel.values import status

Refusal = tuple[type[TidegateError], str | None, str]  # the error, the field at fault if any, and the cause


def explain(
    state: State, refusal: int, specs: Sequence[ColumnSpec], value_of: Callable[[str], object]
) -> Refusal:
    code, culprit, policy = refusal & 0xFF, refusal >> status.CULPRIT_SHIFT, state.policy
    if code == status.OVERFLOW:
        return (
            EventError,
            None,
            f"the values overflow the exact arithmetic of {policy.plan.nodes[culprit].owner!r}.",
        )
    if code == status.CONFLICT:
        name = str(policy.event.id)
        return (
            ConflictError,
            name,
            f"the id {value_of(name)!r} was already used by an event with other values.",
        )
    if code in status.MEMORY_REFUSALS:
        refused = {status.NEW_KEY: "new keys", status.MEMORY_FULL: "all new events"}.get(
            code, "the remaining rows"
        )
        cause = f"the memory limit of {state.limit_bytes / 1e6:,.0f} MB is reached, so {refused} are refused."
        return MemoryLimitError, None, f"{cause} Raise memory_limit in the policy."
    if code == status.UNKNOWN_ID:
        return UnknownEventError, None, f"no event has the id {value_of('id')!r}."
    if code == status.AMBIGUOUS_ID:
        return EventError, None, f"events of several kinds have the id {value_of('id')!r}. Give the kind too."
    if code == status.UNUSUAL:
        return EventError, None, "a text in the event is not valid Unicode."
    spec = specs[culprit]
    return EventError, spec.name, bad_value(code, spec, value_of(spec.name))


def problems_of(
    state: State, batch: Batch, statuses: WordArray, rows: Sequence[int]
) -> list[tuple[type[TidegateError], Problem]]:
    unreadable = {problem.index: problem for problem in reversed(batch.problems)}

    def problem(row: int) -> tuple[type[TidegateError], Problem]:
        if row in unreadable:
            return EventError, unreadable[row]
        error, column, cause = explain(
            state, int(statuses[row]), state.specs, lambda name: cell_at(batch.frame, name, row)
        )
        return error, Problem(row, column, cause)

    return list(map(problem, rows))


def raise_first(
    state: State, batch: Batch, statuses: WordArray, among: npt.NDArray[np.bool_], then: str = ""
) -> None:
    if among.any():
        ((error, problem),) = problems_of(state, batch, statuses, [int(among.argmax())])
        raise error(batch.describe(problem) + then)
