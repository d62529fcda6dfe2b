"""Files that cannot be read, and files that can only be read with care."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

import perfetto_rocm
from perfetto_rocm import InputError
from perfetto_rocm.sources.probing import probe_file
from tests.support import formats
from tests.support.rocpd_builder import RocpdBuilder
from tests.support.sql import execute

SUFFIX = RocpdBuilder().suffix


def replace_with(script):
    return lambda path: (path.unlink(), execute(path, script))


def damage_kernel_table(path):
    with closing(sqlite3.connect(path)) as db:
        query = f"SELECT rootpage FROM sqlite_master WHERE name = 'rocpd_kernel_dispatch{SUFFIX}'"
        (root,) = db.execute(query).fetchone()
    with open(path, "r+b") as file:
        file.seek((root - 1) * 4096)
        file.write(b"\xee" * 4096)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (os.unlink, "does not exist"),
        (lambda path: os.truncate(path, 0), "is empty"),
        (lambda path: os.truncate(path, 10), "cut short"),
        (lambda path: os.truncate(path, 3 * 4096), r"promises \d+ pages and the file holds 3\."),
        (lambda path: os.truncate(path, path.stat().st_size - 1), "cut short"),
        (lambda path: path.write_text("Kind,Agent_Id\n"), "not an SQLite database"),
        (lambda path: path.write_bytes(b"SQLite format 3\0" + b"\xee" * 5000), "is damaged"),
        (damage_kernel_table, r"is damaged: page \d+ is not a table page"),
        (lambda path: (path.unlink(), path.symlink_to(os.devnull)), "not a regular file"),
        (lambda path: (path.unlink(), path.mkdir()), "holds no capture"),
        (replace_with("CREATE TABLE bookmarks (url)"), "none of rocpd's event tables"),
        (
            replace_with(
                ";".join(f"CREATE TABLE rocpd_{table} (a)" for table in ("api", "op", "string"))
            ),
            "an rpd file whose rocpd_api lacks",
        ),
        (
            lambda path: execute(
                path, f"ALTER TABLE rocpd_region{SUFFIX} RENAME start TO start_id"
            ),
            r"unknown rocpd schema \(3\): rocpd_region lacks start",
        ),
    ],
)
def test_a_bad_file_is_named_and_the_output_untouched(spoil, cause, database, tmp_path):
    spoil(database)
    output = tmp_path / "out.pftrace"
    output.write_text("earlier")

    with pytest.raises(InputError, match=cause) as caught:
        perfetto_rocm.convert(database, output)

    assert str(caught.value).startswith(str(database))
    assert output.read_text() == "earlier"
    assert set(tmp_path.iterdir()) <= {database, output}


def test_a_locked_file(database):
    with closing(sqlite3.connect(database)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        with pytest.raises(InputError, match="is locked"):
            perfetto_rocm.load(database)


def test_a_file_that_is_replaced_after_its_probe(database):
    probe = probe_file(str(database))
    database.unlink()
    RocpdBuilder(pid=7).write(database)
    with pytest.raises(InputError, match="changed while it was read"):
        list(probe.read(lambda _: None))


def read_untouched(path):
    """Load, and check that no byte in the folder changed and no file appeared."""
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    path.parent.chmod(0o555)
    try:
        events = perfetto_rocm.load(path)
    finally:
        path.parent.chmod(0o755)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before
    return events


def snapshot(database, suffixes):
    """Copy the files of a database that is being written: what a killed writer leaves."""
    copy = database.parent / "snapshot" / database.name
    copy.parent.mkdir()
    for suffix in ("", *suffixes):
        shutil.copyfile(f"{database}{suffix}", f"{copy}{suffix}")
    return copy


@pytest.mark.parametrize("mode", ["delete", "wal", "persist"])
def test_a_closed_file_in_any_journal_mode(mode, database):
    execute(database, f"PRAGMA journal_mode = {mode}; PRAGMA user_version = 1")
    assert read_untouched(database).kernels["end"].tolist() == [40]


@pytest.mark.parametrize("suffixes", [["-wal"], ["-wal", "-shm"]])
def test_rows_that_are_still_in_the_wal(suffixes, database):
    with closing(sqlite3.connect(database, isolation_level=None)) as writer:
        writer.execute("PRAGMA journal_mode = wal")
        writer.execute(f"UPDATE rocpd_kernel_dispatch{SUFFIX} SET end = 45")
        copy = snapshot(database, suffixes)
        assert perfetto_rocm.load(database).kernels["end"].tolist() == [45]
    assert read_untouched(copy).kernels["end"].tolist() == [45]


def test_a_killed_writers_transaction_is_rolled_back_in_a_copy(database):
    with closing(sqlite3.connect(database, isolation_level=None)) as writer:
        writer.executescript(
            f"""PRAGMA cache_size = 1; BEGIN; UPDATE rocpd_kernel_dispatch{SUFFIX} SET end = 45;
            CREATE TABLE spill AS SELECT zeroblob(500000)"""
        )
        copy = snapshot(database, ["-journal"])

    events = read_untouched(copy)

    assert events.kernels["end"].tolist() == [40]
    assert "unfinished transaction" in events.notices[0]


@pytest.mark.parametrize("name", ["a b?c#d%41.db", 'it\'s "é".sqlite', "-dash", "\udcff.db"])
def test_odd_file_names(name, database):
    assert len(perfetto_rocm.load(database.rename(database.with_name(name))).kernels["end"]) == 1


def test_folders_are_searched_and_a_file_counts_once(tmp_path, converted):
    job = tmp_path / "job"
    for pid in (1, 2):
        (job / f"rank{pid}").mkdir(parents=True)
        run = RocpdBuilder(pid=pid)
        run.kernel("k", (1, 2))
        path = run.write(job / f"rank{pid}" / "results.db")
    (job / "stdout.txt").write_text("not a capture")
    (job / "._results.db").write_text("a resource fork")

    execute(job / "cache.sqlite", "CREATE TABLE unrelated (a)")
    (job / "rank1").rename(tmp_path / "elsewhere")
    (job / "rank1").symlink_to(tmp_path / "elsewhere")
    (job / "circle").symlink_to(job)

    assert sorted(s.pid for s in converted(job, path).slices) == [1, 2]

    (job / "killed.db").touch()
    with pytest.raises(InputError, match=r"killed\.db is empty"):
        converted(job)


def test_of_two_files_of_a_run_more_detail_beats_a_few_more_calls(tmp_path):
    for number, (name, size, calls) in enumerate([("sized.db", 4096, 1), ("longer.db", None, 3)]):
        run = RocpdBuilder(run=number + 1)
        run.kernel("k", (100, 200))
        run.copy((300, 400), size=size)
        for start in range(calls):
            run.call("hipGetDevice", (10 * start + 1, 10 * start + 5))
        perfetto_rocm.convert(run.write(tmp_path / name), tmp_path / f"{name}.pftrace")
    events = perfetto_rocm.load(sorted(tmp_path.glob("*.pftrace")))
    assert events.copies["bytes"].tolist() == [4096]
    assert "(sized.db.pftrace was used)" in events.notices[0]


@pytest.mark.parametrize(
    "options", [{"kernel_include": "gemm"}, {"events": "copies"}, {"end": "50%"}], ids=str
)
def test_a_capture_with_a_part_of_itself_is_refused(options, tmp_path):
    capture = formats.write_rocpd(formats.make_run(), tmp_path)
    part = perfetto_rocm.convert(capture, tmp_path / "part.pftrace", **options).path
    with pytest.raises(perfetto_rocm.UsageError, match="same events of one process"):
        perfetto_rocm.load([capture, part])


def test_parts_of_a_capture_that_share_no_event_are_read_together(tmp_path):
    capture = formats.write_rocpd(formats.make_run(), tmp_path)
    for name in ("gemm", "relu"):
        perfetto_rocm.convert(
            capture, tmp_path / f"{name}.pftrace", kernel_include=name, events="kernels"
        )
    assert len(perfetto_rocm.load(tmp_path.glob("*.pftrace")).kernels["name"]) == 6


@pytest.mark.parametrize(
    ("first", "second", "is_refused"),
    [
        ({"end": "60%"}, {"start": "40%"}, True),
        ({"end": "50%"}, {"start": "50%"}, False),
        ({"stream": 1}, {"stream": 2}, True),  # Both have the ranges.
    ],
    ids=str,
)
def test_two_parts_of_a_capture_may_only_meet(first, second, is_refused, tmp_path):
    capture = formats.write_rocpd(formats.make_run(steps=50), tmp_path)
    parts = [
        perfetto_rocm.convert(capture, tmp_path / f"{number}.pftrace", **options).path
        for number, options in enumerate((first, second))
    ]
    if is_refused:
        with pytest.raises(perfetto_rocm.UsageError, match="same events of one process"):
            perfetto_rocm.load(parts)
    else:
        assert len(perfetto_rocm.load(parts).kernels["name"]) == 100


def test_what_crosses_the_edge_between_two_windows_counts_once(tmp_path):
    run = RocpdBuilder()
    for now in range(1000, 51_000, 1000):
        launch = run.call("hipLaunchKernel", (now, now + 100))
        run.kernel("k", (now + 200, now + 900), launch=launch)
    capture = run.write(tmp_path / "run.db")
    for edge in ("25.15us", "25.5us"):  # It lies between a launch and its kernel, or in the kernel.
        parts = [
            perfetto_rocm.convert(capture, tmp_path / f"{key}.pftrace", **{key: edge}).path
            for key in ("end", "start")
        ]
        events = perfetto_rocm.load(parts)
        assert sorted(events.kernels["start"]) == list(range(1200, 51_000, 1000))
        assert sorted(events.calls["start"]) == list(range(1000, 51_000, 1000))
        assert (events.kernels["launch"] >= 0).all()
    assert any("another part of the same run" in notice for notice in events.notices)
