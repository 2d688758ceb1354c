"""What is assumed of each make of stage controller. None of these checks moves an axis."""

import re

from echobench.instruments.esp import HOMED_MARKS, NewportEsp
from echobench.instruments.gcs import UNKNOWN_COMMAND, PiGcs2
from echobench.instruments.grbl import Grbl
from echobench.instruments.marlin import Marlin
from echobench.instruments.marlin_lines import numbered
from echobench.instruments.stage import Stage
from echobench.workflows.exercise.assumption import (
    Checklist,
    NotChecked,
    Trial,
    Undo,
    put_back,
    require,
)
from echobench.workflows.exercise.stages import restart

ESP_LINE_LENGTH = 80
NO_SUCH_AXIS, NO_SUCH_COMMAND = "ZZ9", "ZZZ"


def _ask(stage: Stage, *lines: str) -> str:
    stage.send(*lines)
    return stage.receive()


def _remember_esp(esp: NewportEsp) -> Undo:
    def read(setting: str) -> str:
        return _ask(esp, f"{setting}?")

    settings = [channel + name for channel in esp.channels for name in ("VA", "AC", "AG")]
    found = {setting: read(setting) for setting in settings}
    return lambda: put_back(found, read, lambda name, value: _ask(esp, f"{name}{value};TB?"))


ESP = Checklist("Newport ESP", NewportEsp, remember=_remember_esp)


@ESP.assumes("line-length", only_asks=True)
def _line_length(trial: Trial[NewportEsp]) -> str:
    """It takes a line of 80 characters."""
    line = "TB?".rjust(ESP_LINE_LENGTH - 1)
    # A line that is refused gets no answer, and then the next query tells why.
    reply = _ask(trial.device, line, "VE?")
    require("ESP" not in reply, "a line of 80 characters got no answer")
    trial.device.receive()
    return reply.rpartition(",")[2].strip().lower()


@ESP.assumes("mark-is-forgotten")
def _mark_is_forgotten(trial: Trial[NewportEsp]) -> str:
    """The jog speed `JW`, which marks an axis as homed, does not outlast a restart."""
    esp = trial.device
    trial.once(restart)
    speeds = [esp.number(_ask(esp, f"{channel}JW?")) for channel in esp.channels]
    marked = any(abs(speed - mark) < 5e-5 for speed in speeds for mark in HOMED_MARKS)
    require(not marked, "the mark is still there: set JW to another value, and save with SM")
    return f"JW is {', '.join(f'{speed:g}' for speed in speeds)}"


def _gcs_value(gcs: PiGcs2, query: str) -> str:
    """Empty if the query is refused."""
    _, is_value, value = _ask(gcs, query, "ERR?").partition("=")
    if is_value:
        gcs.receive()
    return value.strip()


def _remember_gcs(gcs: PiGcs2) -> Undo:
    def read(setting: str) -> str:
        return _gcs_value(gcs, setting.replace(" ", "? "))

    settings = [f"{name} {channel}" for channel in gcs.channels for name in ("VEL", "ACC", "DEC")]
    found = {setting: value for setting in settings if (value := read(setting))}
    return lambda: put_back(found, read, lambda name, value: _ask(gcs, f"{name} {value}", "ERR?"))


GCS = Checklist("PI GCS 2", PiGcs2, remember=_remember_gcs)


@GCS.assumes("unit-name", only_asks=True)
def _unit_name(trial: Trial[PiGcs2]) -> str:
    """`PUN?` spells a unit as mm, µm, um, in, deg, degree or °."""
    units = [_gcs_value(trial.device, f"PUN? {channel}") for channel in trial.device.channels]
    if not any(units):
        raise NotChecked("the controller has no PUN?")
    known = {"mm", "µm", "um", "in", "deg", "degree", "°"}
    require({unit.lower() for unit in units} <= known, f"it says {units}")
    return ", ".join(units)


@GCS.assumes("missing-command", only_asks=True)
def _missing_command(trial: Trial[PiGcs2]) -> str:
    """A command that it lacks gives error 2."""
    code = _ask(trial.device, NO_SUCH_COMMAND, "ERR?")
    require(code == str(UNKNOWN_COMMAND), f"it gives error {code}")
    return f"error {code}"


@GCS.assumes("refused-query", only_asks=True)
def _refused_query(trial: Trial[PiGcs2]) -> str:
    """A refused query gets no answer, and leaves an error."""
    reply = _ask(trial.device, f"POS? {NO_SUCH_AXIS}", "ERR?")
    require(re.fullmatch(r"-?[1-9]\d*", reply), f"it answers {reply!r}")
    return f"error {reply}"


@GCS.assumes("latest-error", only_asks=True)
def _latest_error(trial: Trial[PiGcs2]) -> str:
    """`ERR?` gives one error and clears it, however many there were."""
    _ask(trial.device, NO_SUCH_COMMAND, NO_SUCH_COMMAND, "ERR?")
    second = _ask(trial.device, "ERR?")
    require(second == "0", f"a second ERR? gives {second}")
    return "a second ERR? gives 0"


@GCS.assumes("refused-whole", needed=False)
def _refused_whole(trial: Trial[PiGcs2]) -> str:
    """A command that names a wrong axis does nothing to the right ones. It is tried with `VEL`."""
    gcs, channel = trial.device, trial.device.channels[0]
    if not (speed := _gcs_value(gcs, f"VEL? {channel}")):
        raise NotChecked("the controller has no speed setting")
    _ask(gcs, f"VEL {channel} {gcs.number(speed) / 2:.6f} {NO_SUCH_AXIS} 1", "ERR?")
    require(_gcs_value(gcs, f"VEL? {channel}") == speed, "the right axis was changed")
    return "nothing was changed"


GRBL = Checklist("Grbl and grblHAL", Grbl)


@GRBL.assumes("reports-when-asked", only_asks=True)
def _reports_when_asked(trial: Trial[Grbl]) -> str:
    """It reports its state once for each `?`, and never unasked."""
    grbl = trial.device
    trial.station.motion.wait(1.0)
    grbl.link.write(b"?$G\n")
    reports = 0
    while grbl.receive_until(lambda line: line.startswith(("<", "ok"))) != "ok" and reports < 100:
        reports += 1
    require(reports == 1, f"{reports} reports came")
    return "one report came"


MARLIN = Checklist("Marlin", Marlin)


@MARLIN.assumes("checks-lines", only_asks=True)
def _checks_lines(trial: Trial[Marlin]) -> str:
    """It refuses a line with a wrong checksum, and asks for it again."""
    marlin = trial.device
    marlin.send(numbered(marlin.next_line, "M115") + "0")
    reply = marlin.receive_until(lambda line: line.startswith(("Resend", "FIRMWARE_NAME")))
    marlin.receive_until(lambda line: line.startswith("ok"))
    require(reply.startswith("Resend"), "it obeyed the line")
    return "it asked for the line again"
