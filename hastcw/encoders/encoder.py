"""What a model asks of its inputs' encoder, and the encoder that takes rows of features as they are."""

from __future__ import annotations

import hashlib
import json
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from hastcw.data.columns import ColumnSpecs
from hastcw.data.reading import read_inputs
from hastcw.data.samples import Kind, Samples
from hastcw.errors import HastcwError, listing
from hastcw.graph.tree import ConceptTree

if TYPE_CHECKING:
    from hastcw.encoders.backbones import Backbone

SHARPNESS = 20
"""The factor from cosines to logits with which most models of sentences are trained."""


def kind_of(recipe: dict[str, Any] | None) -> Kind:
    """What the encoder with this recipe takes."""
    return "arrays" if recipe is None else "texts" if recipe.get("library") == "sentences" else "photos"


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

    def conformed(self, samples: Samples) -> Samples:
        """With the inputs laid out as in training."""
        return samples

    def views(self, samples: Samples, *, mirror: bool) -> list[Rows]:
        """Each way in which training may see the samples. The first is what `encode` gives."""
        return [self.encode(samples)]

    def digest(self, tree_json: str, samples: Samples) -> str:
        """Of all that a run starts from. It goes by contents and not places, so it holds on another machine."""
        digest = hashlib.sha256(json.dumps([tree_json, samples.contents(), self.fingerprint]).encode())
        for name, vector in (samples.concept_features or {}).items():
            digest.update(name.encode() + vector.tobytes())
        return digest.hexdigest()


@dataclass(frozen=True)
class ArrayEncoder(Encoder):
    """Where both training and a query name their columns, those are matched by name."""

    width: int
    names: tuple[str, ...] | None = None

    def read(self, inputs: Any, skip_unreadable: bool = False, columns: ColumnSpecs | None = None) -> Samples:
        return self.conformed(read_inputs(inputs, "arrays"))

    def conformed(self, samples: Samples) -> Samples:
        return replace(samples, inputs=self.encode(samples), feature_names=self.names)

    def encode(self, samples: Samples, *, cached: bool = True) -> np.ndarray:
        samples.check_kind("arrays")
        rows, names = np.asarray(samples.inputs), samples.feature_names
        if self.names and names and names != self.names:
            return rows[:, self._columns_among(names)]
        if not self.names and names and sorted(names) == sorted(map(str, range(self.width))):
            return rows[:, np.argsort(np.array(names, int))]
        if rows.shape[1] != self.width:
            raise HastcwError(
                f"The model was trained on rows of {self.width:,} features, but these have {rows.shape[1]:,}. "
                "Give features that were made in the same way, with a row for each sample."
            )
        return rows

    def _columns_among(self, names: tuple[str, ...]) -> list[int]:
        wanted, counts = Counter(self.names), Counter(names)
        if missing := [name for name in wanted if name not in counts]:
            raise HastcwError(f"The data lacks columns that the model was trained on: {listing(missing)}. Add them.")
        if repeated := [name for name in wanted if wanted[name] + counts[name] > 2]:
            raise HastcwError(
                f"The columns differ from those in training, and these names are repeated: {listing(repeated)}. "
                "Give the columns as in training, or a name of its own to each."
            )
        column = {name: number for number, name in enumerate(names)}
        return [column[name] for name in wanted]
