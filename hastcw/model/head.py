"""What the rest of a model asks of its head, however that was fitted."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hastcw.data.samples import Samples
from hastcw.encoders.encoder import Encoder
from hastcw.labels.predictions import Predictions
from hastcw.labels.space import LabelSpace

if TYPE_CHECKING:
    from hastcw.encoders.backbones import Backbone


class Head(ABC):
    """Features → predictions."""

    space: LabelSpace
    gain: np.ndarray | None
    """(d,) The scale of each of the latents' axes."""
    dimensions: int
    """Of the latents."""
    keeps_evidence = False
    """Whether stored latents must hold the evidence, since it cannot be worked out from them."""

    @property
    def named_axes(self) -> tuple[str, ...]:
        """The concepts of the first columns of the latents."""
        return self.space.tree.axes

    @property
    def axis_names(self) -> list[str]:
        """Of every column of the latents: its concept's name, or else `unnamed0`, `unnamed1`..."""
        names = [self.space.tree.class_names[at] for at in self.space.positions(self.named_axes)]
        return [*names, *(f"unnamed{number}" for number in range(self.dimensions - len(names)))]

    def inputs(self, encoder: Encoder, samples: Samples, *, cached: bool = True) -> Any:
        """What `infer` takes."""
        return encoder.encode(samples, cached=cached)

    def features(self, encoder: Encoder, samples: Samples) -> np.ndarray:
        """(N, width) What the head sees of the samples."""
        return encoder.encode(samples)[:]

    @abstractmethod
    def infer(self, inputs: Any) -> Iterator[Predictions]:
        """Batch by batch, so that nothing the size of samples × classes is held."""

    @abstractmethod
    def answers_without_axes(self, inputs: Any) -> list[str]:
        """The likeliest answers when the concept axes are zeroed, to see how much the model relies on them."""

    @abstractmethod
    def calibrate(self, heads: list[Head], logits: np.ndarray, labels: np.ndarray) -> None:
        """Set the temperature of these heads, which are like this one, from logits for held-out samples."""

    @abstractmethod
    def module(self, backbone: Backbone | None) -> Any:
        """The whole model in torch: images or rows of features → (logits, z, activations by layer)."""

    @abstractmethod
    def weights(self, backbone: Backbone | None) -> dict[str, np.ndarray]:
        """The state dict of `module`."""


@dataclass(frozen=True, eq=False)
class Trial:
    """A head, the rows that it learned from, and those on which it is judged."""

    head: Head
    learned: np.ndarray
    held_out: np.ndarray


def with_rows(batches: Iterator[Predictions]) -> Iterator[tuple[slice, Predictions]]:
    """Each batch, and where it lies among all."""
    done = 0
    for batch in batches:
        yield slice(done, done + len(batch)), batch
        done += len(batch)
