"""The driver against Marlin's replies as its source prints them, with the default configuration.

They were worked out from that source, and not recorded. The simulator has no part in them.
"""

import os
import re
import threading

import pytest

from echobench.instruments.errors import Glitch, InstrumentError, PositionInDoubt, Silence
from echobench.instruments.marlin import Marlin
from echobench.instruments.stage import Drive

BANNER = (
    "x86_64 Initialized\nstart\nMarlin 2.1.2.5\necho: Free Memory: 0  PlannerBufferBytes: 1664\n"
)
REPLIES = {
    "M115": "FIRMWARE_NAME:Marlin 2.1.2.5 (Jan  4 2025 10:00:00) SOURCE_CODE_URL:github.com/"
    "MarlinFirmware/Marlin PROTOCOL_VERSION:1.0 MACHINE_TYPE:3D Printer EXTRUDER_COUNT:1\n"
    "Cap:SERIAL_XON_XOFF:0\nCap:EMERGENCY_PARSER:0\nok\n",
    "M503": "echo:; Linear Units:\necho:  G21 ; (mm)\n"
    "echo:; Steps per unit:\necho:  M92 X80.00 Y80.00 Z400.00 E500.00\n"
    "echo:; Max feedrates (units/s):\necho:  M203 X300.00 Y300.00 Z5.00 E25.00\n"
    "echo:; Max Acceleration (units/s2):\necho:  M201 X3000.00 Y3000.00 Z100.00 E10000.00\n"
    "echo:; Acceleration (units/s2) (P<print-accel> R<retract-accel> T<travel-accel>):\n"
    "echo:  M204 P3000.00 R3000.00 T3000.00\n"
    "echo:; Home offset:\necho:  M206 X0.00 Y0.00 Z0.00\nok\n",
    "M211": "  M211 S1 ; ON\n  Min:  X0.00 Y0.00 Z0.00   Max:  X200.00 Y200.00 Z200.00\nok\n",
    "M220": "FR:100%\nok\n",
    "M420": 'echo:Unknown command: "M420"\nok\n',
    "M114": "X:0.00 Y:0.00 Z:0.00 E:0.00 Count X:0 Y:0 Z:0\nok\n",
    "G28": "echo:busy: processing\nX:0.00 Y:0.00 Z:0.00 E:0.00 Count X:0 Y:0 Z:0\nok\n",
}


class Firmware:
    """A link that checks line numbers and looks its replies up. Time passes only in a read."""

    def __init__(self, starting_s=0.0, **replies):
        self.replies, self.obeyed, self.last_line = REPLIES | replies, [], 0
        self.unread, self.held, self.starting_s = BANNER, "", starting_s

    def open(self):
        pass

    def answer(self, line):
        number, command = re.fullmatch(r"(?:N(\d+) )?([^*]*)(?:\*\d+)?", line).groups()
        if number and int(number) != self.last_line + 1 and "M110" not in command:
            error = f"Error:Line Number is not Last Line Number+1, Last Line: {self.last_line}"
            return f"{error}\nResend: {self.last_line + 1}\nok\n"
        self.last_line = int(number or self.last_line)
        self.obeyed.append(command)
        return self.replies.get(command.split()[0], "ok\n")

    def write(self, data):
        # Of what waits while it starts, the first refusal empties the rest.
        if not (self.held and self.starting_s > 0):
            self.held += "".join(map(self.answer, filter(None, data.decode().splitlines())))

    def read(self, count, timeout):
        if not self.unread:
            self.starting_s -= timeout
            if self.starting_s > 0 or not self.held:
                raise Silence("stage", "no answer")
            self.unread, self.held = self.held, ""
        line, _, self.unread = self.unread.partition("\n")
        return f"{line}\n".encode()


def connected(link, address=""):
    settings = Marlin.Settings(driver="marlin", address=address, baud_rate=250_000)
    marlin = Marlin("stage", settings, link or Marlin.make_link("stage", settings))
    marlin.drives = [Drive("X", "mm", 10, 190, 50, 500), Drive("Z", "mm", 40, 190, 5, 100)]
    marlin.connect()
    return marlin


def homed(link, address=""):
    marlin = connected(link, address)
    marlin.home("XZ", lambda: None)
    marlin.configure()
    return marlin


@pytest.mark.skipif(os.name == "nt", reason="Windows has no pseudo-terminals")
def test_a_session_through_a_pseudo_terminal_changes_only_what_the_manual_says():
    firmware, (master, slave) = Firmware(), os.openpty()

    def serve():
        with os.fdopen(master, "r+b", buffering=0) as terminal:
            while "M999" not in (line := terminal.readline().decode().strip()):
                terminal.write(
                    firmware.answer(line).replace("\n", "\r\n").encode() if line else b""
                )

    threading.Thread(target=serve, daemon=True).start()
    marlin = homed(None, os.ttyname(slave))
    assert marlin.examine()[0] == "X moves in steps of 12.5 um, from 0 to 200 mm"
    marlin.move({"X": 15})
    marlin.make_safe()
    marlin.send("M999")
    marlin.link.close()
    os.close(slave)
    assert [each for each in firmware.obeyed if " " in each or each[0] == "G"] == [
        *("M84 S0", "M110 N0", "G28 X", "M110 N100000000", "G28 Z", "M110 N500000000"),
        *("M110 N500000000", "G90", "M84 S0"),
        *("M204 T500", "G1 X5 F3000", "G1 X10 F3000", "G1 X15 F3000", "M204 T3000"),
    ]


def test_a_board_that_shows_its_logos_for_a_while_is_waited_for():
    assert connected(Firmware(starting_s=9)).identity.startswith("Marlin 2.1.2.5")


def test_a_switch_costs_the_homing_unless_it_was_met_in_homing():
    firmware = Firmware(G28="ok\necho:endstops hit:  X:0.00\n")
    marlin = connected(firmware)
    marlin.home("X", lambda: None)
    assert marlin.referenced("X")
    firmware.unread = "echo:endstops hit:  X:3.00\n"
    with pytest.raises(PositionInDoubt, match="end switch"):
        marlin.status()
    assert not marlin.referenced("X")


@pytest.mark.parametrize("counts", ["A:0B:0 Z:0", "A:0B:0C:0", "X:0B:0C:0", "A:0 Y:0C:0"])
def test_joint_motors_are_refused_however_their_counts_are_spaced(counts):
    firmware = Firmware(M114=f"X:0.00 Y:0.00 Z:0.00 E:0.00 Count {counts}\nok\n")
    with pytest.raises(InstrumentError, match="Only Cartesian"):
        connected(firmware).check()


def test_a_line_whose_first_letter_was_corrupted_is_a_glitch():
    marlin = homed(Firmware(G1='echo:Unknown command: "O500000012 G1 X5 F3000"\nok\n'))
    with pytest.raises(Glitch):
        marlin.move({"X": 15})
