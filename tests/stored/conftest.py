import pytest

from tests.stored.kept import unpack


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("format-1"))


@pytest.fixture
def stored(unpacked, monkeypatch):
    """Works in the folder of stored files. A test changes only files that no other uses."""
    monkeypatch.chdir(unpacked)
    return unpacked
