"""Messages and questions, in the window itself: a modal box would put STOP out of reach."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from echobench.errors import InputError
from echobench.files import printable
from echobench.gui.background import Job
from echobench.gui.widgets import Action, button, column, discard, dress, label, row
from echobench.gui.worker import log_file
from echobench.ipc.messages import Failure

Choices = Mapping[str, Action]
MOST_SHOWN, LONGEST_TEXT = 3, 500
ADVICE = {
    "NotSafe": "Go to the bench now: stop the axes and switch the outputs off by hand.",
    "PositionInDoubt": "Nothing moves on a guess. Clear the way, then press Home in the Bench tab.",
    "SceneChanged": "Put the scene back as it was and resume, or resume anyway.",
    "RunLost": "Keep other programs, such as sync tools, away from a run while it is measured.",
    "Glitch": "Check the instrument's power, cable and address, then try again.",
    "InstrumentError": "Put that right on the instrument or in the Bench tab, then try again.",
    "InputError": "Nothing was changed. Correct it and try again.",
    "OSError": "Check the file's folder, its permissions and the disk's free space.",
    "EchobenchError": "Put that right, then try again.",
}
"""By the name of the error's class."""


def nothing() -> None:
    """The action of a choice that only closes its notice."""


CLOSE: Choices = {"Close": nothing}


class Notice(QWidget):
    def __init__(self, text: str, advice: str, bad: bool, choices: Choices) -> None:
        super().__init__()
        self.text, self.advice = text, advice
        self.buttons = {
            name: button(name, action, "primary" if number == 0 and len(choices) > 1 else "")
            for number, (name, action) in enumerate(choices.items())
        }
        words = label(text[:LONGEST_TEXT], "caption", wrap=True)
        words.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        # The buttons stand beside the last line, so that a notice takes little from the picture.
        lines = [words, label(advice, wrap=True)] if advice else [words]
        foot = row(lines.pop(), *self.buttons.values(), grows=0)
        self.setProperty("bad", bad)
        dress(self, column(*lines, foot, spacing=2, margin=(14, 6, 8, 6)), "notice")


class Notices(QWidget):
    """A new notice takes the place of the last one on its topic."""

    said = Signal(str, str)
    """The kind and the text, for the log."""

    def __init__(self) -> None:
        super().__init__()
        self.shown: dict[str, Notice] = {}
        self._stack = column(spacing=4)
        self.setLayout(self._stack)
        self.hide()

    def say(
        self, topic: str, text: str, advice: str = "", choices: Choices = CLOSE, bad: bool = False
    ) -> None:
        """Any choice closes the notice."""
        text = sentence(printable(text))
        if (last := self.shown.get(topic)) and (last.text, last.advice) == (text, advice):
            return
        self.dismiss(topic)
        remarks = [name for name, each in self.shown.items() if len(each.buttons) == 1]
        if len(self.shown) >= MOST_SHOWN and remarks:
            self.dismiss(remarks[0])
        actions = {name: partial(self._choose, topic, each) for name, each in choices.items()}
        self.shown[topic] = notice = Notice(text, advice, bad, actions)
        self._stack.addWidget(notice)
        self.show()
        if bad:
            self.said.emit("error", text)

    def job(self, topic: str) -> Job:
        """One whose failure and notes are shown here."""
        return Job(self, partial(self.fail, topic), on_notes=partial(self.remark, topic))

    def remark(self, topic: str, notes: Sequence[str]) -> None:
        """What a job had to tell. The log gets all of it, however long."""
        self.say(f"{topic} notes", " ".join(notes))
        for note in notes:
            self.said.emit("warning", note)

    def fail(
        self, topic: str, error: BaseException | Failure, advice: str = "", choices: Choices = CLOSE
    ) -> None:
        """`advice` replaces the usual advice for bad input."""
        failure = error if isinstance(error, Failure) else Failure.of(error)
        text, kinds = failure.text, [kind for kind in failure.types if kind in ADVICE]
        if not kinds:
            text = f"Something went wrong inside echobench: {text}"
            advice = f"Please report it, with {log_file()}"
        else:
            advice = advice if advice and kinds[0] == "InputError" else ADVICE[kinds[0]]
        self.say(topic, text, advice, choices, bad=True)

    @contextmanager
    def guard(self, topic: str, advice: str = "") -> Iterator[None]:
        """Bad input or a bad file ends the block, and is shown."""
        try:
            yield
        except (InputError, OSError) as error:
            self.fail(topic, error, advice)

    def dismiss(self, *topics: str) -> None:
        for topic in topics:
            if notice := self.shown.pop(topic, None):
                discard(notice)
        self.setVisible(bool(self.shown))

    def _choose(self, topic: str, action: Action) -> None:
        self.dismiss(topic)
        action()


def sentence(text: str) -> str:
    """With a capital, unless it begins with the name of a file, a key or an instrument."""
    return text[0].upper() + text[1:] if text.partition(" ")[0].isalpha() else text
