"""Tries each assumption, and then puts everything back, however it ended."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from echobench.acquire.safety import NotSafe
from echobench.acquire.station import Station
from echobench.errors import InputError
from echobench.instruments.errors import InstrumentError
from echobench.instruments.stage import Stage
from echobench.workflows.exercise.assumption import Assumption, Broken, NotChecked, Trial, Undo
from echobench.workflows.exercise.catalog import checklists_of, connects
from echobench.workflows.exercise.person import Person
from echobench.workflows.exercise.report import ExerciseReport, Outcome, Verdict

PATIENCE_SECONDS = 10.0
"""After a halt: how long the instruments get to take their settings back."""
ENDED_EARLY = "the exercise ended early"


class Session:
    def __init__(
        self,
        station: Station,
        person: Person,
        report: ExerciseReport,
        on_outcome: Callable[[Outcome], None] | None,
    ) -> None:
        self._station, self._report, self._on_outcome = station, report, on_outcome
        # Stages come last, so that every output is off while they move.
        devices = sorted(station.devices.values(), key=lambda each: isinstance(each, Stage))
        self._trials = [Trial(device, station, person) for device in devices]
        self._undos: dict[str, list[Undo]] = {}
        """By role, for those that connected."""

    def run(self) -> None:
        try:
            # A move sets the speeds of every controller, so all are remembered before any check.
            for trial in self._trials:
                self._try(trial, self._assumptions(trial)[0], self._connect)
            for trial in self._trials:
                for assumption in self._assumptions(trial)[1:]:
                    self._try(trial, assumption, partial(self._check, assumption))
                self._make_safe(trial)
        except BaseException as error:
            self._report.problems.append(f"{ENDED_EARLY}: {str(error) or 'interrupted'}")
            if isinstance(error, KeyboardInterrupt):
                self._station.motion.halt()
            raise
        finally:
            self._put_everything_back()

    @staticmethod
    def _assumptions(trial: Trial[Any]) -> list[Assumption]:
        checklists = checklists_of(type(trial.device))
        return [each for checklist in checklists for each in checklist.assumptions]

    def _connect(self, trial: Trial[Any]) -> str:
        seen = connects(trial)
        checklists = checklists_of(type(trial.device))
        undos = [each.remember(trial.device) for each in checklists if each.remember]
        self._undos[trial.device.role] = undos
        return seen

    def _check(self, assumption: Assumption, trial: Trial[Any]) -> str:
        device, needed = trial.device, {trial.device.role}
        if isinstance(device, Stage):
            needed = set(self._station.of_kind(Stage))
        refused = needed - self._undos.keys()
        if refused and not (assumption.only_asks and device.identity):
            raise NotChecked(f"{min(refused)} did not connect")
        unsafe = [each.name for each in self._assumptions(trial) if each.vital]
        if not assumption.only_asks and (causes := trial.broken.intersection(unsafe)):
            raise NotChecked(f"it is not safe while {min(causes)} is broken")
        try:
            return assumption.check(trial)
        except (Broken, InstrumentError):
            self._get_in_step(trial)
            raise

    def _try(
        self, trial: Trial[Any], assumption: Assumption, check: Callable[[Trial[Any]], str]
    ) -> None:
        self._station.motion.wait(0)
        verdict: Verdict
        try:
            verdict, detail = "holds", check(trial)
        except NotChecked as reason:
            verdict, detail = "not checked", str(reason)
        except (Broken, InstrumentError, InputError) as error:
            verdict, detail = "broken", str(error).removeprefix(f"{trial.device.role}: ")
            trial.broken.add(assumption.name)
        name, statement = assumption.name, assumption.statement
        outcome = Outcome(trial.device.role, name, verdict, detail, statement, assumption.needed)
        self._report.outcomes.append(outcome)
        if self._on_outcome:
            self._on_outcome(outcome)

    def _get_in_step(self, trial: Trial[Any]) -> None:
        """After a failure, a reply may be unread or an axis on its way."""
        self._station.motion.interrupt()
        with suppress(InstrumentError):
            trial.device.connect()

    def _make_safe(self, trial: Trial[Any]) -> None:
        # A failure is reported at the end, when it has been tried again.
        if trial.device.role in self._undos:
            with suppress(InstrumentError):
                trial.device.make_safe()

    def _put_everything_back(self) -> None:
        station, problems = self._station, self._report.problems
        try:
            station.make_safe()
        except NotSafe as failure:
            problems.append(str(failure))
        # On a thread, because a halt gets the main one out of any driver that it is in.
        left, errors = list(self._undos), list[BaseException]()
        restorer = threading.Thread(target=self._restore, args=(left, errors), daemon=True)
        restorer.start()
        patience = PATIENCE_SECONDS
        while restorer.is_alive() and patience > 0:
            restorer.join(0.1)
            patience -= 0.1 * station.motion.halted.is_set()
        problems += [f"{role}: its settings may not be as they were found" for role in left]
        if errors:
            raise errors[0]

    def _restore(self, left: list[str], errors: list[BaseException]) -> None:
        for role in list(left):
            device = self._station.devices[role]
            try:
                if self._undos[role]:
                    device.connect()  # An exchange may have been cut short.
                    changed = [each for undo in reversed(self._undos[role]) for each in undo()]
                    self._report.problems.extend(
                        f"{role}: not put back: {each}" for each in changed
                    )
                    device.make_safe()
                left.remove(role)
            except InstrumentError as error:
                self._report.problems.append(str(error))
            except Exception as error:  # The others must still get their turn.
                errors.append(error)
