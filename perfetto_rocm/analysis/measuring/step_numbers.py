"""Tell the numbers that count steps, as in `step 3`, from those that name a thing, as `layer 3`.

A loop names its layers again in every step, and never names a step again. So the numbers of a
family of names count steps only if no name of that family comes twice in a process.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from perfetto_rocm._native.joins import factorize, group_rows
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.columns import Ints
from perfetto_rocm.model.texts import each_text

NUMBER = re.compile(r"([0-9]+)")
ANY_NUMBER = "*"
# These match the text before a number. `step 3` and `iter3` may count, and `conv3` does not.
MAY_COUNT = re.compile(r"(?i)(^|[^a-z]|step|iter|iteration|epoch|batch)$")
# A capture of one step names its layers only once too.
NAMES_A_PART = re.compile(r"(?i)(layer|block|stage|expert|head|rank|gpu|device|stream)s?[\W_]*$")


class StepNumbers:
    """`ids` are the names of all ranges of one kind, in the order of time.

    To fold a name that is alone in its family joins no rows, and only lines it up with other runs.
    Millions of names may all differ, so their pieces are compared by their hashes, in columns.
    """

    def __init__(self, ids: Ints, strings: StringPool, folds_lone_names: bool = True) -> None:
        # A family is the text between its names' numbers. Each has the places that count steps.
        self._places: dict[tuple[str, ...], list[int]] = {}
        codes, firsts = factorize(ids)
        names, repeats = ids[firsts], np.bincount(codes) > 1
        hashes = (hash(tuple(NUMBER.split(name)[::2])) for name in each_text(names, strings))
        families, firsts = factorize(np.fromiter(hashes, np.int64, len(names)))
        members, bounds = group_rows(families, len(firsts))
        has_repeats = np.bincount(families, repeats).data
        for (first, past), is_repeated in zip(pairwise(bounds.data), has_repeats, strict=True):
            if not is_repeated and (folds_lone_names or past - first > 1):
                own = names[members[first:past]]
                pieces = NUMBER.split(strings[max(own[0], 0)])
                if places := list(_counting_places(pieces, own, strings)):
                    self._places[tuple(pieces[::2])] = places

    def fold(self, name: str, escape: Callable[[str], str] = str) -> str:
        """Put ANY_NUMBER for each number that counts steps, and escape the rest."""
        pieces = NUMBER.split(name)
        if not (places := self._places.get(tuple(pieces[::2]))):
            return escape(name)
        pieces = list(map(escape, pieces))
        for place in places:
            pieces[place] = ANY_NUMBER
        return "".join(pieces)


def _counting_places(first: list[str], family: Ints, strings: StringPool) -> Iterator[int]:
    """In `step 3 part 1`, the step's number changes and never comes back, and the part's does."""
    for place in range(1, len(first), 2):
        if not MAY_COUNT.search(first[place - 1]) or NAMES_A_PART.search(first[place - 1]):
            continue
        if len(family) == 1:
            # A name that comes alone, as `ProfilerStep#25` may, counts only by a number at its end.
            counts = first[place + 1 :] == [""]
        else:
            hashes = (hash(NUMBER.split(name)[place]) for name in each_text(family, strings))
            numbers = np.fromiter(hashes, np.int64, len(family))
            changes = int(np.count_nonzero(numbers[1:] != numbers[:-1]))
            counts = len(factorize(numbers)[1]) == changes + 1 > 1
        if counts:
            yield place
