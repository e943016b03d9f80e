"""Functions of text."""

from tidegate.kernel.language.jit import inline, kernel
from tidegate.kernel.language.machine import leading_zeros, stack_words
from tidegate.kernel.language.pointers import WORD_BYTES, Bytes, Struct, Words
from tidegate.kernel.values.calendar import count_up_to
from tidegate.kernel.values.column import NOTHING
from tidegate.kernel.values.fingerprint import packed
from tidegate.kernel.values.text import ROOM_WORDS, TEXT_BYTES_MAX, Texts, encode_text, spell
from tidegate.kernel.values.wide import Wide

# Lower case can be half as long again.
LOWERED_WORDS = 2 * TEXT_BYTES_MAX // WORD_BYTES


class CaseTable(Struct):
    count: int
    pairs: Words  # a character and its lower case, each as UTF-8 bytes in a word; sorted


@inline
def _lower_case(cases: CaseTable, character: int) -> int:
    if character < 0x80:
        return character + 0x20 if 0x41 <= character <= 0x5A else character
    found = cases.pairs + 2 * (count_up_to(cases.pairs, 2, cases.count, character) - 1)
    return found[1] if found[0] == character else character


@kernel
def lower(texts: Texts, cases: CaseTable, text: Wide, lowered: Bytes) -> Wide:
    content, size = spell(texts, text, stack_words(ROOM_WORDS))
    place = written = 0
    while place < size:
        length = min(max(1, leading_zeros(~(content[place] << 56))), size - place)
        character = _lower_case(cases, packed(content + place, length))
        place += length
        Words(lowered + written)[0] = character
        written += max(1, 8 - leading_zeros(character) // 8)
    return encode_text(texts, lowered, written, 1) if written <= TEXT_BYTES_MAX * 3 // 2 else NOTHING


@kernel
def starts_with(texts: Texts, text: Wide, prefix: Wide, ignored: int) -> int:
    content, size = spell(texts, text, stack_words(ROOM_WORDS))
    wanted, wanted_size = spell(texts, prefix, stack_words(ROOM_WORDS))
    place, wanted_size = 0, wanted_size - ignored
    while place < min(size, wanted_size) and content[place] == wanted[place]:
        place += 1
    return int(place == wanted_size)
