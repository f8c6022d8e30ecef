"""The arrays to score, with concepts as positions. Those that cannot be scored are refused, each fault by row."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hastcw.errors import listing, refuse, warn
from hastcw.graph.relations import TOP
from hastcw.graph.tree import JOINER, ConceptTree, check_is_tree
from hastcw.metrics.arrays import ARRAYS, as_array, converted, named, some_rows

_NAMED = 5  # labels, in a message


def checked(
    z: Any, labels: Any, tree: ConceptTree, *, skip_unmatched: bool = False, **optional: Any
) -> tuple[dict[str, np.ndarray], ConceptTree]:
    """The arrays that are given, by name, and the tree with every combination of labels that they hold.

    A column whose concept is not in the tree gets TOP. Groups become numbers.
    """
    check_is_tree(tree)
    if unknown := optional.keys() - ARRAYS.keys():
        raise TypeError(f"Scoring takes no {listing(sorted(unknown))}. Its arrays are {', '.join(ARRAYS)}.")
    faults: list[str] = []
    given = {"z": z, "labels": labels}
    given |= {key: values for key, values in optional.items() if values is not None and ARRAYS[key].scored}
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
        faults.append(f"{key} has rows of different lengths; it needs {_needs(key)}")
        return None
    if array.ndim != layout.ndim or (key == "z" and not array.size):
        faults.append(f"{key} has shape {array.shape}; it needs {_needs(key)}")
        return None
    if layout.holds == "numbers":
        if array.dtype.kind not in "biuf":
            faults.append(f"{key} must hold real numbers, not {array.dtype}")
        elif (bad := ~np.isfinite(array).all(tuple(range(1, array.ndim)))).any():
            faults.append(f"{key} has NaN or infinity in {_places(bad, 'column' if layout.columns_of else 'row')}")
        elif key == "gain" and not array.all():
            faults.append("gain must be numbers other than 0")
    return array


def _pairing_faults(arrays: dict[str, np.ndarray], given: Mapping[str, Any]) -> Iterator[str]:
    for key, array in arrays.items():
        other, unit = ARRAYS[key].columns_of or "z", "column" if ARRAYS[key].columns_of else "row"
        size = arrays[other].shape[unit == "column"] if other in arrays else len(array)
        if len(array) > size or (len(array) < size and key != "axes"):
            spare = np.arange(max(len(array), size)) >= min(len(array), size)
            unpaired = _places(spare, unit)
            yield f"{key} has {len(array):,} entries for the {size:,} {unit}s of {other}; unpaired: {unpaired}"
    for key, layout in ARRAYS.items():
        if layout.columns_of not in (None, "z") and (key in given) != (layout.columns_of in given):
            yield f"{layout.columns_of} and {key} go together; {key} needs {_needs(key)}"


def _needs(key: str) -> str:
    layout = ARRAYS[key]
    return f"{layout.entry} for each " + (f"column of {layout.columns_of}" if layout.columns_of else "sample")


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
    return f"{unit if bad.sum() == 1 else unit + 's'} {listing(np.flatnonzero(bad))}"
