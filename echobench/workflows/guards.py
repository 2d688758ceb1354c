"""What surrounds a scan on a lab PC: signals that stop it, and sleep that must not."""

import ctypes
import logging
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

from echobench.acquire import safety
from echobench.acquire.control import Control
from echobench.acquire.motion import Halted

Handler = Callable[[int, FrameType | None], None] | int


def _named(names: str) -> set[int]:
    """Those of the signals that this system has."""
    known = signal.Signals.__members__
    return {known[f"SIG{name}"] for name in names.split() if f"SIG{name}" in known}


STOP_REQUESTS = _named("INT TERM HUP QUIT BREAK")
"""Ctrl-C, kill, a closed terminal, Ctrl-\\ and Ctrl-Break."""
_NEVER_FATAL = _named("CHLD CONT URG WINCH INFO STOP TSTP TTIN TTOU")
_BEYOND_HELP = _named("KILL SEGV BUS FPE ILL")
_FAILED_WRITES = _named("PIPE XFSZ")
SIGNALS = set(map(int, signal.valid_signals())) - _NEVER_FATAL - _BEYOND_HELP - _FAILED_WRITES
"""All that would end the process, and that a handler can do something about."""
STUCK_SECONDS = 1.0
# Windows' CTRL_CLOSE_EVENT, CTRL_LOGOFF_EVENT and CTRL_SHUTDOWN_EVENT.
CONSOLE_ENDINGS = 2, 5, 6


class Interrupted(KeyboardInterrupt):
    """A signal stopped the scan. The bench is safe and the run is closed."""


@contextmanager
def halt_on_signals(control: Control) -> Iterator[None]:
    """Signals only ask for a halt, so that a second Ctrl-C cannot cut the clean-up short."""
    received: list[str] = []
    notes: list[str] = []

    def halt(number: int, frame: object) -> None:
        names = {int(each): each.name for each in signal.Signals}
        received.append(f"stopped by {names.get(number, f'signal {number}')}")
        _on_thread(control.halt, received[0])

    def suspend(number: int, frame: object) -> None:
        # Only the engine can pick up where it left off.
        if control.state in ("running", "paused"):
            _on_thread(control.suspend, lambda: _suspend_process(number))
        else:
            halt(number, frame)

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in SIGNALS:
                stack.enter_context(_handled(number, halt, number in STOP_REQUESTS))
            for number in _named("TSTP"):
                stack.enter_context(_handled(number, suspend))
            # A write that nobody takes must neither end the process nor suspend it.
            for number in _FAILED_WRITES | _named("TTOU"):
                stack.enter_context(_handled(number, signal.SIG_IGN))
            if sys.platform != "win32":
                stack.enter_context(_freed_when_stuck(control))
        if sys.platform == "win32":
            stack.enter_context(_halt_when_console_closes(control))
        try:
            yield
        except Halted as halted:
            if not received:
                raise
            notes = getattr(halted, "__notes__", [])
    if received:
        raise Interrupted(". ".join([received[0], *notes]))


@contextmanager
def _handled(number: int, handler: Handler, even_if_taken: bool = False) -> Iterator[None]:
    """A signal that is ignored, as under nohup, or that the program uses itself, is left alone."""
    previous = signal.getsignal(number)
    if previous != signal.SIG_DFL and not (even_if_taken and callable(previous)):
        yield
        return
    signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


def _on_thread(action: Callable[..., None], *arguments: object) -> None:
    """Because the signal may have come in the middle of a write to the stage."""
    threading.Thread(target=action, args=arguments, daemon=True).start()


def _suspend_process(number: int) -> None:
    """What Ctrl-Z does without a handler. It returns at the shell's `fg` or `bg`."""
    handler = signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    signal.signal(number, handler)


if sys.platform != "win32":

    @contextmanager
    def _freed_when_stuck(control: Control) -> Iterator[None]:
        """After a halt, do not sit out a frozen instrument's timeout, which may be minutes.

        Only a signal gets a thread out of a blocking call, and SIGURG is otherwise ignored.
        Making the instruments safe is never cut short.
        """
        over = threading.Event()

        def leave_driver(number: int, frame: FrameType | None) -> None:
            modules = [each.f_globals.get("__name__") for each, _ in traceback.walk_stack(frame)]
            in_driver = any(str(name).startswith("echobench.instruments.") for name in modules)
            if control.halting and in_driver and safety.__name__ not in modules:
                raise Halted(control.stop_reason)

        def prod(thread: int) -> None:
            halted_before = False
            while not over.wait(STUCK_SECONDS / 2):
                if halted_before:
                    signal.pthread_kill(thread, signal.SIGURG)
                halted_before = control.halting

        with _handled(signal.SIGURG, leave_driver):
            if signal.getsignal(signal.SIGURG) is leave_driver:
                _on_thread(prod, threading.get_ident())
            try:
                yield
            finally:
                over.set()


@contextmanager
def _halt_when_console_closes(control: Control) -> Iterator[None]:
    """Windows ends the process once this handler returns, or after 5 s. So the handler waits."""
    over = threading.Event()

    def on_console_event(event: int) -> bool:
        if event not in CONSOLE_ENDINGS:
            return False
        control.halt("stopped by closing the console")
        return over.wait()

    windows = vars(ctypes)  # These two names exist only there.
    handler = windows["WINFUNCTYPE"](ctypes.c_int, ctypes.c_ulong)(on_console_event)
    set_handler = windows["windll"].kernel32.SetConsoleCtrlHandler
    set_handler(handler, True)
    try:
        yield
    finally:
        over.set()
        set_handler(handler, False)


@contextmanager
def awake() -> Iterator[bool]:
    """Keep the PC from sleeping, and say whether it agreed."""
    from wakepy import keep

    logging.getLogger("wakepy").addHandler(logging.NullHandler())
    with keep.running(on_fail="pass") as mode:
        yield bool(mode.active)
