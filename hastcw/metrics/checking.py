"""Refuse the arrays that cannot be scored, with every fault at once and by row."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np

from hastcw.errors import listing, refuse, warn
from hastcw.graph.relations import TOP
from hastcw.graph.tree import ConceptTree, check_is_tree
from hastcw.metrics.inputs import Inputs, as_array, as_text

_NAMED = 5  # labels, in a message


def checked(
    z: Any, labels: Any, tree: ConceptTree, *, gain: Any = None, skip_unmatched: bool = False, **optional: Any
) -> Inputs:
    """Refuse what cannot be scored, naming the rows. `optional` holds the other arrays of concepts."""
    check_is_tree(tree)
    faults: list[str] = []
    z = _latents(z, faults)
    given = {"labels": labels} | {key: values for key, values in optional.items() if values is not None}
    words = {key: found for key, values in given.items() if (found := _words(key, values, z, faults)) is not None}
    positions = {key: _positions(found, tree) for key, found in words.items()}
    unmatched = {key: found == TOP for key, found in positions.items() if (found == TOP).any()}
    # Another ontology of the same classes has other inner concepts, and is still worth scoring against.
    foreign_axes = unmatched.pop("axes", None)
    if not skip_unmatched or unmatched.get("labels", np.False_).all():
        told: set[str] = set()
        for key, where in unmatched.items():
            # The other arrays mostly repeat the labels' faults.
            strangers = [word for word in dict.fromkeys(words[key][where].tolist()) if word not in told]
            faults += _unmatched_faults(key, words[key], strangers, tree)
            told.update(strangers)
    if gain is not None:
        faults += _gain_faults(gain := as_array(gain), z)
    refuse("These latents cannot be scored", faults, "Rows and columns count from 0. A concept is an id or a name.")

    if foreign_axes is not None:
        warn(f"The axis AUC leaves out the axes that are not in the tree: {listing(words['axes'][foreign_axes])}.")
    inputs = Inputs(tree, z, gain=gain, **positions)
    return _matched_only(inputs, words["labels"]) if unmatched else inputs


def _matched_only(inputs: Inputs, labels: np.ndarray) -> Inputs:
    if (skipped := inputs.labels == TOP).any():
        names = listing(np.unique(labels[skipped]))
        warn(f"{skipped.sum():,} of {len(labels):,} images are left out, as their labels are not in the tree: {names}.")
        inputs = inputs.take(~skipped)
    # Leaving out the images that were given such a class would hide mistakes.
    if unusable := [key for key, classes in inputs.classes_by_key().items() if (classes == TOP).any()]:
        warn(f"These arrays are not scored, as they name classes that are not in the tree: {listing(unusable)}.")
    return replace(inputs, **dict.fromkeys(unusable, cast(Any, None)))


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


def _words(key: str, values: Any, z: np.ndarray | None, faults: list[str]) -> np.ndarray | None:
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
    return words


def _positions(words: np.ndarray, tree: ConceptTree) -> np.ndarray:
    """TOP for a word that means no single concept."""
    numbers: dict[str, int] = {}
    which = np.fromiter((numbers.setdefault(word, len(numbers)) for word in words.flat), int).reshape(words.shape)
    known = {word: n for word, n in numbers.items() if word in tree.labels or len(tree.lookup.find(word)) == 1}
    positions = np.full(len(numbers), TOP)
    positions[list(known.values())] = tree.positions(known)
    return positions[which]


def _unmatched_faults(key: str, words: np.ndarray, strangers: list[str], tree: ConceptTree) -> Iterator[str]:
    for word in strangers[:_NAMED]:
        yield f"{key}, {_places((words == word).reshape(len(words), -1).any(1))}: {tree.lookup.fault(word)}"
    if len(strangers) > _NAMED:
        yield f"{key}: the tree also lacks {listing(map(repr, strangers[_NAMED:]), most=4)}"
    if strangers and all(word.replace(".", "", 1).isdigit() for word in strangers):
        yield f"{key} seems to hold class numbers; give names, such as {tree[tree.classes[0]].name!r}"


def _gain_faults(gain: np.ndarray, z: np.ndarray | None) -> Iterator[str]:
    if gain.ndim != 1 or (z is not None and len(gain) != z.shape[1]):
        yield f"gain has shape {gain.shape}; it needs one number for each column of z"
    elif gain.dtype.kind not in "iuf" or not (np.isfinite(gain) & (gain != 0)).all():
        yield "gain must be finite numbers other than 0"


def _places(bad: np.ndarray, unit: str = "row") -> str:
    return f"{unit}{'s' * int(bad.sum() > 1)} {listing(np.flatnonzero(bad))}"
