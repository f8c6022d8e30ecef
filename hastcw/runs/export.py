"""A trained model as one file that runs without hastcw."""

import copy
import io
import json
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from hastcw.errors import HastcwError
from hastcw.graph.tree import ConceptTree
from hastcw.outputs import output_file, replacing
from hastcw.training.networks import ConceptModel, blank_images

NOTES = "hastcw.json"
"""The key under which the file says what its inputs and columns are."""


class _Deployed(nn.Module):
    def __init__(self, model: ConceptModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        logits, z, _ = self.model(images)
        return self.model.learner.probabilities(logits), z


def export(model: Any, tree: ConceptTree, feature_names: Sequence[str] | None, path: str | Path) -> None:
    """images (N, 3, size, size) or features (N, width) → (probabilities, concepts (N, d)), for any N, on the CPU."""
    path = output_file(path, [".onnx", ".pt2"])
    kind = path.suffix.lower()
    if kind == ".onnx" and not find_spec("onnxscript"):
        raise HastcwError('ONNX needs the onnx extra. In a clone of hastcw, run: pip install ".[onnx]"')
    backbone = getattr(model, "backbone", None)
    notes = {
        "preprocessing": None if backbone is None else backbone.preprocessing.model_dump(),
        "features": feature_names,
        "classes": model.learner.columns,
        "axes": model.learner.named_axes,
        "tree": json.loads(tree.to_json()),
    }
    deployed = _Deployed(copy.deepcopy(model).cpu()).eval()
    example = torch.zeros(2, model.learner.width) if backbone is None else blank_images(backbone).cpu()
    program = torch.export.export(deployed, (example,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))
    with replacing(path) as scratch:
        if kind == ".pt2":
            # torch's own writer aborts the process if the disk fails it.
            torch.export.save(program, content := io.BytesIO(), extra_files={NOTES: json.dumps(notes)})
            scratch.write_bytes(content.getbuffer())
        else:
            inputs = ["features" if backbone is None else "images"]
            names = {"input_names": inputs, "output_names": ["probabilities", "concepts"]}
            converted = torch.onnx.export(program, verbose=False, **names)  # type: ignore[arg-type]
            assert converted is not None
            converted.model.metadata_props[NOTES] = json.dumps(notes)
            converted.save(scratch, external_data=False)
