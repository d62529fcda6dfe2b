"""The command line. Each command's module parses, calls the API and prints."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

from perfetto_rocm._native.memory import reuse_freed_memory
from perfetto_rocm.cli.streams import prepare_standard_streams
from perfetto_rocm.support.errors import Error, UsageError, printable
from perfetto_rocm.support.version import VERSION

COMMANDS = (
    *("record", "control", "convert", "summary", "kernels", "diff", "trend", "query"),
    *("merge", "counters", "open", "doctor", "completion"),
)
EXAMPLES = """examples:
  perfetto-rocm record -o trace.pftrace -- ./app
  perfetto-rocm convert results.db -o trace.pftrace
  perfetto-rocm diff before.pftrace after.pftrace

`perfetto-rocm COMMAND --help` has each one's options and more examples."""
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


def build_parser(names: Sequence[str] = COMMANDS) -> Parser:
    parser = Parser(
        prog="perfetto-rocm",
        description="See what your AMD GPUs did, in Perfetto.",
        epilog=EXAMPLES,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in names:
        module = import_module(f"{__name__}.{name}")
        command = commands.add_parser(
            name,
            help=module.SUMMARY,
            description=module.SUMMARY,
            usage=getattr(module, "USAGE", None),
            epilog=module.EXAMPLES,
        )
        module.add_arguments(command)
        command.set_defaults(execute=module.execute, command=command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    try:
        # The other commands would add a twentieth to a small job.
        parser = build_parser([name for name in argv[:1] if name in COMMANDS] or COMMANDS)
        arguments, unknown = parser.parse_known_args(argv)
        if unknown:  # The command's own parser refuses them, so that the hint leads to its help.
            arguments.command.error(f"unrecognized arguments: {' '.join(unknown)}")
        return arguments.execute(arguments) or 0
    except Error as error:
        return _fail(" ".join([str(error), *_notes(error)]), error.exit_code)
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        return 128 + signal.SIGPIPE
    except MemoryError:
        return _fail("out of memory. Run this on a machine that has more.", Error.exit_code)
    except KeyboardInterrupt as interruption:
        return _fail(" ".join(["interrupted.", *_notes(interruption)]), INTERRUPTED)
    except SystemExit as termination:
        for note in _notes(termination):
            print(note, file=sys.stderr)
        raise


def run() -> NoReturn:
    """`main`, with what only a process of our own may do."""
    for number in (signal.SIGTERM, signal.SIGHUP):  # Unwind, so that no partial file stays.
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    prepare_standard_streams()
    # Importing makes many objects and no garbage; scanning them is a tenth of a small job.
    gc.set_threshold(200_000)
    reuse_freed_memory()
    if "_ARGCOMPLETE" in os.environ:
        from perfetto_rocm.cli.completion import complete

        complete(build_parser())
    try:
        status = main()
    except Exception as error:  # Python would exit 1, which CI reads as a regression.
        status = _fail(_describe_fault(error), Error.exit_code)
    if status >= Error.exit_code and "loky" in sys.modules:  # It has semaphores to free at exit.
        sys.exit(status)
    # Every file is closed by now, and taking numpy apart would be another tenth.
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    os._exit(status)


def _describe_fault(error: Exception) -> str:
    import traceback

    place = traceback.extract_tb(error.__traceback__)[-1]
    return printable(
        f"internal fault, {error!r:.300} at {place.filename}:{place.lineno}. Please report it. "
        + " ".join(_notes(error))
    ).rstrip()


def _notes(exception: BaseException) -> list[str]:
    return getattr(exception, "__notes__", [])


def _fail(message: str, status: int) -> int:
    print(f"error: {message}", file=sys.stderr)
    return status
