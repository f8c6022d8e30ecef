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
from hastcw.training.networks import ConceptModel

NOTES = "hastcw.json"
"""The key under which the file says what its inputs and columns are."""
_MOST_ONNX_GB = 2
"""Protobuf holds 2 GiB, of which the graph needs a little."""


class _Deployed(nn.Module):
    def __init__(self, model: ConceptModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        logits, z, _ = self.model(images)
        return self.model.learner.probabilities(logits), z


def export(model: Any, tree: ConceptTree, feature_names: Sequence[str] | None, path: str | Path) -> None:
    """images (N, 3, H, W) or features (N, width) → (probabilities, concepts (N, d)), for any N, on the CPU."""
    path = output_file(path, [".onnx", ".pt2"])
    kind = path.suffix.lower()
    if kind == ".onnx" and not find_spec("onnxscript"):
        raise HastcwError('ONNX needs the onnx extra. In a clone of hastcw, run: pip install ".[onnx]"')
    gigabytes = sum(tensor.nbytes for tensor in model.state_dict().values()) / 1e9
    if kind == ".onnx" and gigabytes > _MOST_ONNX_GB:
        raise HastcwError(
            f"The model's weights take {gigabytes:.1f} GB, and an ONNX file holds {_MOST_ONNX_GB} GB. "
            f"Export it as {path.with_suffix('.pt2')}."
        )
    backbone = getattr(model, "backbone", None)
    notes = {
        "preprocessing": None if backbone is None else backbone.preprocessing.model_dump(),
        "features": feature_names,
        "classes": model.learner.columns,
        "axes": model.learner.named_axes,
        "tree": json.loads(tree.to_json()),
    }
    deployed = _Deployed(copy.deepcopy(model).cpu()).eval()
    if backbone is None:
        shape, free = [2, model.width], [0]
    elif backbone.preprocessing.fit == "whole":
        shape, free = [2, 3, backbone.preprocessing.short_side, 2 * backbone.preprocessing.short_side], [0, 2, 3]
    else:
        shape, free = [2, 3, backbone.preprocessing.image_size, backbone.preprocessing.image_size], [0]
    dimensions = dict.fromkeys(free, torch.export.Dim.DYNAMIC)
    program = torch.export.export(deployed, (torch.zeros(shape),), dynamic_shapes=(dimensions,))
    for module in program.graph_module.modules():
        for node in module.graph.nodes if isinstance(module, torch.fx.GraphModule) else ():
            node.meta.pop("stack_trace", None)  # which names the install's folders
    if kind == ".pt2":
        # torch's own writer aborts the process if the disk fails it.
        torch.export.save(program, buffer := io.BytesIO(), extra_files={NOTES: json.dumps(notes)})
        content = buffer.getvalue()
    else:
        content = _as_onnx(program, "features" if backbone is None else "images", notes)
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def _as_onnx(program: torch.export.ExportedProgram, input_name: str, notes: dict[str, Any]) -> bytes:
    """torch's own writer would put large weights in a second file."""
    from onnxscript import ir

    outputs = ["probabilities", "concepts"]
    converted = torch.onnx.export(program, input_names=[input_name], output_names=outputs, verbose=False)
    assert converted is not None
    for node in ir.traversal.RecursiveGraphIterator(converted.model.graph):
        node.metadata_props.clear()  # Conversion traces the program again, and notes the paths of that.
    converted.model.metadata_props[NOTES] = json.dumps(notes)
    return converted.model_proto.SerializeToString()
