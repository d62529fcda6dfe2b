"""The options and outputs that `summary`, `kernels`, `diff` and `trend` share."""

import argparse
import os
from collections.abc import Sequence
from typing import Any

from perfetto_rocm.api.results import TOP_ROWS, Result, pieces_of_report, readers_of_report
from perfetto_rocm.cli.output_names import STDOUT, format_by_name, is_stdout, output_path
from perfetto_rocm.cli.shared import print_notices, print_result
from perfetto_rocm.formats.replacing import REPORT, check_output
from perfetto_rocm.options import values
from perfetto_rocm.support.errors import UsageError
from perfetto_rocm.support.output import is_device, write_document


def add_report_options(
    parser: argparse.ArgumentParser, formats: Sequence[str], as_extra_files: Sequence[str]
) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("reports")
    add = group.add_argument
    add("--format", metavar="|".join(formats), help="default: by the name of -o, or text")
    add(
        "-o",
        "--output",
        type=output_path,
        metavar="FILE",
        help="write the report here, and not to stdout",
    )
    add(
        "--top",
        type=int,
        default=TOP_ROWS,
        metavar="N",
        help="rows in a table for reading; 0 for all",
    )
    for name in as_extra_files:
        add(f"--{name}", type=output_path, metavar="FILE", help=f"also write the {name} report")
    add("-q", "--quiet", action="store_true", help="no progress; the report and notices stay")
    parser.set_defaults(formats=formats)
    return group


def report_files(
    arguments: argparse.Namespace, other_output: str | None, inputs: list[str]
) -> list[tuple[str, str]]:
    """Return each format and its path, having checked them before the long work."""
    values.whole(0, arguments.top, "--top")
    formats, output = arguments.formats, arguments.output
    files = [(name, path) for name in formats if (path := getattr(arguments, name, None))]
    format = arguments.format or format_by_name(output or "", formats) or "text"
    format = values.choice(formats, format, "--format")
    # Where a flag sends something else to stdout, the usual report would spoil it.
    is_taken = any(map(is_stdout, [other_output, *(path for _, path in files)]))
    if output is not None or arguments.format or not is_taken:
        files.append((format, STDOUT if output is None else output))
    option_files = [*(arguments.config or []), *(arguments.definitions or [])]
    places = []
    for path in filter(None, [*(path for _, path in files), other_output]):
        places.append("stdout" if is_stdout(path) else os.path.realpath(path))
        if places.count(places[-1]) > 1 and (is_stdout(path) or not is_device(path)):
            raise UsageError(f"{places[-1]} is named for two outputs. Give each its own file.")
    for _, path in files:
        check_output(path, REPORT, [*inputs, *option_files])
    return files


def write_reports(
    result: Result[Any], files: list[tuple[str, str]], top: int, section: str | None = None
) -> None:
    """Files come first, so that a reader of stdout who has left costs none of them."""
    print_notices(result.notices)
    for format, path in sorted(files, key=lambda file: is_stdout(file[1])):
        pieces = pieces_of_report(result, format, top, section)
        if is_stdout(path):
            for piece in pieces:
                print_result(piece if format == "text" else piece.encode())
        else:
            write_document(path, map(str.encode, pieces), readers_of_report(result))
