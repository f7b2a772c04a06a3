"""A homed, calibrated rig behind the control loop's contract."""

import math
from collections import deque

import numpy as np

from controller.contracts import Ending, Outcome, Reading, Vector
from controller.errors import JobError
from controller.estimator import difference_rates
from hil.calibration import Axes, Calibration
from hil.faults import latched
from hil.homing import home
from hil.link import Link
from hil.protocol import WRAP, Cue, Mode, State, Type, since
from hil.slow_moves import PATIENCE, Steadiness, ask_person, glide
from sim.cartpole import ANGLE
from sim.plant import PlantConfig
from sim.tasks import Balance, TaskConfig, judge

_UPRIGHT, _STEADY_BAND = math.radians(3), math.radians(1.5)
_STEADY_SECONDS, _SETTLING_SECONDS, _WARNING_SECONDS = 0.5, 1.0, 1.5
_ENDINGS = tuple(Ending)


class Rig:
    """`sense` waits for the board's next tick. Nothing moves until `reset`.

    Every tick of the board is one tick here, so that a first difference always spans one period.
    A tick whose state was lost is interpolated. Only the newest tick's command is sent.
    """

    axes: Axes
    """Known once the rig is homed."""

    def __init__(
        self, link: Link, calibration: Calibration, plant: PlantConfig, task: TaskConfig
    ) -> None:
        self.link, self.calibration = link, calibration
        self.homed = self.engaged = self.up = False
        self.patience = math.inf
        """Seconds that the pole may be down before the episode fails."""
        self.missed_ticks = 0
        """Engaged ticks at which the board had no answer to the tick before."""
        self._needs_lift, self._rules = isinstance(task, Balance), task.rules(plant)
        self._judge = judge.dispatch(type(self._rules))
        self._waiting: deque[tuple[State, bool]] = deque()
        self._state, self._sampled = link.state, True
        self._observation = np.zeros(4)
        self._down_ticks = self._changing_ticks = 0
        self._microseconds: int | None = None

    @property
    def period(self) -> float:
        return self.link.period

    def observe(self, state: State) -> Vector:
        """Return a state's positions in SI units, with no rates."""
        return np.array((self.axes.position(state.cart), 0.0, self.axes.angle(state.pole), 0.0))

    def home(self) -> None:
        """Find the track and the hanging angle, and hand the board its guards' settings."""
        homed = home(self.link, self.calibration.scales, self.calibration)
        self.axes, self._settings = homed.axes, self.calibration.guarding(homed.settings)
        self.link.configure(self._settings)
        self.homed = True

    def reset(self) -> None:
        """Centre the cart, wait for a hand to lift the pole if the task needs one, and arm."""
        if not self.homed:
            self.home()
        elif self._microseconds is not None:
            self.let_go()
            ask_person(self.link, "Keep your hands clear: the cart returns to the middle.")
            for _ in self.link.during(_WARNING_SECONDS):
                self.link.exchange()
            glide(self.link, self._settings, self.calibration.scales, self.axes.centre)
        if self._needs_lift:
            self._await_lift()
        self.link.demand(Type.ARM, cue=Cue.LIFT_POLE if self._needs_lift else Cue.NONE)
        self.link.answer(0)
        self._take(self.link.state, sampled=True)
        self._waiting.clear()
        self.engaged, self.up = True, self._needs_lift
        self._down_ticks = self._changing_ticks = 0

    def let_go(self) -> None:
        """Brake the motor. It stays off until the next `reset`."""
        self.engaged = False
        self.link.disarm()

    def sense(self) -> Reading:
        if not self._waiting:
            self._receive()
        self._take(*self._waiting.popleft())
        self._microseconds = self._microseconds or 0
        return Reading(
            self._observation.copy(),
            None,
            self._state.duty / self.axes.full_duty,
            self.engaged,
            self._microseconds / 1e6,
        )

    def actuate(self, command: float) -> Outcome:
        if not math.isfinite(command):
            self.let_go()
            raise JobError(f"The controller's command was {command}, so the motor was stopped.")
        duty = round(max(-1.0, min(command, 1.0)) * self.axes.full_duty) if self.engaged else 0
        sent = self._state is self.link.state
        if sent:
            self.link.answer(duty)
        return self._outcome(duty if sent else self._state.duty, sent)

    def _outcome(self, duty: int, sent: bool) -> Outcome:
        state, applied = self._state, duty / self.axes.full_duty
        reward, ending = 0.0, Ending.NONE.value
        if self.engaged:
            self.missed_ticks += since(state.tick, state.answered) > 1 or not self._sampled
            verdict = self._judge(self._rules, self._observation, applied)
            reward, ending, on_target = verdict
            if self._down_too_long(on_target):
                ending = Ending.FAILURE.value
        if ending:
            self.let_go()
        extras = {"sampled": float(self._sampled), "sent": float(sent)}
        return Outcome(applied, reward, _ENDINGS[ending], extras)

    def _down_too_long(self, on_target: bool) -> bool:
        """A pole that whirls past the top is not up, and one that dips is not down."""
        self._changing_ticks = 0 if on_target == self.up else self._changing_ticks + 1
        if self._changing_ticks * self.period >= _SETTLING_SECONDS:
            self.up, self._changing_ticks = on_target, 0
        self._down_ticks = 0 if self.up else self._down_ticks + 1
        return self._down_ticks * self.period > self.patience

    def _receive(self) -> None:
        states = self.link.receive()
        newest, previous = states[-1], self._state
        if newest.mode == Mode.FAULT:
            self.engaged = False
            raise latched(newest.fault)
        if self.engaged and newest.mode != Mode.ARMED:
            self.engaged = False
            raise JobError("The board disarmed by itself, with no fault. Check its firmware.")
        for state in states:
            gap = since(state.tick, previous.tick)
            for lost in range(1, gap if self.engaged else 0):
                self._waiting.append((_between(previous, state, lost, gap), False))
            self._waiting.append((state, True))
            previous = state

    def _take(self, state: State, sampled: bool) -> None:
        observation = self.observe(state)
        interval = max(since(state.tick, self._state.tick), 1) * self.link.period
        difference_rates(observation, self._observation, 4, ANGLE, interval)
        if self._microseconds is not None:
            self._microseconds += (state.time_us - self._state.time_us) % WRAP
        self._state, self._sampled, self._observation = state, sampled, observation

    def _await_lift(self) -> None:
        ask_person(self.link, "Lift the pole upright and hold it. Let go when the motor starts.")
        steadiness = Steadiness(_STEADY_BAND, _STEADY_SECONDS, self.period)
        for _ in self.link.during(PATIENCE):
            angle = self.axes.angle(self.link.exchange(cue=Cue.LIFT_POLE).pole)
            if steadiness.holds(angle) and abs(angle) < _UPRIGHT:
                return
        raise JobError(
            "The pole was not held upright within 2 minutes. If it was, check the counts a turn of "
            "its encoder."
        )


def _between(before: State, after: State, lost: int, gap: int) -> State:
    share = lost / gap
    return after._replace(
        tick=(before.tick + lost) % WRAP,
        time_us=(before.time_us + round(share * since(after.time_us, before.time_us))) % WRAP,
        cart=before.cart + round(share * (after.cart - before.cart)),
        pole=before.pole + round(share * (after.pole - before.pole)),
    )
