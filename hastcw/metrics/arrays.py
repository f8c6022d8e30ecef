"""The arrays that a model gives for its samples, each declared once: its meaning, its content and its shape."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, get_type_hints

import numpy as np

from hastcw.graph.tree import label_texts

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
    paths: Annotated[_Optional, Layout("text", "one file or id", scored=False)] = None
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


def as_array(values: Any) -> np.ndarray:
    """An array from an array, a sequence, or a torch tensor on any device, without importing torch."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        # numpy has no bfloat16.
        values = (values.float() if values.is_floating_point() and values.element_size() < 4 else values).numpy()
    return np.asarray(values)


def converted(key: str, values: Any) -> np.ndarray:
    """One array, as numbers or as text. Lists of labels are joined. Bytes, as HDF5 files give them, are UTF-8."""
    layout = ARRAYS[key]
    if layout.holds == "numbers":
        return as_array(values)
    in_python = isinstance(values, list | tuple) or getattr(values, "dtype", None) == np.dtype(object)
    array = as_array(label_texts(values) if in_python and (layout.holds, layout.ndim) == ("classes", 1) else values)
    return np.strings.decode(array, "utf-8", "replace") if array.dtype.kind == "S" else array.astype(str, copy=False)
