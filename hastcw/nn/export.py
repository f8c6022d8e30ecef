"""A model with its concept activations as a second output, for `torch.export`, ONNX and `torch.compile`."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from hastcw.nn.activation import pool, record


class WithConcepts(nn.Module):
    """inputs → (the model's output, the pooled activations (N, C) of the last of `layers` to run).

    By default that is the deepest concept layer.
    """

    def __init__(self, model: nn.Module, layers: Sequence[str] | None = None) -> None:
        super().__init__()
        self.model, self.layers = model, layers
        self.training = model.training

    def forward(self, inputs: Tensor) -> tuple[Any, Tensor]:
        with record(self.model, self.layers) as seen:
            output = self.model(inputs)
        return output, pool(list(seen.values())[-1])
