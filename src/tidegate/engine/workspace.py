"""Columns for a chunk of rows, and the steps that fill them. Each thread of work has its own."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from tidegate.engine.memory import Tables, WordArray
from tidegate.engine.state import State
from tidegate.engine.stores import StoreState
from tidegate.inputs.columns import ColumnSpec
from tidegate.kernel.expressions.evaluate import Evaluation, evaluate, evaluate_one
from tidegate.kernel.expressions.operations import Instruction, Op
from tidegate.kernel.expressions.rules import FIRST_RULE_BIT, Judgement, RuleTest, judge
from tidegate.kernel.expressions.texts import LOWERED_WORDS
from tidegate.kernel.language.jit import Entry
from tidegate.kernel.language.pointers import WORD_BYTES, Struct, Words
from tidegate.kernel.scoring.job import ScoreJob
from tidegate.kernel.stages.admission import Admission, KeyProbe, MemoryGuard, admit, guard_memory
from tidegate.kernel.stages.commit import AnswerWord, Commit, commit
from tidegate.kernel.stages.program import Step
from tidegate.kernel.stages.relief import relieve
from tidegate.kernel.stages.sequencing import Sequencing, sequence_events
from tidegate.kernel.values.column import Column
from tidegate.kernel.values.fields import Field
from tidegate.kernel.values.status import CULPRIT_SHIFT, OVERFLOW
from tidegate.kernel.values.wide import MISSING
from tidegate.kernel.windows.advance import advance, scratch_words_for
from tidegate.kernel.windows.layout import Rows, Store
from tidegate.kernel.windows.smoothing import smooth
from tidegate.policy.graph import Node
from tidegate.policy.types import TEXT

_SKEW_WORDS = 8  # keeps long columns out of each other's cache sets


@dataclass(frozen=True)
class Task:
    function: Entry[..., Any]
    job: Struct
    changes_state: bool = False  # such tasks must see the chunks in order


class Workspace:
    def __init__(self, state: State, rows: int) -> None:
        self.state, self.capacity, self.tables = state, rows, Tables()
        plan, event = state.policy.plan, state.policy.event
        self._columns = {node: self._new_column(node) for node in plan.nodes if node.op != "model"}
        self.status, self.sequence = self._array(), self._array()
        self.verdicts = [self._array() for _ in range(state.verdict_words)]
        self._overflows = Words.to(self._array())
        self.rows = self.tables.record(
            Rows,
            status=Words.to(self.status),
            time=self.column(plan.fields[event.time]).data,
            horizon=Words.to(self._array()),
            sequence=Words.to(self.sequence),
            outcome=self.column(plan.fields[event.label]).data if state.is_backtest and event.label else None,
            outcome_due=self.column(plan.outcome_due).data,
        )
        self.stores: dict[StoreState, Store] = {}
        self.answer_words, self.answer = self._answer()
        self.text_features = [self.column(node) for node in plan.features.values() if node.type == TEXT]

        # The stages, in order. Validation is these tasks after the fields have their values.
        self.validation = self._evaluation(0)
        self.admission = [Task(admit, self._admission(plan.event_key), True)] if plan.event_key else []
        self.guard = Task(guard_memory, self._guard())
        self.decision = [self._sequencing(), *self._levels(), self._judgement()]
        self.commit = [Task(commit, self._commit(), True)] if plan.event_key else []

        answer = self.answer_words + LOWERED_WORDS * len(self.text_features)
        models = [node.detail.scratch_words for node in plan.nodes if node.op == "model"]
        states = [len(self.stores) + scratch_words_for(store) for store in self.stores.values()]
        scratch_words = max(LOWERED_WORDS if state.cases else 1024, answer, *models, *states)
        self.scratch = Words.to(self.tables.array(scratch_words))

    def column(self, node: Node) -> Column:
        return self._columns[node]

    def field(self, spec: ColumnSpec) -> Field:
        event, node = self.state.policy.event, self.state.policy.plan.fields[spec.name]
        field = self.state.field(self.tables, spec, self.column(node), node in self.state.spelled)
        field.needs_value = spec.name in (event.id, event.time)
        return field

    def steps(self, tasks: list[Task]) -> Step:
        return self.tables.records(
            Step, [{"function": task.function.address, "job": task.job} for task in tasks]
        )

    def let_time_pass(self, time: int, events: int) -> None:
        """For events that were refused for want of memory."""
        stores = np.array([store.address for store in self.stores.values()], np.int64)
        lateness = self.state.policy.event.lateness_us
        relieve(self.state.clock, lateness, Words.to(stores), len(stores), time, events)

    def _array(self, width: int = 1) -> WordArray:
        return self.tables.array(self.capacity * width + (_SKEW_WORDS if self.capacity > 1 else 0))

    def _new_column(self, node: Node) -> Column:
        width = node.type.width
        words = self._array(width)
        if node.op in ("constant", "field"):
            words.reshape(-1, width)[:] = self.state.constants.get(node, MISSING)
        return self.tables.record(Column, data=Words.to(words), width=width)

    def _answer(self) -> tuple[int, AnswerWord]:
        plan = self.state.policy.plan
        words = [{"data": Words.to(verdict), "stride": 1} for verdict in self.verdicts]
        for node in (
            *(score for scores in plan.scores.values() for score in scores),
            *plan.features.values(),
        ):
            column = self.column(node)
            words += [
                {
                    "data": column.data + half,
                    "stride": column.width,
                    "starts_text": node.type == TEXT and not half,
                }
                for half in range(column.width)
            ]
        return len(words), self.tables.records(AnswerWord, words)

    def _evaluation(self, level: int) -> list[Task]:
        state, instructions = self.state, []
        for index, node in enumerate(state.policy.plan.nodes):
            is_wanted = state.is_backtest or node is not state.policy.plan.outcome_due
            if isinstance(node.op, Op) and node.level == level and is_wanted:
                a, b, c = map(self.column, (*node.inputs, node.inputs[0], node.inputs[0])[:3])
                table = state.lookups[node.detail].lookup if node.op == Op.FIND_ROW else state.cases
                overflow = OVERFLOW | index << CULPRIT_SHIFT
                out = self.column(node)
                instructions.append(
                    {"op": node.op, "out": out, "a": a, "b": b, "c": c, "table": table, "overflow": overflow}
                )
        job = self.tables.record(
            Evaluation,
            count=len(instructions),
            instructions=self.tables.records(Instruction, instructions),
            overflows=self._overflows if level else self.rows.status,
            texts=state.texts,
            zone=state.zone,
        )
        return [Task(evaluate_one if self.capacity == 1 else evaluate, job)] if instructions else []

    def _admission(self, key: Node) -> Admission:
        state = self.state
        fields = [self.column(state.policy.plan.fields[name]) for name in state.policy.fields]
        return self.tables.record(
            Admission,
            heap=state.events.heap,
            ids=state.ids,
            rows=self.rows,
            id=self.column(key),
            field_count=len(fields),
            fields=self.tables.words(fields),
        )

    def _guard(self) -> MemoryGuard:
        state = self.state
        # A key or filter that needs history is not known until the event has been admitted.
        known = [each for each in state.windows if not each.first.by.level]
        probes = [each.keying(self.column) for each in known]
        for each, probe in zip(known, probes, strict=True):
            probe["where"] = None if each.first.where and each.first.where.level else probe["where"]
        return self.tables.record(
            MemoryGuard,
            heap_count=len(state.arenas),
            heaps=self.tables.words(arena.heap for arena in state.arenas),
            limit_words=state.limit_bytes // WORD_BYTES,
            ceiling_words=state.ceiling_bytes // WORD_BYTES,
            status=self.rows.status,
            admission=self.admission[0].job if self.admission else None,
            probe_count=len(probes),
            probes=self.tables.records(KeyProbe, probes),
        )

    def _sequencing(self) -> Task:
        state, event = self.state, self.state.policy.event
        job = self.tables.record(
            Sequencing,
            clock=state.clock,
            rows=self.rows,
            lateness=event.lateness_us,
            overflows=self._overflows,
        )
        if state.kind_arena and state.kinds and state.policy.plan.event_key:
            job.heap, job.kinds = state.kind_arena.heap, state.kinds
            job.kind = self.column(state.policy.plan.event_key.inputs[0])
        return Task(sequence_events, job, True)

    def _levels(self) -> list[Task]:
        state, tasks = self.state, []
        nodes = state.policy.plan.nodes
        for level in range(1, max(node.level for node in nodes) + 1):
            for each in state.windows:
                if each.level == level and isinstance(each, StoreState):
                    self.stores[each] = each.job(
                        self.tables, self.column, self.rows, state.texts, state.spelled
                    )
                    tasks.append(Task(advance, self.stores[each], True))
                elif each.level == level and not isinstance(each, StoreState):
                    tasks.append(Task(smooth, each.job(self.tables, self.column, self.rows), True))
            scores = (node for node in nodes if node.op == "score" and node.level == level)
            tasks += [
                self._scoring(model, list(own)) for model, own in groupby(scores, lambda node: node.inputs[0])
            ]
            tasks += self._evaluation(level)
        return tasks

    def _scoring(self, node: Node, scores: list[Node]) -> Task:
        model = node.detail
        job = self.tables.record(
            ScoreJob,
            model=Words.to(model.tables),
            inputs=self.tables.words(self.column(each).data for each in node.inputs),
            outputs=self.tables.words(self.column(each).data for each in scores),
        )
        return Task(model.row_kernel if self.capacity == 1 else model.bulk_kernel, job)

    def _judgement(self) -> Task:
        policy, tests = self.state.policy, []
        for index, (rule, condition) in enumerate(zip(policy.rules, policy.plan.conditions, strict=True)):
            word, bit = divmod(FIRST_RULE_BIT + 2 * index, 64)
            # Any final rule outranks the others, and an earlier one a later; the rest rank by severity alone.
            claim = (len(policy.rules) - index if rule.final else 0) << 8 | policy.actions.index(rule.action)
            fires_unsure = rule.on_missing == "fire"
            tests.append(
                {
                    "condition": self.column(condition).data,
                    "verdict": Words.to(self.verdicts[word]),
                    "fired": 1 << bit,
                    "unsure": (2 + fires_unsure) << bit,
                    "claim": claim,
                    "unsure_claim": claim * fires_unsure,
                }
            )
        job = self.tables.record(
            Judgement,
            count=len(tests),
            tests=self.tables.records(RuleTest, tests),
            verdict_words=len(self.verdicts),
            verdicts=self.tables.words(map(Words.to, self.verdicts)),
            claims=Words.to(self._array()),
            time=self.rows.time,
            horizon=self.rows.horizon,
            overflows=self._overflows,
            severest=len(policy.actions) - 1,
        )
        return Task(judge, job)

    def _commit(self) -> Commit:
        state = self.state
        return self.tables.record(
            Commit,
            heap=state.events.heap,
            ids=state.ids,
            rows=self.rows,
            recent=state.recent,
            texts=state.texts if self.text_features else None,
            lasting_count=state.lasting_words,
            word_count=self.answer_words,
            answer=self.answer,
        )
