"""The arrays to score: checked, with every fault reported at once, and with concepts turned into positions."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hastcw.errors import listing, refuse, warn
from hastcw.graph.relations import TOP
from hastcw.graph.tree import ConceptTree

TIE = 1e-13
"""Squared distances that differ by less than this share of the points' squared norms are equal but for rounding."""
_NAMED = 5  # labels, in a message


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
        return replace(self, z=self.z[rows], **{key: classes[rows] for key, classes in self._classes().items()})

    def relabelled(self, moved: np.ndarray) -> Inputs:
        """With each class at position p, true or predicted, moved to `moved[p]`. The axes keep their concepts."""
        return replace(self, **{key: moved[classes] for key, classes in self._classes().items()})

    def _classes(self) -> dict[str, Any]:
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


def checked(z: Any, labels: Any, tree: ConceptTree, *, gain: Any = None, **optional: Any) -> Inputs:
    """Refuse what cannot be scored, naming the rows. `optional` holds the other arrays of concepts."""
    faults: list[str] = []
    z = _latents(z, faults)
    given = {"labels": labels} | {key: values for key, values in optional.items() if values is not None}
    concepts = {key: _concepts(key, values, z, tree, faults) for key, values in given.items()}
    if gain is not None:
        gain = as_array(gain)
        if gain.ndim != 1 or (z is not None and len(gain) != z.shape[1]):
            faults.append(f"gain has shape {gain.shape}; it needs one number for each column of z")
        elif gain.dtype.kind not in "iuf" or not (np.isfinite(gain) & (gain != 0)).all():
            faults.append("gain must be finite numbers other than 0")
    refuse("These latents cannot be scored", faults, "Rows and columns count from 0. A concept is an id or a name.")
    return Inputs(tree, z, gain=gain, **concepts)


def _latents(values: Any, faults: list[str]) -> Any:
    if isinstance(values, list | tuple):
        values = [as_array(row) for row in values]
        shapes = Counter(row.shape for row in values)
        if len(shapes) > 1:
            usual = shapes.most_common(1)[0][0]
            odd = np.array([row.shape != usual for row in values])
            faults.append(f"z has rows of shape {usual}, but another length in {_places(odd)}")
            return None
    z = as_array(values)
    if z.ndim != 2 or not z.size:
        faults.append(f"z has shape {z.shape}; it needs a row for each image and a column for each dimension")
        return None
    if z.dtype.kind not in "biuf":
        faults.append(f"z must hold real numbers, not {z.dtype}")
    elif (bad := ~np.isfinite(z).all(1)).any():
        faults.append(f"z has NaN or infinity in {_places(bad)}")
    return z


def _concepts(key: str, values: Any, z: np.ndarray | None, tree: ConceptTree, faults: list[str]) -> Any:
    try:
        words = as_text(values)
    except ValueError:
        faults.append(f"{key} has rows of different lengths")
        return None
    unit = "column" if key == "axes" else "row"
    if words.ndim != (2 if key == "ranked" else 1):
        entry = "a list of concepts" if key == "ranked" else "one concept"
        faults.append(f"{key} has shape {words.shape}; it needs {entry} for each {unit} of z")
        return None
    if z is not None and (len(words) > z.shape[1] if key == "axes" else len(words) != len(z)):
        size = z.shape[key == "axes"]
        spare = np.arange(max(len(words), size)) >= min(len(words), size)
        faults.append(
            f"{key} has {len(words):,} entries for the {size:,} {unit}s of z; unpaired: {_places(spare, unit)}"
        )
    return _positions(key, words, tree, faults)


def _positions(key: str, words: np.ndarray, tree: ConceptTree, faults: list[str]) -> np.ndarray:
    numbers: dict[str, int] = {}
    which = np.fromiter((numbers.setdefault(word, len(numbers)) for word in words.flat), int).reshape(words.shape)
    known = {
        word: number for word, number in numbers.items() if word in tree.labels or len(tree.lookup.find(word)) == 1
    }
    positions = np.full(len(numbers), TOP)
    positions[list(known.values())] = tree.positions(known)
    strangers = [str(word) for word in numbers if word not in known]
    if strangers and key == "axes":
        # Another ontology of the same classes has other inner concepts, and is still worth scoring against.
        warn(f"These axes are not concepts of the tree, and are left out of the axis AUC: {listing(strangers)}.")
    elif strangers:
        for word in strangers[:_NAMED]:
            rows = (which == numbers[word]).reshape(len(words), -1).any(1)
            faults.append(f"{key}, {_places(rows)}: {tree.lookup.fault(word)}")
        if len(strangers) > _NAMED:
            faults.append(f"{key}: the tree also lacks {listing(map(repr, strangers[_NAMED:]), most=4)}")
        if all(word.replace(".", "", 1).isdigit() for word in strangers):
            faults.append(f"{key} seems to hold class numbers; give names, such as {tree[tree.classes[0]].name!r}")
    return positions[which]


def _places(bad: np.ndarray, unit: str = "row") -> str:
    return f"{unit}{'s' * int(bad.sum() > 1)} {listing(np.flatnonzero(bad))}"
