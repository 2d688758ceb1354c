"""Runs of simulated scenes, written without a bench so that they take no time."""

import numpy as np

from echobench.acquire.logbook import blueprint
from echobench.acquire.runfile.reader import Run
from echobench.acquire.runfile.writer import RunWriter
from echobench.simulators.thz.settings import Scene
from echobench.simulators.thz.world import World
from echobench.workflows.plans import parse_plan

SWEEP = {"start": "75 GHz", "stop": "110 GHz", "points": 101, "if_bandwidth": "10 kHz"}


def span(start, stop, step, unit="mm"):
    return {"start": f"{start} {unit}", "stop": f"{stop} {unit}", "step": f"{step} {unit}"}


def world(*objects, **scene):
    return World(Scene.build(objects=objects, antenna={"size": 4e-3}, **scene))


def seen_in(scene, sense=1):
    def measure(poses, frequencies):
        return np.array(
            [scene.sweep(at[:3], frequencies, 1e4, rotation_rad=sense * at[3]) for at in poses]
        )

    return measure


def write_run(path, aperture, measure, vna="", sweep=SWEEP, **plan):
    """`measure` gives the sweeps at (point, 4) poses. `vna` are lines of the bench's analyser."""
    plan = parse_plan({"rig": "thz", "aperture": aperture, "sweep": sweep, **plan}, "plan")
    attributes = {"rig": "thz", "plan": plan.to_toml(), "simulated": 1}
    blueprint(plan, None).create(path, attributes | {"bench": f"[instruments.vna]\n{vna}"})
    poses, writer = plan.poses(), RunWriter(Run(path))
    sweeps = measure(poses, plan.sweep.frequencies)
    for index, (pose, sweep) in enumerate(zip(poses, sweeps, strict=True)):
        where = {"readback_m": pose[:3], "readback_rad": pose[3], "time_s": index}
        writer.write(index, {"sweeps": sweep, **where})
    writer.close()
    return Run(path)
