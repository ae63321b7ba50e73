"""Where compiled kernels are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_root() -> Path:
    return Path(os.environ.get("SIDEWATCH_CACHE") or user_cache_path("sidewatch")) / "kernels"
