"""Statistics and distances need float32, whatever the network around them runs in."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor


def widened(tensor: Tensor) -> Tensor:
    """The tensor in float32, or in float64 if it is already."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def no_autocast(tensor: Tensor) -> AbstractContextManager[object]:
    """Turn autocast off on the tensor's device. Where it is off already, an exported graph gets no trace of this."""
    device = tensor.device.type
    is_on = not tensor.is_meta and torch.is_autocast_enabled(device)  # which raises for the meta device
    return torch.autocast(device, enabled=False) if is_on else nullcontext()
