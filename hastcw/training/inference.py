"""Running a model over samples, batch by batch, so that nothing the size of samples × classes is held."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from hastcw.errors import HastcwError
from hastcw.graph.tree import ConceptTree
from hastcw.labels.predictions import Predictions
from hastcw.nn.batches import evaluating
from hastcw.nn.distributed import gather
from hastcw.training.networks import ConceptModel


@dataclass(frozen=True)
class Inferred:
    """What a model made of one batch."""

    rows: slice
    """Where the batch lies in its pass."""
    beliefs: Predictions
    z: np.ndarray
    activations: dict[str, np.ndarray]
    features: np.ndarray
    """The backbone's output, or the array's own rows."""
    evidence: np.ndarray | None


def infer(model: ConceptModel, batches: Iterable[tuple[Tensor, Tensor]], tree: ConceptTree) -> Iterator[Inferred]:
    """Processes divide the work, and each gets the whole."""
    learner, done = model.learner, 0
    for inputs, _ in batches:
        if inputs.dim() == 2 and inputs.shape[1] != learner.width:
            raise HastcwError(
                f"The model was trained on rows of {learner.width:,} features, but these have {inputs.shape[1]:,}. "
                "Give features that were made in the same way, with a row for each sample."
            )
        with evaluating(model):
            outputs, features = model.with_features(inputs)
            evidence = learner.evidence(outputs)
        logits, z = _whole(outputs.logits / learner.temperature), _whole(outputs.z)
        if not (np.isfinite(logits).all() and np.isfinite(z).all()):
            raise HastcwError(
                "The model's outputs are infinite or NaN. Either some features are huge, or its training diverged.\n"
                "The usual cause of that is too high a learning rate: start again with --overwrite and a tenth of it."
            )
        yield Inferred(
            slice(done, done := done + len(z)),
            Predictions.of(logits, tree),
            z,
            {name: _whole(activations) for name, activations in outputs.activations.items()},
            _whole(features),
            None if evidence is None else _whole(evidence),
        )


def _whole(tensor: Tensor) -> np.ndarray:
    return gather(tensor).cpu().numpy()
