"""A summary of thousands of steps has every one of them, and holds few bytes for each."""

import csv
import gzip
import io
import json
import pickle
import re

import pytest

from perfetto_rocm import summary
from perfetto_rocm.cli import main
from tests.support.rocpd_builder import RocpdBuilder

STEPS, USUAL = 3000, 1000
# These give a kernel's length by its GPU and step. Each lies in another block of rows.
UNUSUAL = {(0, 129): 3000, (1, 2999): 5000, (1, 256): 2000, (0, 1025): 4000}


def length(gpu, step):
    return UNUSUAL.get((gpu, step), USUAL)


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("steps")
    for gpu in range(2):
        run = RocpdBuilder(pid=100 + gpu, host=f"node{gpu}")
        for step in range(1, STEPS + 1):
            start = 10_000 * step
            run.range(f"step {step}", (start, start + 9_000))
            launch = run.call("hipLaunchKernel", (start + 1, start + 9))
            run.kernel("k", (start + 10, start + 10 + length(gpu, step)), launch=launch)
        run.write(folder / f"{gpu}.db")
    return folder


def test_every_format_has_every_step(ranks, tmp_path):
    result = summary(ranks)
    expected = [
        (100 + gpu, f"step {step}", step, length(gpu, step))
        for gpu in range(2)
        for step in range(1, STEPS + 1)
    ]
    data, keys = result.to_dict(), ("pid", "name", "number", "compute_ns")
    assert [tuple(map(row.get, keys)) for row in data["steps"]] == expected
    assert result.render("json") == json.dumps(data, indent=1) + "\n"
    as_text = [tuple(map(str, row)) for row in expected]
    for text in (result.render("csv"), result.section_csv("steps")):
        rows = (row for row in csv.DictReader(io.StringIO(text)))
        found = [tuple(map(row.get, keys)) for row in rows if row.get("section") in ("steps", None)]
        assert found == as_text
    main(["summary", str(ranks), "-o", str(packed := tmp_path / "summary.json.gz")])
    assert json.loads(gzip.decompress(packed.read_bytes()))["steps"] == data["steps"]


def test_people_see_the_most_unusual_steps_first(ranks):
    text = summary(ranks).render(top=5).partition("\nSteps\n")[2]
    shown = re.findall(r"node(\d).*  step (\d+) ", text.replace("\n", " \n"))[:5]
    assert shown == [("1", "2999"), ("0", "1025"), ("0", "129"), ("1", "256"), ("0", "1")]
    assert f"and {2 * STEPS - 5:,} more" in text


def test_a_result_keeps_few_bytes_for_a_step(ranks):
    kept = pickle.dumps(result := summary(ranks))
    assert len(kept) < 40 * 2 * STEPS
    assert pickle.loads(kept).to_dict() == result.to_dict()
