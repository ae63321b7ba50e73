"""Gradient descent for the networks: Muon for their inner layers, and AdamW for the rest."""

from collections.abc import Sequence

import torch
from torch import nn

_WEIGHT_DECAY = 0.05
_WARMING_SHARE = 0.03  # of the steps; the rate then falls evenly to nothing
_MUON_RATE, _MOMENTUM = 0.012, 0.95
_FAINTEST_POWER = 1e-5  # a share of the strongest direction's; a fainter one is not lifted in full


def orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """U V' of a wide matrix U S V'. Each direction then moves as fast, however few examples need it."""
    powers, axes = torch.linalg.eigh(matrix @ matrix.T)
    gains = (powers.clamp(min=0) + _FAINTEST_POWER * powers[-1] + 1e-30).rsqrt()
    result: torch.Tensor = (axes * gains) @ axes.T @ matrix
    return result


class Descent:
    """Takes so many steps. torch's own Muon takes no convolutions."""

    def __init__(self, model: nn.Module, inner: Sequence[torch.Tensor], rate: float, steps: int) -> None:
        self._model, self._rate, self._steps, self._taken = model, rate, steps, 0
        self._momenta = {weight: torch.zeros_like(weight) for weight in inner}
        rest = [weight for weight in model.parameters() if weight not in self._momenta]
        self._adam = torch.optim.AdamW(rest, rate, weight_decay=_WEIGHT_DECAY, fused=True)

    def step(self, loss: torch.Tensor) -> None:
        """Down the gradient of this loss."""
        done, self._taken = (self._taken + 0.5) / self._steps, self._taken + 1
        share = min(done / _WARMING_SHARE, (1 - done) / (1 - _WARMING_SHARE))
        self._model.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self._adam.param_groups[0]["lr"] = share * self._rate
        self._adam.step()
        with torch.no_grad():
            for weight, momentum in self._momenta.items():
                assert weight.grad is not None
                ahead = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)
                change = orthogonalised(ahead.flatten(1)).view(weight.shape)
                weight.sub_(change.add_(weight, alpha=_WEIGHT_DECAY), alpha=share * _MUON_RATE)
