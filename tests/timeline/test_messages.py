"""Our writer of the rare packets, against protobuf's own."""

import subprocess
import sys

import pytest
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as theirs

from perfetto_rocm.formats.perfetto import messages as ours

TYPES = [name for name, it in vars(ours).items() if isinstance(it, ours.Message)]


@pytest.mark.parametrize("name", TYPES)
def test_fields_have_perfettos_numbers(name):
    fields = getattr(theirs, name).DESCRIPTOR.fields_by_name
    numbers = getattr(ours, name).numbers
    assert numbers == {field: fields[field].number for field in numbers}


def test_enumerations_have_perfettos_values():
    assert ours.CHILDREN_BY_RANK == theirs.TrackDescriptor.EXPLICIT
    assert ours.PROCESSES_BY_RANK == theirs.TrackDescriptor.PROCESS_ORDERING_EXPLICIT
    assert ours.UNIT_BYTES == theirs.CounterDescriptor.UNIT_SIZE_BYTES
    assert ours.STATE_CLEARED == theirs.TracePacket.SEQ_INCREMENTAL_STATE_CLEARED


@pytest.mark.parametrize("number", [0, 127, 128, 2**14, 2**31 - 1, -1, -(2**31)])
@pytest.mark.parametrize("text", ["", "µ\0😀", "x" * 127, "x" * 128, "é" * 9000], ids=len)
def test_bytes_are_protobufs(number, text):
    def describe(module):
        return module.TrackDescriptor(
            description=text,
            name=None,
            sibling_order_rank=number,
            process=module.ProcessDescriptor(process_labels=[text, "b"], pid=number),
            counter=module.CounterDescriptor(),
            uuid=2**64 - 1,
        )

    assert describe(ours) == describe(theirs).SerializeToString(deterministic=True)


def test_a_number_too_large_is_refused():
    with pytest.raises(ValueError, match="does not fit"):
        ours.ChromeMetadata(int_value=2**64 + 5)


def test_converting_imports_no_protobuf(run, tmp_path):
    run.kernel("k", (1, 2))
    code = "import sys, perfetto_rocm as p; p.convert(*sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", code, run.write(tmp_path / "a.db"), tmp_path / "a.pftrace"]
    modules = subprocess.check_output(command, text=True).split()
    assert ours.__name__ in modules and "google.protobuf" not in modules
