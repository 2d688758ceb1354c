"""Small sonar plans and benches, and pings straight from the physics."""

from echobench.model import overlay
from echobench.process.sonar.echoes import find_echoes
from echobench.process.sonar.matched import correlate
from echobench.rigs.sonar.plan import SonarPlan
from echobench.rigs.sonar.training import record, scan_of
from echobench.simulators.sonar.settings import Scene, Target
from echobench.simulators.sonar.world import World
from echobench.workflows.benches import load_bench, parse_bench

PLAN = {
    "chirp": {"start": "150 kHz", "stop": "20 kHz", "duration": "1 ms", "amplitude": "100 V"},
    "listen": {"range": "2 m"},
}


def plan(**changes):
    return SonarPlan.parse(overlay(PLAN, changes), "plan")


def bench(daq=None, **simulation):
    """sim:sonar without its stages."""
    table = load_bench("sim:sonar").to_table()
    del table["axes"], table["instruments"]["stage"]
    changes = {"instruments": {"daq": daq or {}}, "simulation": simulation}
    return parse_bench(overlay(table, changes), "bench")


def target(shape, radius, x, y=0.0, **pose):
    return Target(shape=shape, radius=radius, position=(x, y, 0.0), **pose)


def ping(*targets, seed=0, **scene):
    return record(World(Scene(targets=targets, **{"clutter": 0, **scene}), seed), [plan()])[0]


def echoes_of(recording, sonar=None):
    sonar = sonar or scan_of(plan()).sonar
    return find_echoes(correlate(recording, sonar), sonar)
