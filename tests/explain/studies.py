"""The study of a run on arrays that was never trained."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

from hastcw.explain.study import Study
from hastcw.metrics.latents import Latents


def made_up(tree, labels=None, predicted=None, *, name="run", z=None, ids=None, groups=None):
    labels = labels or tree.classes
    z = np.random.default_rng(0).normal(size=(len(labels), len(tree))) if z is None else z
    ids = ids or [f"lab/{row}" for row in range(len(labels))]
    latents = Latents(z, labels, predicted or labels, paths=ids, axes=np.array(tree.axes, dtype=str), groups=groups)
    record = SimpleNamespace(backbone=None, takes="arrays", method=SimpleNamespace(targets=True, names_axes=True))
    parts = {"latents": latents, "record": record, "activations": {"head": z}, "score": lambda: latents.score(tree)}
    return Study(SimpleNamespace(tree=tree, name=name, folder=Path(name), held_out=latents, **parts))


def answered(tree, counts, **options):
    """From the number of samples for each pair of a true class and an answer."""
    labels, predicted = zip(*(pair for pair, count in counts.items() for _ in range(count)), strict=True)
    return made_up(tree, list(labels), list(predicted), **options)
