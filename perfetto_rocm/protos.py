"""The perfetto package's message classes, cut down to those that we use.

Its module builds over a thousand classes as it is imported, which takes longer than converting a
small capture. So setup.py takes these few from it, and protobuf generates their classes here.
"""

from typing import TYPE_CHECKING

__all__ = [
    "CounterDescriptor",
    "ProcessDescriptor",
    "ThreadDescriptor",
    "Trace",
    "TracePacket",
    "TrackDescriptor",
]

if TYPE_CHECKING:
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import (
        CounterDescriptor,
        ProcessDescriptor,
        ThreadDescriptor,
        Trace,
        TracePacket,
        TrackDescriptor,
    )
else:
    from google.protobuf.descriptor_pool import DescriptorPool
    from google.protobuf.message_factory import GetMessageClass

    from perfetto_rocm._native.trace_schema import FILE_DESCRIPTOR

    # A pool of our own, so that the user's program can still import the whole module.
    _pool = DescriptorPool()
    _messages = _pool.AddSerializedFile(FILE_DESCRIPTOR).message_types_by_name
    globals().update({name: GetMessageClass(_messages[name]) for name in __all__})
