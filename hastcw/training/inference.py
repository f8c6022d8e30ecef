"""Running a network over samples, batch by batch, so that nothing the size of samples × classes is held."""

from collections.abc import Iterable, Iterator

import numpy as np
from torch import Tensor

from hastcw.errors import HastcwError
from hastcw.labels.predictions import Predictions
from hastcw.labels.space import LabelSpace
from hastcw.nn.batches import evaluating
from hastcw.nn.distributed import gather
from hastcw.training.networks import ConceptModel


def infer(model: ConceptModel, batches: Iterable[tuple[Tensor, Tensor]], space: LabelSpace) -> Iterator[Predictions]:
    """Processes divide the work, and each gets the whole."""
    learner = model.learner
    for inputs, _ in batches:
        with evaluating(model):
            outputs, features = model.with_features(inputs.to(learner.temperature))
            evidence = learner.evidence(outputs)
        logits, z = _whole(outputs.logits / learner.temperature), _whole(outputs.z)
        if not (np.isfinite(logits).all() and np.isfinite(z).all()):
            raise HastcwError(
                "The model's outputs are infinite or NaN. Either some features are huge, or its training diverged.\n"
                "The usual cause of that is too high a learning rate: start again with --overwrite and a tenth of it."
            )
        layers = [*learner.axes.items()][:-1]
        yield space.predictions(
            logits,
            z=z,
            features=_whole(features),
            evidence=None if evidence is None else _whole(evidence),
            shallower={name: _whole(outputs.activations[name])[:, : len(axes)] for name, axes in layers},
        )


def _whole(tensor: Tensor) -> np.ndarray:
    return gather(tensor).cpu().numpy()
