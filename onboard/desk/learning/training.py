"""From labelled frames to weights: the proposer, the verifier on its proposals, the scorer, then coverage."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from numpy.random import Generator

from drivers.records import InputError
from onboard.desk.learning import network
from onboard.desk.learning.calibration import UNFITTED, fit_scorer
from onboard.desk.learning.chance_fit import fit_chances
from onboard.desk.learning.evaluation import in_parallel
from onboard.desk.learning.examples import (
    OBJECTS,
    Examples,
    MapExample,
    large_examples,
    map_example,
    scored_examples,
    view_examples,
)
from onboard.desk.learning.frames import Frame
from onboard.desk.learning.lessons import Teacher
from onboard.desk.learning.strips import Kind, Strip, sides_of
from onboard.desk.learning.trials import draw_trial, outcomes_of
from onboard.detect.chances import ChanceModel
from onboard.detect.network import Network
from onboard.detect.scorer import Scorer
from onboard.detect.search import Method
from onboard.detect.weights import Weights, shipped_weights

STEPS, ADAPTING_STEPS = 14_000, 3600
_ADAPTED_SHARE = 1 / 3
_STRIPS_A_STEP = 1.25
_PROPOSER_SHARE = 0.5  # of the steps and of the strips
_MOST_STRIPS = 30_000  # memory is bounded by this, however many frames and steps there are
_SCORER_STRIPS, _LONG_STRIPS = 2500, 600
_TRIALS_A_STEP, _FEWEST_TRIALS_AFRESH, _MOST_TRIALS = 0.6, 1000, 9000
_HELD_OUT_EVERY, _FEWEST_TO_HOLD_OUT = 6, 24
_MOST_FRAMES = 1500  # of those with no label; a sample of them is as good as all


@dataclass(frozen=True)
class Plan:
    """How to train."""

    steps: int = STEPS
    start: Weights | None = None  # adapt these networks, and keep their scorer
    seed: int = 0
    jobs: int = 1
    on_progress: Callable[[float], object] = lambda _: None  # told each further share of the work


def _each[Result](
    work: Callable[[int, Generator], Result], count: int, stage: int, share: float, plan: Plan
) -> Iterator[Result]:
    """Each piece of work has its own seed, so the result does not depend on the number of processes."""
    for result in in_parallel(
        lambda index: work(index, np.random.default_rng([plan.seed, stage, index])), range(count), plan.jobs
    ):
        plan.on_progress(share / count)
        yield result


def teachers_of(frames: Sequence[Frame], jobs: int) -> tuple[Teacher, Teacher]:
    """One for the networks, and one for the scorer from frames that the first never shows."""
    unlabelled = [frame for frame in frames if not frame.boxes and not frame.rejected]
    spare = set(unlabelled) - set(unlabelled[:: len(unlabelled) // _MOST_FRAMES + 1])
    sides = list(in_parallel(sides_of, [frame for frame in frames if frame not in spare], jobs))
    held_out = sides[::_HELD_OUT_EVERY]
    if len(sides) >= _FEWEST_TO_HOLD_OUT:
        del sides[::_HELD_OUT_EVERY]
    first, second = (Teacher([side for pair in part for side in pair]) for part in (sides, held_out))
    return first, second


def train_scorer(teacher: Teacher, weights: Weights, plan: Plan, without: str | None = None) -> Scorer:
    """For these networks. `without` leaves a stage out, for the ablation."""
    method = Method(0.0, replace(weights, scorer=UNFITTED), without=without)

    def small(_: int, random: Generator) -> tuple[Examples, Examples]:
        # No stage measures ringing, so metal objects would only teach the scorer to disregard shadows.
        strip = teacher.tile_strip(random, may_ring=False)
        return scored_examples(strip, replace(method, has_network=False)), scored_examples(strip, method)

    plain, networked = zip(*_each(small, _SCORER_STRIPS, 2, 0.08, plan), strict=True)
    large = _each(lambda _, random: large_examples(teacher.long_strip(random)), _LONG_STRIPS, 3, 0.07, plan)
    return fit_scorer(Examples.joined(plain), Examples.joined(networked), Examples.joined(list(large)))


def train_chances(teacher: Teacher, weights: Weights, plan: Plan) -> ChanceModel:
    """For this detector. Adapting moves the model only a little, since one site shows few conditions."""
    count = min(math.ceil(_TRIALS_A_STEP * plan.steps), _MOST_TRIALS)
    trials = _each(lambda _, random: outcomes_of(draw_trial(teacher, random), weights), count, 4, 0.1, plan)
    start = weights.chances if plan.start or count < _FEWEST_TRIALS_AFRESH else None
    return fit_chances(np.concatenate(list(trials)), start, plan.seed)


def part_way(start: Network, adapted: Network) -> Network:
    """A weighted mean of their weights. A network that follows one site all the way forgets the others."""
    pairs = zip(start.matrices, adapted.matrices, strict=True)
    return Network(start.layers, [before + _ADAPTED_SHARE * (after - before) for before, after in pairs])


def train(frames: Sequence[Frame], plan: Plan) -> Weights:
    """Every fitted number of the detector."""
    torch.set_num_threads(min(plan.jobs, 4))
    teacher, held_out = teachers_of(frames, plan.jobs)
    start = plan.start
    count = min(math.ceil(_STRIPS_A_STEP * plan.steps), _MOST_STRIPS)

    def for_proposer(_: int, random: Generator) -> tuple[Strip, MapExample | None]:
        return (strip := teacher.tile_strip(random)), map_example(strip, random)

    strips, maps = zip(*_each(for_proposer, math.ceil(_PROPOSER_SHARE * count), 0, 0.16, plan), strict=True)
    if not any(maps):
        raise InputError(f"{frames[0].path.parent}: its frames are too short to train on")
    steps = math.ceil(_PROPOSER_SHARE * plan.steps)
    on_step = partial(plan.on_progress, 0.15 / steps)
    proposer = network.fit_proposer(
        list(filter(None, maps)), steps, plan.seed, start.proposer if start else None, on_step
    )
    verifier = (
        start.verifier if start else network.Model(network.VERIFIER, None, network.VIEW.channels).network()
    )
    method = Method(
        0.0,
        Weights(
            proposer,
            verifier,
            start.view if start else network.VIEW,
            UNFITTED,
            (start or shipped_weights()).chances,
        ),
    )

    def for_verifier(index: int, random: Generator) -> Examples:
        return view_examples(strips[index] if index < len(strips) else teacher.tile_strip(random), method)

    views = Examples.joined(list(_each(for_verifier, count, 1, 0.16, plan)))
    if not (views.kinds == Kind.CLUTTER).any() or not np.isin(views.kinds, OBJECTS).any():
        raise InputError(
            f"{frames[0].path.parent}: training needs objects that can be seen, and seabed without any"
        )
    on_step = partial(plan.on_progress, 0.28 / plan.steps)
    verifier = network.fit_verifier(
        views, method.weights.view, plan.steps, plan.seed, start.verifier if start else None, on_step
    )
    if start:
        proposer, verifier = part_way(start.proposer, proposer), part_way(start.verifier, verifier)
    weights = replace(method.weights, proposer=proposer, verifier=verifier)
    weights = replace(weights, scorer=start.scorer if start else train_scorer(held_out, weights, plan))
    return replace(weights, chances=train_chances(Teacher([*teacher.sides, *held_out.sides]), weights, plan))
