"""What a model learns from, or is asked about. Nothing past `data` knows from what kind of source it came."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from hastcw.data.cache import image_digests
from hastcw.data.decoding import Picture
from hastcw.data.expression import Scale
from hastcw.data.matrix import Matrix, blocks, row_digests
from hastcw.errors import HastcwError
from hastcw.formats.paths import graph_from_paths
from hastcw.graph.concept_graph import ConceptGraph

SPLITS = ("train", "val", "test")
UNLABELLED = "unlabelled"
"""The split of the samples whose class is not known."""
REVIEWED = "reviewed"
"""The split of the samples that were labelled because they were hard. They are learned from, and never held out."""
UNLABELLED_TEST = "unlabelled test"
"""Marks those of them that were given as test samples, until a set to train on has left them out."""
SPLIT_CALLED = {"train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val"}
SPLIT_CALLED |= {"dev": "val", "eval": "val", "test": "test", "testing": "test", "holdout": "test"}

Kind = Literal["photos", "texts", "arrays"]


class Texts(tuple[str, ...]):
    """Inputs that are texts, and not the names of files."""


def text_digest(text: str) -> bytes:
    return sha256(text.encode(errors="surrogatepass")).digest()


def tidy(name: str) -> str:
    """With single plain spaces. A NUL is padding, which numpy would drop from a saved label."""
    return " ".join(name.replace("\0", " ").split())


def caseless(name: str) -> str:
    """The same for names that differ only in letter case or Unicode form."""
    return unicodedata.normalize("NFC", name.casefold())


def one_spelling(names: Iterable[str]) -> dict[str, str]:
    """Each name as it is, unless it also occurs in another Unicode form: then both in the composed one.

    A name that has one form keeps it, since stored runs hold it and the split is drawn from it.
    """
    composed = {name: unicodedata.normalize("NFC", name) for name in names}
    forms = Counter(composed.values())
    return {name: usual if forms[usual] > 1 else name for name, usual in composed.items()}


def label_set(labels: Iterable[str]) -> tuple[str, ...]:
    """Each label once and in order, so that equal sets are equal tuples."""
    return tuple(sorted(set(map(tidy, labels)) - {""}, key=lambda label: unicodedata.normalize("NFC", label)))


@dataclass(frozen=True, eq=False)
class Samples:
    """Inputs, each with a set of labels, a split and perhaps a group."""

    inputs: np.ndarray | Matrix | tuple[Picture, ...] | Texts
    """Features (samples, width) as float32, pictures or texts. Only features that have names may be NaN."""
    ids: tuple[str, ...]
    """A photo's path. A row's id, or else its number."""
    labels: tuple[tuple[str, ...], ...]
    """Sorted. `()` is "none of these", unless the split is `unlabelled` or the samples are to be predicted."""
    splits: tuple[str, ...]
    """`train`, `val`, `test` or `unlabelled`, and `""` where there are no splits."""
    groups: tuple[str, ...] | None
    root: Path | None
    """The folder that was given, or the one that the file is in."""
    nesting: list[list[str]]
    """For each training label, even one that `only` has left out, the names of the folders that lead down to it."""
    source: str = "The data"
    """What messages call the set."""
    drawn: bool = False
    """Whether the splits were drawn here, and not given."""
    feature_names: tuple[str, ...] | None = None
    origin: str | None = None
    """The matrix of the AnnData that the features came in: `X`, `raw`, `layers/NAME` or `obsm/NAME`."""
    named_by: str | None = None
    """The column of its `var` that gave their names, if the index did not."""
    units: Mapping[str, str] = field(default_factory=dict)
    """By a feature's folded name, the unit that its cells had."""
    scale: Scale | None = None
    """That of a query's expression values, once a model has looked at them."""
    concept_features: Mapping[str, np.ndarray] | None = None
    """By a concept's id or name, its text as the user's own encoder embeds it."""

    @classmethod
    def none(cls, kind: Kind) -> Self:
        return cls(Texts() if kind == "texts" else (), (), (), (), None, None, [])

    @classmethod
    def to_predict(cls, inputs: Any, ids: Sequence[str]) -> Self:
        return cls(inputs, tuple(ids), ((),) * len(ids), ("",) * len(ids), None, None, [])

    @classmethod
    def of_files(cls, rows: Sequence[tuple[Path, tuple[str, ...], str]], root: Path | None) -> Self:
        """From each photo's path, labels and split."""
        paths, labels, splits = zip(*rows, strict=True)
        return cls(paths, tuple(map(str, paths)), labels, splits, None, root, [])

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def kind(self) -> Kind:
        if isinstance(self.inputs, np.ndarray | Matrix):
            return "arrays"
        return "texts" if isinstance(self.inputs, Texts) else "photos"

    def check_kind(self, kind: Kind) -> None:
        if self.kind != kind:
            wanted, given = (one.replace("arrays", "rows of features") for one in (kind, self.kind))
            raise HastcwError(f"This model takes {wanted}, but the data holds {given}.")

    @property
    def is_divided(self) -> bool:
        """Whether any sample is held out."""
        return "val" in self.splits or "test" in self.splits

    @property
    def width(self) -> int | None:
        """The number of features, if the inputs are features."""
        return self.rows.shape[1] if self.kind == "arrays" else None

    @property
    def rows(self) -> np.ndarray | Matrix:
        self.check_kind("arrays")
        assert isinstance(self.inputs, np.ndarray | Matrix)
        return self.inputs

    @property
    def are_genes(self) -> bool:
        """Whether the features are the variables of an AnnData, and no embedding."""
        return self.origin is not None and not self.origin.startswith("obsm/")

    @property
    def noun(self) -> str:
        """What messages call one of them."""
        return {"photos": "image", "texts": "text", "arrays": "sample"}[self.kind]

    @property
    def files(self) -> list[Path]:
        return [one for one in self.each if isinstance(one, Path)]

    @property
    def each(self) -> Sequence[Any]:
        """The pictures or the texts. There are none among rows of features."""
        return self.inputs if isinstance(self.inputs, tuple) else ()

    @property
    def texts(self) -> Texts:
        return self.inputs if isinstance(self.inputs, Texts) else Texts()

    @property
    def label_names(self) -> tuple[str, ...]:
        """Each label of the samples that are not held out, once."""
        trained = (labels for labels, split in zip(self.labels, self.splits, strict=True) if split in ("train", ""))
        return tuple(dict.fromkeys(label for labels in trained for label in labels))

    def graph(self) -> ConceptGraph:
        """The nesting of the training folders. A label is its concept's id there."""
        return graph_from_paths(self.nesting)

    def take(self, rows: Iterable[int]) -> Self:
        """The samples with these numbers, in this order."""
        rows = list(rows)

        def taken(column: Sequence) -> tuple:
            return tuple(column[row] for row in rows)

        inputs = type(self.inputs)(taken(self.inputs)) if isinstance(self.inputs, tuple) else self.inputs[rows]
        ids, labels, splits = map(taken, (self.ids, self.labels, self.splits))
        groups = self.groups and taken(self.groups)
        return replace(self, inputs=inputs, ids=ids, labels=labels, splits=splits, groups=groups)

    def followed_by(self, more: Self) -> Self:
        """With more samples of the same kind at the end. Rows of a `Matrix` must be of the same one."""
        inputs: Any = [self.inputs, more.inputs]
        if isinstance(self.inputs, Matrix):
            inputs = replace(self.inputs, rows=np.concatenate([part.rows for part in inputs]))
        else:
            inputs = np.concatenate(inputs) if self.kind == "arrays" else type(inputs[0])(chain(*inputs))
        ids, labels, splits = self.ids + more.ids, self.labels + more.labels, self.splits + more.splits
        groups = self.groups and self.groups + (more.groups or ())
        return replace(self, inputs=inputs, ids=ids, labels=labels, splits=splits, groups=groups)

    def split(self, name: str) -> Self:
        return self.take(row for row, split in enumerate(self.splits) if split == name)

    def all_in(self, split: str) -> Self:
        """With every labelled sample in this split."""
        unlabelled = UNLABELLED, UNLABELLED_TEST
        return replace(self, splits=tuple(UNLABELLED if old in unlabelled else split for old in self.splits))

    def only(self, labels: Collection[str]) -> Self:
        """Without any other label, and without the samples that lose all of theirs."""
        wanted = set(labels)
        left = tuple(tuple(label for label in given if label in wanted) for given in self.labels)
        return replace(self, labels=left).take(row for row, given in enumerate(self.labels) if left[row] or not given)

    def contents(self) -> list[tuple[list[object], object]]:
        """Each split's labels and digests, as JSON can hold them. They stay the same when the files are moved."""
        parts = filter(None, map(self.split, (*SPLITS, "", UNLABELLED)))
        return [([one[0] if len(one) == 1 else one for one in part.labels], part._digests()) for part in parts]

    def _digests(self) -> object:
        if isinstance(self.inputs, np.ndarray):
            return sha256(np.ascontiguousarray(self.inputs).data).hexdigest()
        return self.digests()

    def digests(self) -> list[str]:
        """Of each input's content."""
        if isinstance(self.inputs, Texts):
            return [text_digest(text).hex() for text in self.inputs]
        if isinstance(self.inputs, Matrix):
            return [digest for block in blocks(self.inputs) for digest in row_digests(block)]
        files = image_digests(self.files)[0]
        return [files[one] if isinstance(one, Path) else sha256(one.tobytes()).hexdigest() for one in self.inputs]
