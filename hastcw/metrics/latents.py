"""A model's latents on a set of samples, and the `.npz` file that holds them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hastcw.errors import HastcwError, listing, refuse, warn
from hastcw.formats.npz import read_npz
from hastcw.graph.pruning import pruned
from hastcw.graph.tree import ConceptTree
from hastcw.metrics.arrays import ARRAYS, Arrays, converted, named, paired_by_name, some_rows
from hastcw.metrics.inputs import has_label_sets
from hastcw.metrics.scores import Scores
from hastcw.outputs import replacing

FORMAT = 1
_HOW_TO_SAVE = "Save latents with numpy.savez(path, z=z, labels=numpy.array(labels, dtype=str))."


@dataclass(frozen=True, eq=False)
class Latents(Arrays):
    """What a model made of its samples: the fields of `Arrays`. Concepts are ids. Only `z` and `labels` are needed."""

    def __post_init__(self) -> None:
        for key, values in paired_by_name(self._arrays()).items():
            object.__setattr__(self, key, converted(key, values))

    def _arrays(self) -> dict[str, Any]:
        return {key: values for key in ARRAYS if (values := getattr(self, key)) is not None}

    def take(self, rows: Any) -> Latents:
        """The latents of some samples, given by their rows, a mask or a slice."""
        return Latents(**some_rows(self._arrays(), rows))

    @classmethod
    def concatenate(cls, parts: Sequence[Latents]) -> Latents:
        """The samples of all the parts, which hold the same arrays and columns. Gains that differ are dropped."""
        joined, faults = {}, []
        for key, layout in ARRAYS.items():
            arrays = [array for part in parts if (array := getattr(part, key)) is not None]
            if not arrays:
                continue
            if len(arrays) < len(parts):
                faults.append(f"only some hold {key}")
            elif not layout.columns_of:
                joined[key] = np.concatenate(arrays)
            elif all(np.array_equal(array, arrays[0]) for array in arrays):
                joined[key] = arrays[0]
            elif key != "gain":
                faults.append(f"their {key} differ")
        refuse("These latents cannot be joined", faults)
        return cls(**joined)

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
        smaller, arrays = pruned(tree, {}, keep), self._arrays()
        if "" in self.labels and has_label_sets(arrays):
            smaller = smaller.with_combinations([""])
        words = {word for key in named("classes", arrays) if key != "labels" for word in arrays[key].flat}
        if axes and axes == set(smaller.axes[: len(axes)]) and None not in map(smaller.concepts_in, words):
            return smaller
        if any(set(smaller.parents_of(id_)) - set(tree.parents_of(id_)) for id_ in smaller.ids):
            warn(
                "The tree is scored as it is, with concepts that training would prune, so these metrics are not like "
                "a run's. To compare with one, give --tree RUN/tree.json."
            )
        return tree

    def score(self, tree: ConceptTree, **options: Any) -> Scores:
        """`hastcw.score`, given all that the latents hold."""
        from hastcw.metrics.scoring import score

        return score(tree=tree, **self._arrays() | options)


def _read(path: Path) -> dict[str, np.ndarray]:
    saved = read_npz(path, {"format", *ARRAYS}.__contains__)
    arrays = {key: array for key, array in saved.items() if array is not None}
    missing = [key for key in ("z", "labels") if key not in arrays]
    faults = [f"{key} is missing; the file holds {listing(saved) or 'nothing'}" for key in missing]
    version = arrays.pop("format", np.array(FORMAT))
    if version.shape == () and version.dtype.kind in "iu" and version > FORMAT:
        raise HastcwError(f"{path} has format {version}, and this hastcw reads up to {FORMAT}. Upgrade hastcw.")
    refuse(f"{path} cannot be read as latents", faults, _HOW_TO_SAVE)
    return arrays
