"""perfetto-rocm convert"""

import argparse
import os
import sys
import time
from contextlib import nullcontext

from perfetto_rocm import api
from perfetto_rocm.config import EVENT_KINDS, GROUPINGS, KERNEL_NAMES
from perfetto_rocm.errors import UsageError, printable
from perfetto_rocm.output import folder_for_output

SUMMARY = "write rocpd databases as one Perfetto trace"
EXAMPLES = """examples:
  perfetto-rocm convert results.db -o trace.pftrace
  perfetto-rocm convert run/ -o job.pftrace.gz --group-by queue
  perfetto-rocm convert results.db --config gpu_only"""

TRACE_EXTENSIONS = (".pftrace", ".gz", ".perfetto-trace", ".perfetto", ".proto", ".pb", ".trace")
DEVICES = ("/dev/null", "/dev/full", "/dev/stdout", "/dev/fd/")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="*", metavar="INPUT", help="a rocpd database, or a folder of them")
    add(
        "-o",
        "--output",
        "--output-file",
        metavar="OUT",
        help="the trace, compressed if it ends in .gz (default: the input's name with .pftrace)",
    )
    grouping = parser.add_mutually_exclusive_group().add_argument
    grouping(
        "--group-by",
        metavar="|".join(GROUPINGS),
        help="a track for each HIP stream (default) or for each HSA queue",
    )
    grouping(
        "--group-by-queue",
        dest="group_by",
        action="store_const",
        const="queue",
        help="the same as --group-by queue",
    )
    add("--kernel-names", metavar="|".join(KERNEL_NAMES), help="what slices show (default: short)")
    add(
        "--events",
        action="append",
        metavar="KIND,...",
        help=f"keep only these of: {', '.join(EVENT_KINDS)}",
    )
    add("--config", metavar="FILE|PRESET", help="a TOML file, or by_stream, by_queue or gpu_only")
    add("-j", "--jobs", type=int, metavar="N", help="threads that encode (default: all cores)")
    add("-q", "--quiet", action="store_true", help="no progress bar or closing line; notices stay")

    rocpd = parser.add_argument_group(
        "as in `rocpd convert`", "An OUT with no extension is a base name: OUT_results.pftrace."
    ).add_argument
    rocpd("-i", "--input", nargs="+", action="extend", default=[], help="more inputs")
    rocpd("-d", "--output-path", metavar="DIR", help="the folder for OUT, created if missing")
    rocpd(
        "-f", "--output-format", nargs="+", choices=["pftrace"], help="accepted, and the only one"
    )


def execute(arguments: argparse.Namespace) -> None:
    started = time.monotonic()
    inputs = arguments.inputs + arguments.input
    if not inputs:
        raise UsageError("no input was given. Try: perfetto-rocm convert results.db")
    # numpy's BLAS starts a thread for each core as it loads, and we never call it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with folder_for_output(arguments.output_path) if arguments.output_path else nullcontext():
        result = api.convert(
            inputs,
            _output_path(inputs, arguments),
            group_by=arguments.group_by,
            kernel_names=arguments.kernel_names,
            events=arguments.events and ",".join(arguments.events),
            jobs=arguments.jobs,
            config=arguments.config,
            progress=not arguments.quiet,
        )
    for notice in result.notices:
        print(f"notice: {notice}", file=sys.stderr)
    if not arguments.quiet:
        print(_closing_line(result, time.monotonic() - started), file=sys.stderr)


def _output_path(inputs: list[str], arguments: argparse.Namespace) -> str:
    name, folder = arguments.output, arguments.output_path
    if name == "-":
        raise UsageError("-o - is not a file. To write to a pipe, give -o /dev/stdout.")
    if name is None and folder is None and len(inputs) == 1:
        return os.path.basename(os.path.abspath(inputs[0])).removesuffix(".db") + ".pftrace"
    path: str = os.path.join(folder or "", name or "out")
    extension = os.path.splitext(path)[1]
    if arguments.input or folder:  # rocpd's users give base names, such as run_v1.2.
        is_file_name = extension in TRACE_EXTENSIONS
    else:
        is_file_name = bool(extension) or os.path.isdir(path)
    if is_file_name or path.endswith(os.sep) or path.startswith(DEVICES):
        return path
    return path + "_results.pftrace"


def _closing_line(result: api.Converted, seconds: float) -> str:
    counts = [
        _count(result.kernels, "kernel", "kernels"),
        _count(result.copies, "copy", "copies"),
        _count(result.calls, "host call or range", "host calls and ranges"),
        _count(result.allocations, "memory operation", "memory operations"),
        _count(result.counter_values, "counter value", "counter values"),
    ]
    events = ", ".join(filter(None, counts)) or "no events"
    processes = f", from {result.processes:,} processes" if result.processes > 1 else ""
    size = f"{result.size / 1e6:,.1f} MB" if result.size >= 1e6 else f"{result.size / 1e3:.1f} kB"
    written = f"{printable(result.path)} ({size}, by {result.group_by})"
    return f"wrote {written} in {seconds:.1f} s: {events}{processes}"


def _count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}" if number else ""
