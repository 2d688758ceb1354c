"""How an instrument fails. The kind decides what the engine does next."""

from echobench.errors import EchobenchError


class InstrumentError(EchobenchError):
    """The instrument refuses, or is set up in a way that is unsafe. Trying again will not help."""

    def __init__(self, role: str, cause: str) -> None:
        super().__init__(f"{role}: {cause}")
        self.role, self.cause = role, cause


class Glitch(InstrumentError):
    """A reply was late, missing or wrong. Connecting and configuring again may cure it."""


class Silence(Glitch):
    """No whole reply came in time."""


class PositionInDoubt(InstrumentError):
    """An axis is not known to be where it should be. Nothing may move until a person decides."""
