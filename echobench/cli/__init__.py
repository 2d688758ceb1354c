"""The command line: thin over workflows, which each command imports only when it runs."""

import atexit
import gc
import io
import os
import sys


def main() -> None:
    # Searching the libraries' objects for cycles on the way out takes a tenth of a short command.
    atexit.register(gc.freeze)
    # A file's name may hold bytes that the terminal's encoding lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    from echobench.cli.app import add_commands, app, fail
    from echobench.errors import EchobenchError

    add_commands()
    try:
        app(prog_name="echobench")
    except EchobenchError as error:
        status = fail(str(error), error.exit_status)
        (os._exit if error.exit_at_once else sys.exit)(status)
    except OSError as error:
        sys.exit(fail(f"{error.filename or 'system error'}: {error.strerror or error}", 1))
    except MemoryError:
        sys.exit(fail("out of memory", 1))
