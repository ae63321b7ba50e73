"""The two networks as PyTorch models: fitting them, and turning them into the matrices that numba runs."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, pad, softplus

from onboard.desk.learning.descent import Descent
from onboard.desk.learning.examples import LEVELS, MOST_OBJECTS, TARGETS, Examples, MapExample
from onboard.desk.learning.strips import Kind
from onboard.detect.network import STEEPEST_SINE, Layer, Network
from onboard.detect.weights import View

PROPOSER = (
    Layer(4, 4, 16, stride=2, padding=1),
    Layer(3, 3, 15, stride=2, padding=1, adds_angle=True),
    Layer(3, 3, 16, padding=1),
    Layer(3, 3, 16, padding=2, dilation=2),
    Layer(1, 1, 1),
)
VIEW = View(zoom=2, rows=48, columns=64, lead=22, channels=2)
VERIFIER = (
    Layer(4, 4, 16, stride=2, padding=1),
    Layer(3, 3, 32, stride=2, padding=1),
    Layer(3, 3, 31, stride=2, padding=1, adds_angle=True),
    Layer(3, 3, 32, padding=1),
    Layer(3, 3, 47, adds_angle=True),
    Layer(3, 3, 64),
    Layer(1, 1, 1),
)
MAP_BATCH, VIEW_BATCH = 8, 64
_REAL_SHARE, _CAST_SHARE = 0.1, 0.33
_PROPOSER_RATE, _VERIFIER_RATE, _ADAPTING_SHARE = 1e-2, 4e-3, 0.25
_SEABED_WEIGHT = 0.3  # a proposal that is missed cannot be mended later
_PRIOR_LOGIT = -5.0
_BLURRED_SHARE, _MOST_BLUR = 0.6, 0.8  # of the proposer's pictures; the verifier's detail is its use
_MINING_ROUNDS = 3
_MINING_FLOOR = 0.1  # an easy example's chance of being drawn, against 1 for the hardest


class Model(nn.Module):
    """A `Network` that can be trained: afresh with batch norms, or from `start` without."""

    def __init__(self, layers: Sequence[Layer], start: Network | None, channels: int = 1) -> None:
        super().__init__()
        self.layers = start.layers if start else tuple(layers)
        inputs = (start.inputs if start else channels, *(layer.channels for layer in self.layers))
        self.convolutions = [
            nn.Conv2d(
                count,
                layer.outputs,
                (layer.rows, layer.columns),
                layer.stride,
                layer.padding,
                layer.dilation,
            )
            for count, layer in zip(inputs, self.layers, strict=False)
        ]
        self.norms = [nn.Identity() if start else nn.BatchNorm2d(layer.outputs) for layer in self.layers[:-1]]
        self.parts = nn.ModuleList([*self.norms, *self.convolutions])  # so that torch finds their weights
        for convolution, matrix in zip(self.convolutions, start.matrices if start else (), strict=False):
            weight, bias = convolution.parameters()
            channels_last = matrix[:-1].T.reshape(len(weight), *weight.shape[2:], weight.shape[1])
            weight.data, bias.data = (
                torch.tensor(np.moveaxis(channels_last, -1, 1).copy()),
                torch.tensor(matrix[-1]),
            )
        self.to(memory_format=torch.channels_last)

    def forward(self, pictures: torch.Tensor, places: np.ndarray) -> torch.Tensor:
        """Logits for squeezed pictures, with any channels last. `places` has a bottom and a left for each."""
        bottoms, lefts = torch.tensor(places.T, dtype=torch.float32)[..., None, None, None]
        features = pictures.reshape(*pictures.shape[:3], -1).permute(0, 3, 1, 2)
        for layer, convolution, norm in zip(self.layers, self.convolutions, self.norms, strict=False):
            features = norm(convolution(features)).relu_()
            if layer.adds_angle:
                columns = features.shape[3]
                slants = lefts + (torch.arange(columns) + 0.5) * pictures.shape[2] / columns
                sines = (bottoms / slants.clamp(min=1)).clamp(max=STEEPEST_SINE)
                features = torch.cat((features, sines.expand_as(features[:, :1])), 1)
                features = features.contiguous(memory_format=torch.channels_last)
        logits: torch.Tensor = self.convolutions[-1](features)
        return logits[:, 0]

    def network(self) -> Network:
        """With the batch norms folded in."""
        self.eval()
        matrices = []
        for convolution, norm in zip(self.convolutions, [*self.norms, None], strict=True):
            fused = (
                nn.utils.fuse_conv_bn_eval(convolution, norm)
                if isinstance(norm, nn.BatchNorm2d)
                else convolution
            )
            weight, bias = (parameter.detach().numpy() for parameter in fused.parameters())
            matrices.append(np.vstack((np.moveaxis(weight, 1, -1).reshape(len(weight), -1).T, bias)))
        return Network(self.layers, matrices)


def _stepper(model: Model, rate: float, steps: int, is_adapting: bool) -> Callable[[torch.Tensor], None]:
    """Muon's steps are of one size whatever the weights', which suits only a layer with a batch norm."""
    if is_adapting:
        return Descent(model, [], _ADAPTING_SHARE * rate, steps).step
    return Descent(model, [layer.weight for layer in model.convolutions[1:-1]], rate, steps).step


def _varied(pictures: np.ndarray) -> torch.Tensor:
    """Scaled to -1 to 1, with highlights and shadows stronger or weaker, together and each alone."""
    batch = torch.from_numpy(np.ascontiguousarray(pictures)).float()
    both = 0.2 * torch.randn(len(batch), 1, 1, *batch.shape[3:])
    gains = (torch.exp(both + 0.15 * torch.randn_like(both)) / LEVELS for _ in range(2))
    # torch is slow to broadcast over a short last axis.
    bright, dark = (gain.expand_as(batch[:, :1]).contiguous() for gain in gains)
    return batch * dark + batch.relu() * (bright - dark)


def blurred(batch: torch.Tensor) -> torch.Tensor:
    """Some go part of the way to their 3 by 3 means, so that speckle is no cue. Blank cells stay blank."""
    padded = pad(batch, (1, 1, 1, 1), "replicate")
    rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    means = (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9
    parts, chances = torch.rand(2, len(batch), 1, 1)
    return batch + _MOST_BLUR * parts * (chances < _BLURRED_SHARE) * (means - batch) * (batch != 0)


def fit_proposer(
    examples: Sequence[MapExample],
    steps: int,
    seed: int,
    start: Network | None,
    on_step: Callable[[], object],
) -> Network:
    """An object needs one high cell anywhere on its body, since a box does not say where its highlight is."""
    torch.manual_seed(seed)
    random, model = np.random.default_rng(seed), Model(PROPOSER, start)
    if start is None:
        list(model.parameters())[-1].data.fill_(_PRIOR_LOGIT)
    step = _stepper(model, _PROPOSER_RATE, steps, start is not None)
    for chosen in random.integers(len(examples), size=(steps, MAP_BATCH)):
        turns = random.choice((-1, 1), MAP_BATCH)
        turned = [(examples[index], turn) for index, turn in zip(chosen, turns, strict=True)]
        pictures = np.array([example.picture[::turn] for example, turn in turned])
        marks = np.array([example.labels[::turn] for example, turn in turned])
        places = np.array([(example.bottom, example.left) for example, _ in turned])
        logits = model(blurred(_varied(pictures)), places).flatten(1)
        labels = torch.from_numpy(marks).flatten(1).long()
        odds = torch.zeros(MAP_BATCH, MOST_OBJECTS).scatter_add(
            1, labels.clamp(min=0), logits.clamp(max=30).exp()
        )
        highest = torch.full_like(odds, -1e9).scatter_reduce(1, labels.clamp(min=0), logits, "amax")[:, 1:]
        is_object = highest > -1e8
        found = (highest[is_object] + odds[:, 1:][is_object].log()) / 2
        step((softplus(-found).sum() + _SEABED_WEIGHT * softplus(logits[labels == 0]).sum()) / MAP_BATCH)
        on_step()
    return model.network()


@torch.no_grad()
def _chances(model: Model, views: np.ndarray, places: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    model.eval()
    batches = np.array_split(chosen, len(chosen) // 128 + 1)
    return (
        torch.cat(
            [model(torch.from_numpy(views[batch]) / LEVELS, places[batch]).amax((1, 2)) for batch in batches]
        )
        .sigmoid()
        .numpy()
    )


def fit_verifier(
    examples: Examples,
    view: View,
    steps: int,
    seed: int,
    start: Network | None,
    on_step: Callable[[], object],
) -> Network:
    """Clutter that fools the network, or that a reviewer rejected, is drawn more often."""
    torch.manual_seed(seed)
    random, model = np.random.default_rng(seed), Model(VERIFIER, start, view.channels)
    step = _stepper(model, _VERIFIER_RATE, steps, start is not None)
    groups = ((Kind.REAL_OBJECT,), (Kind.CAST_OBJECT, Kind.CAST_STONE), (Kind.CLUTTER, Kind.REJECTED))
    real, cast, clutter = (np.flatnonzero(np.isin(examples.kinds, kinds)) for kinds in groups)
    counts = [round(VIEW_BATCH * _REAL_SHARE), round(VIEW_BATCH * _CAST_SHARE)]
    targets = torch.tensor([TARGETS[kind] for kind in examples.kinds.tolist()])
    places = np.array(
        [view.bottom_and_left(*one) for one in examples.candidates[["bottom", "column"]].tolist()]
    )
    hardness = 1 / (1 + np.exp(-examples.candidates["proposal"][clutter].astype(float)))
    for mining_round, round_steps in enumerate(np.array_split(np.arange(steps), _MINING_ROUNDS)):
        if mining_round:
            hardness = _chances(model, examples.views, places, clutter).astype(float)
        chances = _MINING_FLOOR + hardness + (examples.kinds[clutter] == Kind.REJECTED)
        draws = np.hstack(
            (
                random.choice(real if len(real) else cast, (len(round_steps), counts[0])),
                random.choice(cast if len(cast) else real, (len(round_steps), counts[1])),
                random.choice(
                    clutter, (len(round_steps), VIEW_BATCH - sum(counts)), p=chances / chances.sum()
                ),
            )
        )
        model.train()
        for batch in draws:
            views, is_turned = examples.views[batch], random.random(VIEW_BATCH) < 0.5
            views[is_turned] = views[is_turned, ::-1]
            views = np.roll(views, random.integers(-3, 4, 2), (1, 2))
            logits = model(_varied(views), places[batch]).amax((1, 2))
            step(binary_cross_entropy_with_logits(logits, targets[batch]))
            on_step()
    return model.network()
