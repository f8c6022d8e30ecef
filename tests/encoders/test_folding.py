import pytest
import timm
import torch
import torchvision
from torch import nn

from hastcw.encoders.backbones import load_backbone
from hastcw.encoders.backbones.folding import folded

IMAGES = torch.randn(4, 3, 32, 32, generator=torch.Generator().manual_seed(0))


def norms(model):
    return [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]


def with_statistics(name, folder):
    """A new BatchNorm does nothing, and a block's last one starts at zero, so either would hide a wrong fold."""
    library, _, own = name.rpartition(":")
    model = torchvision.models.get_model(own) if library else timm.create_model(own)
    for norm in norms(model):
        for values in (norm.weight.data, norm.bias.data, norm.running_mean, norm.running_var):
            values.uniform_(0.5, 1)
    torch.save(model.state_dict(), folder / "w.pt")
    return load_backbone(name, weights=folder / "w.pt", image_size=32)


@pytest.mark.parametrize("name", ["test_resnet", "resnest14d", "torchvision:resnet18"])
def test_a_folded_resnet_gives_the_same_features_and_leaves_the_original_alone(tmp_path, name):
    backbone = with_statistics(name, tmp_path)
    fingerprint, quick = backbone.fingerprint, folded(backbone)
    assert len(norms(quick)) < len(norms(backbone)) / 2
    assert backbone.fingerprint == fingerprint
    expected = backbone(IMAGES)
    torch.testing.assert_close(quick(IMAGES), expected, atol=1e-5 * expected.abs().max().item(), rtol=1e-4)


def test_another_network_is_not_folded(tmp_path):
    backbone = with_statistics("test_efficientnet", tmp_path)
    assert folded(backbone) is backbone
