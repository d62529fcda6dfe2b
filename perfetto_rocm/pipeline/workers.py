"""Run a task for each input: here, in processes of our own, or on a cluster.

A task must pickle. It reads its input and writes any large result itself.
"""

import contextvars
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from perfetto_rocm._native.memory import reuse_freed_memory
from perfetto_rocm.formats.file_kinds import FORMATS
from perfetto_rocm.sources.reading import reading
from perfetto_rocm.support.cores import THREADS, usable_cores
from perfetto_rocm.support.errors import Error, InputError, UsageError
from perfetto_rocm.support.progress import Progress
from perfetto_rocm.support.spilling import spilling
from perfetto_rocm.support.temporary import temporary_copy
from perfetto_rocm.support.version import VERSION

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Result = TypeVar("Result")
Task: TypeAlias = Callable[[Progress], Result]

# Start workers only for this many seconds of work; starting them costs half as much.
WORTH_PROCESSES = 0.7
SECONDS_PER_FILE, SECONDS_PER_BYTE, SLOWNESS_OF_TEXT = 0.015, 1 / 300e6, 3
SLOW_EXTENSIONS = (
    ".gz",
    ".zst",
    ".xz",
    *(format.extension for format in FORMATS if format.is_text),
)
# These bound the tasks that are under way, or done and waiting for an earlier one.
AHEAD_PER_CORE, MOST_AHEAD, AHEAD_ON_A_CLUSTER = 4, 256, 1024
SCHEDULER_WAIT, WORKER_WAIT = 10, 60
MOST_PER_CORE = 4  # However many --jobs are asked for.
WORKER_VARIABLES = {"OPENBLAS_NUM_THREADS": "1"}


class Workers:
    """Nothing is started or connected to until there is a task for it."""

    def __init__(
        self,
        jobs: int | None = None,
        cluster: "str | Executor | None" = None,
        budget: int | None = None,
    ) -> None:
        self._budget = budget
        cores = usable_cores()
        self._jobs, self._cluster = min(jobs or cores, MOST_PER_CORE * cores), cluster
        self._executor: Executor | None = None
        # An executor may be the user's own code, whose arrays must not be spilled.
        self._context = contextvars.copy_context()
        self._cleanup, self._files = ExitStack(), ExitStack()
        self._pipes: dict[str, str] = {}
        self._processes, self._seconds = 0, 0.0

    @property
    def is_remote(self) -> bool:
        return self._cluster is not None

    def expect(self, path: str, size: int) -> None:
        is_text = path.endswith(SLOW_EXTENSIONS)
        self._seconds += SECONDS_PER_FILE + size * SECONDS_PER_BYTE * SLOWNESS_OF_TEXT**is_text

    def runs_apart(self, count: int) -> bool:
        """Return whether so many tasks would run elsewhere."""
        return self.is_remote or (min(count, self._jobs) > 1 and self._seconds >= WORTH_PROCESSES)

    def map(
        self, tasks: Iterable[Task[Result]], sizes: Sequence[int], progress: Progress | None = None
    ) -> Iterator[Result | InputError]:
        """Yield results in order. `tasks` is drawn on as there is room; `sizes` are the inputs'
        bytes.
        """
        progress = progress or Progress()
        if not self.runs_apart(len(sizes)):
            for task, size in zip(tasks, sizes, strict=True):
                progress.begin_input(size)
                yield _attempt(task, self._jobs, self._budget, progress)
            return
        threads = 1 if self.is_remote else max(self._jobs // max(len(sizes), 1), 1)
        ahead = max(min(AHEAD_PER_CORE * self._jobs, MOST_AHEAD), self._jobs)
        ahead = AHEAD_ON_A_CLUSTER if self.is_remote else ahead
        waiting = iter(tasks)
        pending: deque[Future[Result | InputError]] = deque()
        try:
            for size in sizes:
                try:
                    while len(pending) < ahead and (next_task := next(waiting, None)):
                        executor = self._started(min(len(sizes), self._jobs))
                        attempt = partial(_attempt, next_task, threads, self._budget)
                        pending.append(self._context.run(partial(executor.submit, attempt)))
                    result = pending.popleft().result()
                except Exception as cause:
                    if not _is_loss(cause):
                        raise
                    raise self._lost(cause) from None
                progress.begin_input(size)
                progress.advance(size)
                yield result
        finally:
            for future in pending if self.is_remote else ():  # Our own are killed, by `close`.
                future.cancel()

    def saved(self, path: str) -> str:
        """Return a file that holds what a pipe gives, until `close`. Sources read a file twice."""
        if path not in self._pipes:
            with reading(path), open(0 if path == "-" else path, "rb", closefd=path != "-") as pipe:
                if pipe.isatty():
                    raise UsageError("`-` reads a pipe, and the input is a terminal. Name a file.")
                shown = "standard input" if path == "-" else path
                self._pipes[path] = self._files.enter_context(
                    temporary_copy(pipe, "capture", shown)
                )
        return self._pipes[path]

    def close(self) -> None:
        with self._files:
            self._cleanup.close()

    def _started(self, processes: int) -> "Executor":
        if self._cluster is None:
            if self._executor is None or processes > self._processes:
                self._cleanup.close()
                self._executor, self._processes = (
                    _own_processes(processes, self._cleanup),
                    processes,
                )
        elif self._executor is None:
            given = self._cluster
            self._executor = _dask(given, self._cleanup) if isinstance(given, str) else given
            _check_version(self._executor)
        return self._executor

    def _lost(self, cause: Exception) -> Error:
        if self.is_remote:
            return Error(
                f"the cluster abandoned a task: {cause!r:.200}. Check that its scheduler runs and "
                "its workers have memory enough, and run this again."
            )
        return Error("a worker was killed, most likely for lack of memory. Give fewer --jobs.")


def or_raise(result: Result | InputError) -> Result:
    if isinstance(result, InputError):
        raise result
    return result


def _attempt(
    task: Task[Result], threads: int, budget: int | None, progress: Progress | None = None
) -> Result | InputError:
    token = THREADS.set(threads)
    try:
        with spilling(budget):
            return task(progress or Progress())
    except InputError as error:
        return error.with_traceback(None)  # The traceback would keep the capture in memory.
    finally:
        THREADS.reset(token)


def _is_loss(error: Exception) -> bool:
    from concurrent.futures import BrokenExecutor, CancelledError

    is_of_dask = type(error).__module__.startswith(("distributed", "tornado"))
    return is_of_dask or isinstance(error, BrokenExecutor | CancelledError)


def _own_processes(count: int, cleanup: ExitStack) -> "Executor":
    # multiprocessing would have to either fork a program that may hold a GPU, or import its
    # main script again.
    from multiprocessing import resource_tracker

    from loky import ProcessPoolExecutor

    pool: Executor = ProcessPoolExecutor(  # type: ignore[no-untyped-call]
        count, initializer=_serve, initargs=(os.getpid(),), env=WORKER_VARIABLES
    )
    cleanup.callback(pool.shutdown, kill_workers=True)  # type: ignore[call-arg]
    # Workers inherit a blocked SIGINT while they start. Start the tracker first, as it unblocks
    # SIGINT.
    resource_tracker.ensure_running()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        pool.submit(int)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return pool


def _serve(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    reuse_freed_memory()
    threading.Thread(target=watch, daemon=True).start()


def _dask(address: str, cleanup: ExitStack) -> "Executor":
    try:
        from distributed import Client
    except ImportError:
        raise UsageError(
            '--scheduler needs Dask. In the clone, run: pip install ".[cluster]"'
        ) from None

    import logging

    log = logging.getLogger("distributed")  # It prints tracebacks of what we report in a line.
    cleanup.callback(log.setLevel, log.level)
    log.setLevel(logging.CRITICAL + 1)
    is_file = address.endswith(".json")
    if is_file and not os.path.isfile(address):  # Dask would wait for it for ever.
        raise UsageError(f"{address} does not exist. Wait for the scheduler to write it.")
    try:
        where = {"scheduler_file" if is_file else "address": address}
        client = cleanup.enter_context(
            Client(**where, timeout=SCHEDULER_WAIT, set_as_default=False)  # type: ignore[no-untyped-call]
        )
    except (OSError, ValueError, LookupError) as error:
        raise UsageError(
            f"no Dask scheduler answers at {address}: {error}. Check the address."
        ) from None
    try:
        client.wait_for_workers(1, WORKER_WAIT)
    except TimeoutError:
        raise UsageError(
            f"the scheduler at {address} has had no worker for {WORKER_WAIT} s. Start some."
        ) from None
    executor: Executor = client.get_executor(pure=False)
    return executor


def _check_version(executor: "Executor") -> None:
    from importlib.metadata import PackageNotFoundError, version

    try:
        found = executor.submit(version, "perfetto-rocm").result()
    except PackageNotFoundError:
        found = "none"
    if found != VERSION:
        raise UsageError(
            f"a worker has perfetto-rocm {found}, and this is {VERSION}. Install the same on all."
        )
