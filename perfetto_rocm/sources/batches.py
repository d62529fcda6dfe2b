"""What a source yields: for each process, batches of columns and then an EndOfProcess."""

from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple, TypeAlias

from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.catalogue import Catalogue, Process
from perfetto_rocm.model.columns import Columns
from perfetto_rocm.model.notes import Notes

REQUIRED = {"kernels": {"start", "symbol"}, "copies": {"start", "name"}, "calls": {"start", "name"}}


class Batch(NamedTuple):
    """Some rows of a table, in any order. The assembler takes the columns over.

    It needs only the columns that the source knows, and those in REQUIRED. A timed table may have
    `tid` for `thread`, in all of its batches. The assembler finds each `launch` by `corr_id`.
    A column that refers to rows, such as `arguments_begin` or an edge's `source`, counts them
    across all batches of the process, in their order.
    """

    table: str  # This is a key of model.capture.TABLES.
    columns: Columns
    variants: Columns | None = None  # These stand for further columns, as model/variants.py tells.


class EndOfProcess(NamedTuple):
    """Ends one process's batches, and holds the catalogue and strings that they refer to."""

    process: Process
    catalogue: Catalogue
    strings: StringPool
    notes: Notes
    shares_catalogue: bool = False  # The catalogue lists the entries of other processes too.
    has_stored_notes: bool = False  # We wrote the file, and its notes count its unfinished events.
    has_all_streams: bool = False  # Work that has no stream must not take its launch's.
    # The assembler calls this for what the source can tell only once work is linked to launches.
    finish: Callable[[Capture], None] | None = None


Batches: TypeAlias = Generator[Batch | EndOfProcess, None, None]


def batches_of(**tables: Columns) -> Iterator[Batch]:
    return (Batch(name, columns) for name, columns in tables.items())
