"""Latents laid out on a plane, for the map."""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from hastcw.data.cache import cache_path
from hastcw.errors import HastcwError

FEWEST_FOR_UMAP = 50
UMAP_WORKER = Path(__file__).with_name("umap_worker.py")


def flattened(z: np.ndarray) -> tuple[np.ndarray, str]:
    """(samples, 2) Places from 0 to 1, and how they were found."""
    method = "Placed by the first two principal components."
    if len(z) >= FEWEST_FOR_UMAP and np.ptp(z, axis=0).any():
        z, method = _umap(z), "Placed by UMAP, so the gaps between far islands mean little."
    places = _principal(z)  # which also turns a map to lie along the chart's longer side
    extent = np.ptp(places, axis=0)
    return 0.5 + (places - places.min(0) - extent / 2) / (np.maximum(extent, extent.max() / 2) + 1e-12), method


def _principal(points: np.ndarray) -> np.ndarray:
    directions, lengths, _ = np.linalg.svd(points - points.mean(0), full_matrices=False)
    return np.pad(directions * lengths, [(0, 0), (0, 2)])[:, :2]


def _umap(z: np.ndarray) -> np.ndarray:
    np.save(points := io.BytesIO(), z)
    # By default numba keeps its compiled code beside the package, which may be read-only.
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache_path("numba"))}
    command = [
        sys.executable,
        "-P",
        str(UMAP_WORKER),
    ]  # -P keeps the script's folder off sys.path
    done = subprocess.run(command, input=points.getvalue(), env=environment, capture_output=True, check=False)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise HastcwError(f"UMAP could not lay out the map: {cause}")
    return np.load(io.BytesIO(done.stdout))
