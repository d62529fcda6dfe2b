"""Metrics of other profilers' captures, their passes, and `summary` and `diff` on them."""

from pathlib import Path

import pytest

import perfetto_rocm
from tests.support.rocpd_builder import RocpdBuilder

ARCH = {"arch": "gfx942"}


def capture(path, launches, pid=100):
    """Each launch is a kernel's name, and the values of each counter's instances."""
    run = RocpdBuilder(pid=pid, run=pid)
    for number, (name, values) in enumerate(launches):
        counters = [(counter, value) for counter, each in values.items() for value in each]
        run.kernel(name, (100 * number, 100 * number + 50), counters=counters)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return run.write(path)


def define(*formulas):
    entries = (f'[[metrics]]\nname = "m{n}"\nformula = "{it}"' for n, it in enumerate(formulas))
    Path("my.toml").write_text("\n".join(entries))
    return {"definitions": "my.toml", "metrics": "all", **ARCH}


def values(trace):
    return [{k: v for k, v in it.args.items() if isinstance(v, float)} for it in trace.slices]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("TCC_HIT", 12),
        ("TCC_HIT_sum + TCC_HIT_max", 19),
        ("reduce(TCC_HIT, avr) - reduce(TCC_HIT, min)", 3),
        ("100 * SUM(TCC_HIT) / SUM(TCC_MISS + TCC_HIT)", 100),
        ("AVG((TCC_HIT / TCC_MISS) if (TCC_MISS != 0) else None)", None),
        ("TCC_HIT / TCC_MISS", None),
        ("MIN(TCC_HIT, 5) + MAX(TCC_HIT) + MOD(TCC_HIT, 5) + TO_INT(2.9)", 21),
        ("ROUND(TCC_HIT / 7, 2)", 1.71),
        ("TCC_HIT * Grid_Size / (End_Timestamp - Start_Timestamp) / $denom", 12 * 2048 / 50),
    ],
)
def test_formulas(formula, expected, converted):
    path = capture("a.db", [("k", {"TCC_HIT": [1, 4, 7], "TCC_MISS": [0]})])
    assert values(converted(path, **define(formula)))[0].get("m0") == expected


def test_what_cannot_be_known_is_not_made_up(converted):
    path = capture("summed.db", [("k", {"TCC_HIT": [12]})])
    trace = converted(path, **define("TCC_HIT_max", "TCC_HIT / $cu_per_gpu", "SQ_WAVES"))
    assert values(trace) == [{"TCC_HIT": 12}]
    assert all(it in str(trace.result.notices) for it in ("TCC_HIT (max)", "cu_count", "SQ_WAVES"))


def test_passes_are_joined_by_kernel_and_order(converted):
    capture("out/pmc_1/a.db", [(k, {"SQ_A": [n], "SQ_B": [1]}) for n, k in enumerate("xyxz", 1)])
    capture(
        "out/pmc_2/a.db",
        [(k, {"SQ_C": [10 * n], "SQ_B": [2]}) for n, k in enumerate("yxxzz", 1)],
        7,
    )
    trace = converted("out", **define("SQ_C / SQ_B", "SQ_A + SQ_C"))
    assert values(trace) == [
        {"SQ_A": 1, "SQ_B": 1, "SQ_C": 20, "m0": 10, "m1": 21},
        {"SQ_A": 2, "SQ_B": 1, "SQ_C": 10, "m0": 5, "m1": 12},
        {"SQ_A": 3, "SQ_B": 1, "SQ_C": 30, "m0": 15, "m1": 33},
        {"SQ_A": 4, "SQ_B": 1},
    ]
    assert trace.counts == {"serialised": 4, "joined": 1, "passes_differ": 2, "split_metrics": 1}


def test_folders_that_only_look_like_passes(converted):
    capture("out/pass_1/a.db", [("x", {})])
    capture("out/pass_2/a.db", [("y", {})], 7)
    assert [it.name for it in converted("out").slices] == ["x", "y"]


def hits(path, *rates):
    return capture(path, [("k", {"TCC_HIT": [it], "TCC_MISS": [100 - it]}) for it in rates])


def test_a_summary_has_figures_for_one_launch():
    result = perfetto_rocm.summary(hits("a.db", 50, 90), metrics="l2_hit_rate", **ARCH)
    (row,) = (it for it in result.to_dict()["counters"] if it["name"] == "l2_hit_rate")
    assert [row[key] for key in ("count", "mean", "min", "max", "unit")] == [2, 70, 50, 90, "%"]
    assert "l2_hit_rate" in result.render("csv") and "l2_hit_rate" in result.render()


@pytest.mark.parametrize(
    ("budgets", "verdict"),
    [
        ({}, "pass"),
        ({"l2_hit_rate": "-5%"}, "regression"),
        ({"l2_hit_rate": "-15%"}, "pass"),
        ({"l2_hit_rate": "0%"}, "pass"),
        ({"TCC_M*": "20%"}, "regression"),
    ],
)
def test_a_budget_gates_a_counter(budgets, verdict):
    options = {"metrics": "l2_hit_rate", **ARCH}
    perfetto_rocm.summary(hits("a.db", 80, 80), save_baseline="base.json", **options)
    result = perfetto_rocm.diff(
        "base.json", hits("b.db", 70, 74), counter_budgets=budgets, **options
    )
    assert result.verdict == verdict
    assert all("TCC_MISS" in result.render(it) for it in ("text", "html"))
    assert ("<failure" in result.render("junit")) == (verdict == "regression")


def test_a_serialised_run_is_not_compared_with_a_free_one():
    assert perfetto_rocm.diff(hits("a.db", 1), capture("b.db", [("k", {})])).verdict == "invalid"
    with pytest.raises(perfetto_rocm.UsageError, match="budget for the counter 'X'"):
        perfetto_rocm.diff("a.db", "a.db", counter_budgets={"X": "1%"})
