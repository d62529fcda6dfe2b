"""What is done for every source: demangle, keep the limits, and name the file in any error."""

import os
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial

from perfetto_rocm import limits
from perfetto_rocm.errors import InputError
from perfetto_rocm.model.capture import Advance, Capture, Probe
from perfetto_rocm.model.demangling import with_full_names


@contextmanager
def reading(path: str) -> Iterator[None]:
    try:
        with limits.naming_input(path):
            yield
    except FileNotFoundError as error:
        way_out = "Check the path."
        if os.path.isdir(journals := f"{path}.journals"):
            way_out = f"If `record` was killed, or still runs, name {journals} instead."
        raise InputError(f"{error.filename or path} does not exist. {way_out}") from None
    except OSError as error:
        raise InputError(
            f"{error.filename or path} cannot be read: {error.strerror}. "
            "Check the path and its permissions."
        ) from None


def finished(probe: Probe) -> Probe:
    return probe._replace(read=partial(_read, probe))


def check_processes(probe: Probe) -> Probe:
    limits.check_count(len(probe.processes), limits.MOST_PROCESSES, "processes")
    return probe


def _read(probe: Probe, advance: Advance) -> Generator[Capture, None, None]:
    with reading(probe.path), closing(probe.read(advance)) as captures:
        for capture in captures:
            _finish(capture)
            yield capture
            del capture  # Before the next is read.


def _finish(capture: Capture) -> None:
    catalogue = capture.catalogue._replace(symbols=with_full_names(capture.catalogue.symbols))
    capture.catalogue = catalogue
    limits.check_agents(len(catalogue.agents))
    threads, agents, symbols, metrics, *names = catalogue
    entries = (
        capture.process,
        *threads,
        *agents,
        *symbols,
        *metrics,
        *(it.values() for it in names),
    )
    if any(isinstance(it, str) and len(it) > limits.LONGEST_TEXT for own in entries for it in own):
        raise limits.too_long()
