"""The arrays to score, with concepts as positions. Those that cannot be scored are refused, each fault by row."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hastcw.data.arrays import as_array
from hastcw.errors import HastcwError, listing, refuse, warn
from hastcw.graph.relations import TOP
from hastcw.graph.tree import JOINER, ConceptTree, check_is_tree
from hastcw.metrics.arrays import ARRAYS, MISSING, column_names, converted, named, paired_by_name, some_rows

_NAMED = 5  # labels, in a message
_NO_GROUP = "", MISSING, "nan", "None"  # the last two are what numpy makes of a missing value among text


def checked(
    z: Any, labels: Any, tree: ConceptTree, *, skip_unmatched: bool = False, **optional: Any
) -> tuple[dict[str, np.ndarray], ConceptTree, str]:
    """The arrays by name, the tree with every combination of labels that they hold, and which samples are left out.

    A column whose concept is not in the tree gets TOP. Groups become numbers.
    """
    check_is_tree(tree)
    if unknown := optional.keys() - ARRAYS.keys():
        raise TypeError(f"Scoring takes no {listing(sorted(unknown))}. Its arrays are {', '.join(ARRAYS)}.")
    given = {"z": z, "labels": labels} | {key: values for key, values in optional.items() if ARRAYS[key].scored}
    if given.get("axes") is None:
        given["axes"] = [name for name in column_names(z) if tree.concepts_in(name)] or None
    given = paired_by_name(given)
    faults: list[str] = []
    words = {key: found for key, values in given.items() if (found := _laid_out(key, values, faults)) is not None}
    faults += _pairing_faults(words, given)
    if "labels" in words and not tree.combinations and not has_label_sets(words):
        words["labels"] = np.where(words["labels"] == "", MISSING, words["labels"])
    if "guaranteed" in words:
        words["guaranteed"] = np.where(words["guaranteed"] == MISSING, "", words["guaranteed"])
    tree = tree.with_combinations({word for key in named("classes", words) for word in words[key].flat})
    arrays = words | {key: _positions(words[key], tree) for key in named("classes", words)}
    if not skip_unmatched or np.all(arrays.get("labels") == TOP):
        faults += _unmatched_faults(words, arrays, tree)
    refuse("These latents cannot be scored", faults, "Rows and columns count from 0. A concept is an id or a name.")

    # Another ontology of the same classes has other inner concepts, and is still worth scoring against.
    arrays |= {key: _positions(words[key], tree, single=True) for key in named("concepts", words)}
    if "axes" in arrays and len(foreign := words["axes"][arrays["axes"] == TOP]):
        warn(f"The axis AUC leaves out the axes that are not in the tree: {listing(foreign)}.")
    if "groups" in arrays:
        groups, alone = np.unique(words["groups"], return_inverse=True)[1], np.isin(words["groups"], _NO_GROUP)
        arrays["groups"] = np.where(alone, len(groups) + np.arange(len(groups)), groups)
    arrays.setdefault("paths", np.arange(len(arrays["z"])))
    arrays, left_out = _scorable_rows(arrays, words["labels"])
    # Leaving out the samples that were given such a class would hide mistakes.
    if unusable := [key for key in named("classes", arrays) if (arrays[key] == TOP).any()]:
        warn(f"These arrays are not scored, as they name classes that are not in the tree: {listing(unusable)}.")
    return {key: values for key, values in arrays.items() if key not in unusable}, tree, left_out


def has_label_sets(arrays: Mapping[str, np.ndarray]) -> bool:
    """Whether samples may have several labels or none. Among single labels, a blank marks an unlabelled sample."""
    answers = set(arrays["predicted"].flat) if "predicted" in arrays else set()
    return "" in answers or any(JOINER in word for word in answers.union(arrays["labels"].flat))


def _scorable_rows(arrays: dict[str, np.ndarray], labels: np.ndarray) -> tuple[dict[str, np.ndarray], str]:
    unmatched = (arrays["labels"] == TOP) & (labels != MISSING)
    causes = {
        "they have no label": labels == MISSING,
        f"their labels are not in the tree: {listing(np.unique(labels[unmatched]))}": unmatched,
        "the model learned from them": arrays.get("trained_on", np.zeros(len(labels))) != 0,
    }
    if not (lost := np.any([*causes.values()], axis=0)).any():
        return arrays, ""
    why = ", or ".join(cause for cause, rows in causes.items() if rows.any())
    if lost.all():
        raise HastcwError(f"None of these samples can be scored, as {why}. Give labelled samples that were held out.")
    note = f"{lost.sum():,} of {len(labels):,} samples are left out, as {why}"
    warn(f"{note}.")
    return some_rows(arrays, ~lost), note


def _laid_out(key: str, values: Any, faults: list[str]) -> np.ndarray | None:
    """The array, or None if it has the wrong number of dimensions."""
    layout = ARRAYS[key]
    if layout.ndim == 2 and isinstance(values, list | tuple):
        lengths = np.array([as_array(row, key).size for row in values], int)
        if (odd := lengths != (usual := np.bincount(lengths, minlength=1).argmax())).any():
            faults.append(f"{key} has rows of different lengths: mostly {usual}, but another length in {_places(odd)}")
            return None
    array = converted(key, values)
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
    found = {word: ids for word in numbers if word != MISSING and (ids := tree.concepts_in(word)) is not None}
    known = [word for word, ids in found.items() if len(ids) == 1 or not single]
    positions = np.full(len(numbers), TOP)
    positions[[numbers[word] for word in known]] = tree.positions(known)
    return positions[which]


def _unmatched_faults(words: dict[str, np.ndarray], arrays: dict[str, np.ndarray], tree: ConceptTree) -> Iterator[str]:
    """Each unknown word once, since the other arrays mostly repeat the labels' faults."""
    reported: set[str] = set()
    for key in (key for key in named("classes", words) if key != "guaranteed"):
        found = dict.fromkeys(words[key][arrays[key] == TOP].tolist())
        unknown = [word for word in found if word not in reported and (key, word) != ("labels", MISSING)]
        reported.update(unknown)
        for word in unknown[:_NAMED]:
            label = next((part for part in word.split(JOINER) if tree.concepts_in(part.strip()) is None), word)
            fault = "the value is missing" if word == MISSING else tree.lookup.fault(label)
            yield f"{key}, {_places((words[key] == word).reshape(len(words[key]), -1).any(1))}: {fault}"
        if len(unknown) > _NAMED:
            yield f"{key}: the tree also lacks {listing(map(repr, unknown[_NAMED:]), most=4)}"
        if unknown and all(word.replace(".", "", 1).isdigit() for word in unknown):
            yield f"{key} seems to hold class numbers; give names, such as {tree[tree.classes[0]].name!r}"


def _places(bad: np.ndarray, unit: str = "row") -> str:
    return f"{unit if bad.sum() == 1 else unit + 's'} {listing(np.flatnonzero(bad))}"
