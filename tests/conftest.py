import pytest


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """Keeps the tests, and the processes that they start, out of the user's own state."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ECHOBENCH_HOME", str(tmp_path_factory.mktemp("home")))
        yield
