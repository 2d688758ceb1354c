"""Sets echobench up in its own environment, .venv, and runs it. Needs only Python 3.11 or newer.

python start.py demo    any echobench command
python start.py test    the tests; further arguments go to pytest
"""

import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def install(extras: str) -> None:
    """Does nothing if these extras were installed from the present pyproject.toml."""
    project, receipt = (ROOT / "pyproject.toml").read_bytes(), ENVIRONMENT / f"installed{extras}"
    if receipt.exists() and receipt.read_bytes() == project:
        return
    print(f"Installing into {ENVIRONMENT}", file=sys.stderr)
    if not any(ENVIRONMENT.glob("*/pip*")):
        venv.create(ENVIRONMENT, with_pip=True)
    command = [PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".{extras}"]
    if subprocess.call(command, cwd=ROOT, stdout=sys.stderr):
        sys.exit("The installation failed: see pip's message above.")
    receipt.write_bytes(project)


def main(arguments: list[str]) -> int:
    testing = arguments[:1] == ["test"]
    install("[test]" if testing else "")
    if testing:
        return subprocess.call([PYTHON, "-m", "pytest", "-n", "auto", *arguments[1:]], cwd=ROOT)
    with subprocess.Popen([PYTHON, "-m", "echobench", *arguments]) as child:
        # The child gets Ctrl-C too, and must have the time to make the bench safe.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: child.terminate())
        return child.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
