# The counters that were asked for, and each GPU's means of reading them.

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport strlen, strstr


cdef enum:
    MOST_GPUS = 32
    MOST_NAMES = 2048
    LIST_BYTES = 100_002
    MOST_INSTANCES = 16384  # In one sample.
    FRAGMENT_BYTES = 4096
    FILTERED_KERNELS = 1 << 20


ctypedef const char* Name


cdef struct Reading:
    uint64_t id
    double value


cdef struct CountedGpu:
    void* tool
    uint64_t agent
    uint64_t config
    uint64_t context  # This and the rest are for sampling.
    uint64_t buffer
    uint32_t filled
    uint64_t[MOST_NAMES] counter_ids  # Plus one, or 0 if the GPU lacks it.
    Reading[MOST_INSTANCES] latest
    Reading[MOST_INSTANCES] earlier


cdef struct Counting:
    uint32_t name_count
    uint32_t gpu_count
    uint32_t samplers  # Threads that still run.
    uint64_t interval  # 0 to count for each dispatch.
    Name[MOST_NAMES] names
    char[LIST_BYTES] name_list
    char[FRAGMENT_BYTES] fragments  # Each ends in NUL, and an empty one ends them.
    uint8_t[FILTERED_KERNELS] is_unwanted  # By kernel id.
    CountedGpu[MOST_GPUS] gpus


cdef inline void note_kernel(Counting* counting, uint64_t id, const char* name) noexcept nogil:
    """Once, as it is loaded. A kernel in the scope has one of the fragments in its name."""
    cdef const char* fragment = counting.fragments
    if not fragment[0] or name == NULL or id >= FILTERED_KERNELS:
        return
    while fragment[0] and not strstr(name, fragment):
        fragment += strlen(fragment) + 1
    counting.is_unwanted[id] = not fragment[0]
