"""A batch's results: the buffers that the kernel fills, and the frame made of them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa

from tidegate.engine.answers import FLAGS
from tidegate.engine.memory import WordArray
from tidegate.engine.state import State
from tidegate.inputs.columns import ColumnSpec
from tidegate.kernel.expressions.rules import FIRST_RULE_BIT
from tidegate.kernel.language.pointers import WORD_BYTES, Bytes, Words
from tidegate.kernel.stages.export import spell_texts
from tidegate.kernel.values.text import Texts
from tidegate.kernel.values.wide import MISSING
from tidegate.policy.graph import Node

_WHOLE_FLOAT = r"^(-?[1-9][0-9]{0,18}|0)\.0$"
_VIEW_WORDS = 2  # of an Arrow string view


def _spell(texts: Texts, values: WordArray) -> tuple[WordArray, bytes]:
    """Where each of some texts starts and ends, and all their bytes."""
    offsets = np.zeros(len(values) // 2 + 1, np.int64)
    spell_texts(texts, Words.to(values), len(offsets) - 1, Words.to(offsets), Bytes(0))
    spelled = np.empty(offsets[-1], np.uint8)
    spell_texts(texts, Words.to(values), len(offsets) - 1, Words.to(offsets), Bytes.to(spelled))
    return offsets, spelled.tobytes()


class Names:
    """A few names, from which long Arrow arrays are made without copying their text."""

    def __init__(self, names: Sequence[str]) -> None:
        _, views, *self._texts = pa.array([*names, ""], pa.string_view()).buffers()
        self.views = np.frombuffer(views, np.int64).reshape(-1, _VIEW_WORDS)

    def array(self, views: WordArray) -> pa.Array:
        return pa.Array.from_buffers(pa.string_view(), len(views), [None, pa.py_buffer(views), *self._texts])


class NamedBits(Names):
    def __init__(self, bits: dict[str, int], verdict_words: int) -> None:
        super().__init__(list(bits))
        self._bits = list(bits.values())
        mask = sum(1 << bit for bit in self._bits).to_bytes(WORD_BYTES * verdict_words, "little")
        self._mask = np.frombuffer(mask, np.int64)

    def lists(self, verdicts: WordArray, seen: WordArray) -> pa.Array:
        """For each verdict, the names whose bits it has. `seen` has the bits of them all."""
        count = verdicts.shape[1]
        offsets, views = np.zeros(count + 1, np.int64), self.views[:0]
        if (seen & self._mask).any():
            rows = np.flatnonzero((verdicts & self._mask[:, None]).any(axis=0))
            packed = np.ascontiguousarray(verdicts[:, rows].T).view(np.uint8)
            owners, picks = np.nonzero(np.unpackbits(packed, axis=1, bitorder="little")[:, self._bits])
            run_lengths = np.diff(np.concatenate([[0], rows[owners] + 1, [count + 1]]))
            offsets, views = np.repeat(np.arange(len(picks) + 1), run_lengths), self.views[picks]
        buffers, names = [None, pa.py_buffer(offsets)], self.array(views)
        return pa.Array.from_buffers(pa.large_list(names.type), count, buffers, children=[names])


class ResultFormat:
    """What the results of every batch have in common."""

    def __init__(self, state: State) -> None:
        policy, plan, words = state.policy, state.policy.plan, state.verdict_words
        self.state = state
        # Declared text is not among the nodes: the kernel may hold only its fingerprint.
        fields = [plan.fields[spec.name] for spec in state.specs if spec.kind != "text"]
        nodes = [
            *fields,
            *plan.features.values(),
            *(score for each in plan.scores.values() for score in each),
        ]
        self.widths = {
            node: {"boolean": 0, "decimal": 2}.get(node.type.kind, node.type.width) for node in nodes
        }
        self.types = {node: _arrow_type(node, policy.event.timezone) for node in nodes}
        self.actions = Names(policy.actions)
        self.flags = NamedBits({name: bit.bit_length() - 1 for name, bit in FLAGS.items()}, words)
        self.fired, self.unsure = (
            NamedBits({rule.name: first + 2 * index for index, rule in enumerate(policy.rules)}, words)
            for first in (FIRST_RULE_BIT, FIRST_RULE_BIT + 1)
        )


def _arrow_type(node: Node, timezone: str) -> pa.DataType:
    return {
        "text": pa.large_string(),
        "number": pa.float64(),
        "decimal": pa.decimal128(38, node.type.scale),
        "boolean": pa.bool_(),
        "time": pa.timestamp("us", timezone),
    }.get(node.type.kind, pa.int64())


class Results:
    def __init__(self, format: ResultFormat, source: pl.DataFrame) -> None:
        self._format, self._source, self.count = format, source, source.height
        self.status = np.zeros(self.count, np.int64)
        self.verdicts = np.zeros((format.state.verdict_words, self.count), np.int64)
        # Arrow's pool keeps freed memory for a moment, which spares the next batch its page faults.
        views = pa.allocate_buffer(self.count * _VIEW_WORDS * WORD_BYTES)
        self.action_views = np.frombuffer(views, np.int64).reshape(-1, _VIEW_WORDS)
        # Each buffer is a bitmap of the values that are present, then the values, aligned as Arrow likes.
        self.bitmap_bytes = bitmap_bytes = -(-self.count // 512) * 64
        self.buffers = {
            node: pa.allocate_buffer(bitmap_bytes + (self.count * width * WORD_BYTES or bitmap_bytes))
            for node, width in format.widths.items()
        }

    def frame(self) -> pl.DataFrame:
        """A row for each of the source's; those that were refused hold nothing of meaning."""
        format, state = self._format, self._format.state
        plan, event = state.policy.plan, state.policy.event
        shown = [spec for spec in state.specs if spec.name in event.fields or spec.name in self._source]
        nodes = {spec.name: plan.fields[spec.name] for spec in shown if spec.kind != "text"} | plan.features
        arrays = {name: self._array(node) for name, node in nodes.items()}
        if event.label in arrays:
            arrays[event.label] = arrays[event.label].cast(pa.int8())
        for name, scores in plan.scores.items():
            arrays[name] = self._array(scores[0]) if len(scores) == 1 else self._probabilities(scores)
        arrays["action"] = format.actions.array(self.action_views)
        arrays["rules"] = format.fired.lists(self.verdicts, self._bits_seen)
        arrays["flags"] = format.flags.lists(self.verdicts, self._bits_seen)
        frame = pl.DataFrame(pa.RecordBatch.from_arrays(list(arrays.values()), list(arrays)))
        for index, spec in enumerate(shown):
            if spec.kind == "text":
                frame.insert_column(index, self._declared_text(spec))
        return frame

    @cached_property
    def unsure_rules(self) -> pl.Series:
        return pl.Series(self._format.unsure.lists(self.verdicts, self._bits_seen))

    @cached_property
    def _bits_seen(self) -> WordArray:
        seen: WordArray = np.bitwise_or.reduce(self.verdicts, axis=1)
        return seen

    def _declared_text(self, spec: ColumnSpec) -> pl.Series:
        if spec.name not in self._source:
            return pl.Series(spec.name, dtype=pl.String).clear(self.count)
        given = self._source.get_column(spec.name)
        # Whole numbers stay so, and the results join back to the events.
        if given.dtype.is_integer():
            return given
        if given.dtype.is_float():
            return given.cast(pl.Int64, strict=False)
        given, text = given.cast(pl.String), pl.first()
        if given.to_frame().select((text.str.ends_with(".0") | (text == "")).any()).item():
            return given.str.replace(_WHOLE_FLOAT, "$1").replace("", None)
        return given

    def _probabilities(self, scores: Sequence[Node]) -> pa.Array:
        table = np.column_stack([self._words(score).view(np.float64) for score in scores])
        offsets = np.arange(0, table.size + 1, len(scores))
        return pa.LargeListArray.from_arrays(offsets, pa.array(table.ravel(), from_pandas=True))

    def _words(self, node: Node) -> WordArray:
        return np.frombuffer(self.buffers[node], np.int64, self.count * node.type.width, self.bitmap_bytes)

    def _array(self, node: Node) -> pa.Array:
        kind, arrow_type, buffer = node.type.kind, self._format.types[node], self.buffers[node]
        values = [buffer.slice(self.bitmap_bytes)]
        if kind == "text":
            values = list(map(pa.py_buffer, _spell(self._format.state.texts, self._words(node))))
        elif kind == "integer" and node.type.width == 2:
            low, high = self._words(node).reshape(-1, 2).T
            if ((high != low >> 63) & (high != MISSING)).any():
                arrow_type = pa.decimal128(38, 0)
            else:
                values = [pa.py_buffer(low.copy())]
        array = pa.Array.from_buffers(arrow_type, self.count, [buffer, *values])
        return array.cast(pa.int32()).view(pa.date32()) if kind == "date" else array
