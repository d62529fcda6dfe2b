"""SQLite's values, and the columns that either way of reading a table makes of them."""

from typing import Literal, NamedTuple, TypeAlias

from perfetto_rocm._native.builder import ColumnBuilder
from perfetto_rocm.model.columns import Columns

Kind: TypeAlias = Literal["integer", "real", "text"]
Value: TypeAlias = int | float | bytes | None
Builders: TypeAlias = dict[str, ColumnBuilder]


class Filled(NamedTuple):
    columns: Columns
    mistyped: dict[str, int]  # So many values of each column were of another kind.


def finished(builders: Builders) -> Filled:
    return Filled(
        {name: builder.finish() for name, builder in builders.items()},
        {name: builder.mistyped for name, builder in builders.items()},
    )
