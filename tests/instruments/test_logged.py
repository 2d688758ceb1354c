import socketserver
import threading

import numpy as np
import pytest

import echobench
from tests.support import bench, kinds, plan

THERMOMETER = "pymeasure.instruments.lakeshore.LakeShore211"
pytestmark = pytest.mark.filterwarnings("ignore:It is not known whether:FutureWarning")


@pytest.fixture
def thermometer():
    """Answers 20 times, a little warmer each time, then falls silent."""
    readings = iter(range(20))

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            for line in self.rfile:
                if line.startswith(b"KRDG?") and (step := next(readings, None)) is not None:
                    self.wfile.write(b"+%.2f\r\n" % (293 + step / 100))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"TCPIP::127.0.0.1::{server.server_address[1]}::SOCKET"
        server.shutdown()


def logging(address, instrument=THERMOMETER):
    table = {"driver": "pymeasure", "instrument": instrument, "address": address,
             "read": ["temperature_kelvin"], "interval": "0 s",
             "read_termination": "\r\n", "timeout": "0.5 s"}  # fmt: skip
    return bench(instruments={"room": table})


def test_a_pymeasure_instrument_is_logged_and_its_failure_spares_the_scan(thermometer, tmp_path):
    run = echobench.run(plan(), logging(thermometer), tmp_path / "run.h5")
    logged = run.read("log_room_temperature_kelvin")
    assert logged[:19] == pytest.approx(293 + np.arange(1, 20) / 100)
    assert np.isnan(logged[19])
    assert len(run.intact()) == len(run)
    assert "warning" in kinds(run)


@pytest.mark.parametrize("name", ["os.system", "pymeasure.instruments.instrument.logging.Logger"])
def test_a_bench_can_name_only_pymeasures_instruments(name, tmp_path):
    with pytest.raises(echobench.InputError):
        echobench.run(plan(), logging("TCPIP::127.0.0.1::1::SOCKET", name), tmp_path / "run.h5")


@pytest.mark.parametrize(
    ("answer", "verdict"), [(True, "holds"), (False, "broken"), (None, "not checked")]
)
def test_an_exercise_asks_whether_the_display_agrees(thermometer, answer, verdict, tmp_path):
    room = logging(thermometer).to_table()["instruments"]["room"]
    described, asked = echobench.Bench.parse({"instruments": {"room": room}}, "bench"), []
    report = echobench.exercise(
        described, tmp_path / "t.jsonl", agreed=True, ask=lambda each: asked.append(each) or answer
    )
    assert asked == ["room: does it show temperature_kelvin = 293.01?"]
    assert {each.name: each.verdict for each in report.outcomes}["reading"] == verdict
