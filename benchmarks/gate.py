"""How often the gate cries wolf, and how often it catches a change: python -m benchmarks.gate

A seeded simulation. Each run is a timeline that goes through the product's own measuring and
gating. It has no host calls, so no exact count gives a change away. Exits 1 if a target is missed.
"""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.report import report
from perfetto_rocm.analysis.digest import Purpose, digest_of
from perfetto_rocm.analysis.gate import Gate
from perfetto_rocm.analysis.profile import profile_of
from perfetto_rocm.analysis.run import Device, KernelName, Measuring, Run, Work
from perfetto_rocm.config import Config
from perfetto_rocm.model.catalogue import Agent
from perfetto_rocm.record.alternation import turns

KERNELS, RUNS, SECOND = 200, 5, 1e9
SHARES = 1 / np.arange(1, KERNELS + 1) / sum(1 / np.arange(1, KERNELS + 1))
NOISE = np.where(SHARES > 0.02, 0.01, 0.08)
IDLE, IDLE_NOISE = 0.10, 0.08  # Of the kernel time, spread evenly between kernels.
SLOWED = 2  # The kernel with a share of 5.7%.
BESIDE = np.isin(np.arange(KERNELS), [3, 17])  # On a second stream: 5.0% of the span.
SPAN = 1 + IDLE - SHARES[BESIDE].sum()
NEIGHBOUR = 1.2  # Slows everything while it is there.
T3_DEVIATION = 3**0.5

NAMES = [KernelName(f"k{rank}", f"k{rank}") for rank in range(KERNELS)]
DEVICES = [Device(("", ""), Agent("GPU", 1, 0, "gfx942", "Simulated"))]


def profile(random, change="", slowdown=1.0, spread=1 / T3_DEVIATION, noise=NOISE):
    times = SHARES * np.exp((noise * spread * random.standard_t(3, KERNELS)).clip(-9, 9))
    gaps = np.full(KERNELS, IDLE * np.exp(IDLE_NOISE * spread * random.standard_t(3)) / KERNELS)
    times[SLOWED] *= 1.05 if change == "slower" else 1
    gaps[KERNELS // 2] += 0.05 * SPAN * (change == "sync")
    steps = gaps + times * (~BESIDE | (change == "overlap"))
    starts = np.cumsum(steps) - steps + gaps
    if change != "overlap":  # Both run while the first kernel does.
        starts[BESIDE] = starts[0] + np.cumsum(times[BESIDE]) - times[BESIDE]
    order = np.argsort(starts)
    starts, times = ((each[order] * slowdown * SECOND).astype(np.int64) for each in (starts, times))
    zero, none = np.zeros(KERNELS, np.int32), np.full(KERNELS, -1, np.int32)
    unknown = "stream_id queue_id direction size thread launch_time launch_end sync_end"
    work = Work(
        **dict.fromkeys(unknown.split(), none),
        **dict.fromkeys(["process", "device", "ordinal"], zero),
        start=starts,
        end=starts + times,
        kernel=order,
        is_warmup=zero != 0,
    )
    run = Run(Measuring(0, False, ()), work, [], DEVICES, NAMES, [[-1] * 5] * KERNELS, [])
    return profile_of(digest_of(run, Purpose(summary=False, profile=True)), "simulated")


def neighbour(random, stays):
    """Its slowdown in each of the runs, in time order."""
    flips = random.random(2 * RUNS) > stays
    return np.where((random.integers(2) + np.cumsum(flips)) % 2, NEIGHBOUR, 1.0)


def trial(seed):
    random, outcomes = np.random.default_rng(seed), Counter()

    def side(**options):
        return [profile(random, **options) for _ in range(RUNS)]

    def judge(scenario, base, new, **how):
        gate = Gate(base, new, Config(), **how)
        failing = {it.kernel.title for it in gate.checks if it.kernel and it.status == "regression"}
        is_misnamed = scenario.startswith("slower") and NAMES[SLOWED].short not in failing
        outcomes[scenario, "missed" if is_misnamed else gate.verdict] += 1
        before, after = (sum(run.totals["kernel_time"] for run in each) for each in (base, new))
        outcomes[scenario, "summed"] += after > 1.05 * before

    base = side()
    for change in ("unchanged", "slower", "sync", "overlap"):
        judge(change, base, side(change=change))
    base = side(spread=1)
    for change in ("unchanged", "slower"):
        judge(f"{change}, wider noise", base, side(change=change, spread=1))
    noise = 0.02 * np.exp(random.normal(size=KERNELS))
    judge("unchanged, each kernel's own noise", side(noise=noise), side(noise=noise))

    for pace, stays in (("slow", 0.8), ("fast", 0.5)):
        runs = [profile(random, slowdown=each) for each in neighbour(random, stays)]
        judge(f"unchanged, {pace} neighbour, one side first", runs[:RUNS], runs[RUNS:])
        order = [name for name, _ in turns("AB", RUNS)]
        base, new = ([run for run, it in zip(runs, order, strict=True) if it == s] for s in "AB")
        judge(f"unchanged, {pace} neighbour, alternating", base, new, paired=True)
    return outcomes


def results(outcomes, trials):
    def percent(*key):
        return 100 * outcomes[key] / trials

    for scenario in dict.fromkeys(name for name, _ in outcomes):
        failed, summed = percent(scenario, "regression"), percent(scenario, "summed")
        has_target = "," not in scenario or scenario.endswith("alternating")
        if scenario.startswith("unchanged"):
            yield f"{scenario}: % false alarms", failed, 1 if has_target else None
            yield "    % inconclusive", percent(scenario, "inconclusive"), None
            yield "    % false alarms of the summed-time rule", summed, None
        else:
            yield f"{scenario}: % missed", 100 - failed, 5 if has_target else None
            yield "    % missed by the summed-time rule", 100 - summed, None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    with ProcessPoolExecutor() as pool:
        outcomes = Counter()
        for each in pool.map(trial, range(trials), chunksize=20):
            outcomes.update(each)
    return report(results(outcomes, trials))


if __name__ == "__main__":
    sys.exit(main())
