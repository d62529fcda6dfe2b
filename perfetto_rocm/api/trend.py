"""The verb `trend`."""

from typing import TYPE_CHECKING

from perfetto_rocm.api.arguments import Inputs, as_paths, open_workers, takes_options
from perfetto_rocm.api.results import Trend
from perfetto_rocm.options.resolving import ConfigSources, resolve_config

if TYPE_CHECKING:
    from concurrent.futures import Executor


@takes_options
def trend(
    runs: Inputs,
    *,
    executor: "Executor | None" = None,
    config: ConfigSources = None,
    progress: bool = False,
    **options: object,
) -> Trend:
    """Find where a history changed. Each path is one run or baseline, the oldest first."""
    from perfetto_rocm.gate.trend_inputs import read_history

    settings = resolve_config(config, options)
    with open_workers(settings, executor) as workers:
        return Trend(*read_history(as_paths(runs), settings, workers, progress))
