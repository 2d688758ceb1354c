"""Commands for SAR runs: import, calibrate, correct and focus."""

import json
import math
from pathlib import Path
from typing import Annotated, Any

import typer

import echobench
from echobench.cli.app import Json, command, show
from echobench.cli.figure_options import Flip
from echobench.cli.options import Bench, Cluster, NewRun, Text, given, option, progress
from echobench.errors import InputError
from echobench.notes import collecting_notes

RIG = "THz and microwave imaging"


def _extent(meaning: str) -> Any:
    return typer.Option(metavar="FROM TO", help=f'{meaning}, such as "-50 mm" "50 mm".')


def _switch(name: str, meaning: str) -> Any:
    return typer.Option(f"--{name}/--no-{name}", help=meaning)


WINDOWS = "none (default), hann, hamming or blackman."
AUTOFOCUS = "Take the sign and the delay from the sharpest plane, whatever the bench states."
SOURCES = "A folder of Touchstone, CITI or CSV files, or one such, or a MATLAB, NumPy or HDF5 file."
Extent = tuple[str, str] | None
SarFile = Annotated[Path, typer.Argument(metavar="RUN.h5", help="A SAR run.")]
Permittivity = Annotated[
    float | None, option("NUMBER", "Behind the surface, or else of the whole medium. [default: 1]")
]
SurfaceX = Annotated[Text, option("X", "Where air ends and a material begins, or auto to find it.")]
Parameter = Annotated[
    Text, option("S21", "Which S-parameter, or your name for it, if there are several.")
]
CalibrationFile = Annotated[Path | None, option("FILE", "A file from `calibrate-sar`, to apply.")]
EmptyRun = Annotated[Path | None, option("RUN.h5", "A scan of the empty scene, to subtract.")]
Inverse = Annotated[bool | None, _switch("inverse", "The stages moved the scene, not the antenna.")]
ReceiverOffset = Annotated[
    tuple[str, str, str] | None, option("X Y Z", "Of a separate receiver, from the transmitter.")
]


@command(RIG, 'image run.h5 --out image.h5 --range "0.98 m" "1.03 m"')
def image(
    context: typer.Context,
    path: Annotated[
        list[Path], typer.Argument(metavar="RUN.h5...", help="A SAR run, or several of one scene.")
    ],
    out: Annotated[Path, option("IMAGE.h5", "A PNG goes beside it.")],
    range: Annotated[
        Extent, option("NEAR FAR", "The range gate. [default: the plan's, or else the echoes']")
    ] = None,
    y: Annotated[Extent, _extent("The extent along y")] = None,
    z: Annotated[Extent, _extent("The extent along z")] = None,
    pitch: Annotated[Text, option("LENGTH", "Between voxels along y and z.")] = None,
    range_pitch: Annotated[Text, option("LENGTH", "Between voxels along x.")] = None,
    window: Annotated[Text, option("NAME", f"Over frequency: {WINDOWS}")] = None,
    aperture_window: Annotated[Text, option("NAME", f"Over the aperture: {WINDOWS}")] = None,
    delay: Annotated[
        Text,
        option("TIME", "The round-trip delay to remove. [default: the bench's, or else found]"),
    ] = None,
    antenna_reach: Annotated[
        Text, option("LENGTH", "Nearer echoes are the antenna's own. [default: the bench's]")
    ] = None,
    background: Annotated[
        Text, option("NAME", "none, or mean to take off the mean sweep. [default: found]")
    ] = None,
    conjugate: Annotated[
        bool | None,
        _switch("conjugate", "Whether the data's phase grows with delay. [default: found]"),
    ] = None,
    permittivity: Permittivity = None,
    surface: SurfaceX = None,
    surface_tilt: Annotated[
        tuple[str, str] | None,
        option("Y Z", "The surface's angles about y and z. [default: found]"),
    ] = None,
    remove_surface: Annotated[
        bool | None,
        _switch(
            "remove-surface", "Take out the surface's echo, and those of layers parallel to it."
        ),
    ] = None,
    axis: Annotated[
        Extent, option("X Y", "Of a turntable. [default: the plan's, or else found]")
    ] = None,
    pin: Annotated[
        Path | None, option("RUN.h5", "A scan of a pin on the turntable, which shows its axis.")
    ] = None,
    reverse_rotation: Annotated[
        bool | None,
        _switch("reverse-rotation", "Whether a growing angle turns the objects from +x to -y."),
    ] = None,
    widest_angle: Annotated[
        Text, option("ANGLE", "Views farther from boresight may be left out.")
    ] = None,
    method: Annotated[Text, option("NAME", "auto (default), backprojection or wavenumber.")] = None,
    autofocus: Annotated[bool | None, _switch("autofocus", AUTOFOCUS)] = None,
    parameter: Parameter = None,
    calibration: CalibrationFile = None,
    empty: EmptyRun = None,
    inverse: Inverse = None,
    receiver_offset: ReceiverOffset = None,
    flip: Flip = None,
    as_json: Json = False,
) -> None:
    """Focus a SAR run, finished or not, into a 3-D image and a PNG of its projection.

    Options are kept beside the run, and later analyses use them: see `echobench settings`. Several
    runs are imaged as one aperture, and their options are kept only in the image.
    """
    with collecting_notes() as notes:
        volume = echobench.image(path, out, **given(context))
    peak, png = volume.peak(), out.with_suffix(".png")
    slabs = [slab.peak() for slab in volume.slabs()]
    table = {
        "image": out,
        "png": png,
        "shape": volume.image.shape,
        "method": volume.method,
        "peak": peak._asdict(),
        "slab_peaks": [each._asdict() for each in slabs],
        "settings": volume.settings.to_table(),
        "kept_settings": json.loads(volume.attributes["kept_settings"]),
        "evidence": volume.evidence,
        "corrections": json.loads(volume.attributes["corrections"]),
        "points_used": volume.attributes["points_used"],
        "points_damaged": volume.attributes["points_damaged"],
        "notes": notes,
    }
    size = f"{out}: {' x '.join(map(str, volume.image.shape))} voxels, by {volume.method}"
    peaks = [f"Peak at {_place(peak)}"]
    if (depth_m := volume.depth_at(*peak[:3])) is not None:
        table["peak_depth_m"] = depth_m
        peaks[0] += f", {depth_m * 1e3:z.1f} mm under the surface"
    for each in slabs:
        if 0 < each.amplitude < peak.amplitude:
            lower_db = 20 * math.log10(peak.amplitude / each.amplitude)
            peaks.append(f"Another slab peaks {lower_db:.0f} dB lower, at {_place(each)}")
    show(as_json, table, *notes, *volume.evidence, size, *peaks, f"Picture: {png}")


def _place(peak: tuple[float, ...]) -> str:
    return ", ".join(f"{axis} = {at * 1e3:z.1f} mm" for axis, at in zip("xyz", peak, strict=False))


@command(RIG, 'autofocus run.h5 --range "0.1 m" "0.5 m"')
def autofocus(
    context: typer.Context,
    path: SarFile,
    range: Annotated[
        Extent, option("NEAR FAR", "Where to look. [default: the plan's range]")
    ] = None,
    y: Annotated[Extent, _extent("The region along y")] = None,
    z: Annotated[Extent, _extent("The region along z")] = None,
    permittivity: Permittivity = None,
    parameter: Parameter = None,
    calibration: CalibrationFile = None,
    empty: EmptyRun = None,
    inverse: Inverse = None,
    receiver_offset: ReceiverOffset = None,
    as_json: Json = False,
) -> None:
    """Find a planar scan's sign convention, range and cable delay, and keep them for the run."""
    with collecting_notes() as notes:
        focus = echobench.autofocus(path, keep=True, **given(context))
    options = " --conjugate" * focus.conjugate + f" --delay {focus.delay_s * 1e9:.4f}ns"
    hint = f"Analyses of this run now use these. For other scans of this rig:{options}"
    show(as_json, vars(focus) | {"notes": notes}, *focus.summary(), hint, *notes)


@command(
    RIG, "import scan.mat --out run.h5 --axes z,y,frequency --frequencies 75GHz:110GHz --step 2mm"
)
def import_(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(metavar="SOURCE", help=SOURCES)],
    out: NewRun,
    range: Annotated[
        Extent, option("NEAR FAR", "The x of the objects, kept with the run for every analysis.")
    ] = None,
    surface: SurfaceX = None,
    permittivity: Permittivity = None,
    parameter: Annotated[
        list[str] | None, option("S21", "Which S-parameter. Repeat it to keep several in the run.")
    ] = None,
    data: Annotated[Text, option("NAME", "The array of sweeps, or its parts as RE,IM.")] = None,
    axes: Annotated[
        Text, option("LIST", "Its axes in order, from x, y, z, point, frequency, time and complex.")
    ] = None,
    frequencies: Annotated[
        Text, option("FIRST:LAST", "Or one frequency, an array's name, or a file.")
    ] = None,
    frequency_unit: Annotated[Text, option("GHz", "Of frequencies that are bare numbers.")] = None,
    positions: Annotated[
        Text, option("FILE", "A table or array of positions. [default: positions.csv]")
    ] = None,
    channels: Annotated[
        Text, option("FILE", "A table of transmitter and receiver numbers among the positions.")
    ] = None,
    names: Annotated[Text, option("scan_{z}_{y}", "How file names hold positions.")] = None,
    shape: Annotated[
        Text, option("z=11,y=21", "The grid of numbered files or points, slowest axis first.")
    ] = None,
    order: Annotated[Text, option("NAME", "raster, or snake if rows alternate.")] = None,
    y: Annotated[Text, option("FIRST:LAST", "The ends along y, or an array's name.")] = None,
    z: Annotated[Text, option("FIRST:LAST", "The ends along z, or an array's name.")] = None,
    step: Annotated[Text, option("LENGTH", "Between neighbours, or Y:Z for two steps.")] = None,
    unit: Annotated[Text, option("mm", "Of positions that are bare numbers.")] = None,
    plane: Annotated[
        Text, option("xy", "The file's axes that become y and z. With yz, all keep their names.")
    ] = None,
    times: Annotated[
        Text,
        option("FIRST:LAST", "Of a pulse's samples, or an array or file. With a rate, the first."),
    ] = None,
    sample_rate: Annotated[Text, option("RATE", "Of a pulse's samples, or an array.")] = None,
    time_unit: Annotated[Text, option("ps", "Of times that are bare numbers.")] = None,
    time_zero: Annotated[
        Text, option("TIME", "When an echo from the antenna itself would come. [default: 0 s]")
    ] = None,
    band: Annotated[
        Text, option("LOW:HIGH", "What to keep of a pulse. [default: where its power is]")
    ] = None,
    speed: Annotated[Text, option("1480m/s", "Of the waves. Sound needs it.")] = None,
    separator: Annotated[
        Text, option("NAME", "Between a table's cells: comma, semicolon, tab, space or bar.")
    ] = None,
    decimal: Annotated[Text, option("NAME", "A table's decimal mark: point or comma.")] = None,
    thousands: Annotated[Text, option("NAME", "Its mark of thousands: point or comma.")] = None,
    columns: Annotated[
        Text, option("LIST", "Names for a table's columns. A last ... stands for a matrix.")
    ] = None,
    header: Annotated[
        bool | None, _switch("header", "Whether a matrix's first row of numbers is labels.")
    ] = None,
    index: Annotated[
        bool | None, _switch("index", "Whether a matrix's first column is labels.")
    ] = None,
    irregular: Annotated[
        bool, typer.Option("--irregular", help="Allow gaps, repeats and files with no position.")
    ] = False,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Make a run file from a SAR scan that was measured elsewhere.

    Give only what the files leave open: an error names what was found and the option to add.
    """
    run = echobench.import_run(path, out, progress=progress("points"), **given(context))
    lines = [event["message"] for event in run.events()]
    show(as_json, echobench.info(run) | {"notes": lines}, f"{out}: {lines[0]}", *lines[1:])


@command(RIG, 'calibrate-sar --plate plate.h5 --distance "1 m" --out calibration.h5')
def calibrate(
    context: typer.Context,
    out: Annotated[Path, option("FILE", "The new calibration.")],
    measured: Annotated[
        list[Path] | None, option("FILE", "A measured standard, repeated; or a folder of them.")
    ] = None,
    ideal: Annotated[
        list[Path] | None, option("FILE", "Each one's ideal; or a folder with the same names.")
    ] = None,
    parameter: Annotated[
        Text, option("S21", "Which S-parameter. [default: all that hear the reflector]")
    ] = None,
    plate: Annotated[Path | None, option("RUN.h5", "A scan of a flat metal plate.")] = None,
    point: Annotated[Path | None, option("RUN.h5", "A scan of a small ball or corner.")] = None,
    distance: Annotated[Text, option("LENGTH", "The x of the reflector's face.")] = None,
    delay: Annotated[Text, option("TIME", "The rough cable delay. [default: the bench's]")] = None,
    conjugate: Annotated[
        bool, typer.Option("--conjugate", help="For data whose phase grows with delay.")
    ] = False,
    empty: EmptyRun = None,
    calibration: CalibrationFile = None,
    as_json: Json = False,
) -> None:
    """Make a calibration from one-port standards, from a reflector, or from both."""
    reflector, standards = plate or point, bool(measured or ideal)
    if not (reflector or standards) or (plate and point) or bool(measured) != bool(ideal):
        raise InputError("give --measured with --ideal, or one of --plate and --point")
    if standards and calibration:
        raise InputError("--calibration takes the place of --measured and --ideal: give one")
    if not reflector and (distance or delay or conjugate or empty):
        raise InputError("--distance, --delay, --conjugate and --empty need --plate or --point")
    if measured and ideal:
        found, wanted = (each[0] if len(each) == 1 else each for each in (measured, ideal))
        made = echobench.calibrate_one_port(found, wanted, None if reflector else out, parameter)
    if reflector:
        options = given(context)
        target = {key: options[key] for key in options.keys() & {"distance", "delay", "conjugate"}}
        target["kind"] = "plate" if plate else "point"
        chosen = made.parameter or None if standards else parameter
        earlier = made if standards else calibration
        made = echobench.calibrate_reflector(
            reflector, out, empty=empty, calibration=earlier, parameter=chosen, **target
        )
    show(as_json, made.describe() | {"file": out}, f"Wrote {out}", *made.summary())


@command(RIG, 'calibrate-vna plan.toml --bench bench.toml --plate "300 mm" --out calibration.h5')
def calibrate_vna(
    plan: Annotated[Path, typer.Argument(metavar="PLAN", help="It gives the sweep.")],
    bench: Bench,
    out: Annotated[Path, option("FILE", "The new calibration.")],
    plate: Annotated[
        Text, option("LENGTH", "Also find the antenna's delay, with a metal plate this far ahead.")
    ] = None,
    ideal: Annotated[
        Path | None, option("FOLDER", "The kit's open.s1p, short.s1p and load.s1p, if not ideal.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Calibrate an analyser for a plan: connect open, short, load and through as you are asked.

    Nothing moves. A simulated bench connects its own standards, and asks nothing.
    """
    made = echobench.calibrate_vna(plan, bench, out, plate=plate, ideal=ideal)
    hint = "Name it as `calibration` under the bench's analyser, and each new run will keep a copy."
    show(as_json, made.describe() | {"file": out}, f"Wrote {out}", *made.summary(), hint)


@command(RIG, "correct run.h5 --calibration calibration.h5 --empty empty.h5 --out corrected.h5")
def correct(
    context: typer.Context,
    path: SarFile,
    out: NewRun,
    parameter: Annotated[Text, option("S21", "Copy only this S-parameter. [default: all]")] = None,
    calibration: CalibrationFile = None,
    empty: EmptyRun = None,
    inverse: Inverse = None,
    receiver_offset: ReceiverOffset = None,
    as_json: Json = False,
) -> None:
    """Write a corrected copy of a SAR run, to export or to recognise. The run stays as it is."""
    run = echobench.correct(path, out, **given(context))
    show(as_json, echobench.info(run), f"{out}: {len(run):,} points")
