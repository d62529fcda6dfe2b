"""The types of what a report prints as JSON."""

from collections.abc import Iterable, Mapping, Sized
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]


class LongTable(Sized, Iterable[Mapping[str, Any]]):
    """It stands for a list of rows that is too long to hold, at a report's top level.

    All its rows have the same keys.
    """
