"""Time scoped conversions beside the unscoped one, on one core: python -m benchmarks.scope

Needs 6 GB of disk. Exits 1 if a target is missed.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmarks import captures
from benchmarks.convert import MIB, race
from benchmarks.report import report
from tests.support.rocpd_builder import RocpdBuilder

# Most keep nearly everything, which is the dear case: all the choosing, and all the writing.
SCOPES = [
    "--range-include step",
    "--range-exclude rare",
    "--range-include step/*/attn",
    "--range-include epoch,regex:s.* --range-threads process --range-occurrence 2-",
    "--kernel-exclude fill --kernel-iteration-range 2- --start 1% --end 99%",
]


def write_seed(path):
    """A tenth of its events are ranges, three deep, and a third of the rest are kernels."""
    run, time = RocpdBuilder(), 1000
    for step in range(100):
        begun = time
        for name in ("attn", "rare" if step == 50 else "mlp"):
            first = time
            for index in range(6):
                run.call("hipGetLastError", (time + 10, time + 20))
                launch = run.call("hipLaunchKernel", (time + 30, time + 90), args={"stream": "0x1"})
                kernel = "gemm" if step else "fill"
                run.kernel(kernel, (time + 500, time + 590), stream=1 + index % 2, launch=launch)
                time += 100
            run.range(name, (first + 2, time - 2))
        run.range("layer", (begun + 1, time - 1))
        run.range("step", (begun, time))
    run.range("epoch", (999, time), function="roctxProcessRangeA")
    return run.write(path)


def measure(folder, events, rounds):
    capture, output = folder / "run.db", folder / "out.pftrace"
    captures.scale(write_seed(folder / "seed.db"), capture, events)
    ours = [Path(sys.executable).with_name("perfetto-rocm"), "convert", "-q", capture, "-o", output]
    costs = race({scope: [*ours, *scope.split()] for scope in ("", *SCOPES)}, rounds, output)
    yield "unscoped, seconds", costs[""].seconds, None
    yield "unscoped, peak MiB", costs[""].peak_bytes / MIB, None
    for scope in SCOPES:
        yield scope[:64], costs[scope].seconds / costs[""].seconds, 1.2
    yield "scoped, peak MiB", max(costs[scope].peak_bytes for scope in SCOPES) / MIB, None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        return report(measure(Path(folder), arguments.events, arguments.rounds))


if __name__ == "__main__":
    sys.exit(main())
