"""A backbone's weights from the user's own file."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from hastcw.errors import HastcwError, listing, refuse
from hastcw.outputs import note_inputs

_CLASSIFIERS = {"classifier", "fc", "head", "heads"}


def read_weights(path: Path) -> dict[str, Tensor]:
    """The tensors of a safetensors file, or of a torch file, which is read without running any code in it."""
    note_inputs(path)
    if not path.is_file():
        raise HastcwError(f"{path}: there is no such file of weights.")
    try:
        is_safetensors = path.suffix.lower() == ".safetensors"
        saved: Any = load_file(path) if is_safetensors else torch.load(path, map_location="cpu", weights_only=True)
        # Training scripts keep the model beside their optimiser, under one of these names.
        saved = next((saved[key] for key in ("state_dict", "model_state_dict", "model") if key in saved), saved)
        return {name: value for name, value in saved.items() if isinstance(value, Tensor)}
    except Exception:  # torch.load raises whatever its unpickler happens to meet.
        raise HastcwError(
            f"{path}: not a file of weights. It is damaged, or it holds Python objects, which are never loaded.\n"
            "Save the tensors alone, as torch.save(model.state_dict(), FILE) or as safetensors."
        ) from None


def fill(network: nn.Module, weights: dict[str, Tensor], heading: str) -> None:
    """Load the weights, less their classifier and any prefix such as `module.`, or list all that does not fit."""
    wanted = network.state_dict()
    first = next(iter(wanted))
    prefixes = [name.removesuffix(first) for name in weights if name.endswith(first)]
    prefix = max(prefixes, key=lambda prefix: sum(prefix + name in weights for name in wanted), default="")
    given = {name.removeprefix(prefix): value for name, value in weights.items() if name.startswith(prefix)}

    trunk = {name.split(".")[0] for name in wanted} - _CLASSIFIERS
    misfits = {
        "missing": [name for name in wanted if name not in given and not name.endswith("num_batches_tracked")],
        "of another shape": [name for name in wanted if name in given and given[name].shape != wanted[name].shape],
        "left over": [name for name in given if name not in wanted and name.split(".")[0] in trunk],
    }
    faults = [f"{kind}: {listing(names, 3)}" for kind, names in misfits.items() if names]
    refuse(heading, faults, "Name the backbone that these weights were saved from.")
    network.load_state_dict(given, strict=False)
