import copy
import random

import pytest
import timm
import torch
import torchvision
from PIL import Image
from timm.layers import BatchNormAct2d
from torch import nn
from torch.testing import assert_close

from hastcw import Aligner, ConceptWhitening, HastcwError, candidate_layers, convert, record
from hastcw.nn.export import WithConcepts
from tests.nn.samples import as_if_trained, rows, small_cnn
from tests.trees import orchard

TINY_VIT = {"img_size": 32, "patch_size": 8, "embed_dim": 24, "depth": 2, "num_heads": 2}
TINY_CONVNEXT = {"depths": (1, 1, 1, 1), "dims": (12, 16, 20, 24), "ls_init_value": 1.0}

# Each gives a model, and the number of channels at each layer to convert.
ZOO = {
    "torchvision ResNet": lambda: (
        torchvision.models.ResNet(torchvision.models.resnet.BasicBlock, [1, 1, 1, 1], num_classes=7),
        {"bn1": 64, "layer2.0.downsample.1": 128, "layer3.0.bn1": 256},
    ),
    "timm ResNet": lambda: (
        timm.models.ResNet(timm.models.resnet.Bottleneck, [1, 1, 1, 1], channels=(12, 12, 16, 16), num_classes=7),
        {"layer1.0.bn2": 12, "layer3": 64, "layer3.0.bn3": 64},
    ),
    "torchvision DenseNet": lambda: (
        torchvision.models.DenseNet(8, (2, 2), 16, num_classes=7),
        {"features.denseblock1.denselayer2.norm1": 24, "features.norm5": 32},
    ),
    "timm DenseNet": lambda: (
        timm.models.DenseNet(8, (2, 2), num_classes=7),
        {"features.denseblock1.denselayer2.norm1": 24, "features.norm5": 32},
    ),
    "VGG-BN": lambda: (
        nn.Sequential(torchvision.models.vgg.make_layers([16, "M", 16, "M", 32, "M"], batch_norm=True), nn.Flatten()),
        {"0.1": 16, "0.5": 16, "0.9": 32},
    ),
    "EfficientNet, with BatchNormAct2d": lambda: (
        timm.create_model("test_efficientnet", num_classes=7),
        {"bn1": 24, "blocks.1.0.bn1": 64},
    ),
    "timm ViT": lambda: (
        timm.models.VisionTransformer(num_classes=7, **TINY_VIT),
        {"blocks.0": 24, "blocks.1.norm2": 24, "norm": 24},
    ),
    "torchvision ViT": lambda: (
        nn.Sequential(torchvision.models.VisionTransformer(32, 8, 2, 2, 24, 48)),
        {"0.encoder.layers.encoder_layer_0": 24, "0.encoder.ln": 24},
    ),
    "timm ConvNeXt": lambda: (
        timm.models.ConvNeXt(num_classes=7, **TINY_CONVNEXT),
        {"stages.0": 12, "stages.1.blocks.0.norm": 16, "stages.2.downsample.0": 16, "head.norm": 24},
    ),
    "torchvision ConvNeXt": lambda: (
        torchvision.models.ConvNeXt([torchvision.models.convnext.CNBlockConfig(16, None, 2)], layer_scale=1.0),
        {"features.0.1": 16, "features.1.0.block.2": 16, "features.1.1": 16},
    ),
}


@pytest.mark.parametrize("name", ZOO)
def test_answers_stay_after_conversion_and_after_alignment_and_the_model_trains(name):
    (model, widths), tree = ZOO[name](), orchard()
    if name == "torchvision ViT":
        model[0].heads = nn.Identity()  # its classifier starts at zero
    seen, unseen = torch.randn(2, 11, 3, 32, 32)
    expected = as_if_trained(model)(unseen)
    close = {"atol": 1e-4 * expected.std().item(), "rtol": 1e-4}

    converted = convert(model, tree, layers=list(widths), batches=[seen])
    with record(converted) as before:
        assert_close(converted(unseen), expected, **close)
    assert {layer: maps.shape[1] for layer, maps in before.items()} == widths

    Aligner(converted, tree).align([(seen, torch.arange(11))])
    with record(converted) as after:
        assert_close(converted(unseen), expected, **close)
    assert not any(torch.allclose(before[layer], after[layer], atol=0.01) for layer in widths)

    converted.train()(unseen).square().mean().backward()
    assert all(parameter.grad.isfinite().all() for parameter in converted.parameters())


class Doubling(nn.BatchNorm1d):
    def forward(self, x):
        return 2 * super().forward(x)


@pytest.mark.parametrize(
    ("norm", "sides"),
    [
        (nn.BatchNorm1d(12), ()),
        (nn.BatchNorm1d(12), (12,)),
        (nn.BatchNorm2d(12, affine=False), (3, 3)),
        (nn.BatchNorm2d(12, track_running_stats=False), (3, 3)),
        (nn.BatchNorm3d(12), (2, 3, 2)),
        (nn.SyncBatchNorm(12), (3, 3)),
        (BatchNormAct2d(12, act_layer=nn.SiLU), (3, 3)),
        (nn.GroupNorm(3, 12), (5,)),
        (Doubling(12), ()),
    ],
    ids=str,
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_every_kind_of_norm_keeps_its_answers(norm, sides, dtype):
    model, x = nn.Sequential(copy.deepcopy(norm)).to(dtype).eval(), torch.randn(40, 12, *sides).to(dtype)
    tolerance = 0.05 if dtype == torch.bfloat16 else 1e-4
    assert_close(convert(model, None, layers=["0"], batches=[x])(x), model(x), atol=tolerance, rtol=tolerance)


def test_the_original_is_untouched_and_the_copy_keeps_each_modules_mode():
    model = small_cnn().train()
    model[1].eval()
    state = copy.deepcopy(model.state_dict())
    converted = convert(model, orchard(), layers=["1", "4"], batches=[torch.randn(4, 3, 6, 6)])
    assert_close(model.state_dict(), state, atol=0, rtol=0)
    assert [converted.training, converted[1].whitening.training, converted[4].whitening.training] == [True, False, True]


def test_without_shrinkage_the_concept_activations_of_all_the_batches_are_white():
    images = torch.randn(30, 3, 6, 6)
    batches = ((batch, None) for batch in images.split(7))
    converted = convert(small_cnn(), orchard(), layers=["1", "4"], batches=batches, shrinkage=0)
    with record(converted) as seen:
        converted(images)
    for maps in seen.values():
        assert_close(rows(maps).T @ rows(maps) / len(rows(maps)), torch.eye(16), atol=1e-3, rtol=0)


def test_saved_weights_load_into_a_model_converted_on_other_batches():
    images = torch.randn(8, 3, 6, 6)
    saved = convert(small_cnn(), orchard(), layers=["4"], batches=[images])
    Aligner(saved, orchard()).align([(images, torch.arange(8))])
    loaded = convert(small_cnn(), orchard(), layers=["4"], batches=[torch.zeros(1, 3, 6, 6)])
    loaded.load_state_dict(saved.state_dict())
    assert_close(WithConcepts(loaded)(images), WithConcepts(saved)(images), atol=0, rtol=0)


def test_candidates_are_the_normalisation_layers():
    assert candidate_layers(nn.Sequential(small_cnn(), nn.LayerNorm(7))) == ["0.1", "0.4", "1"]


class Awkward(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.unused, self.twice = (nn.BatchNorm1d(4) for _ in range(3))
        self.shared = self.alias = nn.ReLU()
        self.many, self.whitening, self.pair = nn.ModuleList([nn.ReLU()]), ConceptWhitening(4), nn.GRU(4, 4)

    def forward(self, x):
        return self.pair(self.twice(self.twice(self.norm(x))))


def test_all_problems_are_reported_at_once():
    faults = {
        "nrom": "is not in the model. Did you mean norm",
        "norm": "is named 2 times",
        "shared": "is shared",
        "many": "only holds other modules",
        "whitening": "is a concept layer already",
        "unused": "runs 0 times",
        "twice": "runs 2 times",
        "pair": "does not give one float tensor",
    }
    with pytest.raises(HastcwError) as caught:
        convert(Awkward(), None, layers=[*faults, "norm"], batches=[torch.randn(5, 4)])
    assert [name for name, fault in faults.items() if f"- {name} {fault}" not in str(caught.value)] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"layers": "4"}, "must be a list"),
        ({"layers": []}, "must be a list"),
        ({"layers": ["5.bn"], "batches": []}, "5.bn is not in the model"),
        ({"batches": []}, "no batches"),
        ({"batches": torch.randn(4, 3, 6, 6)}, r"\[inputs\]"),
        ({"batches": [{"image": torch.randn(4, 3, 6, 6)}]}, "but got dict"),
        ({"batches": [torch.full((2, 3, 6, 6), torch.nan)]}, "not finite"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(HastcwError, match=message):
        convert(small_cnn(), None, **{"layers": ["4"], "batches": [torch.randn(4, 3, 6, 6)]} | arguments)


@torch.no_grad()
def test_a_pretrained_resnet18_keeps_its_predictions_on_unseen_photos(real_data):
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))

    def photos(split, count):
        paths = random.Random(0).sample(sorted((real_data / "grocery" / split).rglob("*.jpg")), count)
        return torch.stack([transform(Image.open(path).convert("RGB")) for path in paths]).split(10)

    converted = convert(model, orchard(), layers=["layer3.1.bn2", "layer4.1.bn1"], batches=photos("train", 20))
    kept = torch.cat([converted(batch).argmax(1) == model(batch).argmax(1) for batch in photos("test", 100)])
    assert kept.float().mean() >= 0.99
