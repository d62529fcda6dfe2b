"""Each kind of finding in one sentence, with its evidence, and the usual remedy."""

from typing import TypedDict

from perfetto_rocm.analysis.dependencies.costs import COPY_KERNEL, IN_CALLS, Cost
from perfetto_rocm.analysis.measuring.activity import UNTRACED
from perfetto_rocm.analysis.measuring.rows import owner_of
from perfetto_rocm.model.catalogue import Process
from perfetto_rocm.support.numbers import amount, counted

LONGEST_NAME = 60
LONG_STRETCH = 200_000  # Launching takes far fewer nanoseconds, so graphs would not help.
REMEDIES = {
    "exposed_communication": "Overlap it with compute (in DDP, by bucket sizes), or send less.",
    "copies": "Keep data on the GPU, or copy it earlier, from pinned memory, beside compute.",
    "shared_queue": "Raise GPU_MAX_HW_QUEUES, or use fewer streams.",
    "allocation": "Allocate once and reuse the memory, or use a caching allocator.",
    "first_launch": "Warm up before you measure, or give --warmup 1.",
    "synchronisation": "Synchronise less often, and launch the next work before you wait.",
    "host_bound": "Launch in graphs, fuse kernels, or use larger batches.",
    "late_start": "Look for work from before the capture, another process, or a host callback.",
    "straggler": "Balance the work among ranks, and check that rank's GPU and host.",
}
MAY_BE_WAITING = " Some may be waiting for other ranks: a summary of all ranks tells."
ON_DEVICE = "Avoid the copy: work in place, or keep tensors in the layout that is needed."
ONE_STALL = "Do that host work earlier, faster, or while the GPU runs."
PYTHON_IS_TRACED = " Tracing Python slows the host, so check without with_stack."


class Finding(TypedDict):
    kind: str
    text: str
    remedy: str | None
    ceiling_ns: int
    start_ns: int
    end_ns: int
    kernel: str | None
    host: str | None  # These three say whose clock the times are on, where that is known.
    pid: int | None
    rank: int | None


def brief(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 3] + "..."


def finding_of(cost: Cost, ceiling: int, process: Process) -> Finding:
    time, name, remedy = amount(cost.path_time), _code(cost.largest_part), REMEDIES[cost.kind]
    match cost.kind:
        case "exposed_communication":
            what = "The transfers of collectives" if cost.is_matched else "Collectives"
            text = f"{what} take {time} of the critical path."
            remedy += MAY_BE_WAITING * (not cost.is_matched)
        case "copies" if name == IN_CALLS:
            text = f"Copying takes {time} of the critical path, most of it within the host's calls."
        case "copies":
            text = f"Copies take {time} of the critical path, above all {name}."
            is_on_device = "DEVICE_TO_DEVICE" in name or name.startswith(COPY_KERNEL)
            remedy = ON_DEVICE if is_on_device else remedy
        case "shared_queue":
            held = counted(cost.events, "kernel")
            text = (
                f"{held} waited behind other streams that share their queue, such as queue {name}."
            )
        case "allocation":
            text = f"The GPU waited {time} for calls that allocate or free, above all {name}."
        case "first_launch":
            text = f"The GPU waited {time} while first launches loaded their code."
        case "synchronisation":
            meanwhile = f", so the GPU waited for {_code(cost.host_code)}" * bool(cost.host_code)
            calls = f"{cost.events:,} calls, above all {name}," if cost.events > 1 else name
            text = f"Waiting in {calls} kept the host from launching ahead{meanwhile}."
        case "late_start":
            work = counted(cost.events, "kernel or copy", "kernels and copies")
            text = f"{work} waited {time} after launch, for something that is not in the capture."
        case _:
            is_one_stall = 2 * cost.longest_gap >= cost.path_time
            gaps = f"in {counted(cost.events, 'gap')}"
            how = f"{amount(cost.longest_gap)} of it in one gap" if is_one_stall else gaps
            text = f"The GPU waited {time} for the host, {how}, above all for {name}."
            remedy = (
                ONE_STALL if is_one_stall or cost.path_time > LONG_STRETCH * cost.events else remedy
            )
            remedy += PYTHON_IS_TRACED * cost.has_stacks
    start, end = cost.window
    return Finding(
        kind=cost.kind,
        text=text,
        remedy=remedy,
        ceiling_ns=ceiling,
        start_ns=start,
        end_ns=end,
        kernel=None,
        **owner_of(process),
    )


def _code(name: str) -> str:
    return "untraced code" if name == UNTRACED else brief(name)
