"""The engine that programs embed."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import TracebackType
from typing import TYPE_CHECKING, Any, NoReturn, Self

from tidegate.engine.answers import AnswerFormat, Decision
from tidegate.engine.batches import BatchRunner, thread_count
from tidegate.engine.refusals import explain, raise_first
from tidegate.engine.single import Native, decider, labeller
from tidegate.engine.state import State
from tidegate.engine.workspace import Workspace
from tidegate.errors import TidegateError
from tidegate.inputs.columns import ColumnSpec
from tidegate.inputs.events import clean_event
from tidegate.inputs.frames import read_frame
from tidegate.kernel.values.status import MEMORY_REFUSALS, REPEAT, UNUSUAL
from tidegate.policy.loading import load_policy
from tidegate.policy.policy import Policy

if TYPE_CHECKING:
    import polars as pl


def _closed(_: object = None) -> NoReturn:
    raise TidegateError("The engine is closed.")


class Engine:
    """Decides events by a policy, and remembers them in its windows. Any number of threads may share it."""

    def __init__(self, policy: str | os.PathLike[str] | Policy) -> None:
        self.policy = load_policy(policy)
        event = self.policy.event
        state = State(self.policy)
        space = Workspace(state, 1)
        self._lock = threading.Lock()
        self._open: tuple[Workspace, BatchRunner] | None = space, BatchRunner(state)
        self._actions = self.policy.actions
        self._format = AnswerFormat(self.policy, state.verdict_words)
        self._specs = list(event.fields.values())
        self._decide = decider(space)
        # The kernel knows neither paths nor formats.
        needs_python = any(spec.format or spec.path for spec in self._specs)
        self._decide_directly: Native = (lambda _: UNUSUAL) if needs_python else self._decide
        self._label: Native | None = None
        if event.id:
            kind = event.fields[event.kind].kind if event.kind else "text"
            self._label_specs = [
                replace(event.fields[event.id], name="id", path=None),
                ColumnSpec("kind", kind, optional=True),
                ColumnSpec("label", "boolean"),
            ]
            self._label = labeller(space, self._label_specs)

    def decide(self, event: Mapping[str, Any]) -> Decision:
        """Decides one event. Bad input raises a TidegateError and changes nothing."""
        with self._lock:
            answer = self._decide_directly(event)
        if type(answer) is bytes:
            return Decision(self._actions[answer[0]], answer, self._format)
        return self._decide_tidied(event)

    def _decide_tidied(self, event: Mapping[str, Any]) -> Decision:
        tidied = clean_event(event, self._specs)
        with self._lock:
            space = (self._open or _closed())[0]
            answer = self._decide(tidied)
            if type(answer) is not bytes:
                if answer in MEMORY_REFUSALS:
                    space.let_time_pass(space.rows.time[0], 1)
                _refuse(space.state, answer, self._specs, tidied)
        return Decision(self._actions[answer[0]], answer, self._format)

    def decide_many(self, frame: Any, *, threads: int | None = None) -> "pl.DataFrame":
        """Decides a frame's rows in its order. If any row is bad, it raises and none is counted."""
        batch, threads = read_frame(frame, list(self.policy.fields.values())), thread_count(threads)
        with self._lock:
            space, runner = self._open or _closed()
            results = runner.run(batch, threads, all_or_none=True)
            raise_first(
                space.state,
                batch,
                results.status,
                results.status > REPEAT,
                " The rows before it were counted.",
            )
            return results.frame()

    def label(self, id: object, label: object, kind: object = None) -> None:
        """Reports an event's outcome, 1 or 0; the latest wins. Give `kind` if the id alone is ambiguous."""
        with self._lock:
            state = (self._open or _closed())[0].state
            if self._label is None:
                raise TidegateError("Labels need events to have an id. Name its column in [event].")
            given = {"id": id, "kind": kind, "label": label}
            if type(self._label(given)) is not bytes:
                given = clean_event(given, self._label_specs)
                if type(answer := self._label(given)) is not bytes:
                    _refuse(state, answer, self._label_specs, given)

    @property
    def memory_bytes(self) -> int:
        """How much of the memory limit the windows and ids take."""
        with self._lock:
            return (self._open or _closed())[0].state.used_bytes

    def close(self) -> None:
        """Frees the state."""
        with self._lock:
            self._open = self._label = None
            self._decide = self._decide_directly = _closed

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()


def _refuse(state: State, status: int, specs: Sequence[ColumnSpec], values: Mapping[str, object]) -> NoReturn:
    error, field, cause = explain(state, status, specs, values.get)
    raise error(f"Field {field!r}: {cause}" if field else cause[0].upper() + cause[1:])
