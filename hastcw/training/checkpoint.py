"""All that training needs to go on after the end of an epoch, in one file that is replaced whole."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from hastcw.errors import HastcwError
from hastcw.outputs import replacing
from hastcw.runs.folder import FORMAT, Epoch, check_format
from hastcw.training.config import Config


class Progress(BaseModel):
    """How far a run has come. Random numbers need no saving, because each epoch is seeded afresh."""

    format: int = FORMAT
    config: Config
    inputs: str
    """A digest of the tree, the images and the backbone's first weights."""
    history: list[Epoch] = []
    best_epoch: int | None = None


class Checkpoint:
    def __init__(self, progress: Progress, tensors: Mapping[str, Tensor] | None = None) -> None:
        self.progress, self._tensors = progress, dict(tensors or {})

    @classmethod
    def of(
        cls, progress: Progress, objective: nn.Module, optimizer: torch.optim.Optimizer, best: Mapping[str, Tensor]
    ) -> "Checkpoint":
        moments = optimizer.state_dict()["state"]
        parts = {
            "objective": objective.state_dict(),
            "optimizer": {f"{index}.{name}": value for index in moments for name, value in moments[index].items()},
            "best": best,
        }
        return cls(progress, {f"{part}/{name}": value for part in parts for name, value in parts[part].items()})

    def restore(self, objective: nn.Module, optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
        """Put both back as they were, and give the weights of the best epoch so far."""
        objective.load_state_dict(self._part("objective"))
        moments: dict[int, dict[str, Any]] = defaultdict(dict)
        parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        for key, value in self._part("optimizer").items():
            index, name = key.split(".")
            # A fused optimiser takes it on trust that a moment lies in memory as its parameter does.
            moments[int(index)][name] = torch.empty_like(parameters[int(index)]).copy_(value) if value.dim() else value
        optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
        return self._part("best")

    def save(self, path: Path) -> None:
        tensors, progress = storable(self._tensors), self.progress.model_dump_json()
        try:
            with replacing(path) as scratch:
                scratch.write_bytes(save(tensors, {"progress": progress, "sha256": _digest(progress, tensors)}))
        except OSError as fault:
            raise HastcwError(
                f"{path} cannot be written: {fault.strerror}.\n"
                "The last checkpoint is unharmed. Mend this, then run the same command with --resume."
            ) from None

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        damaged = HastcwError(f"{path} is damaged, so training cannot go on. Start again with --overwrite alone.")
        try:
            with safe_open(path, "pt") as file:
                notes = file.metadata() or {}
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 (no mapping)
            check_format(notes["progress"], path)
            if notes["sha256"] != _digest(notes["progress"], tensors):
                raise damaged
            return cls(Progress.model_validate_json(notes["progress"]), tensors)
        except (SafetensorError, KeyError, ValidationError):
            raise damaged from None

    def _part(self, part: str) -> dict[str, Tensor]:
        return {key.partition("/")[2]: value for key, value in self._tensors.items() if key.startswith(f"{part}/")}


def storable(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Copies that safetensors takes: on the CPU, contiguous, and sharing no memory."""
    return {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }


def _digest(progress: str, tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(progress.encode())
    for name in sorted(tensors):
        digest.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
