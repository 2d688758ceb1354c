"""Whoever is at the bench: a person, a simulator that knows the truth, or a transcript."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable

from echobench.acquire.control import Control
from echobench.acquire.motion import Halted
from echobench.instruments.transcript import Recorder, ReplayMismatch
from echobench.simulators.launch import SimulatedBench

Ask = Callable[[str], bool | None]
"""Puts a question. It returns yes, no, or None for no answer."""
ANSWERS = {"y": True, "yes": True, "n": False, "no": False, "s": None, "skip": None, "": None}


def ask_in_terminal(question: str, control: Control | None = None) -> bool | None:
    while True:
        print(f"{question} [y/n/skip] ", end="", file=sys.stderr, flush=True)
        typed = _read_line(control or Control()).strip().lower()
        if typed in ANSWERS:
            return ANSWERS[typed]


def _read_line(control: Control) -> str:
    """On a thread, so that a signal still ends the exercise while the question is open."""
    lines: list[str] = []
    reader = threading.Thread(target=lambda: lines.append(sys.stdin.readline()), daemon=True)
    reader.start()
    while reader.is_alive():
        reader.join(0.1)
        if control.halting:
            raise Halted(control.stop_reason)
    return "".join(lines)


def sees(simulator: SimulatedBench, role: str, value: float, within: float) -> bool | None:
    """Whether a person would measure this at a simulated instrument, if its simulator can say."""
    truth = simulator.look(role)
    return None if truth is None else abs(truth - value) <= within


class Person:
    """Every answer goes into the transcript, so that a replay needs nobody."""

    def __init__(
        self,
        ask: Ask,
        simulator: SimulatedBench | None = None,
        recorded: Iterable[bool | None] | None = None,
        recorder: Recorder | None = None,
    ) -> None:
        self._ask, self._simulator, self._recorder = ask, simulator, recorder
        self._recorded = None if recorded is None else deque(recorded)

    def ask(self, question: str, truth: Callable[[SimulatedBench], bool | None]) -> bool | None:
        if self._recorded is None:
            answer = truth(self._simulator) if self._simulator else self._ask(question)
            answer = None if answer is None else bool(answer)
        elif self._recorded:
            answer = self._recorded.popleft()
        else:
            raise ReplayMismatch(f"the transcript has no answer to: {question}")
        if self._recorder:
            self._recorder.note(remark={"question": question, "answer": answer})
        return answer

    def allows(self, question: str) -> bool:
        return bool(self.ask(question, lambda simulator: True))

    def look(self, view: Callable[[SimulatedBench], float]) -> float:
        """What the stand-in for a person notes for a later answer. A real one needs no help."""
        return view(self._simulator) if self._simulator else 0.0
