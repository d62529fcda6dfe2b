"""The trace of a diff marks the launches behind the regression, whatever was compared."""

import pytest

from perfetto_rocm import diff
from tests.support.decoded_trace import DecodedTrace
from tests.support.kineto import Kineto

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
