"""The arrays to score, with concepts turned into positions."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hastcw.graph.tree import ConceptTree

TIE = 1e-13
"""Squared distances that differ by less than this share of the points' squared norms are equal but for rounding."""


@dataclass(frozen=True)
class Inputs:
    """The arguments of `score`, for n images, with each concept as its position in the tree."""

    tree: ConceptTree
    z: np.ndarray
    labels: np.ndarray
    predicted: np.ndarray | None = None
    axes: np.ndarray | None = None
    """TOP for an axis whose concept is not in the tree."""
    ranked: np.ndarray | None = None
    gain: np.ndarray | None = None
    predicted_without_axes: np.ndarray | None = None

    @cached_property
    def points(self) -> np.ndarray:
        """`z` in float64, moved and scaled to about unit size, so that distances from dot products are accurate.

        The origin is made of z's own values and the scale is a power of two, so equal distances stay equal.
        """
        points = self.z.astype(np.float64)
        points -= np.quantile(points[:: 1 + len(points) // 100], 0.5, axis=0, method="lower")
        return np.ldexp(points, -np.frexp(max(points.max(), -points.min()))[1], out=points)

    @cached_property
    def names(self) -> list[str]:
        """Each concept's name, with its id where another concept has the same name."""
        counts = Counter(self.tree.names)
        return [c.name if counts[c.name] == 1 else self.tree.lookup.show(c.id) for c in self.tree]

    def take(self, rows: np.ndarray) -> Inputs:
        """Some of the images."""
        return replace(self, z=self.z[rows], **{key: classes[rows] for key, classes in self.classes_by_key().items()})

    def relabelled(self, moved: np.ndarray) -> Inputs:
        """With each class at position p, true or predicted, moved to `moved[p]`. The axes keep their concepts."""
        return replace(self, **{key: moved[classes] for key, classes in self.classes_by_key().items()})

    def classes_by_key(self) -> dict[str, Any]:
        """The arrays that give each image a class, or several."""
        keys = "labels", "predicted", "ranked", "predicted_without_axes"
        return {key: classes for key in keys if (classes := getattr(self, key)) is not None}


def as_array(values: Any) -> np.ndarray:
    """An array from an array, a sequence, or a torch tensor on any device, without importing torch."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        # numpy has no bfloat16.
        values = (values.float() if values.is_floating_point() and values.element_size() < 4 else values).numpy()
    return np.asarray(values)


def as_text(values: Any) -> np.ndarray:
    """An array of text. Bytes, as HDF5 files give them, are UTF-8."""
    array = as_array(values)
    return np.strings.decode(array, errors="replace") if array.dtype.kind == "S" else array.astype(str, copy=False)
