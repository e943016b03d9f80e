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
from tidegate.policy.graph import Node
from tidegate.policy.types import TEXT

_WHOLE_FLOAT = r"^(-?[1-9][0-9]{0,18}|0)\.0$"


def spell(texts: Texts, values: WordArray) -> tuple[WordArray, bytes]:
    """Where each of some texts starts and ends, and all their bytes."""
    offsets = np.zeros(len(values) // 2 + 1, np.int64)
    spell_texts(texts, Words.to(values), len(offsets) - 1, Words.to(offsets), Bytes(0))
    spelled = np.empty(offsets[-1] + 1, np.uint8)
    spell_texts(texts, Words.to(values), len(offsets) - 1, Words.to(offsets), Bytes.to(spelled))
    return offsets, spelled.tobytes()


def exported_nodes(state: State) -> list[Node]:
    """Declared text is not among them: the kernel may hold only its fingerprint."""
    plan = state.policy.plan
    fields = [plan.fields[spec.name] for spec in state.specs if spec.kind != "text"]
    scores = [score for each in plan.scores.values() for score in each]
    return list(dict.fromkeys([*fields, *plan.features.values(), *scores]))


def exported_width(node: Node) -> int:
    return {"boolean": 0, "decimal": 2}.get(node.type.kind, node.type.width)


class Results:
    def __init__(self, state: State, source: pl.DataFrame) -> None:
        self._state, self._source, self.count = state, source, source.height
        bitmap_words = -(-self.count // 64)
        self.status = np.zeros(self.count, np.int64)
        self.verdicts = np.empty((state.verdict_words, self.count), np.int64)
        self.action_names = pa.array(state.policy.actions, pa.string_view())
        self.action_views = np.empty(2 * self.count, np.int64)
        self.buffers = {
            node: (
                np.empty(bitmap_words, np.int64),
                np.empty(self.count * exported_width(node) or bitmap_words, np.int64),
            )
            for node in exported_nodes(state)
        }

    def frame(self) -> pl.DataFrame:
        """A row for each of the source's; those that were refused hold nothing of meaning."""
        policy = self._state.policy
        columns = {spec.name: self._declared(spec) for spec in self._state.specs if self._is_shown(spec)}
        columns |= {name: self._series(node) for name, node in policy.plan.features.items()}
        for name, scores in policy.plan.scores.items():
            classes = [self._series(score).alias(str(index)) for index, score in enumerate(scores)]
            columns[name] = pl.select(pl.concat_list(classes)).to_series() if len(classes) > 1 else classes[0]
        views = [None, pa.py_buffer(self.action_views), *self.action_names.buffers()[2:]]
        columns["action"] = pl.Series(pa.Array.from_buffers(pa.string_view(), self.count, views))
        columns["rules"] = self._rule_names(0)
        columns["flags"] = self._names(list(FLAGS), [bit.bit_length() - 1 for bit in FLAGS.values()])
        return pl.DataFrame(columns)

    @cached_property
    def unsure_rules(self) -> pl.Series:
        return self._rule_names(1)

    def _rule_names(self, shift: int) -> pl.Series:
        """With a shift of 0 the rules that fired, and with 1 those whose condition was missing."""
        names = [rule.name for rule in self._state.policy.rules]
        return self._names(names, [FIRST_RULE_BIT + 2 * index + shift for index in range(len(names))])

    def _names(self, names: Sequence[str], bits: Sequence[int]) -> pl.Series:
        """For each row, the names whose bits its verdict has."""
        mask = np.frombuffer(
            sum(1 << bit for bit in bits).to_bytes(WORD_BYTES * len(self.verdicts), "little"), np.int64
        )
        offsets, picks = np.zeros(self.count + 1, np.int64), np.zeros(0, np.int64)
        if (self._bits_seen & mask).any():
            rows = np.flatnonzero((self.verdicts & mask[:, None]).any(axis=0))
            packed = np.ascontiguousarray(self.verdicts[:, rows].T).view(np.uint8)
            owners, picks = np.nonzero(np.unpackbits(packed, axis=1, bitorder="little")[:, bits])
            run_lengths = np.diff(rows[owners] + 1, prepend=0, append=self.count + 1)
            offsets = np.repeat(np.arange(len(picks) + 1), run_lengths)
        values = (
            pl.Series(names, dtype=pl.String).gather(picks).to_arrow(compat_level=pl.CompatLevel.newest())
        )
        buffers = [None, pa.py_buffer(offsets)]
        return pl.Series(
            pa.Array.from_buffers(pa.large_list(values.type), self.count, buffers, children=[values])
        )

    @cached_property
    def _bits_seen(self) -> WordArray:
        seen: WordArray = np.bitwise_or.reduce(self.verdicts, axis=1)
        return seen

    def _is_shown(self, spec: ColumnSpec) -> bool:
        return spec.name in self._source or spec.name not in self._state.policy.event.outcome_fields

    def _declared(self, spec: ColumnSpec) -> pl.Series:
        if spec.kind != "text":
            series = self._series(self._state.policy.plan.fields[spec.name])
            return series.cast(pl.Int8) if spec.name == self._state.policy.event.label else series
        if spec.name not in self._source:
            return pl.repeat(None, self.count, dtype=pl.String, eager=True)
        given = self._source[spec.name]
        # Whole numbers stay so, and the results join back to the events.
        if given.dtype.is_integer():
            return given
        if given.dtype.is_float():
            return given.cast(pl.Int64, strict=False)
        given = given.cast(pl.String)
        if given.str.ends_with(".0").any():
            given = given.str.replace(_WHOLE_FLOAT, "$1")
        return given.replace("", None) if (given == "").any() else given

    def _series(self, node: Node) -> pl.Series:
        validity, values = self.buffers[node]
        kind = node.type.kind
        buffers: list[WordArray | bytes] = [validity, values]
        if node.type == TEXT:
            buffers[1:] = spell(self._state.texts, values[: 2 * self.count])
        elif kind == "integer" and node.type.width == 2:
            low, high = values[0::2], values[1::2]
            present = np.unpackbits(validity.view(np.uint8), count=self.count, bitorder="little")
            if ((high != low >> 63) & present).any():
                kind = "decimal"
            else:
                buffers[1] = low.copy()
        arrow_type = {
            "text": pa.large_string(),
            "integer": pa.int64(),
            "number": pa.float64(),
            "decimal": pa.decimal128(38, node.type.scale),
            "boolean": pa.bool_(),
            "time": pa.timestamp("us", self._state.policy.event.timezone),
            "date": pa.int64(),
        }[kind]
        series = pl.Series(pa.Array.from_buffers(arrow_type, self.count, list(map(pa.py_buffer, buffers))))
        return series.cast(pl.Date) if kind == "date" else series
