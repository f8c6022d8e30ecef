"""A model's latents on a set of samples, and the `.npz` file that holds them."""

from __future__ import annotations

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from hastcw.errors import HastcwError, listing, refuse, warn
from hastcw.formats.npz import read_npz
from hastcw.graph.pruning import pruned
from hastcw.graph.tree import ConceptTree
from hastcw.metrics.inputs import ARRAYS, converted, named
from hastcw.metrics.scores import Scores
from hastcw.metrics.scoring import score
from hastcw.outputs import replacing

FORMAT = 1
_HOW_TO_SAVE = "Save latents with numpy.savez(path, z=z, labels=numpy.array(labels, dtype=str))."


@dataclass(frozen=True, eq=False)
class Latents:
    """What a model made of n samples. Concepts are given by id, and only `z` and `labels` are needed."""

    z: np.ndarray
    """(n, d) The concept layer's output."""
    labels: np.ndarray
    """(n,) Each sample's class. Several labels are joined by `|`, and none is ""."""
    predicted: np.ndarray | None = None
    """(n,) The class that the model chose."""
    paths: np.ndarray | None = None
    """(n,) Each sample's file, or its id."""
    axes: np.ndarray | None = None
    """(k,) The concept of each of the first k columns of `z`."""
    ranked: np.ndarray | None = None
    """(n, any) The likeliest classes, in order."""
    gain: np.ndarray | None = None
    """(d,) Each axis's scale: `z / gain` is the output before the gain."""
    predicted_without_axes: np.ndarray | None = None
    """(n,) The class that the model chose with the concept axes zeroed."""
    probabilities: np.ndarray | None = None
    """(n, c) The probability that the sample falls under each of `concepts`."""
    concepts: np.ndarray | None = None
    """(c,)"""
    groups: np.ndarray | None = None
    """(n,) The plant, patient or site that each sample is of, or "" for one that stands alone."""
    predicted_given: np.ndarray | None = None
    """(n, levels) The class that the model chose when it was given the true concept at level 1, 2 and so on."""
    guarantees: np.ndarray | None = None
    """(m,) Shares of answers that the model was asked to keep true."""
    guaranteed: np.ndarray | None = None
    """(n, m) Its answer under each: the concepts that it asserts, or "" for no answer."""
    familiarity: np.ndarray | None = None
    """(n,) From 0 to 1, how like the training data the sample is."""
    unfamiliar: np.ndarray | None = None
    """(n,) Whether that is too low to trust."""

    def __post_init__(self) -> None:
        for key, values in self._arrays().items():
            object.__setattr__(self, key, converted(key, values))

    def _arrays(self) -> dict[str, Any]:
        return {field.name: values for field in fields(self) if (values := getattr(self, field.name)) is not None}

    def save(self, path: str | Path) -> None:
        """Write the file, whole or not at all."""
        # Given a name, numpy would add ".npz" to it.
        with replacing(Path(path).expanduser()) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, format=FORMAT, **self._arrays())

    @classmethod
    def load(cls, path: str | Path) -> Latents:
        """Read a file that `save` or `numpy.savez` wrote. Nothing in it is ever unpickled."""
        return cls(**_read(Path(path).expanduser()))

    def as_trained(self, tree: ConceptTree) -> ConceptTree:
        """The tree pruned as in training, if the axes show that these latents were trained on that.

        Any other tree is returned as it is, with a warning if training would have shortened its paths.
        """
        axes = set() if self.axes is None else set(self.axes.ravel().tolist())
        keep = {id_ for word in axes.union(self.labels.ravel().tolist()) for id_ in tree.concepts_in(word) or ()}
        if tree.labels or not keep:
            return tree
        smaller = pruned(tree, {}, keep).with_combinations({*self.labels.flat} & {""})
        arrays = self._arrays()
        words = {word for key in named("classes", arrays) if key != "labels" for word in arrays[key].flat}
        if axes and axes == set(smaller.axes[: len(axes)]) and None not in map(smaller.concepts_in, words):
            return smaller
        if any(set(smaller.parents_of(id_)) - set(tree.parents_of(id_)) for id_ in smaller.ids):
            warn(
                "The tree is scored as it is, with concepts that training would prune, so these figures are not like "
                "a run's. To compare with one, give --tree RUN/tree.json."
            )
        return tree

    def score(self, tree: ConceptTree, **options: Any) -> Scores:
        """`hastcw.score`, given all that the latents hold."""
        arrays = {key: values for key, values in self._arrays().items() if key in ARRAYS}
        return score(tree=tree, **arrays | options)


def _read(path: Path) -> dict[str, np.ndarray]:
    saved = read_npz(path, {"format", *(field.name for field in fields(Latents))}.__contains__)
    arrays = {key: array for key, array in saved.items() if array is not None}
    missing = [key for key in ("z", "labels") if key not in arrays]
    faults = [f"{key} is missing; the file holds {listing(saved) or 'nothing'}" for key in missing]
    version = arrays.pop("format", np.array(FORMAT))
    if version.shape == () and version.dtype.kind in "iu" and version > FORMAT:
        raise HastcwError(f"{path} has format {version}, and this hastcw reads up to {FORMAT}. Upgrade hastcw.")
    refuse(f"{path} cannot be read as latents", faults, _HOW_TO_SAVE)
    return arrays
