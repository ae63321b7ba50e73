"""Where compiled kernels are kept, and whether what is there can be trusted."""

import contextlib
import hashlib
import json
import os
import sys
import zlib
from functools import cache
from pathlib import Path

from llvmlite import binding
from platformdirs import user_cache_path

_CHECKSUMS = "checksums.json"
_PICKLE_END = b"."


@cache
def processor_digest() -> str:
    """All that decides whether machine code from one start will run in the next."""
    asked = [os.environ.get(f"NUMBA_{name}") for name in ("CPU_NAME", "CPU_FEATURES", "BOUNDSCHECK")]
    facts = (
        binding.get_host_cpu_name(),
        binding.get_host_cpu_features().flatten(),
        sys.version_info[:2],
        asked,
    )
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def cache_root() -> Path:
    """A card that is moved to another processor gets another folder."""
    return (
        Path(os.environ.get("SIDEWATCH_CACHE") or user_cache_path("sidewatch"))
        / "kernels"
        / processor_digest()
    )


def seal(directory: Path) -> None:
    """Note the size and checksum of each file that numba has written there."""
    with contextlib.suppress(OSError):
        contents = {
            str(path.relative_to(directory)): path.read_bytes() for path in directory.glob("*/*.nb[ic]")
        }
        checksums = {name: [len(content), zlib.crc32(content)] for name, content in contents.items()}
        (unnamed := directory / f".{os.getpid()}").write_text(json.dumps(checksums))
        unnamed.replace(directory / _CHECKSUMS)


def discard_damaged(directory: Path) -> bool:
    """Remove each kernel that has a damaged file, which numba would fail on or run. True if there was one."""
    try:
        checksums = dict(json.loads((directory / _CHECKSUMS).read_bytes()))
    except OSError, ValueError, TypeError:
        checksums = {}
    is_damaged = False
    for path in list(directory.glob("*/*.nb[ic]")):
        with contextlib.suppress(OSError):
            content, sealed = path.read_bytes(), checksums.get(str(path.relative_to(directory)))
            # An index grows when its kernel is compiled for other types.
            is_sealed = isinstance(sealed, list) and not (
                path.suffix == ".nbi" and [len(content)] > sealed[:1]
            )
            if (
                sealed != [len(content), zlib.crc32(content)]
                if is_sealed
                else not content.endswith(_PICKLE_END)
            ):
                is_damaged = True
                for part in path.parent.glob(f"{path.name.partition('.py3')[0]}.py3*"):
                    part.unlink()
    if is_damaged:
        seal(directory)
    return is_damaged
