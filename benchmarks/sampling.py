"""The cadence of sampling beside a busy queue, on the fake SDK: python -m benchmarks.sampling

Exits 1 if a target is missed.
"""

import os
import sys
import tempfile
from pathlib import Path

import perfetto_rocm
from benchmarks.report import report
from tests.fake_rocm import FakeRocm

KERNELS = 600  # Of 5 ms each.


def mean_interval(rocm, trace):
    command = [rocm / "bin/workload", "busy", "1", str(KERNELS)]
    perfetto_rocm.record(
        command, trace, sdk=rocm, sample_counters="SQ_WAVES", sample_interval="1ms"
    )
    table = perfetto_rocm.load(trace).counters
    return (table["end"] - table["time"])[table["agent"] == 1].mean() / 1e6


def measure(folder):
    rocm, trace = FakeRocm(folder)(), folder / "out.pftrace"
    os.environ["FAKE_READ_US"] = "100"
    ours = mean_interval(rocm, trace)
    os.environ["FAKE_SHARED_QUEUE"] = "1"
    waiting = mean_interval(rocm, trace)
    yield "mean interval, ms", ours, None
    yield "its distance from the 1 ms asked for, %", 100 * abs(ours - 1), 5
    yield "mean interval of a sampler that waits its turn, ms", waiting, None
    yield "ours / that", ours / waiting, None


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(report(measure(Path(name))))
