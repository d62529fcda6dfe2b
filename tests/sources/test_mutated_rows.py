"""Whatever rows a database has, a command works or refuses it. fuzz/ tries far more."""

import random
import shutil
from contextlib import suppress

import pytest

import perfetto_rocm
from tests.support import journal_builder as journal
from tests.support import mutation


@pytest.fixture(scope="module")
def databases(tmp_path_factory):
    return mutation.write_databases(tmp_path_factory.mktemp("sound"))


@pytest.mark.parametrize("seed", range(64))
def test_no_other_exception_escapes(seed, databases, tmp_path):
    source = databases[seed // 8 % len(databases)]
    mutation.mutate(path := shutil.copy(source, tmp_path), random.Random(seed).randbytes(24))
    spoilt = (tmp_path / source.name).read_bytes()
    with suppress(perfetto_rocm.Error):
        mutation.use(path, tmp_path, seed)
    assert (tmp_path / source.name).read_bytes() == spoilt != source.read_bytes()


@pytest.mark.parametrize("choice", range(8))
def test_the_largest_numbers_of_a_journal(choice, tmp_path):
    records = [
        journal.record("STREAM_NAME", "Q", 2**64 - 2, text=b"s"),
        journal.record("SAMPLE", "4Q2I3d", 5, 6, journal.GPU, 0, 0, 1, *[1e308] * 3),
        journal.kernel("KERNEL_DONE", 1, 2, 2**64 - 2, kernel_id=2**64 - 2),
        journal.marker("PUSH", 0, b"step"),
    ]
    (path := tmp_path / "a.pfjournal").write_bytes(journal.preamble() + journal.block(*records))
    with suppress(perfetto_rocm.UsageError):  # Its kernel is in no range.
        mutation.use(path, tmp_path, choice)
