"""From a run file to an image, and to an image file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from numpy.typing import NDArray

from echobench.acquire.drift import Drift
from echobench.acquire.runfile.reader import Indices, Rows, Run
from echobench.errors import InputError
from echobench.files import replacing
from echobench.model import parse_toml
from echobench.process.coherence import remove_offset
from echobench.process.sar import ImageSettings, Volume, form_image
from echobench.rigs.thz.pictures import caption, save_projection
from echobench.units import DURATION

IMAGE_FORMAT_VERSION = 1
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class SarRun:
    """A run as imaging sees it: antenna positions in the scene's frame, and drift removed."""

    run: Run
    frequencies_hz: Floats
    positions_m: Floats
    receivers_m: Floats | None
    delay_s: float

    @classmethod
    def of(cls, run: Run) -> Self:
        if run.rig != "thz":
            raise InputError(f"{run.path} is a {run.rig} run, not a SAR scan")
        # Only two facts are needed, so that a run images where its drivers are not installed.
        bench = parse_toml(str(run.attributes.get("bench", "")), f"the bench in {run.path}")
        delays = [
            each["delay"] for each in bench.get("instruments", {}).values() if "delay" in each
        ]
        sign = -1 if bench.get("stages_carry") == "scene" else 1
        return cls(
            run,
            run.constant("frequencies_hz"),
            sign * run.constant("positions_m"),
            run.constant("receivers_m") if "receivers_m" in run.extents else None,
            DURATION.parse(delays[0]) if delays else 0.0,
        )

    def sweeps(self, points: Indices) -> Rows:
        drift = Drift.of(self.run)
        if len(drift.offsets) < 2:
            return Rows(self.run, "sweeps", points)
        phases, delays = drift.at(self.run.read("time_s"))

        def correct(sweeps: NDArray[Any], rows: Indices) -> NDArray[Any]:
            return remove_offset(sweeps, self.frequencies_hz, phases[rows], delays[rows])

        return Rows(self.run, "sweeps", points, correct)

    def completed(self, settings: ImageSettings) -> ImageSettings:
        """With the bench's delay, unless one is given."""
        given = "delay" in settings.model_fields_set
        return settings if given else settings.model_copy(update={"delay": self.delay_s})

    def image(self, points: Indices, settings: ImageSettings) -> Volume:
        if not len(points):
            raise InputError(f"{self.run.path} has no finished point yet")
        receivers = None if self.receivers_m is None else self.receivers_m[points]
        return form_image(
            self.sweeps(points), self.frequencies_hz, self.positions_m[points],
            self.completed(settings), receivers,
        )  # fmt: skip


def image(run: Run | str | Path, out: str | Path | None = None, **settings: Any) -> Volume:
    """Focus the run's finished, undamaged points. `settings` are the fields of ImageSettings.

    With `out`, the volume is saved there, and a PNG of its projection beside it.
    """
    run = run if isinstance(run, Run) else Run(run)
    chosen = ImageSettings.build(**settings)
    if out is not None:
        _check_replaceable(Path(out))
    points = run.intact()
    volume = SarRun.of(run).image(points, chosen)
    if out is not None:
        _save(volume, Path(out), run, len(points))
        save_projection(volume, Path(out).with_suffix(".png"), caption(run, len(points)))
    return volume


def _check_replaceable(path: Path) -> None:
    if path.suffix.lower() == ".png":
        raise InputError(f"name the image file, such as {path.stem}.h5; the PNG goes beside it")
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}")
    if path.exists():
        if path.is_file() and h5py.is_hdf5(path):
            with h5py.File(path, "r", locking=False) as file:
                if "image_format_version" in file.attrs:
                    return
        raise InputError(f"{path} exists already and is not an image: choose another name")


def _save(volume: Volume, path: Path, run: Run, points_used: int) -> None:
    with replacing(path) as draft, h5py.File(draft, "w") as file:
        dataset = file.create_dataset("image", data=volume.image)
        for dimension, name in zip(dataset.dims, ("x_m", "y_m", "z_m"), strict=True):
            axis = file.create_dataset(name, data=getattr(volume, name))
            axis.attrs["units"] = "m"
            axis.make_scale(name)
            dimension.attach_scale(axis)
        file.attrs.update(
            image_format_version=IMAGE_FORMAT_VERSION,
            run=run.path.name,
            simulated=int(run.simulated),
            points_used=points_used,
            settings=volume.settings.to_toml(),
            method=volume.method,
        )
