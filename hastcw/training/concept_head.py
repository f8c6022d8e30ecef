"""The `tree` method, for a training loop of your own."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from hastcw.errors import HastcwError, listing, refuse
from hastcw.graph.tree import ConceptTree, check_is_tree
from hastcw.nn.alignment import Aligner
from hastcw.nn.batches import check_positions, repeatable
from hastcw.nn.calibration import recalibrate
from hastcw.training.assembly import architecture
from hastcw.training.config import Config
from hastcw.training.networks import Head, Outputs
from hastcw.training.objective import Objective, Task, axis_shares, parameter_groups

_SETTINGS = {"method", "dimensions", "hidden", "dropout", "shrinkage", "unassigned_gain", "label_smoothing"}
_SETTINGS |= {"alpha", "beta", "brother_margin", "cousin_margin", "reduction", "relative"}


class ConceptHead(Head):
    """The head and the losses that `train --method tree` uses: features (N, width) → (logits, z, activations).

    The logits' columns are the concepts in `columns`, and the first columns of `z` those in `named_axes`. The features
    are taken as they are, so they should be of about unit size or less.

    Args:
        labels: The training samples' positions, from `tree.index`. They set each concept's first gain and its weight
            in the axis loss. Without them, the classes count as equally common.
        settings: Those of docs/training.md that shape a head or its losses, such as `dropout` or `method`.
    """

    def __init__(self, width: int, tree: ConceptTree, labels: Tensor | None = None, **settings: Any) -> None:
        check_is_tree(tree)
        refuse(
            "A head has no such settings",
            sorted(set(settings) - _SETTINGS),
            f"It has {listing(sorted(_SETTINGS), 99)}.",
        )
        config = Config.of({"method": "tree"} | settings)
        if config.is_solved:
            raise HastcwError(f"The method {config.method} has no losses to train. Use ConceptClassifier for it.")
        config.check(len(tree.axes))
        config = config.settle(1, tree)
        method = config.method_for(len(tree.axes))
        super().__init__(width, tree, architecture(method, config))
        self.tree, self._targets = tree, method.targets
        classes = tree.index(tree.classes)
        self._known = torch.cat([classes, torch.arange(len(tree), len(tree.membership))])
        self._check(labels := classes if labels is None else labels)
        shares = axis_shares(labels, tree)
        self.start_at(shares, config.unassigned_gain)
        self.objective = Objective(method, Task(tree, config, self, shares))

    def loss(self, outputs: Outputs, labels: Tensor) -> Tensor:
        """The sum of the method's weighted losses. `objective(outputs, labels)` gives each by name."""
        self._check(labels, len(outputs.z))
        return torch.stack(list(self.objective(outputs, labels).values())).sum()

    def align(self, batches: Iterable[Sequence[Tensor]]) -> None:
        """Turn the axes towards their concepts, from batches of (features, labels).

        Call it before each epoch in the first third of training. The rest lets the network settle.
        """
        if self._targets:
            recalibrate(self, batches := repeatable(batches))
            Aligner(self, self.tree, targets=self._targets).align(batches)

    def parameter_groups(self, lr: float = 3e-3, weight_decay: float = 0.05) -> list[dict[str, Any]]:
        """For an optimiser. The parameters of single axes have far to go, so they get a higher rate and no decay."""
        return parameter_groups(self, lr, weight_decay)

    def _check(self, labels: Tensor, count: int | None = None) -> None:
        """As far as can be without making a GPU wait."""
        check_positions(labels, len(self.tree.membership), count)
        if labels.is_cpu and len(strays := labels[~torch.isin(labels, self._known)].unique()):
            raise HastcwError(
                f"These labels are no classes of the tree: {listing(self.tree.class_names[at] for at in strays)}. "
                "Make the positions with tree.index(labels), from a tree that load_tree was given those labels for."
            )
