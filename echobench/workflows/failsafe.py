"""A small process that switches a bench's outputs off if the program that uses them is killed.

It sleeps on a pipe, which the system closes however that program ends, and only then loads the
drivers. It leaves stages alone: their move ends at a target that was checked, and opening the
port resets some controllers, which releases the motors.
"""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from echobench.ipc.line import Line
from echobench.ipc.messages import Message
from echobench.ipc.worker import Worker

if TYPE_CHECKING:
    from echobench.acquire.station import Station


class Outputs(Message):
    tables: dict[str, dict[str, Any]]
    """The settings of each instrument, by its role."""


@contextmanager
def off_if_killed(station: "Station") -> Iterator[None]:
    from echobench.instruments.logged import Sensor
    from echobench.instruments.stage import Stage

    outputs = {
        role: device.settings.to_table()
        for role, device in station.devices.items()
        if not isinstance(device, Stage | Sensor)
    }
    if station.bench.simulation is not None or station.replayed or not outputs:
        yield
        return
    worker = Worker(f"{__name__}:stand_by", Outputs(outputs))
    try:
        yield
    finally:
        # Before its line is closed, which would set it off.
        worker.process.kill()
        worker.close()


def stand_by(line: Line, outputs: Outputs) -> None:
    line.receive()
    for role, table in outputs.tables.items():
        _switch_off(role, table)


def _switch_off(role: str, table: dict[str, Any]) -> None:
    from echobench.acquire.locks import Taken, lock_instrument
    from echobench.acquire.safety import make_safe, require_safe
    from echobench.errors import EchobenchError
    from echobench.instruments.device import find_driver

    driver = find_driver(table["driver"])
    settings = driver.Settings.parse(table, role)
    try:
        with (
            lock_instrument(role, settings.address, cleaning_up=True),
            closing(driver.make_link(role, settings)) as link,
        ):
            device = driver(role, settings, link)
            try:
                device.connect()
            finally:
                require_safe([(device, make_safe(device))])
    except Taken:
        pass  # Another scan has begun, and the instrument is in its care.
    except EchobenchError as error:
        print(f"echobench: after the scan was killed: {error}", file=sys.stderr)
