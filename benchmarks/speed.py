"""Speed and memory on one core. With no --only, every part runs."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.timing import keep_to_one_core


def main():
    # Libraries size their thread pools when they are imported.
    keep_to_one_core()
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    from benchmarks import assembly, interfaces, live, peers, scaling, tiles
    from onboard.core.warm_up import warm_up

    parts = (
        peers.peers,
        tiles.stages,
        tiles.tiles,
        tiles.crowded,
        live.live,
        scaling.start_up,
        scaling.samples,
    )
    parts += (scaling.lengths, interfaces.readers, interfaces.outputs, interfaces.requests, assembly.assembly)
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=by_name, default=by_name)
    names = parser.parse_args().only
    warm_up()
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            by_name[name](Path(folder))


if __name__ == "__main__":
    main()
