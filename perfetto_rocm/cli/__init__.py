"""The command line. Each command's module parses, calls the API and prints."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from perfetto_rocm.cli import convert, open_trace
from perfetto_rocm.errors import Error, UsageError
from perfetto_rocm.version import VERSION

BAD_INPUT = 2
INTERRUPTED = 128 + signal.SIGINT


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(
            allow_abbrev=False,  # An abbreviation would break when a later release adds a flag.
            # Left to find the width, argparse imports shutil and three compressors on every run.
            formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, width=80),
            **options,
        )

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def build_parser() -> Parser:
    parser = Parser(
        prog="perfetto-rocm",
        description="See what your AMD GPUs did, in Perfetto.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, module in (("convert", convert), ("open", open_trace)):
        command = commands.add_parser(
            name,
            help=module.SUMMARY,
            description=module.SUMMARY,
            epilog=module.EXAMPLES,
        )
        module.add_arguments(command)
        command.set_defaults(execute=module.execute, command=command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    try:
        arguments, unknown = build_parser().parse_known_args(argv)
        if unknown:  # So that the hint leads to the command's own help.
            arguments.command.error(f"unrecognized arguments: {' '.join(unknown)}")
        arguments.execute(arguments)
    except Error as error:
        return _fail(str(error), BAD_INPUT)
    except MemoryError:
        return _fail("out of memory. Run this on a machine that has more.", BAD_INPUT)
    except KeyboardInterrupt:
        return _fail("interrupted.", INTERRUPTED)
    return 0


def run() -> NoReturn:
    """`main`, with what only a process of our own may do."""
    for number in (signal.SIGTERM, signal.SIGHUP):  # Unwind, so that no partial file stays.
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    # Importing makes many objects and no garbage; scanning them is a tenth of a small job.
    gc.set_threshold(200_000)
    status = main()
    # Every file is closed by now, and taking numpy and protobuf apart would be another tenth.
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(status)


def _fail(message: str, status: int) -> int:
    print(f"error: {message}", file=sys.stderr)
    return status
