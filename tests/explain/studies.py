"""The study of a run on arrays that was never trained."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

from hastcw.explain.study import Study
from hastcw.metrics.latents import Latents


def made_up(tree, labels=None, predicted=None):
    labels = labels or tree.classes
    z = np.random.default_rng(0).normal(size=(len(labels), len(tree)))
    ids = [f"lab/{row}" for row in range(len(labels))]
    latents = Latents(z, labels, predicted or labels, paths=ids, axes=np.array(tree.axes, dtype=str))
    record = SimpleNamespace(backbone=None, method=SimpleNamespace(targets=True))
    parts = {"latents": latents, "record": record, "activations": {"head": z}}
    return Study(SimpleNamespace(tree=tree, name="run", folder=Path("run"), **parts))
