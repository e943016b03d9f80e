import numpy as np
import pytest

from tidegate.kernel.language.jit import entry
from tidegate.kernel.language.pointers import Bytes, Words
from tidegate.kernel.values.fingerprint import siphash


def _digest(key: Words, content: Bytes, size: int, out: Words) -> int:
    out[0], out[1] = siphash((key[0], key[1]), content, size)
    return 0


@pytest.fixture(scope="module")
def digest():
    _digest.__module__ = siphash.__module__  # so that it is cached with the sources that it calls
    return entry(_digest)


# From the reference implementation by Aumasson and Bernstein: the key and the message count up from 0.
@pytest.mark.parametrize(
    ("size", "expected"),
    [
        (0, "a3817f04ba25a8e66df67214c7550293"),
        (1, "da87c1d86b99af44347659119b22fc45"),
        (8, "3b62a9ba6258f5610f83e264f31497b4"),
        (15, "5493e99933b0a8117e08ec0f97cfc3d9"),
        (63, "5150d1772f50834a503e069a973fbd7c"),
    ],
)
def test_siphash_equals_the_reference(digest, size, expected):
    content, out = np.arange(64, dtype=np.uint8), np.zeros(2, np.int64)
    digest(Words.to(content), Bytes.to(content), size, Words.to(out))
    assert out.tobytes().hex() == expected
