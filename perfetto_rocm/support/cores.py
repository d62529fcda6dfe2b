"""How many cores the running task may use, and sharing its work among them."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextvars import ContextVar, copy_context
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future

Result = TypeVar("Result")

THREADS = ContextVar("THREADS", default=1)  # The workers set this for each task.
MOST_THREADS = 8  # More outrun the one that takes their results, and each holds some of those.
ROWS_PER_TASK = 1 << 19  # Fewer would take no longer than waking a thread does.


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(
    tasks: Iterable[Callable[[], Result]], is_worth_threads: bool = True
) -> Generator[Result, None, None]:
    """Yield each task's result, while other threads work on the next few. Close it after use.

    The calling thread takes a task only while it has no result, as using them is serial.
    """
    threads = min(THREADS.get(), MOST_THREADS)
    if threads == 1 or not is_worth_threads:
        yield from (task() for task in tasks)
        return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads - 1)
    pending: deque[tuple[Future[Result], Callable[[], Result]]] = deque()
    try:
        for task in tasks:
            # The context tells numpy which allocator to use.
            pending.append((pool.submit(copy_context().run, task), task))
            if len(pending) > threads + 1:
                yield _take_first(pending)
        while pending:
            yield _take_first(pending)
    finally:
        pool.shutdown(cancel_futures=True)


def _take_first(pending: "deque[tuple[Future[Result], Callable[[], Result]]]") -> Result:
    from concurrent.futures import Future

    for place, (future, task) in enumerate(list(pending)):
        if not pending[0][0].done() and future.cancel():
            pending[place] = (done := Future[Result](), task)
            try:
                done.set_result(task())
            except Exception as error:  # An earlier task's error must come first.
                done.set_exception(error)
    return pending.popleft()[0].result()


def by_rows(work: Callable[..., Result], *columns: Any) -> list[Result]:
    """Call `work` with each block of rows of these columns, and return the results in order."""
    firsts = range(0, len(columns[0]), ROWS_PER_TASK)
    if len(firsts) == 1:  # Most calls are this small, and some callers make thousands.
        return [work(*columns)]
    tasks = (
        partial(work, *(own[first : first + ROWS_PER_TASK] for own in columns)) for first in firsts
    )
    return list(in_order(tasks, len(firsts) > 2))
