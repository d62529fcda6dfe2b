# Preloaded into the traced program, this takes the place of:
#
# - libroctx64's functions, which report to no SDK. It hands their calls to the SDK's ROCTx, opened
#   on first use. Preloading that would bring in the system's libstdc++ before the newer one that a
#   program, such as PyTorch from conda, needs.
# - _exit, by which Python's forked workers end, so that the hooks can write what they hold.

from libc.stdint cimport uint64_t
from libc.stdlib cimport getenv
from posix.dlfcn cimport RTLD_LOCAL, RTLD_NOW, dlopen, dlsym
from system cimport load64, store64, syscall, unlikely


cdef extern from "<dlfcn.h>":
    void* RTLD_NEXT


cdef extern from "<sys/syscall.h>":
    enum: SYS_exit_group


ctypedef uint64_t (*Function)(uint64_t) noexcept nogil  # Every argument and result fits.


cdef enum:
    MARK, PUSH, POP, START, STOP, FUNCTIONS


cdef uint64_t[FUNCTIONS] found
cdef public void* before_exit "perfetto_rocm_before_exit"  # The hooks set it.


cdef public void exit_at_once "_exit"(int status) noexcept nogil:
    if before_exit:
        (<void (*)() noexcept nogil>before_exit)()
    while True:
        syscall(SYS_exit_group, status)


cdef uint64_t ignore(uint64_t argument) noexcept nogil:
    return 0


cdef uint64_t forward(int which, const char* name, uint64_t argument) noexcept nogil:
    cdef uint64_t address = load64(&found[which])
    cdef const char* path
    cdef void* library
    if unlikely(not address):
        path = getenv(b"PERFETTO_ROCM_ROCTX")
        library = dlopen(path, RTLD_NOW | RTLD_LOCAL) if path and path[0] else NULL
        address = <uint64_t>dlsym(library if library else RTLD_NEXT, name)
        address = address or <uint64_t><void*>ignore
        store64(&found[which], address)
    return (<Function><void*>address)(argument)


cdef public void mark "roctxMarkA"(const char* message) noexcept nogil:
    forward(MARK, b"roctxMarkA", <uint64_t>message)


cdef public int push "roctxRangePushA"(const char* message) noexcept nogil:
    return <int>forward(PUSH, b"roctxRangePushA", <uint64_t>message)


cdef public int pop "roctxRangePop"() noexcept nogil:
    return <int>forward(POP, b"roctxRangePop", 0)


cdef public uint64_t start "roctxRangeStartA"(const char* message) noexcept nogil:
    return forward(START, b"roctxRangeStartA", <uint64_t>message)


cdef public void stop "roctxRangeStop"(uint64_t id) noexcept nogil:
    forward(STOP, b"roctxRangeStop", id)
