"""The examples of concepts inside a network in docs/own-loop.md, run as they are printed."""

import re
from pathlib import Path

import onnxruntime
import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score
from timm.models.resnet import BasicBlock, ResNet
from torch.testing import assert_close
from torch.utils.data import DataLoader

import hastcw

MANUAL = Path(__file__).parents[2] / "docs" / "own-loop.md"


def test_the_examples_train_a_model_whose_axes_are_the_concepts_and_export_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plants.yaml").write_text("Apple: [Fuji, Melrose]\nWeed: [Snake Weed, Parkinsonia]\n")
    names = ["Fuji", "Melrose", "Snake Weed", "Parkinsonia"] * 500
    images = torch.randn(4, 3, 8, 8).repeat(500, 1, 1, 1) + 0.3 * torch.randn(2000, 3, 8, 8)
    resnet = ResNet(BasicBlock, [1, 1, 1, 2], channels=(8, 8, 8, 16), num_classes=6)
    scope = {"hastcw": hastcw, "torch": torch, "F": F, "DataLoader": DataLoader}
    scope |= {"resnet": resnet, "images": list(images), "names": names, "tree": hastcw.load_tree("plants.yaml")}

    page = MANUAL.read_text(encoding="utf-8").partition("## Concepts inside a network")[2]
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, scope)

    for name in set(names):
        assert roc_auc_score(scope["y"] == scope["tree"].ids.index(name), scope["activations"][name]) > 0.9
    session = onnxruntime.InferenceSession("model.onnx")
    (concepts,) = session.run(["concepts"], {session.get_inputs()[0].name: scope["x"][:5].numpy()})
    assert_close(torch.tensor(concepts[:, 0]), scope["activations"]["Apple"][:5], atol=1e-4, rtol=0)
