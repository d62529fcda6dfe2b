"""Convert and summarise jobs of 8, 64 and 512 ranks: python -m benchmarks.jobs

Needs Linux, two cores and 15 GB of disk. Exits 1 if a target is missed.
"""

import argparse
import os
import select
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from benchmarks import captures
from benchmarks.convert import MIB, touch_memory
from benchmarks.report import report
from examples.make_job import make_ranks

OURS = Path(sys.executable).with_name("perfetto-rocm")
GPUS = 8
TOUCHED_BYTES_PER_EVENT = 150
LATER = "start = start + 7000000000, end = end + 7000000000"


def write_ranks(folder, count, events):
    """Each host has its own clock, which only its collectives tell. Return the events of one."""
    seed, first = make_ranks(hosts=1, gpus=GPUS)[0], folder.with_name("first.db")
    events = captures.scale(seed.write(folder.with_name("seed.db")), first, events)
    folder.mkdir()
    for rank in range(count):
        host, gpu = divmod(rank, GPUS)
        if not gpu:
            with closing(sqlite3.connect(first)) as db, db:
                for table in ("region", "kernel_dispatch"):
                    db.execute(f"UPDATE rocpd_{table}{seed.suffix} SET {LATER}")
                db.execute(f"UPDATE rocpd_info_node{seed.suffix} SET hostname = 'node{host}'")
        path = shutil.copyfile(first, folder / f"{rank}.db")
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("PRAGMA synchronous = off")
            db.execute(f"UPDATE rocpd_info_agent{seed.suffix} SET type_index = {gpu} WHERE id = 11")
            process = f"UPDATE rocpd_info_process{seed.suffix} SET pid = ?, environment = ?"
            db.execute(process, (500 + gpu, f'{{"RANK": "{rank}"}}'))
    return events


def run(cores, *words):
    """Return the seconds, and the peak bytes of our own process and of its largest worker.

    As the kernel's own peak counts mapped files, the processes are looked at five times a second.
    """
    chosen = sorted(os.sched_getaffinity(0))[:cores]
    started, peaks = time.perf_counter(), {}
    process = subprocess.Popen(
        [OURS, *words, "-q"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, chosen),
    )
    ended = os.pidfd_open(process.pid)
    while process.poll() is None:
        with suppress(OSError, IndexError):
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
            for pid in (process.pid, *children):
                status = Path(f"/proc/{pid}/status").read_text()
                held = int(status.split("RssAnon:")[1].split()[0]) * 1024
                peaks[pid] = max(peaks.get(pid, 0), held)
        select.select([ended], [], [], 0.2)  # More often would take time from the second core.
    os.close(ended)
    if process.returncode:
        sys.exit(f"failed: {words}")
    return time.perf_counter() - started, peaks.pop(process.pid), max(peaks.values(), default=0)


def race(rounds, trace, events, *words):
    """Run on one core and on two in turn. Return both median times, and the peaks on two."""
    costs = {1: [], 2: []}
    for _ in range(rounds):
        for cores, own in costs.items():
            trace.unlink(missing_ok=True)
            touch_memory(events * TOUCHED_BYTES_PER_EVENT)
            own.append(run(cores, *words))
    one, two = (statistics.median(cost[0] for cost in own) for own in costs.values())
    return one, two, *(max(cost[field] for cost in costs[2]) for field in (1, 2))


def measure_ranks(folder, events, rounds):
    trace, per_event = folder / "out.pftrace", {}
    events = write_ranks(folder / "job", 512, events)
    os.sync()
    allowance = 100 + 150 * events / MIB
    for count in (8, 64, 512):
        inputs = [folder / "job" / f"{rank}.db" for rank in range(count)]
        commands = {"convert": ["-o", trace], "summary": ["--by", "rank"]}
        for verb, options in commands.items():
            label = f"{verb}, {count} ranks, {count * events / 1e6:.1f} M events"
            turns = 1 if count == 512 else rounds
            one, two, own, worker = race(turns, trace, count * events, verb, *inputs, *options)
            per_event[verb, count] = one / count
            yield f"{label}: seconds on one core", one, None
            limit = 1 / 1.7 if count == 512 else None
            yield f"    on two cores / that, or {one / two:.2f} times faster", two / one, limit
            yield "    peak MiB of a worker", worker / MIB, allowance
            yield "    peak MiB of the main process", own / MIB, allowance
            if verb == "convert":
                yield "    bytes per event", trace.stat().st_size / count / events, None
    for verb in commands:
        yield (
            f"{verb}: time per event, 512 / 8 ranks",
            per_event[verb, 512] / per_event[verb, 8],
            1.2,
        )
    seconds = run(2, "convert", folder / "job", "-o", trace, "--overview")[0]
    yield "overview of 512 ranks: seconds on two cores", seconds, None
    yield "    MB", trace.stat().st_size / 1e6, None
    shutil.rmtree(folder / "job")


def measure_one(seed, folder, events, rounds):
    capture, trace = folder / "one.db", folder / "out.pftrace"
    events = captures.scale(seed, capture, events)
    os.sync()
    one, two, peak, _ = race(rounds, trace, events, "convert", capture, "-o", trace)
    yield f"one capture of {events / 1e6:.1f} M events: seconds on one core", one, None
    yield f"    on two cores / that, or {one / two:.2f} times faster", two / one, 1 / 1.5
    yield "    peak MiB", peak / MIB, 100 + 150 * events / MIB


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=Path, help="a real capture to repeat for the single one")
    parser.add_argument("--events", type=int, default=50_000_000, help="of 512 ranks")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, rounds = Path(name), arguments.rounds
        seed = arguments.seed or captures.write_seed(folder / "loop.db")
        missed = report(measure_one(seed, folder, arguments.events // 10, rounds))
        return report(measure_ranks(folder, arguments.events // 512, rounds)) | missed


if __name__ == "__main__":
    sys.exit(main())
