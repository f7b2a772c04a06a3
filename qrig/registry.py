"""Every kind of plant, task, network and update. A new one takes one line here."""

from controller.networks.base import NetworkConfig
from controller.networks.experts import Experts
from controller.networks.gas import NeuralGas
from controller.updates.base import UpdateConfig
from controller.updates.fitted import Fitted
from controller.updates.online import Online
from controller.updates.replay import Replay
from sim.cartpole import CartPole
from sim.gym.description import Environment, EnvironmentTask
from sim.mountain_car import MountainCar
from sim.plant import PlantConfig
from sim.tasks import Balance, Goal, SwingUp, TaskConfig

PLANTS: dict[str, type[PlantConfig]] = {
    "cartpole": CartPole,
    "mountaincar": MountainCar,
    "gymnasium": Environment,
}
TASKS: dict[str, type[TaskConfig]] = {
    "balance": Balance,
    "swingup": SwingUp,
    "goal": Goal,
    "gymnasium": EnvironmentTask,
}
NETWORKS: dict[str, type[NetworkConfig]] = {
    "experts": Experts,
    "gas": NeuralGas,
}
UPDATES: dict[str, type[UpdateConfig]] = {
    "online": Online,
    "replay": Replay,
    "fitted": Fitted,
}
