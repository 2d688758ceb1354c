import compileall
import os
import signal
from pathlib import Path

import pytest


def pytest_configure(config):
    """Runs before the workers of xdist start, and they inherit what it sets."""
    # A job in a shell's background ignores these, and so would the scans that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(signal, "SIGQUIT"):
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    if not hasattr(config, "workerinput"):
        # With PYTHONDONTWRITEBYTECODE, each process that a test starts would compile the package.
        compileall.compile_dir(Path(__file__).parents[1] / "echobench", quiet=2)
    if config.getoption("numprocesses", None):
        # Idle threads of these libraries spin, on a core that another worker needs.
        for name in "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS":
            os.environ.setdefault(name, "1")


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """Keeps the tests, and the processes that they start, out of the user's own state."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ECHOBENCH_HOME", str(tmp_path_factory.mktemp("home")))
        yield
