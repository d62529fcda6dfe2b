"""Where sizes are dynamic, a kernel has about as many grids as launches."""

import random
from collections import Counter
from fractions import Fraction
from math import ceil

import pytest

from perfetto_rocm import convert, kernels
from tests.kernels.gpu import kinds, launch, write_run

COMPUTE_UNITS = 304
# So many workgroups of each size fit a compute unit, which has room for 32 waves.
RESIDENT = {64: 32, 192: 10, 256: 8}


def idle_by_grid(workgroups, size):
    return max(1 - Fraction(workgroups * size // 64, COMPUTE_UNITS * 4), 0)


def idle_by_last_round(workgroups, size):
    rounds = Fraction(workgroups, COMPUTE_UNITS * RESIDENT[size])
    return 1 - rounds / ceil(rounds) if rounds > 1 else 0


@pytest.mark.parametrize("through_a_trace", [False, True])
@pytest.mark.parametrize(
    ("kind", "idle_share", "workgroups"),
    [
        ("small_grid", idle_by_grid, range(1, 400)),
        ("last_round", idle_by_last_round, range(3050, 3300)),
    ],
)
def test_shapes_add_up_over_processes(kind, idle_share, workgroups, through_a_trace, tmp_path):
    draw, times, counts = random.Random(1), Counter(), Counter()
    for pid in range(71, 76):
        launches = [launch("other", workgroups=pid)]
        for _ in range(300):
            shape = draw.choice(workgroups), draw.choice(list(RESIDENT))
            duration = draw.randrange(20_000, 90_000)
            launches.append(launch(workgroups=shape[0], size=shape[1], duration=duration))
            times[shape] += duration
            counts[shape] += 1
        draw.shuffle(launches)
        source = write_run(tmp_path / "run", *launches, pid=pid)
    if through_a_trace:
        convert(source, tmp_path / "run.pftrace")
        source = tmp_path / "run.pftrace"

    page, other = kernels(source).to_dict()["kernels"]

    assert (page["launch_shapes"], other["launch_shapes"]) == (len(times), 5)
    assert (page["count"], page["total_ns"]) == (1500, times.total())
    ((main, time),) = times.most_common(1)
    shown = page["launch"]
    assert (shown["workgroups"], shown["workgroup"][0]) == main
    assert (shown["count"], shown["total_ns"]) == (counts[main], time)
    losses = {shape: idle_share(*shape) * time for shape, time in times.items()}
    worst = max(losses, key=losses.get)
    (finding,) = (finding for finding in page["findings"] if finding["kind"] == kind)
    assert finding["ceiling_ns"] == round(sum(losses.values()))
    assert f" {worst[0]:,} workgroups" in finding["text"]
    assert f"with {counts[worst]} of 1,500 launches" in finding["text"]


@pytest.mark.parametrize(("usual", "rare", "waves"), [(16384, 65536, 4), (65536, 16384, 1)])
def test_occupancy_is_that_of_most_time(usual, rare, waves, page):
    """The rare shape takes longer than any other one, and a thirtieth of all time."""
    varied = (launch(workgroups=30_000 + step, lds=usual) for step in range(90))
    found = page(*varied, *[launch(workgroups=30_400, lds=rare)] * 3)
    assert (found["launch"]["lds"], found["occupancy"]["waves_per_simd"]) == (usual, waves)
    assert ("low_occupancy" in kinds(found)) == (waves == 1)


@pytest.mark.parametrize(("long_launches", "is_too_short"), [(1, True), (10, False)])
def test_short_launches_count_by_their_time(long_launches, is_too_short, page):
    short = [launch(workgroups=3040, duration=2_000)] * 90
    found = page(*short, *[launch(duration=60_000)] * long_launches)
    assert found["mean_ns"] < 10_000 and ("too_short" in kinds(found)) == is_too_short


def test_low_occupancy_describes_the_main_shape(page):
    varied = (launch(workgroups=30_000 + step, lds=32768) for step in range(50))
    found = page(*varied, launch(workgroups=30_400, lds=65536, duration=2_000_000))
    (text,) = (row["text"] for row in found["findings"] if row["kind"] == "low_occupancy")
    assert text.startswith("A SIMD holds 2 of 8 waves")
