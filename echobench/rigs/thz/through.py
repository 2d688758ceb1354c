"""Follows a transmission scan, which has no focus, so that the window shows its maps."""

from echobench.acquire.runfile.reader import Indices
from echobench.analysis.recognizer import Follower
from echobench.analysis.result import Result
from echobench.errors import InputError
from echobench.rigs.thz.sar.focusing import Focusing
from echobench.rigs.thz.sar.transmission import maps_of
from echobench.rigs.thz.sar.unfocused_settings import Place

MAPS = "level_db", "phase_deg", "delay_s"


class TransmissionFollower(Follower):
    """Its result has no objects. Its arrays are MAPS, and the `axes` that its summary names."""

    def __init__(self, focusing: Focusing) -> None:
        self._run, choices = focusing.sar.run, focusing.choices
        self._through, self._clear = choices.get("through"), choices.get("clear")
        if self._through and self._clear:
            raise InputError("give one reference: through, or clear")
        if self._clear:
            Place.parse(self._clear, "clear", typed=False)
        self._given = {name: choices.get(name) for name in ("parameter", "conjugate", "inverse")}
        self.refusal = (
            f"{focusing.sar.parameter} passes through the sample, so it has no focus and names no "
            "objects: `echobench plot transmission` maps it"
        )

    def add(self, points: Indices) -> None:
        """The maps are made anew from the run."""

    def result(self) -> Result:
        maps = maps_of(self._run, self._through, self._clear, self._given)
        shown, axes = [name for name in MAPS if name in maps], list(map(str, maps.value.dims))
        summary = {
            "axes": axes,
            "titles": {name: maps[name].long_name for name in shown},
            "against": maps.against,
            "notes": [f"{self.refusal.partition(':')[0]}."],
        }
        return Result([], {name: maps[name].values for name in (*shown, *axes)}, summary)
