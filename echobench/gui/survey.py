"""The Plan tab's button that surveys a SAR plan, and loads the quicker one."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from echobench.gui.background import ThreadJob
from echobench.gui.bench_panel import BenchPanel
from echobench.gui.feed import Feed
from echobench.gui.link import BenchLink
from echobench.gui.notices import Notices
from echobench.gui.plan_panel import PlanPanel
from echobench.gui.widgets import button
from echobench.model import Table
from echobench.workflows.bench_messages import Measure
from echobench.workflows.tail import News

TIP = "Measure a few dozen places, and load the quickest plan that gives the same image"


@dataclass(frozen=True)
class _Request:
    plan: Table
    like: Path | None
    """The plan's file, whose comments are kept."""
    out: Path
    run: Path


class SurveyButton(QObject):
    """The survey is an ordinary scan, so it is paused, stopped and resumed as any other."""

    def __init__(
        self, link: BenchLink, feed: Feed, plans: PlanPanel, benches: BenchPanel, notices: Notices
    ) -> None:
        super().__init__(plans)
        self._link, self._feed, self._plans = link, feed, plans
        self._benches, self._notices = benches, notices
        self._request: _Request | None = None
        self._places: Path | None = None
        self._job = ThreadJob(self, partial(notices.fail, "survey"))
        self.button = button("Survey", self.start, tip=TIP, visible=False)
        plans.heading.addWidget(self.button)
        for signal in link.changed, plans.checked:
            signal.connect(self._refresh)
        for ending in link.scan_started, link.failed, link.closed:
            ending.connect(self._remove_places)
        feed.news.connect(self._finish)

    def _refresh(self) -> None:
        self.button.setVisible(self._plans.rig == "thz")
        self.button.setEnabled(self._plans.ready and self._link.free)

    def start(self) -> None:
        from echobench.rigs.thz.survey.measuring import places_file, survey_file, survey_plan

        plans = self._plans
        self._notices.dismiss("survey")
        with self._notices.guard("survey"):
            out = plans.new_file(f"{plans.path.stem if plans.path else 'plan'}-quick", ".toml")
            run = survey_file(out)
            sparse = survey_plan(plans.outcome.plan, self._benches.bench(), run)
            self._request = _Request(plans.table(), plans.path, out, run)
            self._places = places_file(run)
            self._benches.order(Measure(sparse, str(run)))

    def _remove_places(self) -> None:
        """Once the bench has read them, the run holds them."""
        if self._places:
            self._places.unlink(missing_ok=True)
        self._places = None

    def _finish(self, news: News) -> None:
        run, request = self._feed.run, self._request
        if not (request and run and run.path.resolve() == request.run.resolve()):
            return
        if news.points and news.done.all():
            from echobench.rigs.thz.survey.planning import write_plan

            self._request = None
            write = partial(write_plan, request.plan, request.run, request.out, request.like)
            self._job.run(lambda: write().summary(), partial(self._load, request.out))

    def _load(self, out: Path, lines: list[str]) -> None:
        with self._notices.guard("survey"):
            self._plans.open(out)
            self._notices.say("survey", f"The Plan tab now holds {out.name}.", "\n".join(lines))
            for line in lines:
                self._notices.said.emit("survey", line)
