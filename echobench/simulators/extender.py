"""The extender modules on a simulated analyser's ports, as the bench describes them."""

import math
from typing import NamedTuple

from echobench.simulators.settings import Table


class Module(NamedTuple):
    rf_port: int
    lo_port: int | str | None
    """As the bench names it. None leaves it to the make's usual wiring."""
    rf_limit: float
    lo_limit: float
    transmits: bool = True


def modules_of(extender: Table) -> list[Module]:
    """Without an extender there is a bare antenna on each of the first two ports."""
    if not extender:
        return [Module(port, None, math.inf, math.inf) for port in (1, 2)]
    tables = filter(None, [extender, extender.get("second_module")])
    return [_module(table, port) for port, table in enumerate(tables, 1)]


def _module(table: Table, usual_port: int) -> Module:
    given = {key: value for key, value in table.items() if value is not None}
    return Module(
        given.get("rf_port", usual_port),
        given.get("lo_port"),
        given.get("rf_limit", math.inf),
        given.get("lo_limit", math.inf),
        not given.get("receive_only"),
    )
