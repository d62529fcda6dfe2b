"""Rows that make no sense are kept where that does, and counted either way."""

import random
import sqlite3
from contextlib import closing

import pytest

import perfetto_rocm
from tests.sources.test_rocpd import busy
from tests.support.effort import IS_THOROUGH
from tests.support.rocpd_builder import RocpdBuilder
from tests.support.sql import execute


def test_events_without_a_usable_end_become_marked_instants(run, converted):
    run.kernel("no end", (10, None))
    run.kernel("reversed", (20, 15))
    run.call("hung", (30, None))
    run.call("after", (40, 50))

    trace = converted(run)

    found = [
        (s.name, s.at, s.args.get("unfinished"), s.args.get("recorded_end")) for s in trace.slices
    ]
    assert found == [
        ("no end", (10, 10), 1, None),
        ("reversed", (20, 20), 1, 15),
        ("hung", (30, 30), 1, None),
        ("after", (40, 50), None, None),
    ]
    assert trace.counts == {"no_end": 2, "end_before_start": 1}
    assert "no end time" in trace.metadata["notices"]
    assert ".db: found 2 events with no end time" in trace.result.notices[0]


def test_events_without_a_usable_start_are_left_out(run, converted):
    run.kernel("null", (None, 10))
    run.kernel("negative", (-5, 10))
    run.copy(("soon", 10))
    run.kernel("sound", (0, 10))

    trace = converted(run)

    assert [s.name for s in trace.slices] == ["sound"]
    assert trace.counts == {"no_start": 3, "mistyped": 1}


@pytest.mark.parametrize(
    ("column", "name", "track"),
    [
        ("kernel_id", "(unknown kernel 999)", "HIP Activity [0] Stream 1"),
        ("agent_id", "k", "HIP Activity [?] Stream 1"),
        ("stream_id", "k", "HIP Activity [0] Stream 999"),
        ("queue_id", "k", "HIP Activity [0] Stream 1"),
        ("event_id", "k", "HIP Activity [0] Stream 1"),
        ("tid", "k", "HIP Activity [0] Stream 1"),
        ("pid", "k", "HIP Activity [0] Stream 1"),
    ],
)
def test_a_kernel_with_a_dangling_reference(column, name, track, run, converted):
    run.kernel("k", (1, 2), **{column: 999})

    trace = converted(run)

    assert [(s.name, s.at, s.track, s.pid) for s in trace.slices] == [(name, (1, 2), track, 100)]
    assert trace.counts == {"dangling": 1}
    assert f"(kernel_dispatch.{column})" in trace.result.notices[0]


def test_a_kernel_with_no_id_is_not_given_one(run, converted):
    run.kernel("k", (1, 2), kernel_id="none")
    assert [s.name for s in converted(run).slices] == ["(unknown kernel)"]


def test_a_call_with_nothing_but_its_times(run, converted):
    run.call("f", (1, 2), name_id=999, tid=999, event_id=999, args={"lost": "1"})

    trace = converted(run)

    assert [(s.name, s.category, s.track, s.args) for s in trace.slices] == [
        ("(unknown)", "unknown", "Thread ?", {})
    ]
    assert trace.counts == {"dangling": 3, "orphans": 1}


def test_an_event_of_no_known_process_is_not_given_to_one(run, converted):
    run.process(200)
    run.kernel("stray", (1, 2), pid=999)
    trace = converted(run)
    assert trace.processes[trace.named("stray").pid].process_name == "GPU 0: (unknown process)"


def test_values_and_arguments_of_no_event(run, converted):
    run.kernel("k", (1, 2), counters=[("A", None), ("B", 1)])
    run.add("arg", event_id=999, name="a", value="1")
    run.add("pmc_event", event_id=None, pmc_id=1, value=1)
    assert converted(run).counts == {"orphans": 2, "no_value": 1, "serialised": 1}


def test_samples_of_one_event_at_different_times(run, converted):
    run.sample(10, {"a": 1, "b": 2})
    run.rows["sample"][1]["timestamp"] = 11
    assert converted(run).counts == {"sample_times": 1}


def test_text_that_is_not_utf8(run, converted, tmp_path):
    run.call("NAME", (1, 2), args={"a": "x\0y"})
    run.kernel("KERNEL", (3, 4))
    path = execute(
        run.write(tmp_path / "bytes.db"),
        f"""UPDATE rocpd_string{run.suffix} SET string = CAST(x'61ff62' AS TEXT)
        WHERE string = 'NAME';
        UPDATE rocpd_info_kernel_symbol{run.suffix} SET display_name = CAST(x'6bff' AS TEXT)""",
    )

    trace = converted(path)

    assert [s.name for s in trace.slices] == ["a\ufffdb", "k\ufffd"]
    assert trace.slices[0].args["a"] == "x\ufffdy"
    assert trace.counts == {"bad_text": 3}


def test_a_message_that_is_not_json(run, converted):
    run.call(
        "roctxThreadRangeA",
        (1, 2),
        category="MARKER_CORE_RANGE_API",
        event_extdata='{"message":"a"b"}',
    )
    trace = converted(run)
    assert [s.name for s in trace.slices] == ["roctxThreadRangeA"]
    assert trace.counts == {"bad_message": 1}


def test_a_capture_with_no_events(run, converted):
    trace = converted(run)
    assert trace.slices == []
    assert trace.counts == {"empty": 1}


@pytest.mark.parametrize("seed", range(60 if IS_THOROUGH else 20))
def test_any_value_in_any_cell_loses_no_kernel_or_copy_silently(seed, converted, tmp_path):
    run, chance = busy(RocpdBuilder()), random.Random(seed)
    run.memory("ALLOC", (1, 2), 0x10, 64, agent=0)
    run.memory("FREE", (3, 4), 0x10)
    run.mark("mark", 5)
    path = run.write(tmp_path / "mutated.db")
    odd = [None, 0, -1, -7, 2**31, 2**63 - 1, -(2**63), 1.5, 1e300, "", "text", b"\xff\0"]
    with closing(sqlite3.connect(path)) as db, db:
        for table in chance.choices([table for table, rows in run.rows.items() if rows], k=40):
            row = chance.choice(run.rows[table])
            column = chance.choice([name for name in row if name != "id"])
            update = f'UPDATE rocpd_{table}{run.suffix} SET "{column}" = ? WHERE id = ?'
            db.execute(update, (chance.choice(odd), row["id"]))
        placeable = "SELECT start FROM rocpd_{} WHERE typeof(start) = 'integer' AND start >= 0"
        expected = [
            sorted(start for (start,) in db.execute(placeable.format(table)))
            for table in ("kernel_dispatch", "memory_copy")
        ]

    trace = converted(path)

    assert [
        [s.ts for s in trace.of(category)]
        for category in ("rocm_kernel_dispatch", "rocm_memory_copy")
    ] == expected
    assert sorted(perfetto_rocm.load(path).kernels["start"]) == expected[0]
