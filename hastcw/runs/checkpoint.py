"""All that training needs to go on after the end of an epoch, in one file that is replaced whole."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from hastcw.errors import HastcwError
from hastcw.outputs import replacing
from hastcw.runs.versions import FORMAT, tensor_name, upgraded
from hastcw.training.loop import Checkpoint, storable
from hastcw.training.progress import Progress


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    tensors = storable(checkpoint.tensors)
    progress = json.dumps({"format": FORMAT} | checkpoint.progress.model_dump(mode="json"))
    try:
        with replacing(path) as scratch:
            scratch.write_bytes(save(tensors, {"progress": progress, "sha256": _digest(progress, tensors)}))
    except OSError as fault:
        raise HastcwError(
            f"{path} cannot be written: {fault.strerror}.\n"
            "The last checkpoint is unharmed. Mend this, then run the same command with --resume."
        ) from None


def load_checkpoint(path: Path) -> Checkpoint:
    damaged = HastcwError(f"{path} is damaged, so training cannot go on. Start again with --overwrite alone.")
    try:
        with safe_open(path, "pt") as file:
            notes = file.metadata() or {}
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 (no mapping)
        progress = Progress.model_validate(upgraded(notes["progress"], path))
        if notes["sha256"] != _digest(notes["progress"], tensors):
            raise damaged
    except (SafetensorError, KeyError, ValidationError):
        raise damaged from None
    return Checkpoint(progress, {tensor_name(name): tensor for name, tensor in tensors.items()})


def _digest(progress: str, tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(progress.encode())
    for name in sorted(tensors):
        digest.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
