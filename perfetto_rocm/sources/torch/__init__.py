"""The Chrome trace JSON of torch.profiler, plain or gzipped."""

import os
from collections.abc import Generator
from functools import partial

from perfetto_rocm.errors import OtherFormat
from perfetto_rocm.model.capture import Advance, Capture, Probe
from perfetto_rocm.model.catalogue import Process
from perfetto_rocm.sources import json_text

KINETO_KEYS = (b'"deviceProperties"', b'"schemaVersion"', b'"baseTimeNanoseconds"')


def probe(path: str) -> Probe:
    head = json_text.head_of(path)
    if not any(key in head for key in KINETO_KEYS):
        raise OtherFormat("")
    from perfetto_rocm.sources.torch.reader import read_process

    process, base = read_process(path)
    read, walls = partial(_read, path, process), {process.host_id: base}
    return Probe(path, os.path.getsize(path), [process], read, path, wall_offsets=walls)


def _read(path: str, process: Process, advance: Advance) -> Generator[Capture, None, None]:
    from perfetto_rocm.sources.torch.reader import read_capture

    capture = read_capture(path, process)
    advance(os.path.getsize(path))
    yield capture
