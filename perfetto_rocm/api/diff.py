"""The verb `diff`."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from perfetto_rocm.api.arguments import Inputs, as_paths, open_workers, takes_options
from perfetto_rocm.api.results import Diff
from perfetto_rocm.options.config import StrPath
from perfetto_rocm.options.resolving import ConfigSources, resolve_config

if TYPE_CHECKING:
    from concurrent.futures import Executor


@takes_options
def diff(
    base: Inputs = (),
    new: Inputs = (),
    *,
    base_cmd: str | Sequence[StrPath] | None = None,
    new_cmd: str | Sequence[StrPath] | None = None,
    trace: StrPath | None = None,
    executor: "Executor | None" = None,
    config: ConfigSources = None,
    progress: bool = False,
    **options: object,
) -> Diff:
    """Tell whether GPU work got worse. Each path of a side is one run, or a baseline of several.

    A side may be a command instead, which is recorded `runs` times, and then up to `max_runs` times
    until the verdict is clear. `trace` names a trace to write with one run of each side.
    """
    from perfetto_rocm.gate.comparison import Comparison

    settings = resolve_config(config, options)
    paths = {"base": as_paths(base), "new": as_paths(new)}
    given = {"base": base_cmd, "new": new_cmd}
    commands = {side: command for side, command in given.items() if command is not None}
    output = None if trace is None else os.fspath(trace)
    with open_workers(settings, executor) as workers:
        comparison = Comparison(paths, commands, output, settings, workers, progress)
        return Diff(comparison.run(), settings.strict, comparison.readers)
