"""The built-in seeds, fitness functions and operators. They use only evosub's public names."""

from evosub_plugins.crossover import Uniform, blend, one_point
from evosub_plugins.fitness import Fisher, accuracy, f1, margin, mse
from evosub_plugins.initializers import every_niche, truncate_concatenate
from evosub_plugins.mutation import Bend, Drop, Insert, Mix, Rescale, Rewhiten, Rotate, Swap
from evosub_plugins.seeds import GDS, OMSM, Ridge
from evosub_plugins.selection import Tournament, niche, rank

__all__ = [
    "GDS",
    "OMSM",
    "Bend",
    "Drop",
    "Fisher",
    "Insert",
    "Mix",
    "Rescale",
    "Rewhiten",
    "Ridge",
    "Rotate",
    "Swap",
    "Tournament",
    "Uniform",
    "accuracy",
    "blend",
    "every_niche",
    "f1",
    "margin",
    "mse",
    "niche",
    "one_point",
    "rank",
    "truncate_concatenate",
]
