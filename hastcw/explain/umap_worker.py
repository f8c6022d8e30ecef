"""A script that lays out a map with UMAP. It reads the points from stdin and writes their places to stdout, as .npy.

umap-learn and pynndescent declare their functions' types, so numba compiles all of them on import. That takes a minute,
and a map calls few of them. So here numba is not given those types, and compiles each function when it is first called.
This is done in a process of its own, where it cannot reach the user's own UMAP.
"""

import io
import sys
from collections.abc import Callable
from inspect import isfunction
from typing import Any

import numba
import numpy as np

NEIGHBOURS = 30


def on_first_call(jit: Callable[..., Any]) -> Callable[..., Any]:
    """The same decorator of numba's, which ignores signatures. UMAP's random numbers need theirs to wrap at 32 bits."""

    def decorator(given: Any = None, **options: Any) -> Any:
        if isfunction(given):
            return jit(given, **options)
        return lambda function: jit(given if function.__module__ == "umap.utils" else None, **options)(function)

    return decorator


def lay_out(points: np.ndarray) -> np.ndarray:
    from sklearn.neighbors import NearestNeighbors
    from umap import UMAP

    # Exact neighbours of so few points take less time than UMAP's own search takes to compile.
    distances, neighbours = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(points).kneighbors(points)
    settings = {"n_neighbors": NEIGHBOURS, "min_dist": 0.6, "init": "pca", "random_state": 0, "n_jobs": 1}
    umap = UMAP(precomputed_knn=(neighbours, distances), force_approximation_algorithm=True, **settings)
    return umap.fit_transform(points)


if __name__ == "__main__":
    numba.jit, numba.njit = on_first_call(numba.jit), on_first_call(numba.njit)
    places = io.BytesIO()
    np.save(places, lay_out(np.load(io.BytesIO(sys.stdin.buffer.read()))))
    sys.stdout.buffer.write(places.getvalue())
