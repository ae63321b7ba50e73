"""The two published methods on plain arrays, built from the kernels that the detector runs."""

from onboard.methods.denoising import denoise, segment
from onboard.methods.minimiser import minimise
from onboard.methods.neutrosophic import NeutrosophicImage, neutrosophic
from onboard.methods.targets import PAPER, PLAIN_DIFFUSION, Multiscale, Product, Targets, find_targets

__all__ = [
    "PAPER",
    "PLAIN_DIFFUSION",
    "Multiscale",
    "NeutrosophicImage",
    "Product",
    "Targets",
    "denoise",
    "find_targets",
    "minimise",
    "neutrosophic",
    "segment",
]
