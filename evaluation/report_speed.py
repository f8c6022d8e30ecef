"""Seconds for a first report, with nothing compiled yet, and for a second, beside an older checkout's.

    python evaluation/report_speed.py RUN CHECKOUT

RUN must be a run that both can open, so train it with the older one. Each report is a process of its own.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tables import heading, row


def timed_report(checkout: Path, run: Path, scratch: str) -> tuple[float, float]:
    """Seconds on the clock, and of the CPU in all its processes. What is compiled is kept in `scratch`."""
    command = [sys.executable, "-m", "hastcw", "report", str(run), "--out", f"{tempfile.mkdtemp(dir=scratch)}/a.html"]
    environment = os.environ | {"PYTHONPATH": str(checkout), "NUMBA_CACHE_DIR": scratch, "HASTCW_CACHE": scratch}
    start, before = time.perf_counter(), os.times()
    subprocess.run(command, cwd=checkout, env=environment, check=True)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - start, cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("checkout", type=Path)
    given = parser.parse_args()
    seconds = []
    for checkout in Path(__file__).resolve().parents[1], given.checkout.resolve():
        with tempfile.TemporaryDirectory() as scratch:
            seconds.append([one for _ in range(2) for one in timed_report(checkout, given.run.resolve(), scratch)])
    heading("", "first report", "its CPU time", "second report", "its CPU time")
    for name, figures in zip(["this checkout", "the older one"], seconds, strict=True):
        row(name, *(f"{one:.1f}" for one in figures))
    row("ratio", *(f"{ours / theirs:.2f}" for ours, theirs in zip(*seconds, strict=True)))


if __name__ == "__main__":
    main()
