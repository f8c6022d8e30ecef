"""A network may run in bfloat16. Statistics and distances need float32 all the same."""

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


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware itself computes in bfloat16. Where torch emulates it, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()  # older torch does not tell
    return device.type == "cpu" and any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def autocast(device: torch.device, precision: str) -> AbstractContextManager[object]:
    """To bfloat16, if that is the precision, or if it is `auto` and the hardware has it."""
    return torch.autocast(device.type, torch.bfloat16) if is_mixed(device, precision) else nullcontext()


def is_mixed(device: torch.device, precision: str) -> bool:
    return precision == "bfloat16" or (precision == "auto" and has_bfloat16(device))
