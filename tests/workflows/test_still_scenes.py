"""A ToF or sonar run does not join two scenes, and noise is no change of scene."""

import shutil

import numpy as np
import pytest

import echobench
from echobench.acquire.drift import SceneChanged
from echobench.rigs.tof.step import TofStep
from echobench.simulators.tof.settings import Panel, Scene
from echobench.simulators.tof.world import record
from tests.sonar import benches as sonar
from tests.support import stop_after
from tests.tof import support as tof

REGION = slice(56, 76), slice(75, 100)


def panel_at(distance):
    return tof.bench(panels=[{"material": "plywood", "distance": distance}])


def disc_at(distance, temperature="20 degC"):
    disc = {"shape": "disc", "radius": "30 mm", "position": [distance, "0 m", "0 m"]}
    return sonar.bench(sonar={"targets": [disc], "air": {"temperature": temperature}})


@pytest.mark.parametrize(
    ("plan", "before", "same", "moved", "cause"),
    [
        (tof.plan(), panel_at("1 m"), panel_at("1.002 m"), panel_at("1.03 m"), r"\d\d mm farther"),
        (
            sonar.plan(grid={"pings": 6}),
            disc_at("1 m"),
            disc_at("1 m", "24 degC"),
            disc_at("1.03 m"),
            r"an echo at 1\.0\d m",
        ),
    ],
    ids=["tof", "sonar"],
)
def test_resume_refuses_a_move_of_30_mm(plan, before, same, moved, cause, tmp_path):
    run = echobench.run(plan, before, tmp_path / "run.h5", control=stop_after(2))
    assert echobench.info(echobench.resume(shutil.copy(run.path, tmp_path / "b"), same))["complete"]
    with echobench.connect(moved) as station:
        with pytest.raises(SceneChanged, match=cause):
            echobench.resume(run.path, station)
        assert len(run.done()) == 2
        assert echobench.info(echobench.resume(run.path, station, accept_scene=True))["complete"]


class KnockedByHoming(TofStep):
    """Sees the panel 30 mm farther once the axes have been homed."""

    offset_mm = 0

    def collect(self):
        row = super().collect()
        return row | {"distance_mm": row["distance_mm"] + self.offset_mm}


def test_the_scene_is_checked_after_homing(tmp_path, monkeypatch):
    plan = tof.plan(frames=31, store="region", hold={"x": "1 m", "rotation": "0 deg"})

    def may_home(cause):
        monkeypatch.setattr(KnockedByHoming, "offset_mm", 30)
        return True

    with echobench.connect("sim:tof-stage") as station:

        def push_the_stage(index, row):
            if index == 3:
                station.devices["stage"].move({"1": 10.0})
                station.clock.sleep(5)

        control = echobench.Control(may_home=may_home, on_point=push_the_stage)
        with pytest.raises(SceneChanged, match="farther"):
            echobench.run(plan, station, tmp_path / "run.h5", control=control, step=KnockedByHoming)


@pytest.mark.parametrize("material", ["plywood", "dark-fabric", "aluminium", "glass", "reflective"])
def test_noise_and_another_shutter_are_no_change(material):
    from echobench.process.tof.change import Frames, describe_change

    def frames(distance, count, shutter_s, seed):
        scene = Scene(panels=(Panel(material=material, distance=distance),))
        taken = record(scene, shutter_s, count, seed, REGION)
        valid = ~(taken.saturated | taken.weak)
        return Frames(taken.distance_mm, taken.amplitude, valid, np.full(count, shutter_s))

    whole = slice(None), slice(None)
    for distance, count in (0.7, 1), (1.5, 1), (2.2, 5):
        before = frames(distance, count, 3e-3, 0)
        for seed, shutter_s in enumerate([3e-3] * 6 + [1.5e-3, 6e-3], 1):
            assert describe_change(before, frames(distance, count, shutter_s, seed), whole) == ""
