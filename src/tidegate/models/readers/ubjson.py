"""Universal Binary JSON, as far as XGBoost writes it. Typed arrays come back as NumPy arrays."""

from typing import Any

import numpy as np

_NUMBERS = {
    marker.encode(): np.dtype(kind)
    for marker, kind in zip("iUIlLdD", ("i1", "u1", ">i2", ">i4", ">i8", ">f4", ">f8"), strict=True)
}
_CONSTANTS = {b"T": True, b"F": False, b"Z": None}
_MAX_NESTING = 32


def looks_like_ubjson(content: bytes) -> bool:
    return content[:1] == b"{" and content[1:2] in _NUMBERS


def decode_ubjson(content: bytes) -> Any:
    return _Decoder(content).value(_MAX_NESTING)


class _Decoder:
    def __init__(self, content: bytes) -> None:
        self._content, self._position = content, 0

    def value(self, levels_left: int) -> Any:
        if not levels_left:
            raise ValueError("it is nested too deeply")
        marker = self._take(1)
        if marker == b"{":
            members = {}
            while not self._skip(b"}"):
                name = self._text()
                members[name] = self.value(levels_left - 1)
            return members
        if marker == b"[":
            return self._array(levels_left - 1)
        if marker == b"S":
            return self._text()
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        return self._numbers(marker, 1).item()

    def _array(self, levels_left: int) -> Any:
        marker = self._take(1) if self._skip(b"$") else None
        if self._skip(b"#"):
            count = self._count()
            return self._numbers(marker, count) if marker else [self.value(levels_left) for _ in range(count)]
        items = []
        while not self._skip(b"]"):
            items.append(self.value(levels_left))
        return items

    def _numbers(self, marker: bytes, count: int) -> Any:
        if marker not in _NUMBERS:
            raise ValueError(f"byte {self._position:,} is not UBJSON")
        return np.frombuffer(self._take(count * _NUMBERS[marker].itemsize), _NUMBERS[marker])

    def _count(self) -> int:
        return int(self._numbers(self._take(1), 1).item())

    def _text(self) -> str:
        return self._take(self._count()).decode()

    def _take(self, size: int) -> bytes:
        if not 0 <= size <= len(self._content) - self._position:
            raise ValueError("it ends too early")
        self._position += size
        return self._content[self._position - size : self._position]

    def _skip(self, marker: bytes) -> bool:
        found = self._content.startswith(marker, self._position)
        self._position += found
        return found
