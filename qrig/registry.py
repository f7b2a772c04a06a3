"""Every kind of plant, task, network and update. A new one takes one line here."""

from sim.cartpole import CartPole
from sim.mountain_car import MountainCar
from sim.plant import PlantConfig
from sim.tasks import Balance, Goal, SwingUp, TaskConfig

PLANTS: dict[str, type[PlantConfig]] = {
    "cartpole": CartPole,
    "mountaincar": MountainCar,
}
TASKS: dict[str, type[TaskConfig]] = {
    "balance": Balance,
    "swingup": SwingUp,
    "goal": Goal,
}
