"""GPU work with no recorded stream gets the one that its launch names."""

import pytest

from perfetto_rocm import load

LAUNCH, DESTROY = "hipLaunchKernel", "hipStreamDestroy"
# Each call is a function, its stream argument and its thread. All but DESTROY launch a kernel.
CASES = {
    "in order of first use": (
        [(LAUNCH, handle, 1) for handle in ("0xb0", "0xa0", "0xb0")],
        [1, 2, 1],
    ),
    "the null stream": ([(LAUNCH, handle, 1) for handle in ("0", "nullptr", "0x1")], [0, 0, 0]),
    "a call that takes none": ([(LAUNCH, "0xa0", 1), ("hipMemset", None, 1)], [1, 0]),
    "a call whose stream is unknown": ([(LAUNCH, "0xa0", 1), (LAUNCH, None, 1)], [1, -1]),
    "one for each thread": ([(LAUNCH, "0x2", thread) for thread in (1, 2, 1)], [1, 2, 1]),
    "a handle used again": ([(name, "0xa0", 1) for name in (LAUNCH, DESTROY, LAUNCH)], [1, 2]),
}


@pytest.mark.parametrize("case", CASES)
def test_streams_follow_the_handles(case, run, tmp_path):
    calls, streams = CASES[case]
    for number, (name, handle, thread) in enumerate(calls, 1):
        now = 100 * number
        id = run.call(
            name, (now, now + 10), args={"stream": handle} if handle else {}, thread=thread
        )
        if name != DESTROY:
            run.kernel("k", (now + 20, now + 30), stream=None, launch=id)
    assert load(run.write(tmp_path / "a.db")).kernels["stream_id"].tolist() == streams


def test_a_recorded_stream_stays_and_is_shared(run, tmp_path):
    for now, handle, recorded in ((100, "0xa0", 7), (200, "0xa0", None), (300, "0xb0", None)):
        id = run.call(LAUNCH, (now, now + 10), args={"stream": handle})
        run.kernel("k", (now + 20, now + 30), stream=recorded, launch=id)
    events = load(run.write(tmp_path / "a.db"))
    assert events.kernels["stream_id"].tolist() == [7, 7, 8]
    assert "gave 2 GPU events with no recorded stream" in events.notices[0]


def test_a_handle_with_two_recorded_streams_gives_none(run, tmp_path):
    for step, recorded in enumerate([7, 9, None]):
        now = 100 * step + 100
        id = run.call(LAUNCH, (now, now + 10), args={"stream": "0xa0"})
        run.kernel("k", (now + 20, now + 30), stream=recorded, launch=id)
    events = load(run.write(tmp_path / "a.db"))
    assert events.kernels["stream_id"].tolist() == [7, 9, -1]
    assert not events.notices
