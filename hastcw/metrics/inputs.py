"""The arrays to score, with concepts as positions. Those that cannot be scored are refused, each fault by row."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from hastcw.errors import listing, refuse, warn
from hastcw.graph.relations import TOP
from hastcw.graph.tree import ConceptTree, check_is_tree

CLASSES = "labels", "predicted", "ranked", "predicted_without_axes"
"""The arrays that give each image a class, or several."""
_NAMED = 5  # labels, in a message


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


def checked(
    z: Any, labels: Any, tree: ConceptTree, *, gain: Any = None, skip_unmatched: bool = False, **optional: Any
) -> dict[str, np.ndarray]:
    """The arrays that are given, by name. An axis whose concept is not in the tree is TOP."""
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
    arrays = {"z": z, **positions} | ({} if gain is None else {"gain": gain})
    return _matched_only(arrays, words["labels"]) if unmatched else arrays


def some_rows(arrays: dict[str, Any], rows: np.ndarray) -> dict[str, Any]:
    """The same for some of the images."""
    return arrays | {key: arrays[key][rows] for key in ("z", *CLASSES) if key in arrays}


def _matched_only(arrays: dict[str, np.ndarray], labels: np.ndarray) -> dict[str, np.ndarray]:
    if (skipped := arrays["labels"] == TOP).any():
        names = listing(np.unique(labels[skipped]))
        warn(f"{skipped.sum():,} of {len(labels):,} images are left out, as their labels are not in the tree: {names}.")
        arrays = some_rows(arrays, ~skipped)
    # Leaving out the images that were given such a class would hide mistakes.
    if unusable := [key for key in CLASSES if key in arrays and (arrays[key] == TOP).any()]:
        warn(f"These arrays are not scored, as they name classes that are not in the tree: {listing(unusable)}.")
    return {key: values for key, values in arrays.items() if key not in unusable}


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
