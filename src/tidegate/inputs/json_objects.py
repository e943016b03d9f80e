"""Many JSON objects, looked at one key at a time. Values stay as written, so no digit is lost."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import lru_cache
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Raw

from tidegate.errors import EventError
from tidegate.inputs.columns import ColumnSpec, find_name

ABSENT = Raw(b"")
BAD_JSON = (msgspec.DecodeError, RecursionError)

_NULL = Raw(b"null")
_OBJECT = msgspec.json.Decoder(dict[str, Raw])
_SAMPLE_OBJECTS = 200
_SHAPE_KEYS_MAX = 200
_FLATTEN_DEPTH_MAX = 8
# Python writes NaN, which JSON lacks. Strings are matched so that one with this word is left alone.
_NOT_A_NUMBER = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|NaN')


class Objects:
    """`faults` says why each text that is no JSON object is not; all keys are absent from those."""

    def __init__(self, texts: Sequence[bytes] | Sequence[Raw]) -> None:
        self.faults: dict[int, str] = {}
        self._texts = texts
        self._inner: dict[str, Objects] = {}
        self._keys, self._column = self._as_structs() or self._as_dicts()

    def __len__(self) -> int:
        return len(self._texts)

    def follow(self, route: Sequence[str], specs: Sequence[ColumnSpec]) -> list[Raw] | None:
        """Each object's value at the end of these keys, or None if no object has one."""
        key, *rest = route
        if not rest:
            return self._member(key, specs)
        parents = self._member(key, specs)
        if parents is None:
            return None
        if key not in self._inner:
            self._inner[key] = Objects(
                [b"{}" if not text or text == _NULL else bytes(text) for text in parents]
            )
        values = self._inner[key].follow(rest, [])
        if _NULL not in parents:
            return values
        # A null parent makes its fields missing, not absent.
        values = values or [ABSENT] * len(self)
        return [_NULL if parent == _NULL else value for parent, value in zip(parents, values, strict=True)]

    def _member(self, key: str, specs: Sequence[ColumnSpec]) -> list[Raw] | None:
        spellings = [name for name in self._keys if find_name(key, [name], specs)]
        if len(spellings) <= 1:
            return self._column(spellings[0]) if spellings else None
        if len(spellings) > _SHAPE_KEYS_MAX:
            raise EventError(f"The key {key!r} is spelled in more than {_SHAPE_KEYS_MAX} ways.")
        values = []
        for row in zip(*map(self._column, spellings), strict=True):
            had = {name: value for name, value in zip(spellings, row, strict=True) if value}
            name = key if key in had else find_name(key, had)
            values.append(ABSENT if name is None else had[name])
        return values

    def _as_structs(self) -> tuple[Collection[str], Callable[[str], list[Raw]]] | None:
        """The quick way, for objects with no keys beyond those of a sample."""
        with suppress(*BAD_JSON, ValueError):
            sample = self._texts[:: max(1, len(self) // _SAMPLE_OBJECTS)]
            keys = tuple(sorted(set().union(*map(_OBJECT.decode, sample))))
            if len(keys) <= _SHAPE_KEYS_MAX:
                structs = list(map(_shape(keys).decode, self._texts))
                return keys, lambda key: list(map(attrgetter(f"f{keys.index(key)}"), structs))
        return None

    def _as_dicts(self) -> tuple[Collection[str], Callable[[str], list[Raw]]]:
        dicts: list[dict[str, Raw]] = []
        for text in self._texts:
            try:
                dicts.append(decode_object(bytes(text)))
            except BAD_JSON as error:
                self.faults[len(dicts)] = str(error)
                dicts.append({})
        return set().union(*dicts), lambda key: [item.get(key, ABSENT) for item in dicts]


@lru_cache(maxsize=32)
def _shape(keys: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    fields = {f"f{position}": key for position, key in enumerate(keys)}
    shape = msgspec.defstruct(
        "Shape",
        [(field, Raw, ABSENT) for field in fields],
        rename=fields,
        forbid_unknown_fields=True,
        gc=False,
    )
    return msgspec.json.Decoder(shape)


def decode_object(text: bytes) -> dict[str, Raw]:
    if b"NaN" in text:
        text = _NOT_A_NUMBER.sub(lambda found: found[1] or b"null", text)
    return _OBJECT.decode(text)


def flattened(item: dict[str, Raw], prefix: str = "") -> dict[str, Raw]:
    """The object's values under dotted names."""
    leaves = {}
    for key, value in item.items():
        if memoryview(value)[0] == ord("{") and prefix.count(".") < _FLATTEN_DEPTH_MAX:
            leaves.update(flattened(_OBJECT.decode(value), f"{prefix}{key}."))
        else:
            leaves[prefix + key] = value
    return leaves
