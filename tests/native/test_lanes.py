from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from perfetto_rocm._native.lanes import assign_lanes


@st.composite
def crowds(draw):
    """Enough overlap to need more lanes than are scanned in turn."""
    chance = draw(st.randoms(use_true_random=True))
    starts = [chance.randrange(200) for _ in range(draw(st.integers(1, 150)))]
    spans = [(start, start + chance.randint(1, 120)) for start in starts]
    return sorted(spans, key=lambda span: (span[0], -span[1]))


def lanes_of(spans, max_depth):
    starts, ends = (np.array(edge, np.int64) for edge in zip(*spans, strict=True))
    return assign_lanes(starts, ends, np.zeros(len(spans), int), 1, None, max_depth)[0].tolist()


def most_at_once(spans):
    return max(sum(start <= time < end for start, end in spans) for time, _ in spans)


@given(crowds())
def test_flat_events_get_the_fewest_lanes_that_keep_them_apart(spans):
    lanes = lanes_of(spans, 1)
    for (first, lane), (second, other) in combinations(zip(spans, lanes, strict=True), 2):
        assert lane != other or first[1] <= second[0]
    assert max(lanes) + 1 == most_at_once(spans)


@given(crowds(), st.integers(2, 5))
def test_events_on_a_lane_nest_and_no_deeper_than_allowed(spans, max_depth):
    lanes = lanes_of(spans, max_depth)
    for lane in set(lanes):
        own = [span for span, own in zip(spans, lanes, strict=True) if own == lane]
        assert all(a[1] <= b[0] or b[1] <= a[1] for a, b in combinations(own, 2))
        assert most_at_once(own) <= max_depth


def test_very_deep_nesting_fills_each_lane():
    assert max(lanes_of([(depth, 10**6 - depth) for depth in range(50_000)], 500)) == 99
