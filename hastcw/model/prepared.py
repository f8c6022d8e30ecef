"""What a `MeasurementEncoder` does to whole rows, in torch, so that an export takes the training data as it is."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from hastcw.data.expression import LOG_BASES
from hastcw.encoders.measurements import MeasurementEncoder
from hastcw.training.networks import Outputs


class Prepared(nn.Module):
    """Rows (N, width) on the scale of training, with nothing missing → a head on their features."""

    kept: Tensor
    centre: Tensor
    deviation: Tensor
    projection: Tensor

    def __init__(self, encoder: MeasurementEncoder, head: Any) -> None:
        super().__init__()
        self.learner, self.width, expression = head, encoder.width, encoder.expression
        self.total, self.projects = expression.total, encoder.projects
        self.base = LOG_BASES.get(expression.scale or "counts")
        for name in "kept", *(("centre", "deviation", "projection") if self.projects else ()):
            self.register_buffer(name, torch.tensor(encoder.arrays()[name]))

    def forward(self, rows: Tensor) -> Outputs:
        if self.total:
            counts = rows if self.base is None else torch.expm1(rows * math.log(self.base))
            rows = torch.log1p(counts * (self.total / counts.sum(1, keepdim=True).clamp_min(1e-30)))
        values = rows.index_select(1, self.kept)
        if self.projects:
            values = ((values - self.centre) / self.deviation) @ self.projection.to(values)
        return self.learner(values)
