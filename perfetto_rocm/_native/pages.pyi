from collections.abc import Callable

from perfetto_rocm.model.columns import Ints
from perfetto_rocm.sources.sqlite.page_layout import PageLayout, WantedColumns

def find_leaves(layout: PageLayout, root: int) -> Ints:
    """Return the pages that hold the rows of the table with this root page, in rowid order."""

def estimate_rows(layout: PageLayout, leaves: Ints, column_count: int) -> int:
    """Guess how many rows the leaves hold. It is exact for most tables."""

def walk_leaves(
    layout: PageLayout,
    leaves: Ints,
    columns: WantedColumns,
    default_of: Callable[[int, int], int | float | bytes | None],
    report: Callable[[int], None],
) -> range:
    """Fill `columns` from the leaves' rows, and return the span of their rowids.

    `default_of(position, rowid)` is asked for a column that a row is too old to have.
    `report` gets the number of bytes read since its last call.
    """
