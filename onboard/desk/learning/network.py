"""The verifier as a PyTorch model: fitting it, and turning it into the matrices that numba runs."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from onboard.desk.learning.examples import (
    CHIP_LEVELS,
    CLUTTER,
    PASTED_OBJECT,
    PASTED_STONE,
    PLAIN_CLUTTER,
    REAL_OBJECT,
    Examples,
)
from onboard.detect.verifier import FEATURES, HIDDEN, LAYERS

BATCH = 128
_REAL_SHARE, _PASTED_SHARE = 0.17, 0.2
_LEARNING_RATE, _ADAPTING_RATE = 4e-3, 5e-4
_WEIGHT_DECAY = 0.05
# A stone is worth reporting, but ranks below what is plainly made.
_TARGETS = {REAL_OBJECT: 0.99, PASTED_OBJECT: 0.99, PASTED_STONE: 0.6, CLUTTER: 0.002, PLAIN_CLUTTER: 0.002}
_MINING_ROUNDS = 4
_MINING_FLOOR = 0.08  # an easy example's chance of being drawn, against 1 for the hardest


class Network(nn.Module):
    def __init__(self, is_normalised: bool) -> None:
        super().__init__()
        inputs = (1, *(outputs for _, _, outputs in LAYERS))
        self.convolutions = nn.ModuleList(
            nn.Conv2d(channels, outputs, size, stride, 1)
            for channels, (size, stride, outputs) in zip(inputs, LAYERS, strict=False)
        )
        self.norms = nn.ModuleList(
            nn.BatchNorm2d(outputs) if is_normalised else nn.Identity() for _, _, outputs in LAYERS
        )
        self.dropout = nn.Dropout(0.2)
        self.hidden, self.output = nn.Linear(FEATURES, HIDDEN), nn.Linear(HIDDEN, 1)

    def forward(self, chips: torch.Tensor) -> torch.Tensor:
        features = chips[:, None].contiguous(memory_format=torch.channels_last)
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            features = norm(convolution(features)).relu()
        flat = self.dropout(features.permute(0, 2, 3, 1).flatten(1))
        logits: torch.Tensor = self.output(self.hidden(flat).relu())[:, 0]
        return logits

    def _layers(self) -> dict[str, nn.Module]:
        return {f"convolution{index}": layer for index, layer in enumerate(self.convolutions)} | {
            "hidden": self.hidden,
            "output": self.output,
        }

    def matrices(self) -> dict[str, np.ndarray]:
        """With the batch norms folded in."""
        layers = self.eval()._layers()
        for index, (convolution, norm) in enumerate(zip(self.convolutions, self.norms, strict=True)):
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                layers[f"convolution{index}"] = nn.utils.fuse_conv_bn_eval(convolution, norm)
        matrices = {}
        for name, layer in layers.items():
            weight, bias = (parameter.detach().numpy() for parameter in layer.parameters())
            matrices[name] = np.vstack((np.moveaxis(weight, 1, -1).reshape(len(weight), -1).T, bias))
        return matrices

    def load(self, matrices: dict[str, np.ndarray]) -> None:
        for name, layer in self._layers().items():
            weight, bias = layer.parameters()
            channels_last = matrices[name][:-1].T.reshape(weight.shape[0], *weight.shape[2:], weight.shape[1])
            weight.data, bias.data = (
                torch.tensor(np.moveaxis(channels_last, -1, 1).copy()),
                torch.tensor(matrices[name][-1]),
            )


@torch.no_grad()
def predict(network: Network, examples: Examples, chosen: np.ndarray) -> np.ndarray:
    network.eval()
    batches = np.array_split(chosen, len(chosen) // 512 + 1)
    return np.concatenate(
        [network(torch.from_numpy(examples.chips[batch]) / CHIP_LEVELS).numpy() for batch in batches]
    )


def _varied(chips: torch.Tensor) -> torch.Tensor:
    half = len(chips) // 2
    order = torch.randperm(len(chips))[:half]
    chips[order] = chips[order].flip(1)
    chips = chips.roll((int(torch.randint(-1, 2, ())), int(torch.randint(-2, 3, ()))), (1, 2))
    bright, dark = (torch.exp(0.15 * torch.randn(len(chips), 1, 1)) for _ in range(2))
    return chips * torch.where(chips > 0, bright, dark)


def fit(
    examples: Examples,
    steps: int,
    seed: int,
    start: dict[str, np.ndarray] | None,
    on_step: Callable[[], object],
) -> Network:
    """Train afresh, or gently from `start`. Clutter that fools the network is drawn more often."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    network = Network(is_normalised=start is None)
    if start:
        network.load(start)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    rate = _ADAPTING_RATE if start else _LEARNING_RATE
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps, pct_start=0.15)
    groups = ((REAL_OBJECT,), (PASTED_OBJECT, PASTED_STONE), (CLUTTER, PLAIN_CLUTTER))
    real, pasted, clutter = (np.flatnonzero(np.isin(examples.kinds, kinds)) for kinds in groups)
    counts = [round(BATCH * _REAL_SHARE), round(BATCH * _PASTED_SHARE)]
    labels = torch.tensor([_TARGETS[kind] for kind in examples.kinds.tolist()])
    chances = np.ones(len(clutter))
    for mining_round, round_steps in enumerate(np.array_split(np.arange(steps), _MINING_ROUNDS)):
        if mining_round:
            chances = _MINING_FLOOR + 1 / (1 + np.exp(-predict(network, examples, clutter).astype(float)))
        draws = np.hstack(
            (
                random.choice(real if len(real) else pasted, (len(round_steps), counts[0])),
                random.choice(pasted if len(pasted) else real, (len(round_steps), counts[1])),
                random.choice(clutter, (len(round_steps), BATCH - sum(counts)), p=chances / chances.sum()),
            )
        )
        network.train()
        for batch in draws:
            logits = network(_varied(torch.from_numpy(examples.chips[batch]) / CHIP_LEVELS))
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(logits, labels[batch]).backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            schedule.step()
            on_step()
    return network
