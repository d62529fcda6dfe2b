# The one thread that touches the disk: it moves records from the outbox into the journal.

from journal_file cimport SPARE_BYTES, JournalFile, append_block, close_journal
from journal_layout cimport BLOCK_MARK, LARGEST_PAYLOAD, LAST_BLOCK_MARK, BlockHead, Head, padded
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.stdio cimport snprintf
from libc.string cimport memset, strerror
from outbox cimport NAP, Outbox, Wait, collect, count_offered, report_progress, wait_for_writer
from posix.resource cimport RLIMIT_FSIZE, getrlimit, rlimit
from system cimport (
    LONGEST_MESSAGE,
    SECOND,
    lesser,
    load,
    load64,
    now,
    pthread_detach,
    pthread_join,
    pthread_t,
    raise_and_wake,
    say,
    sleep_while,
    start_thread,
    store,
    store64,
)


cdef enum:
    RETRY_PERIOD = 5 * NAP


cdef struct Writer:
    Outbox* box
    pthread_t thread
    uint64_t period
    uint64_t largest_journal
    uint64_t written  # Records.
    uint32_t has_tried
    uint32_t closing
    uint32_t giving_up
    uint32_t done
    # Its thread's alone:
    size_t staged
    uint64_t discarded
    uint64_t lost_on_disk
    bint is_full
    bint has_complained
    JournalFile file
    BlockHead block
    uint8_t[LARGEST_PAYLOAD] payload


cdef inline void reset_writer(
    Writer* writer, Outbox* box, uint64_t period, uint64_t largest_journal
) noexcept nogil:
    cdef rlimit limit
    memset(writer, 0, <char*>&writer.block - <char*>writer)
    getrlimit(RLIMIT_FSIZE, &limit)
    writer.box, writer.period = box, period
    writer.largest_journal = lesser(largest_journal, limit.rlim_cur)


cdef inline uint64_t count_records(Writer* writer, size_t* size) noexcept nogil:
    """Count the staged records that fit in `size` bytes, and cut `size` down to them."""
    cdef size_t offset = 0, end
    cdef uint64_t count = 0
    while offset < size[0]:
        end = offset + padded((<Head*>&writer.payload[offset]).size)
        if end > size[0]:
            break
        offset = end
        count += 1
    size[0] = offset
    return count


cdef inline uint64_t count_lost(Writer* writer) noexcept nogil:
    return writer.discarded + load64(&writer.box.dropped)


cdef inline int write_block(Writer* writer, uint32_t mark, size_t size) noexcept nogil:
    cdef BlockHead empty  # Apart, to leave a staged payload's head alone.
    cdef BlockHead* block = &writer.block if size else &empty
    block[0] = BlockHead(0, mark, size, count_lost(writer))
    cdef int error = append_block(&writer.file, block)
    if not error:
        writer.lost_on_disk = block.lost
    return error


cdef inline void complain(Writer* writer, const char* problem, const char* effect) noexcept nogil:
    cdef char[LONGEST_MESSAGE] message
    snprintf(message, sizeof(message), b"%s: %s. %s", writer.file.path, problem, effect)
    say(message)


cdef inline void discard_past(Writer* writer, size_t size) noexcept nogil:
    writer.discarded += count_records(writer, &writer.staged) - count_records(writer, &size)
    writer.staged = size


cdef inline void keep_within_limit(Writer* writer) noexcept nogil:
    cdef uint64_t taken = writer.file.size + SPARE_BYTES + 2 * sizeof(BlockHead)
    cdef size_t room = writer.largest_journal - lesser(taken, writer.largest_journal)
    if writer.is_full:
        discard_past(writer, 0)
    elif writer.staged > room:
        discard_past(writer, room)
        writer.is_full = True
        complain(
            writer,
            b"the journal has reached its size limit",
            b"The program runs on, and its further records are counted as lost.",
        )


cdef inline void deliver(Writer* writer) noexcept nogil:
    """Records that cannot be written stay staged, for another try."""
    cdef int error = write_block(writer, BLOCK_MARK, writer.staged)
    if not error:
        store64(&writer.written, load64(&writer.written) + count_records(writer, &writer.staged))
        writer.staged = 0
    elif load(&writer.giving_up):
        discard_past(writer, 0)
    elif not writer.has_complained:
        writer.has_complained = True
        complain(writer, strerror(error), b"Records are kept in memory and retried.")


cdef inline void* run_writer(void* data) noexcept nogil:
    cdef Writer* writer = <Writer*>data
    cdef Outbox* box = writer.box
    cdef uint32_t bell
    cdef bint closing, has_all
    while True:
        bell, closing, has_all = load(&box.bell), load(&writer.closing), False
        if not writer.staged:
            has_all = collect(box, writer.payload, &writer.staged, LARGEST_PAYLOAD)
            keep_within_limit(writer)
        if writer.staged:
            deliver(writer)
        # Each doubling, so that the count outlives a SIGKILL and yet fits in the spare bytes.
        if count_lost(writer) > 2 * writer.lost_on_disk:
            write_block(writer, BLOCK_MARK, 0)
        if not load(&writer.has_tried):
            raise_and_wake(&writer.has_tried)
        if writer.staged:
            sleep_while(&writer.giving_up, False, RETRY_PERIOD)
            continue
        report_progress(box)
        if has_all and closing:
            break
        if has_all:
            sleep_while(&box.bell, bell, writer.period)
    write_block(writer, LAST_BLOCK_MARK, 0)
    close_journal(&writer.file)
    store(&writer.done, True)
    raise_and_wake(&box.progress)
    return NULL


cdef inline void wait_a_second_for(uint32_t* flag) noexcept nogil:
    cdef uint64_t deadline = now() + SECOND
    while not load(flag) and now() < deadline:
        sleep_while(flag, False, NAP)


cdef inline bint start_writer(Writer* writer) noexcept nogil:
    if not start_thread(&writer.thread, run_writer, writer):
        return False
    wait_a_second_for(&writer.has_tried)  # So that even a process that dies at once is known of.
    return True


cdef inline void stop_writer(Writer* writer) noexcept nogil:
    """Wait for it as long as it gets on, and say what was lost."""
    cdef Outbox* box = writer.box
    cdef Wait wait = Wait(0, 0)
    cdef char[64] problem
    cdef uint64_t offered = count_offered(box)
    store(&writer.closing, True)
    while not load(&writer.done) and wait_for_writer(box, &wait):
        pass
    if not load(&writer.done):
        raise_and_wake(&writer.giving_up)
        wait_a_second_for(&writer.done)
    if load(&writer.done):
        pthread_join(writer.thread, NULL)
    else:
        pthread_detach(writer.thread)
    store(&box.stalled, True)  # Threads that still run have nobody to wait for.
    cdef long long lost = offered - load64(&writer.written)
    if lost > 0:
        snprintf(problem, sizeof(problem), b"%lld records were lost", lost)
        complain(writer, problem, b"See --journal-dir and --max-journal-size.")
