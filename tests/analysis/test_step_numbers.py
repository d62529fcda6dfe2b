"""Ranges whose names count steps line up, in a summary and between runs."""

import json
import zlib

import pytest

from perfetto_rocm import diff, summary
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.analysis.measuring.step_numbers import StepNumbers
from perfetto_rocm.model.columns import as_ints
from tests.support.rocpd_builder import RocpdBuilder


@pytest.fixture
def training(tmp_path):
    def write(steps, layer_4=200):
        run = RocpdBuilder()
        for place, step in enumerate(steps):
            start = 10_000 * place
            run.range(f"step {step}", (start, start + 9_000))
            for layer, length in ((3, 100), (4, layer_4)):
                time = start + 1_000 * layer
                run.range(f"layer {layer}", (time, time + 900))
                launch = run.call("hipLaunchKernel", (time + 1, time + 9))
                run.kernel("k", (time + 10, time + 10 + length), launch=launch)
        return run.write(tmp_path / f"{steps[0]}-{len(steps)}-{layer_4}.db")

    return write


def rows(path, **options):
    ranges = summary(path, by="range", **options).to_dict()["ranges"]
    return {row["path"]: (row["count"], row["total_ns"]) for row in ranges}


@pytest.mark.parametrize(
    ("names", "folded"),
    [
        ("step 9,step 10", "step *"),
        ("ProfilerStep#25", "ProfilerStep#*"),
        ("iter7,iter8", "iter*"),
        ("fp16 step 1,fp16 step 2", "fp16 step *"),
        (
            "step 1 layer 0,step 1 layer 1,step 2 layer 0,step 2 layer 1",
            "step * layer 0,step * layer 1",
        ),
        ("part 3,part 4,part 3", "part 3,part 4"),
        ("part 3,part 3,part 4,part 4", "part 3,part 4"),
        ("layer 3,layer 4,model.layers.7", "layer 3,layer 4,model.layers.7"),
        ("resnet50,conv1,conv2", "resnet50,conv1,conv2"),
    ],
)
def test_which_numbers_fold(names, folded):
    names, strings = names.split(","), StringPool()
    steps = StepNumbers(as_ints(list(map(strings.intern, names))), strings)
    assert set(map(steps.fold, names)) == set(folded.split(","))


@pytest.mark.parametrize("steps", [range(1, 101), [*range(50), *range(50)]])
def test_host_time_in_steps_adds_up_in_one_row(training, steps):
    """From one step's last kernel to the next step's first, the host is mostly in no layer."""
    data = summary(training(steps)).to_dict()
    idle = {row["name"]: row["total_ns"] for row in data["idle_by_host_code"]}
    assert {name for name in idle if name.startswith(("step", "layer"))} == {
        *("step *", "layer 3", "layer 4")
    }
    assert idle["step *"] == 99 * (9_000 - 4_900 + 3_000) + 100 * 100
    assert [row["name"] for row in data["critical_path"] if "step" in row["name"]] == ["step *"]


def test_a_lone_range_keeps_its_number_in_host_time(tmp_path):
    run = RocpdBuilder()
    run.range("resize to 1024", (200, 900))
    for time in (0, 1000):
        run.kernel(
            "k", (time + 20, time + 100), launch=run.call("hipLaunchKernel", (time, time + 9))
        )
    longest, *_ = summary(run.write(tmp_path / "a.db")).to_dict()["idle_by_host_code"]
    assert (longest["name"], longest["total_ns"]) == ("resize to 1024", 700)


def test_steps_become_occurrences_and_layers_stay_apart(training):
    path = training([7, 8, 9])
    assert rows(path) == {
        "step *": (3, 900),
        "step */layer 3": (3, 300),
        "step */layer 4": (3, 600),
    }
    assert rows(path, range_include="step */layer 4")["step *"] == (3, 600)
    assert rows(path, range_include="step 8")["step */layer 4"] == (1, 200)
    assert "step 8/layer 4" in rows(path, list_ranges=True)


def test_runs_with_other_step_numbers(training):
    base = training([1, 2, 3])
    data = diff(base, training([25, 26, 27]), by="range").to_dict()
    assert (data["verdict"], len(data["kernels"]), data["appeared"]) == ("pass", 3, [])
    causes = diff(base, training([25, 26, 27], 230), by="range").to_dict()["causes"]
    assert [cause["kernel"] for cause in causes] == ["step */layer 4"]


def test_a_baseline_whose_steps_are_not_folded(training, tmp_path):
    """Format 1 has a line for each step, as this gives them."""
    summary(training([1]), by="range", save_baseline=(path := tmp_path / "baseline.json"))
    data = json.loads(path.read_text())
    del data["checksum"]
    times = {"": 300, "/layer 3": 100, "/layer 4": 200}
    data["runs"][0]["totals"] = {key: 2 * total for key, total in data["runs"][0]["totals"].items()}
    data["runs"][0]["totals"]["span"] = 11_200
    data["kernels"] = [
        {"mangled": name, "full": name, "shape": "", "runs": [[1, time, [time] * 9, [-1] * 5]]}
        for step in (1, 2)
        for inner, time in times.items()
        for name in [f"step {step}{inner}"]
    ]
    checksum = f"{zlib.crc32(json.dumps(data, sort_keys=True).encode()):08x}"
    path.write_text(json.dumps(data | {"checksum": checksum}))

    found = diff(path, training([5, 6], 230)).to_dict()

    assert (found["appeared"], found["vanished"]) == ([], [])
    assert [(cause["kernel"], cause["base"], cause["new"]) for cause in found["causes"]] == [
        ("step */layer 4", 400, 460)
    ]
