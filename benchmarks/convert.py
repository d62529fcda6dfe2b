"""Time `convert` on one core beside its baselines: python -m benchmarks.convert

Needs Linux, a C compiler, SQLite's headers (Debian: libsqlite3-dev) and 7 GB of disk.
Exits 1 if a target is missed.
"""

import argparse
import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import perfetto_rocm
from benchmarks import captures
from benchmarks.report import report
from perfetto_rocm.sources.sqlite.database import Database, quoted

HERE = Path(__file__).parent
MIB = 1 << 20


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int


def run(command):
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"failed: {command}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss * 1024)


def touch_memory(size):
    """Some virtual machines give free pages back to their host, and then pay 40 times for each."""
    subprocess.run([sys.executable, "-c", f"import numpy; numpy.ones({size}, bool)"], check=True)


def race(commands, rounds, output):
    """Run the commands in turn, so that drift hits all alike. The first round only warms up."""
    costs = {name: [] for name in commands}
    for _ in range(rounds + 1):
        for name, command in commands.items():
            shutil.rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)
            if costs[name] and costs[name][0].peak_bytes > 100 * MIB:
                touch_memory(2 * costs[name][0].peak_bytes)
            costs[name].append(run(command))
    return {
        name: Cost(
            statistics.median(c.seconds for c in measured[1:]), max(c.peak_bytes for c in measured)
        )
        for name, measured in costs.items()
    }


def queries_we_make(capture):
    """Ask the real reader what it reads, so that baseline (a) reads no more than we do."""
    with mock.patch.object(
        Database, "read_columns", autospec=True, side_effect=Database.read_columns
    ) as spy:
        perfetto_rocm.load(capture)
    for _, table, kinds, *_ in (call.args for call in spy.call_args_list):
        yield "".join(kind[0] for kind in kinds.values())
        yield f"SELECT {', '.join(map(quoted, kinds))} FROM {quoted(table)}"


def measure(seed, folder, events, rounds):
    """Yield a label, a measured value and the most that it may be."""
    trace, stepper = folder / "out.pftrace", folder / "step_rows"
    subprocess.run(["cc", "-O2", HERE / "step_rows.c", "-o", stepper, "-lsqlite3"], check=True)
    tiny, plain, small, large = (folder / f"{name}.db" for name in ("tiny", "plain", "1x", "10x"))
    captures.scale(seed, tiny, 1000, ["kernel_dispatch"])
    plain_events = captures.scale(seed, plain, 100_000)
    counts = {
        small: captures.scale(seed, small, events),
        large: captures.scale(seed, large, 10 * events),
    }
    queries = list(queries_we_make(seed))
    os.sync()

    def ours(capture):
        return [
            Path(sys.executable).with_name("perfetto-rocm"),
            "convert",
            "-q",
            capture,
            "-o",
            trace,
        ]

    commands = {"(b)": [sys.executable, "-m", "benchmarks.plain_converter", plain, trace]}
    for capture in counts:
        commands |= {
            f"(a) {capture.stem}": [stepper, capture, *queries],
            capture.stem: ours(capture),
        }
    costs = race(commands, rounds, trace)
    costs |= race(
        {"numpy": [sys.executable, "-c", "import numpy"], "tiny": ours(tiny)}, 8 * rounds, trace
    )
    for name, cost in costs.items():
        print(f"{name:8} {cost.seconds:7.3f} s")
    seconds = {name: cost.seconds for name, cost in costs.items()}

    for capture, count in counts.items():
        name = capture.stem
        run(ours(capture))
        yield f"{count:,} events: time / (a)", seconds[name] / seconds[f"(a) {name}"], 1
        yield f"{count:,} events: trace bytes per event", trace.stat().st_size / count, 119
    per_event = (seconds["1x"] / counts[small]) / (seconds["(b)"] / plain_events)
    yield f"time per event / (b), or {1 / per_event:.0f} times faster", per_event, 1 / 20
    yield "time for ten times the events", seconds["10x"] / seconds["1x"], 12
    yield "1,000 kernels: time / importing numpy", seconds["tiny"] / seconds["numpy"], 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=Path, help="a real capture to repeat, not a generated one")
    parser.add_argument("--events", type=int, default=1_000_000, help="in the smaller capture")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    compileall.compile_dir(perfetto_rocm.__path__[0], quiet=1)  # As pip does for numpy.
    with tempfile.TemporaryDirectory() as folder:
        seed = arguments.seed or captures.write_seed(Path(folder, "seed.db"))
        return report(measure(seed, Path(folder), arguments.events, arguments.rounds))


if __name__ == "__main__":
    sys.exit(main())
