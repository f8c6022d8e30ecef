"""The rival in every comparison: logistic regression on the same features, its probabilities summed up the tree."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from hastcw.data.trees import all_labels
from hastcw.graph.tree import JOINER, ConceptTree
from hastcw.labels import label_space
from hastcw.labels.predictions import Predictions
from hastcw.labels.space import LabelSpace
from hastcw.metrics.latents import Latents
from hastcw.model.training_data import TrainingData

_STRENGTHS = 0.3, 3, 30, 300, 3000
"""Values of C, for features whose variances add up to 1."""


def baseline_latents(data: TrainingData, tree: ConceptTree) -> Latents:
    """On the samples that a model was scored on, each by a regression that learns from all the others but its fold.

    C is chosen on a fifth of the first fold's training samples.
    """
    ids, space = all_labels(tree), label_space(tree)
    exact = np.array([labels not in tree.coarse_labels for labels in data.labels.tolist()])
    truth = np.array(
        [ids.get(text) or JOINER.join(ids[one] for one in text.split(JOINER) if one) for text in data.labels.tolist()]
    )
    parts, strength = [], None
    for fold in np.unique(data.folds[data.folds >= 0]):
        rows, held_out = np.flatnonzero(exact & (data.folds != fold)), data.folds == fold
        features, labels = data.features[rows], tree.positions(truth[rows])
        strength = strength or best_strength(
            features, labels, space, np.argsort(np.argsort(labels, kind="stable")) % 5 == 4
        )
        found = logistic_regression(features, labels, space, strength, data.features[held_out])
        predicted = np.array(found.ids(found.likeliest()))
        parts.append(Latents(found.z.astype(np.float32), truth[held_out], predicted, axes=np.array(tree.axes, str)))
    return Latents.concatenate(parts)


def logistic_regression(
    features: np.ndarray, labels: np.ndarray, space: LabelSpace, strength: float, inputs: np.ndarray
) -> Predictions:
    """For the inputs, from training features and their classes' positions. The latents are summed probabilities."""
    centre, scale = features.mean(0), np.sqrt(features.var(0).sum()) or 1
    features, inputs, targets = (features - centre) / scale, (inputs - centre) / scale, space.targets(labels)
    if space.multi_label:
        logits = np.hstack([np.diff(_logits(features, truth, strength, inputs, 2)) for truth in targets.T.toarray()])
    else:
        logits = _logits(features, targets.indices, strength, inputs, targets.shape[1])
    return space.predictions(logits, z=space.predictions(logits).concept_probabilities[:, space.first_axis :])


def best_strength(features: np.ndarray, labels: np.ndarray, space: LabelSpace, held_out: np.ndarray) -> float:
    """The C that is right for most of the samples in the mask `held_out`, when it learns from the others."""
    truth = [space.tree.class_ids[at] for at in labels[held_out]]

    def accuracy(strength: float) -> int:
        found = logistic_regression(features[~held_out], labels[~held_out], space, strength, features[held_out])
        return int(np.equal(found.ids(found.likeliest()), truth).sum())

    return max(_STRENGTHS, key=accuracy) if held_out.any() and not held_out.all() else _STRENGTHS[2]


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
