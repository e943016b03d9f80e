"""Runs chunks on several threads with the result of running them in order.

Each thread takes a whole chunk through every stage. A stage that changes state waits until the chunk before
has passed it; all others run at once. So the only limit on the speed-up is the slowest single stage.
"""

import itertools
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

Worker = TypeVar("Worker")


class _AbandonedError(Exception):
    """An earlier chunk failed, so this one's turn will never come."""


class Turns:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._passed: Counter[int] = Counter()
        self._numbers = itertools.count()
        self._error: BaseException | None = None
        self._is_ending = False

    @contextmanager
    def turn(self, stage: int, chunk: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._passed[stage] == chunk or self._error)
            if self._error:
                raise _AbandonedError
        yield
        with self._changed:
            self._passed[stage] += 1
            self._changed.notify_all()

    def run(
        self, workers: Sequence[Worker], chunks: int, work: Callable[["Turns", Worker, int], None]
    ) -> None:
        """Returns once every chunk that was begun has ended, even if it is interrupted."""

        def serve(worker: Worker) -> None:
            try:
                with suppress(_AbandonedError):
                    while not self._is_ending and (chunk := next(self._numbers)) < chunks:
                        work(self, worker, chunk)
            except BaseException as error:
                with self._changed:
                    self._error, self._is_ending = error, True
                    self._changed.notify_all()

        if chunks == 1:
            work(self, workers[0], 0)
            return
        # The calling thread only waits, so that Ctrl-C cannot land between two stages of a chunk.
        threads = [threading.Thread(target=serve, args=(worker,)) for worker in workers]
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        finally:
            self._is_ending = True
            for thread in threads:
                if thread.ident:
                    thread.join()
        if self._error:
            raise self._error
