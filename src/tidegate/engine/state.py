"""Everything that an engine remembers, and the tables that all its workspaces share."""

import secrets

import numpy as np
import polars as pl

from tidegate.engine.columns import FIELD_KINDS, read_words
from tidegate.engine.facts import case_table, zone_table
from tidegate.engine.lookups import LoadedLookup, checked_words
from tidegate.engine.memory import Arena, Tables, WordArray, default_limit_bytes
from tidegate.engine.stores import SmoothingState, StoreState, group_windows
from tidegate.inputs.columns import ColumnSpec
from tidegate.kernel.expressions.operations import Op
from tidegate.kernel.expressions.rules import FIRST_RULE_BIT
from tidegate.kernel.language.pointers import WORD_BYTES
from tidegate.kernel.stages.commit import RING_STRIDE, Recent
from tidegate.kernel.stages.ids import IdRecord, Ids
from tidegate.kernel.stages.sequencing import BLOCK_EVENTS, Clock
from tidegate.kernel.storage.log import Log
from tidegate.kernel.storage.table import KEY_WORDS
from tidegate.kernel.values.calendar import EARLIEST
from tidegate.kernel.values.column import Column
from tidegate.kernel.values.fields import Field
from tidegate.kernel.values.text import Spelling, Texts
from tidegate.kernel.values.wide import MISSING
from tidegate.policy.graph import Node
from tidegate.policy.lookups import inline_list
from tidegate.policy.policy import Plan, Policy
from tidegate.policy.types import NUMBER, TEXT

_CEILING = 1.25  # times the limit: the room that known keys have to grow in
_SPARE_BYTES = 4 * 2**30  # for what one chunk may add before the limit is next looked at
_ADDRESS_SPACE_BYTES = 2**44  # an eighth of what a process has


class State:
    def __init__(self, policy: Policy, *, is_backtest: bool = False) -> None:
        plan, event = policy.plan, policy.event
        self.policy, self.is_backtest = policy, is_backtest
        self.limit_bytes = policy.memory_limit_bytes or default_limit_bytes()
        self.ceiling_bytes = int(self.limit_bytes * _CEILING)
        self.specs = list((policy.history_fields if is_backtest else policy.fields).values())
        self.verdict_words = -(-(FIRST_RULE_BIT + 2 * len(policy.rules)) // 64)
        self.lasting_words = self.verdict_words + sum(map(len, plan.scores.values()))
        self.spelled = _spelled(plan)
        self.arenas: list[Arena] = []
        groups = group_windows(plan.nodes)
        # Free lists can hold as much again as is in use.
        self._arena_bytes = min(2 * self.ceiling_bytes, _ADDRESS_SPACE_BYTES // (len(groups) + 1))
        # Seeds guard against crafted keys. No result depends on them.
        seed = secrets.randbits(63)

        self._tables = Tables()
        self.zone = zone_table(self._tables, event.zone, event.repeated_hour)
        self.cases = case_table(self._tables) if any(node.op == Op.LOWER for node in plan.nodes) else None

        arena = self._arena()
        spellings = arena.table(Spelling.words, seed)
        keys = {"key_low": secrets.randbits(63), "key_high": secrets.randbits(63)}
        # What is spelled while the clock stands at the end of time is kept for good.
        self.texts = arena.root(Texts, heap=arena.heap, table=spellings, **keys, clock=MISSING)
        self.lookups = {
            source: LoadedLookup(source, self._tables, self.field, seed) for source in plan.lookups
        }
        self.constants = self._constants([node for node in plan.nodes if node.op == "constant"])
        self.texts.clock = 0

        self.events = self._arena()
        self.ids = self.events.root(Ids, Log.words, width=IdRecord.words + self.lasting_words, seed=seed)
        self.clock = Clock.to(self._tables.array(Clock.words + BLOCK_EVENTS))
        self.clock.watermark = EARLIEST
        feature_words = sum(node.type.width for node in plan.features.values())
        self.recent = Recent.to(
            self._tables.array(Recent.words + (feature_words * RING_STRIDE if event.id else 0))
        )
        self.kind_arena = self._arena() if event.kind and event.id else None
        self.kinds = self.kind_arena and self.kind_arena.table(KEY_WORDS, seed)

        can_be_labelled = bool(event.id or (is_backtest and event.label))
        self.windows = [
            SmoothingState(nodes, self._arena(), seed)
            if nodes[0].detail.function == "ewma"
            else StoreState(nodes, self._arena(), seed, can_be_labelled)
            for nodes in groups
        ]

    @property
    def used_bytes(self) -> int:
        return sum(arena.used_bytes for arena in self.arenas)

    def use_huge_pages(self, wanted: bool) -> None:
        """They make bulk work faster, but taking one can stall a single decision for milliseconds."""
        for arena in self.arenas:
            arena.use_huge_pages(wanted)

    def field(self, tables: Tables, spec: ColumnSpec, column: Column, keeps_spelling: bool) -> Field:
        kind = FIELD_KINDS[spec.kind]
        return tables.record(
            Field,
            kind=kind,
            scale=spec.scale,
            column=column,
            keeps_spelling=keeps_spelling,
            texts=self.texts,
            zone=self.zone,
        )

    def instants(self, frame: pl.DataFrame) -> WordArray:
        """The rows' times as the kernel will read them; MISSING where it will refuse one."""
        return read_words(frame, self.policy.fields[self.policy.event.time], self.field, keep=False)[0][:, 0]

    def _arena(self) -> Arena:
        self.arenas.append(Arena(self._arena_bytes, _SPARE_BYTES))
        return self.arenas[-1]

    def _constants(self, nodes: list[Node]) -> dict[Node, WordArray]:
        texts = [node for node in nodes if isinstance(node.detail, str)]
        words: dict[Node, WordArray] = {}
        if texts:
            listed = inline_list("The policy", (node.detail for node in texts))
            words.update(
                zip(texts, checked_words(listed.batches[0], listed.key, self.field, keep=True), strict=True)
            )
        for node in set(nodes) - words.keys():
            if node.detail is None:
                words[node] = np.full(node.type.width, MISSING)
            elif node.type == NUMBER:
                words[node] = np.array([node.detail], np.float64).view(np.int64)
            else:
                words[node] = np.frombuffer(
                    node.detail.to_bytes(node.type.width * WORD_BYTES, "little", signed=True), np.int64
                )
        return words


def _spelled(plan: Plan) -> set[Node]:
    """The texts whose bytes something reads back. For the rest, telling equal from unequal is enough."""
    spelled = {node for node in plan.features.values() if node.type == TEXT}
    for node in reversed(plan.nodes):
        if node.op in (Op.LOWER, Op.STARTS_WITH):
            spelled.update(node.inputs)
        elif node in spelled:
            spelled.update([node.detail.value] if node.op == "window" else node.inputs)
    return spelled
