"""Whatever rows a database has, a command works or refuses it. fuzz/ tries far more."""

import random
import shutil
from contextlib import suppress

import pytest

import perfetto_rocm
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
