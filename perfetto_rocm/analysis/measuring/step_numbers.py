"""Tell the numbers that count steps, as in `step 3`, from those that name a thing, as `layer 3`.

A loop names its layers again in every step, and never names a step again. So the numbers of a
family of names count steps if no name of that family comes twice in a process.
"""

import re
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from perfetto_rocm._native.joins import factorize, group_rows
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.columns import Ints
from perfetto_rocm.model.texts import each_text

NUMBER = re.compile(r"([0-9]+)")
ANY_NUMBER = "*"
MOST_ROWS_OF_A_LOOP = 8  # More would hide its time among the others.
# These match the text before a number. `step 3` and `iter3` may count, and `conv3` does not.
MAY_COUNT = re.compile(r"(?i)(^|[^a-z]|step|iter|iteration|epoch|batch)$")
# A capture of one step names its layers only once too.
NAMES_A_PART = re.compile(r"(?i)(layer|block|stage|expert|head|rank|gpu|device|stream)s?[\W_]*$")


class StepNumbers:
    """`ids` are the names of all ranges of one kind, in the order of time.

    Millions of them may all differ, so their pieces are compared by their hashes, in columns.
    With `adds_up`, the aim is only to keep a loop's time in one row, and not to line up runs. So a
    lone name stays whole, and many numbers fold even if they recur, as they do in each epoch.
    """

    def __init__(self, ids: Ints, strings: StringPool, adds_up: bool = False) -> None:
        self._strings, self._adds_up = strings, adds_up
        # A family is the text between its names' numbers. Each has the places that count steps.
        self._places: dict[tuple[str, ...], list[int]] = {}
        codes, firsts = factorize(ids)
        names, repeats = ids[firsts], np.bincount(codes) > 1
        hashes = (hash(tuple(NUMBER.split(name)[::2])) for name in each_text(names, strings))
        families, firsts = factorize(np.fromiter(hashes, np.int64, len(names)))
        members, bounds = group_rows(families, len(firsts))
        recurs = (np.bincount(families, repeats) > 0).data
        for (first, past), has_repeats in zip(pairwise(bounds.data), recurs, strict=True):
            family = names[members[first:past]]
            pieces = NUMBER.split(strings[max(family[0], 0)])
            places = [
                place
                for place in range(1, len(pieces), 2)
                if self._counts_steps(pieces, place, family, bool(has_repeats))
            ]
            if places:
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

    def _counts_steps(self, first: list[str], place: int, family: Ints, has_repeats: bool) -> bool:
        """In `step 3 part 1`, the step's number never comes back, and the part's does."""
        if not MAY_COUNT.search(first[place - 1]) or NAMES_A_PART.search(first[place - 1]):
            return False
        if len(family) == 1:
            # A name that comes alone, as `ProfilerStep#25` may, counts only by a number at its end.
            return first[place + 1 :] == [""] and not (has_repeats or self._adds_up)
        hashes = (hash(NUMBER.split(name)[place]) for name in each_text(family, self._strings))
        numbers = np.fromiter(hashes, np.int64, len(family))
        count = len(factorize(numbers)[1])
        if self._adds_up and count > MOST_ROWS_OF_A_LOOP:
            return True
        changes = int(np.count_nonzero(numbers[1:] != numbers[:-1]))
        return not has_repeats and count == changes + 1 > 1
