"""How long `hastcw predict` takes on 1,000 rows in a new process, against `import torch` in another.

python evaluation/cold_start.py RUN DATA.npz
"""

import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tables import heading, row

ROWS, REPEATS = 1000, 7


def seconds(*arguments: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("data", type=Path)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch, np.load(given.data) as data:
        np.savez(rows := Path(scratch, "rows.npz"), x=np.random.default_rng(0).permutation(data["x"])[:ROWS])
        pairs = [
            (seconds("-m", "hastcw", "predict", given.run, rows), seconds("-c", "import torch")) for _ in range(REPEATS)
        ]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    heading("`predict`, seconds", "`import torch`", "ratio")
    row(f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}")


if __name__ == "__main__":
    main()
