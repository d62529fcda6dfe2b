"""Every kind of note, with the sentence that reports it."""

import re
from enum import Enum

from perfetto_rocm.support.numbers import counted


class Note(Enum):
    """The name, in lower case, is the note's key in a trace, and so part of the trace format.

    The noun in braces gets the count before it. Its plural follows a `|` unless it just adds an s.
    """

    NOT_CLOSED = (
        "found {process|processes} that crashed, got killed, skipped exit handlers or had not yet"
        " ended"
    )
    LAST_LAUNCH = "found {last launch|last launches} of processes that did not end normally"
    DIED_IN_PAUSE = (
        "found {process|processes} that crashed or got killed in a pause, when nothing was recorded"
    )
    LOST = "lost {record} while recording, to a full buffer, a slow or full disk, or a size limit"
    DAMAGED = "passed over {damaged byte} of a journal, and the records there"
    CUT_SHORT = "read {file} that ended too soon, up to the last whole event"
    OPEN_LINE = "read {CSV file} whose last line has no end, so its last value may be cut short"
    PROFILER_WARNING = "found {warning} from the profiler"
    NOT_COMPLETED = (
        "found {launch|launches} with no recorded completion, each kept as an instant marked "
        "'unfinished'"
    )
    STRAY_BYTES = "passed over {stray zero byte} between the packets of a trace"
    UNAVAILABLE = "skipped {kind} of recording that the rocprofiler-sdk in use does not offer"
    PAUSED = "recorded nothing new during {pause}"
    UNBALANCED = "left out {end} of ROCTx ranges with no recorded beginning"
    NO_START = "left out {event} with no usable start time"
    UNTIMED_SAMPLES = "left out {counter sample} with no usable time"
    IMPOSSIBLE_END = (
        "found {GPU event} with an impossible end, after later work of the same stream; a trace "
        "shows the recorded times, and totals leave them out"
    )
    NO_END = "found {event} with no end time, each kept as an instant marked 'unfinished'"
    END_BEFORE_START = (
        "found {event} that ended before starting, each kept as an instant marked 'unfinished'"
    )
    DANGLING = "found {reference} to missing rows, and kept the events without the missing details"
    ORPHANS = "left out {row} that belonged to no event"
    MISTYPED = "read {value} of the wrong type as absent"
    BAD_TEXT = "repaired {text} with invalid UTF-8, by putting U+FFFD for the bad bytes"
    BAD_JSON = "repaired {flaw} in JSON"
    BAD_MESSAGE = "named {ROCTx range} after the ROCTx function, as the message is not valid JSON"
    NO_VALUE = "left out {counter row} with no value"
    STRAY_VALUES = "left out {value} from the SDK that matched no counter that was asked for"
    SAMPLE_TIMES = "gave {sample} the time of an earlier sample of the same event"
    DUPLICATES = "kept one copy of {GPU event} that the profiler recorded twice"
    UNREAD_ROWS = "left out {record} that this version cannot read"
    RECOVERED = "read {file} with an unfinished transaction as of the last commit"
    EMPTY = "found no events in {input}"
    NO_STREAM = "placed {GPU event} with no recorded stream on the track of the queue or agent"
    STREAM_OF_LAUNCH = "gave {GPU event} with no recorded stream the one that the launch call names"
    DOUBTFUL_STREAM = "gave no stream to {kernel} that another thread may have launched"
    EARLY_START = "drew no flow to {GPU event} that started before the launch"
    NO_LATENCY = (
        "gave no launch latency to {GPU event} that started before the launch, a sign that the "
        "GPU's clock and the host's differ"
    )
    UNMATCHED_FREE = "left {free} out of the live bytes, since the allocation was not recorded"
    MISSED_FREE = (
        "found {allocation} at an address still in use; the live bytes count only the later one"
    )
    RENUMBERED = (
        "showed {process|processes} under a new pid, since the recorded one is taken or unusable"
    )
    RUNS = "took {recorded run} together as one job"
    OTHER_FORMATS = "did not read {file} that held the same run in another format"
    SAME_RUN = "left out {process|processes} that another input also holds"
    SHARED_EVENTS = "left out {event} that another part of the same run also holds"
    RENAMED = "renamed {table}, since an earlier input has one of that name"
    REWRITTEN = (
        "rewrote {rocpd database} for the scope or schema, with only what a trace would hold"
    )
    NEWER_SCHEMA = (
        "read {run} of a rocpd schema newer than this version knows, by the known columns"
    )
    UNREAD_COLUMNS = "did not read {column or key|columns or keys} that this version does not know"
    PASSED_OVER = "passed over {Perfetto trace} in a folder that also holds captures"
    NOT_READ = "passed over {file} of a kind that this release does not read"
    SKIPPED = "skipped {input} that cannot be read"
    HOSTS = "showed the clocks of {host} as recorded, and not aligned; see --align"
    ALIGNED = "put the times of {host} on one clock"
    OTHER_RANKS = "left out {process|processes} of other ranks"
    NUMBERED = "chose {process|processes} by order from 0, since no rank is recorded"
    OVERVIEW = (
        "showed {process|processes} in overview: busy share, top-level ranges and collectives"
    )
    THINNED = "left {shorter event} out of the overview, to keep it small"
    CUT = "spread the events of {process|processes} over several traces, by their start"
    SERIALISED = (
        "found counters on {kernel}; kernels run one at a time for that, so timings are serialised"
    )
    LAUNCH_BY_ORDER = "paired {copy|copies} with no recorded launch with blocking calls, in order"
    JOINED_THREADS = "put the slices of {XLA thread} on the thread whose launches they enclose"
    JOINED = "put the counters of {later pass|later passes} on the first pass's kernels"
    WORKLOAD = "counted no idle time in {rocprof-compute workload}, whose passes are separate runs"
    WRONG_XCDS = "corrected the number of XCDs of {workload}, by its shader engines"
    PASSES_DIFFER = (
        "did not join {launch|launches}, since the passes recorded different numbers of launches "
        "of that kernel, grid and GPU"
    )
    PASS_MISSING = "found no matching process in {pass|passes}, by rank or host, command and order"
    SPLIT_METRICS = "worked out {metric} from counters of different passes, which is less reliable"
    UNDERIVED = "could not work out {metric}"
    SAMPLED = "took {sample} of a GPU's counters"
    MISSED_SAMPLES = "missed {deadline} for a sample; the next sample covers that time"
    GRAPH_CAPTURE = (
        "took {input} as the capture of the graphs that another replays, and not as part of the run"
    )
    NO_OPERATOR = "found no operator or step for {GPU event} with no recorded launch"
    REPLAYS_LABELLED = "labelled {kernel} of graph replays from the capture of the graphs"
    REPLAYS_UNMATCHED = "found no captured launch for {kernel} of graph replays"
    PREFILTERED = "recorded the calls and GPU work of {process|processes} only during some ranges"
    SCOPED = "read {trace} made with a scope"
    OUT_OF_SCOPE = "left out {record} outside the scope"
    UNMATCHED = "found no match for {name} in the scope"
    UNPLACED = "counted {GPU event} with no recorded launch as outside every range"
    EARLIER_WORK = "did not compare {GPU event} launched before the capture began"
    OTHER_THREADS = (
        "left out {launch|launches} by other threads during an included range; --range-threads "
        "process keeps those"
    )
    EXCLUDED = "left out {record} for the 'events' or 'overview' option"

    def sentence(self, count: int) -> str:
        def with_count(noun: re.Match[str]) -> str:
            return counted(count, *noun[1].split("|"))

        return re.sub("{(.*?)}", with_count, self.value)
