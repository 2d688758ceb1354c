"""An image with the record of how it was made, and its file."""

import io
import json
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import h5py

from echobench import lettering
from echobench.acquire.identity import run_id, source_of
from echobench.acquire.runfile.reader import Run
from echobench.analysis.projection import caption, projection_figure
from echobench.errors import InputError
from echobench.files import printable, replacing, require_replaceable
from echobench.io.arrays import reading, require_backed
from echobench.model import parse_toml
from echobench.outputs import Output, checked_picture
from echobench.parsing import load_json
from echobench.process.sar.scan import require_voxels_fit
from echobench.process.sar.settings import ImageSettings
from echobench.process.sar.volume import Volume

FORMAT_VERSION = 1
AXES = ("x_m", "y_m", "z_m")


@dataclass(frozen=True, eq=False)
class Image(Volume):
    """A focused volume, and the record of how it was made. `Image.load` reads its file."""

    attributes: dict[str, Any]
    """As in the file. `corrections` is JSON: all that was done besides the `settings`."""

    @classmethod
    def of(cls, volume: Volume, run: Run, points_used: int, damaged: int, **records: Any) -> Self:
        """`records` become attributes in JSON."""
        attributes = {
            "run": printable(run.path.name),
            "caption": caption(run, points_used, damaged),
            "simulated": int(run.simulated),
            "points_used": points_used,
            "points_damaged": damaged,
            **{name: json.dumps(record) for name, record in records.items()},
            "created": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "echobench_version": version("echobench"),
        }
        parts = {each.name: getattr(volume, each.name) for each in fields(Volume)}
        return cls(**parts, attributes=attributes)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        if not is_image(path := Path(path)):
            raise InputError(f"{path} is not an image file: make one with `echobench image`")
        with reading(path), h5py.File(path, "r", locking=False) as file:
            check_image(file)
            attributes = dict(file.attrs)
            settings = ImageSettings.parse(parse_toml(attributes.pop("settings"), "settings"), "")
            image, x, y, z = (file[name][()] for name in ("image", *AXES))
            evidence = tuple(load_json(attributes.pop("evidence", "[]"), "its evidence"))
            method = attributes.pop("method")
            return cls(image, x, y, z, settings, method, attributes, evidence=evidence)

    @property
    def caption(self) -> str:
        return str(self.attributes.get("caption", self.attributes.get("run", "")))

    @property
    def origin(self) -> str:
        """Whether its run was simulated, measured or imported."""
        if self.attributes.get("simulated"):
            return "simulated"
        return "imported" if ": imported, " in self.caption else "measured"

    @property
    def flip(self) -> str:
        """The axes that run the other way in its pictures."""
        return str(load_json(self.attributes.get("flip", '""'), "the image's flip"))

    def save(self, path: Path) -> None:
        check_replaceable(path)
        with replacing(path) as draft, h5py.File(draft, "w") as file:
            dataset = file.create_dataset("image", data=self.image)
            dataset.attrs["units"] = "1"
            for dimension, name in zip(dataset.dims, AXES, strict=True):
                axis = file.create_dataset(name, data=getattr(self, name))
                axis.attrs["units"] = "m"
                axis.make_scale(name)
                dimension.attach_scale(axis)
            file.attrs.update(
                self.attributes,
                image_format_version=FORMAT_VERSION,
                settings=self.settings.to_toml(),
                method=self.method,
                evidence=json.dumps(self.evidence),
            )

    def _repr_png_(self) -> bytes:
        """What a notebook shows."""
        png = io.BytesIO()
        figure = projection_figure(self, self.caption, flip=self.flip)
        lettering.save(figure, png, dpi=90, bbox_inches="tight")
        return png.getvalue()


def is_image(path: Path) -> bool:
    if not (path.is_file() and h5py.is_hdf5(path)):
        return False
    with reading(path), h5py.File(path, "r", locking=False) as file:
        return "image_format_version" in file.attrs


def check_image(file: h5py.File) -> None:
    if file.attrs["image_format_version"] > FORMAT_VERSION:
        raise InputError("it has a newer format: upgrade echobench to open it")
    for name in "image", *AXES:
        require_backed(file[name])
    require_voxels_fit(*file["image"].shape)
    if file["image"].shape != sum((file[name].shape for name in AXES), ()):
        raise InputError("its axes do not fit its image")


def record_of(run: Run) -> dict[str, str]:
    created = str(run.attributes.get("created", ""))
    return {"file": printable(run.path.name), "created": created, "id": run_id(run)}


def check_replaceable(path: Path) -> None:
    if path.suffix.lower() == ".png":
        raise InputError(f"name the image file, such as {path.stem}.h5; the PNG goes beside it")
    require_replaceable(path, "an image", is_image)


def picture_beside(path: Path, run: Run) -> Output:
    """Of the image that is to be saved at `path`. Call it first, so that a refusal is quick."""
    check_replaceable(path)
    png = path.with_suffix(".png")
    source = replace(source_of(png, run.path), name=path.name)
    if path.exists():
        # The picture is that image's, and goes with it, whichever run they show.
        source = replace(source, neighbours=tuple)
    return checked_picture(png, "image", source)
