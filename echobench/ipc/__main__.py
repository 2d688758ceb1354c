"""What runs in the process of a `Worker`."""

import gc
import os
import sys
from pkgutil import resolve_name

from echobench.ipc.line import Line
from echobench.ipc.messages import Failure


def main(function: str, niceness: str) -> None:
    # On Windows the parent sets the priority.
    if nice := getattr(os, "nice", None):
        nice(int(niceness))
    line = Line(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    # Only messages may reach the parent, whatever a library prints.
    os.dup2(2, 1)
    try:
        if request := line.receive():
            resolve_name(function)(line, request)
    except Exception as error:
        if not line.send(Failure.of(error)):
            print(f"echobench: {error}", file=sys.stderr)
    line.hang_up()
    gc.freeze()  # The parent may wait for this process, and a last collection would only slow it.


if __name__ == "__main__":
    main(*sys.argv[1:])
