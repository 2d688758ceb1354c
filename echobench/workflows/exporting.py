"""Runs, images and campaigns in other programs' formats."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import xarray as xr

from echobench.acquire.damage import require_points, sound_points
from echobench.acquire.identity import source_of
from echobench.acquire.parameters import array_names
from echobench.acquire.runfile.layout import POINTS, require_room
from echobench.acquire.runfile.reader import Run
from echobench.analysis.figure_settings import FigureSettings
from echobench.analysis.figures import draw_panels
from echobench.analysis.image import Image, is_image
from echobench.analysis.panels import Panel, image_panels, unfocused_panels
from echobench.analysis.pipeline import picture_of
from echobench.errors import InputError
from echobench.files import new_folder, replacing, require_new, write_csv
from echobench.instruments.vna import Parameter
from echobench.io import writers
from echobench.io.scans.exported import ORIGIN_ARRAY
from echobench.io.scans.origin import ORIGIN, Origin
from echobench.io.touchstone import is_touchstone, write_touchstone
from echobench.io.traces import ports_of
from echobench.model import merged
from echobench.outputs import Output
from echobench.process.sar.volume import Volume
from echobench.rigs.rig import find_rig
from echobench.workflows.campaign_folder import runs_in
from echobench.workflows.datasets import open_dataset

Source = Run | str | Path
Drawable = Volume | xr.Dataset
UNFOCUSED_DEFAULTS = {"width": 0.16, "dynamic_range": 60.0}
FIGURES = ("png", "svg", "pdf")
TABLES = ("values", "points", "events")
# With each, about how many times the arrays' size it takes.
_WRITERS: dict[str, tuple[Callable[[xr.Dataset, Path], None], int]] = {
    "npz": (writers.write_npz, 1),
    "mat": (writers.write_mat, 1),
    "nc": (writers.write_netcdf, 1),
    "csv": (writers.write_long_csv, 12),
    "vtk": (writers.write_vtk, 2),
}
FORMATS = (*_WRITERS, "touchstone", *FIGURES)


def export(
    source: Source | xr.Dataset,
    out: str | Path,
    format: str | None = None,
    *,
    table: str = "values",
    **figure: Any,
) -> Path:
    """Write a run's finished, undamaged points, or an image, in the format that `out` ends in.

    It also takes what `sweep`, `b_scan` and their like return.
    Touchstone files go in the folder `out`, as do the files of a campaign's runs. Only a figure
    replaces a file: its own, of the same source. `figure` are the fields of FigureSettings.
    """
    out = Path(out)
    kind = (format or out.suffix or "touchstone").lower().lstrip(".").replace("netcdf", "nc")
    if is_touchstone(out):
        raise InputError(f"each point gets a Touchstone file: name a folder, such as {out.stem}")
    if kind not in FORMATS:
        raise InputError(f"there is no format {kind!r}: use {', '.join(FORMATS)}")
    if table not in TABLES or (table != "values" and kind != "csv"):
        raise InputError(f"--table is for CSV files, and is one of {', '.join(TABLES)}")
    if figure and kind not in FIGURES:
        raise InputError(f"{min(figure)} is for figures: {', '.join(FIGURES)}")
    if isinstance(source, xr.Dataset):
        return _export_unfocused(source, out, kind, figure)
    path = source.path if isinstance(source, Run) else Path(source)
    if path.is_dir():
        if not format:
            raise InputError("a campaign is exported to a folder: name the format with --format")
        with new_folder(out) as draft:
            for run in runs_in(path):
                if len(run.done()):
                    name = run.path.stem + f".{kind}" * (kind != "touchstone")
                    export(run, draft / name, kind, table=table, **figure)
            for index in path.glob("index.csv"):
                shutil.copyfile(index, draft / index.name)
    elif kind in FIGURES:
        if out.suffix.lower() != f".{kind}":
            raise InputError(f"the name of a {kind} figure must end in .{kind}, unlike {out}")
        save_figure([path], out, **figure)
    elif kind == "touchstone":
        _touchstone(path, out)
    else:
        require_new(out)
        _write(path, out, kind, table)
    return out


def save_figure(
    images: Sequence[Drawable | Source] | Drawable | Source,
    out: str | Path,
    settings: FigureSettings | None = None,
    **changes: Any,
) -> Path:
    """Panels of images, or of what `sweep`, `b_scan` and their like return, as PNG, SVG or PDF.

    A SAR run is imaged with its kept settings. One that has nothing to focus is shown as it is.
    """
    images = [images] if isinstance(images, str) or not isinstance(images, Sequence) else images
    out, chosen = Path(out), FigureSettings.build(**merged(settings, changes))
    if (kind := out.suffix.lower()[1:]) not in FIGURES or not images:
        raise InputError(f"a figure takes one image or more, and ends in {', '.join(FIGURES)}")
    opened = list(map(_open, images))
    output = Output(out, "export", source_of(out, *map(_name_of, images)), "a figure")
    output.check()
    with output.drawing() as draft:
        if isinstance(first := opened[0], Run) and not find_rig(first.rig).imager:
            if kind != "png" or chosen.model_fields_set or len(opened) > 1:
                raise InputError(f"a {first.rig} run has one picture, a PNG, with no settings")
            draft.write_bytes(picture_of(first))
        else:
            _draw([part for each in opened for part in _drawable(each)], draft, kind, chosen)
    return out


def _export_unfocused(data: xr.Dataset, out: Path, kind: str, figure: dict[str, Any]) -> Path:
    if kind in FIGURES:
        return save_figure([data], out, **figure)
    if kind not in _WRITERS or kind == "vtk":
        raise InputError(f"end {out} in .npz, .mat, .nc, .csv, .png, .svg or .pdf")
    require_new(out)
    _write_dataset(data, out, kind)
    return out


def _draw(sources: Sequence[Drawable], path: Path, kind: str, settings: FigureSettings) -> None:
    unfocused = [each for each in sources if isinstance(each, xr.Dataset)]
    if (settings.show and not unfocused) or (settings.slices and len(unfocused) == len(sources)):
        raise InputError("slices are of images, and show is for the data before focusing")
    if unfocused:
        unset = {k: v for k, v in UNFOCUSED_DEFAULTS.items() if k not in settings.model_fields_set}
        settings = settings.model_copy(update=unset)
    panels = [panel for each in sources for panel in _panels(each, settings)]
    captions = dict.fromkeys(each.attrs["caption"] for each in unfocused)
    # Titles are for a paper, which has no use for the names of files.
    captioned = len(unfocused) == len(sources) and not settings.titles
    draw_panels(panels, path, kind, settings, "\n".join(captions) * captioned)


def _panels(source: Drawable, settings: FigureSettings) -> list[Panel]:
    def flipped_by_default(flip: str) -> FigureSettings:
        return settings.model_copy(update={"flip": flip}) if settings.flip is None else settings

    if isinstance(source, xr.Dataset):
        return unfocused_panels(source, flipped_by_default(source.attrs.get("flip", "")))
    if isinstance(source, Image):
        return image_panels(source, flipped_by_default(source.flip), source.origin)
    return image_panels(source, settings)


def _drawable(source: Drawable | Run) -> list[Drawable]:
    if not isinstance(source, Run):
        return [source]
    if not (rig := find_rig(source.rig)).imager:
        raise InputError(f"{source.path} is a {source.rig} run, not a SAR scan")
    unfocused = resolve_name(rig.unfocused)(source) if rig.unfocused else []
    return unfocused or [resolve_name(rig.imager)(source)]


def _name_of(image: Drawable | Source) -> str | Path:
    if isinstance(image, xr.Dataset):
        return str(image.attrs.get("run", "data"))
    if isinstance(image, Volume):
        return f"an image of {image.attributes['run']}" if isinstance(image, Image) else "an image"
    return image.path if isinstance(image, Run) else image


def _open(source: Drawable | Source) -> Drawable | Run:
    if isinstance(source, Volume | xr.Dataset | Run):
        return source
    return Image.load(source) if is_image(Path(source)) else Run(source)


def _finished(path: Path) -> xr.Dataset:
    if is_image(path):
        return open_dataset(path)
    run = Run(path)
    done, points = run.done(), sound_points(run)
    require_points(run, len(points))
    dataset = open_dataset(run).drop_vars("done").isel({POINTS: points})
    if damaged := len(np.setdiff1d(done, points)):
        dataset.attrs["points_damaged"] = damaged
    # An imported run has no stages to read back, and the copy is no run file.
    del dataset.attrs["format_version"]
    return dataset if "plan" in dataset.attrs else dataset.drop_vars("readback_m")


def _write(path: Path, out: Path, kind: str, table: str) -> None:
    if table == "events":
        write_csv(out, Run(path).events())
        return
    if kind == "vtk" and not is_image(path):
        raise InputError(f"a volume is exported from an image: first run `echobench image {path}`")
    dataset = _finished(path if table == "values" else Run(path).path)
    dataset.attrs.pop("image_format_version", None)
    if table == "points":
        write_csv(out, _point_rows(dataset))
        return
    if "sweeps" in dataset and kind != "csv":
        origin = Origin.of(Run(path))
        # Arrays of a plain S11 say all there is to say.
        if origin.parameters != (Parameter(parameter="S11"),):
            dataset[ORIGIN_ARRAY] = "toml_byte", np.frombuffer(origin.to_toml().encode(), np.uint8)
    _write_dataset(dataset, out, kind)


def _write_dataset(dataset: xr.Dataset, out: Path, kind: str) -> None:
    write, growth = _WRITERS[kind]
    require_room(out, growth * dataset.nbytes)
    with replacing(out) as draft:
        write(dataset, draft)


def _point_rows(dataset: xr.Dataset) -> list[dict[str, Any]]:
    columns = writers.spread_xyz({str(k): v for k, v in dataset.variables.items() if k != "xyz"})
    lists = {name: each.values.tolist() for name, each in columns.items() if each.dims == (POINTS,)}
    names = sorted(lists, key=lambda name: (name != POINTS, len(name) != 3))
    named = {key: dataset.attrs[key] for key in ("label", "specimen") if key in dataset.attrs}
    return [{name: lists[name][i] for name in names} | named for i in range(dataset.sizes[POINTS])]


def _touchstone(path: Path, out: Path) -> None:
    dataset = _finished(path)
    if "sweeps" not in dataset:
        raise InputError("only a SAR run has sweeps for Touchstone files: use npz, mat, nc or csv")
    # The format wants rising frequencies.
    dataset = dataset.sortby("frequency")
    frequencies, origin = dataset["frequencies_hz"].values, Origin.of(Run(path))
    sweeps = [dataset[name].variable for name in array_names(origin.names)]
    # Any one parameter makes a one-port file.
    cells = [ports_of(name) or (1, 1) for name in origin.names] if len(sweeps) > 1 else [(1, 1)]
    ports = max(map(max, cells))
    if (np.diff(frequencies) == 0).any():
        raise InputError("the run repeats a frequency, which Touchstone cannot: use npz or mat")
    require_room(out.absolute(), 6 * ports**2 * sweeps[0].nbytes)
    places = {"": "positions_m", "receiver_": "receivers_m"}
    columns = {
        f"{prefix}{axis}_mm": (1e3 * values).round(9).tolist()
        for prefix, name in places.items()
        if name in dataset.coords
        for axis, values in zip("xyz", dataset[name].values.T, strict=True)
        if prefix or axis != "x" or values.any()
    }
    if "rotation_rad" in dataset.coords:
        columns["rotation_deg"] = np.degrees(dataset["rotation_rad"].values).round(9).tolist()
    made, stated = "simulated" if origin.simulated else "measured", origin.describe(ports)
    s = np.zeros((len(frequencies), ports, ports), np.complex64)
    with new_folder(out) as folder:
        rows = []
        for i, point in enumerate(dataset[POINTS].values):
            place = {name: values[i] for name, values in columns.items()}
            file = f"point_{point:06}.s{ports}p"
            rows.append({"file": file, **place})
            comment = ", ".join([made, *(f"{key} = {value}" for key, value in place.items())])
            for (to, from_), each in zip(cells, sweeps, strict=True):
                s[:, to - 1, from_ - 1] = each[i].values
            write_touchstone(folder / file, frequencies, s, [comment, *stated])
        (folder / ORIGIN).write_text(origin.to_toml(), encoding="utf-8")
        write_csv(folder / "positions.csv", rows)
