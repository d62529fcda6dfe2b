from collections.abc import Callable

from perfetto_rocm.sources.sqlite.page_layout import PageLayout, WantedColumns

class DamagedPage(Exception): ...

def walk_table(
    layout: PageLayout,
    root: int,
    columns: WantedColumns,
    default_of: Callable[[int, int], int | float | bytes | None],
    report: Callable[[int], None],
) -> None:
    """Fill `columns` from the table whose root page is `root`.

    `default_of(position, rowid)` is asked for a column that a row is too old to have.
    `report` gets the number of bytes read since its last call.
    """
