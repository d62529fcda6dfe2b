# The library that rocprofiler-sdk loads into the traced program. Rules: docs/architecture.md.
#
# It runs without Python, so this module is never initialised and the linker drops that code.

from hearing cimport switch_gpu_context
from libc.stdint cimport uint32_t, uint64_t
from libc.stdio cimport snprintf
from lifecycle cimport (
    disown_parents_recording,
    release_thread,
    start_recording,
    stop_if_running_here,
    stop_recording,
)
from posix.dlfcn cimport dlsym
from sampling cimport start_samplers
from sdk cimport (
    FIRST_OF_NEW_FAMILY,
    ConfigureResult,
    NewClientId,
    OldClientId,
    bind,
    has_known_layout,
)
from services cimport configure_services
from settings cimport read_counters, read_range_names, read_schedule, read_settings
from state cimport Tool
from system cimport pthread_atfork, pthread_key_create, say, store


cdef Tool tool
cdef ConfigureResult result


cdef public ConfigureResult* configure "rocprofiler_configure"(
    uint32_t version, const char* version_text, uint32_t priority, void* client_id
) noexcept nogil:
    if not has_known_layout(version):
        return decline(version, b"is not a version that this release knows; try a newer release")
    if tool.sdk.version:
        return decline(version, b"is a second SDK in this process; see `perfetto-rocm doctor`")
    if not read_settings(&tool.settings):
        return decline(version, b"loaded us with no settings; use `perfetto-rocm record`")
    if not bind(&tool.sdk, version_text):
        return decline(version, b"lacks functions that we need; try another with --sdk")
    if pthread_key_create(&tool.thread_key, release_thread):
        return decline(version, b"started too late: the program has used up its thread keys")
    pthread_atfork(NULL, NULL, after_fork)  # Before the SDK's, which starts threads that call us.
    cdef void** slot = <void**>dlsym(NULL, b"perfetto_rocm_before_exit")  # Of preload.pyx.
    if slot:
        slot[0] = <void*>before_exit
    read_schedule(&tool.schedule)
    read_range_names(&tool.prefilter)
    read_counters(&tool.counting)
    tool.sdk.version = version
    if version < FIRST_OF_NEW_FAMILY:
        (<OldClientId*>client_id).name = b"perfetto-rocm"
    else:
        (<NewClientId*>client_id).name = b"perfetto-rocm"
    result.size, result.initialize, result.finalize = sizeof(ConfigureResult), initialize, finalize
    return &result


cdef ConfigureResult* decline(uint32_t version, const char* reason) noexcept nogil:
    cdef char[256] message
    snprintf(
        message,
        sizeof(message),
        b"not tracing: rocprofiler-sdk %u.%u.%u %s.",
        version // 10000,
        version // 100 % 100,
        version % 100,
        reason,
    )
    say(message)
    return NULL


cdef int initialize(void* finalize_now, void* data) noexcept nogil:
    cdef uint64_t host_context
    if not configure_services(&tool, &host_context):
        decline(tool.sdk.version, b"gave us no context; try without other tools")
        return -1
    if not start_recording(&tool):
        return -1
    store(&tool.has_contexts, True)
    if tool.sdk.start_context(host_context) or switch_gpu_context(&tool):
        decline(tool.sdk.version, b"would not start our context; try without other tools")
        return -1
    start_samplers(&tool)
    return 0


cdef void after_fork() noexcept nogil:
    disown_parents_recording(&tool)


cdef void before_exit() noexcept nogil:
    stop_if_running_here(&tool)


cdef void finalize(void* data) noexcept nogil:
    stop_recording(&tool)
