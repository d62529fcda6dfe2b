"""The verb `summary`."""

import os
from typing import TYPE_CHECKING

from perfetto_rocm.api.arguments import Inputs, as_paths, open_workers, takes_options
from perfetto_rocm.api.results import Summary
from perfetto_rocm.options.config import StrPath
from perfetto_rocm.options.resolving import ConfigSources, resolve_config
from perfetto_rocm.support.errors import UsageError

if TYPE_CHECKING:
    from concurrent.futures import Executor


@takes_options
def summary(
    inputs: Inputs,
    *,
    save_baseline: StrPath | None = None,
    list_ranges: bool = False,
    executor: "Executor | None" = None,
    config: ConfigSources = None,
    progress: bool = False,
    **options: object,
) -> Summary:
    """Show where the time of one run went, whose captures are `inputs`.

    With `save_baseline`, each input is a run instead: all are saved, and the first is summarised.
    """
    from perfetto_rocm.analysis.summary import summarise_job

    settings, paths = resolve_config(config, options), as_paths(inputs)
    if list_ranges and save_baseline is not None:
        raise UsageError("--list-ranges saves nothing. Leave it or --save-baseline out.")
    with open_workers(settings, executor) as workers:
        if save_baseline is None:
            return Summary(*summarise_job(paths, settings, workers, progress, list_ranges))
        from perfetto_rocm.gate.saving import save_runs

        return Summary(*save_runs(paths, os.fspath(save_baseline), settings, workers, progress))
