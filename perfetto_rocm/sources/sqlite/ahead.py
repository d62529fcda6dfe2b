"""Walk tables on other threads, before they are needed."""

import sqlite3
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

from perfetto_rocm.support.progress import Advance

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

Result = TypeVar("Result")
SERIALISED = 3  # sqlite3.threadsafety, if threads may share a connection.


class ReadAhead(Generic[Result]):
    def __init__(self, threads: int) -> None:
        self._threads = threads * (sqlite3.threadsafety == SERIALISED)
        self._pool: ThreadPoolExecutor | None = None
        self._begun: dict[str, tuple[Future[Result], list[int]]] = {}
        self._is_closed = False

    def begin(self, key: str, walk: Callable[[Advance], Result]) -> None:
        if not self._threads:
            return
        from concurrent import futures

        steps: list[int] = []

        def advance(size: int) -> None:
            if self._is_closed:
                raise futures.CancelledError
            steps.append(size)

        self._pool = self._pool or futures.ThreadPoolExecutor(self._threads)
        self._begun[key] = self._pool.submit(walk, advance), steps

    def take(self, key: str, advance: Advance) -> Result | None:
        """Return None if no thread has started on it, so that the caller does the work."""
        if (begun := self._begun.pop(key, None)) is None or begun[0].cancel():
            return None
        result = begun[0].result()
        advance(sum(begun[1]))
        return result

    def close(self) -> None:
        self._is_closed = True
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
