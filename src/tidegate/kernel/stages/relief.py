"""Lets time pass for events that were refused for want of memory.

Otherwise an engine that sees only new keys could never get below its limit again: only admitted events would
move the watermark, and only a moving watermark frees silent keys.
"""

from tidegate.kernel.language.jit import entry
from tidegate.kernel.language.pointers import Words
from tidegate.kernel.stages.sequencing import BLOCK_EVENTS, Clock, note_time
from tidegate.kernel.windows.expiry import sweep
from tidegate.kernel.windows.layout import DURATION, Store

_KEYS_PER_EVENT = 64


@entry
def relieve(clock: Clock, lateness: int, stores: Words, store_count: int, time: int, events: int) -> None:
    events = min(events, BLOCK_EVENTS)
    for _ in range(events):
        note_time(clock, time)
    for index in range(store_count):
        if Store(stores[index]).reach == DURATION:
            sweep(Store(stores[index]), clock.watermark - lateness, events * _KEYS_PER_EVENT)
