"""Link GPU work to the host call that launched it, for sources that record correlation ids."""

import numpy as np

from perfetto_rocm._native.joins import find_rows, gather
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.columns import ABSENT, Ints, absent, rows_where, rows_with
from perfetto_rocm.model.events import COPY_CATEGORY, KERNEL_CATEGORY, CallKind, Calls
from perfetto_rocm.support.cores import by_rows


def find_launches(calls: Calls, corr_ids: Ints, strings: StringPool) -> tuple[Ints, Ints]:
    """Return the row and the start of the call with each correlation id. Id 0 means none."""
    if not len(corr_ids):
        return absent(0), calls.start[:0].copy()
    keys = np.empty_like(calls.corr_id)
    of_gpu = [strings.intern(category) for category in (KERNEL_CATEGORY, COPY_CATEGORY)]

    def fill_keys(own: Ints, ids: Ints, category: Ints) -> None:
        own[:] = ids
        own[(ids == 0) | (category == of_gpu[0]) | (category == of_gpu[1])] = ABSENT

    by_rows(fill_keys, keys, calls.corr_id, calls.category)
    # A range can share its id with a call in it, and is the launch only if no call is.
    ranges = rows_where(lambda kind: kind != CallKind.CALL, calls.kind)
    range_keys = keys[ranges]
    keys[ranges] = ABSENT
    rows = find_rows(keys, corr_ids)
    missing = rows_with(rows, ABSENT)
    rows[missing] = gather(ranges, find_rows(range_keys, corr_ids[missing]))
    return rows, gather(calls.start, rows)
