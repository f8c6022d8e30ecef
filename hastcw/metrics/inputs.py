"""The arrays to score, with concepts as positions. Those that cannot be scored are refused, each fault by row."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from hastcw.errors import listing, refuse, warn
from hastcw.graph.relations import TOP
from hastcw.graph.tree import JOINER, ConceptTree, check_is_tree, label_texts

Content = Literal["numbers", "text", "classes", "concepts"]


class Layout(NamedTuple):
    holds: Content
    """A class may be several labels or none. A concept is a single one, which names a column."""
    needs: str
    """Its shape, in words."""
    ndim: int = 1
    by_sample: bool = True


ARRAYS = {
    "z": Layout("numbers", "a row for each sample and a column for each dimension", 2),
    "labels": Layout("classes", "one class for each row of z"),
    "predicted": Layout("classes", "one class for each row of z"),
    "axes": Layout("concepts", "one concept for each of the first columns of z", by_sample=False),
    "ranked": Layout("classes", "a list of classes for each row of z", 2),
    "gain": Layout("numbers", "one number for each column of z", by_sample=False),
    "predicted_without_axes": Layout("classes", "one class for each row of z"),
    "probabilities": Layout("numbers", "a list of numbers for each row of z", 2),
    "concepts": Layout("concepts", "one concept for each column of probabilities", by_sample=False),
    "groups": Layout("text", "one group for each row of z"),
    "predicted_given": Layout("classes", "a class by level for each row of z", 2),
    "guarantees": Layout("numbers", "one number for each column of guaranteed", by_sample=False),
    "guaranteed": Layout("classes", "an answer by guarantee for each row of z", 2),
    "familiarity": Layout("numbers", "one number for each row of z"),
    "unfamiliar": Layout("numbers", "true or false for each row of z"),
}
"""How each array of `Latents` that is scored must be laid out."""
_COLUMNS = {"gain": "z", "concepts": "probabilities", "guarantees": "guaranteed"}
"""The arrays that have an entry for each column of another."""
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
    return np.strings.decode(array, "utf-8", "replace") if array.dtype.kind == "S" else array.astype(str, copy=False)


def converted(key: str, values: Any) -> np.ndarray:
    """One array of `Latents`, as numbers or as text. Where a sample has a list of labels, they are joined."""
    layout = ARRAYS.get(key, Layout("text", ""))
    if layout.holds == "numbers":
        return as_array(values)
    in_python = isinstance(values, list | tuple) or getattr(values, "dtype", None) == np.dtype(object)
    return as_text(label_texts(values) if in_python and (layout.holds, layout.ndim) == ("classes", 1) else values)


def checked(
    z: Any, labels: Any, tree: ConceptTree, *, skip_unmatched: bool = False, **optional: Any
) -> tuple[dict[str, np.ndarray], ConceptTree]:
    """The arrays that are given, by name, and the tree with every combination of labels that they hold.

    A column whose concept is not in the tree gets TOP. Groups become numbers.
    """
    check_is_tree(tree)
    faults: list[str] = []
    given = {"z": z, "labels": labels} | {key: values for key, values in optional.items() if values is not None}
    words = {key: found for key, values in given.items() if (found := _laid_out(key, values, faults)) is not None}
    faults += _pairing_faults(words, given)
    tree = tree.with_combinations({word for key in named("classes", words) for word in words[key].flat})
    arrays = words | {key: _positions(words[key], tree) for key in named("classes", words)}
    # Another ontology of the same classes has other inner concepts, and is still worth scoring against.
    unmatched = {key: arrays[key] == TOP for key in named("classes", words) if key != "guaranteed"}
    if not skip_unmatched or unmatched.get("labels", np.False_).all():
        told: set[str] = set()
        for key, where in unmatched.items():
            # The other arrays mostly repeat the labels' faults.
            strangers = [word for word in dict.fromkeys(words[key][where].tolist()) if word not in told]
            faults += _unmatched_faults(key, words[key], strangers, tree)
            told.update(strangers)
    refuse("These latents cannot be scored", faults, "Rows and columns count from 0. A concept is an id or a name.")

    arrays |= {key: _positions(words[key], tree, single=True) for key in named("concepts", words)}
    if "axes" in arrays and len(foreign := words["axes"][arrays["axes"] == TOP]):
        warn(f"The axis AUC leaves out the axes that are not in the tree: {listing(foreign)}.")
    if "groups" in arrays:
        groups = np.unique(words["groups"], return_inverse=True)[1]
        arrays["groups"] = np.where(words["groups"] == "", len(groups) + np.arange(len(groups)), groups)
    return _matched_only(arrays, words["labels"]), tree


def named(content: Content, arrays: Mapping[str, Any]) -> list[str]:
    """The names of those of the arrays that hold classes, say."""
    return [key for key, layout in ARRAYS.items() if layout.holds == content and key in arrays]


def some_rows(arrays: dict[str, Any], rows: np.ndarray) -> dict[str, Any]:
    """The same for some of the samples."""
    return arrays | {key: arrays[key][rows] for key, layout in ARRAYS.items() if layout.by_sample and key in arrays}


def _matched_only(arrays: dict[str, np.ndarray], labels: np.ndarray) -> dict[str, np.ndarray]:
    if (lost := arrays["labels"] == TOP).any():
        names = listing(np.unique(labels[lost]))
        warn(f"{lost.sum():,} of {len(labels):,} samples are left out, as their labels are not in the tree: {names}.")
        arrays = some_rows(arrays, ~lost)
    # Leaving out the samples that were given such a class would hide mistakes.
    if unusable := [key for key in named("classes", arrays) if (arrays[key] == TOP).any()]:
        warn(f"These arrays are not scored, as they name classes that are not in the tree: {listing(unusable)}.")
    return {key: values for key, values in arrays.items() if key not in unusable}


def _laid_out(key: str, values: Any, faults: list[str]) -> np.ndarray | None:
    """The array, or None if it has the wrong number of dimensions."""
    layout = ARRAYS[key]
    if layout.ndim == 2 and isinstance(values, list | tuple):
        values = [as_array(row) for row in values]
        if len(shapes := Counter(row.shape for row in values)) > 1:
            usual = shapes.most_common(1)[0][0]
            odd = np.array([row.shape != usual for row in values])
            faults.append(f"{key} has rows of different lengths: shape {usual}, but another length in {_places(odd)}")
            return None
    try:
        array = converted(key, values)
    except ValueError:
        faults.append(f"{key} has rows of different lengths; it needs {layout.needs}")
        return None
    if array.ndim != layout.ndim or (key == "z" and not array.size):
        faults.append(f"{key} has shape {array.shape}; it needs {layout.needs}")
        return None
    if layout.holds == "numbers":
        if array.dtype.kind not in "biuf":
            faults.append(f"{key} must hold real numbers, not {array.dtype}")
        elif (bad := ~np.isfinite(array).all(tuple(range(1, array.ndim)))).any():
            faults.append(f"{key} has NaN or infinity in {_places(bad, 'row' if layout.by_sample else 'column')}")
        elif key == "gain" and not array.all():
            faults.append("gain must be numbers other than 0")
    return array


def _pairing_faults(arrays: dict[str, np.ndarray], given: Mapping[str, Any]) -> Iterator[str]:
    for key, array in arrays.items():
        other, unit = _COLUMNS.get(key, "z"), "row" if ARRAYS[key].by_sample else "column"
        size = arrays[other].shape[unit == "column"] if other in arrays else len(array)
        if len(array) > size or (len(array) < size and key != "axes"):
            spare = np.arange(max(len(array), size)) >= min(len(array), size)
            unpaired = _places(spare, unit)
            yield f"{key} has {len(array):,} entries for the {size:,} {unit}s of {other}; unpaired: {unpaired}"
    for key, other in _COLUMNS.items():
        if other != "z" and (key in given) != (other in given):
            yield f"{other} and {key} go together; {key} needs {ARRAYS[key].needs}"


def _positions(words: np.ndarray, tree: ConceptTree, *, single: bool = False) -> np.ndarray:
    """TOP for a word that means no class, or with `single` no one concept."""
    numbers: dict[str, int] = {}
    which = np.fromiter((numbers.setdefault(word, len(numbers)) for word in words.flat), int).reshape(words.shape)
    found = {word: ids for word in numbers if (ids := tree.concepts_in(word)) is not None}
    known = [word for word, ids in found.items() if len(ids) == 1 or not single]
    positions = np.full(len(numbers), TOP)
    positions[[numbers[word] for word in known]] = tree.positions(known)
    return positions[which]


def _unmatched_faults(key: str, words: np.ndarray, strangers: list[str], tree: ConceptTree) -> Iterator[str]:
    for word in strangers[:_NAMED]:
        label = next((part for part in word.split(JOINER) if tree.concepts_in(part.strip()) is None), word)
        yield f"{key}, {_places((words == word).reshape(len(words), -1).any(1))}: {tree.lookup.fault(label)}"
    if len(strangers) > _NAMED:
        yield f"{key}: the tree also lacks {listing(map(repr, strangers[_NAMED:]), most=4)}"
    if strangers and all(word.replace(".", "", 1).isdigit() for word in strangers):
        yield f"{key} seems to hold class numbers; give names, such as {tree[tree.classes[0]].name!r}"


def _places(bad: np.ndarray, unit: str = "row") -> str:
    return f"{unit}{'s' * int(bad.sum() > 1)} {listing(np.flatnonzero(bad))}"
