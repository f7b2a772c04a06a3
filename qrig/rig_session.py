"""A session on a rig: homing and lifting before the loop, a bounded number of attempts in it."""

from collections.abc import Callable
from dataclasses import dataclass

from controller.clock import Clock, PlantClock
from controller.contracts import Ending
from controller.files import PathLike
from controller.loop import Helm, Loop
from controller.tick import Tick
from hil.rig import Rig
from hil.slow_moves import ask_person
from hil.stop_key import stop_key
from hil.virtual.port import VirtualPort
from qrig.controllers import Choice
from qrig.run_report import RunReport
from qrig.session import Session

OUT_OF_ATTEMPTS = "no attempts left"


@dataclass
class RigReport(RunReport):
    """The figures of a run on a rig."""

    fault: str | None = None
    """The board's fault, or "rebooted" or "link_lost"."""
    bad_frames: int = 0
    """Damaged frames, in both directions."""
    missed_ticks: int = 0
    """Ticks whose state was lost, or at which the board had no fresh command."""
    attempts: int = 0

    @property
    def gave_up(self) -> bool:
        return self.ended_by == OUT_OF_ATTEMPTS

    def text(self) -> str:
        link = f"Damaged frames {self.bad_frames}, missed ticks {self.missed_ticks}."
        return f"{super().text()}\n{link} Fault: {self.fault or 'none'}."


class _StoppedError(Exception):
    """Breaks out of homing, centring or waiting for a hand."""


class RigSession(Session):
    """Only the ticks at which the controller has the rig are counted and recorded."""

    def __init__(
        self,
        choice: Choice,
        rig: Rig,
        *,
        attempts: int,
        window: bool,
        fast: bool,
        record: PathLike,
        force: bool,
    ) -> None:
        link = rig.link
        notes = {
            "port": link.port.name,
            "board": link.hello._asdict(),
            "calibration": rig.calibration.model_dump(),
        }
        super().__init__(
            choice, hardware=True, window=window, record=record, force=force, notes=notes
        )
        clock = Clock() if fast else PlantClock(rig.period)
        self._loop = Loop(rig, Helm(self.controller_name, choice.controller), clock)
        self._rig, self._most_attempts, self._attempts, self._was_up = rig, attempts, 0, False
        self._space_pressed: Callable[[], bool] = lambda: False

    def play(self, seconds: float | None) -> RigReport:
        """Open the window and the recorder, drive the rig, and stop it before they are closed."""
        rig, link = self._rig, self._rig.link
        self._loop.helm.controller.reset()  # loads its machine code, which a tick has no time for
        with self, stop_key() as self._space_pressed:
            link.watch = self._between_attempts
            try:
                self.run(self._loop, seconds, self._after_tick)
                fault = link.fault
            finally:
                rig.let_go()
        return RigReport(
            **vars(self.report),
            fault=fault,
            bad_frames=link.bad_frames,
            missed_ticks=rig.missed_ticks,
            attempts=self._attempts,
        )

    def _prepare(self, loop: Loop) -> bool:
        rig = self._rig
        if rig.engaged:
            return True
        try:
            if not rig.homed:
                rig.home()
            rig.link.quiet = False
            if isinstance(rig.link.port, VirtualPort):
                rig.link.port.pace(loop.clock.paced)
            loop.reset()
        except _StoppedError:
            return False
        loop.clock.resume()
        self._was_up = rig.up
        self._begin_attempt()
        return True

    def _begin_attempt(self) -> None:
        self._attempts += 1
        count = f", attempt {self._attempts} of {self._most_attempts}"
        self.status = f"Engaged{count if self._most_attempts > 1 else ''}. Space stops the motor."
        ask_person(self._rig.link, self.status)

    def _after_tick(self, tick: Tick) -> None:
        if self._space_pressed():
            self.stop("stop key")
        knocked_down, self._was_up = self._was_up and not self._rig.up, self._rig.up
        if (tick.ending or knocked_down) and self._attempts == self._most_attempts:
            self.stop(OUT_OF_ATTEMPTS)
        elif knocked_down and not tick.ending:
            self._begin_attempt()

    def _between_attempts(self) -> None:
        rig, loop = self._rig, self._loop
        self.status = rig.link.prompt
        if self.window and rig.homed:
            self.window.show_tick(self._idle_tick())
        self._exchange(loop)
        if self._space_pressed():
            self.stop("stop key")
        if self._ended_by:
            raise _StoppedError

    def _idle_tick(self) -> Tick:
        link = self._rig.link
        duty = link.state.duty / self._rig.axes.full_duty
        return Tick(
            tick=self._loop.ticks,
            time=0.0,
            episode=self._loop.episode,
            state=None,
            observation=self._rig.observe(link.state).tolist(),
            last_applied=duty,
            controller=self.controller_name,
            driver="none",
            command=duty,
            applied=duty,
            reward=0.0,
            ending=Ending.NONE,
            events=[],
            changes={},
            wall_time=0.0,
            lateness_us=0.0,
            response_us=0.0,
            extras={},
        )
