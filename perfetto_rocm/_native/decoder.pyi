from collections.abc import Callable, Mapping, Sequence

from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.columns import Columns

class PacketReader:
    inflated: int  # Bytes that compressed packets have given.
    strays: int  # Single zero bytes between packets, which were passed over.
    most_inflated: int  # Past this, `feed` raises PastLimit.
    last_size: int  # This is the last packet's size, with its tag and length.

    def feed(self, data: bytes) -> int:
        """Read the whole packets at the start of `data`, and return how many bytes they are.

        Raises ValueError or zlib.error for bytes that are no trace.
        """

class Skimmer(PacketReader):
    rare: dict[tuple[bytes, int], None]  # Descriptors, metadata and statistics, with that field.
    sequenced: int  # Packets that name their sequence.

class Decoder(PacketReader):
    track_uuids: list[int]  # The tables' `track` indexes this. Each sequence has its own entries.
    lone_ends: list[tuple[int, int]]  # Time and track of each END that closed nothing.
    drops: int  # Places where packets were lost.
    dangling: int  # References to strings that were never interned.
    unread: int  # Events of other types, and nested annotations.

    def __init__(
        self,
        strings: StringPool,
        layouts: Mapping[str, tuple[Sequence[str], Sequence[str]]],
        table_of: Callable[[str], int],
        reads_flows: bool = False,
    ) -> None:
        """`layouts` has each table's integer and text annotations, which become the columns KEY and
        KEY.text. `table_of` gives a category's index among them."""
    def finish(self) -> dict[str, Columns]:
        """Return those tables, and these:

        arguments      their other annotations, as in the model
        end_arguments  the annotations of ENDs, with the `table` and `row` of their slice
        counters       the values of counter tracks, each with its sequence's generation
        flows          the `table`, `row` and `id` of each slice that a flow touches
        """
