import random
from collections import Counter

import pytest

from tests.support.rocpd_builder import CPU


def value_at(series, time):
    return [0, *(value for at, value in series if at <= time)][-1]


def test_bytes_in_flight_equal_a_sum_at_every_moment(run, converted):
    chance = random.Random(0)
    copies = [
        (
            chance.randrange(60),
            chance.randrange(9),
            chance.choice([CPU, 1]),
            chance.randrange(2**31),
        )
        for _ in range(80)
    ]
    for start, length, dst, size in copies:
        run.copy((start, start + length), src=0, dst=dst, size=size)

    counters = converted(run).counters

    for agent, label in ((CPU, "CPU 0"), (1, "GPU 1")):
        for time in range(70):
            expected = sum(
                size for start, n, dst, size in copies if dst == agent and start <= time < start + n
            )
            assert value_at(counters[f"In-flight bytes to {label}"], time) == expected


@pytest.mark.parametrize("seed", range(5))
def test_live_bytes_equal_a_replay_of_the_allocations(seed, run, converted):
    chance, live, expected, counts = random.Random(seed), {}, [], Counter()
    for time in range(0, 600, 3):
        address, agent, size = chance.randint(1, 6), chance.randrange(2), chance.randint(1, 2**31)
        if chance.random() < 0.5:
            run.memory("ALLOC", (time, time + 1), address, size, agent=agent)
            counts["missed_free"] += address in live
            live[address] = (agent, size)
        else:
            run.memory("FREE", (time, time + 1), address)
            counts["unmatched_free"] += live.pop(address, None) is None
        expected.append((time + 2, sum((Counter({a: n}) for a, n in live.values()), Counter())))

    trace = converted(run)

    for time, totals in expected:
        for gpu in range(2):
            assert value_at(trace.counters[f"Live bytes on GPU {gpu}"], time) == totals[gpu]
    assert trace.counts == counts
    assert len(trace.of("rocm_memory_allocate")) == 200


def test_scratch_is_matched_by_its_queue(run, converted):
    run.memory("ALLOC", (1, 2), 0, 100, agent=0, level="SCRATCH", queue=1)
    run.memory("ALLOC", (3, 4), 0, 30, agent=0, level="SCRATCH", queue=2)
    run.memory("RECLAIM", (5, 6), 0, level="SCRATCH", queue=1)
    run.memory("FREE", (7, 8), 0)

    trace = converted(run)

    assert trace.counters == {"Live scratch bytes on GPU 0": [(2, 100), (4, 130), (5, 30)]}
    assert [s.name for s in trace.of("rocm_scratch_memory")] == ["ALLOC", "ALLOC", "RECLAIM"]
    assert trace.counts == {}


def test_counters_are_summed_over_instances_and_never_over_kernels(run, converted):
    run.kernel("a", (10, 30), counters=[("SQ_WAVES", 1), ("GRBM_COUNT", 0.5), ("SQ_WAVES", 2)])
    run.kernel("none", (12, 13))
    run.kernel("b", (20, 25), counters=[("SQ_WAVES", 7)])
    run.kernel("c", (40, 50), counters=[("SQ_WAVES", 9)])

    trace = converted(run)

    assert [s.args.get("SQ_WAVES") for s in trace.slices] == [3, None, 7, 9]
    assert trace.named("a").args["GRBM_COUNT"] == 0.5
    assert trace.counters["SQ_WAVES [GPU 0] per kernel"] == [
        (10, 3),
        (20, 7),
        (25, 3),
        (30, 0),
        (40, 9),
        (50, 0),
    ]
    assert trace.result.counter_values == 5


def test_a_folded_gpu_shows_how_busy_it_is(run, converted):
    run.kernel("a", (0, 30_000), stream=2)
    run.kernel("overlaps", (10_000, 50_025), stream=10)
    run.kernel("b", (90_000, 100_000), stream=10)

    busy = converted(run).counters["GPU 0 busy"]

    times = (20_000, 50_050, 70_000, 95_000, 100_000)
    assert [value_at(busy, time) for time in times] == [100, 25, 0, 100, 0]
