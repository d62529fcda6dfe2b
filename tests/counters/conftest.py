import pytest

from perfetto_rocm.counters import sdk_files


@pytest.fixture(autouse=True)
def no_rocm(monkeypatch, tmp_path):
    monkeypatch.setenv(sdk_files.FOLDER_VARIABLE, str(tmp_path / "nowhere"))
    monkeypatch.chdir(tmp_path)
