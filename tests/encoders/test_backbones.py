from pathlib import Path

import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file

from hastcw.encoders.backbones import build_backbone, load_backbone
from hastcw.errors import HastcwError
from hastcw.training.config import FOR_TRAINING
from tests.encoders.pipelines import assert_rebuilds, assert_same_pixels, seen

IMAGES = torch.randn(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))


def saved(model, path):
    torch.save(model.state_dict(), path)
    return path


@pytest.mark.parametrize(
    ("name", "options", "side"),
    [("test_resnet", {}, 2), ("test_vit", {"img_size": 64}, 4), ("test_convnext", {}, 2), ("test_mambaout", {}, 2)],
)
def test_a_timm_backbone_gives_what_its_classifier_reads(tmp_path, name, options, side):
    model = timm.create_model(name, **options).eval()
    backbone = load_backbone(name, weights=saved(model, tmp_path / "w.pt"), image_size=64)
    torch.testing.assert_close(backbone(IMAGES), model.forward_head(model.forward_features(IMAGES), pre_logits=True))
    assert backbone.feature_map(IMAGES).shape == (2, model.num_features, side, side)
    assert backbone.preprocessing.mean == model.pretrained_cfg["mean"]
    assert_rebuilds(backbone)


def timm_transform(model, **changes):
    return timm.data.create_transform(**timm.data.resolve_data_config(changes, model=model))


@pytest.mark.parametrize(
    "published",
    [
        {},
        {"crop_pct": 0.9, "interpolation": "bilinear", "input_size": (3, 67, 67)},
        {"crop_mode": "squash"},
        {"crop_mode": "border", "crop_pct": 1.0},
        {"crop_pct": 1.15},
    ],
    ids=str,
)
@pytest.mark.parametrize("size", [None, 64])
def test_a_timm_backbone_sees_what_timms_transform_gives(tmp_path, monkeypatch, published, size):
    for setting, value in published.items():
        monkeypatch.setattr(timm.models._registry._model_pretrained_cfgs["test_resnet"], setting, value)
    model = timm.create_model("test_resnet")
    backbone = load_backbone("test_resnet", weights=saved(model, tmp_path / "w.pt"), image_size=size)
    assert_same_pixels(backbone, timm_transform(model, img_size=size))


def test_resnet18_keeps_its_crop_and_its_fingerprint(tmp_path):
    zeros = {name: value.zero_() for name, value in timm.create_model("resnet18").state_dict().items()}
    save_file(zeros, tmp_path / "w.safetensors")
    backbone = load_backbone(FOR_TRAINING, weights=tmp_path / "w.safetensors")
    assert_same_pixels(backbone, torchvision.models.ResNet18_Weights.IMAGENET1K_V1.transforms())
    # As release 0.1.0 gave it, whose checkpoints hold it.
    assert backbone.fingerprint.startswith("1ac0b91817156f51")


def test_a_transformers_map_has_each_patch_in_its_place(tmp_path):
    model = timm.create_model("test_vit", img_size=64).eval()
    backbone = load_backbone("test_vit", weights=saved(model, tmp_path / "w.pt"), image_size=64)
    (expected,) = model.forward_intermediates(IMAGES, indices=1, norm=True, intermediates_only=True)
    torch.testing.assert_close(backbone.feature_map(IMAGES), expected)


def test_a_transformers_weights_serve_another_image_size(tmp_path):
    weights = saved(timm.create_model("test_vit", img_size=160), tmp_path / "w.pt")
    assert load_backbone("test_vit", weights=weights, image_size=64).feature_map(IMAGES).shape[2:] == (4, 4)


@pytest.mark.parametrize("name", ["resnet18", "shufflenet_v2_x0_5"])
def test_a_torchvision_backbone_gives_what_its_classifier_reads(tmp_path, name):
    model = torchvision.models.get_model(name).eval()
    backbone = load_backbone(f"torchvision:{name}", weights=saved(model, tmp_path / "w.pth"), image_size=64)
    torch.testing.assert_close(model.fc(backbone(IMAGES)), model(IMAGES))
    torch.testing.assert_close(backbone.feature_map(IMAGES).mean((2, 3)), backbone(IMAGES))
    assert_rebuilds(backbone)


def test_a_torchvision_backbone_sees_what_its_weights_transform_gives(tmp_path):
    weights = saved(torchvision.models.mobilenet_v2(), tmp_path / "w.pth")
    backbone = load_backbone("torchvision:mobilenet_v2", weights=weights)
    assert_same_pixels(backbone, torchvision.models.MobileNet_V2_Weights.DEFAULT.transforms())


def test_densenet_weights_load_under_their_published_names(tmp_path):
    weights = torchvision.models.densenet121().state_dict()
    old = {k.replace("norm1.", "norm.1.").replace("conv2.", "conv.2."): v for k, v in weights.items()}
    torch.save(old, tmp_path / "w.pth")
    loaded = load_backbone("torchvision:densenet121", weights=tmp_path / "w.pth", image_size=64).network.state_dict()
    assert all(torch.equal(value, weights[key]) for key, value in loaded.items())


def test_the_fingerprint_follows_the_weights_and_not_their_layout():
    backbone = load_backbone("small-cnn", image_size=28)
    assert_rebuilds(backbone)
    before = backbone.fingerprint
    assert backbone.to(memory_format=torch.channels_last).fingerprint == before
    backbone.network.bn2.running_mean[0] += 1
    assert backbone.fingerprint != before


class TestNames:
    @pytest.mark.parametrize("name", ["Test_ResNet", "timm:test_resnet", "timm/test_resnet", "hf_hub:timm/test_resnet"])
    def test_a_timm_name_may_be_written_as_its_page_has_it(self, tmp_path, name):
        weights = saved(timm.create_model("test_resnet"), tmp_path / "w.pt")
        assert load_backbone(name, weights=weights, image_size=32).name == "test_resnet"

    @pytest.mark.parametrize(
        ("name", "meant"),
        [
            ("resnet18.a1_in1", "resnet18.a1_in1k"),
            ("torchvision:resnet_18", "torchvision:resnet18"),
        ],
    )
    def test_an_unknown_name_gets_a_suggestion(self, name, meant):
        with pytest.raises(HastcwError, match=f"no backbone called '{name}'. Did you mean {meant}"):
            load_backbone(name)

    @pytest.mark.parametrize(
        ("name", "download"),
        [("test_resnet", "timm.create_model"), ("torchvision:resnet18", "torchvision.models.get_model")],
    )
    def test_a_failed_download_gives_the_cause_and_a_way_round(self, monkeypatch, name, download):
        def offline(*_, **__):
            raise OSError("Network is unreachable\nand a page of detail")

        monkeypatch.setattr(download, offline)
        with pytest.raises(HastcwError, match=f"{name} could not be downloaded.*unreachable\n.*--weights"):
            load_backbone(name)

    def test_a_size_that_the_network_cannot_take_is_refused(self):
        with pytest.raises(HastcwError, match="cannot take images of 8 pixels"):
            build_backbone({"library": "timm", "name": "test_vit", "preprocessing": {"image_size": 8}})

    def test_a_recipe_cannot_name_a_download(self):
        for names in {"name": "hf-hub:someone/model"}, {"name": "test_vit", "architecture": "hf-hub:someone/model"}:
            with pytest.raises(HastcwError, match="timm has no model"):
                build_backbone({"library": "timm", "preprocessing": {}} | names)

    @pytest.mark.parametrize("name", ["hf-hub:Herbarium/Leaf-ViT", "hf_hub:Herbarium/Leaf-ViT", "local-dir:{}"])
    def test_a_timm_model_that_someone_saved_is_loaded_and_rebuilt_without_its_files(self, tmp_path, monkeypatch, name):
        design = {"img_size": 48, "depth": 1}
        model = timm.create_model("test_vit", **design).eval()
        model.pretrained_cfg |= {"input_size": (3, 48, 48), "crop_pct": 0.75, "mean": (0.1, 0.2, 0.3)}
        timm.models._hub.save_for_hf(model, tmp_path / "Herbarium/Leaf-ViT", model_args=design, safe_serialization=True)
        monkeypatch.setattr(
            "timm.models._hub.hf_hub_download", lambda repo_id, filename, **_: f"{tmp_path}/{repo_id}/{filename}"
        )
        backbone = load_backbone(name.format(tmp_path / "Herbarium/Leaf-ViT"))
        (tmp_path / "Herbarium").rename(tmp_path / "gone")
        assert_same_pixels(backbone, timm_transform(model))
        images = seen(backbone)
        torch.testing.assert_close(model.head(backbone(images)), model(images))
        assert_rebuilds(backbone)


class TestLocalWeights:
    @pytest.mark.parametrize(
        ("name", "write"),
        [
            ("w.safetensors", save_file),
            ("w.pt", lambda weights, path: torch.save({f"module.{k}": v for k, v in weights.items()}, path)),
            ("w.ckpt", lambda weights, path: torch.save({"epoch": 3, "state_dict": weights}, path)),
        ],
    )
    def test_weights_load_as_training_scripts_save_them(self, tmp_path, name, write):
        original = load_backbone("small-cnn")
        write(original.network.state_dict(), tmp_path / name)
        assert torch.equal(load_backbone("small-cnn", weights=tmp_path / name)(IMAGES), original(IMAGES))

    def test_a_pickle_never_runs(self, tmp_path):
        class Touch:
            def __reduce__(self):
                return Path.touch, (tmp_path / "ran",)

        timm.models._hub.save_for_hf(timm.create_model("test_resnet"), tmp_path, safe_serialization=False)
        torch.save({"conv1.weight": Touch()}, tmp_path / "pytorch_model.bin")
        for name, weights in ("small-cnn", tmp_path / "pytorch_model.bin"), (f"local-dir:{tmp_path}", None):
            with pytest.raises(HastcwError, match="Python objects, which are never loaded"):
                load_backbone(name, weights=weights)
        assert not (tmp_path / "ran").exists()

    def test_every_misfit_is_listed(self, tmp_path):
        weights = load_backbone("small-cnn").network.state_dict()
        weights |= {"conv2.weight": torch.zeros(1), "conv3.bias": weights.pop("bn3.bias")}
        torch.save(weights, tmp_path / "w.pt")
        with pytest.raises(HastcwError, match=r"missing: bn3\.bias\n.*shape: conv2\.weight\n.*left over: conv3\.bias"):
            load_backbone("small-cnn", weights=tmp_path / "w.pt")

    def test_another_architectures_weights_are_refused(self, tmp_path):
        with pytest.raises(HastcwError, match="does not fit test_vit"):
            load_backbone("test_vit", weights=saved(timm.create_model("test_resnet"), tmp_path / "w.pt"))
