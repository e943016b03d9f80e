"""Decides a batch of rows, a chunk at a time."""

import os
import threading
from contextlib import nullcontext
from itertools import groupby

import numpy as np

from tidegate.engine.columns import ColumnSource
from tidegate.engine.memory import WordArray
from tidegate.engine.refusals import raise_first
from tidegate.engine.results import ResultFormat, Results
from tidegate.engine.state import State
from tidegate.engine.turns import Turns
from tidegate.engine.workspace import Task, Workspace
from tidegate.errors import TidegateError
from tidegate.inputs.batch import Batch
from tidegate.kernel.language.pointers import Words
from tidegate.kernel.stages.commit import RECENT_EVENTS
from tidegate.kernel.stages.export import ActionExport, Export, export_actions, export_column
from tidegate.kernel.stages.ids import withdraw_ids
from tidegate.kernel.stages.intake import Intake, take_column
from tidegate.kernel.stages.program import run_steps
from tidegate.kernel.values.status import FRESH, LIMIT_CROSSED, MEMORY_REFUSALS, REPEAT, UNREADABLE

_CHUNK_ROWS_MAX = min(8_192, RECENT_EVENTS)
_CHUNK_ROWS_MIN = 512
_WORKSPACE_WORDS = 2**21
_HUGE_PAGES_FROM_ROWS = 100_000
_VALIDITY_AT, _VALUES_AT = map(list(Export.field_types).index, ("validity", "values"))


def thread_count(threads: int | None) -> int:
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not isinstance(threads, int) or threads < 1:
        raise TidegateError(f"The number of threads must be a whole number of at least 1, not {threads!r}.")
    return threads


class _Stage:
    """Tasks that run in one call."""

    def __init__(self, space: Workspace, tasks: list[Task]) -> None:
        self._space, self._steps, self._count = space, space.steps(tasks), len(tasks)
        self.changes_state = any(task.changes_state for task in tasks)

    def __call__(self, rows: int) -> None:
        run_steps(self._steps, self._count, self._space.scratch, rows)


class _Worker:
    """A workspace, with the tasks that bring columns in and take results out."""

    def __init__(self, format: ResultFormat, rows: int) -> None:
        state = format.state
        self.space = space = Workspace(state, rows)
        tables = space.tables
        self.first_row = tables.words([0])
        self.intakes = [
            tables.record(
                Intake,
                field=space.field(spec),
                culprit=index,
                first_row=self.first_row,
                status=space.rows.status,
            )
            for index, spec in enumerate(state.specs)
        ]
        self._exports = tables.array(Export.words * len(format.widths)).reshape(-1, Export.words)
        exports = []
        for words, (node, width) in zip(self._exports, format.widths.items(), strict=True):
            export = Export.to(words)
            export.column, export.first_row, export.width = space.column(node), self.first_row, width
            exports.append(Task(export_column, export))
        self.validate = _Stage(space, [*(Task(take_column, job) for job in self.intakes), *space.validation])
        self.guard, self.admit = _Stage(space, [space.guard]), _Stage(space, space.admission)
        runs = groupby(space.decision, lambda task: id(task) if task.changes_state else None)
        self.decision = [_Stage(space, list(tasks)) for _, tasks in runs]
        self.actions = tables.record(
            ActionExport,
            verdicts=Words.to(space.verdicts[0]),
            first_row=self.first_row,
            names=Words.to(format.actions.views),
        )
        exports.append(Task(export_actions, self.actions))
        self.commit, self.export = _Stage(space, space.commit), _Stage(space, exports)
        self.finish_alone = _Stage(space, [*space.decision, *space.commit, *exports])

    def bind(self, sources: list[ColumnSource], results: Results) -> None:
        for job, source in zip(self.intakes, sources, strict=True):
            job.source = source.source
        bitmaps = np.array([buffer.address for buffer in results.buffers.values()], np.int64)
        self._exports[:, _VALIDITY_AT], self._exports[:, _VALUES_AT] = bitmaps, bitmaps + results.bitmap_bytes
        self.actions.views = Words.to(results.action_views)

    def pressure(self) -> int:
        return int(self.space.guard.function(self.space.guard.job, Words(0), 0, 0))


class _Run:
    """One batch on its way through the workers."""

    def __init__(self, workers: list[_Worker], results: Results) -> None:
        self._workers, self._results = workers, results
        self._rows = workers[0].space.capacity
        self._chunks = -(-results.count // self._rows)
        self._sequence: WordArray | None = None  # set once the rows have been screened
        self._ids = threading.Lock()
        self._first_pressure = workers[0].pressure()
        self._has_filled = False

    def screen(self) -> None:
        """Finds every row that will be refused, before any is decided."""
        self._sequence = sequence = np.empty(self._results.count, np.int64)

        def work(turns: Turns, worker: _Worker, chunk: int) -> None:
            rows, count = self._validate(worker, chunk)
            with turns.turn(0, chunk):
                worker.guard(count)
                worker.admit(count)
            self._results.status[rows], sequence[rows] = (
                worker.space.status[:count],
                worker.space.sequence[:count],
            )

        Turns().run(self._workers, self._chunks, work)

    def decide(self) -> None:
        if self._chunks > 1:
            Turns().run(self._workers, self._chunks, self._decide_chunk)
            return
        if self._sequence is None:
            self.screen()
        self._workers[0].finish_alone(self._results.count)
        self._collect(self._workers[0], slice(None), self._results.count)

    def _validate(self, worker: _Worker, chunk: int) -> tuple[slice, int]:
        start = worker.first_row[0] = chunk * self._rows
        count = min(self._rows, self._results.count - start)
        rows = slice(start, start + count)
        worker.space.status[:count] = self._results.status[rows]
        with self._ids:
            worker.space.state.texts.clock += 1
        worker.validate(count)
        return rows, count

    def _decide_chunk(self, turns: Turns, worker: _Worker, chunk: int) -> None:
        rows, count = self._validate(worker, chunk)
        with turns.turn(0, chunk), self._ids:
            # The rows were screened under the pressure at the start, if there was any.
            self._has_filled |= worker.pressure() > self._first_pressure
            if self._has_filled:
                worker.space.status[:count] = LIMIT_CROSSED
            elif self._sequence is None:
                worker.admit(count)
            else:
                worker.space.sequence[:count] = self._sequence[rows]
        for index, stage in enumerate(worker.decision, 1):
            with turns.turn(index, chunk) if stage.changes_state else nullcontext():
                stage(count)
        with turns.turn(len(worker.decision) + 1, chunk), self._ids:
            worker.commit(count)
        worker.export(count)
        self._collect(worker, rows, count)

    def _collect(self, worker: _Worker, rows: slice, count: int) -> None:
        results, space = self._results, worker.space
        for kept, found in zip(
            [results.status, *results.verdicts], [space.status, *space.verdicts], strict=True
        ):
            # These start as zeros and mostly stay so, and memory that is never written is never supplied.
            if found[:count].any():
                kept[rows] = found[:count]


class BatchRunner:
    def __init__(self, state: State) -> None:
        self._state, self._format = state, ResultFormat(state)
        self._workers: list[_Worker] = []
        words = sum(node.type.width for node in state.policy.plan.nodes)
        self._chunk_rows = min(max(_WORKSPACE_WORDS // words // 64 * 64, _CHUNK_ROWS_MIN), _CHUNK_ROWS_MAX)

    def run(self, batch: Batch, threads: int, *, all_or_none: bool) -> Results:
        """A bad row fails alone, with its refusal as its status. With `all_or_none` it raises instead."""
        state, count = self._state, batch.frame.height
        results = Results(self._format, batch.frame)
        results.status[[problem.index for problem in batch.problems]] = UNREADABLE
        if not count:
            return results
        workers = self._hire(count, threads)
        sources = [ColumnSource(batch.frame, spec) for spec in state.specs]
        for worker in workers:
            worker.bind(sources, results)
        # Each worker has a chunk in hand, but text features are read back only after both passes.
        chunks = count // workers[0].space.capacity + 1
        state.texts.grace = 2 * chunks if workers[0].space.text_features else len(workers)
        run = _Run(workers, results)
        if count >= _HUGE_PAGES_FROM_ROWS:
            state.use_huge_pages(True)
        try:
            if all_or_none or workers[0].pressure() != FRESH:
                run.screen()
            if all_or_none and (is_bad := results.status > REPEAT).any():
                if np.isin(results.status[is_bad], MEMORY_REFUSALS).all():
                    # The earliest time, so that the same rows are not late when they come again.
                    workers[0].space.let_time_pass(int(state.instants(batch.frame).min()), count)
                raise_first(state, batch, results.status, is_bad)
            run.decide()
        finally:
            state.texts.grace = 0
            if count >= _HUGE_PAGES_FROM_ROWS:
                state.use_huge_pages(False)
            if state.ids.tail > state.clock.events:
                withdraw_ids(state.events.heap, state.ids, state.clock.events)
        return results

    def _hire(self, count: int, threads: int) -> list[_Worker]:
        rows = self._chunk_rows if count > _CHUNK_ROWS_MIN else _CHUNK_ROWS_MIN
        if self._workers and self._workers[0].space.capacity < rows:
            self._workers.clear()
        rows = self._workers[0].space.capacity if self._workers else rows
        wanted = min(threads, -(-count // rows))
        self._workers += [_Worker(self._format, rows) for _ in range(wanted - len(self._workers))]
        return self._workers[:wanted]
