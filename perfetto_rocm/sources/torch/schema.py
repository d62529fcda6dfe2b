"""What we read of the JSON. The parser skips the rest without building it."""

from decimal import Decimal
from typing import Generic, TypeVar

from msgspec import Raw, Struct, field

from perfetto_rocm.errors import OtherFormat
from perfetto_rocm.sources import json_text

AnyEvent = TypeVar("AnyEvent")


class Args(Struct, frozen=True, gc=False):
    correlation: int | None = None
    device: int | None = None
    stream: int | str | None = None  # A call has the handle here.
    size: int | str | None = field(default=None, name="bytes")
    grid: tuple[int, int, int] | None = None
    block: tuple[int, int, int] | None = None
    lds_bytes: int | None = field(default=None, name="shared memory")
    name: str = ""
    dims: Raw = field(default=Raw(), name="Input Dims")
    types: Raw = field(default=Raw(), name="Input type")


class Owner(Struct, gc=False):
    ph: str = ""
    cat: str = ""
    pid: int | str = ""


class Event(Owner, gc=False):
    name: str = ""
    tid: int | str = ""
    ts: Decimal | None = None  # Microseconds, with more digits than a double holds.
    dur: Decimal | None = None
    args: Args = Args()


class Device(Struct):
    name: str = ""


class Distributed(Struct):
    rank: int | None = None


class Document(Struct, Generic[AnyEvent], rename="camel"):
    trace_events: list[AnyEvent] | None = None
    device_properties: list[Device] = []
    distributed_info: Distributed | None = None
    base_time_nanoseconds: int = 0  # Without it, times count from 1970.
    host_name: str = field(default="", name="host_name")


def parse(path: str, kind: type[AnyEvent]) -> Document[AnyEvent]:
    document: Document[AnyEvent] = json_text.parse(path, Document[kind], "torch.profiler JSON")  # type: ignore[valid-type]
    if document.trace_events is None:
        raise OtherFormat("")
    return document
