"""Distances within a batch."""

from torch import Tensor

from hastcw.nn.precision import no_autocast, widened


def pairwise_distances(z: Tensor) -> Tensor:
    """(N, C) → (N, N) Euclidean distances, in float32 at least. Between equal points the gradient is zero."""
    with no_autocast(z):
        z = widened(z)
        centred = z - z.detach().mean(0)  # far from the origin, the sum below would cancel
        products = centred @ centred.T
        norms = products.diagonal()
        squared = (norms[:, None] + norms).sub_(products, alpha=2)
        equal = squared <= 0
        return squared.masked_fill(equal, 1).sqrt().masked_fill(equal, 0)
