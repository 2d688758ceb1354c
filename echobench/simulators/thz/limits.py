"""The lengths that a scene's tables accept."""

from typing import Annotated

from pydantic import AfterValidator

from echobench.errors import InputError
from echobench.model import Length
from echobench.units import LENGTH


def between(low: str, high: str) -> AfterValidator:
    """Limits on a length, named with their units when it is refused."""

    def check(value: float) -> float:
        if not LENGTH.parse(low) <= value <= LENGTH.parse(high):
            raise InputError(f"{LENGTH.format(value)} is not between {low} and {high}")
        return value

    return AfterValidator(check)


Coordinate = Annotated[Length, between("-20 m", "20 m")]
Extent = Annotated[Length, between("0.5 mm", "500 mm")]
