"""How right the predicted classes are, and how wrong the wrong ones."""

import numpy as np

from hastcw.metrics.ancestry import common_depth, severity
from hastcw.metrics.estimate import Estimate, UnsupportedError
from hastcw.metrics.inputs import Inputs


def top1(inputs: Inputs) -> Estimate:
    """The accuracy. Its chance level is what to expect if the same predictions were dealt to the images at random."""
    right = inputs.labels == _predicted(inputs)
    true, given = (np.bincount(classes, minlength=len(inputs.tree)) for classes in (inputs.labels, _predicted(inputs)))
    return Estimate(right.mean(), (right - right.mean()) / len(right), chance=np.dot(true, given) / len(right) ** 2)


def mistake_severity(inputs: Inputs) -> Estimate:
    """The mean, over mistakes alone, of the height of the lowest common ancestor."""
    heights = severity(inputs.labels, _predicted(inputs), inputs.tree.spans)
    wrong = heights > 0
    if not wrong.any():
        raise UnsupportedError("there are no mistakes")
    mean = heights[wrong].mean()
    return Estimate(mean, wrong * (heights - mean) / wrong.sum())


def hierarchical_f(inputs: Inputs, *, recall_weight: float) -> Estimate:
    """Overlap of the true and predicted paths, summed over images: precision at weight 0, F1 at ½, recall at 1."""
    relations, predicted = inputs.tree.spans, _predicted(inputs)
    lengths = recall_weight * relations.depth[inputs.labels] + (1 - recall_weight) * relations.depth[predicted]
    return Estimate(common_depth(inputs.labels, predicted, relations).sum() / lengths.sum())


def hierarchical_distance(inputs: Inputs, *, k: int) -> Estimate:
    """The mean severity of the k likeliest classes, where the right one counts 0."""
    if inputs.ranked is None and k > 1:
        raise UnsupportedError("the latents have no `ranked` classes")
    ranked = _predicted(inputs)[:, None] if inputs.ranked is None else inputs.ranked
    if ranked.shape[1] < k:
        raise UnsupportedError(f"fewer than {k} classes are ranked")
    return Estimate(severity(inputs.labels[:, None], ranked[:, :k], inputs.tree.spans).mean())


def level_accuracies(inputs: Inputs) -> list[float]:
    """For each depth from 1, the accuracy once deeper classes are replaced by their ancestors at that depth."""
    if inputs.predicted is None:
        return []
    relations, wrong = inputs.tree.spans, inputs.labels != inputs.predicted
    deepest = max(relations.depth[inputs.labels].max(), relations.depth[inputs.predicted].max())
    last_right = common_depth(inputs.labels[wrong], inputs.predicted[wrong], relations)
    return (1 - np.bincount(last_right, minlength=deepest).cumsum() / len(wrong)).tolist()


def top1_without_axes(inputs: Inputs) -> Estimate:
    if inputs.predicted_without_axes is None:
        raise UnsupportedError("the latents have no `predicted_without_axes`")
    return Estimate((inputs.labels == inputs.predicted_without_axes).mean())


def reliance(inputs: Inputs) -> Estimate:
    return Estimate(-top1_without_axes(inputs).value + top1(inputs).value)


def _predicted(inputs: Inputs) -> np.ndarray:
    if inputs.predicted is None:
        raise UnsupportedError("the latents have no `predicted` classes")
    return inputs.predicted
