"""The allocator of all columns: the heap up to a budget, and past that a file in TMPDIR.

numpy and the other modules here reach it through `handler`. No function of it takes the GIL.
"""

cimport spill_file
from allocator cimport Allocator, Handler
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.stdint cimport SIZE_MAX, uint8_t
from libc.stdlib cimport calloc, free, malloc, realloc
from libc.string cimport memcpy, memset, strcpy, strncpy
from spill_file cimport LONGEST_PATH, SpillFile, advise_huge_pages


cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_mutex_t:
        pass
    int pthread_mutex_init(pthread_mutex_t* mutex, void* attributes)
    int pthread_mutex_lock(pthread_mutex_t* mutex)
    int pthread_mutex_unlock(pthread_mutex_t* mutex)
    int pthread_atfork(
        void (*before)() noexcept, void (*parent)() noexcept, void (*child)() noexcept
    )


cdef extern from * nogil:
    """
    #ifdef __GLIBC__
    #include <malloc.h>
    #define keep_on_heap(n) (mallopt(M_MMAP_THRESHOLD, n), mallopt(M_TRIM_THRESHOLD, 2 * n))
    #else
    #define keep_on_heap(n) 0
    #endif
    """
    int keep_on_heap(int most)


cdef enum:
    SMALL = 16 << 10  # Smaller blocks stay on the heap, and are not counted.
    HUGE = 4 << 20  # From this size numpy's own allocator asks for huge pages too.
    PAGE = 4096
    ALIGNMENT = 64
    SET_HANDLER = 304  # This is the place of PyDataMem_SetHandler in numpy's ABI, since 1.22.


cdef struct Head:  # One comes before each block.
    size_t size  # This includes the head.
    size_t is_spilled


ctypedef object (*SetHandler)(object handler)

cdef pthread_mutex_t lock
cdef SpillFile file
cdef size_t budget = SIZE_MAX, on_heap = 0, most_spilled = 0


cdef void acquire() noexcept nogil:
    pthread_mutex_lock(&lock)


cdef void unlock() noexcept nogil:
    pthread_mutex_unlock(&lock)


cdef void unlock_in_child() noexcept nogil:
    spill_file.disown(&file)
    unlock()


cdef inline size_t with_head(size_t size) noexcept nogil:
    return (size + sizeof(Head) + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT


cdef inline size_t counted(size_t size) noexcept nogil:
    return size if size >= SMALL else 0


cdef bint recount(size_t old, size_t new) noexcept nogil:
    """Let a block on the heap change its size, unless that would pass the budget."""
    global on_heap
    old, new = counted(old), counted(new)
    if old == new:
        return True
    acquire()
    cdef bint fits = new < old or on_heap - old + new <= budget
    if fits:
        on_heap = on_heap - old + new
    unlock()
    return fits


cdef void* begin_on_heap(Head* head, size_t size) noexcept nogil:
    cdef size_t skipped = <size_t>head % PAGE
    if size >= HUGE:
        advise_huge_pages(<uint8_t*>head - skipped, size + skipped)
    head[0] = Head(size, False)
    return head + 1


cdef void* new_block(size_t wanted, bint zeroes) noexcept nogil:
    global most_spilled
    if wanted > SIZE_MAX // 4:
        return NULL
    cdef size_t size = with_head(wanted)
    cdef Head* head
    if recount(0, size):
        head = <Head*>(calloc(1, size) if zeroes else malloc(size))
        if head != NULL:
            return begin_on_heap(head, size)
        recount(size, 0)
        if budget == SIZE_MAX:
            return NULL
    acquire()
    head = <Head*>spill_file.take(&file, size)
    most_spilled = max(most_spilled, file.size)
    unlock()
    if head == NULL:
        return NULL
    if zeroes:
        memset(head, 0, size)
    head[0] = Head(size, True)
    return head + 1


cdef void* allocate(void* context, size_t size) noexcept nogil:
    return new_block(size, False)


cdef void* allocate_zeroed(void* context, size_t count, size_t size) noexcept nogil:
    return NULL if size and count > SIZE_MAX // size else new_block(count * size, True)


cdef void release(void* context, void* data, size_t unused) noexcept nogil:
    if data == NULL or is_of_parent(data):
        return
    cdef Head* head = <Head*>data - 1
    if head.is_spilled:
        acquire()
        spill_file.give_back(&file, <uint8_t*>head, head.size)
        unlock()
    else:
        recount(head.size, 0)
        free(head)


cdef bint is_of_parent(void* data) noexcept nogil:
    if not file.inherited:
        return False
    acquire()
    cdef bint found = spill_file.is_inherited(&file, <uint8_t*>data)
    unlock()
    return found


cdef void* resize(void* context, void* data, size_t wanted) noexcept nogil:
    if data == NULL:
        return new_block(wanted, False)
    if wanted > SIZE_MAX // 4 or is_of_parent(data):
        return NULL
    cdef Head* head = <Head*>data - 1
    cdef size_t old = head.size, size = with_head(wanted)
    cdef void* moved
    if head.is_spilled:
        if resize_in_file(head, size):
            return data
    elif recount(old, size):
        moved = realloc(head, size)
        if moved != NULL:
            return begin_on_heap(<Head*>moved, size)
        if size < old:
            head.size = size
            return data
        recount(size, old)
    moved = new_block(wanted, False)
    if moved != NULL:
        memcpy(moved, data, min(old, size) - sizeof(Head))
        release(NULL, data, 0)
    return moved


cdef bint resize_in_file(Head* head, size_t size) noexcept nogil:
    cdef bint is_done = True
    acquire()
    if size < head.size:
        spill_file.add_hole(&file, <uint8_t*>head + size, head.size - size)
    elif size > head.size:
        is_done = spill_file.take_at(&file, <uint8_t*>head + head.size, size - head.size)
    unlock()
    if is_done:
        head.size = size
    return is_done


cdef Handler own
strcpy(own.name, b"perfetto_rocm")
own.version = 1
own.allocator = Allocator(NULL, allocate, allocate_zeroed, resize, release)
handler = PyCapsule_New(&own, b"mem_handler", NULL)
pthread_mutex_init(&lock, NULL)
pthread_atfork(acquire, unlock, unlock_in_child)


def set_numpy_handler(numpy_api, new_handler):
    cdef void** functions = <void**>PyCapsule_GetPointer(numpy_api, NULL)
    return (<SetHandler>functions[<int>SET_HANDLER])(new_handler)


def set_budget(size, bytes folder):
    global budget
    cdef size_t wanted = SIZE_MAX if size is None else min(size, SIZE_MAX - 1)
    cdef const char* path = folder
    acquire()
    budget = wanted
    strncpy(file.folder, path, LONGEST_PATH - 1)
    unlock()


def reuse_freed_memory():
    keep_on_heap(32 << 20)


def take_error():
    error, file.error = file.error, 0
    return error


def spilled_bytes():
    return file.size, most_spilled
