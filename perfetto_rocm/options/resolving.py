"""Find each option's value. A keyword or flag beats the environment, which beats a config file."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from perfetto_rocm.options import values
from perfetto_rocm.options.config import OPTIONS, Config, CounterOptions, Scope, StrPath
from perfetto_rocm.support.errors import UsageError

ConfigSources: TypeAlias = StrPath | Iterable[StrPath] | None  # Each is a file or a preset's name.

LARGEST_FILE = 1 << 20


def resolve_config(sources: ConfigSources, given: Mapping[str, object] = {}, /) -> Config:
    """A later source beats an earlier one. A value of None in `given` counts as not given."""
    sources = [sources] if isinstance(sources, str | os.PathLike) else list(sources or ())
    given = {key: value for key, value in given.items() if value is not None}
    settings: dict[str, Any] = {}
    for source in sources:
        _overlay(settings, _read_file(os.fspath(source)))
    settings |= _read_environment(OPTIONS.keys() - given.keys())
    _overlay(settings, _parsed(given, ""))
    scope = Scope(**_pop_fields(settings, Scope._fields))
    counting = CounterOptions(**_pop_fields(settings, CounterOptions._fields))
    if scope.range_occurrence and not scope.range_include:
        raise UsageError("--range-occurrence counts the matches of --range-include. Give one.")
    named = (*sources, counting.counter_input, *counting.definitions)
    return Config(scope, counting, tuple(os.fspath(path) for path in named if path), **settings)


def as_flags(options: Mapping[str, str | list[str]]) -> list[str]:
    return [
        f"--{key.replace('_', '-')}={item}"
        for key, value in options.items()
        for item in ([value] if isinstance(value, str) else value)
    ]


def preset_folder() -> str:
    package = os.path.dirname(os.path.dirname(__file__))
    if os.path.isdir(folder := os.path.join(package, "trace_configs")):
        return folder
    return os.path.join(os.path.dirname(package), "trace_configs")  # A checkout has them here.


def presets() -> dict[str, str]:
    """Return each preset's path, by name."""
    folder = preset_folder()
    names = sorted(name for name in os.listdir(folder) if name.endswith(".toml"))
    return {name.removesuffix(".toml"): os.path.join(folder, name) for name in names}


def _overlay(settings: dict[str, Any], stronger: Mapping[str, Any]) -> None:
    for key, value in stronger.items():
        if isinstance(value, dict):  # Tables add up, and the stronger entries come first.
            stored = settings.get(key, {})
            value = value | {name: stored[name] for name in stored if name not in value}
        settings[key] = value


def _pop_fields(settings: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: settings.pop(key) for key in keys if key in settings}


def _read_environment(keys: Iterable[str]) -> dict[str, Any]:
    settings = {}
    for option in map(OPTIONS.__getitem__, keys):
        for variable in option.variables:
            if text := os.environ.get(variable.name, "").strip():
                settings[option.key] = option.type.parse(variable.translate(text), variable.name)
                break
    return settings


def _read_file(name: str) -> dict[str, Any]:
    from perfetto_rocm.support.documents import read_toml

    known = presets()
    path = name if os.path.isfile(name) else known.get(name, name)
    if not os.path.exists(path):
        raise UsageError(
            f"{name} is neither a config file nor a preset.{values.suggest(name, known, 'presets')}"
        )
    return _parsed(read_toml(path, 'group_by = "queue"', LARGEST_FILE), f"{name}: ")


def _parsed(settings: Mapping[str, object], origin: str) -> dict[str, Any]:
    for key in settings:
        if key not in OPTIONS:
            raise UsageError(f"{origin}unknown key {key!r}.{values.suggest(key, OPTIONS, 'keys')}")
    # In TOML, a line after `[aliases]` belongs to that table, and any name is a valid alias.
    if isinstance(aliases := settings.get("aliases"), Mapping):
        for key in aliases.keys() & OPTIONS.keys():
            raise UsageError(
                f"{origin}aliases has the option {key!r}. Move it above the first [table]."
            )
    return {key: OPTIONS[key].type.parse(value, origin + key) for key, value in settings.items()}
