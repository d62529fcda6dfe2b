"""The trace of a diff marks the launches behind the regression, whatever was compared."""

from collections import Counter

import pytest

from perfetto_rocm import diff
from tests.support.decoded_trace import DecodedTrace
from tests.support.kineto import Kineto
from tests.support.rocpd_builder import RocpdBuilder

STEPS, USUAL, SLOW = 10, 100, 190  # Times are in microseconds.


def write_run(path, time_in_head):
    """Two parts of a model launch one kernel, with different grids. Only the head's time varies."""
    trace, now = Kineto(), 0
    for step in range(STEPS):
        first = now
        for part, time, grid in (("body", USUAL, 1), ("head", time_in_head, 2)):
            start, now = now, now + 10 + time
            trace.launch(start + 5, ("gemm", start + 10, now), grid=[grid, 1, 1], block=[64, 1, 1])
            trace.host("user_annotation", part, start + 2, now - 3)
            trace.host("python_function", f"nn.Module: {part.title()}_0", start + 3, now - 4)
            trace.host("cpu_op", f"aten::{part}", start + 4, now - 5)
        trace.host("user_annotation", f"step {step}", first, now - 1)
        trace.host("python_function", "nn.Module: Net_0", first + 1, now - 2)
    return trace.write(path)


@pytest.mark.parametrize(
    "options", [{"by": "op"}, {"by": "module"}, {"by": "range"}, {"by_shape": True}], ids=str
)
def test_only_the_slower_launches_of_a_kernel_are_marked(options, tmp_path):
    base, new = (write_run(tmp_path / f"{time}.json", time) for time in (USUAL, SLOW))

    result = diff(base, new, trace=tmp_path / "both.pftrace", **options)

    assert result.verdict == "regression"
    kernels = DecodedTrace(tmp_path / "both.pftrace").of("rocm_kernel_dispatch")
    kernels.sort(key=lambda event: event.pid)
    assert [(event.name, event.args.get("regressed")) for event in kernels] == 2 * STEPS * [
        ("gemm", None),
        ("REGRESSED gemm", 1),
    ]


def write_ranges(path, places, slower):
    """Each place is the names of some ranges, the outermost first, around a kernel of its own."""
    run, now = RocpdBuilder(), 1000
    for step in range(STEPS):
        for place in places:
            time = 1000 * (SLOW if place in slower else USUAL)
            launch = run.call("hipLaunchKernel", (now + 10, now + 20))
            run.kernel(f"in {place}", (now + 30, now + 30 + time), launch=launch)
            for depth, name in enumerate(place.split()):
                function = "roctxRangeStartA" if name.startswith("~") else "roctxThreadRangeA"
                text = name.lstrip("~").replace("#", str(step))
                run.range(text, (now + depth, now + 29 - depth), function=function)
            now += time + 100
    return run.write(path)


@pytest.mark.parametrize(
    ("places", "slower", "marked"),
    [
        (["step#", "stepwise"], ["step#"], ["step#"]),
        (["a", "b a", ""], ["a"], ["a"]),
        (["a", "~b", ""], [""], [""]),
        (["a", "~a", "~b"], ["~a"], ["~a"]),
        (["a", "a b", "c"], ["a b"], ["a b"]),
        (["a", "a b", "c"], ["a"], ["a", "a b"]),
    ],
    ids=["folded", "same name", "no range", "start/stop", "inner", "outer"],
)
def test_the_kernels_of_the_range_that_is_blamed(places, slower, marked, tmp_path):
    base = write_ranges(tmp_path / "base.db", places, [])
    new = write_ranges(tmp_path / "new.db", places, slower)

    diff(base, new, by="range", trace=tmp_path / "both.pftrace")

    kernels = DecodedTrace(tmp_path / "both.pftrace").of("rocm_kernel_dispatch")
    found = Counter(event.args["full_name"] for event in kernels if event.args.get("regressed"))
    assert found == {f"in {place}": 2 * STEPS for place in marked}


def test_work_from_before_the_capture_is_not_compared_or_marked(tmp_path):
    for time in (USUAL, SLOW):
        run = Kineto()
        run.host("kernel", "gemm", 0, 50, device=0, stream=1)
        for now in range(100, 2100, 200):
            run.launch(now, ("gemm", now + 5, now + 5 + time))
        run.write(tmp_path / f"{time}.json")

    diff(tmp_path / f"{USUAL}.json", tmp_path / f"{SLOW}.json", trace=tmp_path / "both.pftrace")

    kernels = DecodedTrace(tmp_path / "both.pftrace").of("rocm_kernel_dispatch")
    assert [event.dur for event in kernels if event.name == "gemm"] == [50_000] * 2
