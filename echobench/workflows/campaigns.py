"""Run a campaign into one folder, with an index; and resume it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from echobench.acquire.bench import Bench
from echobench.acquire.campaign import MAX_SCANS, Campaign, Scan
from echobench.acquire.control import Control
from echobench.acquire.locks import lock_run
from echobench.acquire.plan import Plan
from echobench.acquire.runfile.reader import Run
from echobench.acquire.step import Step
from echobench.errors import EchobenchError, InputError
from echobench.model import overlay, read_toml
from echobench.workflows import campaign_folder, plans
from echobench.workflows.benches import BenchSource, parse_bench, transcript_of
from echobench.workflows.campaign_folder import MANIFEST, Index, Unusable
from echobench.workflows.console import unbreakable_output
from echobench.workflows.plans import DryRun, anchored, parse_plan, read_plan
from echobench.workflows.scans import require_usable, resume, run
from echobench.workflows.session import steered

CampaignSource = Campaign | Iterable[Plan | Scan] | str | Path
Prompt = Callable[[str], bool]
"""Shows the operator what to do, and returns True once it is done."""


def is_campaign(path: str | Path) -> bool:
    """Whether this is a campaign's TOML file or its folder."""
    return Path(path, MANIFEST).is_file() if Path(path).is_dir() else "scans" in read_toml(path)


def load_campaign(source: CampaignSource) -> list[Scan]:
    """The scans, in order, of a campaign, its file, its folder, or a list of plans."""
    if isinstance(source, Campaign):
        return _expand(source, Path(), "the campaign")
    if not isinstance(source, str | Path):
        return [each if isinstance(each, Scan) else Scan(each) for each in source]
    if Path(source).is_dir():
        return campaign_folder.read_manifest(Path(source))[0]
    return _expand(Campaign.parse(read_toml(source), str(source)), Path(source).parent, str(source))


def check_campaign(source: CampaignSource, bench: BenchSource | None = None) -> DryRun:
    """One dry run for the whole. Raises InputError, naming the scan, if one is not allowed."""
    return _dry_run(load_campaign(source), None if bench is None else plans.safe_bench(bench))


def _dry_run(scans: Sequence[Scan], described: Bench | None) -> DryRun:
    if not scans:
        raise InputError("the campaign has no scan")
    results = []
    for number, scan in enumerate(scans, 1):
        try:
            bench = described and _bench_for(scan, described, number)
            results.append(plans.dry_run(scan.plan, bench))
        except InputError as error:
            raise InputError(f"scan {number} of {len(scans)}: {error}") from None
    return DryRun(
        sum(result.points_total for result in results),
        sum(result.duration_s for result in results),
        sum(result.disk_bytes for result in results),
        described is not None,
        {"scans": len(scans), "prompts": sum(bool(scan.prompt) for scan in scans)},
        list(dict.fromkeys(warning for result in results for warning in result.warnings)),
        list(dict.fromkeys(name for result in results for name in result.measures)),
    )


def run_campaign(
    source: CampaignSource,
    bench: BenchSource,
    out: str | Path,
    *,
    prompt: Prompt | None = None,
    on_run: Callable[[Run], None] | None = None,
    home: bool = False,
    accept_scene: bool = False,
    speed: float | None = None,
    record: str | Path | None = None,
    control: Control | None = None,
    step: type[Step] | None = None,
) -> list[Run]:
    """Measure each scan into the folder `out`, and return the runs.

    If `out` holds this same campaign, only what is missing is measured, so a script that was
    killed is simply run again. `on_run` gets each run as it ends.
    """
    scans, described, folder = load_campaign(source), plans.safe_bench(bench), Path(out)
    size = _dry_run(scans, described).disk_bytes
    # A transcript is of one connection, and a simulated operator needs a new simulator.
    shared = described.simulation is None or record or transcript_of(bench)
    if shared and described.simulation is not None and any(scan.simulation for scan in scans):
        raise InputError("a campaign that changes the simulated scene cannot be recorded")
    campaign_folder.claim(folder, scans, described, size)
    control, runs = control or Control(), list[Run]()
    connection = steered(bench, control, speed, record) if shared else nullcontext()
    with unbreakable_output(), lock_run(folder / MANIFEST), connection as station:
        index = Index(folder, scans)
        for number, scan, path, own_bench, set_up, complete in turns(scans, described, folder):
            if not complete:
                if control.stop_reason:
                    break
                if set_up and described.simulation is None and not (station and station.replayed):
                    _ask(prompt, set_up, control)
                measure = partial(resume, path, station or own_bench, accept_scene=accept_scene)
                if not path.exists():
                    measure = partial(run, scan.plan, station or own_bench, path)
                try:
                    measure(step=step, home=home, speed=None if station else speed, control=control)
                finally:
                    index.update(number)
                home = False
            runs.append(Run(path))
            if on_run and (complete or not control.stop_reason):
                on_run(runs[-1])
    return runs


class Turn(NamedTuple):
    number: int
    scan: Scan
    path: Path
    bench: Bench
    set_up: str
    """What the operator must do first."""
    complete: bool


def turns(scans: Sequence[Scan], bench: Bench, folder: Path) -> Iterator[Turn]:
    """A file that is of no use as its scan's run is set aside when its turn comes."""
    begun = campaign_folder.scans_begun(folder, scans)
    # The scene that the campaign began with has no prompt, and may have been changed since.
    changed = any(scan.prompt for scan in scans[:begun])
    set_up = "Set the scene up as it was when the campaign began" if changed else ""
    for number, scan in enumerate(scans, 1):
        # After a break, the operator is asked again for the set-up that was last due.
        path, set_up = folder / scan.file_name(number), scan.prompt or set_up
        file = campaign_folder.open_run(path, scan.plan) if number <= begun else None
        if isinstance(file, Unusable):
            campaign_folder.set_aside(file)
        # The checksums of a run that has points to go are left for `resume` to check.
        complete = isinstance(file, Run) and len(file) == len(file.done()) == len(file.intact())
        yield Turn(number, scan, path, _bench_for(scan, bench, number), set_up, complete)
        set_up = set_up if complete else ""


def resume_campaign(
    folder: str | Path, bench: BenchSource | None = None, **options: Any
) -> list[Run]:
    """Go on with the campaign in `folder`, on its own bench unless given one."""
    scans, stored = campaign_folder.read_manifest(Path(folder))
    runs = [each for each in campaign_folder.run_files(folder) if isinstance(each, Run)]
    if bench is None and any(each.attributes["replayed"] for each in runs):
        raise InputError(f"{folder} was replayed: name the bench to resume it on")
    if bench is None:
        require_usable(stored, folder)
    return run_campaign(scans, stored if bench is None else bench, folder, **options)


def _expand(campaign: Campaign, folder: Path, source: str) -> list[Scan]:
    scans: list[Scan] = []
    for number, entry in enumerate(campaign.scans, 1):
        place, plan = f"{source}: scans, entry {number}", entry.plan or campaign.plan
        if plan is None:
            raise InputError(f"{place}: plan is missing, here and at the top of the campaign")
        table = read_plan(folder / plan) if isinstance(plan, str) else plan
        first = len(scans)
        for variant in entry.variants():
            parsed = parse_plan(anchored(overlay(table, entry.changes(variant)), folder), place)
            for repeat in range(1, entry.repeats + 1):
                prompt = entry.prompt if len(scans) == first else ""
                scans.append(Scan(parsed, prompt, {**variant, "repeat": repeat}, entry.simulation))
            if len(scans) > MAX_SCANS:
                raise InputError(f"{source} has over {MAX_SCANS:,} scans")
    return scans


def _bench_for(scan: Scan, bench: Bench, number: int) -> Bench:
    """On a simulated bench, each scan has its own scene and its own noise."""
    if bench.simulation is None:
        return bench
    changes = {"seed": bench.simulation.get("seed", 0) + number, **scan.simulation}
    return parse_bench(overlay(bench.to_table(), {"simulation": changes}), "the bench")


def _ask(prompt: Prompt | None, text: str, control: Control) -> None:
    control.call_for_help(text)
    if not (prompt and prompt(text)):
        raise EchobenchError(f"the campaign waits for an operator to do this: {text}")
