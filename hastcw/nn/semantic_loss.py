"""The semantic constraint loss (Eq. 6): brothers keep apart, yet stay nearer than cousins."""

from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

from hastcw.errors import HastcwError
from hastcw.graph.relations import Relations
from hastcw.graph.tree import ConceptTree, check_is_tree
from hastcw.nn.activation import pool
from hastcw.nn.batches import check_positions
from hastcw.nn.distributed import gather
from hastcw.nn.precision import no_autocast, widened

Reduction = Literal["mean", "sum"]


def pairwise_distances(z: Tensor) -> Tensor:
    """(N, C) → (N, N) Euclidean distances, in float32 at least. Between equal points the gradient is zero."""
    return _Distances.apply(widened(z))


class _Distances(torch.autograd.Function):
    """For a gradient G on the distances D, that on zᵢ is Σⱼ (Gᵢⱼ + Gⱼᵢ) (zᵢ − zⱼ) / Dᵢⱼ, which is one product."""

    @staticmethod
    def forward(ctx: Any, z: Tensor) -> Tensor:
        with no_autocast(z):
            centred = z - z.mean(0)  # far from the origin, the sum below would cancel
            products = centred @ centred.T
        norms = products.diagonal()
        distances = (norms[:, None] + norms).sub_(products, alpha=2).relu_().sqrt_()
        ctx.save_for_backward(centred, distances)
        return distances

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        centred, distances = ctx.saved_tensors
        pulls = (grad + grad.T).mul_(distances.reciprocal().nan_to_num_(posinf=0))
        with no_autocast(grad):
            return pulls.sum(1, keepdim=True) * centred - pulls @ centred


def brother_loss(distances: Tensor, brothers: Tensor, margin: float | Tensor, reduction: Reduction = "mean") -> Tensor:
    """max(0, margin − d(j, k)) over the ordered pairs of brothers. `distances` and the mask are (N, N)."""
    brothers = brothers.to(distances.dtype)
    active = (margin - distances).detach().relu_().sign_().mul_(brothers)
    total = margin * active.sum() - (distances * active).sum()
    return total if reduction == "sum" else total / brothers.sum().clamp_min(1)


def cousin_loss(
    distances: Tensor, brothers: Tensor, cousins: Tensor, margin: float | Tensor, reduction: Reduction = "mean"
) -> Tensor:
    """max(0, d(j, k) − d(j, l) + margin) over the triples of an anchor j, its brother k and its cousin l.

    No (N, N, N) tensor is made. Sort each anchor's row, with the margin added to its brothers: a triple is active where
    the cousin comes before the brother. So each distance enters the sum once for every active triple that it is in.
    """
    with torch.no_grad():
        brothers, cousins = brothers.to(distances.dtype), cousins.to(distances.dtype)
        order = _row_order((margin * brothers).add_(distances))
        is_brother, is_cousin = brothers.gather(1, order), cousins.gather(1, order)
        n_brothers, n_cousins = brothers.sum(1, keepdim=True), cousins.sum(1, keepdim=True)
        uses = is_cousin.cumsum(1).mul_(is_brother)
        n_active = uses.sum()
        uses.addcmul_(is_brother.cumsum_(1).sub_(n_brothers), is_cousin)
        uses = is_cousin.scatter_(1, order, uses)  # back in the batch's order, in memory that is done with
    total = margin * n_active + (distances * uses).sum()
    return total if reduction == "sum" else total / (n_brothers * n_cousins).sum().clamp_min(1)


def _row_order(values: Tensor) -> Tensor:
    """`argsort` of each row. On a CPU numpy's is vectorised, and several times as fast as torch's."""
    if values.is_cpu and not torch.compiler.is_compiling():
        return torch.from_numpy(values.numpy().argsort(axis=1))
    return values.argsort(dim=1)


class SemanticConstraintLoss(nn.Module):
    """α · `brother_loss` + β · `cousin_loss` of latents (N, C) and their labels' tree positions (N,).

    Maps (N, C, ...) are pooled first. A batch without brothers gives zero. With several processes the loss gathers
    their batches itself, so every process must call it. Eq. 6 as printed is `reduction="sum", relative=False`.

    A sample with several labels has no brothers or cousins. Memory grows as N², and there is no second derivative.

    Args:
        reduction: "mean" averages each term over its pairs or triples; "sum" grows as N³.
        relative: Measure in units of the batch's mean distance, so that the margins are fractions of it and the
            latents' scale does not matter.
    """

    relative = True  # for a pickle from before this was an argument

    def __init__(
        self,
        tree: ConceptTree,
        *,
        alpha: float = 1.0,
        beta: float = 1.0,
        brother_margin: float = 0.5,
        cousin_margin: float = 0.2,
        reduction: Reduction = "mean",
        relative: bool = True,
    ) -> None:
        super().__init__()
        check_is_tree(tree)
        if reduction not in get_args(Reduction):
            raise HastcwError(f"reduction is {reduction!r}, not one of {', '.join(get_args(Reduction))}.")
        self.alpha, self.beta, self.reduction, self.relative = alpha, beta, reduction, relative
        self.brother_margin, self.cousin_margin = brother_margin, cousin_margin
        self._relations: Relations[Tensor] = tree.relations.to("cpu")

    def forward(self, z: Tensor, labels: Tensor) -> Tensor:
        check_positions(labels, len(self._relations.parent), len(z))
        z, labels = gather(pool(z)), gather(labels.to(z.device, torch.long))
        if self._relations.parent.device != z.device:
            self._relations = self._relations.to(z.device)
        distances = pairwise_distances(z)
        pairs = max(len(z) * (len(z) - 1), 1)
        unit = (distances.sum() / pairs).clamp_min(1e-12) if self.relative else distances.new_ones(())
        brothers = self._relations.are_brothers(labels[:, None], labels).to(distances.dtype)
        total = torch.zeros_like(unit)
        if self.alpha:
            total = total + self.alpha * brother_loss(distances, brothers, self.brother_margin * unit, self.reduction)
        if self.beta:
            cousins = self._relations.are_cousins(labels[:, None], labels)
            margin = self.cousin_margin * unit
            total = total + self.beta * cousin_loss(distances, brothers, cousins, margin, self.reduction)
        return total / unit
