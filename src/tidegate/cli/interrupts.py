"""Makes Ctrl-C and SIGTERM unwind the command, which removes its half-written files.

The compiler spends much of its time in callbacks and finalisers, where Python drops an exception.
An interrupt that is dropped there is raised again a moment later.
"""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_RETRY_S = 0.02


@contextmanager
def interruptible() -> Iterator[None]:
    was_dropped = False

    def on_dropped(dropped: "sys.UnraisableHookArgs") -> None:
        nonlocal was_dropped
        if dropped.exc_type is not KeyboardInterrupt:
            usual_hook(dropped)
            return
        was_dropped = True
        signal.setitimer(signal.ITIMER_REAL, _RETRY_S)

    usual_hook, sys.unraisablehook = sys.unraisablehook, on_dropped
    usual = {
        number: signal.signal(number, signal.default_int_handler)
        for number in (signal.SIGTERM, signal.SIGALRM)
    }
    try:
        yield
    finally:
        sys.unraisablehook = usual_hook
        if was_dropped:
            signal.setitimer(signal.ITIMER_REAL, 0)
        for number, handler in usual.items():
            signal.signal(number, handler)
        if was_dropped:
            # Whatever else failed did so because its callback was cut short.
            raise KeyboardInterrupt
