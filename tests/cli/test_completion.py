import os
import subprocess
import sys
from pathlib import Path

import pytest

from perfetto_rocm.cli import COMMANDS, main

ROOT = Path(__file__).parents[2]
SCRIPT = """
eval "$(perfetto-rocm completion bash)"
COMP_LINE=$0 COMP_POINT=${#0} COMP_TYPE=9
$(complete -p perfetto-rocm | sed 's/.*-F //; s/ .*//') perfetto-rocm 2>/dev/null
echo "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("con", "control convert"),
        ("convert --group-by ", "stream queue"),
        ("counters plan --all", "--all-whole"),
        ("diff --config ci", "ci_gate"),
        ("summary res", "results.db"),
    ],
)
def test_in_bash(typed, offered, database):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    printed = subprocess.check_output(
        ["bash", "-c", SCRIPT, f"perfetto-rocm {typed}"],
        env=os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)},
        cwd=database.parent,
        text=True,
    )
    assert printed.split() == offered.split()


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_every_help_has_an_example(command, capsys):
    with pytest.raises(SystemExit):
        main([*command.split(), "--help"])
    assert f"perfetto-rocm {command}" in capsys.readouterr().out.partition("\nexample")[2]
