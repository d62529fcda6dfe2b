"""perfetto-rocm summary"""

import argparse

from perfetto_rocm.api.results import SUMMARY_FORMATS
from perfetto_rocm.api.summary import summary
from perfetto_rocm.cli.options import add_options, given_options, option_group
from perfetto_rocm.cli.output_names import format_by_name, output_path
from perfetto_rocm.cli.reporting import add_report_options, report_files, write_reports
from perfetto_rocm.cli.shared import spare_blas_threads
from perfetto_rocm.options.topics import MEASURING
from perfetto_rocm.support.errors import UsageError

SUMMARY = "show where the time went, or save it as a baseline"
USAGE = "%(prog)s INPUT... [options]"
EXAMPLES = """examples:
  perfetto-rocm summary trace.pftrace
  perfetto-rocm summary run/ --format json
  perfetto-rocm summary run/ -o report.html
  perfetto-rocm summary job/ --by rank
  perfetto-rocm summary main.run*.pftrace --save-baseline baseline.json"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="the captures, traces or folders of one run")
    add(
        "--save-baseline",
        type=output_path,
        metavar="FILE",
        help="save what diff needs; each INPUT is then a run",
    )
    add("--list-ranges", action="store_true", help="show only the tree of ROCTx ranges")
    option_group(parser, MEASURING)
    reports = add_report_options(parser, SUMMARY_FORMATS, ())
    reports.add_argument("--section", metavar="NAME", help="one table of the CSV, such as kernels")
    add_options(parser, "summary")


def execute(arguments: argparse.Namespace) -> None:
    spare_blas_threads()
    if arguments.section is not None and arguments.output is None:
        arguments.format = arguments.format or "csv"
    files = report_files(arguments, arguments.save_baseline, arguments.inputs)
    if arguments.section is not None and "csv" not in dict(files):
        raise UsageError("--section chooses a table of the CSV. Give --format csv too.")
    format_by_name(arguments.save_baseline or "", ["json"])
    result = summary(
        arguments.inputs,
        save_baseline=arguments.save_baseline,
        list_ranges=arguments.list_ranges,
        config=arguments.config,
        progress=not arguments.quiet,
        **given_options(arguments),
    )
    write_reports(result, files, arguments.top, arguments.section)
