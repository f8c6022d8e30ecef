"""The solved head. It answers in numpy alone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.sparse import csr_array

from hastcw.encoders.encoder import Rows
from hastcw.labels.predictions import Predictions
from hastcw.labels.space import LabelSpace
from hastcw.model.head import Head
from hastcw.model.prior.basis import Basis

if TYPE_CHECKING:
    from hastcw.encoders.backbones import Backbone

SHARPENING = 2
"""The latents take the probabilities at half the temperature, which draws a class's samples together."""
_BATCH = 2**20
"""So many probabilities are held at a time."""
_MOST_CLASSES, _WIDE_GAIN, _GAIN_PRIOR = 500, 2, 0.005


@dataclass(eq=False)
class PriorHead(Head):
    """The evidence is e = W basis(x) + b, and the latents are z = g √P(concept | x)."""

    space: LabelSpace
    basis: Basis
    slopes: np.ndarray
    """(axes, width of the basis) W."""
    biases: np.ndarray
    temperature: float = 1.0
    gain: np.ndarray | None = None

    keeps_evidence = True

    def __post_init__(self) -> None:
        self.dimensions = len(self.biases)
        if self.gain is None:
            self.gain = np.where(self._levels() > 0, float(_WIDE_GAIN), 1.0)

    @classmethod
    def of(cls, space: LabelSpace, weights: Mapping[str, np.ndarray]) -> Self:
        """From `arrays`."""
        basis = Basis(**{field.name: weights[field.name] for field in fields(Basis)})
        return cls(space, basis, weights["slopes"], weights["biases"], float(weights["temperature"]), weights["gain"])

    def arrays(self) -> dict[str, np.ndarray]:
        others = {name: np.asarray(getattr(self, name)) for name in ("slopes", "biases", "temperature", "gain")}
        return asdict(self.basis) | others

    def evidence(self, features: np.ndarray) -> np.ndarray:
        """(N, axes) In float64, or a sample's last digits would depend on the batch that it came in."""
        return (self.basis(features.astype(float)) @ self.slopes.T + self.biases) / self.temperature

    def infer(self, inputs: Rows) -> Iterator[Predictions]:
        size = max(_BATCH // max(len(self.space.tree), len(self.basis.centre)), 256)
        for start in range(0, len(inputs), size):
            yield self.predictions(features := inputs[start : start + size], self.evidence(features))

    def predictions(self, features: np.ndarray, evidence: np.ndarray) -> Predictions:
        logits = self.space.logits(evidence)
        return self.space.predictions(logits, z=self.gain * self._roots(logits), features=features, evidence=evidence)

    def answers_without_axes(self, inputs: Rows) -> list[str]:
        """By the biases alone."""
        predictions = self.space.predictions(self.space.logits(self.biases[None] / self.temperature))
        return predictions.ids(predictions.likeliest()) * len(inputs)

    def calibrate(self, heads: list[Head], logits: np.ndarray, labels: np.ndarray) -> None:
        """The gains too."""
        temperature = self.space.best_temperature(logits, labels)
        gain = self._best_gains(self._roots(logits / temperature), labels)
        for head in heads:
            assert isinstance(head, PriorHead)
            head.temperature, head.gain = temperature, gain

    def module(self, backbone: Backbone | None) -> Any:
        from hastcw.model.prior.network import PriorNetwork
        from hastcw.training.networks import Headed

        network = PriorNetwork(self)
        return (network if backbone is None else Headed(backbone, network.to(backbone.device))).eval()

    def weights(self, backbone: Backbone | None) -> dict[str, np.ndarray]:
        if backbone is None:
            return self.arrays()
        frozen = {f"backbone.{name}": tensor.cpu().numpy() for name, tensor in backbone.state_dict().items()}
        return frozen | {f"learner.{name}": array for name, array in self.arrays().items()}

    def _roots(self, logits: np.ndarray) -> np.ndarray:
        return np.sqrt(self.space.predictions(SHARPENING * logits).concept_probabilities[:, self.space.first_axis :])

    def _levels(self) -> np.ndarray:
        """(axes,) 0 for a leaf. Other concepts share a number if they are as deep, and have about as many classes."""
        membership, axes = self.space.tree.membership, slice(self.space.first_axis, None)
        sizes = np.log2(self.space.membership.sum(0).clip(1)) // 2
        return np.where(membership.height[:-1][axes] > 0, 100 * membership.depth[axes] + sizes, 0)

    def _best_gains(self, roots: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """A gain for each level, for which the distances between class centroids correlate best with the tree's.

        Leaves keep the gain 1. Wide concepts that count for too much would hide a sample's class, so the gains are
        held near 2.
        """
        from scipy.optimize import minimize
        from sklearn.metrics import euclidean_distances

        levels, level = np.unique(self._levels(), return_inverse=True)
        classes = np.random.default_rng(0).permutation(np.unique(labels))[:_MOST_CLASSES]
        pairs = np.triu_indices(len(classes), 1)
        paths = self.space.tree.membership.distances(classes)[pairs].astype(float)
        if len(levels) < 2 or len(set(paths)) < 2:
            return np.where(levels > 0, float(_WIDE_GAIN), 1.0)[level]
        members = csr_array(classes[:, None] == labels)
        centroids = members @ roots / members.sum(1)[:, None]
        squares = np.array(
            [euclidean_distances(centroids[:, level == at], squared=True)[pairs] for at in range(len(levels))]
        )
        paths = (paths - paths.mean()) / paths.std()

        def gains(changes: np.ndarray) -> np.ndarray:
            return np.append(1, _WIDE_GAIN * np.exp(changes))

        def shortfall(changes: np.ndarray) -> float:
            distances = np.sqrt(gains(changes) ** 2 @ squares)
            return _GAIN_PRIOR * changes @ changes - (distances * paths).mean() / (distances.std() + 1e-12)

        return gains(minimize(shortfall, np.zeros(len(levels) - 1), method="L-BFGS-B", tol=1e-4).x)[level]
