"""What surrounds a scan on a lab PC: signals that stop it, and sleep that must not."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from echobench.acquire.control import Control
from echobench.acquire.motion import Halted

# Ctrl-C, kill, a closed terminal and Ctrl-Break, as far as the system has them.
SIGNALS = [each for each in signal.Signals if each.name[3:] in ("INT", "TERM", "HUP", "BREAK")]


class Interrupted(KeyboardInterrupt):
    """A signal stopped the scan. The bench is safe and the run is closed."""


@contextmanager
def halt_on_signals(control: Control) -> Iterator[None]:
    """Signals only ask for a halt, so that a second Ctrl-C cannot cut the clean-up short."""
    received: list[str] = []

    def halt(number: int, frame: object) -> None:
        received.append(f"stopped by {signal.Signals(number).name}")
        # On a thread, because the signal may have come in the middle of a write to the stage.
        threading.Thread(target=control.halt, args=received[:1], daemon=True).start()

    on_main_thread = threading.current_thread() is threading.main_thread()
    previous = {
        number: signal.signal(number, halt)
        for number in SIGNALS
        if on_main_thread and signal.getsignal(number) not in (signal.SIG_IGN, None)
    }
    try:
        yield
    except Halted:
        if not received:
            raise
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if received:
        raise Interrupted(received[0])


@contextmanager
def awake() -> Iterator[bool]:
    """Keep the PC from sleeping, and say whether it agreed."""
    from wakepy import keep

    logging.getLogger("wakepy").addHandler(logging.NullHandler())
    with keep.running(on_fail="pass") as mode:
        yield bool(mode.active)
