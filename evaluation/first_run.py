"""The time and the peak memory of each command of a first run, from photos to a report, with every cache empty.

    python evaluation/first_run.py PHOTOS TREE

Run it on an idle machine. The backbone's download is not timed, so train once before.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tables import heading, row


def measure(title: str, *arguments: str | Path) -> None:
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "hastcw", *arguments], stdout=sys.stderr) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{title} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    row(title, f"{time.perf_counter() - start:.0f}", f"{usage.ru_utime + usage.ru_stime:.0f}", f"{peak:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("tree", type=Path)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        os.environ |= {"HASTCW_CACHE": f"{scratch}/cache", "NUMBA_CACHE_DIR": f"{scratch}/numba"}
        train, run = ("train", given.photos, "--tree", given.tree, "--out"), Path(scratch, "run")
        heading("command", "seconds", "CPU seconds", "peak memory, GB")
        measure("`train`", *train, run)
        measure("`score`", "score", run)
        measure("`report`", "report", run, "--out", Path(scratch, "report.html"))
        measure("`train` again, on the cached features", *train, Path(scratch, "again"))


if __name__ == "__main__":
    main()
