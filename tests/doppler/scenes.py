"""Short recordings and benches for the Doppler tests."""

import numpy as np

import echobench
from echobench.model import overlay
from echobench.rigs.doppler.plan import DopplerPlan
from echobench.simulators.doppler.settings import Scene, Target
from echobench.simulators.doppler.world import World
from echobench.workflows.benches import parse_bench

RATE = 2000.0
WAVELENGTH = 299_792_458.0 / 10.525e9
BIN_M_S = RATE / 128 * WAVELENGTH / 2


def plan(duration="4 s", **more):
    recording = {"carrier": "10.525 GHz", "duration": duration, **more.pop("recording", {})}
    return DopplerPlan.parse({"recording": recording, **more}, "plan")


def bench(**simulation):
    table = echobench.load_bench("sim:doppler").to_table()
    return parse_bench(overlay(table, {"simulation": simulation}), "bench")


def world(site=1, sensor=1, carrier=10.525e9, **target):
    targets = (Target(**target),) if target else ()
    return World(Scene(site=site, sensor=sensor, carrier=carrier, targets=targets))


def passing(seconds=2.048, rate=RATE, **scene):
    return world(**scene).signal(0, round(seconds * rate), rate, 5.0)


def tone(hertz, count=4096):
    return np.exp(2j * np.pi * hertz * np.arange(count) / RATE)


def noise(count=4096, seed=0):
    return np.random.default_rng(seed).normal(size=(count, 2)) @ [1, 1j]
