"""Baseline (b): the converter that anyone would write, on sqlite3 and perfetto's trace builder.

    python -m benchmarks.plain_converter IN.db OUT.pftrace

It writes calls with their arguments, kernels with their annotations, and flows. It does less than
ours: no lanes, no demangling, no checks.
"""

import sqlite3
import sys
from collections import defaultdict

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import TrackEvent
from perfetto.trace_builder.proto_builder import StreamingTraceProtoBuilder

CALLS = """
    SELECT r.start, r.end, n.string, c.string, r.tid, e.stack_id, e.id
    FROM rocpd_region r JOIN rocpd_event e ON e.id = r.event_id
    JOIN rocpd_string n ON n.id = r.name_id JOIN rocpd_string c ON c.id = e.category_id"""
KERNELS = """
    SELECT k.start, k.end, s.display_name AS name, e.stack_id AS corr_id, k.stream_id,
        k.queue_id AS queue, k.agent_id AS agent, k.dispatch_id, k.kernel_id,
        printf('(%d,%d,%d)', grid_size_x, grid_size_y, grid_size_z) AS grid_size,
        printf('(%d,%d,%d)', workgroup_size_x, workgroup_size_y, workgroup_size_z) AS workgroup,
        k.group_segment_size, k.private_segment_size, sgpr_count, arch_vgpr_count, accum_vgpr_count
    FROM rocpd_kernel_dispatch k JOIN rocpd_event e ON e.id = k.event_id
    JOIN rocpd_info_kernel_symbol s ON s.id = k.kernel_id"""


class Writer:
    def __init__(self, file):
        self.builder = StreamingTraceProtoBuilder(file)
        self.tracks = {}

    def slice(self, track, start, end, name, category, annotations, flow):
        if track not in self.tracks:
            packet = self.builder.create_packet()
            packet.track_descriptor.uuid = self.tracks[track] = len(self.tracks) + 1
            packet.track_descriptor.name = track
            self.builder.write_packet(packet)
        packet = self._event(track, start, TrackEvent.TYPE_SLICE_BEGIN)
        event = packet.track_event
        event.name = name
        event.categories.append(category)
        event.flow_ids.append(flow)
        for key, value in annotations:
            if isinstance(value, int):
                event.debug_annotations.add(name=key, int_value=value)
            else:
                event.debug_annotations.add(name=key, string_value=value)
        self.builder.write_packet(packet)
        self.builder.write_packet(self._event(track, end, TrackEvent.TYPE_SLICE_END))

    def _event(self, track, time, type):
        packet = self.builder.create_packet()
        packet.timestamp = time
        packet.trusted_packet_sequence_id = 1
        packet.track_event.type = type
        packet.track_event.track_uuid = self.tracks[track]
        return packet


def convert(db, writer):
    arguments = defaultdict(list)
    for event, name, value in db.execute("SELECT event_id, name, value FROM rocpd_arg"):
        arguments[event].append((name, value))
    for start, end, name, category, tid, corr_id, event in db.execute(CALLS):
        annotations = [("corr_id", corr_id), *arguments[event]]
        writer.slice(f"Thread {tid}", start, end, name, category, annotations, corr_id)
    kernels = db.execute(KERNELS)
    keys = [column[0] for column in kernels.description[3:]]
    for start, end, name, *values in kernels:
        annotations = zip(keys, values, strict=True)
        writer.slice(f"Stream {values[1]}", start, end, name, "kernel", annotations, values[0])


if __name__ == "__main__":
    with open(sys.argv[2], "wb") as file:
        convert(sqlite3.connect(sys.argv[1]), Writer(file))
