"""Options. An argument or flag beats the environment, which beats a config file or preset."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple, SupportsIndex, TypeAlias

from perfetto_rocm.errors import UsageError

StrPath: TypeAlias = str | os.PathLike[str]

GROUPINGS = ("stream", "queue")
KERNEL_NAMES = ("short", "full", "mangled")
EVENT_KINDS = ("kernels", "copies", "calls", "arguments", "ranges", "allocations", "counters")
FALSE_WORDS = ("0", "off", "false", "no", "n", "f")
LARGEST_FILE = 1 << 20


class Config(NamedTuple):
    group_by: str = "stream"
    kernel_names: str = "short"
    events: tuple[str, ...] = EVENT_KINDS
    jobs: int | None = None  # None: every core that the process may use.


def resolve_config(source: StrPath | None, **given: object) -> Config:
    """`source` is a file or a preset's name. Options in `given` that are None are not given."""
    settings = {} if source is None else _read_file(os.fspath(source))
    if given.get("group_by") is None:
        settings |= _read_environment(os.environ)
    settings |= _checked({key: value for key, value in given.items() if value is not None}, "")
    return Config(**settings)


def presets() -> dict[str, str]:
    """Each preset's path, by name."""
    package = os.path.dirname(__file__)
    folder = os.path.join(package, "trace_configs")
    if not os.path.isdir(folder):  # In a checkout they are beside the package.
        folder = os.path.join(os.path.dirname(package), "trace_configs")
    names = sorted(name for name in os.listdir(folder) if name.endswith(".toml"))
    return {name.removesuffix(".toml"): os.path.join(folder, name) for name in names}


def _read_environment(environment: Mapping[str, str]) -> dict[str, Any]:
    if grouping := environment.get("PERFETTO_ROCM_GROUP_BY", "").strip():
        return {"group_by": _choice(GROUPINGS, grouping, "PERFETTO_ROCM_GROUP_BY")}
    if by_queue := environment.get("ROCPROFSYS_ROCM_GROUP_BY_QUEUE", "").strip():
        return {"group_by": "stream" if by_queue.lower() in FALSE_WORDS else "queue"}
    return {}


def _read_file(name: str) -> dict[str, Any]:
    import tomllib

    known = presets()
    path = name if os.path.isfile(name) else known.get(name, name)
    try:
        with open(path, "rb") as file:
            raw = file.read(LARGEST_FILE + 1)
    except FileNotFoundError:
        raise UsageError(
            f"{name} is neither a config file nor a preset.{_suggest(name, known, 'presets')}"
        ) from None
    except OSError as error:
        raise UsageError(f"{name} cannot be read: {error.strerror}. Name a TOML file.") from None
    if len(raw) > LARGEST_FILE:
        raise UsageError(f"{name} is over 1 MiB, too large for a config file. Name a TOML file.")
    try:
        return _checked(tomllib.loads(_decode(raw)), f"{name}: ")
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(
            f'{name} is not valid TOML: {error}. Write lines such as: group_by = "queue"'
        ) from None


def _decode(raw: bytes) -> str:
    # Windows editors write UTF-16 or a legacy code page. Only comments can be beyond ASCII.
    encoding = "utf-16" if raw.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    return raw.decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")


def _checked(settings: Mapping[str, object], origin: str) -> dict[str, Any]:
    for key in settings:
        if key not in PARSERS:
            raise UsageError(f"{origin}unknown key {key!r}.{_suggest(key, PARSERS, 'keys')}")
    return {key: PARSERS[key](value, origin + key) for key, value in settings.items()}


def _choice(choices: Collection[str], value: object, what: str) -> str:
    if isinstance(value, str) and (word := value.strip().lower()) in choices:
        return word
    raise UsageError(f"{what} cannot be {value!r}.{_suggest(str(value), choices, 'choices')}")


def _event_kinds(value: object, what: str) -> tuple[str, ...]:
    words = value.split(",") if isinstance(value, str) else value
    if isinstance(words, Mapping) or not isinstance(words, Iterable) or not (words := list(words)):
        raise UsageError(f"{what} must list some of: {', '.join(EVENT_KINDS)}.")
    chosen = {_choice(EVENT_KINDS, word, what) for word in words}
    return tuple(kind for kind in EVENT_KINDS if kind in chosen)


def _positive(value: object, what: str) -> int:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex) or int(value) < 1:
        raise UsageError(f"{what} cannot be {value!r}. Give a whole number, 1 or more.")
    return int(value)


def _suggest(word: str, known: Collection[str], plural: str) -> str:
    import difflib

    nearest = difflib.get_close_matches(word.lower(), known, n=1)
    guess = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"{guess} The {plural} are: {', '.join(known)}."


PARSERS: dict[str, Callable[[object, str], object]] = {
    "group_by": partial(_choice, GROUPINGS),
    "kernel_names": partial(_choice, KERNEL_NAMES),
    "events": _event_kinds,
    "jobs": _positive,
}
