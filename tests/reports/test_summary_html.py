"""A summary as a page, and results in a notebook."""

import json
import re
import subprocess
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest
from pytest import approx

from examples.make_job import write_job
from examples.make_training import make_training
from perfetto_rocm import diff, summary
from perfetto_rocm.analysis.step_rows import KEYS, StepRows
from perfetto_rocm.reports.split_charts import step_chart
from tests.reports.test_reports import CHROMIUM
from tests.support.rocpd_builder import RocpdBuilder

ODD = "</title></script><img src=x onerror=alert(1)> $top & co"
# This clicks in the table of kernels, and puts the names that it sees each time in the title.
CLICKS = """<script>addEventListener("load", () => {
  const box = [...document.querySelectorAll("h2")].find(h => h.textContent == "Kernels")
    .nextElementSibling;
  const names = () => [...box.querySelectorAll("code")].map(code => code.textContent);
  const mean = [...box.querySelectorAll("button")].find(button => button.textContent == "mean");
  const seen = [names()];
  for (const button of [mean, mean, box.nextElementSibling]) button.click(), seen.push(names());
  document.title = JSON.stringify(seen);
})</script>"""


def chart(page, label):
    return ElementTree.fromstring(re.search(f'<svg[^>]*aria-label="{label}">.*?</svg>', page)[0])


def widths(bar):
    return [float(box.get("width")) for box in bar.iter("rect")]


@pytest.fixture
def odd_run(tmp_path):
    """As text, "900 us" would sort above "2.00 ms"."""
    run = RocpdBuilder(gpus=1)
    for start in (1, 2, 3, 4):
        run.kernel("often", (start * 10**6, start * 10**6 + 900_000))
    run.kernel(ODD, (5 * 10**6, 7 * 10**6))
    run.kernel("brief", (7 * 10**6, 7 * 10**6 + 950))
    return run.write(tmp_path / "odd.db")


def test_the_page_has_findings_steps_and_a_roofline(tmp_path):
    make_training().write(tmp_path / "train.json")
    result = summary(tmp_path / "train.json")
    page, data = result.render("html"), result.to_dict()
    assert data["findings"]
    for finding in data["findings"]:
        assert finding["text"] in unescape(page) and finding["remedy"] in unescape(page)
    # The fourth step waits for its data.
    idle = [widths(bar)[-1] for bar in chart(page, "time of each step").iter("g")]
    assert len(idle) == 5 and idle.index(max(idle)) == 3
    by_shape = summary(tmp_path / "train.json", by_shape=True).to_dict()["operators"]
    placed = [row for row in by_shape if row["flops"]]
    assert placed and data["operator_roofline"] == placed
    assert len(list(chart(page, "roofline").iter("circle"))) == len(placed)
    assert "matrix bf16, 1.31 PFLOP/s" in page


def test_each_rank_has_a_bar_to_scale(tmp_path):
    result = summary(write_job(tmp_path / "job", hosts=2, gpus=2, steps=3, slow_rank=2), by="rank")
    page = result.render("html")
    bars = list(chart(page, "Time of each rank").iter("g"))
    assert [bar[0].text.split(",")[0] for bar in bars] == [f"rank {rank}" for rank in range(4)]
    compute = [gpu["compute_ns"] for gpu in result.to_dict()["gpus"]]
    assert widths(bars[2])[0] / widths(bars[0])[0] == approx(compute[2] / compute[0], rel=1e-3)
    assert "Most compute: rank 2" in page and "Spread over ranks" in page


def test_one_long_step_among_thousands_is_drawn():
    steps, figures = StepRows(), np.zeros((len(KEYS), 3000), np.int64)
    figures[KEYS.index("compute_ns")], figures[KEYS.index("idle_ns"), 1233] = 10, 500
    steps.add({"gpu": "GPU 0"}, [ODD] * 3000, figures)
    _, figure = step_chart({"steps": steps})
    hints = [title.text for title in chart(figure, "time of each step").iter("title")]
    assert len(hints) == 1000
    assert [hint.split(":")[0] for hint in hints if "idle 500 ns" in hint] == [f"1234. {ODD}"]


def test_names_stay_text_and_nothing_is_fetched(odd_run):
    page = summary(odd_run).render("html")
    assert ODD in unescape(page) and "<img" not in page and page.count("</script>") == 1
    assert not re.search(r'https?:|url\(|@import|href="[^#]', page)


def test_a_run_without_gpu_work_and_a_list_of_ranges(tmp_path):
    run = RocpdBuilder(gpus=1)
    run.call("hipInit", (10, 20))
    path = run.write(tmp_path / "a.db")
    for result, title in (
        (summary(path), "No GPU work"),
        (summary(path, list_ranges=True), "No ranges"),
    ):
        assert title in result.render("html") and title in result._repr_html_()


def test_a_notebook_gets_no_style_sheet_or_script(odd_run):
    for result, words in (
        (summary(odd_run), "6 kernel launches"),
        (diff(odd_run, odd_run), "PASS"),
    ):
        cell = result._repr_html_()
        tree = ElementTree.fromstring(cell.replace("<br>", "<br/>"))
        assert not {element.tag for element in tree.iter()} & {"style", "script", "link", "img"}
        assert tree.find("h3").text.startswith(words)
    assert ODD in unescape(summary(odd_run)._repr_html_())


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
def test_tables_sort_and_unfold_in_a_browser(odd_run, tmp_path):
    (tmp_path / "a.html").write_text(summary(odd_run).render("html", top=2) + CLICKS)
    options = ["--headless", "--no-sandbox", f"--user-data-dir={tmp_path}/profile", "--dump-dom"]
    page = subprocess.run(
        [CHROMIUM, *options, (tmp_path / "a.html").as_uri()], capture_output=True, text=True
    ).stdout
    assert json.loads(unescape(re.search("<title>(.*?)</title>", page)[1])) == [
        ["often", ODD],
        [ODD, "often"],
        ["brief", "often"],
        ["brief", "often", ODD],
    ]
