"""Which findings of `kernels` matter to a run's span."""

from perfetto_rocm import summary
from perfetto_rocm.analysis.kernel_limits.span_findings import NEEDS, span_findings
from perfetto_rocm.analysis.measuring.jobs import measure_jobs
from perfetto_rocm.analysis.measuring.options import measure_options
from perfetto_rocm.api.arguments import open_workers
from perfetto_rocm.options.config import Config
from perfetto_rocm.pipeline.job import Goal
from perfetto_rocm.pipeline.stages import prepare_job
from tests.kernels.gpu import IDLE, launch, reading, write_run
from tests.support.rocpd_builder import RocpdBuilder


def found_in(path):
    with open_workers(config := Config()) as workers:
        job = prepare_job([str(path)], config, workers, Goal())
        (run,) = measure_jobs([job], NEEDS, measure_options(config))
    return [
        tuple(row[key] for key in ("kernel", "kind", "ceiling_ns", "start_ns", "end_ns"))
        for row in span_findings(run)
    ]


def test_only_findings_with_a_known_and_large_cost_count(tmp_path):
    run = write_run(
        tmp_path,
        launch("narrow", workgroups=76),
        launch("narrow", workgroups=76, duration=2_000_000),
        # It moves a quarter of what memory could.
        launch("spilling", IDLE | reading(1_331_200_000), scratch=64),
        launch("uncounted", scratch=64),
        launch("minor", workgroups=1, duration=50_000),
        *[launch("short", workgroups=1, duration=4000)] * 100,
    )
    assert found_in(run) == [
        ("narrow", "small_grid", 2_250_000, 1_002_000, 3_002_000),
        ("spilling", "spills", 750_000, 3_003_000, 4_003_000),
    ]


def test_a_small_grid_costs_nothing_while_other_work_runs(tmp_path):
    run = RocpdBuilder(gpus=1, product="AMD Instinct MI300X")
    run.kernel("narrow", (10**6, 3 * 10**6), grid=(76 * 256, 1, 1))
    run.kernel("wide", (10**6, 2 * 10**6), grid=(1 << 24, 1, 1), stream=2, queue=2)
    assert found_in(run.write(tmp_path / "a.db")) == [
        ("narrow", "small_grid", 750_000, 10**6, 3 * 10**6)
    ]


def test_a_summary_has_the_evidence_and_the_remedy_apart(tmp_path):
    run = write_run(tmp_path, launch("narrow", workgroups=76), launch("narrow", workgroups=152))
    (finding,) = (row for row in summary(run).to_dict()["findings"] if row["kernel"])
    assert finding["text"] == (
        "narrow: A grid of 76 workgroups of 256 work-items leaves at least 75% of the SIMDs of 304 "
        "compute units without work (the shape that loses most, with 1 of 2 launches)."
    )
    assert finding["remedy"].startswith("Split the work into more workgroups")
