"""What a model asks of its inputs' encoder, and the encoder that takes rows of features as they are."""

from __future__ import annotations

import hashlib
import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from hastcw.data.arrays import as_features
from hastcw.data.columns import Columns, ColumnSpecs
from hastcw.data.matrix import Matrix, dense
from hastcw.data.reading import read_inputs
from hastcw.data.samples import Kind, Samples
from hastcw.encoders.naming import ABSENT, columns_of
from hastcw.errors import HastcwError, listing
from hastcw.graph.tree import ConceptTree

if TYPE_CHECKING:
    from hastcw.encoders.backbones import Backbone

SHARPNESS = 20
"""The factor from cosines to logits with which most models of sentences are trained."""


def kind_of(recipe: dict[str, Any] | None) -> Kind:
    """What the encoder with this recipe takes."""
    kinds: dict[str, Kind] = {"sentences": "texts", "measurements": "arrays"}
    return "arrays" if recipe is None else kinds.get(recipe.get("library", ""), "photos")


class Rows(Protocol):
    """A table (samples, width) of float32, which need not all be in memory."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Any, /) -> np.ndarray: ...


class Encoder(ABC):
    """It owns the kind of input: how that is read, prepared, turned into features and cached."""

    backbone: Backbone | None = None
    names: tuple[str, ...] | None = None
    """Of the features, if they have any."""

    @property
    def gives_genes(self) -> bool:
        """Whether the features are known to be expression values, and so no embedding."""
        return False

    @property
    def fingerprint(self) -> str:
        """Of the weights, if it has any."""
        return ""

    @property
    def recipe(self) -> dict[str, Any] | None:
        """From which its architecture is built again, if it has any."""
        return None if self.backbone is None else self.backbone.recipe

    @abstractmethod
    def read(self, inputs: Any, skip_unreadable: bool = False, columns: ColumnSpecs | None = None) -> Samples:
        """What to predict, from anything that a user may give."""

    @abstractmethod
    def encode(self, samples: Samples, *, cached: bool = True) -> Rows:
        """The features. What is only asked about is not `cached`."""

    def arrays(self) -> dict[str, np.ndarray]:
        """Its weights, unless they are a `backbone`'s, which is stored as a part of the head's module."""
        return {}

    def concept_vectors(self, tree: ConceptTree) -> np.ndarray | None:
        """(concepts, width) Their texts among the features, if it can embed them. A concept with no text gets 0.

        A vector's product with a sample's features at unit length is a logit.
        """
        return None

    def columns(self, given: ColumnSpecs | None) -> Columns:
        """How a query's columns are to be read."""
        return replace(Columns.of(given), features=self.names)

    def conformed(self, samples: Samples) -> Samples:
        """A query, checked and ready to be encoded."""
        return samples

    def overlap(self, samples: Samples) -> float:
        """The share of its features that a query has."""
        return 1

    def digests(self, samples: Samples) -> list[str]:
        """By which a sample is known again."""
        return samples.digests()

    def views(self, samples: Samples, *, mirror: bool) -> list[Rows]:
        """Each way in which training may see the samples. The first is what `encode` gives."""
        return [self.encode(samples)]

    def digest(self, tree_json: str, samples: Samples) -> str:
        """Of all that a run starts from. It goes by contents and not places, so it holds on another machine."""
        digest = hashlib.sha256(json.dumps([tree_json, samples.contents(), self.fingerprint]).encode())
        for name, vector in (samples.concept_features or {}).items():
            digest.update(name.encode() + vector.tobytes())
        return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class ArrayEncoder(Encoder):
    """Where both training and a query name their columns, those are matched by name."""

    width: int
    names: tuple[str, ...] | None = None

    def read(self, inputs: Any, skip_unreadable: bool = False, columns: ColumnSpecs | None = None) -> Samples:
        return self.conformed(read_inputs(inputs, "arrays", columns=self.columns(columns)))

    def conformed(self, samples: Samples) -> Samples:
        places = self._places(samples)
        if ABSENT in places:
            missing = listing(name for name, place in zip(self.names or (), places, strict=True) if place == ABSENT)
            raise HastcwError(f"The data lacks columns that the model was trained on: {missing}. Add them.")
        return samples

    def encode(self, samples: Samples, *, cached: bool = True) -> Rows:
        features = _Features(samples.rows, self._places(samples))
        return features[:] if cached else features

    def digests(self, samples: Samples) -> list[str]:
        return replace(samples, inputs=self.encode(samples)[:]).digests()

    def digest(self, tree_json: str, samples: Samples) -> str:
        return super().digest(tree_json, replace(samples, inputs=dense(samples.rows)))

    def _places(self, samples: Samples) -> np.ndarray:
        """Of each feature among the samples' columns. Features that have no names go by their numbers."""
        names, numbers = samples.feature_names, tuple(map(str, range(self.width))) if samples.feature_names else ()
        if names and (self.names or sorted(names) == sorted(numbers)):
            return columns_of(self.names or numbers, names)
        if (width := samples.rows.shape[1]) != self.width:
            raise HastcwError(
                f"The model was trained on rows of {self.width:,} features, but these have {width:,}. "
                "Give features that were made in the same way, with a row for each sample."
            )
        return np.arange(self.width)


@dataclass(frozen=True, eq=False)
class _Features:
    """Sparse rows are made dense only as they are asked for."""

    rows: np.ndarray | Matrix
    places: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, some: Any) -> np.ndarray:
        rows = dense(self.rows[some])
        rows = rows if np.array_equal(self.places, np.arange(rows.shape[1])) else rows[:, self.places]
        return as_features(rows) if len(rows) else rows
