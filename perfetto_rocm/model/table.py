"""Tables of columns, and what the declaration of a column says."""

from collections.abc import Sequence
from functools import cache
from inspect import get_annotations
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from perfetto_rocm._native.joins import factorize
from perfetto_rocm.model.columns import ABSENT, Columns, Ints, Mask, Reals, absent
from perfetto_rocm.model.variants import VARIANT, column_of


class Column(NamedTuple):
    """The trace, its reader, `load`, `merge` and the manual all follow from this declaration."""

    meaning: str
    unit: str = ""  # Use "ns" only for timestamps: aligning clocks shifts every such column.
    # Each value is a row of this table of the capture or list of the catalogue, or an id in
    # "strings". Outputs show a thread by its tid, an agent by its number, and a string as text.
    refers_to: str = ""
    words: tuple[str, ...] = ()  # For an enumeration, these name the values from 0.
    missing: int = ABSENT  # Every row has this value if the source does not give the column.
    is_required: bool = False  # Dropping the row that this column refers to drops this row too.
    # The next two default to the column's own name. None keeps the column out of that output.
    annotation: str | None = ""
    public_name: str | None = ""
    is_real: bool = False  # `Table.declared` sets this from the column's type.


def internal(meaning: str, **facts: Any) -> Column:
    """Declare a column that neither a trace nor `load` shows as it is."""
    return Column(meaning, annotation=None, public_name=None, **facts)


class Table:
    """Columns of one length. One that was not given is filled in when it is first read.

    Its values are those of each row's variant, if `variants` has the column, or else `missing`.
    """

    __slots__ = ("__dict__", "variants")  # So `vars` has only the columns that are filled in.

    def __init__(self, variants: Columns | None = None, /, **columns: Any) -> None:
        self.variants = variants or {}
        names = self.declared().keys()
        if not columns.keys() <= names or len(set(map(len, columns.values()))) != 1:
            raise TypeError(f"{type(self).__name__} takes these, of one length: {list(names)}")
        vars(self).update(columns)

    @classmethod
    @cache
    def declared(cls) -> dict[str, Column]:
        """Return the declarations by name, a base class's first, with their names filled in."""
        found = {}
        for base in reversed(cls.__mro__):
            for name, hint in get_annotations(base).items():
                (column,) = getattr(hint, "__metadata__", [internal("")])
                found[name] = column._replace(
                    annotation=name if column.annotation == "" else column.annotation,
                    public_name=name if column.public_name == "" else column.public_name,
                    is_real=getattr(hint, "__origin__", None) == Reals,
                )
                if found[name].is_real and found[name].annotation:
                    raise TypeError(f"{name}: a column that traces show holds integers or text")
        return found

    @classmethod
    def empty(cls) -> Self:
        columns = cls.declared().items()
        return cls(
            **{name: np.empty(0) if column.is_real else absent(0) for name, column in columns}
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) < 2:
            return parts[0] if parts else cls.empty()
        names = [name for name in cls.declared() if any(part.has(name) for part in parts)]
        names = [name for name in names if name != VARIANT]  # Each part has its own variants.
        return cls(
            **{name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        )

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def has(self, name: str) -> bool:
        """Return whether it was given, was read or is among the variants. This only saves work."""
        return name in vars(self) or name in self.variants

    def possible_values(self, name: str) -> Ints:
        """Return values among which are all of the column's, without filling it in."""
        if self.has(name):
            values: Ints = (self.variants | vars(self))[name]
            return values
        return _missing(self.declared()[name], 1)

    def grouped(self, *names: str) -> tuple[Ints, Self]:
        """Group rows that agree in these columns. Return each row's group, and each group's first.

        Two groups may agree too, if they are of different variants.
        """
        keys = (name if name in vars(self) else VARIANT for name in names if self.has(name))
        columns = [getattr(self, key) for key in dict.fromkeys(keys)] or [absent(len(self))]
        codes, first_rows = factorize(*columns)
        return codes, self.take(first_rows)

    def take(self, rows: Ints | Mask | slice) -> Self:
        columns = {name: column[rows] for name, column in vars(self).items()}
        return type(self)(self.variants, **columns)

    def replace(self, **columns: NDArray[Any]) -> Self:
        return type(self)(self.variants, **(vars(self) | columns))

    if not TYPE_CHECKING:  # A type checker should still refuse a name that is not declared.

        def __getattr__(self, name):
            if name not in self.declared():
                raise AttributeError(name)
            if name in self.variants:
                return vars(self).setdefault(name, column_of(vars(self), self.variants, name))
            return vars(self).setdefault(name, _missing(self.declared()[name], len(self)))

        def __setattr__(self, name, values):
            if name != "variants" and (name not in self.declared() or len(values) != len(self)):
                raise TypeError(f"{type(self).__name__} has no column {name} of that length")
            super().__setattr__(name, values)


def _missing(column: Column, count: int) -> NDArray[Any]:
    kind = float if column.is_real else np.int64 if column.unit == "ns" else np.int32
    missing = np.nan if column.is_real else column.missing
    # Pages of zeros that nobody writes take no memory.
    return np.full(count, missing, kind) if missing else np.zeros(count, kind)
