"""The names of HIP's functions, and how they are matched. PyTorch's traces may have CUDA's."""

import re

import numpy as np

from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import ABSENT, Ints, Mask, holds_for_any, rows_with
from perfetto_rocm.model.events import CallKind
from perfetto_rocm.model.texts import map_text, text_is

LONGEST_FUNCTION = 200  # HIP has none as long, and the patterns would take cubic time.

RUNTIME_CALL = re.compile(r"(hip|cuda).*")
API_CALL = re.compile(r"(hip|cu(da)?)[A-Z]\w*")  # This includes CUDA's driver.
PER_THREAD_CALL = re.compile(r".*_spt")  # Its null stream is its thread's own.

# These launch and copy.
KERNEL_LAUNCH = re.compile(r"(hip|cu|cuda)(Ext|Module|ExtModule|HccModule|Drv)?Launch\w*Kernel\w*")
GRAPH_LAUNCH = re.compile(r"(hip|cuda)GraphLaunch(_spt)?")
# A call of these two with no work on the GPU is a sign of lost records.
HIP_LAUNCH = re.compile(r"hip(Graph|\w*)Launch(?!Host)\w*Kernel(?!Get)\w*|hipGraphLaunch(_spt)?")
HIP_COPY = re.compile(r"hipMemcpy\w*")
COPY = re.compile(r"(hip|cuda)Memcpy\w*")
MAY_QUEUE_WORK = re.compile(r"(hip|cu).*(Launch|Memcpy|Memset).*")
# rocprof v1 also draws arrows from HSA's copies.
MAY_QUEUE_WORK_IN_V1 = re.compile(r".*(Launch|Memcpy|Memset|async_copy).*")
# These take a grid in work-items. HIP's other launches count workgroups.
LAUNCH_OF_ITEMS = re.compile(r"hip(Ext|Hcc)ModuleLaunchKernel")
TAKES_NO_STREAM = re.compile(r"hipMem(cpy|set)(?!.*(Async|Stream))\w*")

# These work on streams, events and graphs.
BEGIN_CAPTURE = re.compile(r"(hip|cuda)StreamBeginCapture\w*")
END_CAPTURE = re.compile(r"(hip|cuda)StreamEndCapture\w*")
EVENT_RECORD = re.compile(r"(hip|cuda)EventRecord\w*")
STREAM_WAIT = re.compile(r"(hip|cuda)StreamWaitEvent(_spt)?")
STREAM_DESTROY = re.compile(r"hipStreamDestroy")

# Calls that wait for the GPU: by name, blocking copies, and frees, which drain the device.
SYNC = re.compile(r"(hip|cuda)(\w+Synchronize|Memcpy(?!\w*Async)\w*|Free|HostFree|FreeHost)(_spt)?")
SYNCHRONIZE = re.compile(r"(hip|cuda)\w+Synchronize(_spt)?")
STREAM_SYNC = re.compile(r"(hip|cuda)StreamSynchronize(_spt)?")
EVENT_SYNC = re.compile(r"(hip|cuda)EventSynchronize")
DRAINS_DEVICE = re.compile(r"(hip|cuda)(DeviceSynchronize|CtxSynchronize|Free|HostFree|FreeHost)")
QUERY = re.compile(r"(hip|cuda)(Event|Stream)Query(_spt)?")
BLOCKING_ALLOCATION = re.compile(
    r"(hip|cuda)(Ext)?(Host)?(Malloc|Free|Alloc|Register|Unregister)(?!\w*Async)\w*"
)


def is_named(name: str, pattern: re.Pattern[str]) -> bool:
    return len(name) <= LONGEST_FUNCTION and pattern.fullmatch(name) is not None


def are_named(ids: Ints, strings: StringPool, pattern: re.Pattern[str]) -> Mask:
    return text_is(ids, strings, lambda name: is_named(name, pattern))


def calls_named(capture: Capture, pattern: re.Pattern[str]) -> Ints:
    """Return their rows. A range may have a function's name, and is no call."""
    calls = capture.calls
    names = calls.name
    # Ranges' names may all differ, which would make matching them slow.
    if holds_for_any(lambda kind: kind != CallKind.CALL, calls.kind):
        names = np.where(calls.kind == CallKind.CALL, names, ABSENT)
    return rows_with(map_text(names, capture.strings, lambda name: is_named(name, pattern)), 1)
