"""Time qrig beside its peers, and print the ratios as Markdown."""

import argparse
import multiprocessing
import os
import platform
import tempfile
from pathlib import Path

from benchmarks.processes import Plan
from benchmarks.table import print_part

PARTS = ("training", "environments", "commands", "realtime", "scaling")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="parts to run")
    parser.add_argument("--peers", type=Path, help="the Python of the peers' environment")
    parser.add_argument("--seeds", type=int, default=20, help="how many (default: 20)")
    parser.add_argument("--first-seed", type=int, default=2000, help="none was tuned on from here")
    given = parser.parse_args()
    if given.seeds < 1 or given.first_seed < 0:
        parser.error("--seeds is at least 1, and --first-seed at least 0")
    if given.peers and not given.peers.is_file():
        parser.error(f"--peers: {given.peers} is not a file. Give that environment's bin/python.")

    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    for part in given.only:
        print(f"\n## {part} (load {os.getloadavg()[0]:.1f} at its start)\n", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            # A process for each part, so that none inherits another's memory.
            plan = Plan(seeds, given.peers and given.peers.absolute(), Path(folder))
            process = multiprocessing.get_context("spawn").Process(
                None, print_part, args=(part, plan)
            )
            process.start()
            process.join()
        if process.exitcode:
            raise SystemExit(f"The part {part!r} failed.")


if __name__ == "__main__":
    main()
