import json
from pathlib import Path

import pytest

import perfetto_rocm
from perfetto_rocm.cli import main
from tests.support.decoded_trace import DecodedTrace
from tests.support.trace_processor import query


@pytest.fixture(autouse=True)
def in_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*words):
    return main(list(map(str, words)))


def test_exit_codes_and_several_reports_at_once(program, capsys):
    base, new = program(), program({"gemm": 90_000})
    assert command("diff", base, new, "--format", "json", "--markdown", "a", "--html", "b") == 1
    assert json.loads(capsys.readouterr().out)["verdict"] == "regression"
    assert Path("a").read_text().startswith("## REGRESSION")
    assert Path("b").read_text().startswith("<!doctype html>")
    assert command("diff", "--base", new, "--new", base, "-o", "c.xml") == 0
    assert 'failures="0"' in Path("c.xml").read_text()
    assert command("diff", base, program(product="Other")) == 2


def test_every_config_is_read_and_a_later_one_wins(program):
    base, new = program(), program({"gemm": 90_000})
    for name, line in (("loose", 'gemm = "90%"'), ("tight", 'gemm = "5%"'), ("other", "")):
        Path(name).write_text(f"[kernel_budgets]\n{line}")
    assert command("diff", base, new, "--config", "loose", "--config", "other") == 0
    assert command("diff", base, new, "--config", "loose", "--config", "tight") == 1
    assert perfetto_rocm.diff(base, new, config=["tight", Path("loose")]).verdict == "pass"


def test_what_record_would_trace_is_no_name_for_a_trace(program):
    assert command("diff", program(), program(), "--trace", "kernels,hip") == 2
    assert not Path("kernels,hip").exists()


def test_flags_add_to_the_config(program):
    base, new = program(), program({"gemm": 90_000, "softmax": None, "fused": 50_000})
    Path("gate.toml").write_text(
        '[aliases]\nattn = ["softmax", "fused"]\n[kernel_budgets]\nattn = "30%"'
    )
    assert command("diff", base, new, "--config", "gate.toml") == 1
    assert command("diff", base, new, "--config", "gate.toml", "--kernel-budget", "g*=50%") == 0
    assert command("diff", base, new, "--ignore", "gemm", "--alias", "softmax=fused") == 1


def test_a_baseline_with_the_preset(program):
    assert (
        command("summary", *program.several(3), "--save-baseline", "b", "--config", "ci_gate") == 0
    )
    assert command("diff", "b", "--new", *program.several(3), "--config", "ci_gate") == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run1.db", "one run of each side"),
        ("run1.db run1.db run1.db", "--base RUN..."),
        ("run1.db missing.db", "missing.db does not exist"),
        ("run1.db run1.db --threshold 0.05", "could mean 5% or 0.05%"),
        ("run1.db run1.db --budget span=5", "such as 5% or 2ms"),
        ("run1.db run1.db --budget spam=5%", "Did you mean 'span'"),
        ("run1.db run1.db --budget span", "needs an ="),
        ("run1.db run1.db --ignore regex:(", "is malformed"),
        ("run1.db run1.db -o run1.db", "is a capture"),
        ("run1.db run1.db --html no/such/folder", "Create its folder"),
        ("run1.db run1.db --html x --json x", "named for two outputs"),
        ("run1.db run1.db --format csv", "The choices are"),
    ],
)
def test_bad_usage(program, capsys, words, message):
    program()
    assert command("diff", *words.split()) == 2
    printed = capsys.readouterr()
    assert (printed.out, len(printed.err.splitlines())) == ("", 1)
    assert message in printed.err


def test_a_folder_of_runs_given_as_one_is_pointed_out(program):
    Path("runs").mkdir()
    for number in range(2):
        perfetto_rocm.convert(program(), f"runs/{number}.pftrace")
    assert "took 2 recorded runs together" in str(perfetto_rocm.diff("runs", "runs"))


def test_the_helper_for_tests(program):
    perfetto_rocm.diff(program(), program()).assert_passed()
    with pytest.raises(AssertionError, match="gemm: time 600 us -> 900 us"):
        perfetto_rocm.diff(program(), program({"gemm": 90_000})).assert_passed()


def test_both_runs_in_one_trace(program):
    assert command("diff", program(), program({"gemm": 90_000}), "--trace", "both.pftrace") == 1
    trace = DecodedTrace("both.pftrace")
    assert [process.process_name for process in trace.processes.values()] == [
        "base: app",
        "new: app",
    ]
    firsts = [
        next(event for event in trace.of("rocm_kernel_dispatch") if event.pid == pid)
        for pid in (1, 2)
    ]
    assert [(first.name, first.ts, first.dur) for first in firsts] == [
        ("REGRESSED gemm", 2 * 10**9 + 100, length) for length in (60_000, 90_000)
    ]
    assert {event.name for event in trace.slices if event.args.get("regressed")} == {
        "REGRESSED gemm"
    }
    assert len(trace.flows) == 60


def test_that_trace_in_the_trace_processor(program):
    perfetto_rocm.diff(program(), program({"gemm": 90_000}), trace="both.pftrace")
    assert query("both.pftrace", "SELECT sum(dur) FROM slice WHERE name GLOB 'REGR*'") == [
        [(1_500_000,)]
    ]
