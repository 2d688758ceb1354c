"""A small camera bench and plan."""

import echobench
from echobench.model import overlay
from echobench.rigs.tof.plan import TofPlan
from echobench.workflows.benches import parse_bench


def plan(**changes):
    return TofPlan.parse({"frames": 8, "shutter": "3 ms", **changes}, "plan")


def bench(name="sim:tof", timeout="5 s", faults=(), **scene):
    changes = {
        "instruments": {"camera": {"timeout": timeout}},
        "simulation": {"tof": scene, "faults": [{"instrument": "camera", **f} for f in faults]},
    }
    return parse_bench(overlay(echobench.load_bench(name).to_table(), changes), "bench")
