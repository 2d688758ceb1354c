"""The questions that are put to stored files, alike when they are written and when tested."""

import hashlib
import json
import tomllib

import h5py
import numpy as np

import echobench


def digest(data):
    return hashlib.sha256(data).hexdigest()[:16]


def contents(run, names=None):
    """A digest of each array's finished rows."""
    with h5py.File(run.path) as file:
        done = np.flatnonzero(file["done"][:])
        arrays = {name: file[name][:] for name in names or file if name != "events"}
    for name, values in arrays.items():
        if values.shape[:1] == (len(run),) and name != "frequencies_hz":
            arrays[name] = values[done]
    return {name: digest(values.tobytes()) for name, values in arrays.items()}


def faults(run):
    kinds = "glitch", "help", "homing"
    return [[event["kind"], event["message"]] for event in run.events() if event["kind"] in kinds]


def prediction(model, data, **settings):
    answer = echobench.predict(model, data, **settings)
    return {"labels": answer.labels.tolist(), "probabilities": answer.probabilities.tolist()}


def objects(run, model, **settings):
    keys = "label", "taught_label", "x_m", "y_m", "z_m", "range_m", "start_s", "top", "left"
    found = echobench.recognize(run, model, **settings).objects
    return json.loads(
        json.dumps([{key: each[key] for key in keys if key in each} for each in found])
    )


class AsksTheAnalyser(echobench.ThzStep):
    """A lab's own step, which talks to an instrument past its driver."""

    extra_columns = {  # noqa: RUF012
        "bandwidth_hz": echobench.Column({}, float),
        "level_dbm": echobench.Column({}, float),
    }

    def __init__(self, plan, station):
        super().__init__(plan, station)
        self.vna = station.devices["vna"]

    def collect(self):
        row = super().collect()
        self.vna.link.write(b"SENS1:BWID?\n")
        bandwidth = float(self.vna.link.read(None, 3.0))
        self.vna.exchange("SENS1:AVER OFF")
        return row | {"bandwidth_hz": bandwidth, "level_dbm": self.vna.level(1)}


def scan(case, bench, out, **options):
    """Measure or resume as a transcript's case says. Returns the error that ended it, if any."""
    control = echobench.Control(may_home=lambda cause: case.get("may_home", False))
    options |= {"control": control, "home": case.get("home", False)}
    if case.get("own_step"):
        options["step"] = AsksTheAnalyser
    try:
        if "resumes" in case:
            out.write_bytes((out.parent / case["resumes"]).read_bytes())
            echobench.resume(out, bench, **options)
        else:
            echobench.run(case["plan"], bench, out, **options)
    except echobench.EchobenchError as error:
        return [type(error).__name__, str(error)]
    return None


def install(plug_in, folder):
    """Leave in `folder` what pip would leave in site-packages."""
    groups = tomllib.loads((plug_in / "pyproject.toml").read_text())["project"]["entry-points"]
    (info := folder / "beam_profile-0.1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: beam-profile\nVersion: 0.1.0\n")
    lines = [f"[{group}]\n{k} = {v}\n" for group, table in groups.items() for k, v in table.items()]
    (info / "entry_points.txt").write_text("".join(lines))
