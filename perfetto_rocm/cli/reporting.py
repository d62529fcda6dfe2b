"""The options and outputs that `summary` and `diff` share."""

import argparse
import os
from collections.abc import Sequence

from perfetto_rocm import values
from perfetto_rocm.api.results import TOP_ROWS, Result
from perfetto_rocm.cli.shared import (
    add_config_option,
    add_jobs_option,
    add_scheduler_option,
    print_notices,
    print_result,
)
from perfetto_rocm.cli.shared_options import add_shared_options
from perfetto_rocm.config import BREAKDOWNS
from perfetto_rocm.errors import UsageError
from perfetto_rocm.output import check_output, replace_atomically

FORMAT_OF_EXTENSION = {".md": "markdown", ".xml": "junit", ".txt": "text"}


def add_measuring_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--warmup", type=int, metavar="N", help="leave out each kernel's first N launches")
    add(
        "--by",
        metavar="|".join(BREAKDOWNS),
        help="range: time for each path of ROCTx ranges; rank: who waits for whom",
    )
    add("--by-shape", action="store_true", default=None, help="tell launch shapes apart")
    add_config_option(parser)
    add_jobs_option(parser)
    add_scheduler_option(parser)
    add("-q", "--quiet", action="store_true", help="no progress; the report and notices stay")
    add_shared_options(parser)


def add_report_options(
    parser: argparse.ArgumentParser, formats: Sequence[str], as_extra_files: Sequence[str]
) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("reports")
    add = group.add_argument
    add("--format", metavar="|".join(formats), help="default: by the name of -o, or text")
    add("-o", "--output", metavar="FILE", help="write the report here, and not to stdout")
    add("--top", type=int, default=TOP_ROWS, metavar="N", help="rows in a table; 0 for all")
    for name in as_extra_files:
        add(f"--{name}", metavar="FILE", help=f"also write the {name} report")
    parser.set_defaults(formats=formats)
    return group


def report_files(
    arguments: argparse.Namespace, inputs: list[str], other_output: str | None
) -> list[tuple[str, str | None]]:
    """Each format, and its path or None for stdout. They are checked before the long work."""
    values.whole(0, arguments.top, "--top")
    extension = os.path.splitext(arguments.output or "")[1].lower()
    by_name = FORMAT_OF_EXTENSION.get(extension, extension[1:])
    format = arguments.format or (by_name if by_name in arguments.formats else "text")
    files = [(name, path) for name in arguments.formats if (path := getattr(arguments, name, None))]
    files.append((values.choice(arguments.formats, format, "--format"), arguments.output))
    paths = [path for _, path in files if path is not None]
    for path in paths:
        check_output(path, inputs, keeps_traces=True)
    real = [os.path.realpath(path) for path in (*paths, other_output) if path]
    if twice := {path for path in real if real.count(path) > 1 and not path.startswith("/dev/")}:
        raise UsageError(f"{twice.pop()} is named for two outputs. Give each its own file.")
    return files


def write_reports(
    result: Result, files: list[tuple[str, str | None]], arguments: argparse.Namespace
) -> None:
    print_notices(result.notices)
    for format, path in files:
        text = result.render(format, top=arguments.top)
        if path is not None:
            with replace_atomically(path) as file:
                file.write(text.encode())
        else:
            print_result(text if format == "text" else text.encode())
