"""The columns that are being read from one relation."""

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple, TypeAlias

from perfetto_rocm._native.builder import ColumnBuilder
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.columns import Columns
from perfetto_rocm.model.variants import VARIANT, VariantFinder

Kind: TypeAlias = Literal["integer", "real", "text"]


class Filled(NamedTuple):
    columns: Columns
    mistyped: dict[str, int]  # So many values of each column were of another kind.


class Filling:
    """The columns in `repeating` get a row for each variant, and VARIANT joins the others."""

    def __init__(
        self, kinds: Mapping[str, Kind], strings: StringPool, repeating: Collection[str]
    ) -> None:
        self.builders = {
            name: ColumnBuilder(kind, strings, name in repeating) for name, kind in kinds.items()
        }
        self._repeating = {name: own for name, own in self.builders.items() if name in repeating}
        self._finder = VariantFinder()

    def set_variants_aside(self) -> None:
        """Call this now and then, between two rows."""
        if self._repeating:
            self._finder.add({name: own.so_far() for name, own in self._repeating.items()})
            for builder in self._repeating.values():
                builder.clear()

    def finish(self) -> Filled:
        self.set_variants_aside()
        columns = {name: builder.finish() for name, builder in self.builders.items()}
        if self._repeating:
            columns[VARIANT], variants = self._finder.finish()
            columns |= variants
        return Filled(columns, {name: own.mistyped for name, own in self.builders.items()})
