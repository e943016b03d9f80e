"""The answer to one event. It is kept as the kernel wrote it, and turned into objects only when asked."""

import struct
from collections.abc import Callable
from datetime import MAXYEAR, MINYEAR, date, datetime, timedelta, tzinfo
from decimal import Decimal
from typing import Any

import msgspec

from tidegate.kernel.expressions.rules import FEATURES_FORGOTTEN, FIRST_RULE_BIT, LATE, OVERFLOWED
from tidegate.kernel.language.pointers import WORD_BYTES
from tidegate.kernel.stages.single import TEXT_END
from tidegate.kernel.values.wide import MISSING
from tidegate.policy.algebra import EPOCH
from tidegate.policy.policy import Policy
from tidegate.policy.types import NUMBER, TEXT, ValueType

FLAGS = {"late": LATE, "overflow": OVERFLOWED, "features_forgotten": FEATURES_FORGOTTEN}


def _moment(instant: int, zone: tzinfo) -> datetime:
    moment = EPOCH + timedelta(microseconds=instant)
    # The first and last hours of the calendar have no local time in some zones.
    return moment.astimezone(zone) if MINYEAR < moment.year < MAXYEAR else moment


def _converter(kind: ValueType, policy: Policy) -> Callable[[Any], Any] | None:
    converters: dict[str, Callable[[Any], Any]] = {
        "boolean": bool,
        "decimal": lambda units: Decimal(f"{units}e-{kind.scale}"),
        "time": lambda instant: _moment(instant, policy.event.zone),
        "date": lambda days: date.fromordinal(min(max(EPOCH.toordinal() + days, 1), date.max.toordinal())),
    }
    return converters.get(kind.kind)


class AnswerFormat:
    """Where each part of an answer lies in its bytes."""

    def __init__(self, policy: Policy, verdict_words: int) -> None:
        plan = policy.plan
        self._rule_names = [rule.name for rule in policy.rules]
        self._fired_bits = int("01" * len(policy.rules) or "0", 2)
        self._verdict_bytes = verdict_words * WORD_BYTES
        self._classes = {name: len(scores) for name, scores in plan.scores.items()}
        self._scores = struct.Struct(f"<{sum(self._classes.values())}d")
        self._features_at = self._verdict_bytes + self._scores.size
        types = {name: node.type for name, node in plan.features.items()}
        codes = ("d" if kind == NUMBER else "q" if kind.width == 1 else "16s" for kind in types.values())
        self._features = struct.Struct("<" + "".join(codes))
        self._text_names = [name for name, kind in types.items() if kind == TEXT]
        self._converters = {name: _converter(node.type, policy) for name, node in plan.features.items()}

    def rules(self, record: bytes, shift: int) -> list[str]:
        bits = (
            int.from_bytes(record[: self._verdict_bytes], "little") >> FIRST_RULE_BIT + shift
            & self._fired_bits
        )
        names = []
        while bits:
            names.append(self._rule_names[(bits & -bits).bit_length() >> 1])
            bits &= bits - 1
        return names

    def scores(self, record: bytes) -> dict[str, Any]:
        values = iter(
            [
                score if score == score else None
                for score in self._scores.unpack_from(record, self._verdict_bytes)
            ]
        )
        return {
            name: next(values) if count == 1 else [next(values) for _ in range(count)]
            for name, count in self._classes.items()
        }

    def features(self, record: bytes) -> dict[str, Any]:
        features: dict[str, Any] = {}
        values = self._features.unpack_from(record, self._features_at)
        for (name, convert), value in zip(self._converters.items(), values, strict=True):
            if type(value) is bytes:
                value = int.from_bytes(value, "little", signed=True)
                is_missing = value >> 64 == MISSING
            else:
                is_missing = value != value or value == MISSING
            features[name] = None if is_missing else convert(value) if convert else value
        if self._text_names:
            texts = record[self._features_at + self._features.size :].split(bytes([TEXT_END]))
            features.update(zip(self._text_names, (text.decode() or None for text in texts), strict=False))
        return features


class Decision(msgspec.Struct, frozen=True, gc=False, eq=False):
    action: str
    _record: bytes
    _format: AnswerFormat

    @property
    def rules(self) -> list[str]:
        """The rules that fired, in the policy's order."""
        return self._format.rules(self._record, 0)

    @property
    def unsure_rules(self) -> list[str]:
        """The rules whose condition was missing."""
        return self._format.rules(self._record, 1)

    @property
    def flags(self) -> list[str]:
        return [name for name, bit in FLAGS.items() if self._record[1] << 8 & bit]

    @property
    def scores(self) -> dict[str, Any]:
        """Each model's score; for a multiclass model, a list of probabilities."""
        return self._format.scores(self._record)

    @property
    def features(self) -> dict[str, Any]:
        """Each feature's value, or None where it is missing."""
        return self._format.features(self._record)

    def _parts(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("action", "rules", "scores", "flags", "features")}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Decision) and self._parts() == other._parts()

    def __repr__(self) -> str:
        return f"Decision({', '.join(f'{name}={part!r}' for name, part in self._parts().items())})"
