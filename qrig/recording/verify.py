"""Recomputing each tick of a recording from its stored state and inputs.

Every tick starts again from what is stored, so another computer's last bits never add up.
"""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from controller.contracts import Controller, Reading
from controller.errors import InputError
from controller.loop import Helm
from controller.policy import Policy
from controller.tick import Tick
from qrig.controllers import lqr_for
from qrig.policies import policy_from_bytes
from qrig.recording.reader import DamagedError, RecordingFile
from qrig.recording.rerun import Follower, lead_in, scene_of

PHYSICS_TOLERANCE = 1e-9  # float64, through another maths library
COMMAND_TOLERANCE = 1e-4  # float32, summed in another order
_TIE = 1e-5  # between two actions' values, relative to the larger

_EXACT = ("episode", "events", "changes", "ending")
_NUMBERS = ("time", "last_applied", "applied", "reward")


class Verdict(NamedTuple):
    first_mismatch: int | None
    text: str


class _DifferenceError(Exception):
    def __init__(self, field: str, stored: Any, recomputed: Any) -> None:
        super().__init__(f"{field} is {stored!r}, but recomputes to {recomputed!r}")


def verify(file: RecordingFile) -> Verdict:
    """Name the first tick that differs, or say what was checked."""
    checker = _Checker(file)
    number = file.header.start.tick
    try:
        for stored in chain.from_iterable(file.batches()):
            checker.check(stored)
            number += 1
    except (_DifferenceError, DamagedError) as difference:
        problem = str(difference).removeprefix(f"{file.path}: ").rstrip(".")
        return Verdict(number, f"tick {number} differs: {problem}.")
    if not checker.unchecked:
        what = "commands" if file.header.hardware else "physics and commands"
        return Verdict(None, f"no difference in the {what} of {file.ticks:,} ticks.")
    if file.header.hardware:
        raise InputError(
            f"{file.path}: has nothing to recompute: it is of a rig, and holds no code for "
            f"{file.header.controller}. Replay it without --verify."
        )
    return Verdict(
        None,
        f"no difference in the physics of {file.ticks:,} ticks. The commands of "
        f"{file.header.controller} were taken as stored: a recording never runs code.",
    )


class _Checker:
    def __init__(self, file: RecordingFile) -> None:
        self.unchecked = False
        """Whether some commands came from a controller that the recording does not hold."""
        self._header, self._scene = file.header, scene_of(file)
        self._follower = None if file.header.hardware else Follower(file, self._scene)
        self._policy: Policy | None = None
        if file.header.controller_kind == "policy":
            self._policy = policy_from_bytes(file.policy(), f"{file.path}: its policy")
        self._name, self._first = file.first.controller, file.header.start.tick
        self._helm = self._take_helm()
        if self._helm:
            lead_in(self._helm, file.header.start.lead_in)

    def check(self, stored: Tick) -> None:
        recomputed = self._check_sample(self._follower, stored) if self._follower else None
        self._check_command(stored)
        if recomputed is None:
            return
        for field in _NUMBERS:
            ours, theirs = getattr(recomputed, field), getattr(stored, field)
            if ours != theirs and not _close(theirs, ours):
                raise _DifferenceError(field, theirs, ours)
        for field in _EXACT:
            if getattr(recomputed, field) != getattr(stored, field):
                raise _DifferenceError(field, getattr(stored, field), getattr(recomputed, field))

    def _check_sample(self, follower: Follower, stored: Tick) -> Tick:
        try:
            follower.prepare(stored)
        except (InputError, KeyError) as error:
            raise _DifferenceError("events", stored.events, "something impossible") from error
        self._compare("state", stored.state, follower.simulation.state.tolist())
        recomputed = follower.step(stored)
        self._compare("observation", stored.observation, recomputed.observation)
        if stored.driver == "none":
            raise _DifferenceError("driver", stored.driver, "controller")
        return recomputed

    def _compare(self, field: str, stored: Sequence[float] | None, ours: list[float]) -> None:
        if stored == ours:
            return
        if stored is None:
            raise _DifferenceError(field, stored, ours)
        sheet = self._header.sheet
        for index, (theirs, mine) in enumerate(zip(stored, ours, strict=True)):
            wrapped = index == sheet.angle and _close(abs(theirs - mine), math.tau)
            if not (wrapped or _close(theirs, mine)):
                raise _DifferenceError(f"{field}.{sheet.names[index]}", theirs, mine)

    def _check_command(self, stored: Tick) -> None:
        for event in stored.events if stored.tick != self._first else ():
            if event.kind == "switch":
                self._name = event.target
                self._helm = self._take_helm()
            elif event.kind == "reset" and self._helm:
                self._helm.release()
        if stored.controller != self._name:
            raise _DifferenceError("controller", stored.controller, self._name)
        if self._helm is None:
            self.unchecked |= stored.driver == "controller"
            return
        engaged = stored.driver != "none"
        try:
            command = self._helm.decide(
                Reading(np.array(stored.observation), None, stored.last_applied, engaged)
            )
        except InputError as error:
            raise _DifferenceError("command", stored.command, math.nan) from error
        same = abs(command - stored.command) <= COMMAND_TOLERANCE
        if stored.driver != "hand" and not same and not self._was_a_tie(stored.command, command):
            raise _DifferenceError("command", stored.command, command)

    def _take_helm(self) -> Helm | None:
        controller: Controller | None = None
        own = self._name == self._header.controller
        if own and self._policy:
            controller = self._policy
        elif self._header.controller_kind == "lqr" if own else self._name == "lqr":
            controller = lqr_for(self._scene)
        return Helm(self._name, controller) if controller else None

    def _was_a_tie(self, stored: float, ours: float) -> bool:
        """Whether a last bit could have tipped a greedy choice between two actions."""
        if self._helm is None or self._policy is None or self._helm.controller is not self._policy:
            return False
        actions, values, *_ = self._policy.thinking()
        best = values >= values.max() - _TIE * max(abs(values.max()), 1.0)
        return all(np.isclose(actions[best], command).any() for command in (stored, ours))


def _close(stored: float, ours: float) -> bool:
    both_diverged = math.isnan(stored) and math.isnan(ours)
    tolerance = PHYSICS_TOLERANCE
    return both_diverged or math.isclose(stored, ours, rel_tol=tolerance, abs_tol=tolerance)
