import pytest


@pytest.fixture(autouse=True)
def without_searching_for_a_vendors_visa(monkeypatch):
    monkeypatch.setenv("PYVISA_LIBRARY", "@py")
