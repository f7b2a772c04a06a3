"""Watching a learner improve: at each check of training, its policy runs in the window."""

import logging
import math
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain

from controller.loop import Helm, Loop
from qrig.controllers import choose
from qrig.live import LiveSession
from qrig.policies import config_of
from qrig.run_report import INTERRUPT
from qrig.session import NoDisplayError
from qrig.training import Check, Session
from sim.view.messages import Setup, Status

SHOW_SECONDS = 15.0  # that watching adds to a whole training
EARLY_SECONDS, LAST_SECONDS = 0.6, 3.0  # for each early stage, and for the finished policy

_EARLY_SHARES = [2.0**-halvings for halvings in range(9, 0, -1)]  # of the steps to the first check

_log = logging.getLogger("qrig.running")


class _Lesson(LiveSession):
    """A live simulation whose policy is swapped for a better one from time to time."""

    curve: list[tuple[float, float]]

    def show(self, progress: Check, least: float) -> None:
        gained = progress.fraction - (self.curve[-1][0] if self.curve else 0.0)
        self.curve.append((progress.fraction, progress.success))
        self.policy = progress.policy
        self.policy.warm_up()
        self.loop.helm = Helm("learner", progress.policy)
        self.status = (
            f"Training {progress.fraction:.0%}  ·  {progress.steps:,} steps  ·  "
            f"{progress.policy.units} units  ·  succeeds in {progress.success:.0%} of runs"
        )
        self.loop.clock.resume()
        self.play(max(SHOW_SECONDS * gained, least))

    def _get_ready(self) -> Setup:
        self.curve = []
        return super()._get_ready().model_copy(update={"mode": "training", "title": "training"})

    def _find_rival(self) -> None:
        return None

    def _describe(self, loop: Loop) -> Status:
        return super()._describe(loop).model_copy(update={"curve": self.curve})


def _early_stages(first: Check) -> Iterator[Check]:
    """A gas is often full by the first check, so the same seed's first steps are run again."""
    learner = Session(config_of(first.policy), first.policy.manifest.seed)
    for share in _EARLY_SHARES:
        learner.advance(math.ceil(share * first.steps))
        policy = learner.policy()
        result = learner.score(policy, learner.config.validation, "validation")
        figures = result.mean_return, result.success_rate
        yield Check(share * first.fraction, learner.trainer.steps, *figures, policy)


@contextmanager
def watch() -> Iterator[Callable[[Check], None]]:
    """Yield an `on_check` for `qrig.train`. If the window is closed, training goes on unwatched."""
    lesson: _Lesson | None = None
    watching = True

    def on_check(progress: Check) -> None:
        nonlocal lesson, watching
        if not watching:
            return
        try:
            lesson = lesson or stack.enter_context(
                _Lesson(choose(progress.policy), seed=0, window=True)
            )
        except NoDisplayError:
            _log.warning("There is no display, so training goes on unwatched.")
            watching = False
            return
        early = () if lesson.curve else _early_stages(progress)
        for stage in chain(early, [progress]):
            lesson.show(stage, least=0.0 if stage is progress else EARLY_SECONDS)
            if lesson.report.ended_by != "time":
                watching = False
                break
        if lesson.report.ended_by == INTERRUPT:
            signal.raise_signal(signal.SIGINT)  # it is training's to answer

    with ExitStack() as stack:
        yield on_check
        if lesson and watching:
            lesson.status = lesson.status.replace("Training", "Trained")
            lesson.play(LAST_SECONDS)
