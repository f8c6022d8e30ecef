"""The device to work on, and this process's place among those that torchrun started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import numpy as np
import torch
import torch.distributed as dist

from hastcw.errors import HastcwError
from hastcw.nn.distributed import is_shared

_LONGEST_WAIT = timedelta(hours=6)
"""One process may wait while another extracts features, which outlasts torch's default."""


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or else the machine's accelerator, or else its CPU. Each process gets a GPU of its own."""
    try:
        device = torch.device(name or torch.accelerator.current_accelerator(check_available=True) or "cpu")
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.zeros(1, device=device).cpu()
    except (AssertionError, ImportError, RuntimeError) as fault:
        cause = str(fault).partition("\n")[0].partition(". ")[0]
        raise HastcwError(f"The device {name!r} cannot be used: {cause}\nTry cpu, cuda, cuda:1 or mps.") from None
    return device


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    """Join the other processes for the length of the block, if torchrun started any and nobody has joined them."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or dist.is_initialized():
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_LONGEST_WAIT)
    try:
        yield
    finally:
        dist.destroy_process_group()


def rank() -> int:
    return dist.get_rank() if is_shared() else 0


def process_count() -> int:
    return dist.get_world_size() if is_shared() else 1


def own_share(batch: np.ndarray) -> np.ndarray:
    """This process's part of a batch. Gathered in order of rank, the parts are the batch again."""
    return np.array_split(batch, process_count())[rank()]


def wait_for_all() -> None:
    if is_shared():
        dist.barrier()


@contextmanager
def seeded(device: torch.device, *seed: int) -> Iterator[None]:
    """Draw torch's random numbers from these integers inside the block, and leave the caller's generators alone."""
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        torch.manual_seed(int(np.random.SeedSequence(seed).generate_state(1)[0]))
        yield
