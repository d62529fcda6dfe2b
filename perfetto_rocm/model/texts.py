"""Work on a column of strings once for each distinct one. There may be millions of those."""

from collections.abc import Callable, Iterator

import numpy as np

from perfetto_rocm._native.joins import factorize, gather
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.columns import ABSENT, Ints, Mask


def each_text(ids: Ints, strings: StringPool) -> Iterator[str]:
    """Yield each row's text, which is empty for ABSENT, without keeping any."""
    return map(strings.__getitem__, ids.clip(0).data)


def distinct_texts(ids: Ints, strings: StringPool) -> Iterator[str]:
    return each_text(ids[factorize(ids)[1]], strings)


def map_text(
    ids: Ints,
    strings: StringPool,
    convert: Callable[[str], int],
    dtype: type[np.int32 | np.int64] = np.int32,
) -> Ints:
    codes, firsts = factorize(ids)
    converted = (ABSENT if id == ABSENT else convert(strings[id]) for id in ids[firsts].data)
    return gather(np.fromiter(converted, dtype, len(firsts)), codes)


def text_is(ids: Ints, strings: StringPool, test: Callable[[str], object]) -> Mask:
    found: Mask = map_text(ids, strings, lambda text: bool(test(text))) == 1
    return found
