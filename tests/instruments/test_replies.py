"""Drivers against scripted replies: exact commands, and any bytes at all."""

import contextlib
import io
import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echobench import EchobenchError
from echobench.instruments.device import find_driver
from echobench.instruments.errors import Glitch, PositionInDoubt, Silence
from echobench.instruments.links import SerialLink
from echobench.instruments.stage import Drive
from tests.support import STAGES, VNAS, bench


class ScriptedLink:
    def __init__(self, replies):
        self.replies, self.sent = io.BytesIO(replies), b""

    def open(self):
        pass

    def write(self, data):
        self.sent += data

    def read(self, count, timeout):
        data = self.replies.readline() if count is None else self.replies.read(count)
        if not (data.endswith(b"\n") if count is None else len(data) == count):
            raise Silence("it", "no answer")
        return data


def device(driver, replies):
    kind = find_driver(driver)
    made = kind("it", kind.Settings(driver=driver), ScriptedLink(replies))
    made.drives = [Drive("Y" if driver in ("grbl", "marlin") else "1", "mm", -10, 10, 20, 80)]
    return made


@pytest.mark.parametrize(
    ("driver", "reply", "sent"),
    [
        ("newport-esp", b"0, 451322, NO ERROR DETECTED\r\n", b"1PA0.00005;TB?\r"),
        ("pi-gcs2", b"0\n", b"MOV 1 0.00005\nERR?\n"),
        ("grbl", b"ok\r\n", b"$J=G21G90G53Y0.00005F1200.0\n"),
    ],
)
def test_a_move_is_one_write_with_no_exponent(driver, reply, sent):
    stage = device(driver, reply)
    stage.move({stage.channels[0]: 5e-5})
    assert stage.link.sent == sent


def test_a_pi_controller_without_the_unit_query_is_asked_for_the_parameter():
    stage = device("pi-gcs2", b"1=-50\n1=50\n0\n2\n1 0x7000601=DEG\n0\n")
    with pytest.raises(EchobenchError, match="counts in deg"):
        stage.check()


def test_an_esp_limit_switch_puts_the_position_in_doubt():
    stage = device("newport-esp", b"1\r\n3.00000\r\n104, 9, POSITIVE HARDWARE LIMIT DETECTED\r\n")
    with pytest.raises(PositionInDoubt, match="axis 1: positive hardware limit"):
        stage.status()


@pytest.mark.parametrize("header", [b"#18", b"#9000000008"])
@pytest.mark.parametrize("end", [b"\n", b""])
def test_a_block_may_hold_line_feeds_and_lack_its_last(header, end):
    assert device(VNAS[0], header + b"\n" * 8 + end).block("DATA?", 8) == b"\n" * 8


@pytest.mark.parametrize("reply", [b"#14abcd\n", b"#18abcdefghij\n", b"#18abc", b"1.0,2.0\n"])
def test_a_block_of_another_length_is_a_glitch(reply):
    with pytest.raises(Glitch):
        device(VNAS[0], reply).block("DATA?", 8)


@pytest.mark.parametrize("reply", [b'+1;+0,"No error"\n', b'1;0,"No error"\n'])
def test_replies_with_and_without_plus_signs(reply):
    assert np.equal(device(VNAS[0], reply).level(1), 1)


@pytest.mark.parametrize(("driver", "catalog"), [(VNAS[0], b'"1,2"'), (VNAS[1], b"'1,Ch1,2,Ch2'")])
def test_a_second_channel_is_refused_while_an_extender_is_attached(driver, catalog):
    vna = device(driver, catalog + b';0,"No error"\n')
    vna.settings = bench(driver).instruments["vna"]
    with pytest.raises(EchobenchError, match="has the channels 1, 2"):
        vna.examine()


PIECES = [b"\n", b"\r\n", b"0", b"1", b"-", b"nan", b"1e999", b",", b";", b'"', b"=", b"#", b"ok",
          b"ESP", b"<Idle|MPos:", b">", b"$13=", b"[VER:", b"Physik Instrumente", b"\xff", b" ",
          b"Resend: 1\n", b"FIRMWARE_NAME:", b"ok\n", b"X:0 Y:0 Z:0 Count X:", b"M92 X0 Y1 Z1",
          b"\xb2", b"0, 1, NO ERROR\r\n", b'0,"No error"\n', b"9" * 5000]  # fmt: skip
ANY_BYTES = st.binary(max_size=60) | st.lists(st.sampled_from(PIECES), max_size=30).map(b"".join)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(ANY_BYTES)
def test_any_reply_gives_a_value_or_our_own_error(replies):
    calls = [(d, name, ()) for d in STAGES for name in ("identify", "check", "status", "configure")]
    calls += [(d, "referenced", ("1",)) for d in STAGES]
    calls += [(d, name, ()) for d in VNAS for name in ("connect", "fetch", "finish", "make_safe")]
    for driver, name, arguments in calls:
        made = device(driver, replies)
        with contextlib.suppress(EchobenchError):
            getattr(made, name)(*arguments)
        assert made.link.sent or name == "configure"


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_a_real_serial_port_gives_lines_and_drops_what_was_left_unread():
    controller, port = os.openpty()
    link = SerialLink("it", os.ttyname(port), timeout=1)
    link.open()
    link.write(b"VE?\r")
    assert os.read(controller, 100) == b"VE?\r"
    os.write(controller, b"one\r\ntwo\r\nhal")
    assert [link.read(None, 5), link.read(None, 5)] == [b"one\r\n", b"two\r\n"]
    with pytest.raises(Silence):
        link.read(None, 0.05)
    link.open()
    os.write(controller, b"whole\n")
    assert link.read(None, 5) == b"whole\n"
    link.close()
    os.close(controller)
    os.close(port)
