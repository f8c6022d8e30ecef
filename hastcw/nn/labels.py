"""The check that labels are positions in a tree."""

import torch
from torch import Tensor

from hastcw.errors import HastcwError

_REMEDY = "Make them from ids or names with tree.index(labels)."


def check_positions(labels: object, concepts: int, count: int | None = None) -> None:
    """Refuse all but a vector of `count` positions. Their range is not checked on a GPU, which would have to wait."""
    if not isinstance(labels, Tensor) or labels.dim() != 1 or labels.is_floating_point():
        raise HastcwError(f"The labels must be an integer tensor of tree positions, one for each image. {_REMEDY}")
    if count is not None and len(labels) != count:
        raise HastcwError(f"There are {len(labels)} labels for {count} images. {_REMEDY}")
    if labels.is_cpu and not torch.compiler.is_compiling() and ((labels < 0) | (labels >= concepts)).any():
        raise HastcwError(
            f"The labels run from {labels.min()} to {labels.max()}, but the tree's positions from 0 to {concepts - 1}. "
            + _REMEDY
        )
