"""Paper B's tests of QSFLA-NSM as a minimiser, beside pymoo's, at equal evaluations."""

import os
from itertools import permutations

import numpy as np
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from sklearn.datasets import load_iris

from benchmarks.timing import show
from onboard import methods
from onboard.desk.learning.evaluation import in_parallel

RUNS, DIMENSIONS, POPULATION = 10, 10, 50
IRIS_RUNS = 60
IRIS = load_iris()
PEERS = {
    "GA": lambda: GA(POPULATION, eliminate_duplicates=False),
    "PSO": lambda: PSO(POPULATION, adaptive=False, w=0.73, c1=1.5, c2=1.5),
    "DE": lambda: DE(POPULATION, variant="DE/rand/1/bin", CR=0.3),
}


# Each function takes points along its last axis.
def griewank(x):
    return 1 + (x**2).sum(-1) / 4000 - np.cos(x / np.sqrt(np.arange(1, DIMENSIONS + 1))).prod(-1)


def rastrigin(x):
    return (x**2 - 10 * np.cos(2 * np.pi * x) + 10).sum(-1)


def ackley(x):
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt((x**2).mean(-1))) - np.exp(np.cos(2 * np.pi * x).mean(-1))


def rosenbrock(x):
    return (100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + (x[..., :-1] - 1) ** 2).sum(-1)


def to_centres(x):
    return np.linalg.norm(IRIS.data[:, None] - x.reshape(*x.shape[:-1], 1, 3, 4), axis=-1)


def iris(x):
    return to_centres(x).min(-1).sum(-1)


def percent_correct(x):
    nearest = to_centres(x).argmin(-1)
    return 100 * max(np.mean(np.array(names)[nearest] == IRIS.target) for names in permutations(range(3)))


def cube(reach):
    return np.full(DIMENSIONS, -reach), np.full(DIMENSIONS, reach)


# Bounds, the number of global rounds, and what is reported of the best point.
TASKS = {
    griewank: (cube(600), 200, griewank),
    rastrigin: (cube(5.12), 200, rastrigin),
    ackley: (cube(32.768), 200, ackley),
    rosenbrock: (cube(2.048), 200, rosenbrock),
    iris: ((np.tile(IRIS.data.min(0), 3), np.tile(IRIS.data.max(0), 3)), 20, percent_correct),
}


class Task(Problem):
    def __init__(self, cost, low, high):
        super().__init__(n_var=len(low), n_obj=1, xl=low, xu=high)
        self.cost = cost

    def _evaluate(self, x, out, *_, **__):
        out["F"] = self.cost(x)


def one_run(item):
    """The evaluations that the frogs used, and then each optimiser's result with as many."""
    (cost, seed), calls = item, []
    bounds, rounds, report = TASKS[cost]
    best, _ = methods.minimise(
        lambda x: calls.append(None) or cost(x), *bounds, frogs=POPULATION, global_rounds=rounds, seed=seed
    )
    others = [
        minimize(Task(cost, *bounds), make(), ("n_eval", len(calls)), seed=seed).X for make in PEERS.values()
    ]
    return len(calls), *map(report, (best, *others))


def optimisers():
    items = [(cost, seed) for cost in TASKS for seed in range(RUNS)]
    means = np.reshape(list(in_parallel(one_run, items, os.cpu_count())), (len(TASKS), RUNS, -1)).mean(axis=1)
    rows = [
        [
            cost.__name__ + ", % correct" * (cost is iris),
            f"{calls:.0f}",
            *(f"{value:.3g}" for value in results),
        ]
        for cost, (calls, *results) in zip(TASKS, means, strict=True)
    ]
    show(f"Mean of {RUNS} runs", ["", "evaluations", "QSFLA-NSM", *PEERS], rows)
    more_irises()


def more_irises():
    """A run that merges two species scores about 55%, so a mean of ten hangs on how many it holds."""
    items = [(iris, seed) for seed in range(IRIS_RUNS)]
    percents = np.array(list(in_parallel(one_run, items, os.cpu_count())))[:, 1:]
    figures = {
        "mean": percents.mean(0),
        "median": np.median(percents, 0),
        "runs under 80": (percents < 80).sum(0),
    }
    rows = [[name, *(f"{value:.3g}" for value in values)] for name, values in figures.items()]
    show(f"Iris, % correct in {IRIS_RUNS} runs", ["", "QSFLA-NSM", *PEERS], rows)
