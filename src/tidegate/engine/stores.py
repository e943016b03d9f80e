"""Groups a plan's windows into stores, and lays out each store's entries and state."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from itertools import groupby
from typing import Any

from tidegate.engine.memory import Arena, Tables
from tidegate.kernel.language.machine import LANES
from tidegate.kernel.language.pointers import Floats
from tidegate.kernel.storage.log import Log
from tidegate.kernel.values.column import Column
from tidegate.kernel.values.text import Texts
from tidegate.kernel.windows import layout
from tidegate.kernel.windows.extremes import Pivot
from tidegate.kernel.windows.layout import Cursor, Fold, Outcomes, Reading, Rows, Slot, Span, Store
from tidegate.kernel.windows.ranks import RANKS_WORDS
from tidegate.kernel.windows.readings import Survivor
from tidegate.kernel.windows.smoothing import Smoothed, Smoothing
from tidegate.kernel.windows.steady import time_lanes
from tidegate.kernel.windows.tallies import TALLY_RECORD_WORDS, Tally
from tidegate.kernel.windows.totals import SPREAD_WORDS, ExactTotal, FloatTotal, Moments
from tidegate.policy.graph import Node, Window
from tidegate.policy.types import NUMBER, TEXT

ColumnOf = Callable[[Node], Column]

# Each function's reading and fold. Totals of exact values use EXACT_TOTAL instead.
_PARTS = {
    "sum": (layout.SUM, layout.FLOAT_TOTAL),
    "mean": (layout.MEAN, layout.FLOAT_TOTAL),
    "std": (layout.STD, layout.SPREAD),
    "distinct": (layout.DISTINCT, layout.TALLY),
    "is_new": (layout.IS_NEW, layout.TALLY),
    "quantile": (layout.QUANTILE, layout.RANKS),
    "lowest": (layout.EXTREME, layout.LOWEST),
    "highest": (layout.EXTREME, layout.HIGHEST),
    "first": (layout.FIRST, layout.PICK),
    "last": (layout.LAST, layout.PICK),
    "lag": (layout.LAG, layout.PICK),
}
_CELL_WORDS = {
    layout.EXACT_TOTAL: ExactTotal.words,
    layout.FLOAT_TOTAL: FloatTotal.words,
    layout.SPREAD: SPREAD_WORDS,
    layout.TALLY: Tally.words,
    layout.RANKS: RANKS_WORDS,
    layout.LOWEST: Pivot.words,
    layout.HIGHEST: Pivot.words,
    layout.PICK: 0,
}
_BASE_WORDS = max(ExactTotal.words, FloatTotal.words, Moments.words, Survivor.words)


def _reach(window: Window) -> int:
    return layout.DURATION if window.duration else layout.LAST_EVENTS if window.events else layout.ALL_HISTORY


def group_windows(nodes: Iterable[Node]) -> list[list[Node]]:
    """Windows that can share their keys and entries."""
    groups: dict[object, list[Node]] = defaultdict(list)
    for node in nodes:
        if node.op == "window":
            window = node.detail
            # All history is folded away at its own delay, so it cannot share entries with another.
            delay = window.delay if _reach(window) == layout.ALL_HISTORY else None
            shared = (node.level, window.by, window.at, window.where, _reach(window), delay)
            groups[node if window.function == "ewma" else shared].append(node)
    return list(groups.values())


class KeyedState:
    """The memory of one group of windows."""

    def __init__(self, nodes: list[Node], arena: Arena, key_words: int, seed: int) -> None:
        self.nodes, self.arena = nodes, arena
        self.first: Window = nodes[0].detail
        self.level = nodes[0].level
        self.keys = arena.table(key_words, seed)

    def keying(self, column: ColumnOf) -> dict[str, Any]:
        where = self.first.where and column(self.first.where).data
        return {"heap": self.arena.heap, "keys": self.keys, "by": column(self.first.by), "where": where}


class SmoothingState(KeyedState):
    def __init__(self, nodes: list[Node], arena: Arena, seed: int) -> None:
        super().__init__(nodes, arena, Smoothed.words, seed)

    def job(self, tables: Tables, column: ColumnOf, rows: Rows) -> Smoothing:
        window = self.first
        assert window.value is not None
        return tables.record(
            Smoothing,
            **self.keying(column),
            rows=rows,
            at=column(window.at),
            source=Floats(column(window.value).data),
            out=column(self.nodes[0]).data,
            is_current=window.is_current,
            weight=window.parameter,
            halflife=window.halflife,
        )


class StoreState(KeyedState):
    def __init__(self, nodes: list[Node], arena: Arena, seed: int, can_be_labelled: bool) -> None:
        super().__init__(nodes, arena, layout.KEY_RECORD_WORDS, seed)
        self.tallies = arena.table(TALLY_RECORD_WORDS, seed)
        self.is_tagged = any(node.detail.value_if_labelled for node in nodes)
        self.ledger = arena.root(Log) if self.is_tagged and can_be_labelled else None
        self.outcomes = arena.root(Outcomes)

    def job(
        self, tables: Tables, column: ColumnOf, rows: Rows, texts: Texts, spelled: Collection[Node]
    ) -> Store:
        shape = _Shape(self, tables, column, spelled)
        by_span: dict[tuple[bool, int, int, int], list[Node]] = defaultdict(list)
        windows: list[Window] = [node.detail for node in self.nodes]
        for node, window in zip(self.nodes, windows, strict=True):
            by_span[window.is_current, window.delay, window.duration, window.events].append(node)
        laid_out = [shape.span(by_span[key]) for key in sorted(by_span)]
        spans = [span for span, _ in laid_out]
        for shared, run in groupby(laid_out, lambda each: each[1]):
            if shared and shape.entry_words <= LANES:
                simple = [span for span, _ in run]
                simple[0]["sharing_stop"] = len(simple)
                for span in simple:
                    span["is_simple"] = True
        owns_cells = any(window.function in ("distinct", "is_new", "quantile") for window in windows)
        return tables.record(
            Store,
            **self.keying(column),
            tallies=self.tallies,
            ledger=self.ledger,
            outcomes=self.outcomes,
            texts=texts,
            rows=rows,
            at=None if self.first.at is self.first.by else column(self.first.at),
            reach=_reach(self.first),
            keep_duration=max(window.duration + window.delay for window in windows),
            keep_events=max(window.events for window in windows),
            entry_words=shape.entry_words,
            time_lanes=time_lanes(shape.entry_words),
            state_words=shape.state_words,
            is_tagged=self.is_tagged,
            needs_release=owns_cells or any(slot["holds_text"] for slot in shape.slots.values()),
            slot_count=len(shape.slots),
            slots=tables.records(Slot, list(shape.slots.values())),
            earlier_count=sum(not is_current for is_current, *_ in by_span),
            span_count=len(spans),
            spans=tables.records(Span, spans),
        )


class _Shape:
    """Hands out the words of an entry and of a key's state."""

    def __init__(
        self, store: StoreState, tables: Tables, column: ColumnOf, spelled: Collection[Node]
    ) -> None:
        self._tables, self._column, self._spelled = tables, column, spelled
        self.entry_words = 1 + store.is_tagged
        is_all_history = _reach(store.first) == layout.ALL_HISTORY
        self.state_words = (layout.HistoryState if is_all_history else layout.KeyState).words
        self.slots: dict[tuple[Node, Node | None], dict[str, Any]] = {}

    def _in_entry(self, words: int) -> int:
        self.entry_words += words
        return self.entry_words - words

    def _in_state(self, words: int) -> int:
        self.state_words += words
        return self.state_words - words

    def _slot(self, value: Node, labelled: Node | None) -> dict[str, Any]:
        """The fields of a Fold that say where its value is."""
        is_constant = labelled and value.op == labelled.op == "constant"
        if labelled and is_constant and value.type.is_exact and (value.detail, labelled.detail) == (0, 1):
            return {"offset": layout.TAG_AT, "width": 1, "mask": 1}
        if (value, labelled) not in self.slots:
            width = max(value.type.width, labelled.type.width if labelled else 1)
            self.slots[value, labelled] = {
                "source": self._column(value),
                "if_labelled": labelled and self._column(labelled),
                "offset": self._in_entry(width * (2 if labelled else 1)),
                "width": width,
                "holds_text": value.type == TEXT and value in self._spelled,
            }
        slot = self.slots[value, labelled]
        return {
            "offset": slot["offset"],
            "width": slot["width"],
            "mask": -1,
            "holds_text": slot["holds_text"],
        }

    def _fold(self, kind: int, window: Window) -> dict[str, Any]:
        assert window.value is not None
        return self._slot(window.value, window.value_if_labelled) | {
            "kind": kind,
            "is_float": window.value.type == NUMBER,
            "cell": self._in_state(_CELL_WORDS[kind]),
            "base": self._in_state(_BASE_WORDS) if _reach(window) == layout.ALL_HISTORY else 0,
            "helper": self._in_entry(1) if kind in (layout.LOWEST, layout.HIGHEST) else 0,
        }

    def span(self, nodes: list[Node]) -> tuple[dict[str, Any], object]:
        """Its fields and, if the short cut applies, what spans have in common that end together."""
        cursor = self._in_state(Cursor.words)
        folds: dict[object, dict[str, Any]] = {}
        readings: list[tuple[object, dict[str, Any]]] = []
        for node in nodes:
            window: Window = node.detail
            if window.value is None:
                readings.append((None, {"kind": layout.COUNT, "out": self._column(node)}))
                continue
            kind, fold = _PARTS[window.function]
            if fold == layout.FLOAT_TOTAL and window.value.type.is_exact:
                fold = layout.EXACT_TOTAL
            # Each quantile keeps its own place in the sorted values.
            key = (
                fold,
                window.value,
                window.value_if_labelled,
                window.parameter if fold == layout.RANKS else 0,
            )
            folds[key] = folds.get(key) or self._fold(fold, window)
            steps = int(window.parameter) if kind == layout.LAG else 0
            subject, out = self._column(window.value), self._column(node)
            readings.append(
                (
                    key,
                    {
                        "kind": kind,
                        "out": out,
                        "subject": subject,
                        "steps": steps,
                        "factor": window.parameter,
                    },
                )
            )
        # The short cut always keeps a total, so a span that only counts gets one that nothing reads.
        listed = list(folds.values()) or [{"mask": 1, "cell": self._in_state(ExactTotal.words)}]
        first_fold = self._tables.records(Fold, listed)
        parts = [(fold["kind"], fold["width"]) for fold in folds.values()]
        places = {key: first_fold + index for index, key in enumerate(folds)}
        is_simple = window.duration and parts in ([], [(layout.EXACT_TOTAL, 1)])
        ending = (window.is_current, window.delay, listed[0].get("offset"), listed[0]["mask"])
        span = {
            "duration": window.duration,
            "events": window.events,
            "delay": window.delay,
            "cursor": cursor,
            "fold_count": len(folds),
            "folds": first_fold,
            "reading_count": len(readings),
            "readings": self._tables.records(
                Reading, [fields | {"fold": places.get(key)} for key, fields in readings]
            ),
        }
        return span, ending if is_simple else None
