"""A candidate: one record of named features, for objects small and large."""

import numpy as np

# Each is 0 where it was not measured.
GEOMETRY_FEATURES = (
    "nadir",
    "steep",  # its square, which singles out the first return
    "nadir_shadow",
    "nadir_dark_before",  # there an object's own scour shows before it
    "water",
)
STAGE_FEATURES = (
    "highlight",  # neutrosophic T
    "indeterminacy",  # neutrosophic I, over the highlight
    "glow",  # mean brightness over 0.7 m
    "glare",  # the same with no logarithm, since the brightest things need no shadow
    "ridge",  # a thin straight highlight, at any angle
    "shadow",
    "blackness",  # of the shadow, against the seabed's level and not its roughness
    "shadow_length",
    "pair",  # the lesser of highlight and shadow
    "echo_rank",  # among the whole tile's seabed
    "shadow_rank",
    "dark_before",  # a hollow is dark before it is bright
    "sparsity",  # of its patch, among the seabed's
    "diffusion_distance",
    "fractal",
    "bright_line",  # how far each carries on beyond the candidate
    "dark_line",
    "breadth",  # of highlight and shadow, along track
    "crowd",
    "roughness",
    "blank",
    *GEOMETRY_FEATURES,
)
PROPOSER_FEATURES = ("proposal", "rarity")
VERIFIER_FEATURES = ("verdict", "conviction")  # the second is the first, from 0 to the surest that is taught
LARGE_FEATURES = (
    "brightness",
    "deep_shadow",
    "largest_part",
    "wholeness",  # that part's share of it
    "lit",  # the share of its rows with a highlight
    "paired",  # and with a shadow behind that
    "surroundings",  # how odd the seabed before it was
)
FEATURES = (*STAGE_FEATURES, *PROPOSER_FEATURES, *VERIFIER_FEATURES, *LARGE_FEATURES)

# How far a candidate was examined, and so which features it has.
STAGES, PROPOSED, VERIFIED, LARGE = range(4)
DEPTHS = {
    "stages": STAGE_FEATURES,
    "proposed": (*STAGE_FEATURES, *PROPOSER_FEATURES),
    "verified": (*STAGE_FEATURES, *PROPOSER_FEATURES, *VERIFIER_FEATURES),
    "large": LARGE_FEATURES,
}
# Either of two witnesses may also speak alone for a candidate that it has seen, and the highest logit counts.
# Weighed together, brightness outvotes a dull object's shape, and the networks a shape that is new to them.
WITNESSES = {"stages alone": STAGE_FEATURES, "verifier alone": ("verdict",)}
MODELS = DEPTHS | WITNESSES
# A small candidate's place is a cell of its tile's 24 cm grid. `bottom` is as the tile has it in that row.
CANDIDATE = np.dtype(
    [(name, np.float32) for name in (*FEATURES, "depth", "row", "column", "shadow_end", "saliency", "bottom")]
)


def blank_candidates(count: int) -> np.ndarray:
    """All zeros. numpy's own way visits every field, which takes longer than scoring them."""
    return np.ndarray(count, CANDIDATE, bytearray(count * CANDIDATE.itemsize))
