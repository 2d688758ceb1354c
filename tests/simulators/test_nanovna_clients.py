"""Clients that others wrote get the same sweeps from the pocket analysers' simulators."""

import threading
from contextlib import closing

import numpy as np
import pytest
import serial

import echobench
from tests.pocket import bench, measure, sweep

WANTED = sweep(points=101, parameters=["S11", "S21"])
BESIDE = {
    "simulation": {
        "scene": {"second_module": {"offset": ["0 m", "0.1 m", "0 m"], "faces": "ahead"}}
    }
}


def with_scikit_rf(address):
    from skrf import Frequency
    from skrf.vi.vna.nanovna import NanoVNAv2

    client = NanoVNAv2(f"ASRL{address}::INSTR")
    with closing(client._resource):
        client.frequency = Frequency(1e9, 1.5e9, 101, unit="Hz")
        client._resource.timeout = 10_000
        client.get_s11_s21()  # It keeps the record that was under way, so its first may be stale.
        networks = client.get_s11_s21()
    return networks[0].f, [network.s[:, 0, 0] for network in networks]


def with_pynanovna(address):
    # Its top-level class would search the PC's ports, so the model's class gets ours.
    from pynanovna.hardware.NanoVNA_H4 import NanoVNA_H4

    with serial.serial_for_url(address, timeout=0.05) as port:
        port.lock = threading.Lock()
        client = NanoVNA_H4(port)
        client.set_sweep(1_000_000_000, 1_500_000_000)
        lines = [client.read_values(f"data {channel}") for channel in (0, 1)]
        return client.read_frequencies(), [np.loadtxt(each) @ [1, 1j] for each in lines]


@pytest.mark.parametrize(
    ("driver", "client"),
    [("nanovna", with_pynanovna), ("nanovna-v2", with_scikit_rf), ("litevna", with_scikit_rf)],
)
def test_another_client_gets_the_drivers_sweeps(driver, client):
    described = bench(driver, **BESIDE)
    with echobench.simulate(described) as simulator:
        with echobench.connect(described, simulator=simulator) as station:
            station.devices["vna"].configure(WANTED)
            ours = measure(station.devices["vna"])
        assert simulator.addresses["vna"].startswith("socket://127.0.0.1:")
        frequencies, theirs = client(simulator.addresses["vna"])
    assert np.array_equal(frequencies, WANTED.frequencies)
    assert np.abs(ours).min() > 1e-3
    assert np.abs(theirs - ours).max() < 1e-5
