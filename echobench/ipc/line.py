"""A two-way line for messages, over a pair of pipes or a socket."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from echobench.ipc.messages import Closed, Message, decode, encode


class Line:
    """Any thread may send. The two directions are independent, so an order never waits."""

    def __init__(self, incoming: Any, outgoing: Any) -> None:
        """Both are buffered binary files."""
        self._incoming, self._outgoing = incoming, outgoing
        self._turn = threading.Lock()

    def send(self, message: Message) -> bool:
        """False if the other end has gone."""
        buffers = encode(message)
        with self._turn, suppress(OSError, ValueError):
            self._outgoing.writelines(buffers)
            self._outgoing.flush()
            return True
        return False

    def receive(self) -> Message | None:
        """Wait for a message. None if the other end has gone, or has sent something else."""
        with suppress(OSError, ValueError, TypeError):
            return decode(self._incoming)
        return None

    def __iter__(self) -> Iterator[Message]:
        return iter(self.receive, None)

    def listen(self, hear: Callable[[Message], object]) -> threading.Thread:
        """Call `hear` on a new thread with each message, and lastly with `Closed`."""

        def pass_on() -> None:
            try:
                for message in self:
                    hear(message)
            finally:
                hear(Closed(self.close()))

        thread = threading.Thread(target=pass_on, daemon=True)
        thread.start()
        return thread

    def hang_up(self) -> None:
        """Send no more. The other end's messages still come."""
        with self._turn, suppress(OSError):
            self._outgoing.close()

    def close(self) -> int:
        """For the thread that receives. Returns the other end's exit status, if that is known."""
        self.hang_up()
        self._incoming.close()
        return 0
