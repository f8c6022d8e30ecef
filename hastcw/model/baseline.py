"""The rival in every comparison: logistic regression on the same features, its probabilities summed up the tree."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from hastcw.data.trees import all_labels
from hastcw.graph.tree import JOINER, ConceptTree
from hastcw.labels import label_space
from hastcw.labels.predictions import Predictions
from hastcw.labels.space import LabelSpace
from hastcw.metrics.latents import Latents
from hastcw.model.prior.basis import Basis, Scaling
from hastcw.model.training_data import TrainingData

_CHANGES: list[dict[str, Any]] = [{"scaling": "standard"}, *({"strength": other} for other in (300, 3, 3000, 0.3))]


def baseline_latents(data: TrainingData, tree: ConceptTree) -> Latents:
    """On the samples that a model was scored on, each by a regression that learns from all the others but its fold."""
    ids, space = all_labels(tree), label_space(tree)
    exact = np.array([labels not in tree.coarse_labels for labels in data.labels.tolist()])
    truth = np.array(
        [ids.get(text) or JOINER.join(ids[one] for one in text.split(JOINER) if one) for text in data.labels.tolist()]
    )
    parts, regression = [], None
    for fold in np.unique(data.folds[data.folds >= 0]):
        rows, held_out = np.flatnonzero(exact & (data.folds != fold)), data.folds == fold
        features, labels = data.features[rows], tree.positions(truth[rows])
        regression = regression or Regression.tuned(features, labels, space, data.validation[rows])
        found = regression.predict(features, labels, space, data.features[held_out])
        predicted = np.array(found.ids(found.likeliest()))
        parts.append(Latents(found.z.astype(np.float32), truth[held_out], predicted, axes=np.array(tree.axes, str)))
    return Latents.concatenate(parts)


@dataclass(frozen=True)
class Regression:
    """Its settings. Labels are the positions of classes."""

    scaling: Scaling = "unit"
    strength: float = 30
    """C, for features whose variances add up to 1."""

    @classmethod
    def tuned(cls, features: np.ndarray, labels: np.ndarray, space: LabelSpace, validation: np.ndarray) -> Self:
        """The scaling and the C that do best on the `validation` rows, or else on a thousand held-out ones.

        A validation split is often small, so there a change must win by a standard error, as for the default method.
        """
        folds = np.argsort(np.argsort(labels, kind="stable")) % 5
        held_out = [folds == fold for fold in range(min(5, math.ceil(5000 / len(labels)), len(labels)))]
        if is_validated := bool(validation.any() and not validation.all()):
            held_out = [validation]

        def hits(regression: Self) -> np.ndarray:
            found = [regression.predict(features[~rows], labels[~rows], space, features[rows]) for rows in held_out]
            answers = np.hstack([one.ids(one.likeliest()) for one in found])
            return 1 * (answers == np.array(space.tree.class_ids)[np.hstack([labels[rows] for rows in held_out])])

        best, best_hits = cls(), hits(cls())
        for change in _CHANGES:
            gains = (rival_hits := hits(rival := replace(best, **change))) - best_hits
            if gains.sum() > is_validated * np.linalg.norm(gains):
                best, best_hits = rival, rival_hits
        return best

    def predict(self, features: np.ndarray, labels: np.ndarray, space: LabelSpace, inputs: np.ndarray) -> Predictions:
        """Learn from the features, and answer the inputs. The latents are the summed probabilities."""
        basis = Basis.fitted(features, self.scaling, 0, 0, targets := space.targets(labels))
        features, inputs = (basis(rows) / math.sqrt(rows.shape[1]) for rows in (features, inputs))
        if space.multi_label:
            columns = [np.diff(_logits(features, truth, self.strength, inputs, 2)) for truth in targets.T.toarray()]
            logits = np.hstack(columns)
        else:
            logits = _logits(features, targets.indices, self.strength, inputs, targets.shape[1])
        return space.predictions(logits, z=space.predictions(logits).concept_probabilities[:, space.first_axis :])


def _logits(features: np.ndarray, classes: np.ndarray, strength: float, inputs: np.ndarray, count: int) -> np.ndarray:
    """(inputs, count) A class without samples is as good as ruled out."""
    logits, seen = np.full((len(inputs), count), -50.0), np.unique(classes)
    logits[:, seen] = 0
    if len(seen) > 1:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            warnings.filterwarnings("ignore", "The number of unique classes")
            scores = LogisticRegression(C=strength, max_iter=300).fit(features, classes).decision_function(inputs)
        logits[:, seen if len(seen) > 2 else seen[1]] = scores
    return logits
