"""From what a user calls a CONTROLLER to the controller itself, and the scene that it runs in."""

import math
import os
from pathlib import Path
from typing import Any, NamedTuple

from controller.contracts import Controller, Vector
from controller.errors import InputError
from controller.files import PathLike
from controller.lqr import Lqr
from controller.policy import Policy
from qrig.config import Overrides, PlantSource, Scene, changed, load_plant, parse_scene
from qrig.config_files import shipped
from qrig.policies import config_of, load_policy
from qrig.user_controller import UserController, load_user_controller
from sim.gym.description import Environment
from sim.plant import PlantConfig

ControllerSource = PathLike | Controller

_DEFAULT_PLANT = "cartpole"


class Choice(NamedTuple):
    name: str
    controller: Controller
    scene: Scene
    policy: Policy | None


class Manual:
    """Commands nothing, so that the keys can."""

    def reset(self) -> None:
        """There is nothing to forget."""

    def act(self, observation: Vector, applied: float | None = None) -> float:
        return 0.0


def choose(
    controller: ControllerSource, plant: PlantSource | None = None, overrides: Overrides = ()
) -> Choice:
    """Resolve a policy or its file, "lqr", "manual", "file.py:Name", or a user's own object."""
    if isinstance(controller, Policy):
        return _choose_policy("policy", controller, plant, overrides)
    if not isinstance(controller, str | os.PathLike):
        name = type(controller).__name__
        return Choice(name, UserController(controller, name), _scene(plant, overrides), None)
    name = os.fspath(controller)
    file, _, attribute = name.rpartition(":")
    if name.lower() == "lqr":
        scene = _scene(plant, overrides)
        return Choice("lqr", lqr_for(scene), scene, None)
    if name.lower() == "manual":
        return Choice("manual", Manual(), _scene(plant, overrides), None)
    if file.lower().endswith(".py"):
        scene = _scene(plant, overrides)
        return Choice(name, load_user_controller(Path(file), attribute), scene, None)
    if name.lower().endswith(".py"):
        raise InputError(f"{name}: name the controller's class too, as {name}:Name.")
    if name in shipped("preset") and not Path(name).exists():
        raise InputError(f"{name}: is a preset. Train it first: qrig train {name} -o policy.npz")
    return _choose_policy(name, load_policy(name), plant, overrides)


def lqr_for(scene: Scene) -> Lqr:
    """Return the baseline for a scene's plant."""
    return Lqr(scene.plant.linear_model(), scene.plant.interface(), scene.lqr)


def _scene(plant: PlantSource | None, overrides: Overrides) -> Scene:
    config = load_plant(plant or _DEFAULT_PLANT)
    values = {"plant": config.model_dump(), "evaluation": dict(config.default_evaluation)}
    return _changed_scene(values, None, overrides)


def _changed_scene(
    values: dict[str, Any], plant: PlantSource | None, overrides: Overrides
) -> Scene:
    unchanged = changed(values, plant, ())
    wanted = changed(unchanged, None, overrides)
    for section in wanted.keys() - Scene.model_fields.keys():
        if wanted[section] != unchanged.get(section):
            raise InputError(
                f"--set {section}: only keys under {', '.join(Scene.model_fields)} apply here."
            )
    return parse_scene(wanted, "--set")


def _choose_policy(
    name: str, policy: Policy, plant: PlantSource | None, overrides: Overrides
) -> Choice:
    trained = config_of(policy)
    if isinstance(trained.plant, Environment):
        raise InputError(f"{name}: {trained.plant.not_simulated()}")
    given = load_plant(plant) if plant else trained.plant
    _refuse_misfit(name, trained.plant, given)
    scene = _changed_scene(trained.model_dump(), given, overrides)
    _refuse_misfit(name, trained.plant, scene.plant)
    return Choice(name, policy, scene, policy)


def _refuse_misfit(name: str, trained: PlantConfig, given: PlantConfig) -> None:
    """Other masses or delays test a policy. Another kind, period or drive is a mistake."""
    for key, value in trained.essentials().items():
        other = given.essentials().get(key)
        if not (math.isclose(value, other) if isinstance(other, float) else value == other):
            raise InputError(
                f"{name}: plant.{key}: it was trained for {value!r}, but this plant has {other!r}. "
                "Leave out --plant, or train with the same --plant."
            )
