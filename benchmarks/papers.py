"""Reruns the experiments of both papers. With no --only, every part runs."""

import argparse
import time

from benchmarks import optimisers, paper_a, paper_b
from onboard.core.warm_up import warm_up


def main():
    parts = (paper_a.targets, paper_a.nystrom, paper_b.denoising, paper_b.frogs, paper_b.outlines)
    by_name = {part.__name__: part for part in (*parts, optimisers.optimisers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=by_name, default=by_name)
    names, started_s = parser.parse_args().only, time.monotonic()
    warm_up()
    for name in names:
        by_name[name]()
    print(f"\nThat took {time.monotonic() - started_s:.0f} s.")


if __name__ == "__main__":
    main()
