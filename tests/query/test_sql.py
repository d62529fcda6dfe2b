import csv
import io
import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

import perfetto_rocm
from examples.make_capture import write_example
from perfetto_rocm.cli import main
from perfetto_rocm.querying import database as engine

ODD = "=x'); DROP VIEW kernels; --|\x1b[2J<b>é"


def ask(inputs, sql, **options):
    with perfetto_rocm.query(inputs, sql, **options) as answer:
        return [tuple(row.values()) for row in answer.rows()]


@pytest.mark.parametrize("longest_list", [engine.LONGEST_LIST, 0])
def test_rows_refer_to_each_other_across_inputs(run, database, tmp_path, longest_list, monkeypatch):
    monkeypatch.setattr(engine, "LONGEST_LIST", longest_list)
    other = type(run)(pid=77)
    launch = other.call("hipModuleLaunchKernel", (100, 110), args={"stream": "0x7"})
    other.kernel("conv", (120, 150), launch=launch)
    other.kernel("orphan", (160, 170))
    sql = """SELECT k.name, k.duration, c.name, a.value, p.pid = 77, k.operator FROM kernels k
        JOIN processes p ON p.id = k.process LEFT JOIN calls c ON c.id = k.launch
        LEFT JOIN arguments a ON a."table" = 'calls' AND a.row = c.id ORDER BY k.start"""

    assert ask([database, other.write(tmp_path / "other.db")], sql) == [
        ("gemm", 10, "hipLaunchKernel", "0x1", False, None),
        ("conv", 30, "hipModuleLaunchKernel", "0x7", True, None),
        ("orphan", 10, None, None, True, None),
    ]


def test_an_unfinished_kernel_adds_nothing_and_a_scope_applies(run, tmp_path):
    run.kernel("a", (10, 20))
    run.kernel("a", (30, 5))
    run.kernel("b", (40, 45))
    path, sql = run.write(tmp_path / "r.db"), "SELECT count(*), sum(duration) FROM kernels"
    assert ask(path, sql) == [(3, 15)]
    assert ask(path, sql, kernel_include="b") == [(1, 5)]


def test_the_recipes(tmp_path):
    example = write_example(tmp_path / "example.db")
    page = (Path(__file__).parents[2] / "docs/reference/query.md").read_text()
    by_kernel, *others = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    with closing(sqlite3.connect(example)) as db:
        expected = db.execute(
            "SELECT count(*), sum(end - start) FROM rocpd_kernel_dispatch "
            "GROUP BY kernel_id ORDER BY 2 DESC"
        ).fetchall()
    assert [row[1:3] for row in ask(example, by_kernel)] == expected
    assert [sql for sql in others if not ask(example, sql)] == [others[-2]], "it has no counters"


def test_with_no_sql_the_columns_of_load_are_listed(database, capfd):
    assert main(["query", str(database), "--format", "json"]) == 0
    listed = {(row["table"], row["column"]) for row in json.loads(capfd.readouterr().out)}
    tables = {
        name: it for name, it in vars(perfetto_rocm.load(database)).items() if name != "notices"
    }
    assert {pair for pair in listed if pair[1] != "id"} == {
        (name, column) for name, table in tables.items() for column in table
    }


@pytest.mark.parametrize(
    "sql",
    [
        "SHOW TABLES",
        "SELECT name FROM (show all tables)",
        "PRAGMA show_tables",
        "SELECT count(*) FROM kernels; SHOW TABLES",
        "SELECT DISTINCT table_name AS t FROM information_schema.columns ORDER BY 1",
        "SELECT name FROM sqlite_master ORDER BY 1",
    ],
)
def test_only_the_tables_of_load_are_listed(sql, database):
    names = sorted(vars(perfetto_rocm.load(database)).keys() - {"notices"})
    assert ask(database, sql) == [(name,) for name in names]


def test_a_kernel_that_is_named_like_our_tables_stays_in_the_answer(run, tmp_path):
    run.kernel("perfetto_rocm_1", (1, 2))
    sql = "SELECT name FROM kernels WHERE name != 'show'"
    assert ask(run.write(tmp_path / "r.db"), sql) == [("perfetto_rocm_1",)]


def test_every_format_keeps_text_as_text_and_sums_exact(run, tmp_path):
    run.range(ODD, (2**60 + 1, 2**60 + 2))
    sql = (
        "SELECT name, sum(start) AS \"=total|\", -1 AS n, 'nan'::DOUBLE AS x FROM calls GROUP BY 1"
    )
    with perfetto_rocm.query(run.write(tmp_path / "r.db"), sql) as answer:
        assert json.loads(answer.render("json")) == [
            {"name": ODD, "=total|": 2**60 + 1, "n": -1, "x": None}
        ]
        assert list(csv.reader(io.StringIO(answer.render("csv")))) == [
            ["name", "'=total|", "n", "x"],
            ["'" + ODD.replace("\x1b", "\\x1b"), str(2**60 + 1), "-1", "nan"],
        ]
        assert "\x1b" not in answer.render() and "\\x1b[2J" in answer.render()
        lines = answer.render("markdown").splitlines()
        assert [len(re.findall(r"(?<!\\)\|", line)) for line in lines] == [5, 5, 5]
        answer.write(tmp_path / "out.parquet")
    with duckdb.connect() as db:
        assert db.read_parquet(str(tmp_path / "out.parquet")).fetchall()[0][:2] == (ODD, 2**60 + 1)


def test_a_long_table_says_how_much_is_left(database, capsys):
    assert main(["query", str(database), "--sql", "FROM range(130)"]) == 0
    assert capsys.readouterr().out.endswith(" 99\nand 30 more (--top 0 shows all)\n")


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELEC 1", "Parser Error"),
        ("SELECT nmae FROM kernels", 'column "nmae" not found'),
        ("SELECT name::INT FROM kernels", "Conversion Error"),
        (" ", "is empty"),
        ("FROM read_text('results.db')", "only its inputs"),
        ("COPY kernels TO 'out.csv'", "only its inputs"),
        ("SET enable_external_access = true", "locked"),
    ],
)
def test_bad_sql_is_one_line_and_leaves_nothing(sql, message, database, monkeypatch, capsys):
    monkeypatch.chdir(database.parent)
    monkeypatch.setattr("tempfile.tempdir", str(database.parent))
    assert main(["query", "results.db", "--sql", sql, "-o", "out.csv"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert list(database.parent.iterdir()) == [database]


def test_extensions_and_the_network_are_off(database):
    names = ("enable_external_access", "autoinstall_known_extensions", "autoload_known_extensions")
    sql = "SELECT " + ", ".join(f"current_setting('{name}')" for name in names)
    assert ask(database, sql) == [(False, False, False)]


def test_no_other_verb_imports_duckdb(database):
    code = "import sys, perfetto_rocm as p; p.load(sys.argv[1]); sys.exit('duckdb' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, database]).returncode == 0


def test_one_section_of_a_summary_has_only_its_own_columns(database, capsys):
    command = ["summary", str(database), "--format", "csv", "--section"]
    assert main([*command, "kernels"]) == 0
    (row,) = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert (row["name"], row["count"], row["total_ns"]) == ("gemm", "1", "10")
    assert all(row.values()) and "section" not in row
    assert main([*command[:2], "--section", "kernels"]) == 0
    assert list(csv.DictReader(io.StringIO(capsys.readouterr().out))) == [row]
    assert main([*command, "kernals"]) == main([*command, "kernels", "--format", "json"]) == 2
    assert "Give one of: " in capsys.readouterr().err
