"""Samples that are rows of numbers: in an `.npz` file, or in whatever Python holds them in."""

from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from hastcw.data.samples import SPLIT_CALLED, Samples, label_set, tidy
from hastcw.errors import HastcwError, listing, warn
from hastcw.formats.npz import read_npz

_KEYS = {"x": "x", "labels": "labels", "split": "split", "groups": "groups", "ids": "ids"}
_KEYS |= {"y": "labels", "label": "labels", "splits": "split", "group": "groups", "id": "ids"}


def read_arrays(data: Any, *, labelled: bool | None = True) -> Samples:
    """From an `.npz` file, a mapping with its keys, `(x, labels)`, or x alone. With no splits, all are `train`.

    `labelled` says whether labels are needed, or ignored along with splits and groups. With None they may be given.
    """
    source = data if isinstance(data, Path) else None
    if source:
        wanted = {"x", "ids"} if labelled is False else set(_KEYS.values())
        data = read_npz(source, lambda key: _KEYS.get(key.lower()) in wanted)
    elif isinstance(data, tuple) and len(data) == 2 and (labelled or as_array(data[0], "x").ndim == 2):
        data = {"x": data[0], "labels": data[1]}
    try:
        return _samples(data if isinstance(data, Mapping) else {"x": data}, labelled, source and source.parent)
    except HastcwError as fault:
        raise HastcwError(f"{source}: {fault}" if source else str(fault)) from None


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


def as_features(x: Any) -> np.ndarray:
    """Finite float32 numbers (samples, width), in memory that torch can share."""
    given = as_array(x, "x")
    if given.ndim != 2 or not given.size:
        found = f"its shape is {given.shape}" if given.ndim else f"it is a single {type(x).__name__}"
        advice = " Flatten each sample, or give photos as files." * (given.ndim > 2)
        raise HastcwError(f"`x` must have a row for each sample and a column for each feature, but {found}.{advice}")
    try:
        with np.errstate(over="ignore"):
            features = given.astype(np.float32, "C", "unsafe" if given.dtype == object else "same_kind", copy=False)
    except (TypeError, ValueError):
        raise HastcwError("`x` must hold only real numbers. Encode text, and fill in missing values.") from None
    if not (finite := np.isfinite(features)).all():
        rows, columns = (listing(np.flatnonzero(~finite.all(axis)), 5) for axis in (1, 0))
        raise HastcwError(
            f"`x` holds NaN, infinity or a number beyond 3e38, in row {rows} and column {columns} (counted from 0). "
            "Fill those values in, or leave the rows or columns out."
        )
    return features if features.flags.writeable else features.copy()


def label_sets(labels: Any) -> tuple[tuple[str, ...], ...]:
    """Each sample's labels, from names, numbers, names joined by `|`, lists of either, or columns of 0 and 1.

    >>> label_sets(["rust|miner", ["a|b"], 2.0, ""])
    (('miner', 'rust'), ('a|b',), ('2',), ())
    >>> label_sets([[1, 0, 1], [0, 0, 0]])
    (('0', '2'), ())
    """
    rows = _rows(labels, "labels")
    widths = {len(row) if isinstance(row, list | tuple) else 0 for row in rows}
    if (
        len(widths) == 1
        and max(widths) > 1
        and all(isinstance(cell, Real) and cell in (0, 1) for row in rows for cell in row)
    ):
        names = [tidy(str(name)) for name in getattr(labels, "columns", range(max(widths)))]
        return tuple(label_set(name for name, cell in zip(names, row, strict=True) if cell) for row in rows)

    def one(row: Any, number: int) -> tuple[str, ...]:
        if isinstance(row, Iterable) and not isinstance(row, str | bytes):
            return label_set(_label(cell, number) for cell in row)
        return label_set(_label(row, number).split("|"))

    return tuple(one(row, number) for number, row in enumerate(rows))


def _samples(given: Mapping[Any, Any], labelled: bool | None, root: Path | None) -> Samples:
    role_of = {key: _KEYS.get(str(key).lower()) for key in given}
    # Where a role has two keys, such as `labels` and `y`, its own name wins.
    key_of = {role: key for key, role in role_of.items() if role} | {key: key for key in given if key == role_of[key]}
    arrays = {role: given[key] for role, key in key_of.items() if given[key] is not None}
    if lacking := [f"`{role}`" for role in ("x", "labels")[: 2 if labelled else 1] if role not in arrays]:
        raise HastcwError(
            f"The data has no {' and no '.join(lacking)}, only {listing(map(repr, given)) or 'nothing'}. Give `x` "
            "(samples × features)" + (" and `labels`, and perhaps `split`, `groups` and `ids`." if labelled else ".")
        )
    if labelled is not False and (unused := [repr(key) for key in given if key not in key_of.values()]):
        warn(f"These arrays are not used: {listing(unused)}. The keys are x, labels, split, groups and ids.")
    x = as_array(arrays["x"], "x")
    x = as_features(x[None] if x.ndim == 1 and not labelled else x if x.ndim else arrays["x"])

    def column(role: str) -> tuple[str, ...] | None:
        return _one_each(tuple(map(_text, _rows(arrays[role], role))), role, len(x)) if role in arrays else None

    ids = column("ids") or tuple(map(str, range(len(x))))
    if labelled is False:
        return Samples(x, ids, ((),) * len(x), ("",) * len(x), None, root, [])
    labels = _one_each(label_sets(arrays["labels"]), "labels", len(x)) if "labels" in arrays else ((),) * len(x)
    written = column("split") or ("train",) * len(x)
    if unknown := [repr(name) for name in dict.fromkeys(written) if name.casefold() not in SPLIT_CALLED]:
        raise HastcwError(f"`split` holds {listing(unknown)}. Write train, val or test for each row.")
    return Samples(x, ids, labels, tuple(SPLIT_CALLED[name.casefold()] for name in written), column("groups"), root, [])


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


def _text(value: Any) -> str:
    """Empty for a missing value. A whole number reads the same whether or not it was stored as a float."""
    if value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>", "NaT")):
        return ""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return tidy(value.decode(errors="replace") if isinstance(value, bytes) else str(value))


def _label(value: Any, row: int) -> str:
    text = _text(value)
    if not isinstance(value, str | bytes) and (not text or (isinstance(value, float) and not value.is_integer())):
        raise HastcwError(
            f"`labels` holds {value} in row {row} (counted from 0), which names no class. Give names or whole "
            "numbers, and leave out the rows that are not labelled."
        )
    if not text.isascii() and text.encode(errors="replace").decode() != text:  # as from a file name that is not UTF-8
        raise HastcwError(f"`labels` holds {text!a} in row {row} (counted from 0), which no file can hold. Rename it.")
    return text
