"""Ask the real trace processor, through the command in PERFETTO_ROCM_TP_QUERY.

It is run as `COMMAND --json TRACE SQL...`, and prints a line of JSON for each query: its rows.
"""

import json
import os
import subprocess

import pytest

COMMAND = os.environ.get("PERFETTO_ROCM_TP_QUERY")
PROBLEMS = "SELECT name FROM stats WHERE severity != 'info' AND value > 0"

needs_trace_processor = pytest.mark.skipif(not COMMAND, reason="PERFETTO_ROCM_TP_QUERY is not set")


def query(trace, *statements, is_ours=True):
    """Return each statement's rows as tuples, having checked that the trace loads cleanly."""
    printed = subprocess.check_output([COMMAND, "--json", trace, PROBLEMS, *statements], text=True)
    problems, *results = map(json.loads, printed.splitlines())
    assert problems == [] or not is_ours
    return [[tuple(row.values()) for row in rows] for rows in results]


def arg(name, table="s"):
    return f"extract_arg({table}.arg_set_id, 'debug.{name}') AS {table}_{name}"
