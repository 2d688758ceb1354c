"""The command line: thin over workflows, which each command imports only when it runs."""

import atexit
import gc
import io
import os
import pkgutil
import sys
from importlib import import_module


def main() -> None:
    # Searching the libraries' objects for cycles on the way out takes a tenth of a short command.
    atexit.register(gc.freeze)
    # A file's name may hold bytes that the terminal's encoding lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    from echobench.cli.app import app, fail
    from echobench.errors import EchobenchError

    # Each public module here adds its own commands, and imports nothing heavy to do so.
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        if "._" not in module.name:
            import_module(module.name)
    try:
        app(prog_name="echobench")
    except EchobenchError as error:
        status = fail(str(error), error.exit_status)
        (os._exit if error.exit_at_once else sys.exit)(status)
    except OSError as error:
        sys.exit(fail(f"{error.filename or 'system error'}: {error.strerror or error}", 1))
    except MemoryError:
        sys.exit(fail("out of memory", 1))
