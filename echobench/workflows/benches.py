"""Find a bench and connect to it, be it real, simulated or replayed."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from echobench.acquire.bench import Bench
from echobench.acquire.locks import lock_instrument
from echobench.acquire.station import Station
from echobench.clock import Clock, RealClock
from echobench.errors import InputError
from echobench.instruments.device import DeviceSettings, find_driver
from echobench.instruments.links import Link
from echobench.instruments.logged import SensorSettings
from echobench.instruments.transcript import Player, Recorder
from echobench.instruments.vna import VnaSettings
from echobench.model import overlay, parse_toml, read_toml
from echobench.rigs.rig import find_rig, rig_names
from echobench.simulators.launch import SimulatedBench, serve
from echobench.simulators.settings import Simulation

BenchSource = Bench | str | Path
"""A bench, its file, `sim:NAME`, `replay:FILE` or `replay:bytes:FILE`."""
SIMULATION = "simulation.toml"
REPLAY, REPLAY_BYTES = "replay:", "replay:bytes:"


def built_in_benches() -> dict[str, Path]:
    """The file of each, which is laid over a bench file."""
    folders = [find_rig(rig).files for rig in rig_names()]
    scenes = sorted(path for folder in folders for path in folder.glob("scenes/*.toml"))
    whole = sorted(path for folder in folders for path in folder.glob(f"benches/*/{SIMULATION}"))
    benches = {f"sim:{path.stem}": path for path in scenes}
    return benches | {f"sim:{path.parent.name}": path for path in whole}


def load_bench(source: BenchSource | Station) -> Bench:
    """Read a bench from its file, `sim:NAME` or `replay:FILE`. Nothing is connected."""
    if isinstance(source, Bench | Station):
        return source if isinstance(source, Bench) else source.bench
    if transcript := transcript_of(source):
        with closing(Player(transcript)) as player:
            return parse_bench(parse_toml(player.bench_toml, str(source)), str(source))
    if (name := str(source).lower()).startswith("sim:"):
        if not (scene := (benches := built_in_benches()).get(name)):
            raise InputError(f"no bench is called {source}: use {', '.join(benches)}")
        base = scene.parent.with_name("simulated-bench.toml")
        common = read_toml(scene.with_name("bench.toml") if scene.name == SIMULATION else base)
        return parse_bench(overlay(common, {"name": name, **read_toml(scene)}), name)
    return with_whole_paths(parse_bench(read_toml(source), str(source)), Path(source).parent)


def with_whole_paths(bench: Bench, folder: Path) -> Bench:
    """A bench file names its calibration from its own folder, wherever the command is given."""
    instruments = dict(bench.instruments)
    for role, settings in instruments.items():
        if isinstance(settings, VnaSettings) and settings.calibration:
            path = (folder / settings.calibration).absolute()
            instruments[role] = settings.model_copy(update={"calibration": str(path)})
    return bench.model_copy(update={"instruments": instruments})


def parse_bench(table: dict[str, Any], source: str) -> Bench:
    bench = Bench.parse(table, source)
    if bench.simulation is not None:
        Simulation.parse(bench.simulation, f"{source}: simulation")
    return bench


@contextmanager
def simulate(source: BenchSource, speed: float | None = None) -> Iterator[SimulatedBench]:
    """Serve a simulated bench on 127.0.0.1: in instant time, or at `speed` times real time."""
    bench = load_bench(source)
    if bench.simulation is None:
        raise InputError(f"{bench.name or 'the bench'} has no [simulation] table")
    table = overlay({"scene": {"stages_carry": bench.stages_carry}}, bench.simulation)
    simulation, tables = Simulation.parse(table, "simulation"), bench.model_dump()
    axes = {name: axis for name, axis in tables["axes"].items() if axis}
    with serve(simulation, tables["instruments"], axes, speed) as simulator:
        yield simulator


@contextmanager
def assemble(
    source: BenchSource,
    *,
    speed: float | None = None,
    record: str | Path | None = None,
    simulator: SimulatedBench | None = None,
    notes: object = None,
) -> Iterator[Station]:
    """A station whose instruments are reserved, but not connected. `notes` head a transcript."""
    bench, transcript = load_bench(source), transcript_of(source)
    if speed is not None and (bench.simulation is None or transcript):
        raise InputError("only a simulated bench takes a speed")
    with ExitStack() as stack:
        clock: Clock
        player = None
        if transcript:
            clock = player = stack.enter_context(closing(Player(transcript)))
            links = {role: player.link(role) for role in bench.instruments}
        else:
            if bench.simulation is not None and not simulator:
                simulator = stack.enter_context(simulate(bench, speed))
            clock, links = simulator.clock if simulator else RealClock(), {}
            for role, settings in bench.instruments.items():
                links[role] = _reserve(role, settings, simulator, stack)
        devices = {
            role: find_driver(settings.driver)(role, settings, links[role])
            for role, settings in bench.instruments.items()
        }
        if player:
            player.answer_for({} if str(source).lower().startswith(REPLAY_BYTES) else devices)
        if record:
            recorder = Recorder(Path(record), bench.to_toml(), clock, devices.values(), notes)
            clock = stack.enter_context(closing(recorder))
        station = Station(bench, clock, devices, bool(transcript))
        if player:
            player.start()
            # The release that wrote format 1 looked again only at a THz scene.
            station.checks_still_scenes = player.format_version > 1
        yield stack.enter_context(closing(station))


@contextmanager
def connect(
    source: BenchSource | Station,
    *,
    speed: float | None = None,
    record: str | Path | None = None,
    simulator: SimulatedBench | None = None,
) -> Iterator[Station]:
    """Connect to every instrument, and leave the bench safe afterwards.

    `record` saves a transcript. `simulator` is one that is running already, from `simulate`.
    A station that is connected already is passed through.
    """
    if isinstance(source, Station):
        if speed or record:
            raise InputError("give speed and record when connecting the station")
        with source.safe_afterwards():
            yield source
        return
    with (
        assemble(source, speed=speed, record=record, simulator=simulator) as station,
        station.safe_afterwards(),
    ):
        station.connect_all()
        yield station


def _reserve(
    role: str, settings: DeviceSettings, simulator: SimulatedBench | None, stack: ExitStack
) -> Link:
    if simulator and role in simulator.addresses:
        settings = settings.model_copy(update={"address": simulator.addresses[role]})
    elif simulator and not isinstance(settings, SensorSettings):
        raise InputError(f"{role}: the driver {settings.driver} has no simulator")
    stack.enter_context(lock_instrument(role, settings.address))
    return find_driver(settings.driver).make_link(role, settings)


def transcript_of(source: BenchSource) -> Path | None:
    for prefix in REPLAY_BYTES, REPLAY:
        if isinstance(source, str) and source.lower().startswith(prefix):
            return Path(source[len(prefix) :])
    return None
