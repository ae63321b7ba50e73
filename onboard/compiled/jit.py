"""The decorator for every kernel, with a disk cache that cannot go stale."""

import hashlib
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import cast

import numba

from onboard.compiled.loading import KernelCache
from onboard.compiled.location import cache_root, discard_damaged, seal

# Reordering is allowed, so that sums vectorise; assuming away NaN and infinity is not.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_directories: dict[Path, bool] = {}  # those in use, and whether each held damage
_PACKAGE_PARENT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(rb"^from (onboard\.[\w.]+) import", re.MULTILINE)


@cache
def source_digest(module: str) -> str:
    """A hash of a module and all it imports from this package.

    numba looks only at the file that defines a kernel, and would keep serving code compiled
    from an older callee.
    """
    path = _PACKAGE_PARENT.joinpath(*module.split("."))
    source = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes()
    imported = "".join(source_digest(name.decode()) for name in _OWN_IMPORT.findall(source))
    return hashlib.sha256(source + imported.encode() + numba.__version__.encode()).hexdigest()[:16]


@cache
def cache_directory(module: str) -> Path | None:
    """Where a module's kernels are kept, or None if that place cannot be written."""
    directory = cache_root() / f"{module}-{source_digest(module)}"
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    if not os.access(directory, os.W_OK):
        return None
    _directories[directory] = discard_damaged(directory)
    return directory


def was_damaged() -> bool:
    """Whether any kernel of this process has had to be thrown away."""
    return any(_directories.values())


def seal_cache() -> None:
    """Checksum all that this process has compiled or loaded, so that later damage is noticed."""
    for directory in _directories:
        seal(directory)
        _directories[directory] = False


def kernel[**Parameters, Result](function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Compile on first use, and keep the machine code on disk."""
    compiled = numba.njit(fastmath=_FAST_MATH, error_model="numpy", nogil=True, no_cfunc_wrapper=True)(
        function
    )
    if directory := cache_directory(function.__module__):
        # The setting is global, and other numba code in the process must not inherit it.
        previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(directory)
        try:
            compiled._cache = KernelCache(function)
        finally:
            numba.config.CACHE_DIR = previous
    # numba would compile a kernel afresh for each constant that another kernel passes it.
    template_for = compiled.get_call_template
    compiled.get_call_template = lambda kinds, named: template_for(
        tuple(map(numba.types.unliteral, kinds)), named
    )
    return cast(Callable[Parameters, Result], compiled)


def helper[**Parameters, Result](function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """A small function that kernels absorb, so that loops round it still vectorise."""
    compiled = numba.njit(fastmath=_FAST_MATH, error_model="numpy", forceinline=True, no_cfunc_wrapper=True)(
        function
    )
    return cast(Callable[Parameters, Result], compiled)


def template[**Parameters, Result](function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """A function that takes another as an argument. It is pasted into its caller, which stays cacheable."""
    return cast(Callable[Parameters, Result], numba.njit(inline="always")(function))
