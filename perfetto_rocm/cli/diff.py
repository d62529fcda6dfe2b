"""perfetto-rocm diff"""

import argparse
import sys
from contextlib import suppress

from perfetto_rocm.api.diff import diff
from perfetto_rocm.api.results import DIFF_FORMATS
from perfetto_rocm.cli.options import add_options, given_options, option_group
from perfetto_rocm.cli.output_names import check_binary_output, output_path
from perfetto_rocm.cli.reporting import add_report_options, report_files, write_reports
from perfetto_rocm.cli.shared import spare_blas_threads
from perfetto_rocm.options.choices import TRACE_KINDS
from perfetto_rocm.options.topics import FAILING, MATCHING, RERUNNING
from perfetto_rocm.support.errors import ClosedOutput, UsageError, printable

SUMMARY = "tell whether GPU work got worse"
USAGE = (
    "%(prog)s BASE NEW [options]\n       %(prog)s --base-cmd COMMAND --new-cmd COMMAND [options]"
)
EXAMPLES = """examples:
  perfetto-rocm diff before.pftrace after.pftrace
  perfetto-rocm diff --base main.run*.pftrace --new pr.run*.pftrace --html diff.html
  perfetto-rocm diff baseline.json pr.pftrace --kernel-budget 'gemm*=5%'
  perfetto-rocm diff --base-cmd main/bench --new-cmd pr/bench

exit codes: 0 pass, 1 regression, 2 invalid or bad usage,
            3 inconclusive (0 with --no-strict)"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s BASE NEW [options]\n       %(prog)s --base RUN... --new RUN... [options]"
    )
    add = parser.add_argument_group(
        "the two sides; a RUN is a capture, folder or baseline"
    ).add_argument
    add("pair", nargs="*", metavar="BASE NEW", help="one RUN of each")
    for side in ("base", "new"):
        add(f"--{side}", nargs="+", action="extend", default=[], metavar="RUN")
    for side in ("base", "new"):
        add(
            f"--{side}-cmd", metavar="COMMAND", help=f"record this shell command as the {side} side"
        )
    for topic in (RERUNNING, FAILING, MATCHING):
        option_group(parser, topic)
    reports = add_report_options(parser, DIFF_FORMATS, DIFF_FORMATS[1:])
    reports.add_argument(
        "--trace", type=output_path, metavar="OUT", help="also write both runs as one aligned trace"
    )
    add_options(parser, "diff")


def execute(arguments: argparse.Namespace) -> int:
    if not (arguments.base_cmd or arguments.new_cmd):  # A command would inherit the setting.
        spare_blas_threads()
    if arguments.trace and set(arguments.trace.split(",")) <= set(TRACE_KINDS):
        raise UsageError(
            f"--trace of diff names a trace to write, and not {arguments.trace} to record. "
            "Put `trace` in a config file."
        )
    base, new = _sides(arguments)
    words = f"{arguments.base_cmd or ''} {arguments.new_cmd or ''}".split()
    files = report_files(arguments, arguments.trace, [*base, *new, *words])
    check_binary_output(arguments.trace, "pftrace")
    result = diff(
        base,
        new,
        base_cmd=arguments.base_cmd,
        new_cmd=arguments.new_cmd,
        trace=arguments.trace,
        config=arguments.config,
        progress=not arguments.quiet,
        **given_options(arguments),
    )
    with suppress(BrokenPipeError, ClosedOutput):  # The verdict matters more than a lost reader.
        write_reports(result, files, arguments.top)
    if result.verdict == "invalid":
        print(printable(f"error: {result.to_dict()['problems'][0]}."), file=sys.stderr)
    return result.exit_code


def _sides(arguments: argparse.Namespace) -> tuple[list[str], list[str]]:
    """Bare paths fill the sides that no option has."""
    sides = {"base": arguments.base, "new": arguments.new}
    empty = [
        side for side in sides if not sides[side] and getattr(arguments, f"{side}_cmd") is None
    ]
    if len(arguments.pair) != len(empty):
        raise UsageError(
            "diff takes one run of each side, as BASE NEW, or several: --base RUN... --new RUN..."
        )
    sides |= {side: [path] for side, path in zip(empty, arguments.pair, strict=True)}
    return sides["base"], sides["new"]
