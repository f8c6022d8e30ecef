"""Samples that are rows of numbers, or texts: in an `.npz` file, or in whatever Python holds them in."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice, permutations
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import issparse

from hastcw.data.cleaning import known_labels
from hastcw.data.columns import Columns, is_number, names_groups
from hastcw.data.decoding import IMAGE_SUFFIXES
from hastcw.data.layout import split_named
from hastcw.data.matrix import Matrix
from hastcw.data.samples import SPLIT_CALLED, UNLABELLED, UNLABELLED_TEST, Samples, Texts, label_set, tidy
from hastcw.errors import HastcwError, listing, warn
from hastcw.formats.npz import read_npz
from hastcw.graph.names import words

_KEYS = {"x": "x", "labels": "labels", "split": "split", "groups": "groups", "ids": "ids"}
_KEYS |= {
    "y": "labels",
    "label": "labels",
    "splits": "split",
    "group": "groups",
    "id": "ids",
    "text": "x",
    "texts": "x",
}
_KEYS |= {"concept_ids": "concept_ids", "concept_x": "concept_x", "feature_names": "feature_names"}


def read_arrays(
    data: Any, *, labelled: bool | None = True, columns: Columns | None = None, source: Path | None = None
) -> Samples:
    """From an `.npz` file, a mapping with its keys, `(x, labels)`, or x alone. With no splits, all are `train`.

    `labelled` says whether labels are needed, or ignored along with splits and groups. With None they may be given.
    """
    columns = columns or Columns({})
    if columns.need_table:
        raise HastcwError("--columns names a table's columns. Arrays go by their keys: x, labels, split, groups, ids.")
    if isinstance(data, Path):
        source = data
        wanted = {"x", "ids", "feature_names"} if labelled is False else set(_KEYS.values())
        data = read_npz(source, lambda key: _role(key) in wanted)
    elif (
        isinstance(data, tuple)
        and len(data) == 2
        and (labelled or are_texts(data[0]) or issparse(data[0]) or as_array(data[0], "x").ndim == 2)
    ):
        data = {"x": data[0], "labels": data[1]}
    elif has_texts(data):
        data = {name: data[name] for name in data.columns if _role(name) or labelled is not False}
    try:
        given = data if isinstance(data, Mapping) else {"x": data}
        return _samples(_by_role(given, labelled, columns), labelled, columns, source and source.parent)
    except HastcwError as fault:
        raise HastcwError(f"{source}: {fault}" if source else str(fault)) from None


def has_texts(frame: Any) -> bool:
    return any(name.lower() in ("text", "texts") for name in feature_names(frame) or ())


def as_array(values: Any, name: str) -> np.ndarray:
    """From an array, a tensor, a sparse matrix, a data frame or nested lists."""
    if hasattr(values, "detach"):  # torch is slow to import, and whoever gives a tensor has done so
        values = values.detach().cpu().to_dense()
        values = values.float() if values.is_floating_point() else values
    if np.ma.is_masked(values):
        raise HastcwError(f"`{name}` has masked values. Fill them in, or leave those rows out.")
    if isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        values = [as_array(row, name) for row in values]
    try:
        return np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    except (TypeError, ValueError):
        raise HastcwError(f"The rows of `{name}` differ in length. Give each as many values as the others.") from None


def are_texts(x: Any) -> bool:
    """Whether it is a list, an array or a pandas column that holds strings."""
    return (isinstance(x, list | tuple) or getattr(x, "ndim", 0) == 1) and any(
        isinstance(one, str) for one in islice(x, 100)
    )


def as_texts(x: Any) -> Texts:
    if empty := [row for row, text in enumerate(x) if not (isinstance(text, str) and text.strip())]:
        raise HastcwError(f"There is no text in row {listing(empty, 5)} (counted from 0). Leave those rows out.")
    if all(text.lower().endswith(tuple(IMAGE_SUFFIXES)) for text in x):
        raise HastcwError("These texts are all names of images. Give photos as a folder, or as a table with `path`.")
    return Texts(text.encode(errors="replace").decode() for text in x)


def as_features(x: Any, name: str = "x", *, may_lack: bool = False) -> np.ndarray:
    """Finite float32 numbers (samples, width), in memory that torch can share. What they `may_lack` is NaN."""
    if may_lack and hasattr(x, "iloc") and x.ndim == 2 and all(dtype.kind in "biuf" for dtype in x.dtypes):
        x = x.to_numpy(np.float32, na_value=np.nan)
    given = as_array(x, name)
    if given.ndim != 2 or not given.size:
        found = f"its shape is {given.shape}" if given.ndim else f"it is a single {type(x).__name__}"
        advice = " Flatten each sample, or give photos as files." if given.ndim > 2 else ""
        raise HastcwError(
            f"`{name}` must have a row for each sample and a column for each feature, but {found}.{advice}"
        )
    try:
        with np.errstate(over="ignore"):
            features = given.astype(np.float32, "C", "unsafe" if given.dtype == object else "same_kind", copy=False)
    except (TypeError, ValueError):
        raise HastcwError(f"`{name}` must hold only real numbers. Encode text, and fill in missing values.") from None
    if not (finite := ~np.isinf(features) if may_lack else np.isfinite(features)).all():
        rows, columns = (listing(np.flatnonzero(~finite.all(axis)), 5) for axis in (1, 0))
        raise HastcwError(
            f"`{name}` holds {'' if may_lack else 'NaN, '}infinity or a number beyond 3e38, in row {rows} and column "
            f"{columns} (counted from 0). Fill those values in, or leave the rows or columns out."
        )
    return features if features.flags.writeable else features.copy()


def aligned(x: Any, **columns: Any) -> dict[str, Any]:
    """The columns, with the rows of each that has a pandas index in the order of `x`. Others are left as they are.

    If `x` has no row names, the first column that has some sets the order. Row names that differ are refused.
    """
    indexes = {key: _index(values) for key, values in {"x": x, **columns}.items()}
    named = {key: index for key, index in indexes.items() if _names_rows(index)}
    if not named:
        return columns
    first, names = next(iter(named.items()))
    for key, index in indexes.items():
        if not index or index == names:
            continue
        same_names = sorted(index) == sorted(names)
        if key in named and same_names and len(set(index)) == len(index):
            row_of = {name: row for row, name in enumerate(index)}
            columns[key] = columns[key].iloc[[row_of[name] for name in names]]
        # Beside a shuffled 0, 1, 2... an index in order may be the same rows' numbers, or may have been made afresh.
        elif key in named or same_names:
            raise HastcwError(
                f"The index of `{key}` ({listing(index, 3)}) is not that of `{first}` ({listing(names, 3)}). Select "
                "the same rows of both with .loc, or give .to_numpy() of one to pair the rows by position."
            )
    return columns


def feature_names(x: Any) -> tuple[str, ...] | None:
    """The columns of a data frame, or the index of one of its rows, unless they are the default of 0, 1, 2..."""
    names = [*map(as_text, x.index if hasattr(x, "iloc") and x.ndim == 1 else getattr(x, "columns", ()))]
    return tuple(names) if _names_rows(names) else None


def read_labels(labels: Any, keep: Collection[str] = ()) -> tuple[tuple[tuple[str, ...], ...], np.ndarray]:
    """`label_sets`, and a mask of the unlabelled samples. Text such as `NA` is no label, unless it is in `keep`.

    >>> read_labels(["rust", "", None, []])
    ((('rust',), (), (), ()), array([False,  True,  True, False]))
    """
    sets = label_sets(labels)
    blank = [not names and not _is_list(row) for names, row in zip(sets, _rows(labels, "labels"), strict=True)]
    return known_labels(sets, blank, keep)


def label_sets(labels: Any) -> tuple[tuple[str, ...], ...]:
    """Each sample's labels, from names, numbers, names joined by `|`, lists of either, or columns of 0 and 1.

    >>> label_sets(["rust|miner", ["a|b"], 2.0, ""])
    (('miner', 'rust'), ('a|b',), ('2',), ())
    >>> label_sets([[1, 0, 1], [0, 0, 0]])
    (('0', '2'), ())
    """
    rows = _rows(labels, "labels")
    widths = {len(row) if isinstance(row, list | tuple) else 0 for row in rows}
    is_matrix = len(widths) == 1 and max(widths) > 1
    if is_matrix and all(isinstance(cell, Real) and cell in (0, 1) for row in rows for cell in row):
        names = [tidy(str(name)) for name in getattr(labels, "columns", range(max(widths)))]
        return tuple(label_set(name for name, cell in zip(names, row, strict=True) if cell) for row in rows)

    cells = [_written_labels(row, number) for number, row in enumerate(rows)]
    if is_matrix and getattr(labels, "ndim", 1) == 2:
        _check_columns(cells)
    sets = tuple(map(label_set, cells))
    unclear = [number for number, row in enumerate(rows) if _is_missing(row)]
    if unclear and max(map(len, sets)) > 1:
        raise HastcwError(
            f"`labels` holds {rows[unclear[0]]} in row {listing(unclear, 5)} (counted from 0), and other rows have "
            'several labels. Write "" for "none of these", and leave out the rows that are not labelled.'
        )
    return sets


def _check_columns(rows: list[list[str]]) -> None:
    """Refuse a matrix whose rows are no sets of labels: one of codes, or one with a column for each level."""
    if all(is_number(cell) for row in rows for cell in row):
        raise HastcwError("`labels` has several columns of numbers other than 0 and 1. Give one column, or lists.")
    for upper, lower in permutations(zip(*rows, strict=True), 2):
        edges = {(parent, child) for parent, child in zip(upper, lower, strict=True) if child and child != parent}
        parents, children = {parent for parent, _ in edges}, {child for _, child in edges}
        if len(parents) < len(children) == len(edges) < len(rows) and children.isdisjoint(upper):
            parent, child = min(edges)
            raise HastcwError(
                f"`labels` seems to have a column for each level, as {child!r} is only ever with {parent!r}. Give the "
                "finest column alone, and the levels as the tree. If they are several labels, give lists of them."
            )


def _role(key: object) -> str | None:
    return "groups" if names_groups(str(key)) else _KEYS.get(str(key).lower())


def _by_role(given: Mapping[Any, Any], labelled: bool | None, columns: Columns) -> dict[str, Any]:
    role_of = {key: _role(key) for key in given}
    # Where a role has two keys, such as `labels` and `y`, its own name wins.
    key_of = {role: key for key, role in role_of.items() if role} | {key: key for key in given if key == role_of[key]}
    arrays = {role: given[key] for role, key in key_of.items() if given[key] is not None}
    needed = ("x", "labels") if labelled else ("x",)
    if lacking := [f"`{role}`" for role in needed if role not in arrays]:
        raise HastcwError(
            f"The data has no {' and no '.join(lacking)}, only {listing(map(repr, given)) or 'nothing'}. Give `x` "
            "(samples × features)" + (" and `labels`, and perhaps `split`, `groups` and `ids`." if labelled else ".")
        )
    unused = [str(key) for key in given if key not in key_of.values()]
    if labelled is False or not unused:
        return arrays
    patients = [str(key) for key in given if names_groups(str(key))]
    if len(patients) > 1 and "groups" not in given and not columns.ignores("group"):
        raise HastcwError(f"Each of {listing(patients)} may give the groups. Call one of them `groups`.")
    masks = [key for key in unused if split_named(key) and not any(map(_role, words(key).split()))]  # not `x_test`
    if labelled and masks and "split" not in arrays and not columns.ignores("split"):
        raise HastcwError(f"{listing(masks)} may give the splits. Write them in `split`, or give --columns split=none.")
    warn(f"These arrays are not used: {listing(map(repr, unused))}. The keys are x, labels, split, groups and ids.")
    return arrays


def _samples(arrays: dict[str, Any], labelled: bool | None, columns: Columns, root: Path | None) -> Samples:
    frame = arrays.pop("x")
    x: np.ndarray | Matrix | Texts
    names = _given_names(arrays.pop("feature_names")) if "feature_names" in arrays else feature_names(frame)
    if are_texts(frame):
        x, index, names = as_texts(frame), _index(frame), None
    elif isinstance(frame, Matrix) or (issparse(frame) and frame.ndim == 2):
        x, index = frame if isinstance(frame, Matrix) else Matrix.of(frame), []
    elif getattr(frame, "ndim", 0) == 2:
        x, index = as_features(frame, may_lack=bool(names)), _index(frame)
    else:
        x, index = as_array(frame, "x"), []
        x = as_features(x[None] if x.ndim == 1 and not labelled else x if x.ndim else frame, may_lack=bool(names))
    if names and not isinstance(x, Texts) and len(names) != x.shape[1]:
        raise HastcwError(
            f"`x` has {x.shape[1]:,} columns, but `feature_names` has {len(names):,} names. Give one for each."
        )
    concepts = _concept_features(arrays.pop("concept_ids", None), arrays.pop("concept_x", None), x, names)
    arrays = aligned(frame if index else None, **arrays)

    def column(role: str) -> tuple[str, ...] | None:
        return _one_each(tuple(map(as_text, _rows(arrays[role], role))), role, len(x)) if role in arrays else None

    # In a list of answers a text says more than its number, but a run must not hold the texts that it learned from.
    unnamed = x if isinstance(x, Texts) and labelled is False and not _names_rows(index) else ()
    ids = column("ids") or tuple(unnamed or index or map(str, range(len(x))))
    samples = Samples(
        x, ids, ((),) * len(x), ("",) * len(x), None, root, [], feature_names=names, concept_features=concepts
    )
    if labelled is False:
        return samples
    labels, unlabelled = read_labels(arrays.get("labels", [None] * len(x)), columns.keep)
    _one_each(labels, "labels", len(x))
    written = column("split") or ("train",) * len(x)
    splits = [SPLIT_CALLED.get(words(name), "") for name in written]
    for row in np.flatnonzero(unlabelled):
        splits[row] = UNLABELLED_TEST if splits[row] == "test" else UNLABELLED
    if unknown := {repr(name): None for name, split in zip(written, splits, strict=True) if not split}:
        raise HastcwError(
            f"`split` holds {listing(unknown)}. Write train, val or test for each row. "
            "--columns split=none ignores such a column."
        )
    return replace(samples, labels=labels, splits=tuple(splits), groups=column("groups"))


def _concept_features(
    ids: Any, vectors: Any, x: np.ndarray | Matrix | Texts, names: tuple[str, ...] | None
) -> dict[str, np.ndarray] | None:
    if ids is None and vectors is None:
        return None
    if ids is None or vectors is None or isinstance(x, Texts):
        raise HastcwError("`concept_ids` and `concept_x` go together, beside rows of features in `x`.")
    ids = [as_text(id_) for id_ in _rows(ids, "concept_ids")]
    if (shape := as_array(vectors, "concept_x").shape) != (len(ids), x.shape[1]) or len(set(ids)) < len(ids):
        raise HastcwError(
            f"`concept_x` has the shape {shape}, and `concept_ids` {len(set(ids)):,} different ids in {len(ids):,} "
            f"rows. Give one row for each concept, of the {x.shape[1]:,} features that `x` has."
        )
    features, index, columns = as_features(vectors, "concept_x"), _index(vectors), feature_names(vectors)
    if _names_rows(index) and not set(index).isdisjoint(ids):
        features = features[_order(index, ids, "rows", "`concept_ids`")]
    if names and columns:
        features = features[:, _order(columns, names, "columns", "those of `x`")]
    return dict(zip(ids, features, strict=True))


def _given_names(names: Any) -> tuple[str, ...] | None:
    names = [*map(as_text, _rows(names, "feature_names"))]
    return tuple(names) if _names_rows(names) else None


def _order(given: Sequence[str], wanted: Sequence[str], parts: str, others: str) -> list[int]:
    place = {name: number for number, name in enumerate(given)}
    if lacking := [name for name in wanted if name not in place]:
        raise HastcwError(f"The {parts} of `concept_x` are not {others}. It lacks {listing(lacking)}.")
    return [place[name] for name in wanted]


def _index(values: Any) -> list[str]:
    return [as_text(name) for name in values.index] if hasattr(values, "iloc") else []


def _names_rows(index: list[str]) -> bool:
    """Whether it is other than the default of 0, 1, 2..."""
    return any(name != str(row) for row, name in enumerate(index))


def _is_list(row: Any) -> bool:
    return isinstance(row, Iterable) and not isinstance(row, str | bytes)


def _one_each(values: tuple, name: str, count: int) -> tuple:
    if len(values) != count:
        raise HastcwError(f"`x` has {count:,} rows, but `{name}` has {len(values):,}. Give one for each row.")
    return values


def _rows(values: Any, name: str) -> list[Any]:
    """As plain Python values. An array of one column gives its cells."""
    if isinstance(values, list | tuple | range):
        return [row.tolist() if hasattr(row, "tolist") else row for row in values]
    array = as_array(values, name)
    if array.ndim not in (1, 2):
        kind = f"{array.ndim}-dimensional array" if array.ndim else type(values).__name__
        raise HastcwError(f"`{name}` must be a list or an array with an entry for each row of `x`, not a {kind}.")
    return (array[:, 0] if array.shape[1:] == (1,) else array).tolist()


def _is_missing(value: Any) -> bool:
    return value is None or (not isinstance(value, str | list) and str(value) in ("nan", "<NA>", "NaT"))


def as_text(value: Any) -> str:
    """Empty for a missing value. A whole number reads the same whether or not it was stored as a float."""
    if _is_missing(value):
        return ""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return tidy(value.decode(errors="replace") if isinstance(value, bytes) else str(value))


def _written_labels(row: Any, number: int) -> list[str]:
    if _is_list(row):
        return [_label(cell, number) for cell in row]
    return [] if _is_missing(row) else _label(row, number).split("|")


def _label(value: Any, row: int) -> str:
    text = as_text(value)
    if _is_missing(value) or (isinstance(value, float) and not value.is_integer()):
        raise HastcwError(f"`labels` holds {value} in row {row} (counted from 0). Give names or whole numbers.")
    if not text.isascii() and text.encode(errors="replace").decode() != text:  # as from a file name that is not UTF-8
        raise HastcwError(f"`labels` holds {text!a} in row {row} (counted from 0), which no file can hold. Rename it.")
    return text
