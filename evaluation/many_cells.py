"""The time and the peak memory of each command on an .h5ad of 200,000 synthetic cells and 20,000 genes, 5% nonzero.

    python evaluation/many_cells.py [--cells 200000]

It needs 4 GB of disk. Each of 30 types, in 6 families, shifts the rates of a few hundred genes. The rarest has 0.3% of
the cells.
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata
import numpy as np
import pandas as pd
from scipy import sparse
from tables import heading, row

import hastcw

GENES, FAMILIES, TYPES, NONZERO = 20_000, 6, 30, 0.05


def write_cells(path: Path, count: int) -> None:
    random = np.random.default_rng(0)

    def shifts(rows: int, share: float) -> np.ndarray:
        return random.normal(0, 1.5, (rows, GENES)) * (random.random((rows, GENES)) < share)

    rates = np.exp(random.normal(0, 1.5, GENES) + shifts(FAMILIES, 0.03).repeat(5, 0) + shifts(TYPES, 0.005))
    rates *= 1.4 * NONZERO * GENES / rates.sum(1, keepdims=True)
    shares = random.permutation(np.geomspace(1, 40, TYPES))
    types = random.choice(TYPES, count, p=shares / shares.sum())
    parts = (rates[some] * random.lognormal(0, 0.3, (len(some), 1)) for some in np.array_split(types, count // 500))
    x = sparse.vstack([sparse.csr_array(random.poisson(part).astype(np.float32)) for part in parts])
    obs = pd.DataFrame({"label": [f"type {one}" for one in types]}, [f"cell {one}" for one in range(count)])
    anndata.AnnData(x, obs, pd.DataFrame(index=[f"gene {column}" for column in range(GENES)])).write_h5ad(path)
    print(f"{x.nnz / count / GENES:.1%} of the values are nonzero.", flush=True)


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
    parser.add_argument("--cells", type=int, default=200_000)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        cells, tree, run = (Path(scratch, name) for name in ("cells.h5ad", "tree.csv", "run"))
        with ProcessPoolExecutor(1) as apart:  # or its memory would count towards the commands'
            apart.submit(write_cells, cells, given.cells).result()
        tree.write_text("child,parent\n" + "".join(f"type {one},family {one // 5}\n" for one in range(TYPES)))
        heading("command", "seconds", "CPU seconds", "peak memory, GB")
        measure("`check`", "check", cells)
        measure("`train`", "train", cells, "--tree", tree, "--out", run)
        measure("`predict --out`", "predict", run, cells, "--out", Path(scratch, "answered.h5ad"))
        print(f"Top-1 out of fold: {hastcw.load(run).score()['top1']:.3f}")


if __name__ == "__main__":
    main()
