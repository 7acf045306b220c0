"""Soak two replicas of swcctl in churn and faults, on loopback. Exits 1 unless every check holds."""

import argparse
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.soak.run import Soak

_COMPLAINTS_SHOWN = 3


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="of churn (default: 10)")
    parser.add_argument("--objects", type=int, default=1000, help="of the five kinds (default: 1000)")
    parser.add_argument("--seed", type=int, default=1, help="of the changes and the faults (default: 1)")
    options = parser.parse_args()
    if not options.minutes >= 1 or options.objects < 5:
        parser.error("it takes --minutes 1 and --objects 5, or more")

    folder = Path(tempfile.mkdtemp(prefix="swcctl-soak-"))
    print(f"Logs are in {folder}, which is kept unless the soak passes.", flush=True)
    with ExitStack() as stack:
        found = Soak(stack, folder, options.objects, options.seed).run(options.minutes * 60)
    for check, complaints in found.items():
        print(f"{check}: {f'FAILED ({len(complaints)})' if complaints else 'ok'}")
        for complaint in complaints[:_COMPLAINTS_SHOWN]:
            print(f"    {complaint}")
    if any(found.values()):
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
