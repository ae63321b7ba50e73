"""Whether the hot kernels compile to vector arithmetic on this processor, with no library exp or log."""

import platform
import re

import numba

from benchmarks.timing import show
from onboard.compiled import images
from onboard.core.warm_up import warm_up
from onboard.detect import diffusion, maps, network, nonlocal_means, shadow
from onboard.swath import amplitude, gain, resample

# Each with the kernels that it calls.
HOT = (
    resample.resample,
    amplitude.to_levels,
    gain.remove_profiles,
    images.box_mean,
    maps.stage_arrays,
    shadow.shadow_behind,
    diffusion.extend,
    network.run_layers,
    nonlocal_means.non_local_means,
)
_AVX = r"\bv(add|sub|mul|min|max|fn?m(add|sub)\d+)ps\b.*[yz]mm"
_NEON = r"\bf(add|sub|mul|mla|mls|min|max|minnm|maxnm|cmgt|cmge)\s+v\d+\.4s"
_LIBRARY_CALL = r"\b(exp|log|pow)f?\b"


def assembly(_=None):
    warm_up()
    rows = []
    for kernel in HOT:
        # A kernel that was loaded from the cache has no assembly to show.
        fresh = numba.jit(**kernel.targetoptions)(kernel.py_func)
        fresh.compile(kernel.signatures[0])
        text = fresh.inspect_asm(kernel.signatures[0])
        counts = (len(re.findall(pattern, text)) for pattern in (f"{_AVX}|{_NEON}", _LIBRARY_CALL))
        rows.append([kernel.__name__, *counts])
    show(
        f"Assembly on {platform.machine()}", ["kernel", "vector instructions", "exp, log or pow calls"], rows
    )


if __name__ == "__main__":
    assembly()
