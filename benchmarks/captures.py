"""Make captures of any size by playing a small one again and again."""

import math
import shutil
import sqlite3
from contextlib import closing

from tests.support.rocpd_builder import RocpdBuilder

TIMED = ("region", "kernel_dispatch", "memory_copy", "memory_allocate", "sample")
GEMM = "_Z11gemm_tiled_ILj128ELj128ELj16EEvjjjjPKDF16_S1_PDF16_4dim3S3_S3_i"


def write_seed(path):
    """Write a benchmark loop as rocprofv3 records it: four HIP calls and two kernels a turn."""
    capture, now = RocpdBuilder(), 259_000_000_000_000
    shape = {"gridDim": "{z=128, y=1, x=4}", "blockDim": "{z=1, y=1, x=256}", "sharedMem": "0"}
    slots = {key: hex(0x7FFF_4C38_A300 + 8 * index) for index, key in enumerate([*shape, "stream"])}
    launch = {"function_address": "0x201470", **shape, "args": "0x7fff4c38a450", "stream": "0"}
    turn = [
        ("hipMemset", {"dst": "0x7f2f01a00000", "value": "0", "sizeBytes": "16777216"}, "fill"),
        ("__hipPushCallConfiguration", shape | {"stream": "0"}, None),
        ("__hipPopCallConfiguration", slots, None),
        ("hipLaunchKernel", launch, GEMM),
    ]
    for _ in range(125):
        for name, args, kernel in turn:
            corr_id = capture.call(name, (now, now + 4_000), args=args)
            if kernel:
                capture.kernel(kernel, (now + 9_000, now + 17_000), stream=0, launch=corr_id)
            now += 9_000
    return capture.write(path)


def only_kernels(seed, path):
    """Write `seed` as a kernel trace would have recorded it."""
    shutil.copyfile(seed, path)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        (suffix,) = db.execute("SELECT value FROM rocpd_metadata WHERE tag = 'uuid'").fetchone()
        for table in {"arg", *TIMED} - {"kernel_dispatch"}:
            db.execute(f"DELETE FROM rocpd_{table}{suffix}")
        db.executescript(
            f"""DELETE FROM rocpd_event{suffix}
            WHERE id NOT IN (SELECT event_id FROM rocpd_kernel_dispatch); VACUUM"""
        )
    return path


def vary(path):
    """Undo some of the repeating: give each pointer a new value, and ten kernels a grid."""
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        (suffix,) = db.execute("SELECT value FROM rocpd_metadata WHERE tag = 'uuid'").fetchone()
        db.executescript(
            f"""PRAGMA journal_mode = off; PRAGMA synchronous = off;
            UPDATE rocpd_arg{suffix} SET value = printf('0x7f%010x', 64 * id)
            WHERE name IN ('dst', 'args');
            UPDATE rocpd_kernel_dispatch{suffix} SET grid_size_x = 256 * (1 + id / 10)"""
        )


def count(path, tables=TIMED):
    with closing(sqlite3.connect(path)) as db:
        return sum(db.execute(f"SELECT count(*) FROM rocpd_{t}").fetchone()[0] for t in tables)


def scale(seed, path, at_least, tables=TIMED):
    """Write `seed` repeated until `tables` have `at_least` rows. Return how many events it has."""
    repeats = math.ceil(at_least / count(seed, tables))
    shutil.copyfile(seed, path)
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript("PRAGMA journal_mode = off; PRAGMA synchronous = off")
        statements = list(_repeat_statements(db))
        # Copying a turn at a time interleaves the tables' pages, as a profiler leaves them.
        for turn in range(1, repeats):
            for statement in statements:
                db.execute(statement, {"turn": turn})
    return repeats * count(seed)


def _repeat_statements(db):
    def value(query):
        return db.execute(query).fetchone()[0] or 0

    span = "SELECT max(end) - min(start) FROM rocpd_"
    period = 2 * (value(span + "region") or value(span + "kernel_dispatch"))
    calls = value("SELECT max(stack_id) FROM rocpd_event")
    strides = {
        **dict.fromkeys(("start", "end", "timestamp"), period),
        **dict.fromkeys(("stack_id", "parent_stack_id"), calls),
        "event_id": value("SELECT max(id) FROM rocpd_event"),
        "dispatch_id": value("SELECT max(dispatch_id) FROM rocpd_kernel_dispatch"),
    }
    suffix = value("SELECT value FROM rocpd_metadata WHERE tag = 'uuid'")
    for table in (f"rocpd_{name}{suffix}" for name in ("event", "arg", "pmc_event", *TIMED)):
        strides["id"] = rows = value(f"SELECT max(id) FROM {table}")
        shifted = ", ".join(
            f'"{name}" + :turn * {strides[name]} * ("{name}" != 0)'
            if name in strides
            else f'"{name}"'
            for _, name, *_ in db.execute(f"PRAGMA table_info({table})")
        )
        yield f"INSERT INTO {table} SELECT {shifted} FROM {table} WHERE id <= {rows}"
