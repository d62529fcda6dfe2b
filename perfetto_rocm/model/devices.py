"""Which GPU a copy belongs to."""

from collections import defaultdict

import numpy as np

from perfetto_rocm._native.joins import gather
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import ABSENT, Ints, absent, distinct


def gpus_of_copies(capture: Capture) -> Ints:
    """Return a row of the agents for each: its own GPU, else its stream's only one, else ABSENT.

    Between two GPUs a copy goes with its stream's other work, or else to its target.
    """
    kernels, copies, agents = capture.kernels, capture.copies, capture.catalogue.agents
    if not len(copies):
        return absent(0)
    first = {agent: row for row, agent in reversed(list(enumerate(agents)))}
    gpus = {row: first[agent] for row, agent in enumerate(agents) if agent.kind == "GPU"}

    def own(*rows: int) -> list[int]:
        return list(dict.fromkeys(gpus[row] for row in rows if row in gpus))

    codes, places = distinct(copies.dst_agent, copies.src_agent, copies.stream_id)
    of_stream = defaultdict(set)
    for *rows, stream in (*distinct(kernels.agent, kernels.stream_id)[1], *places):
        if stream != ABSENT and len(own(*rows)) == 1:
            of_stream[stream].update(own(*rows))

    def choose(target: int, source: int, stream: int) -> int:
        ends, others = own(target, source), of_stream[stream]
        if len(others) == 1 and (not ends or others <= set(ends)):
            return next(iter(others))
        return ends[0] if ends else ABSENT

    return gather(np.array([choose(*place) for place in places], np.int32), codes)
