# Records on their way from the program's threads to the writer, in memory of a fixed size.
#
# Each thread appends to its own lane, a chain of chunks, and the writer follows behind. Nothing
# here locks or allocates. A thread waits only when every chunk is full, and only while the writer
# gets on; after that its records are counted and dropped.

from journal_layout cimport GAP, LONGEST_INLINE_TEXT, TEXT, Head, padded
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset
from posix.mman cimport (
    MAP_ANONYMOUS,
    MAP_FAILED,
    MAP_PRIVATE,
    PROT_READ,
    PROT_WRITE,
    mmap,
    munmap,
)
from system cimport (
    MILLISECOND,
    add64,
    lesser,
    load,
    load64,
    now,
    raise_and_wake,
    replace,
    replace64,
    sleep_while,
    store,
    store64,
    unlikely,
)


cdef enum:
    CHUNK_BYTES = 16384 - 8
    CHUNKS = 2560  # 40 MiB. Chunk 0 stands for none.
    LANES = 2048  # Fewer, as each holds on to a chunk.
    CHUNKS_PER_BELL = 32
    NAP = 10 * MILLISECOND


cdef enum:  # A lane's state.
    FREE, LIVE, ENDED


cdef struct Chunk:
    uint32_t filled
    uint32_t next
    uint8_t[CHUNK_BYTES] data


cdef struct Lane:
    uint32_t state
    uint32_t first
    uint64_t appended  # Records, of all the threads that have had this lane.
    # Its thread's alone:
    Chunk* last
    uint32_t used
    uint32_t tid
    bint has_gap
    # The writer's alone:
    uint32_t reading
    uint32_t taken
    uint8_t[84] padding  # So that no two threads write to one cache line.


cdef struct Outbox:
    Chunk* chunks
    uint64_t patience
    uint64_t free_top  # A chunk, under a count of changes that foils stale swaps.
    uint64_t handed_out
    uint64_t dropped
    uint32_t never_used  # The first such chunk. Untouched pages cost no memory.
    uint32_t lanes_seen
    uint32_t bell  # Wakes the writer.
    uint32_t progress  # The writer raises it whenever it has made room.
    uint32_t stalled
    uint32_t next_lane  # Where the writer goes on.
    uint8_t[64] padding
    Lane[LANES] lanes


cdef struct Wait:
    uint32_t progress
    uint64_t in_vain


cdef inline bint open_outbox(Outbox* box, uint64_t patience) noexcept nogil:
    """Also to start afresh after a fork, whatever state the parent's threads left it in."""
    cdef size_t size = CHUNKS * sizeof(Chunk)
    if box.chunks:
        munmap(box.chunks, size)
    memset(box, 0, <char*>&box.lanes[box.lanes_seen] - <char*>box)
    cdef void* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
    if memory != MAP_FAILED:
        box.chunks = <Chunk*>memory
    box.patience = patience
    box.never_used = 1
    return box.chunks != NULL


cdef inline bint wait_for_writer(Outbox* box, Wait* wait) noexcept nogil:
    """Return False once the writer has got nowhere for too long."""
    cdef uint32_t progress = load(&box.progress)
    cdef uint64_t before = now()
    if progress != wait.progress:
        wait[0] = Wait(progress, 0)
    elif wait.in_vain >= box.patience:
        store(&box.stalled, True)
    if load(&box.stalled):
        return False
    raise_and_wake(&box.bell)
    sleep_while(&box.progress, progress, NAP)
    wait.in_vain += lesser(now() - before, NAP)  # Time under SIGSTOP does not count.
    return True


cdef inline void report_progress(Outbox* box) noexcept nogil:
    store(&box.stalled, False)
    raise_and_wake(&box.progress)


cdef inline uint32_t take_chunk(Outbox* box) noexcept nogil:
    cdef uint64_t top = load64(&box.free_top)
    cdef uint32_t number
    while <uint32_t>top:
        number = load(&box.chunks[<uint32_t>top].next)
        if replace64(&box.free_top, top, ((top >> 32) + 1) << 32 | number):
            return <uint32_t>top
        top = load64(&box.free_top)
    while True:
        number = load(&box.never_used)
        if number == CHUNKS:
            return 0
        if replace(&box.never_used, number, number + 1):
            return number


cdef inline void return_chunk(Outbox* box, uint32_t number) noexcept nogil:
    cdef uint64_t top
    while True:
        top = load64(&box.free_top)
        store(&box.chunks[number].next, <uint32_t>top)
        if replace64(&box.free_top, top, ((top >> 32) + 1) << 32 | number):
            return


cdef inline Lane* claim_lane(Outbox* box, uint32_t tid) noexcept nogil:
    """NULL if living threads hold every lane."""
    cdef Wait wait = Wait(0, 0)
    cdef bint some_will_be_free = True
    cdef uint32_t index, seen
    cdef Lane* lane
    while some_will_be_free:
        some_will_be_free = False
        for index in range(<uint32_t>LANES):
            lane = &box.lanes[index]
            if load(&lane.state) == FREE and replace(&lane.state, FREE, LIVE):
                seen = load(&box.lanes_seen)
                while seen <= index and not replace(&box.lanes_seen, seen, index + 1):
                    seen = load(&box.lanes_seen)
                lane.last, lane.used, lane.tid, lane.has_gap = NULL, CHUNK_BYTES, tid, False
                return lane
            some_will_be_free |= load(&lane.state) != LIVE
        some_will_be_free = some_will_be_free and wait_for_writer(box, &wait)
    return NULL


cdef inline void end_lane(Lane* lane) noexcept nogil:
    store(&lane.state, ENDED)


cdef inline bint extend_lane(Outbox* box, Lane* lane) noexcept nogil:
    cdef Wait wait = Wait(0, 0)
    cdef uint32_t number = take_chunk(box)
    while not number:
        if not wait_for_writer(box, &wait):
            add64(&box.dropped, 1)
            lane.used = CHUNK_BYTES  # Or a smaller record could slip in before the GAP.
            lane.has_gap = True
            return False
        number = take_chunk(box)
    cdef Chunk* chunk = &box.chunks[number]
    store(&chunk.filled, 0)
    store(&chunk.next, 0)
    store(&lane.last.next if lane.last else &lane.first, number)
    lane.last, lane.used = chunk, 0
    if lane.has_gap:
        lane.has_gap = False
        (<Head*>chunk.data)[0] = Head(GAP, 0, sizeof(Head), lane.tid)
        commit(lane, sizeof(Head))
    if add64(&box.handed_out, 1) % CHUNKS_PER_BELL == 0:
        raise_and_wake(&box.bell)
    return True


cdef inline void* begin(
    Outbox* box, Lane* lane, uint8_t kind, uint8_t detail, size_t size
) noexcept nogil:
    """Return a record to fill and `commit`, or NULL if it is lost."""
    if unlikely(lane.used + padded(size) > CHUNK_BYTES) and not extend_lane(box, lane):
        return NULL
    cdef Head* head = <Head*>&lane.last.data[lane.used]
    head[0] = Head(kind, detail, size, lane.tid)
    return head


cdef inline void commit(Lane* lane, size_t size) noexcept nogil:
    lane.used += padded(size)
    store64(&lane.appended, load64(&lane.appended) + 1)
    store(&lane.last.filled, lane.used)


cdef inline bint append_inline(
    Outbox* box, Lane* lane, const Head* record, const char* text, size_t text_size
) noexcept nogil:
    cdef size_t size = record.size + text_size
    cdef char* place = <char*>begin(box, lane, record.kind, record.detail, size)
    if place == NULL:
        return False
    if size % 8:
        memset(place + padded(size) - 8, 0, 8)
    memcpy(place + sizeof(Head), record + 1, record.size - sizeof(Head))
    memcpy(place + record.size, text, text_size)
    commit(lane, size)
    return True


cdef inline void append(
    Outbox* box, Lane* lane, const Head* record, const char* text, size_t text_size
) noexcept nogil:
    """Append a record, whose `size` is without the text, and a text of any length."""
    cdef Head piece = Head(TEXT, 0, sizeof(Head), 0)
    while text_size > LONGEST_INLINE_TEXT:
        if not append_inline(box, lane, &piece, text, LONGEST_INLINE_TEXT):
            return
        text += LONGEST_INLINE_TEXT
        text_size -= LONGEST_INLINE_TEXT
    append_inline(box, lane, record, text, text_size)


cdef inline bint collect_lane(
    Outbox* box, Lane* lane, uint8_t* out, size_t* size, size_t capacity
) noexcept nogil:
    cdef bint has_ended = load(&lane.state) == ENDED
    cdef uint32_t following, filled
    cdef Chunk* chunk
    if not lane.reading:
        lane.reading = load(&lane.first)
    while lane.reading:
        chunk = &box.chunks[lane.reading]
        following = load(&chunk.next)  # First: once it is set, `filled` is final.
        filled = load(&chunk.filled)
        if size[0] + filled - lane.taken > capacity:
            return False
        memcpy(out + size[0], &chunk.data[lane.taken], filled - lane.taken)
        size[0] += filled - lane.taken
        lane.taken = filled
        if not following and not has_ended:
            return True
        return_chunk(box, lane.reading)
        lane.reading, lane.taken = following, 0
    if has_ended:
        store(&lane.first, 0)
        store(&lane.state, FREE)
    return True


cdef inline bint collect(Outbox* box, uint8_t* out, size_t* size, size_t capacity) noexcept nogil:
    """Move whole records to `out + size`, each thread's in order. Return whether all fitted."""
    cdef uint32_t count = load(&box.lanes_seen), first = box.next_lane, step, index
    for step in range(count):
        index = (first + step) % count
        if not collect_lane(box, &box.lanes[index], out, size, capacity):
            box.next_lane = index + 1  # A busy thread must not keep the others waiting.
            return False
    return True


cdef inline uint64_t count_offered(Outbox* box) noexcept nogil:
    cdef uint64_t total = load64(&box.dropped)
    cdef uint32_t index
    for index in range(load(&box.lanes_seen)):
        total += load64(&box.lanes[index].appended)
    return total
