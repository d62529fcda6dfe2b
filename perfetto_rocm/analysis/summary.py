"""Where the time of one run went, as the data that `summary --format json` prints."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from perfetto_rocm._native.joins import gather
from perfetto_rocm.analysis import occupancy
from perfetto_rocm.analysis.by_range import RangeTimes
from perfetto_rocm.analysis.queues import shared_queues
from perfetto_rocm.analysis.run import Run, Work
from perfetto_rocm.analysis.spread import spreads
from perfetto_rocm.config import RESOURCES
from perfetto_rocm.model.columns import ABSENT, Ints, as_ints, distinct
from perfetto_rocm.model.kernel_names import short_name

FORMAT_VERSION = 1
LARGEST_GAPS = 10
NO_CALLS = (
    "there are no HIP calls, so the causes of idle time are not all known. To learn them, record "
    "with `perfetto-rocm record` and `hip` in --trace, or with `rocprofv3 --runtime-trace`."
)

Json: TypeAlias = dict[str, Any]


def summarise(run: Run, inputs: list[str]) -> Json:
    work = run.work.take(~run.work.is_warmup) if run.work.is_warmup.any() else run.work
    by_device = dict(occupancy.work_by_device(run))
    gaps = {row: occupancy.find_gaps(own, run.measuring.warmup) for row, own in by_device.items()}
    gpus = [
        _device(run, row) | timing | _occupancy(run, by_device[row], gaps[row])
        for row, timing in _timings(work.device, work.end - work.start)
    ]
    is_launched = (work.launch_time != ABSENT) & (work.launch_time <= work.start)
    latency = _timings(
        (work.kernel[is_launched] == ABSENT).astype(np.int32),
        (work.start - work.launch_time)[is_launched],
    )
    return {
        "format_version": FORMAT_VERSION,
        "inputs": inputs,
        "scope": run.measuring.scope.options(),
        "processes": len(run.hosts),
        "span_ns": occupancy.span(run),
        "warmup_launches": len(run.work) - len(work),
        "gpus": sorted(gpus, key=lambda gpu: (gpu["host"] or "", len(gpu["gpu"]), gpu["gpu"])),
        "kernels": list(_kernels(run, work)),
        **({"ranges": _ranges(run.ranges, work)} if run.ranges else {}),
        "counters": _counters(run, work),
        "copies": list(_copies(run, work)),
        "calls": list(_calls(run)),
        "streams": list(_streams(run, work)),
        "largest_gaps": _largest_gaps(run, gaps),
        "launch_latency": [
            {"name": ("kernels", "copies")[row]} | timing | {"share": None}
            for row, timing in latency
        ],
        "shared_queues": [
            _place(run, each.process, each.device)
            | {key: getattr(each, key) for key in each._fields[2:]}
            for each in shared_queues(run.work)
        ],
        "warnings": [*run.problems, *run.warnings],
        "notices": [*run.notes.lines(), *[NO_CALLS] * (bool(gpus) and not run.has_calls)],
    }


def _timings(groups: Ints, durations: Ints) -> Iterator[tuple[int, Json]]:
    """For each group that is not ABSENT, the longest first."""
    found = spreads(groups[groups != ABSENT], durations[groups != ABSENT], (0, 0.5, 0.95, 1))
    whole = int(found.total.sum())
    rows = zip(*(column.tolist() for column in found), strict=True)
    for group, count, total, (least, median, p95, most) in sorted(rows, key=lambda row: -row[2]):
        yield (
            group,
            {
                "count": count,
                "total_ns": total,
                "mean_ns": total / count,
                "median_ns": median,
                "p95_ns": round(p95, 3),
                "min_ns": int(least),
                "max_ns": int(most),
                "share": total / whole if whole else 0,
            },
        )


def _kernels(run: Run, work: Work) -> Iterator[Json]:
    for row, timing in _timings(work.kernel, work.end - work.start):
        name = run.kernels[row]
        names = {"name": name.short, "full_name": name.full, "mangled_name": name.mangled}
        yield names | timing | dict(zip(RESOURCES, map(_known, run.resources[row]), strict=True))


def _counters(run: Run, work: Work) -> list[Json]:
    """Those of the kernel with the most time first."""
    if not run.counters:
        return []
    order = {
        row: place for place, (row, _) in enumerate(_timings(work.kernel, work.end - work.start))
    }
    return [
        {"kernel": run.kernels[row].short, "full_name": run.kernels[row].full, "name": name}
        | {"unit": it.unit, "count": it.launches, "mean": it.mean, "min": it.least, "max": it.most}
        for (row, name), it in sorted(
            run.counters.items(), key=lambda it: order.get(it[0][0], len(order))
        )
    ]


def _ranges(ranges: RangeTimes, work: Work) -> list[Json]:
    """Each before those within it, and the longest first."""
    columns, paths, whole = ranges.columns(), list(ranges.paths), int((work.end - work.start).sum())
    sums = {key: np.zeros(len(paths), np.int64) for key in ("own", "events")}
    for key, each in sums.items():
        np.add.at(each, columns["path"], columns[key])
    children: defaultdict[str | None, list[Json]] = defaultdict(list)
    for row, timing in _timings(columns["path"], columns["total"]):
        path = paths[row]
        children[path.parent].append(
            {"path": path.text, "name": path.name, "depth": path.depth, "kind": path.kind}
            | timing
            | {"share": timing["total_ns"] / whole if whole else 0}
            | {"self_ns": int(sums["own"][row]), "gpu_events": int(sums["events"][row])}
        )

    def below(parent: str | None) -> Iterator[Json]:
        for child in children.pop(parent, []):
            yield child
            yield from below(child["path"]) if child["kind"] == "push" else ()

    return list(below(None))


def _copies(run: Run, work: Work) -> Iterator[Json]:
    for row, timing in _timings(work.direction, work.end - work.start):
        sizes = work.size[work.direction == row]
        size = None if (sizes == ABSENT).any() else int(sizes.sum(dtype=np.int64))
        speed = size * 1e9 / timing["total_ns"] if size is not None and timing["total_ns"] else None
        yield {"name": run.directions[row]} | timing | {"bytes": size, "bytes_per_second": speed}


def _calls(run: Run) -> Iterator[Json]:
    rows: dict[str, int] = {}
    groups, durations = [], []
    for host in run.hosts:
        own = as_ints([rows.setdefault(name, len(rows)) for name in host.names])
        groups.append(gather(own, host.codes[host.is_timed_call]))
        durations.append((host.calls.end - host.calls.start)[host.is_timed_call])
    names = list(rows)
    for row, timing in _timings(np.concatenate(groups), np.concatenate(durations)):
        yield {"name": names[row]} | timing


def _streams(run: Run, work: Work) -> Iterator[Json]:
    codes, streams = distinct(work.process, work.device, work.stream_id)
    for row, timing in _timings(codes, work.end - work.start):
        process, device, stream = streams[row]
        yield _place(run, process, device) | {"stream_id": _known(stream)} | timing


def _occupancy(run: Run, work: Work, gaps: occupancy.Gaps) -> Json:
    times = occupancy.occupancy(run, work)
    return {
        "span_ns": times.busy + times.idle,
        **{f"{name}_ns": value for name, value in times._asdict().items()},
        "idle_by_cause_ns": gaps.by_cause(),
    }


def _largest_gaps(run: Run, by_device: dict[int, occupancy.Gaps]) -> list[Json]:
    candidates: list[tuple[int, int, int]] = []
    for device, gaps in by_device.items():
        rows = np.argsort(-(lengths := gaps.length), kind="stable")[:LARGEST_GAPS].tolist()
        candidates += [(-int(lengths[row]), device, row) for row in rows]
    found = []
    for negated, device, row in sorted(candidates)[:LARGEST_GAPS]:
        gaps, length = by_device[device], -negated
        after, start = gaps.ended_by, int(gaps.start[row])
        kernel, process = after.kernel[row], int(after.process[row])
        is_loading = 2 * gaps.loading[row] > length
        doing = run.hosts[process].doing(int(after.thread[row]), start, start + length)
        found.append(
            _place(run, process, device)
            | {
                "start_ns": start,
                "duration_ns": length,
                "cause": "first_launch" if is_loading else occupancy.IDLE_CAUSES[gaps.cause[row]],
                "before": run.directions[after.direction[row]]
                if kernel == ABSENT
                else short_name(run.kernels[kernel].full),
                **{f"host_{key}": value for key, value in doing._asdict().items()},
            }
        )
    return found


def _device(run: Run, row: int) -> Json:
    device = run.devices[row]
    product = device.agent and (device.agent.product or device.agent.arch)
    return {"host": device.host[0] or None, "gpu": device.label, "product": product or None}


def _place(run: Run, process: int, device: int) -> Json:
    owner = run.hosts[process].process
    numbers = {"pid": _known(owner.pid), "rank": _known(owner.rank)}
    return {"host": owner.host or None, **numbers, "gpu": run.devices[device].label}


def _known(number: int) -> int | None:
    return None if number == ABSENT else number
