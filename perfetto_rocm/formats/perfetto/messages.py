"""The messages of a trace's rare packets, in protobuf's wire format.

Importing the `perfetto` package's classes takes a fifth as long as converting a million events, so
only readers use them. A test checks every number here against them.
"""

from typing import TypeAlias

Value: TypeAlias = int | str | bytes  # Bytes are a nested message.

VARINT, DELIMITED = 0, 2
CHILDREN_BY_RANK, PROCESSES_BY_RANK, UNIT_BYTES, STATE_CLEARED = 3, 1, 3, 1


class Message:
    """One type of message, declared by its fields' numbers."""

    def __init__(self, **numbers: int) -> None:
        self.numbers = numbers

    def __call__(self, **values: Value | list[str] | list[bytes] | None) -> bytes:
        """Encode one. A list is a repeated field, and None is left out."""
        return b"".join(
            _field(self.numbers[name], value)
            for name, given in sorted(values.items(), key=lambda item: self.numbers[item[0]])
            for value in (given if isinstance(given, list) else [given])
            if value is not None
        )


Trace = Message(packet=1)
TracePacket = Message(
    chrome_events=5, trusted_packet_sequence_id=10, sequence_flags=13, track_descriptor=60
)
TrackDescriptor = Message(
    uuid=1,
    name=2,
    process=3,
    thread=4,
    parent_uuid=5,
    counter=8,
    child_ordering=11,
    sibling_order_rank=12,
    description=14,
    process_ordering=19,
)
ProcessDescriptor = Message(pid=1, process_name=6, process_labels=8)
ThreadDescriptor = Message(pid=1, tid=2, thread_name=5)
CounterDescriptor = Message(unit=3, unit_name=6)
ChromeEventBundle = Message(metadata=2)
ChromeMetadata = Message(name=1, string_value=2, int_value=4)


def _field(number: int, value: Value) -> bytes:
    if isinstance(value, str | bytes):
        data = value.encode() if isinstance(value, str) else value
        return _varint(number << 3 | DELIMITED) + _varint(len(data)) + data
    if not -(2**63) <= value < 2**64:
        raise ValueError(f"{value} does not fit a field of protobuf")
    return _varint(number << 3 | VARINT) + _varint(int(value) % 2**64)


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes((*encoded, value))
