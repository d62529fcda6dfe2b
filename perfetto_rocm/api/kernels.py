"""The verb `kernels`."""

from typing import TYPE_CHECKING

from perfetto_rocm.api.arguments import Inputs, as_paths, open_workers, takes_options
from perfetto_rocm.api.results import Kernels
from perfetto_rocm.options.resolving import ConfigSources, resolve_config

if TYPE_CHECKING:
    from concurrent.futures import Executor


@takes_options
def kernels(
    inputs: Inputs,
    *,
    executor: "Executor | None" = None,
    config: ConfigSources = None,
    progress: bool = False,
    **options: object,
) -> Kernels:
    """Say what limits each kernel of one run. `inputs` may also be PC samples and thread traces."""
    from perfetto_rocm.analysis.kernel_limits.job import explain_kernels

    settings = resolve_config(config, options)
    with open_workers(settings, executor) as workers:
        return Kernels(*explain_kernels(as_paths(inputs), settings, workers, progress))
