"""Fits the model of coverage to what became of pasted objects."""

import numpy as np
import torch
from msgspec.structs import replace

from onboard.detect.chances import FEATURES, ChanceModel, ChanceTerms
from onboard.detect.scorer import logit_of

_UNITS = 32
_STEPS, _BATCH, _RATE, _DECAY = 10_000, 1024, 0.01, 0.03
_ADAPTING_RATE, _ADAPTING_OBJECTS_A_STEP = 0.001, 20
# Every object is judged at each of these thresholds. Most users keep the default.
_THRESHOLDS = (0.02, 0.15, 0.3, 0.4, 0.5, 0.5, 0.5, 0.5, 0.6, 0.7, 0.85)
_OUTLYING_SHARE = 0.002
_DECIMALS = 5  # it is stored as text, and further digits would only swell the file
_MEMBERS = 3  # fits from other starts, whose logits are averaged
# Another sonar's features will be a little off, so no sharp edge in them is to be trusted.
_SHAKES = dict.fromkeys(("grain", "signal", "level", "crowding", "sample", "spacing"), 0.5)
_SHAKES |= dict.fromkeys(("headroom", "grain_along", "relief", "patchiness"), 0.4)
_MANY_LOST_SHARE, _RARE_WEIGHT = 0.3, 4  # few trials lose so many pings, so each counts for more
# Some sonars compress their samples. The detector undoes that, so it changes nothing but the exponent.
_COMPRESSED_SHARE, _MOST_COMPRESSION = 0.3, 1.6


def _with_ones(columns: torch.Tensor) -> torch.Tensor:
    return torch.cat((columns, torch.ones(len(columns), 1)), 1)


def fit_chances(outcomes: np.ndarray, start: ChanceModel | None, seed: int) -> ChanceModel:
    """By maximum likelihood, afresh or from `start`."""
    if start and len(outcomes) < _ADAPTING_OBJECTS_A_STEP:
        return start
    torch.manual_seed(seed)
    # Steps are so small that on a busy machine threads would only wait for each other.
    torch.set_num_threads(1)
    if start:
        return ChanceModel(_fitted(outcomes, start))
    is_rare = outcomes["features"][:, FEATURES.index("lost")] > _MANY_LOST_SHARE
    outcomes = np.repeat(outcomes, _MEMBERS * np.where(is_rare, _RARE_WEIGHT, 1))
    random = np.random.default_rng(seed)
    outcomes["features"][:, FEATURES.index("exponent")] += random.uniform(
        0, _MOST_COMPRESSION, len(outcomes)
    ) * (random.random(len(outcomes)) < _COMPRESSED_SHARE)
    members = [_fitted(outcomes, None) for _ in range(_MEMBERS)]

    def joined(rows: list[list[float]]) -> list[float]:
        weights = np.array(rows) / _MEMBERS
        return [*weights[:, :-1].ravel().tolist(), float(weights[:, -1].sum())]

    return ChanceModel(
        replace(
            members[0],
            hidden=[unit for member in members for unit in member.hidden],
            raised=joined([member.raised for member in members]),
            scored=joined([member.scored for member in members]),
            steepness=sum(member.steepness for member in members) / _MEMBERS,
        )
    )


def _fitted(outcomes: np.ndarray, start: ChanceModel | None) -> ChanceTerms:
    lowest, highest = (
        np.array((start.terms.lowest, start.terms.highest))
        if start
        else np.quantile(outcomes["features"], (_OUTLYING_SHARE, 1 - _OUTLYING_SHARE), axis=0)
    )
    # The network is fitted on features that run from -2 to 2, and stored for them as they come.
    spans = np.maximum(highest - lowest, 1e-3) / 4
    scaling = np.eye(len(FEATURES) + 1)
    scaling[:-1] = np.column_stack((np.diag(1 / spans), -(lowest + highest) / 2 / spans))
    held = torch.tensor(np.clip(outcomes["features"], lowest, highest), dtype=torch.float32)
    inputs = _with_ones(held) @ torch.tensor(scaling.T, dtype=torch.float32)
    bars = torch.tensor([logit_of(score) for score in _THRESHOLDS])
    is_found = (torch.tensor(outcomes["logit"].copy())[:, None] >= bars).float()
    seen = torch.tensor(outcomes["seen"].copy())[:, None]
    hidden, outputs, steepness = (
        0.15 * torch.randn(_UNITS, len(scaling)),
        torch.zeros(2, _UNITS + 1),
        torch.ones(1),
    )
    steps, rate = _STEPS, _RATE
    if start:
        hidden = torch.tensor(start.terms.hidden @ np.linalg.inv(scaling), dtype=torch.float32)
        outputs, steepness = (
            torch.tensor((start.terms.raised, start.terms.scored)),
            steepness * start.terms.steepness,
        )
        steps, rate = min(len(outcomes) // _ADAPTING_OBJECTS_A_STEP, _STEPS), _ADAPTING_RATE
    optimiser = torch.optim.AdamW(
        [one.requires_grad_() for one in (hidden, outputs, steepness)], rate, weight_decay=_DECAY
    )
    shakes = torch.tensor([_SHAKES.get(name, 0.0) for name in (*FEATURES, "bias")])
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        rows = torch.randint(len(inputs), (_BATCH,))
        batch = inputs[rows] + shakes * torch.randn(_BATCH, len(shakes))
        raised, scored = (_with_ones(torch.relu(batch @ hidden.T)) @ outputs.T).T[:, :, None]
        chances = seen[rows] * torch.sigmoid(raised) * torch.sigmoid(scored - steepness * bars)
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy(chances.clamp(1e-4, 1 - 1e-4), is_found[rows]).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
    return ChanceTerms(
        list(FEATURES),
        lowest.tolist(),
        highest.tolist(),
        (hidden.detach().numpy() @ scaling).round(_DECIMALS).tolist(),
        outputs[0].tolist(),
        outputs[1].tolist(),
        steepness.item(),
    )
