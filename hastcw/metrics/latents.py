"""A model's latents on a set of images, and the `.npz` file that holds them."""

from __future__ import annotations

import zipfile
import zlib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from hastcw.errors import HastcwError, listing, refuse, warn
from hastcw.graph.pruning import pruned
from hastcw.graph.tree import ConceptTree
from hastcw.metrics.inputs import as_array, as_text
from hastcw.metrics.scores import Scores
from hastcw.metrics.scoring import score
from hastcw.outputs import replacing

FORMAT = 1
_NUMBERS = ("z", "gain")
# What zipfile raises depends on which of its fields was hit. Arrays of records cannot be cast to text.
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, TypeError
_HOW_TO_SAVE = "Save latents with numpy.savez(path, z=z, labels=numpy.array(labels, dtype=str))."


@dataclass(frozen=True, eq=False)
class Latents:
    """What a model made of n images. Concepts are given by id, and only `z` and `labels` are needed."""

    z: np.ndarray
    """(n, d) The concept layer's output."""
    labels: np.ndarray
    """(n,) Each image's class."""
    predicted: np.ndarray | None = None
    """(n,) The class that the model chose."""
    paths: np.ndarray | None = None
    """(n,) The image files."""
    axes: np.ndarray | None = None
    """(k,) The concept of each of the first k columns of `z`."""
    ranked: np.ndarray | None = None
    """(n, any) The likeliest classes, in order."""
    gain: np.ndarray | None = None
    """(d,) Each axis's scale: `z / gain` is the output before the gain."""
    predicted_without_axes: np.ndarray | None = None
    """(n,) The class that the model chose with the concept axes zeroed."""

    def __post_init__(self) -> None:
        for key, values in self._arrays().items():
            object.__setattr__(self, key, as_array(values) if key in _NUMBERS else as_text(values))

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
        with Path(path).expanduser().open("rb") as file:
            try:
                with np.lib.npyio.NpzFile(file) as saved:
                    return cls(**_read(saved, path))
            except _DAMAGE as fault:
                raise HastcwError(f"{path} is damaged or is not an .npz file ({fault}).\n{_HOW_TO_SAVE}") from fault

    def as_trained(self, tree: ConceptTree) -> ConceptTree:
        """The tree pruned as in training, if the axes show that these latents were trained on that.

        Any other tree is returned as it is, with a warning if training would have shortened its paths.
        """
        axes = set() if self.axes is None else set(self.axes.ravel().tolist())
        named = (tree.meanings(word) for word in axes.union(self.labels.ravel().tolist()))
        if tree.labels or not (keep := {ids[0] for ids in named if len(ids) == 1}):
            return tree
        smaller = pruned(tree, {}, keep)
        predicted = [self.predicted, self.ranked, self.predicted_without_axes]
        known = all(word in smaller for words in predicted if words is not None for word in set(words.flat))
        if axes and known and axes == set(smaller.axes[: len(axes)]):
            return smaller
        if any(concept.parent not in (None, tree[concept.id].parent) for concept in smaller):
            warn(
                "The tree is scored as it is, with concepts that training would prune, so these figures are not like "
                "a run's. To compare with one, give --tree RUN/tree.json."
            )
        return tree

    def score(self, tree: ConceptTree, **options: Any) -> Scores:
        """`hastcw.score`, given all that the latents hold."""
        arrays = {key: values for key, values in self._arrays().items() if key != "paths"}
        return score(tree=tree, **arrays | options)


def _read(saved: np.lib.npyio.NpzFile, path: str | Path) -> dict[str, np.ndarray]:
    arrays, faults = {}, []
    for key in ["format", *(field.name for field in fields(Latents))]:
        if key in saved:
            try:
                arrays[key] = np.asarray(saved[key])
            except ValueError as fault:
                objects = "allow_pickle" in str(fault)
                faults.append(f"{key} holds Python objects, which are unsafe to load" if objects else f"{key}: {fault}")
        elif key in ("z", "labels"):
            faults.append(f"{key} is missing; the file holds {listing(saved) or 'nothing'}")
    version = arrays.pop("format", np.array(FORMAT))
    if version.shape == () and version.dtype.kind in "iu" and version > FORMAT:
        raise HastcwError(f"{path} has format {version}, and this hastcw reads up to {FORMAT}. Upgrade hastcw.")
    refuse(f"{path} cannot be read as latents", faults, _HOW_TO_SAVE)
    return arrays
