"""Slowdowns and changes of work that a kernel's total or median would hide."""

import pytest

from perfetto_rocm import diff, summary
from tests.support.kineto import Kineto
from tests.support.rocpd_builder import RocpdBuilder
from tests.support.sql import execute


def first_lines(result):
    return "\n".join(str(result).splitlines()[:4])


@pytest.mark.parametrize("runs", [1, 3])
def test_fewer_launches_that_are_each_slower(program, runs):
    others = {"softmax": None, "tiny": None}
    base = program.several(runs, others, steps=150)
    result = diff(base, program.several(runs, others | {"gemm": 90_000}, steps=99))
    (cause,) = result.to_dict()["causes"]
    assert (result.verdict, cause["kernel"], cause["metric"]) == (
        "regression",
        "gemm",
        "launch_time",
    )
    assert cause["relative_change"] == pytest.approx(0.5, abs=0.03)


def test_fewer_launches_that_each_do_more(program):
    doubled = {"gemm": 110_000, "softmax": 70_000}
    result = diff(program(grid=(64, 1, 1)), program(doubled, steps=5, grid=(128, 1, 1)))
    assert str(result).startswith("PASS: no threshold was crossed; the work changed\n")


def test_a_slightly_larger_grid_excuses_little(program):
    new = program({"gemm": 90_000}, steps=6, grid=(132, 1, 1))
    assert diff(program(grid=(128, 1, 1)), new).verdict == "regression"


def test_a_noisy_count_far_over_its_budget(program):
    base, new = ([program(steps=n) for n in side] for side in ([10, 11, 10], [11, 15, 19]))
    data = diff(base, new, budgets={"launches": 2}, per_launch=True).to_dict()
    assert (data["verdict"], data["causes"][0]["metric"]) == ("inconclusive", "launches")


def test_one_launch_that_is_left_shows_nothing(program):
    assert diff(program(), program({"gemm": 200_000}, steps=1)).verdict == "pass"


def test_a_tail_such_as_real_reruns_have(program):
    new = program({"fill": lambda step: 7_000 if step % 3 else 11_300}, steps=100)
    result = diff(program({"fill": 7_000}, steps=100), new)
    assert result.verdict == "pass" and "may rise by more if its median held" in str(result)


def test_a_third_of_the_launches_take_much_longer(program):
    new = program({"softmax": lambda step: 39_000 if step % 3 else 63_000}, steps=100)
    assert diff(program(steps=100), new).verdict == "inconclusive"


def test_a_fifth_of_the_launches_take_twice_as_long(program):
    """Neither the median nor the upper quartile moves, and the total rises by a fifth."""
    new = program({"softmax": lambda step: 39_000 if step % 5 else 78_000}, steps=100)
    assert diff(program(steps=100), new).verdict == "inconclusive"


def test_a_renamed_kernel_is_not_among_what_is_ruled_out(program):
    result = diff(program.several(3), program.several(3, {"gemm": None, "gemm2": 60_000}))
    assert "is ruled out in what both sides run; the work changed" in first_lines(result)
    assert "gemm2: is new, and takes" in first_lines(result) and "--alias" in str(result)


def test_dropping_the_short_launches_is_no_slowdown(program):
    base = program({"gemm": lambda step: 60_000 if step < 4 else 5_000})
    assert diff(base, program(steps=4)).verdict == "pass"


def test_fewer_slower_launches_of_an_unknown_grid(tmp_path):
    def trace(count, length):
        run = Kineto()
        for step in range(count):
            run.launch(200 * step, ("k", 200 * step + 10, 200 * step + 10 + length))
        return run.write(tmp_path / f"{count}.json")

    result = diff(trace(15, 100), trace(9, 150))
    assert (result.verdict, result.to_dict()["more_runs"]) == ("inconclusive", None)
    assert "without grid sizes" in str(result)
    assert diff(trace(15, 100), trace(9, 150), per_launch=True).verdict == "regression"


@pytest.mark.parametrize(("time", "verdict"), [(22_800, "regression"), (19_000, "pass")])
def test_a_kernel_that_gained_an_argument(program, time, verdict):
    data = diff(program({"_Z5scalePfi": 20_000}), program({"_Z5scalePfii": time})).to_dict()
    (scale,) = (kernel for kernel in data["kernels"] if kernel["name"] == "scale")
    assert (data["verdict"], scale["matched_by"], data["appeared"]) == (verdict, "short_name", [])
    assert scale["checks"][0]["change"] == 10 * (time - 20_000)


def test_overloads_that_a_short_name_cannot_tell_apart(program):
    base = program({"_Z5scalePfi": 9_000, "_Z5scalePdi": 20_000})
    data = diff(base, program({"_Z5scalePfii": 9_000, "_Z5scalePdii": 20_000})).to_dict()
    assert (len(data["appeared"]), len(data["vanished"])) == (2, 2)


@pytest.mark.parametrize(
    ("slow_launches", "verdict"), [(40, "regression"), (5, "inconclusive"), (1, "pass")]
)
def test_a_total_that_doubles_through_some_launches(program, slow_launches, verdict):
    def tail(step):
        return 8_700 + (step < slow_launches) * 870_000 // slow_launches

    base, new = (program({"tail": time}, steps=100) for time in (8_700, tail))
    assert diff(base, new).verdict == verdict


@pytest.mark.parametrize(
    ("gap", "options", "verdict"),
    [
        (240_000, {}, "inconclusive"),
        (105_000, {}, "inconclusive"),
        (90_000, {}, "pass"),
        (240_000, {"ignore_metrics": ["span"]}, "pass"),
        (240_000, {"budgets": {"span": "900%"}}, "pass"),
    ],
)
def test_longer_gaps_between_the_same_kernels(program, gap, options, verdict):
    assert diff(program(), program(gap=gap), **options).verdict == verdict


def test_scratch_memory(program):
    base, new = program(), program()
    table = f"rocpd_kernel_dispatch{RocpdBuilder().suffix}"
    execute(base, f"UPDATE {table} SET private_segment_size = 0")
    execute(new, f"UPDATE {table} SET private_segment_size = 512 * (kernel_id = 3)")

    result = diff(base, new)

    assert str(result).startswith("PASS: no threshold was crossed; scratch memory rose\n")
    assert "tiny: scratch memory 0 B -> 512 B" in first_lines(result)
    (cause,) = diff(base, new, config="ci_gate").to_dict()["causes"]
    assert (cause["kernel"], cause["metric"], cause["status"]) == ("tiny", "scratch", "regression")
    assert diff(new, base, config="ci_gate").verdict == "pass"
    allowed = {"tiny": {"scratch": 512}}
    assert diff(base, new, config="ci_gate", kernel_budgets=allowed).verdict == "pass"


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_smaller_grid_is_no_improvement(program, tmp_path, is_stored):
    base = program(grid=(128, 1, 1))
    if is_stored:
        summary(base, save_baseline=(base := tmp_path / "baseline.json"))
    result = diff(base, program({"gemm": 30_000}, grid=(32, 1, 1)))
    assert str(result).startswith("PASS: no threshold was crossed; the work changed\n")
    assert "gemm: grid 128 -> 32" in first_lines(result)
    assert "improved" not in str(result)
