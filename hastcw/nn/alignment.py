"""The second stage of training (Algorithm 2): turning each concept layer's Q towards the concepts.

The targets M (C, C) say where the axes should point: column i belongs to the concept `tree.axes[i]`, and spare columns
are zero. A solver then maximises tr(QᵀM) over orthogonal Q.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, get_args

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hastcw.errors import HastcwError, refuse
from hastcw.graph.tree import ConceptTree, check_is_tree
from hastcw.nn.activation import record
from hastcw.nn.batches import check_positions, evaluating, feed, repeatable
from hastcw.nn.calibration import measure_statistics
from hastcw.nn.converted import concept_layers, named_layers
from hastcw.nn.distributed import agreed, agreed_order, totals
from hastcw.nn.whitening import nearest_orthogonal, solving_dtype

Targets = Literal["hierarchical", "own", "wide"]
Solver = Literal["cayley", "procrustes"]


class Aligner:
    """Aligns the axes of a model's concept layers with a tree. A concept with no images in the data keeps its axis.

    Args:
        targets: "hierarchical" is Eq. 2, "own" takes each concept's mean alone, and "wide" favours wide concepts.
        solver: "procrustes" jumps to the best Q, and "cayley" takes one step towards it (Eq. 4 and 5).
        every: `step` aligns on every so many calls.
    """

    def __init__(
        self,
        model: nn.Module,
        tree: ConceptTree,
        *,
        targets: Targets = "hierarchical",
        solver: Solver = "procrustes",
        every: int = 30,
    ) -> None:
        check_is_tree(tree)
        self.model, self.tree, self.targets, self.solver, self.every = model, tree, targets, solver, every
        self._layers = concept_layers(model)
        faults = [
            f"{option} is {value!r}, not one of {', '.join(get_args(choices))}."
            for option, value, choices in (("targets", targets, Targets), ("solver", solver, Solver))
            if value not in get_args(choices)
        ]
        faults += [f"every is {every}, not 1 or more."] if every < 1 else []
        faults += [
            f"The layer {name!r} was built for another tree."
            for name, layer in self._layers.items()
            if layer.axes and layer.axes != tree.axes[: layer.channels]
        ]
        refuse("Cannot align", faults)
        self._calls = 0
        self._sums: dict[str, Tensor] = {}
        """By layer, (classes, C + 1): the sum of the activations of each label's images, and last their number."""

    def step(self, concept_batches: Iterable[Sequence[Tensor]]) -> bool:
        """Call after each optimiser step. On every `every`-th call it runs `align`, and returns True."""
        self._calls += 1
        if due := self._calls % self.every == 0:
            self.align(concept_batches)
        return due

    def align(self, batches: Iterable[Sequence[Tensor]]) -> None:
        """Turn every Q, from a pass over batches of (inputs, labels) in evaluation mode.

        One pass serves all converted layers. A bare layer's Q changes what later layers see, so those then get fresh
        statistics from these batches, and a pass of their own.
        """
        bare = {name for name, module in named_layers(self.model) if module is self._layers.get(name)}
        if bare and len(self._layers) > 1:
            batches = repeatable(batches)
        with evaluating(self.model):
            waiting = self._watch(list(self._layers), batches)
            while waiting:
                name = waiting.pop(0)
                self._turn(name)
                if name in bare and waiting:
                    for later in waiting:
                        measure_statistics(self.model, [self._layers[later]], batches)
                    self._watch(waiting, batches)

    def observe(self, seen: Mapping[str, Tensor], labels: Tensor) -> None:
        """Add a batch that `record` saw to the sums for the next `update`, which saves a pass."""
        for name, activation in seen.items():
            if name in self._layers:
                check_positions(labels, len(self.tree.membership), len(activation))
                sums = self._sums_of(name)
                means = activation.detach().to(sums.dtype).unsqueeze(2).flatten(2).mean(2)
                sums.index_add_(0, labels.to(sums.device), torch.cat([means, torch.ones_like(means[:, :1])], dim=1))

    def update(self) -> None:
        """Turn every Q, from what all processes observed since the last update."""
        for name in self._layers:
            self._turn(name)

    def _sums_of(self, name: str) -> Tensor:
        if name not in self._sums:
            layer = self._layers[name]
            self._sums[name] = layer.rotation.new_zeros(len(self.tree.membership), layer.channels + 1)
        return self._sums[name]

    def _watch(self, names: list[str], batches: Iterable[Sequence[Tensor]]) -> list[str]:
        """Observe these batches alone, and give the names in the order that the layers ran."""
        self._sums.clear()
        with record(self.model, names) as seen:
            for batch in batches:
                if not isinstance(batch, Sequence) or len(batch) < 2:
                    raise HastcwError("Alignment takes a list or a DataLoader of batches, each (inputs, labels).")
                feed(self.model, batch)
                self.observe(seen, batch[1])
        return agreed_order(list(seen) or names)

    @torch.autocast("cpu", enabled=False)
    def _turn(self, name: str) -> None:
        layer = self._layers[name]
        sums = totals(self._sums_of(name))[0].cpu().to(solving_dtype(layer))
        del self._sums[name]
        if not sums[:, -1].any():
            raise HastcwError(f"There are no images to align {name!r} with. Were the batches a generator, now used up?")
        if not sums.isfinite().all():
            raise HastcwError(f"The activations of {name!r} are not finite. Check the inputs and weights for NaN.")
        # The activations were seen after Q, so in their frame the old rotation is I, and the solver gives the change.
        means, shares = concept_means(sums[:, :-1], sums[:, -1], self.tree)
        turn = torch.eye(layer.channels, dtype=sums.dtype)
        if self.targets == "wide":
            targets = wide_targets(means, shares, self.tree, turn)
        else:
            targets = (alignment_targets if self.targets == "hierarchical" else own_targets)(means, self.tree)
        present = shares[axis_positions(self.tree, layer.channels)] > 0
        free = torch.cat([present, present.new_ones(layer.channels - len(present))]).nonzero()[:, 0]
        block = free[:, None], free
        turn[block] = (procrustes if self.solver == "procrustes" else cayley_step)(turn[block], targets[block])
        # Moved first, since a copy that also widens is cast on the device, and MPS has no float64.
        layer.set_rotation(agreed((layer.rotation.cpu().to(turn) @ turn).to(layer.rotation)))


def concept_images(
    labels: Tensor, tree: ConceptTree, most: int = 64, generator: torch.Generator | None = None
) -> Tensor:
    """The indices, shuffled, of up to `most` images with each label: the concept data set of Algorithm 2.

    A parent's images are those drawn for the classes below it. Classes past the limit therefore count alike in its
    mean, which is as it should be: its axis has to answer to all of them, and not only to the most photographed.
    """
    shuffled = torch.randperm(len(labels), generator=generator)
    ordered, order = labels.cpu()[shuffled].sort(stable=True)
    counts = ordered.bincount(minlength=len(tree.membership))
    place_in_class = torch.arange(len(labels)) - (counts.cumsum(0) - counts)[ordered]
    return shuffled[order[place_in_class < most].sort().values]


def axis_positions(tree: ConceptTree, channels: int) -> slice:
    """The positions of the concepts that a layer with so many channels serves."""
    first = len(tree) - len(tree.axes)
    return slice(first, min(first + channels, len(tree)))


def concept_means(sums: Tensor, counts: Tensor, tree: ConceptTree) -> tuple[Tensor, Tensor]:
    """Each concept's mean activation m (concepts, C), and its share of the images (concepts,).

    `sums` (classes, C) and `counts` (classes,) cover the images of each class. A concept's images are those of all the
    classes that fall under it. Without any, its mean and share are zero.
    """
    total, below = (torch.from_numpy(tree.membership.matrix.T @ part.numpy()).to(sums) for part in (sums, counts))
    return total / below.clamp_min(1)[:, None], below / counts.sum().clamp_min(1)


def own_targets(means: Tensor, tree: ConceptTree) -> Tensor:
    """M_c = m_c: concept whitening as it was before the hierarchy."""
    channels = means.shape[1]
    served = means[axis_positions(tree, channels)]
    return F.pad(served.T, (0, channels - len(served)))


def alignment_targets(means: Tensor, tree: ConceptTree) -> Tensor:
    """M_c = m_c + the sum over c's parents of m_parent / (its number of children). Then tr(QᵀM) is Eq. 2."""
    edges = {(child, parent) for child, row in enumerate(tree.relations.parents.tolist()) for parent in row}
    child, parent = torch.tensor(sorted(edge for edge in edges if edge[1] >= 0), dtype=torch.long).view(-1, 2).T
    return own_targets(means.index_add(0, child, means[parent] / parent.bincount()[parent, None]), tree)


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


def procrustes(rotation: Tensor, targets: Tensor) -> Tensor:
    """The exact maximum. Many Q reach it when M is rank-deficient, and a faint pull picks the one nearest the old."""
    return nearest_orthogonal(targets.add(rotation, alpha=1e-5 * float(targets.norm()) + 1e-30))


def cayley_step(rotation: Tensor, targets: Tensor, step_size: float | None = None) -> Tensor:
    """Q′ = (I + ηA/2)⁻¹ (I − ηA/2) Q (Eq. 4), with A = GQᵀ − QGᵀ (Eq. 5) and the gradient G = −M.

    Unless `step_size` gives η, a curvilinear search finds it: η is halved, from too long a step, until tr(QᵀM) gains a
    fair share of what its slope ‖A‖² / 2 promises (Armijo's rule). If no step does, Q stays.
    """
    skew = rotation @ targets.T - targets @ rotation.T
    identity = torch.eye(len(rotation), dtype=rotation.dtype, device=rotation.device)

    def turned(eta: float) -> Tensor:
        return torch.linalg.solve(identity + eta / 2 * skew, (identity - eta / 2 * skew) @ rotation)

    if step_size is not None:
        return turned(step_size)
    slope = float(skew.square().sum()) / 2
    if slope > 0:
        longest = 16 / float(torch.linalg.matrix_norm(targets, 2))
        for eta in (longest / 2**halvings for halvings in range(12)):
            candidate = turned(eta)
            if ((candidate - rotation) * targets).sum() >= 0.3 * eta * slope:
                return candidate
    return rotation
