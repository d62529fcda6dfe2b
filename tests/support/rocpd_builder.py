"""Write rocpd 3 databases the way rocprofv3 does, for tests, examples and benchmarks.

The columns and their order are rocpd's. Its constraints are left out, so that tests can write
broken rows: any keyword that a method does not know sets the column of that name.
"""

import json
import sqlite3
from collections import defaultdict
from contextlib import closing

OWNER = "nid pid"
TIMED = f"{OWNER} tid"
COLUMNS = {
    "string": "string:TEXT",
    "info_node": "hash machine_id:TEXT hostname:TEXT",
    "info_process": "nid ppid pid command:TEXT environment:JSON extdata:JSON",
    "info_thread": "nid ppid pid tid name:TEXT extdata:JSON",
    "info_agent": f"{OWNER} type:TEXT absolute_index logical_index type_index name:TEXT "
    "product_name:TEXT extdata:JSON",
    "info_queue": f"{OWNER} name:TEXT extdata:JSON",
    "info_stream": f"{OWNER} name:TEXT extdata:JSON",
    "info_pmc": f"{OWNER} agent_id name:TEXT description:TEXT units:TEXT extdata:JSON",
    "info_kernel_symbol": f"{OWNER} kernel_name:TEXT display_name:TEXT sgpr_count "
    "arch_vgpr_count accum_vgpr_count extdata:JSON",
    "track": f"{TIMED} name_id extdata:JSON",
    "event": "category_id stack_id parent_stack_id correlation_id call_stack:JSON "
    "line_info:JSON extdata:JSON",
    "arg": "event_id position type:TEXT name:TEXT value:TEXT extdata:JSON",
    "pmc_event": "event_id sample_id pmc_id value:REAL extdata:JSON",
    "region": f"{TIMED} start end name_id event_id extdata:JSON",
    "sample": "track_id timestamp event_id extdata:JSON",
    "kernel_dispatch": f"{TIMED} agent_id kernel_id dispatch_id queue_id stream_id start end "
    "private_segment_size group_segment_size workgroup_size_x workgroup_size_y workgroup_size_z "
    "grid_size_x grid_size_y grid_size_z region_name_id event_id extdata:JSON",
    "memory_copy": f"{TIMED} start end name_id dst_agent_id dst_address src_agent_id src_address "
    "size queue_id stream_id region_name_id event_id extdata:JSON",
    "memory_allocate": f"{TIMED} agent_id type:TEXT level:TEXT start end address size queue_id "
    "stream_id event_id extdata:JSON",
}
TYPES = {"": "INTEGER", "TEXT": "TEXT", "REAL": "REAL", "JSON": "JSONB DEFAULT '{}'"}

CPU = "cpu"
SECRET = "must-never-reach-a-trace"
NODE = 2_534_770_001


class RocpdBuilder:
    """Agents are named CPU or by GPU index, threads by tid. Times are `at=(start, end)`."""

    def __init__(
        self, pid=100, command="./app", host="node1", gpus=2, product="Test GPU", run=1, rank=None
    ):
        self.guid = f"{run:08x}-0000-7000-8000-000000000000"
        self.suffix = "_" + self.guid.replace("-", "_")
        self.schema_version = "3"
        self.rows = defaultdict(list)
        self._ids, self._last_corr_id = {}, 0
        self.add("info_node", id=NODE, machine_id=f"machine-{host}", hostname=host)
        self.process(pid, command, rank)
        # Row ids differ from every index, so that a reader that mixes them up is caught.
        self.agent_ids = {None: None, CPU: 10} | {gpu: 11 + gpu for gpu in range(gpus)}
        self._agent(CPU, "CPU", 0, 0, "Test CPU")
        for gpu in range(gpus):
            self._agent(gpu, "GPU", 1 + gpu, gpu, product)

    def add(self, table, **row):
        row.setdefault("id", len(self.rows[table]) + 1)
        self.rows[table].append(row)
        return row["id"]

    def process(self, pid, command="./app", rank=None):
        """Later events belong to this process. Correlation ids start again."""
        self.pid, self._last_corr_id = pid, 0
        environment = json.dumps({"TOKEN": SECRET} | ({} if rank is None else {"RANK": str(rank)}))
        self.add(
            "info_process", id=pid, nid=NODE, pid=pid, command=command, environment=environment
        )

    def thread(self, tid, name=None):
        return self._once("info_thread", pid=self.pid, tid=tid or self.pid, **_given(name=name))

    def string(self, text):
        return self._once("string", string=text)

    def call(self, name, at, *, category="HIP_RUNTIME_API_EXT", args=(), parent=0, **more):
        """Return the call's correlation id."""
        corr_id = self._corr_id(more.pop("corr_id", None))
        event = self._event(category, corr_id, parent, more.pop("event_extdata", "{}"))
        for position, (key, value) in enumerate(args.items() if isinstance(args, dict) else args):
            self.add("arg", event_id=event, position=position, type="void*", name=key, value=value)
        self._timed("region", at, more, name_id=self.string(name), event_id=event)
        return corr_id

    def range(self, message, at, *, function="roctxThreadRangeA", **more):
        extdata = _message(message)
        return self.call(
            function, at, category="MARKER_CORE_RANGE_API", event_extdata=extdata, **more
        )

    def mark(self, message, time, *, thread=None):
        category = "MARKER_CORE_RANGE_API"
        event = self._event(category, self._corr_id(None), 0, _message(message))
        self.add("sample", track_id=self._track(category, thread), timestamp=time, event_id=event)

    def kernel(self, name, at, *, stream=1, queue=1, gpu=0, launch=None, counters=(), **more):
        corr_id = self._corr_id(launch)
        event = self._event("KERNEL_DISPATCH", corr_id, corr_id)
        symbol = self._once(
            "info_kernel_symbol",
            kernel_name=f"{name}.kd",
            display_name=more.pop("display_name", name),
            sgpr_count=32,
            arch_vgpr_count=64,
            accum_vgpr_count=4,
        )
        for counter, value in counters:
            self.add("pmc_event", event_id=event, pmc_id=self._metric(counter, gpu), value=value)
        sizes = {
            "workgroup": more.pop("workgroup", (256, 1, 1)),
            "grid": more.pop("grid", (1024, 2, 1)),
        }
        self._timed(
            "kernel_dispatch",
            at,
            more,
            agent_id=self.agent_ids[gpu],
            kernel_id=symbol,
            dispatch_id=len(self.rows["kernel_dispatch"]) + 1,
            queue_id=self._listed("Queue", queue),
            stream_id=self._listed("Stream", stream),
            private_segment_size=16,
            group_segment_size=4096,
            event_id=event,
            **{f"{k}_size_{axis}": v[i] for k, v in sizes.items() for i, axis in enumerate("xyz")},
        )

    def copy(self, at, *, src=CPU, dst=0, size=1024, stream=1, launch=None, **more):
        corr_id = self._corr_id(launch)
        ends = ["HOST" if agent == CPU else "DEVICE" for agent in (src, dst)]
        self._timed(
            "memory_copy",
            at,
            more,
            name_id=self.string("MEMORY_COPY_{}_TO_{}".format(*ends)),
            src_agent_id=self.agent_ids[src],
            dst_agent_id=self.agent_ids[dst],
            src_address=0x7F00_0000_1000,
            dst_address=0x7E00_0000_2000,
            size=size,
            stream_id=self._listed("Stream", stream),
            event_id=self._event("MEMORY_COPY", corr_id, corr_id),
        )

    def memory(self, type, at, address, size=0, *, agent=None, level="REAL", queue=0, **more):
        event = self._event("MEMORY_ALLOCATION", self._corr_id(more.pop("launch", None)), 0)
        columns = {"type": type, "level": level, "address": address, "size": size}
        place = {"agent_id": self.agent_ids[agent], "queue_id": self._listed("Queue", queue)}
        self._timed("memory_allocate", at, more, event_id=event, **columns, **place)

    def sample(self, time, values, *, agent=0, unit="", thread=None):
        """One event for all the values, with a sample for each, as rocprofiler-systems writes."""
        event = self._event("amd_smi", 0, 0)
        for name, value in values.items():
            self.add(
                "pmc_event", event_id=event, pmc_id=self._metric(name, agent, unit), value=value
            )
            self.add("sample", track_id=self._track(name, thread), timestamp=time, event_id=event)

    def write(self, path, pragmas=""):
        """Add this run's tables to the database at `path`, and return the path."""
        with closing(sqlite3.connect(path)) as db, db:
            db.executescript(f"PRAGMA synchronous = off; {pragmas}; BEGIN")
            metadata = f"rocpd_metadata{self.suffix}"
            db.execute(f"CREATE TABLE {metadata} (id INTEGER PRIMARY KEY, tag TEXT, value TEXT)")
            tags = {"schema_version": self.schema_version, "uuid": self.suffix, "guid": self.guid}
            db.executemany(f"INSERT INTO {metadata} (tag, value) VALUES (?, ?)", tags.items())
            for table in COLUMNS:
                self._write_table(db, table)
            for name in (f"rocpd_{table}" for table in ("metadata", *COLUMNS) if self.suffix):
                db.execute(f"CREATE VIEW IF NOT EXISTS {name} AS SELECT * FROM {name}{self.suffix}")
        return path

    def _write_table(self, db, table):
        columns = [column.partition(":") for column in COLUMNS[table].split()]
        declared = ", ".join(f'"{name}" {TYPES[kind]}' for name, _, kind in columns)
        name = f"rocpd_{table}{self.suffix}"
        db.execute(
            f"CREATE TABLE {name} (id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, "
            f"guid TEXT DEFAULT '{self.guid}', {declared})"
        )
        for row in self.rows[table]:
            listed, marks = ", ".join(f'"{key}"' for key in row), ", ".join("?" * len(row))
            db.execute(f"INSERT INTO {name} ({listed}) VALUES ({marks})", list(row.values()))

    def _once(self, table, **row):
        key = (table, row["pid"], row["tid"]) if table == "info_thread" else (table, *row.items())
        if key not in self._ids:
            self._ids[key] = self.add(table, **row)
        return self._ids[key]

    def _agent(self, agent, kind, index, type_index, product):
        indexes = {"absolute_index": index, "logical_index": index, "type_index": type_index}
        self.add("info_agent", id=self.agent_ids[agent], type=kind, product_name=product, **indexes)

    def _corr_id(self, given):
        self._last_corr_id += given is None
        return self._last_corr_id if given is None else given

    def _event(self, category, corr_id, parent, extdata="{}"):
        ids = {"stack_id": corr_id, "parent_stack_id": parent, "correlation_id": 0}
        return self.add("event", category_id=self.string(category), extdata=extdata, **ids)

    def _timed(self, table, at, overrides, **row):
        owner = {"nid": NODE, "pid": self.pid, "tid": self.thread(overrides.pop("thread", None))}
        self.add(table, **(owner | {"start": at[0], "end": at[1]} | row | overrides))

    def _listed(self, kind, id):
        if id is not None:
            self._once(
                f"info_{kind.lower()}", id=id, name=f"{kind} {id}" if id else f"Default {kind}"
            )
        return id

    def _track(self, name, thread):
        return self._once("track", pid=self.pid, tid=self.thread(thread), name_id=self.string(name))

    def _metric(self, name, agent, unit=""):
        return self._once("info_pmc", name=name, agent_id=self.agent_ids[agent], units=unit)


def _message(text):
    return json.dumps({"message": text}, separators=(",", ":"), ensure_ascii=False)


def _given(**values):
    return {key: value for key, value in values.items() if value is not None}
