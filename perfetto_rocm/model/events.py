"""The tables of events, with every column declared once.

Timed tables are sorted by start, the longer first. An event whose `end` is below its `start`
(ABSENT included) is unfinished: it has no duration.
"""

from enum import IntEnum
from typing import Annotated

from perfetto_rocm.model.columns import Ints, Mask, Reals
from perfetto_rocm.model.table import Column, Table, internal

KERNEL_CATEGORY = "rocm_kernel_dispatch"
COPY_CATEGORY = "rocm_memory_copy"
MARKER_CATEGORY = "rocm_marker_api"
ALLOCATION_CATEGORY = "rocm_memory_allocate"
RCCL_CATEGORY = "rocm_rccl_api"
GPU_RANGE_CATEGORY, GPU_OPERATOR_CATEGORY = "rocm_gpu_range", "rocm_gpu_operator"
OPERATOR_CATEGORY, PYTHON_CATEGORY, XLA_CATEGORY = "torch_op", "python", "xla"
# --explain adds calls of these categories.
EXPLAINING = PATH_CATEGORY, FINDING_CATEGORY = "critical_path", "finding"
LINK_CATEGORY = "link"  # `open` leads from one of its traces to another by these.
# Slices of these categories are drawn by us, and are no events of a capture.
DRAWN_CATEGORIES = (GPU_RANGE_CATEGORY, GPU_OPERATOR_CATEGORY, *EXPLAINING, LINK_CATEGORY)
PROFILER_PREFIX = "torch_"  # Kineto's other categories get this, as operators have.
SCRATCH_CATEGORY = "rocm_scratch_memory"
RATE_UNIT = "1/s"
SHAPE = tuple(f"{size}_{axis}" for size in ("grid", "workgroup") for axis in "xyz")


class CallKind(IntEnum):
    CALL = 0
    THREAD_RANGE = 1  # ROCTx pushes and pops these.
    PROCESS_RANGE = 2  # ROCTx starts and stops these, on any thread.
    MARK = 3


class Operation(IntEnum):
    ALLOC = 0
    FREE = 1
    REALLOC = 2
    RECLAIM = 3


class MemoryLevel(IntEnum):
    REAL = 0
    VIRTUAL = 1
    SCRATCH = 2


class Phase(IntEnum):
    FORWARD = 0
    BACKWARD = 1
    OPTIMIZER = 2


class ArgumentType(IntEnum):
    TEXT = 0
    INTEGER = 1
    REAL = 2
    JSON = 3  # It is a list, an object or null.
    BOOLEAN = 4


def _words(members: type[IntEnum]) -> tuple[str, ...]:
    return tuple(members.__members__)


def _size(meaning: str) -> Column:
    return Column(meaning, "work-items", annotation=None)


def _text(meaning: str) -> Column:
    return Column(meaning, refers_to="strings")


STREAM = Column("the HIP stream, as recorded")
QUEUE = Column("the HSA queue, as recorded", annotation="queue")


class Timed(Table):
    start: Annotated[Ints, Column("when it began", "ns", annotation=None)]
    end: Annotated[Ints, Column("when it ended", "ns", annotation=None)]
    thread: Annotated[
        Ints,
        Column(
            "the thread that ran or launched it",
            refers_to="threads",
            annotation="tid",
            public_name="tid",
        ),
    ]
    corr_id: Annotated[Ints, Column("the correlation id, which GPU work shares with its launch")]
    arguments_begin: Annotated[Ints, internal("its first row of Arguments", missing=0)]
    arguments_end: Annotated[Ints, internal("the row after its last", missing=0)]


class Calls(Timed):
    """What host threads did: API calls, ranges and marks."""

    # A call's track already names its thread.
    thread: Annotated[
        Ints, Column("its thread", refers_to="threads", annotation=None, public_name="tid")
    ]
    name: Annotated[
        Ints, Column("the function, or a range's text", refers_to="strings", annotation=None)
    ]
    parent_corr_id: Annotated[Ints, Column("the correlation id of the call that made this one")]
    category: Annotated[
        Ints, Column("the API, such as rocm_hip_api", refers_to="strings", annotation=None)
    ]
    kind: Annotated[
        Ints,
        Column(
            "a call, range or mark",
            words=tuple(map(str.lower, _words(CallKind))),
            missing=CallKind.CALL,
            annotation="marker",
        ),
    ]
    fwdbwd_id: Annotated[Ints, Column("an id that a forward operator shares with its backward one")]
    # Only `load` fills these two.
    parent: Annotated[
        Ints,
        Column(
            "the innermost call or range around all of it on its thread; siblings may overlap",
            refers_to="calls",
            annotation=None,
        ),
    ]
    depth: Annotated[Ints, Column("its nesting depth; roots are 1", annotation=None)]


class GpuWork(Timed):
    stream_id: Annotated[Ints, STREAM]
    queue_id: Annotated[Ints, QUEUE]
    launch: Annotated[Ints, Column("the call that launched it", refers_to="calls", annotation=None)]
    launch_time: Annotated[
        Ints,
        Column(
            "when it was launched; a trace has this only if it lacks the call",
            "ns",
            public_name=None,
        ),
    ]
    resumes: Annotated[
        Ints,
        Column(
            "1 if the time before it was paused or out of scope, and so not idle",
            missing=0,
            public_name=None,
        ),
    ]
    graph_id: Annotated[Ints, Column("the executable HIP graph that ran it")]
    graph_node_id: Annotated[Ints, Column("its node in that graph")]
    has_false_end: Annotated[Ints, internal("1 if it cannot have lasted so long", missing=0)]
    # Only --explain fills these three, for work that waited for another stream's.
    waited_for: Annotated[
        Ints,
        Column(
            "why it waited for another stream",
            words=("queue", "event", "inferred event"),
            public_name=None,
        ),
    ]
    awaited_kernel: Annotated[Ints, internal("the kernel that it waited for", refers_to="kernels")]
    awaited_copy: Annotated[Ints, internal("or the copy", refers_to="copies")]
    operator: Annotated[Ints, _text("the innermost operator around its launch")]
    module: Annotated[Ints, _text("the path of the modules that it belongs to")]
    phase: Annotated[Ints, Column("its part of a step", words=tuple(map(str.lower, _words(Phase))))]
    operator_shapes: Annotated[Ints, _text("the shapes of that operator's inputs, as JSON")]
    operator_dtype: Annotated[Ints, _text("the type of its first tensor")]
    operator_flops: Annotated[
        Ints, Column("the arithmetic that the operator's call needs", "FLOPs")
    ]
    operator_bytes: Annotated[Ints, Column("what that call must read and write", "bytes")]
    operator_time: Annotated[
        Ints, Column("the nanoseconds of all work of that call, if its rates can be known")
    ]
    operator_call: Annotated[Ints, Column("a number that the work of that call shares")]
    module_calls: Annotated[Ints, _text("which call of each module on its path it belongs to")]

    @property
    def has_sound_end(self) -> Mask:
        """Only this work has a duration that may be measured."""
        is_sound: Mask = (self.end >= self.start) & (self.has_false_end == 0)
        return is_sound


class Kernels(GpuWork):
    """Kernel dispatches."""

    agent: Annotated[Ints, Column("the agent that ran it", refers_to="agents")]
    dispatch_id: Annotated[Ints, Column("its number among the launches of its process")]
    grid_x: Annotated[Ints, _size("the grid's width")]
    grid_y: Annotated[Ints, _size("the grid's height")]
    grid_z: Annotated[Ints, _size("the grid's depth")]
    workgroup_x: Annotated[Ints, _size("a workgroup's width")]
    workgroup_y: Annotated[Ints, _size("a workgroup's height")]
    workgroup_z: Annotated[Ints, _size("a workgroup's depth")]
    lds_bytes: Annotated[
        Ints, Column("LDS for each workgroup", "bytes", annotation="group_segment_size")
    ]
    scratch_bytes: Annotated[
        Ints, Column("scratch for each work-item", "bytes", annotation="private_segment_size")
    ]
    collective: Annotated[Ints, _text("a collective's operation, such as all_reduce")]
    collective_dtype: Annotated[Ints, _text("the type of its elements")]
    collective_bytes: Annotated[Ints, Column("its whole message", "bytes")]
    collective_group: Annotated[Ints, _text("its process group or communicator")]
    group_size: Annotated[Ints, Column("how many ranks that group has")]
    collective_sequence: Annotated[Ints, Column("its number in that group, as PyTorch counts")]
    symbol: Annotated[Ints, internal("its names and registers", refers_to="symbols")]
    variant: Annotated[Ints, internal("its row of the table's variants, if it has those")]
    is_regressed: Annotated[Ints, internal("1 if `diff` blames it for a regression", missing=0)]
    counters_begin: Annotated[Ints, internal("its first row of KernelCounters", missing=0)]
    counters_end: Annotated[Ints, internal("the row after its last", missing=0)]
    iteration: Annotated[
        Ints,
        Column(
            "which launch of its kernel on its GPU it is, if a scope may have cut earlier ones",
            missing=0,
            public_name=None,
        ),
    ]

    @property
    def counter_count(self) -> int:
        return int(
            (self.counters_end - self.counters_begin).sum() if self.has("counters_end") else 0
        )


class Copies(GpuWork):
    """Memory copies and fills."""

    name: Annotated[Ints, Column("its direction", refers_to="strings", annotation=None)]
    src_agent: Annotated[Ints, Column("the agent that it read from", refers_to="agents")]
    dst_agent: Annotated[Ints, Column("the agent that it wrote to", refers_to="agents")]
    size: Annotated[
        Ints, Column("how much it copied", "bytes", annotation="copy_bytes", public_name="bytes")
    ]
    src_address: Annotated[Ints, Column("where it read", "address")]
    dst_address: Annotated[Ints, Column("where it wrote", "address")]


class Allocations(Timed):
    """Allocations and frees, as recorded: a free often has no size or agent of its own."""

    operation: Annotated[Ints, Column("what it did", words=_words(Operation), annotation=None)]
    level: Annotated[Ints, Column("the kind of memory", words=_words(MemoryLevel))]
    agent: Annotated[Ints, Column("the agent that has the memory", refers_to="agents")]
    size: Annotated[Ints, Column("how much it allocated", "bytes", public_name="bytes")]
    address: Annotated[Ints, Column("where the memory begins", "address")]
    stream_id: Annotated[Ints, STREAM]
    queue_id: Annotated[Ints, QUEUE]


class Samples(Table):
    """Values of metrics over time, sorted by time."""

    time: Annotated[Ints, internal("when it was read", unit="ns")]
    metric: Annotated[Ints, internal("what was read", refers_to="metrics")]
    thread: Annotated[Ints, internal("the thread that it is about", refers_to="threads")]
    label: Annotated[Ints, internal("its series, such as a core's", refers_to="strings")]
    value: Annotated[Reals, internal("the reading")]
    end: Annotated[Ints, internal("until when a rate holds", unit="ns", missing=0)]


class Arguments(Table):
    """Each event owns a run of these rows, so events can move or go without touching them."""

    name: Annotated[Ints, internal("its name", refers_to="strings")]
    value: Annotated[Ints, internal("an integer, the bits of a real, or the id of text or JSON")]
    type: Annotated[
        Ints, internal("its type", words=_words(ArgumentType), missing=ArgumentType.TEXT)
    ]


class KernelCounters(Table):
    """Each kernel owns a run of these rows, one for each hardware instance of a counter."""

    metric: Annotated[Ints, internal("the counter", refers_to="metrics")]
    value: Annotated[Reals, internal("the reading")]
