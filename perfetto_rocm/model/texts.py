"""Work on a column of strings once for each distinct one."""

from collections.abc import Callable

import numpy as np

from perfetto_rocm._native.joins import gather
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.columns import ABSENT, Ints, Mask, distinct


def map_text(ids: Ints, strings: StringPool, convert: Callable[[str], int]) -> Ints:
    codes, used = distinct(ids)
    converted = [ABSENT if id == ABSENT else convert(strings[id]) for (id,) in used]
    return gather(np.array(converted, np.int32), codes)


def text_is(ids: Ints, strings: StringPool, test: Callable[[str], object]) -> Mask:
    found: Mask = map_text(ids, strings, lambda text: bool(test(text))) == 1
    return found
