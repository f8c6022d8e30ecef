import json

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.testing import assert_close
from torchvision import transforms as T

import hastcw
from hastcw.data.samples import Samples
from hastcw.encoders.backbones import build_backbone, load_backbone
from hastcw.encoders.backbones.image_processor import preprocessing_of
from hastcw.errors import HastcwError, HastcwWarning
from hastcw.model.loading import new_encoder
from hastcw.runs.versions import upgraded
from hastcw.training.assembly import saved_model
from hastcw.training.config import Config
from tests.encoders.pipelines import assert_rebuilds, assert_same_pixels, seen
from tests.tiny import train

hf = pytest.importorskip("transformers")

TINY = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 16}
VIT = TINY | {"image_size": 48}
SQUARE = {"height": 48, "width": 48}
CROPPED = {"size": {"shortest_edge": 55}, "crop_size": SQUARE}
CONVNEXT = {"hidden_sizes": [4, 12], "depths": [1, 1], "num_stages": 2}


def folder(path, model, processor):
    model.eval().save_pretrained(path)
    processor.save_pretrained(path)
    return f"hf:{path}"


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("ViT", {"size": SQUARE}),
        ("ViT", {"size": SQUARE, "do_normalize": False, "do_rescale": False}),
        ("Bit", CROPPED | {"image_mean": [0.1, 0.2, 0.3]}),
        ("DeiT", {"size": {"height": 59, "width": 59}, "crop_size": SQUARE}),
        ("ConvNext", {"size": {"shortest_edge": 48}, "crop_pct": 0.8}),
        ("ConvNext", {"size": {"shortest_edge": 384}}),
        ("Levit", CROPPED),
        ("MobileViT", CROPPED),
        ("EfficientNet", {"size": SQUARE, "resample": 3}),
    ],
)
@pytest.mark.filterwarnings("error::hastcw.errors.HastcwWarning")
def test_a_backbone_sees_what_its_processor_gives(kind, settings):
    processor = getattr(hf, f"{kind}ImageProcessor")(**settings)
    backbone = load_backbone("small-cnn", image_size=8)
    backbone.preprocessing = preprocessing_of(processor, kind)
    assert_same_pixels(backbone, lambda photo: processor(photo, return_tensors="pt").pixel_values[0].float())


def test_a_processor_that_does_something_else_is_warned_of():
    with pytest.warns(HastcwWarning, match="squares of 32 pixels, so its features differ"):
        preprocessing_of(hf.ViTImageProcessor(size={"height": 32, "width": 64}), "hf:wide")


@pytest.mark.parametrize(
    ("kind", "config", "side"),
    [
        ("Dinov2Model", lambda: hf.Dinov2Config(**TINY), 3),
        ("ViTModel", lambda: hf.ViTConfig(**VIT), 3),
        ("CLIPVisionModel", lambda: hf.CLIPVisionConfig(**VIT), 3),
        ("SiglipVisionModel", lambda: hf.SiglipVisionConfig(**VIT), 3),
        ("ConvNextModel", lambda: hf.ConvNextConfig(**CONVNEXT), 6),
    ],
)
def test_the_features_are_the_poolers(tmp_path, kind, config, side):
    model, processor = getattr(hf, kind)(config()), hf.BitImageProcessor(**CROPPED)
    backbone = load_backbone(name := folder(tmp_path, model, processor))
    assert_same_pixels(backbone, lambda photo: processor(photo, return_tensors="pt").pixel_values[0])
    images = seen(backbone)
    assert_close(backbone(images), model(images).pooler_output)
    assert backbone.feature_map(images).shape[1:] == (backbone.width, side, side)
    assert_rebuilds(backbone)
    (unpooled := load_backbone(name)).adopt({"use_pooler": False})
    assert unpooled.fingerprint != backbone.fingerprint


def test_a_learnt_pooler_gives_the_map_too(tmp_path):
    model = hf.ViTModel(hf.ViTConfig(**VIT))
    backbone = load_backbone(folder(tmp_path, model, hf.ViTImageProcessor(size=SQUARE)))
    patch = model(seen(backbone)).last_hidden_state[:, 1 + 3 + 2]
    assert_close(backbone.feature_map(seen(backbone))[:, :, 1, 2], model.pooler.dense(patch).tanh())


def test_a_classifier_saved_without_a_pooler_gives_its_class_token(tmp_path):
    model = hf.ViTForImageClassification(hf.ViTConfig(**VIT))
    backbone = load_backbone(folder(tmp_path, model, hf.ViTImageProcessor(size=SQUARE)))
    assert_close(model.classifier(backbone(seen(backbone))), model(seen(backbone)).logits)
    assert_rebuilds(backbone)


def test_another_size_keeps_the_processors_proportions(tmp_path):
    processor = hf.BitImageProcessor(size={"shortest_edge": 60}, crop_size=SQUARE)
    backbone = load_backbone(folder(tmp_path, hf.ViTModel(hf.ViTConfig(**VIT)), processor), image_size=32)
    assert_same_pixels(
        backbone, lambda photo: processor(photo, size=40, crop_size=32, return_tensors="pt").pixel_values[0]
    )


def test_a_masked_autoencoder_sees_every_patch_in_its_place(tmp_path):
    name = folder(tmp_path, hf.ViTMAEModel(hf.ViTMAEConfig(**VIT)), hf.ViTImageProcessor(size=SQUARE))
    backbone = load_backbone(name)
    images = seen(backbone)
    shuffled = hf.ViTMAEModel.from_pretrained(tmp_path, mask_ratio=0.0)(images)
    patches = shuffled.last_hidden_state[:, 1:].take_along_dim(shuffled.ids_restore[..., None], 1)
    assert_close(backbone(images), shuffled.last_hidden_state[:, 0])
    assert_close(backbone.feature_map(images).flatten(2).mT, patches)
    assert_rebuilds(backbone)


def test_a_run_or_checkpoint_of_format_1_keeps_imagenets_crop_and_the_class_token(tmp_path):
    model = hf.ViTModel(hf.ViTConfig(**VIT))
    name = folder(tmp_path, model, hf.ViTImageProcessor(size=SQUARE))
    settings = {"method": "tree", "backbone": name, "image_size": 48}
    progress = upgraded(json.dumps({"format": 1, "config": settings}), tmp_path)
    resumed = new_encoder(Samples.none("photos"), Config(**progress["config"]), "cpu", progress["backbone"])[0].backbone
    scale = {"mean": [0.5] * 3, "std": [0.5] * 3}
    recipe = {"library": "hf", "name": str(tmp_path), "config": model.config.to_dict()}
    stored = build_backbone(recipe | {"preprocessing": {"image_size": 48} | scale})
    stored.network.load_state_dict(model.state_dict())
    assert resumed.fingerprint == stored.fingerprint
    for backbone in resumed, stored:
        assert_same_pixels(backbone, T.Compose([T.Resize(55), T.CenterCrop(48), T.ToTensor(), T.Normalize(**scale)]))
        assert_close(backbone(seen(backbone)), model(seen(backbone)).last_hidden_state[:, 0])


def test_a_layer_that_the_features_bypass_is_refused_before_training(tmp_path, colour_images):
    model = hf.ViTForImageClassification(hf.ViTConfig(**VIT))
    name = folder(tmp_path / "vit", model, hf.ViTImageProcessor(size=SQUARE))
    with pytest.raises(HastcwError, match=r"never read them:\n.*pooler\.dense\nCandidates, deepest first: layernorm,"):
        train(colour_images, tmp_path / "run", backbone=name, layers=["layernorm", "pooler.dense"])


def test_a_run_with_concepts_after_the_pooling_reads_them_and_records_its_size_and_release(tmp_path, colour_images):
    model = hf.ConvNextModel(hf.ConvNextConfig(**CONVNEXT))
    name = folder(tmp_path / "net", model, hf.ConvNextImageProcessor(size={"shortest_edge": 16}))
    with torch.enable_grad():
        train(colour_images, tmp_path / "run", backbone=name, layers=["layernorm"], image_size=None, epochs=1)
    run = hastcw.load(tmp_path / "run", device="cpu")
    assert run.config.image_size == 16
    with run.model.without_axes():
        blind = run.model(images := torch.randn(2, 3, 16, 16)).logits
    assert not torch.allclose(blind, run.model(images).logits)

    renamed = {key.replace("encoder.", "trunk."): value for key, value in run.model.state_dict().items()}
    with pytest.raises(HastcwError, match=f"pip install transformers=={hf.__version__}"):
        saved_model(run.record.backbone, run.tree, run.record.method, run.config, renamed)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (lambda: hf.Siglip2Config(), r"NaFlex.*\n.*siglip2-base-patch16-224"),
        (lambda: hf.TimmWrapperConfig(), "--backbone local-dir:"),
    ],
)
def test_a_kind_that_cannot_be_used_is_refused_before_its_weights_are_read(tmp_path, config, message):
    config().save_pretrained(tmp_path)
    with pytest.raises(HastcwError, match=message):
        load_backbone(f"hf:{tmp_path}")


@pytest.mark.parametrize("lost", ["", "layernorm_after"])
def test_weights_that_leave_layers_random_are_refused(tmp_path, lost):
    name = folder(tmp_path, hf.ViTModel(hf.ViTConfig(**VIT)), hf.ViTImageProcessor(size=SQUARE))
    weights = load_file(file := tmp_path / "model.safetensors")
    renamed = {f"other{number}" if lost in key else key: weights[key].clone() for number, key in enumerate(weights)}
    save_file(renamed, file, metadata={"format": "pt"})
    with pytest.raises(HastcwError, match=f"layers, which would be random: .*{lost}"):
        load_backbone(name)


def test_only_a_convolutional_model_pools_any_shape(tmp_path):
    processor = hf.BitImageProcessor(**CROPPED)
    models = hf.ConvNextModel(hf.ConvNextConfig(**CONVNEXT)), hf.Dinov2Model(hf.Dinov2Config(**TINY))
    assert [load_backbone(folder(tmp_path, model, processor)).pools_any_shape() for model in models] == [True, False]


def test_a_model_of_text_is_refused(tmp_path):
    config = hf.BertConfig(vocab_size=9, hidden_size=4, num_hidden_layers=1, num_attention_heads=1)
    hf.BertModel(config).save_pretrained(tmp_path)
    with pytest.raises(HastcwError, match="not a model of images"):
        load_backbone(f"hf:{tmp_path}")
