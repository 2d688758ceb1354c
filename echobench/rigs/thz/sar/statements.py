"""What a run's plan, bench and corrections say of its image, each with a sentence for the user."""

import math
from typing import Any

from echobench.acquire.parameters import parameters_of
from echobench.acquire.scene import stated_scene
from echobench.files import printable
from echobench.parsing import load_json
from echobench.rigs.thz.sar.antennas import Offset, hears_echoes
from echobench.rigs.thz.sar.calibration import ends_at_the_cables
from echobench.rigs.thz.sar.run import SarRun
from echobench.units import DURATION, LENGTH

POOR_CANCELLATION_DB = 6
FAINT_EMPTY_SCENE_DB = -20
"""Under this, the scan so outweighs the empty scene that no cancelling can be seen."""
OWN_ECHO = (
    "Background: the mean sweep is taken off, since in this analyser's band the antenna's own echo "
    "spills over the scene. A flat wall goes with it: give --empty to keep one."
)


def statements(sar: SarRun) -> dict[str, tuple[Any, str]]:
    """The image settings that the plan, the bench or a calibration state, and who says so."""
    stated: dict[str, tuple[Any, str]] = {}
    scene = stated_scene(sar.run)
    by = "the plan states" if "plan" in sar.run.attributes else "stated with the run"
    for name, text in scene.in_words().items():
        stated[name] = getattr(scene, name), f"{name.capitalize()}: {text}, as {by}."

    made = all_corrections(sar)
    if "calibration" in made:
        if not why_delay_is_unknown(sar):
            stated["delay"] = 0.0, "Delay: none is left by the calibration."
    elif made.get("delay_s"):
        stated["delay"] = 0.0, "Delay: the bench's was taken off this copy."
    elif sar.delay_s:
        sentence = f"Delay: {DURATION.format(sar.delay_s, 6)}, as the bench states."
        stated["delay"] = sar.delay_s, sentence
    echoes = hears_echoes(sar.parameter.parameter, sar.receiver_offset_m)
    if "raw" in made and echoes and "empty" not in made:
        stated["background"] = "mean", OWN_ECHO
    if reach := made.get("antenna_reach"):
        sentence = f"Echoes from within {reach} are the antenna's own, as the bench states."
        stated["antenna_reach"] = LENGTH.parse(reach), sentence
    return stated


def all_corrections(sar: SarRun) -> dict[str, Any]:
    """Those made on reading, and those that a corrected copy records for this parameter."""
    text = sar.run.attributes.get("corrections", "{}")
    recorded = dict(load_json(text, f"the corrections in {sar.run.path}"))
    further = recorded.pop("further", {})
    return dict(further.get(sar.parameter.parameter, recorded)) | sar.describe()


def is_raw(sar: SarRun) -> bool:
    """Whether an analyser that corrects nothing measured it, and no calibration applies."""
    made = all_corrections(sar)
    return "raw" in made and "calibration" not in made


def why_delay_is_unknown(sar: SarRun) -> str:
    """With the remedy. Cables and antennas would put the scene at a wrong range, unnoticed."""
    made = all_corrections(sar)
    if is_raw(sar) and not (sar.delay_s or made.get("delay_s")):
        return (
            f"{sar.run.path} holds raw sweeps, with the cables' delay in them: give "
            "--calibration with a file from `echobench calibrate-vna`, or else --delay"
        )
    steps = made.get("calibration", {}).get("steps", [])
    if ends_at_the_cables(steps, sar.parameter.parameter):
        return (
            f"the calibration of {sar.parameter.parameter} ends at the cables, and leaves the "
            "antennas' delay in: calibrate with --plate to measure that, or give --delay"
        )
    return ""


def evidence_of(sar: SarRun) -> list[str]:
    """Which parameter is read, if that is open, and how well an aligned empty scene cancels."""
    return _parameter_evidence(sar) + empty_evidence(sar)


def _parameter_evidence(sar: SarRun) -> list[str]:
    others = [str(each) for each in parameters_of(sar.run).values() if each != sar.parameter]
    sender, receiver = sar.geometry.transmitter_offset, sar.geometry.receiver_offset
    if not (others or sender or sar.parameter.receiver_offset):
        return []
    sentence = f"Parameter: {sar.parameter}"
    if sender:
        sentence += f", sent from {_spelt(sender)} beside the first antenna"
    if receiver:
        sentence += f", received at {_spelt(receiver)} from its transmitter"
    return [f"{sentence}." + f" The run also holds {', '.join(others)}." * bool(others)]


def _spelt(offset: Offset) -> str:
    return "({:zg}, {:zg}, {:zg}) mm".format(*(1e3 * each for each in offset))


def empty_evidence(sar: SarRun) -> list[str]:
    if not (sar.empty and sar.alignment):
        return []
    fit = sar.alignment.describe()
    sentence = f"Empty scene: {printable(sar.empty.run.path.name)} "
    if fit["cancelled_db"] < FAINT_EMPTY_SCENE_DB:
        weaker = f"is {-fit['cancelled_db']:.0f} dB weaker than the scan"
        return [f"{sentence}{weaker}, so it takes next to nothing off."]
    sentence += f"cancels its echoes by {fit['cancelled_db']:z.1f} dB"
    if fit["phase_rad"] or fit["delay_s"]:
        sentence += (
            f", once moved by {math.degrees(fit['phase_rad']):z.0f} deg and "
            f"{fit['delay_s'] * 1e12:z.2f} ps ({fit['cancelled_unaligned_db']:z.1f} dB unmoved)"
        )
    if fit["cancelled_db"] < POOR_CANCELLATION_DB:
        sentence += ". That is little: the set-up may have changed between the two scans"
    return [f"{sentence}."]
