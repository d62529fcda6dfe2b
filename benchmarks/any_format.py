"""Peak memory on other formats: python -m benchmarks.any_format --jax X.xplane.pb --rpd X.rpd

Each real capture is repeated, a journal is recorded on the fake SDK, and `emit_nvtx`'s ranges are
generated. Needs Linux, a C compiler, GNU time, and 1 GB in TMPDIR for each million events.
Exits 1 if a target is missed.
"""

import argparse
import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.any_size import DATA_LIMIT, OURS, run
from benchmarks.captures import scale
from benchmarks.convert import MIB
from benchmarks.record import Bench, FakeRocm
from benchmarks.report import report
from tests.support.rocpd_builder import RocpdBuilder
from tests.support.xplane import Space

# These columns of each table of rpd are ids of calls or operations.
RPD_IDS = {
    "api": "id",
    "op": "id",
    "api_ops": "id api_id op_id",
    "kernelapi": "api_ptr_id",
    "copyapi": "api_ptr_id",
}


def repeat_jax(seed, path, events):
    """Each turn is later than the last, and has correlation ids of its own."""
    space = Space.FromString(seed.read_bytes())
    lines = [(plane, line) for plane in space.planes for line in plane.lines]
    count = sum(len(line.events) for _, line in lines)
    span = max(event.offset_ps + event.duration_ps for _, line in lines for event in line.events)
    for plane, line in lines:
        keys = {entry.key for entry in plane.stat_metadata if entry.value.name == "correlation_id"}
        first = list(line.events)
        for turn in range(1, events // count):
            for event in first:
                (later := line.events.add()).CopyFrom(event)
                later.offset_ps += turn * span
                for stat in (stat for stat in later.stats if stat.metadata_id in keys):
                    stat.uint += turn * count
    path.write_bytes(space.SerializeToString())
    return path


def repeat_rpd(seed, path, events):
    with closing(sqlite3.connect(shutil.copyfile(seed, path))) as db, db:
        both = "SELECT id, start, end FROM rocpd_api UNION ALL SELECT id, start, end FROM rocpd_op"
        figures = f"SELECT count(*), max(id), max(end) - min(start) FROM ({both})"
        count, last_id, span = db.execute(figures).fetchone()
        db.execute("CREATE TEMP TABLE turns (turn)")
        db.executemany("INSERT INTO turns VALUES (?)", zip(range(1, events // count)))
        for table, ids in RPD_IDS.items():
            steps = dict.fromkeys(ids.split(), last_id) | {"start": span, "end": span}
            names = [row[1] for row in db.execute(f"PRAGMA table_info(rocpd_{table})")]
            values = (
                f'"{name}"' + f" + turn * {steps.get(name)}" * (name in steps) for name in names
            )
            rows = f"SELECT {', '.join(values)} FROM turns CROSS JOIN rocpd_{table}"
            db.execute(f"INSERT INTO rocpd_{table} {rows}")
    return path


def generate_nvtx(folder, events):
    """Under `emit_nvtx` each launch is in a range, and no two ranges have one name."""
    seed = RocpdBuilder()
    for time in range(10**6, 10**7, 30_000):
        seed.range("aten::mm, seq = #, op_id = #, sizes = [[64, 8], [8, 64]]", (time, time + 9_000))
        launch = seed.call("hipLaunchKernel", (time + 1_000, time + 5_000))
        seed.kernel("gemm", (time + 8_000, time + 28_000), launch=launch)
    scale(seed.write(folder / "seed.db"), path := folder / "nvtx.db", events)
    with closing(sqlite3.connect(path)) as db, db:
        (suffix,) = db.execute("SELECT value FROM rocpd_metadata WHERE tag = 'uuid'").fetchone()
        db.execute(f"UPDATE rocpd_event{suffix} SET extdata = replace(extdata, '#', id)")
    return path


def record_journal(folder, events):
    bench = Bench(FakeRocm(folder)(10201), folder / "journals")
    bench.flood(bench.ours, 16, events // 2)
    return bench.journals


def measure(arguments, folder):
    events = arguments.millions * 10**6
    captures = {"journal": record_journal(folder, events)}
    captures["emit_nvtx"] = generate_nvtx(folder, events)
    if arguments.jax:
        captures["JAX"] = repeat_jax(arguments.jax, folder / "large.xplane.pb", events)
    if arguments.rpd:
        captures["rpd"] = repeat_rpd(arguments.rpd, folder / "large.rpd", events)
    for name, capture in captures.items():
        for verb in ("convert", "summary"):
            cost = run([*OURS, verb, "-q", capture, "-o", os.devnull], data_limit=DATA_LIMIT)
            yield f"{name}: {verb}, seconds", cost.seconds, None
            yield f"{name}: {verb}, peak MiB", cost.memory / MIB, 300


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jax", type=Path)
    parser.add_argument("--rpd", type=Path)
    parser.add_argument("--millions", type=int, default=10, help="the size, in events")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        return report(measure(arguments, Path(folder)))


if __name__ == "__main__":
    sys.exit(main())
