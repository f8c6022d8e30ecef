"""The samples behind a model. They stay with the data's owner, and are never part of a run folder or a pickle."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hastcw.data.samples import Samples
from hastcw.encoders.encoder import Encoder
from hastcw.graph.relations import TOP
from hastcw.graph.tree import ConceptTree
from hastcw.metrics.experiments import Support
from hastcw.metrics.support import support
from hastcw.model.prior.basis import unit_rows

MOST_NUMBERS = 2**26
"""Of the features that are kept, which so take 256 MB at most."""
_LONGEST_TEXT = 1000


@dataclass(frozen=True, eq=False)
class TrainingData:
    features: np.ndarray
    """(kept, width) Of the labelled samples, or of a choice of them."""
    ids: np.ndarray
    labels: np.ndarray
    """Several are joined by `|`."""
    learned: np.ndarray
    """Whether the model learned from each."""
    validation: np.ndarray
    """Whether each is in the validation split."""
    folds: np.ndarray
    """The number of the model that scored each, or −1. Empty unless the features are those of all the samples."""
    digests: np.ndarray
    """Of all the samples that were learned from."""
    evidence: np.ndarray | None = None
    """That of the held-out samples, if it is withheld from their latents."""
    examples: np.ndarray | None = None
    """The rows among the latents of a few samples, if the evidence can be parted by feature."""
    example_values: np.ndarray | None = None
    packed_texts: np.ndarray | None = None
    """The bytes of `texts`. An array of strings would give each the room of the longest."""
    reviewed: np.ndarray | None = None
    """Whether each was labelled because it was hard. This and what follows serve an update."""
    calibrating: np.ndarray | None = None
    """Whether each was held out to calibrate."""
    groups: np.ndarray | None = None
    copies: np.ndarray | None = None
    """(any, 2) The pairs of rows that are the same or nearly so."""
    concept_vectors: np.ndarray | None = None
    """(concepts, width) Their words, if the solver had them."""

    @property
    def texts(self) -> list[str]:
        """The beginning of each held-out text, by its row among the latents. Other inputs have none."""
        return [] if self.packed_texts is None else json.loads(self.packed_texts.tobytes())

    def with_texts(self, texts: Sequence[str]) -> Self:
        packed = json.dumps([text[:_LONGEST_TEXT] + ("…" if text[_LONGEST_TEXT:] else "") for text in texts])
        return replace(self, packed_texts=np.frombuffer(packed.encode(), np.uint8) if texts else None)

    def nearest(self, features: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """(N, count) The rows of the learned samples with the highest cosines to each input, and those cosines."""
        rows, directions = self._learned
        cosines = unit_rows(features).astype(np.float32) @ directions.T
        closest = np.argsort(-cosines, axis=1, kind="stable")[:, :count]
        return rows[closest], np.take_along_axis(cosines, closest, 1)

    def support(self, own: ConceptTree, other: ConceptTree, seed: int) -> Support | str:
        """For the `other` tree, from the learned samples of the classes that it shares with the model's `own`."""
        names, which = np.unique(self.labels, return_inverse=True)
        found = [other.concepts_in(own.labels[name]) if name in own.labels else None for name in names.tolist()]
        positions = np.array([other.ids.index(ids[0]) if ids else TOP for ids in found])
        return support(self.features, np.where(self.learned, positions[which], TOP), other, seed)

    @cached_property
    def _learned(self) -> tuple[np.ndarray, np.ndarray]:
        return np.flatnonzero(self.learned), unit_rows(self.features[self.learned].astype(np.float32))


def sample_digests(samples: Samples, encoder: Encoder) -> np.ndarray:
    """(N,) Short enough to keep one for every sample."""
    return np.array(encoder.digests(samples), "S16")


def evenly(labels: np.ndarray, most: int) -> np.ndarray:
    """At most so many places among the labels, in order. The largest classes give theirs up first."""
    shuffled = np.random.default_rng(0).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    turns = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return np.sort(by_class[np.argsort(turns, kind="stable")[:most]])
