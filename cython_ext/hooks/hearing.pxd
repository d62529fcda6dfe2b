# Whether what a thread does now is recorded.

from held_ranges cimport write_pushes, write_starts
from journal_layout cimport THREAD_START
from libc.stdint cimport uint32_t
from pauses cimport is_all_paused, is_paused
from state cimport Thread, Tool, append_label
from system cimport add, load, unlikely


cdef extern from "<sys/prctl.h>" nogil:
    enum: PR_GET_NAME
    int prctl(int option, ...)


cdef inline void catch_up(Tool* tool, Thread* thread) noexcept nogil:
    """Write what it has held back. A thread that comes and goes in a pause leaves nothing."""
    cdef char[16] name
    if not thread.is_announced:
        thread.is_announced = True
        prctl(PR_GET_NAME, name)
        append_label(tool, thread, THREAD_START, 0, thread.lane.tid, name)
    write_pushes(&thread.held, &tool.outbox, thread.lane)


cdef inline bint is_heard(Tool* tool, Thread* thread) noexcept nogil:
    if is_paused(&tool.pauses, &thread.pause, thread.lane.tid):
        return False
    if unlikely(thread.held.used or not thread.is_announced):
        catch_up(tool, thread)
    return True


cdef inline void follow_pauses(Tool* tool, Thread* thread, bint is_resuming) noexcept nogil:
    """Only the GPU's context stops, to spare its cost. Streams and names are always followed."""
    if is_resuming:
        add(&tool.resumes, 1)
        write_starts(&tool.held, &tool.outbox, thread.lane)
    if load(&tool.has_contexts):
        switch_gpu_context(tool)


cdef inline int switch_gpu_context(Tool* tool) noexcept nogil:
    """Return the SDK's status of a start. It tries again if another thread got in between."""
    cdef uint32_t changes
    cdef int status = 0
    while tool.traces_gpu:
        changes = load(&tool.pauses.changes)
        if is_all_paused(&tool.pauses):
            tool.sdk.stop_context(tool.gpu_context)
        else:
            status = tool.sdk.start_context(tool.gpu_context)
        if load(&tool.pauses.changes) == changes:
            break
    return status
