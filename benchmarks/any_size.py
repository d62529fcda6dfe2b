"""Memory and time as captures grow: python -m benchmarks.any_size [--millions 1 10 30]

Needs Linux, a C compiler, SQLite's headers, port 9001, and 1 GB in TMPDIR, which should be a disk,
for each million events. Exits 1 if a target is missed.
"""

import argparse
import compileall
import http.client
import os
import re
import resource
import shutil
import signal
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import perfetto_rocm
from benchmarks import captures
from benchmarks.convert import HERE, MIB, queries_we_make, touch_memory
from benchmarks.report import report

OURS = [sys.executable, "-m", "perfetto_rocm"]
DATA_LIMIT = 400 * MIB
BY_KERNEL = "SELECT name, sum(duration) FROM kernels GROUP BY name"
# Any converter in Python must at least start, read the capture and write the trace.
ONLY_COPY = """import sys, numpy
block = bytearray(1 << 18)
with open(sys.argv[1], "rb", 0) as capture, open(sys.argv[2], "wb", 0) as trace:
    while capture.readinto(block): pass
    for _ in range(int(sys.argv[3]) >> 18): trace.write(block)
"""
ONLY_START = "import os, numpy; os._exit(0)"
START_DUCKDB = "import os, numpy, duckdb; duckdb.connect(); os._exit(0)"
# That is twice the spilled file and the trace, since the host takes pages back meanwhile.
TOUCHED_BYTES_PER_EVENT, MOST_TOUCHED = 600, 9 * 10**9
NEED_NO_MEMORY = ("(a)", "only starting", "starting DuckDB")
KINDS = ["mix", "kernels", "varied"]
CORES = sorted(os.sched_getaffinity(0))


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # On a busy machine, this is the steadier of the two.
    memory: int = 0  # This leaves out mapped files.
    spilled: int = 0


def start(command, cores=CORES[:1], data_limit=None):
    def confine():
        os.sched_setaffinity(0, cores)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if data_limit:
            resource.setrlimit(resource.RLIMIT_DATA, (data_limit, data_limit))

    return subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=confine)


def run(command, **limits):
    """The kernel's own peak counts mapped files, so look at the process every 10 ms."""
    started, process, peaks = time.perf_counter(), start(command, **limits), [0, 0]

    def watch():
        with suppress(OSError, TypeError):
            while True:
                status = Path(f"/proc/{process.pid}/status").read_text()
                peaks[0] = max(peaks[0], int(re.search(r"RssAnon:\s*(\d+)", status)[1]) << 10)
                peaks[1] = max(peaks[1], spilled(process.pid))
                time.sleep(0.01)

    threading.Thread(target=watch, daemon=True).start()
    process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"failed: {command}")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, *peaks)


def run_twice(capture, traces):
    """Two conversions that share nothing show what this machine's second core gives."""
    started, before = time.perf_counter(), sum(os.times()[2:4])
    processes = [
        start([*OURS, "convert", "-q", capture, "-o", trace], [core])
        for trace, core in zip(traces, CORES, strict=False)
    ]
    if any(process.wait() for process in processes):
        sys.exit(f"failed to convert {capture}")
    cost = Cost((time.perf_counter() - started) / 2, (sum(os.times()[2:4]) - before) / 2)
    for trace in traces:
        trace.unlink()
    return cost


def spilled(pid):
    """Return the size of the process's files that have no name."""
    total = 0
    for entry in os.scandir(f"/proc/{pid}/fd"):
        with suppress(OSError):
            total += (status := entry.stat()).st_size * (status.st_nlink == 0)
    return total


def run_open(capture):
    """Return the costs until the first trace is served, and of the middle stretch, if any."""

    def now():
        fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
        return time.perf_counter(), (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def fetch(route):
        with closing(http.client.HTTPConnection("127.0.0.1", 9001)) as connection:
            connection.request("GET", route.decode())
            return connection.getresponse().read()

    started, process = time.perf_counter(), start([*OURS, "open", "-q", "--no-browser", capture])
    try:
        data = fetch(re.search(rb":9001(/[^&\s]+)", process.stdout.readline())[1])
        ready = now()
        costs = {"open": Cost(ready[0] - started, ready[1])}
        if parts := re.findall(rb"/\w+/part/\d+\.pftrace", data):
            before = now()
            fetch(parts[len(parts) // 2])
            costs["a window"] = Cost(*(b - a for a, b in zip(before, now(), strict=True)))
        return costs
    finally:
        process.send_signal(signal.SIGINT)
        process.wait()


def measure(kind, millions, capture, queries, folder, arguments):
    label = f"{kind}, {millions} M"
    trace, costs = folder / "out.pftrace", defaultdict(list)
    convert = [*OURS, "convert", "-q", capture, "-o", trace]
    run(convert)  # After this, no command is the one to wait for the disk.
    copy = [sys.executable, "-c", ONLY_COPY, capture, trace, str(trace.stat().st_size)]
    trace.unlink()
    touched = 0 if arguments.cold else min(millions * 10**6 * TOUCHED_BYTES_PER_EVENT, MOST_TOUCHED)
    commands = {
        "(a)": ([folder / "step_rows", capture, *queries], {}),
        "only copying": (copy, {}),
        "only starting": ([sys.executable, "-c", ONLY_START], {}),
        "starting DuckDB": ([sys.executable, "-c", START_DUCKDB], {}),
        "convert": (convert, {"data_limit": DATA_LIMIT}),
        "two cores": (convert, {"cores": CORES[:2]}),
        "summary": ([*OURS, "summary", "-q", capture], {"data_limit": DATA_LIMIT}),
        "query": ([*OURS, "query", capture, "--sql", BY_KERNEL], {}),
    }
    for _ in range(arguments.rounds):
        for name, (command, limits) in commands.items():
            touch_memory(0 if name in NEED_NO_MEMORY else touched)
            costs[name].append(run(command, **limits))
            trace.unlink(missing_ok=True)
        touch_memory(min(2 * touched, MOST_TOUCHED))
        costs["each of two at once"].append(run_twice(capture, [trace, folder / "other.pftrace"]))
        touch_memory(touched)
        for name, cost in run_open(capture).items():
            costs[name].append(cost)
    cost = {
        name: Cost(*map(statistics.median, zip(*found, strict=True)))
        for name, found in costs.items()
    }
    for name in ("convert", "summary"):
        yield f"{label}: {name}, seconds", cost[name].seconds, None
        yield f"{label}: {name}, peak MiB", max(it.memory for it in costs[name]) / MIB, 300
        yield f"{label}: {name}, MiB spilled", cost[name].spilled / MIB, None
    ratios = [
        ("convert", "(a)", 0.5 if millions < 10 else 0.35),
        ("only copying", "(a)", None),
        ("two cores", "convert", 1 / 1.8 if millions >= 10 else None),
        ("each of two at once", "convert", None),
        ("open", "convert", 1 if "a window" in cost else None),  # The target is an overview's.
        ("a window", "convert", 0.05 if millions >= 10 else None),
        ("query", "convert", 1),
    ]
    for name, base, limit in (ratio for ratio in ratios if ratio[0] in cost):
        limit = None if kind == "varied" else limit  # That has only the target for memory.
        yield f"{label}: {name} / {base}", cost[name].seconds / cost[base].seconds, limit
        yield "    the same in CPU time", cost[name].cpu_seconds / cost[base].cpu_seconds, None
    yield from fixed_costs(label, {name: own.seconds for name, own in cost.items()})


def fixed_costs(label, seconds):
    """These estimate the room for two targets. No second core can share the start of Python."""
    start = seconds["only starting"] / seconds["convert"]
    shared = (1 - start) * seconds["each of two at once"] / seconds["convert"]
    yield f"{label}: two cores / convert, were all but the start shared", start + shared, None
    duckdb = seconds["starting DuckDB"] - seconds["only starting"]
    yield f"{label}: starting DuckDB / convert", duckdb / seconds["convert"], None


def measure_wal(label, capture, folder):
    """A writer that stays open keeps its last change in the log."""
    copy = shutil.copyfile(capture, folder / "wal.db")
    command = [*OURS, "convert", "-q", copy, "-o", os.devnull]
    plain = min(run(command) for _ in range(3))
    with closing(sqlite3.connect(copy, isolation_level=None)) as writer:
        writer.executescript("PRAGMA journal_mode = wal; PRAGMA user_version = 1")
        logged = min(run(command) for _ in range(3))
    copy.unlink()
    yield f"{label}: convert with a WAL / without", logged.seconds / plain.seconds, None
    yield "    the same in CPU time", logged.cpu_seconds / plain.cpu_seconds, None


def measure_all(arguments, folder):
    subprocess.run(
        ["cc", "-O2", HERE / "step_rows.c", "-o", folder / "step_rows", "-lsqlite3"], check=True
    )
    seed = arguments.seed or captures.write_seed(folder / "seed.db")
    seeds = {"mix": seed, "varied": seed}
    seeds["kernels"] = captures.only_kernels(seed, folder / "kernels.db")
    for kind in arguments.kinds:
        queries = list(queries_we_make(seeds[kind]))
        for millions in arguments.millions:
            capture = (arguments.keep or folder) / f"{kind}-{millions}.db"
            if not capture.exists():
                captures.scale(seeds[kind], folder / "new.db", millions * 10**6)
                if kind == "varied":
                    captures.vary(folder / "new.db")
                shutil.move(folder / "new.db", capture)
            yield from measure(kind, millions, capture, queries, folder, arguments)
            if millions == 1:
                yield from measure_wal(f"{kind}, 1 M", capture, folder)
            if not arguments.keep:
                capture.unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--seed", type=Path, help="a real capture to repeat, not a generated one")
    add("--millions", type=int, nargs="+", default=[1, 10, 30], help="the sizes, in events")
    add("--kinds", nargs="+", choices=KINDS, default=KINDS)
    add("--keep", type=Path, help="a folder that keeps the captures for the next time")
    add("--cold", action="store_true", help="do not touch free memory before each command")
    add("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    compileall.compile_dir(perfetto_rocm.__path__[0], quiet=1)  # As pip does for numpy.
    with tempfile.TemporaryDirectory() as folder:
        return report(measure_all(arguments, Path(folder)))


if __name__ == "__main__":
    sys.exit(main())
