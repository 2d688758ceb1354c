"""An exercise from end to end: it asks first, connects, and saves the report."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from echobench.acquire.bench import Bench
from echobench.acquire.control import Control
from echobench.acquire.station import Station
from echobench.errors import EchobenchError, InputError
from echobench.instruments.device import find_driver
from echobench.instruments.stage import Stage
from echobench.instruments.transcript import Recorder, remarks_of
from echobench.simulators.launch import SimulatedBench
from echobench.workflows.benches import (
    REPLAY_BYTES,
    BenchSource,
    assemble,
    load_bench,
    simulate,
    transcript_of,
)
from echobench.workflows.doctor import describe_system
from echobench.workflows.exercise.catalog import checklists_of
from echobench.workflows.exercise.person import Ask, Person, ask_in_terminal
from echobench.workflows.exercise.report import PUT_BACK, ExerciseReport, Outcome
from echobench.workflows.exercise.session import ENDED_EARLY, Session
from echobench.workflows.failsafe import off_if_killed
from echobench.workflows.guards import halt_on_signals

ENDING = (
    "At the end, and on Ctrl-C, the axes stop, outputs go off and settings are put back. "
    "Keep a hand on the switch."
)


def announcement(bench: Bench) -> str:
    """What an exercise of this bench will do."""
    paragraphs = []
    for role, settings in bench.instruments.items():
        said = [each.announcement for each in checklists_of(find_driver(settings.driver))]
        doing = " ".join(filter(None, said)) or "It is asked who it is, and is made safe."
        paragraphs.append(f"{role} ({settings.driver}): {doing}")
    return "\n\n".join([*paragraphs, ENDING])


def exercise(
    bench: BenchSource,
    transcript: str | Path | None = None,
    *,
    agreed: bool = False,
    ask: Ask | None = None,
    on_outcome: Callable[[Outcome], None] | None = None,
    simulator: SimulatedBench | None = None,
) -> ExerciseReport:
    """Try what the manual assumes of each instrument, with small, slow moves and weak signals.

    It says what it will do and asks, unless you have `agreed`. `ask` gets that question and later
    ones, and returns True, False, or None to skip; by default they go to the terminal. On a
    simulated bench the simulator answers the later ones. The report is saved beside `transcript`.
    With `replay:FILE`, the drivers run on the bytes of an earlier exercise, and nobody is asked.
    """
    described, replayed, control = load_bench(bench), transcript_of(bench), Control()
    ask = ask or partial(ask_in_terminal, control=control)
    report = _new_report(described, transcript, replayed)
    if not (agreed or replayed or ask(f"{announcement(described)}\n\nGo on?")):
        raise EchobenchError("nothing was done, because the answer was not yes")
    try:
        with halt_on_signals(control), ExitStack() as stack:
            if described.simulation is not None and not (replayed or simulator):
                simulator = stack.enter_context(simulate(described))
            source = f"{REPLAY_BYTES}{replayed}" if replayed else described
            notes = {each.subject: each.detail for each in report.system}
            station = stack.enter_context(
                assemble(source, record=transcript, simulator=simulator, notes=notes)
            )
            stack.enter_context(off_if_killed(station))
            _steer(station, control)
            recorder = station.clock if isinstance(station.clock, Recorder) else None
            stand_in = simulator if described.simulation is not None else None
            person = Person(ask, stand_in, _answers(replayed) if replayed else None, recorder)
            stack.callback(_save, report, recorder)
            Session(station, person, report, on_outcome).run()
    except KeyboardInterrupt as stop:
        stop.add_note(". ".join(report.problems[1:]) or PUT_BACK)
        raise
    return report


def _steer(station: Station, control: Control) -> None:
    control.halt_motion = station.motion.halt
    if control.halting:
        station.motion.halt()
    for stage in station.of_kind(Stage).values():
        # In a replay too, so that it refuses what the recording refused.
        stage.is_hardware = station.bench.simulation is None


def _new_report(bench: Bench, transcript: str | Path | None, replay: Path | None) -> ExerciseReport:
    report = ExerciseReport(
        "replayed" if replay else "real" if bench.simulation is None else "simulated",
        describe_system(),
        Path(transcript) if transcript else None,
    )
    for path in report.transcript, report.path:
        if path and path.exists():
            raise InputError(f"{path} exists already: choose another name")
    return report


def recorded_report(transcript: Path) -> dict[str, Any]:
    """The last remark of an exercise's transcript."""
    remarks = remarks_of(transcript)
    if not (remarks and remarks[-1].keys() >= {"findings", "finished"}):
        raise InputError(f"{transcript} is not the whole transcript of a doctor --exercise")
    if not remarks[-1]["finished"]:
        raise InputError(f"the exercise in {transcript} ended early, which cannot be replayed")
    return remarks[-1]


def _answers(transcript: Path) -> list[bool | None]:
    recorded_report(transcript)
    return [remark["answer"] for remark in remarks_of(transcript) if "answer" in remark]


def _save(report: ExerciseReport, recorder: Recorder | None) -> None:
    if recorder and report.path:
        finished = not any(each.startswith(ENDED_EARLY) for each in report.problems)
        recorder.note(remark={"findings": report.findings, "finished": finished})
        report.path.write_text(str(report), encoding="utf-8")
