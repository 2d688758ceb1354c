"""Processing, reports, exports and xarray for a folder of runs, and for each rig."""

import csv
import json
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.io import loadmat

import echobench
from echobench.model import overlay, read_toml
from echobench.rigs.rig import find_rig
from echobench.workflows.plans import parse_plan
from tests import support
from tests.exchange.scans import echoes, imported, raster, refused

SCRIPT = "<script>alert(1)</script>"
SMALL = {
    "sonar": ("recordings", {"grid": {"rotation": {"start": "0 deg", "stop": "2 deg"}}}),
    "tof": ("amplitude", {"frames": 2}),
    "doppler": ("iq", {"recording": {"duration": "1 s"}}),
}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text.strip())


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    """Two scans, and a third that was never begun."""
    folder, control = tmp_path_factory.mktemp("campaign") / "runs", echobench.Control()
    scene = {"range": ("990 mm", "1010 mm")}
    plans = [support.plan(label=label, scene=scene) for label in (SCRIPT, "=1+1", "later")]

    def stop(run):
        if run.path.name.startswith("0002"):
            control.stop()

    echobench.run_campaign(plans, "sim:thz-point", folder, on_run=stop, control=control)
    return folder


@pytest.fixture(scope="module")
def targets(tmp_path_factory):
    """Two runs with a point at known places, and one that cannot be analysed."""
    folder = tmp_path_factory.mktemp("targets")
    positions, frequencies = (
        raster(*[np.arange(-15, 16) * 1.5e-3] * 2),
        np.linspace(75e9, 110e9, 101),
    )
    noise = np.random.default_rng(0).normal(0, 0.05, (len(positions), 202)).view(complex)
    for name, y in ("a", -0.01), ("b", 0.01):
        sweeps = echoes(positions, frequencies, (0.2, y, 0)) + noise
        imported(folder / f"{name}.h5", sweeps, frequencies, positions)
    imported(folder / "c.h5")
    return folder


def assert_targets_found(table):
    rows = pd.read_csv(table).groupby("run").first()
    np.testing.assert_allclose(rows.y_m[:2], [-0.01, 0.01], atol=1.5e-3)
    assert "give a range" in rows.error["c.h5"]


def test_the_command_processes_each_run_and_goes_on_past_a_bad_one(targets, tmp_path):
    done = support.command("process", targets, "--out", tmp_path, "--json")
    assert (done.returncode, json.loads(done.stdout)["failed"]) == (1, 1)
    assert_targets_found(tmp_path / "objects.csv")
    assert (tmp_path / "a.objects.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_dask_cluster_does_the_same_work(targets, tmp_path):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    # The scheduler serves status pages even with no dashboard: give them a free local port.
    quiet = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, **local, **quiet
    ) as cluster:
        echobench.process_campaign(targets, tmp_path, cluster=cluster.scheduler_address)
        assert cluster.workers[0].state.executed_count == 3
    assert_targets_found(tmp_path / "objects.csv")


def test_a_campaigns_report_is_one_page_on_which_labels_stay_text(campaign, monkeypatch):
    monkeypatch.setattr("echobench.workflows.batch.MOST_WORKERS", 1)
    page = Page(echobench.report(campaign))
    assert "script" not in page.tags
    assert {SCRIPT, "=1+1", "not begun", "sweep.points", "20 of 20", "complete"} <= set(page.texts)
    assert all(each.startswith(("data:image/", "#run-")) for each in page.addresses)
    assert sum(each.startswith("data:") for each in page.addresses) >= 2
    with refused("not a report"):
        echobench.report(campaign, campaign / "index.csv")

    echobench.process_campaign(campaign)
    with (campaign / "results" / "objects.csv").open(encoding="utf-8-sig") as file:
        assert {row["run_label"] for row in csv.DictReader(file)} == {SCRIPT, "'=1+1"}


def test_a_runs_report_has_its_objects_and_its_images(targets, tmp_path):
    echobench.image(targets / "a.h5", tmp_path / "image.h5", window="hann")
    out = echobench.report(targets / "a.h5", tmp_path / "a.html", images=[tmp_path / "image.h5"])
    page = Page(out)
    assert len(page.addresses) == 2
    assert {"imported", "Results", "No.", "window", "hann"} <= set(page.texts)
    assert "No object was found." not in page.texts
    with refused("no method is called 'papr'"):
        echobench.report(targets / "a.h5", out, method="papr")


def test_a_campaign_opens_as_a_tree_and_exports_as_a_folder(campaign, tmp_path):
    tree, runs = echobench.open_campaign(campaign), echobench.campaign_runs(campaign)
    out = echobench.export(campaign, tmp_path / "mat", "mat")
    assert list(tree) == [run.path.stem for run in runs]
    for run in runs:
        np.testing.assert_array_equal(tree[run.path.stem].sweeps, run.read("sweeps"))
        np.testing.assert_array_equal(
            loadmat(out / f"{run.path.stem}.mat")["sweeps"], run.read("sweeps")
        )
    assert (out / "index.csv").exists()


@pytest.mark.parametrize("rig", SMALL)
def test_every_rigs_run_exports_and_reports(rig, tmp_path):
    (name, changes), found = SMALL[rig], find_rig(rig)
    plan = parse_plan(overlay(read_toml(found.files / "demo-plan.toml"), changes), rig)
    run = echobench.run(plan, found.demo_bench, tmp_path / "run.h5")
    stored = run.read(name)

    def whole(table):
        parts = f"{name}_real", f"{name}_imag"
        return table[name] if name in table else table[parts[0]] + 1j * table[parts[1]]

    np.testing.assert_array_equal(echobench.open_dataset(run)[name], stored)
    with np.load(echobench.export(run, tmp_path / "a.npz")) as file:
        np.testing.assert_array_equal(file[name], stored)
    np.testing.assert_array_equal(loadmat(echobench.export(run, tmp_path / "a.mat"))[name], stored)
    with xr.open_dataset(echobench.export(run, tmp_path / "a.nc"), engine="h5netcdf") as file:
        np.testing.assert_array_equal(whole(file), stored)
    column = whole(pd.read_csv(echobench.export(run, tmp_path / "a.csv")))
    np.testing.assert_array_equal(column.to_numpy(stored.dtype), stored.ravel())
    with refused("only a SAR run"):
        echobench.export(run, tmp_path / "files")
    assert {rig, "simulated"} <= set(Page(echobench.report(run)).texts)
