"""A recorded simulation, run again: what verifying and comparing both stand on."""

from collections.abc import Iterable

import numpy as np

from controller.clock import Clock
from controller.contracts import Reading
from controller.errors import InputError
from controller.loop import Helm, Loop
from controller.tick import Tick
from qrig.config import Scene, parse_scene
from qrig.controllers import Manual
from qrig.recording.reader import RecordingFile
from sim.disturbances import Disturber
from sim.plant import PlantConfig
from sim.simulation import Simulation


def scene_of(file: RecordingFile) -> Scene:
    scene = parse_scene(file.header.scene, str(file.path))
    if list(scene.plant.state_units) != file.header.sheet.names:
        raise InputError(f"{file.path}: its header is damaged (the plant has other variables).")
    return scene


def lead_in(helm: Helm, inputs: Iterable[tuple[list[float], float]]) -> None:
    """Give a controller the past that it had when a recording began in mid-run."""
    for observation, last_applied in inputs:
        helm.decide(Reading(np.array(observation), None, last_applied))


class Rerun:
    """A plant in a loop, as things stood just before a recording's first tick."""

    def __init__(self, file: RecordingFile, scene: Scene, plant: PlantConfig, helm: Helm) -> None:
        self.simulation = Simulation(plant, scene.task, file.header.seed)
        self.loop = Loop(self.simulation, helm, Clock())
        self.loop.ticks, self.loop.episode = file.header.start.tick, file.first.episode
        self.disturber = Disturber(self.loop, self.simulation)
        try:
            self.disturber.set_changes(file.header.start.changes)
            self.simulation.restore(file.header.start.simulation or {})
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{file.path}: its starting state is damaged ({error}).") from error


class Follower(Rerun):
    """Follows a recording tick by tick, on its stored events, states and commands."""

    def __init__(self, file: RecordingFile, scene: Scene) -> None:
        super().__init__(file, scene, scene.plant, Helm("", Manual()))
        self._first = file.header.start.tick

    def prepare(self, stored: Tick) -> None:
        """Do a tick's events. Raise InputError or KeyError at one that is impossible."""
        if stored.tick == self._first:  # the snapshot was taken after these
            self.loop.events = stored.events
            return
        for event in stored.events:
            if event.kind != "regular_push":  # the plant gives these itself
                self.disturber.apply(event)

    def step(self, stored: Tick) -> Tick:
        """Return what comes of the stored state and the stored command."""
        self.simulation.state[:] = stored.pose
        self.loop.hand = stored.command
        tick = self.loop.step()
        self.disturber.note_regular_push()
        return tick
