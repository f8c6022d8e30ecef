"""Temperature scaling, so that a probability of 0.9 is right nine times in ten."""

import numpy as np
import torch.nn.functional as F
from torch import Tensor


def best_temperature(logits: Tensor, columns: Tensor) -> float:
    """The T from 1/4 to 4 for which softmax(logits / T) gives the true classes the least cross-entropy."""
    return min(np.geomspace(0.25, 4, 81).tolist(), key=lambda t: float(F.cross_entropy(logits / t, columns)))
