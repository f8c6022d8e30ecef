"""Where each concept's axis should point: the matrix M that the solvers in `rotation` take.

M has one column for each channel. Column i belongs to the concept `tree.axes[i]`, and spare columns are zero.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from hastcw.graph.relations import TOP
from hastcw.graph.tree import ConceptTree


def axis_positions(tree: ConceptTree, channels: int) -> slice:
    """The positions of the concepts that a layer with so many channels serves."""
    first = len(tree) - len(tree.axes)
    return slice(first, min(first + channels, len(tree)))


def subtree_sums(values: Tensor, tree: ConceptTree) -> Tensor:
    """Each concept's row of `values` (concepts, ...) plus those of all the concepts below it."""
    relations, sums = tree.spans.to(values.device), values.clone()
    for depth in range(int(relations.depth.max()), 1, -1):
        level = relations.depth == depth
        sums.index_add_(0, relations.parent[level], sums[level])
    return sums


def concept_means(sums: Tensor, counts: Tensor, tree: ConceptTree) -> tuple[Tensor, Tensor]:
    """Each concept's mean activation m (concepts, C), and its share of the images (concepts,).

    `sums` (concepts, C) and `counts` (concepts,) cover the images labelled with each concept. A concept's images are
    those and the ones below it. Without any, its mean and share are zero.
    """
    below = subtree_sums(counts, tree)
    return subtree_sums(sums, tree) / below.clamp_min(1)[:, None], below / counts.sum().clamp_min(1)


def own_targets(means: Tensor, tree: ConceptTree) -> Tensor:
    """M_c = m_c: concept whitening as it was before the hierarchy."""
    channels = means.shape[1]
    served = means[axis_positions(tree, channels)]
    return F.pad(served.T, (0, channels - len(served)))


def alignment_targets(means: Tensor, tree: ConceptTree) -> Tensor:
    """M_c = m_c + m_parent / (the parent's number of children), so that tr(QᵀM) is the objective of Eq. 2."""
    relations = tree.spans.to(means.device)
    family_size = relations.brothers.diff(dim=1)
    inherited = torch.where(relations.parent[:, None] == TOP, 0, means[relations.parent] / family_size)
    return own_targets(means + inherited, tree)


def wide_targets(means: Tensor, shares: Tensor, tree: ConceptTree, rotation: Tensor) -> Tensor:
    """M_c = spread_c² m_c / ‖m_c‖, plus 0.01 Q so that the spare columns stay put.

    A parent's mean is a mix of its children's, so no rotation can serve them all. This lets the wide concepts win.
    """
    served = axis_positions(tree, means.shape[1])
    weights = torch.zeros_like(shares)
    weights[served] = spread(shares[served]).square()
    return own_targets(F.normalize(means, dim=1) * weights[:, None], tree) + 0.01 * rotation


def spread(shares: Tensor) -> Tensor:
    """The standard deviation √(p (1 − p)) of each concept's 0/1 indicator, divided by its mean over the concepts."""
    deviation = (shares * (1 - shares)).clamp_min(0).sqrt()
    return deviation / deviation.mean().clamp_min(1e-12)
