"""The solved head as a torch module, for export, heat maps and a user's own pipeline."""

import torch
import torch.nn.functional as F
from torch import Tensor

from hastcw.model.prior.head import SHARPENING, PriorHead
from hastcw.training.networks import Outputs, Readout


class PriorNetwork(Readout):
    """Features (N, width) → `Outputs`, as `PriorHead` works them out."""

    centre: Tensor
    scale: Tensor
    frequencies: Tensor
    phases: Tensor
    slopes: Tensor
    biases: Tensor
    gain: Tensor

    def __init__(self, head: PriorHead) -> None:
        super().__init__(len(head.basis.centre), head.space.tree)
        self.named_axes, self.normalises = head.named_axes, bool(head.basis.unit_length)
        for name, array in head.arrays().items():
            self.register_buffer(name, torch.tensor(array, dtype=torch.float32))

    def forward(self, features: Tensor) -> Outputs:
        rows = F.normalize(features * (self.scale > 0), eps=1e-30) if self.normalises else features
        values = (rows - self.centre) * self.scale
        if len(self.phases):
            values = torch.cat([values, torch.cos(values @ self.frequencies + self.phases)], 1)
        evidence = F.linear(values, self.slopes, self.biases)
        logits = evidence if self.several_labels else self.lines(evidence).sum(2)
        roots = self._concept_probabilities(SHARPENING * logits).clamp_min(1e-30).sqrt()
        return Outputs(logits, self.gain * roots, {"head": roots})

    def strengths(self, features: Tensor, axes: list[int]) -> Tensor:
        """The concepts' log-odds, since the latents of a sure answer are too flat to have a useful gradient."""
        logits = self(features).logits[0] / self.temperature
        if self.several_labels:
            return logits[axes]
        under = (self.lines.columns == self.lines.columns.new_tensor(axes)[:, None, None]).any(2)
        return logits.where(under, -1e4).logsumexp(1) - logits.where(~under, -1e4).logsumexp(1)

    def _concept_probabilities(self, logits: Tensor) -> Tensor:
        probabilities = self.probabilities(logits)
        if self.several_labels:
            return probabilities
        lines = self.lines.columns  # padded with the column after the last axis
        terms = probabilities[:, :, None].expand(-1, *lines.shape).flatten(1)
        totals = terms.new_zeros(terms.shape[0], len(self.named_axes) + 1)
        return totals.scatter_add(1, lines.flatten().expand_as(terms), terms)[:, :-1]
