"""The arrays that a model gives for its samples, each declared once: its meaning, its content and its shape."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, get_type_hints

import numpy as np

from hastcw.data.arrays import aligned, as_array
from hastcw.errors import HastcwError, listing
from hastcw.graph.tree import label_texts

MISSING = "<NA>"
"""What stands for None and NaN among text."""
Content = Literal["numbers", "text", "classes", "concepts"]


class Layout(NamedTuple):
    holds: Content
    """A class may be several labels or none. A concept is a single one, which names a column."""
    entry: str
    """What each of its entries is, in words."""
    ndim: int = 1
    columns_of: str | None = None
    """The array for whose columns it has an entry each. Otherwise it has one for each sample."""
    scored: bool = True


_Optional = np.ndarray | None


@dataclass(frozen=True, eq=False)
class Arrays:
    """The fields of `Latents`, which are also the arrays that `score` takes. There are n samples."""

    z: Annotated[np.ndarray, Layout("numbers", "a vector", 2)]
    """(n, d) The concept layer's output."""
    labels: Annotated[np.ndarray, Layout("classes", "one class")]
    """(n,) Each sample's class. Several labels are joined by `|`, and none is ""."""
    predicted: Annotated[_Optional, Layout("classes", "one class")] = None
    """(n,) The class that the model chose."""
    paths: Annotated[_Optional, Layout("text", "one file or id")] = None
    """(n,) Each sample's file, or its id."""
    axes: Annotated[_Optional, Layout("concepts", "one concept", columns_of="z")] = None
    """(k,) The concept of each of the first k columns of `z`."""
    ranked: Annotated[_Optional, Layout("classes", "a list of classes", 2)] = None
    """(n, any) The likeliest classes, in order."""
    gain: Annotated[_Optional, Layout("numbers", "one number", columns_of="z")] = None
    """(d,) Each axis's scale: `z / gain` is the output before the gain."""
    predicted_without_axes: Annotated[_Optional, Layout("classes", "one class")] = None
    """(n,) The class that the model chose with the concept axes zeroed."""
    probabilities: Annotated[_Optional, Layout("numbers", "a list of numbers", 2)] = None
    """(n, c) The probability that the sample falls under each of `concepts`."""
    concepts: Annotated[_Optional, Layout("concepts", "one concept", columns_of="probabilities")] = None
    """(c,)"""
    groups: Annotated[_Optional, Layout("text", "one group")] = None
    """(n,) The plant, patient or site that each sample is of, or "" for one that stands alone."""
    predicted_given: Annotated[_Optional, Layout("classes", "a class by level", 2)] = None
    """(n, levels) The class that the model chose when it was given the true concept at level 1, 2 and so on."""
    guarantees: Annotated[_Optional, Layout("numbers", "one number", columns_of="guaranteed")] = None
    """(m,) Shares of answers that the model was asked to keep true."""
    guaranteed: Annotated[_Optional, Layout("classes", "an answer by guarantee", 2)] = None
    """(n, m) Its answer under each: the concepts that it asserts, or "" for no answer."""
    familiarity: Annotated[_Optional, Layout("numbers", "one number")] = None
    """(n,) From 0 to 1, how like the training data the sample is."""
    unfamiliar: Annotated[_Optional, Layout("numbers", "true or false")] = None
    """(n,) Whether that is too low to trust."""
    evidence: Annotated[_Optional, Layout("numbers", "a number by axis", 2, scored=False)] = None
    """(n, k) The evidence for each of `axes`. It is stored, and not scored."""
    unseen: Annotated[_Optional, Layout("numbers", "true or false")] = None
    """(n,) Whether the sample's class had no samples in training."""
    trained_on: Annotated[_Optional, Layout("numbers", "true or false")] = None
    """(n,) Whether the model learned from the sample. Scoring leaves those out."""


ARRAYS: dict[str, Layout] = {
    key: hint.__metadata__[0] for key, hint in get_type_hints(Arrays, include_extras=True).items()
}


def named(content: Content, arrays: Mapping[str, Any]) -> list[str]:
    """The names of those of the arrays that hold classes, say."""
    return [key for key, layout in ARRAYS.items() if layout.holds == content and key in arrays]


def some_rows(arrays: dict[str, Any], rows: Any) -> dict[str, Any]:
    """The same for some of the samples."""
    return arrays | {key: arrays[key][rows] for key in ARRAYS if key in arrays and not ARRAYS[key].columns_of}


def column_names(values: Any) -> list[str]:
    """Those of a data frame, unless its columns are only numbered."""
    names = [str(name) for name in getattr(values, "columns", ())]
    return [] if names == [str(column) for column in range(len(names))] else names


def paired_by_name(given: Mapping[str, Any]) -> dict[str, Any]:
    """The arrays that are not None, with the rows and columns that have names put where their positions pair them."""
    arrays = {key: values for key, values in given.items() if values is not None}
    arrays |= aligned(None, **{key: values for key, values in arrays.items() if not ARRAYS[key].columns_of})
    if names := column_names(arrays.get("probabilities")):
        arrays.setdefault("concepts", names)
    if hasattr(arrays.get("gain"), "iloc") and column_names(arrays["z"]):
        arrays["gain"] = aligned(None, z=arrays["z"].T, gain=arrays["gain"])["gain"]
    for key, frame in ("axes", "z"), ("concepts", "probabilities"), ("guarantees", "guaranteed"):
        if key in arrays and (names := column_names(arrays.get(frame))):
            counts = Counter(names)
            place = {name: column for column, name in enumerate(names) if counts[name] == 1}
            if absent := [name for name in label_texts(arrays[key]) if name not in place]:
                raise HastcwError(
                    f"`{key}` has {listing(absent, 3)}, but the columns of `{frame}` are {listing(names, 3)}. "
                    f"Name one column after each, or give {frame}.to_numpy() to pair them by position."
                )
            order = [place[name] for name in label_texts(arrays[key])]
            order += sorted(set(range(len(names))) - set(order))
            arrays[frame] = as_array(arrays[frame], frame)[:, order]
            if frame == "z" and np.shape(arrays.get("gain", 0)) == (len(order),):
                arrays["gain"] = as_array(arrays["gain"], "gain")[order]
    return arrays


def converted(key: str, values: Any) -> np.ndarray:
    """One array, as numbers or as text. Lists of labels are joined. Bytes, as HDF5 files give them, are UTF-8."""
    layout = ARRAYS[key]
    may_be_ragged = isinstance(values, list | tuple) and (layout.holds, layout.ndim) == ("classes", 1)
    array = np.fromiter(values, object) if may_be_ragged else as_array(values, key)
    if layout.holds == "numbers":
        return array
    if array.dtype.kind in "OfS":
        array = np.reshape(label_texts(map(_plain, array.flat)), array.shape)
    return array.astype(str, copy=False)


def _plain(value: Any) -> Any:
    """Beside a missing value, pandas holds whole numbers as floats."""
    if not isinstance(value, str) and str(value) in ("None", "nan", "<NA>"):
        return MISSING
    return int(value) if isinstance(value, float | np.floating) and value.is_integer() else value
