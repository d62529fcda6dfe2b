"""An operator with hundreds of shapes, none of which has a main share of the time."""

import random

import pytest

from perfetto_rocm import diff
from tests.support.rocpd_builder import RocpdBuilder

STEPS = 600


@pytest.fixture
def serving(tmp_path):
    def write(seed, add=10_000, fixed=20_000, mm=200_000):
        run, draw = RocpdBuilder(), random.Random(seed)
        for step in range(STEPS):
            work = [("mm", 7, mm), ("add", draw.randrange(100, 300), add), ("add", 8, fixed)]
            for place, (name, size, length) in enumerate(work):
                time = 10**6 * step + 300_000 * place
                run.range(f"aten::{name}, op_id = {time}, sizes = [[{size}]]", (time, time + 900))
                launch = run.call("hipLaunchKernel", (time + 1, time + 9))
                run.kernel(name, (time + 10, time + 10 + length), launch=launch)
        return run.write(tmp_path / f"{seed}-{add}-{fixed}-{mm}.db")

    return write


def causes(base, new, **options):
    found = diff(base, new, by="op", **options).to_dict()["causes"]
    return [(cause["kernel"], cause["change"]) for cause in found]


def test_another_draw_of_sizes_is_no_regression(serving):
    assert diff(serving(1), serving(2), by="op").verdict == "pass"


@pytest.mark.parametrize("seed", [1, 2])
def test_a_slowdown_of_all_minor_shapes_adds_up(serving, seed):
    found = causes(serving(1, mm=20_000), serving(seed, add=14_000, mm=20_000))
    assert found == [("aten::add (other shapes)", STEPS * 4_000)]


def test_a_main_shape_keeps_its_row(serving):
    assert causes(serving(1), serving(2, fixed=24_000)) == [("aten::add (8)", STEPS * 4_000)]


@pytest.mark.parametrize(
    ("aliases", "title"), [({}, "aten::add"), ({"plus": ["aten::add"]}, "plus")]
)
def test_ignoring_some_shapes_leaves_the_others_gated(serving, aliases, title):
    found = causes(serving(1), serving(1, add=14_000), ignore=["aten::add (10?)"], aliases=aliases)
    assert [name for name, _ in found] == [f"{title} (other shapes)"]


def test_a_small_fixed_shape_fails_by_itself_over_several_runs(serving):
    base = [serving(seed, fixed=1_000 + seed) for seed in range(3)]
    new = [serving(seed, fixed=2_000 + seed) for seed in range(3, 6)]
    assert causes(base, new) == [("aten::add (8)", STEPS * 1_003)]


def test_a_shape_is_main_among_what_is_not_ignored(serving):
    found = causes(serving(1, fixed=1_000), serving(2, fixed=2_000), ignore=["aten::mm"])
    assert found == [("aten::add (8)", STEPS * 1_000)]
