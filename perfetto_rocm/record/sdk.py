"""Find the rocprofiler-sdk for a command: that of the ROCm which the command itself will load."""

import glob
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from perfetto_rocm.errors import UsageError

SDK = "librocprofiler-sdk.so"
ROCTX = "librocprofiler-sdk-roctx.so"
HIP = "libamdhip64.so"
DEFAULT_ROCM = "/opt/rocm"
WHEEL_FOLDERS = ("_rocm_sdk_core/lib", "torch/lib")
PYTHON = re.compile(r"(python|pypy)[0-9.]*t?")
# rocprofiler-register aborts the program unless this works.
LOAD_SDK = "import ctypes, sys; ctypes.CDLL(sys.argv[1])"
LONGEST_QUERY = 120  # Seconds. A cold network file system is slow.


class Sdk(NamedTuple):
    path: str
    origin: str
    roctx: str | None
    notices: tuple[str, ...]


def find_sdk(given: str | None, command: Sequence[str]) -> Sdk:
    wheels = _wheel_folders(command)
    looked: dict[str, list[str]] = {}
    for origin, places in _places(given, wheels, command):
        looked[origin] = places
        for place in places:
            if path := _sdk_in(place):
                _check_that_it_loads(path)
                folder = os.path.dirname(path)
                return Sdk(path, origin, library_in(folder, ROCTX), _other_rocms(folder, wheels))
    where = "; ".join(f"{key} ({', '.join(each) or 'none'})" for key, each in looked.items())
    raise UsageError(
        f"found no {SDK}, without which nothing can be recorded. Looked in: {where}. "
        "Install rocprofiler-sdk of ROCm 6.2 or later, or name it with --sdk."
    )


def library_in(folder: str, name: str) -> str | None:
    """Wheels and run-time packages have only the name with a version."""
    pattern = os.path.join(glob.escape(folder), name)
    found = [*glob.glob(pattern), *sorted(glob.glob(pattern + ".[0-9]*"))]
    return next(filter(os.path.isfile, found), None)


def _places(
    given: str | None, wheels: list[str], command: Sequence[str]
) -> Iterator[tuple[str, list[str]]]:
    if given is not None:
        yield "--sdk", [given]
        return
    if registered := os.environ.get("ROCPROFILER_REGISTER_LIBRARY"):
        yield "ROCPROFILER_REGISTER_LIBRARY", [registered]
    yield "the wheels of the command's Python", wheels
    yield "the folder of the command's HIP", _linked_hip_folders(command)
    yield "LD_LIBRARY_PATH", list(filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")))
    cache = _output_of([shutil.which("ldconfig") or "/sbin/ldconfig", "-p"])
    yield "the loader's cache", _resolved(SDK, cache)
    yield "ROCM_PATH", list(filter(None, [os.environ.get("ROCM_PATH")]))
    yield "the default", [DEFAULT_ROCM]


def _sdk_in(place: str) -> str | None:
    place = os.path.abspath(place)
    if os.path.isfile(place):
        return place
    folders = (place, os.path.join(place, "lib"), os.path.join(place, "lib64"))
    return next(filter(None, (library_in(folder, SDK) for folder in folders)), None)


def _programs(command: Sequence[str]) -> list[str]:
    """Every word that could be one: a launcher such as mpirun or env may come first."""
    lines = [line for flag, line in pairwise(command) if flag == "-c"]  # As for a shell.
    words = [word for line in lines for word in re.split(r"[\s;&|()'\"]+", line) if word]
    shell_words = words if os.path.basename(command[0] if command else "").endswith("sh") else []
    return list(filter(None, map(shutil.which, [*shell_words, *command])))


def _wheel_folders(command: Sequence[str]) -> list[str]:
    python = next(filter(None, map(_python_of, _programs(command))), None)
    if python is None:
        return []
    listing = "import os, sys; sys.stdout.buffer.write(b'\\0'.join(map(os.fsencode, sys.path)))"
    roots = filter(None, _output_of([python, "-c", listing]).split("\0"))
    folders = (os.path.join(root, name) for root in roots for name in WHEEL_FOLDERS)
    return list(filter(os.path.isdir, folders))


def _python_of(program: str) -> str | None:
    """The program itself, or the interpreter that a script such as torchrun names."""
    if PYTHON.fullmatch(os.path.basename(program)):
        return program
    try:
        with open(program, "rb") as file:
            head = file.read(1024)
    except OSError:
        return None
    # Installers hand over to Python on the second line, if its path is too long for the first.
    lines = head.split(b"\n")[:2] if head.startswith(b"#!") else []
    words = os.fsdecode(b" ".join(lines)).removeprefix("#!").replace('"', " ").split()
    names = (word.strip("'") for word in words)
    return next((shutil.which(w) for w in names if PYTHON.fullmatch(os.path.basename(w))), None)


def _linked_hip_folders(command: Sequence[str]) -> list[str]:
    programs = _programs(command)
    linked = _output_of(["ldd", *map(os.path.abspath, programs)]) if programs else ""
    return list(dict.fromkeys(map(os.path.dirname, _resolved(HIP, linked))))


def _resolved(name: str, listing: str) -> list[str]:
    return re.findall(rf"(?m)^\s*{re.escape(name)}.*? => (/.*?)(?: \(0x\w+\))?$", listing)


def _output_of(command: list[str]) -> str:
    try:
        return os.fsdecode(run_quietly(command).stdout)
    except UsageError:
        return ""


def run_quietly(
    command: list[str], environment: dict[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment,
            timeout=LONGEST_QUERY,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"a check of the ROCm installation failed: {error}.") from None


def last_words(result: subprocess.CompletedProcess[bytes]) -> str:
    lines = result.stderr.decode(errors="replace").strip().splitlines()
    return (lines[-1] if lines else f"status {result.returncode}").removeprefix("OSError: ")


def _check_that_it_loads(path: str) -> None:
    untraced = {key: value for key, value in os.environ.items() if key != "ROCP_TOOL_LIBRARIES"}
    check = f"{LOAD_SDK}.rocprofiler_create_context; import os; os._exit(0)"
    result = run_quietly([sys.executable, "-I", "-S", "-c", check, path], untraced)
    if result.returncode:
        raise UsageError(
            f"{path} does not load as a rocprofiler-sdk ({last_words(result)}), and the program "
            "would abort on it. Repair that installation, or name another with --sdk."
        )


def _other_rocms(folder: str, wheels: list[str]) -> tuple[str, ...]:
    return tuple(
        f"{wheel} brings its own ROCm, and the SDK is from {folder}. Unless they are of one "
        "release, the program may crash or nothing be recorded: name a matching SDK with --sdk."
        for wheel in wheels
        if library_in(wheel, HIP) and not os.path.samefile(wheel, folder)
    )
