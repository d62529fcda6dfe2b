"""Read a job, and explain each of its kernels."""

from perfetto_rocm.analysis.kernel_limits.counter_sums import CounterSums
from perfetto_rocm.analysis.kernel_limits.launches import LaunchShapes
from perfetto_rocm.analysis.kernel_limits.pages import Pages
from perfetto_rocm.analysis.kernel_limits.results import GpuRow, KernelsResult
from perfetto_rocm.analysis.kernel_limits.sample_owners import (
    Dispatches,
    Owners,
    read_instruction_files,
)
from perfetto_rocm.analysis.kernels import KernelTimes
from perfetto_rocm.analysis.measuring.base import Analysis, Measurements
from perfetto_rocm.analysis.measuring.jobs import measure_jobs
from perfetto_rocm.analysis.measuring.options import measure_options
from perfetto_rocm.analysis.soundness import Soundness
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.options.config import Config
from perfetto_rocm.pipeline.job import Goal
from perfetto_rocm.pipeline.stages import prepare_job
from perfetto_rocm.pipeline.workers import Workers
from perfetto_rocm.support.permissions import Readers, readers_of

FORMAT_VERSION = 1


def explain_kernels(
    paths: list[str], config: Config, workers: Workers, progress: bool
) -> tuple[KernelsResult, Readers]:
    config = config._replace(by="kernel")  # A config file may be shared with `summary`.
    job = prepare_job(paths, config, workers, Goal(reads_instructions=True))
    files, options = read_instruction_files(job), measure_options(config)
    kinds: list[type[Analysis]] = [Soundness, KernelTimes, LaunchShapes, CounterSums]
    kinds += [Dispatches] * bool(files)
    if job.probes:
        (run,) = measure_jobs([job], kinds, options, progress)
    else:
        run = Measurements(kinds, options)
        if config.scope.is_set:
            job.notes.remarks.append("the scope was not applied, as no input has launches.")
    job.notes.forget(Note.WORKLOAD)  # It is about idle time, which no page has.
    pages = Pages(run)
    owners = Owners(job, run[Dispatches].processes if files else [], list(pages.shapes))
    for path, content in files.items():
        owners.add(path, content)
    subjects = dict.fromkeys([*pages.shapes, *owners.costs])
    soundness = run[Soundness]
    result = KernelsResult(
        format_version=FORMAT_VERSION,
        inputs=paths,
        scope=options.scope.options(),
        warmup_launches=run[KernelTimes].warmups,
        gpus=[
            GpuRow(
                product=gpu.product or None,
                arch=gpu.arch or None,
                compute_units=int(gpu.numbers.get("cu_count", 0)) or None,
                ceilings=ceilings,
            )
            for gpu, ceilings in pages.ceilings.items()
        ],
        kernels=[pages.page(subject, owners.costs.get(subject, {})) for subject in subjects],
        warnings=[*soundness.problems(run), *soundness.warnings(run)] if job.probes else [],
        notices=job.notes.lines(),
    )
    return result, readers_of(job.files)
