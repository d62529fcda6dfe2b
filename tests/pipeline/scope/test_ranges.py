"""Range expressions, against the worked examples and against a slow, obvious model."""

import fnmatch
import random
import re
from collections import defaultdict

import pytest

import perfetto_rocm
from perfetto_rocm import UsageError
from tests.support.effort import IS_THOROUGH
from tests.support.rocpd_builder import RocpdBuilder

START_STOP = "roctxProcessRangeA"
LATER = 100_000


def launch(run, name, time, thread=1, **more):
    """The kernel runs long after every range has closed."""
    corr_id = run.call("hipLaunchKernel", (time, time + 1), thread=thread)
    at = more.pop("at", (LATER + 10 * time, LATER + 10 * time + 5))
    run.kernel(name, at, launch=corr_id, thread=thread, **more)


def kernels(path, **scope):
    try:
        return " ".join(sorted(perfetto_rocm.load(path, **scope).kernels["name"]))
    except UsageError as error:
        assert "matches nothing" in str(error)
        return ""


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    run = RocpdBuilder()
    run.range("epoch", (5, 70), function=START_STOP, thread=1)
    pushed = [("step", 10, 65), ("attn", 20, 45), ("softmax", 30, 40), ("mlp", 50, 60)]
    pushed += [("step", 75, 90), ("attn", 78, 88), ("attn", 95, 105), ("io/load", 110, 120)]
    for name, *at in pushed:
        run.range(name, at, thread=1)
    for index, time in enumerate([0, 12, 22, 32, 52, 80, 100, 112]):
        launch(run, f"k{index}", time)
    launch(run, "k8", 25, thread=2)
    return run.write(tmp_path_factory.mktemp("example") / "run.db")


@pytest.mark.parametrize(
    ("include", "more", "expected"),
    [
        *((text, {}, "k2 k3 k5 k6") for text in ("attn", "attn/", "regex:at+n/", "a?tn")),
        ("step/attn", {}, "k2 k3 k5"),
        ("step/softmax", {}, ""),
        *((text, {}, "k3") for text in ("step/*/softmax", "step/+/softmax", "[*/*/softmax]")),
        ("[attn", {}, "k6"),
        ("attn]", {}, "k2 k5 k6"),
        ("epoch", {}, "k1 k2 k3 k4 k8"),
        ("epoch/", {}, ""),
        ("epoch,attn", {}, "k2 k3"),
        (["mlp", "softmax"], {}, "k3 k4"),
        ("step", {"range_exclude": "attn"}, "k1 k4"),
        (None, {"range_exclude": "step"}, "k0 k6 k7 k8"),
        *((text, {}, "k1 k2 k3 k4 k5") for text in ("s*", "regex:s.*")),
        *((text, {}, "k7") for text in (r"io\/load", "io/load")),
        ("step", {"range_occurrence": 2}, "k5"),
        ("attn", {"range_occurrence": "2-"}, "k5 k6"),
        ("attn", {"range_threads": "process"}, "k2 k3 k5 k6 k8"),
    ],
)
def test_the_examples(example, include, more, expected):
    assert kernels(example, range_include=include, **more) == expected


@pytest.mark.parametrize(
    ("scope", "message"),
    [
        ({"range_include": "atn"}, "no range is named 'atn'. Did you mean 'attn'"),
        ({"range_include": "step/softmax"}, "no ranges are nested as"),
        ({"range_include": "step", "range_occurrence": 3}, "at most 2 times"),
        ({"range_occurrence": 3}, "counts the matches of --range-include"),
        ({"range_include": "step//attn"}, "character 6: step/>>/<<attn (a name is missing)"),
        ({"range_exclude": "a]b"}, "character 2: a>>]<<b"),
        ({"range_include": "regex:a("}, "character 8: regex:a>>(<<"),
        ({"range_include": "a\\"}, "a backslash needs"),
        ({"kernel_include": "k"}, "try '*k*'"),
        ({"stream": 9}, "It has GPU 0, streams up to 1 and up to 9 launches"),
        ({"start": "1s"}, "lasts 0.101125ms"),
        ({"start": "epok"}, "Did you mean 'epoch'"),
        ({"start": "5"}, "Give a time such as 1.5s"),
        ({"start": "50%", "end": "20%"}, "--end is not after --start"),
        ({"kernel_iteration_range": "0-3"}, "Give numbers from 1"),
    ],
)
def test_what_is_refused(example, scope, message, tmp_path):
    with pytest.raises(UsageError, match=re.escape(message)):
        perfetto_rocm.convert(example, tmp_path / "out", **scope)
    assert list(tmp_path.iterdir()) == []


def test_notices_of_other_threads_and_of_names_that_match_nothing(example):
    notices = perfetto_rocm.load(example, range_include=["attn", "typo"]).notices
    assert any("left out 1 launch by other threads" in notice for notice in notices)
    assert any("no match for 1 name in the scope ('typo'" in notice for notice in notices)


@pytest.mark.parametrize("name", ["a,b", "layer[0]", "[train] x", "/v1/chat", 'it\'s "x"', "a\\b"])
def test_any_name_can_be_given_as_it_is_or_as_the_summary_spells_it(run, tmp_path, name):
    run.range(name, (0, 9), thread=1)
    launch(run, "in", 1)
    launch(run, "out", 20)
    path = run.write(tmp_path / "run.db")
    listed = perfetto_rocm.summary(path, list_ranges=True).to_dict()["ranges"]
    (spelled,) = (row["path"] for row in listed if row["name"] == name)
    assert kernels(path, range_include=name) == kernels(path, range_include=spelled) == "in"


def test_ranges_with_no_launch_records(run, tmp_path):
    run.range("step", (0, 9))
    run.kernel("k", (1, 2))
    path = run.write(tmp_path / "run.db")
    for way in ("range_include", "range_exclude"):
        with pytest.raises(UsageError, match="no launch records"):
            perfetto_rocm.load(path, **{way: "step"})
    assert kernels(path, start="step", end="step") == "k"


def test_work_that_is_linked_to_the_range_itself(run, tmp_path):
    outer = run.range("outer", (0, 50))
    run.kernel("a", (60, 61), launch=outer)
    run.kernel("b", (62, 63), launch=run.range("inner", (0, 9)))
    path = run.write(tmp_path / "run.db")
    assert (kernels(path, range_include="inner"), kernels(path, range_include="outer")) == (
        "b",
        "a b",
    )
    assert perfetto_rocm.summary(path).to_dict()["launch_latency"] == []


class Program:
    """Random steps on three threads. It notes what was open at each launch as it goes."""

    def __init__(self, chance):
        self.run, self.ranges, self.launches = RocpdBuilder(), [], []
        stacks, started = defaultdict(list), []
        for time in range(0, 2 * chance.randrange(20, 150), 2):
            thread, step = chance.randint(1, 3), chance.choice("pppPPsSlllll")
            opened = {"name": chance.choice(["a", "b", "ab"]), "start": time, "thread": thread}
            if step in "ps":
                opened |= {"end": None, "kind": step, "stack": [*stacks[thread], opened]}
                (stacks[thread] if step == "p" else started).append(opened)
                self.ranges.append(opened)
                opened["state"] = thread, {t: [*s] for t, s in stacks.items()}, [*started]
            elif step == "P" and stacks[thread]:
                stacks[thread].pop()["end"] = time
            elif step == "S" and started:
                started.pop(chance.randrange(len(started)))["end"] = time
            elif step == "l":
                start, stream = LATER + chance.randrange(500), chance.randint(1, 2)
                at, now = (
                    (start, start + chance.randrange(50)),
                    {t: [*s] for t, s in stacks.items()},
                )
                launch(self.run, f"k{time}", time, thread, at=at, stream=stream)
                self.launches.append((f"k{time}", thread, now, [*started], stream, at))
        for span in self.ranges:
            function = START_STOP if span["kind"] == "s" else "roctxThreadRangeA"
            at = span["start"], span["end"]
            span["id"] = self.run.range(span["name"], at, thread=span["thread"], function=function)


def fits(elements, names):
    if not elements:
        return not names
    if elements[0] == "*":
        return any(fits(elements[1:], names[skip:]) for skip in range(len(names) + 1))
    is_first = names and (elements[0] == "+" or fnmatch.fnmatch(names[0], elements[0]))
    return is_first and fits(elements[1:], names[1:])


def ends_at(term, candidate):
    if candidate["kind"] == "s":
        return "/" not in term and term == term.strip("[]") and fits([term], [candidate["name"]])
    elements = [*["*"] * (term[0] != "["), *term.strip("[]/").split("/")]
    return fits(elements, [level["name"] for level in candidate["stack"]])


def model(program, includes, excludes, occurrences, any_thread):
    def is_within(term, matches, thread, stacks, started):
        own = [stack for owner, stack in stacks.items() if any_thread or owner == thread]
        candidates = [
            level for stack in own for level in (stack[-1:] if term[-1] == "]" else stack)
        ]
        return bool(
            {span["id"] for span in (*candidates, *started)} & {match["id"] for match in matches}
        )

    def holds(expression, chosen, *state):
        terms = expression.split(",")
        found = [(term, [span for span in program.ranges if ends_at(term, span)]) for term in terms]
        if not all(is_within(*pair, *state) for pair in found):
            return False
        joint = [
            (
                term,
                [
                    span
                    for span in own
                    if all(is_within(*o, *span["state"]) for o in found if o[1] is not own)
                ],
            )
            for term, own in found
        ]
        ids = sorted({span["id"] for _, own in joint for span in own})
        picked = ids[chosen[0] - 1 : chosen[1]] if chosen else []
        return not chosen or any(
            is_within(term, [span for span in own if span["id"] in picked], *state)
            for term, own in joint
        )

    return " ".join(
        sorted(
            name
            for name, *state, _, _ in program.launches
            if (not includes or any(holds(include, occurrences, *state) for include in includes))
            and not any(holds(exclude, None, *state) for exclude in excludes)
        )
    )


def random_expression(chance):
    def term():
        elements = chance.choices(["a", "b", "ab", "a*", "+", "*"], k=chance.choice([0, 0, 1, 2]))
        text = "/".join([*elements, chance.choice(["a", "b", "ab", "?", "+"])])
        return chance.choice(["", "", "["]) + text + chance.choice(["", "", "/", "]"])

    return ",".join(term() for _ in range(chance.choice([1, 1, 2])))


@pytest.mark.parametrize("seed", range(25 if IS_THOROUGH else 4))
def test_random_programs_and_expressions(seed, tmp_path):
    program = Program(chance := random.Random(seed))
    path = program.run.write(tmp_path / "run.db")
    for _ in range(20):
        includes = [random_expression(chance) for _ in range(chance.choice([0, 1, 1, 2]))]
        excludes = [random_expression(chance) for _ in range(chance.random() < 0.4 or not includes)]
        chosen = chance.choice([None, None, (1, 1), (2, 4)]) if includes else None
        threads = chance.choice(["thread", "process"])
        scope = {"range_include": includes, "range_exclude": excludes, "range_threads": threads}
        found = kernels(path, **scope, range_occurrence=chosen and "{}-{}".format(*chosen))
        assert found == model(program, includes, excludes, chosen, threads == "process"), scope


@pytest.mark.parametrize("seed", range(15))
def test_projections_and_time_by_range(seed, converted, tmp_path):
    program = Program(random.Random(seed))
    spans, times = defaultdict(list), defaultdict(int)
    for _, thread, stacks, started, stream, at in program.launches:
        for occurrence in (*stacks.get(thread, []), *started):
            spans[
                occurrence["id"], occurrence["name"], f"HIP Activity [0] Stream {stream} ranges"
            ].append(at)
            names = (
                [level["name"] for level in occurrence["stack"]]
                if occurrence["kind"] == "p"
                else [occurrence["name"]]
            )
            times[occurrence["kind"], "/".join(names)] += at[1] - at[0]
    path = program.run.write(tmp_path / "run.db")

    projections = converted(path).projections
    rows = perfetto_rocm.summary(path, by="range").to_dict()["ranges"]

    assert len(projections) == len(spans)
    assert {
        (projection.args["corr_id"], projection.name, projection.track): projection.at
        for projection in projections
    } == {
        key: (min(start for start, _ in own), max(end for _, end in own))
        for key, own in spans.items()
    }
    found = {
        (row["kind"][0], row["path"]): row["total_ns"] for row in rows if row["kind"] != "none"
    }
    assert {key: value for key, value in found.items() if value} == {
        k: time for k, time in times.items() if time
    }


def test_projections_nest_beside_their_stream(example, converted):
    trace = converted(example, range_include="softmax")
    assert trace.children() == ["HIP Activity [0] Stream 1", "HIP Activity [0] Stream 1 ranges"]
    assert [(projection.name, projection.depth) for projection in trace.projections] == [
        ("epoch", 0),
        ("step", 1),
        ("attn", 2),
        ("softmax", 3),
    ]
    assert [event.name for event in trace.slices] == [
        "epoch",
        "step",
        "attn",
        "softmax",
        "hipLaunchKernel",
        "k3",
    ]
    assert (trace.metadata["scope"], len(trace.flows)) == ('{"range_include": ["softmax"]}', 1)


def test_a_range_left_open_in_every_step(run, converted, tmp_path):
    for step in range(3000):
        run.range("step", (3 * step, None), thread=1)
        launch(run, "k", 3 * step + 1)
    path = run.write(tmp_path / "run.db")
    assert len(converted(path).projections) == 100
    assert len(perfetto_rocm.summary(path, by="range").to_dict()["ranges"]) == 32
    assert kernels(path, range_include="step]", range_occurrence="10-12") == "k k k"


def test_a_time_as_the_ruler_shows_it(tmp_path):
    run, minute = RocpdBuilder(), 60 * 10**9
    for name, start in (("first", 1), ("second", 61 * minute + 1_500_002), ("third", 62 * minute)):
        run.kernel(name, (start, start + 10))
    path = run.write(tmp_path / "r.db")
    assert kernels(path, start="01:01:00.001 500", end="01:01:00.0016") == "second"
    assert kernels(path, start="01:01:00.001 500 020") == "third"
