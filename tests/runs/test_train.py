import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

import hastcw
from hastcw import HastcwError, HastcwWarning
from hastcw.encoders.backbones import Backbone
from tests.tiny import COLOURS, FINE_TUNED, HEAD, INSIDE, train, write_images
from tests.trees import nested


@pytest.mark.parametrize("method", ["plain", "cpcc", "cw", "hcw", "paper", "tree"])
@pytest.mark.parametrize("mode", [HEAD, INSIDE], ids=["head", "inside"])
def test_every_method_learns_and_whitening_names_the_axes(colour_images, tmp_path, method, mode):
    scores = train(colour_images, tmp_path, mode, method=method).score()
    assert scores["top1"] > 0.8
    assert (scores["axis_auc"] > 0.8) == (method not in ("plain", "cpcc"))


@pytest.mark.parametrize("mode", [HEAD, INSIDE], ids=["head", "inside"])
def test_training_in_bfloat16_learns_too(colour_images, tmp_path, mode):
    scores = train(colour_images, tmp_path, mode, precision="bfloat16").score()
    assert min(scores["top1"], scores["cpcc"], scores["axis_auc"]) > 0.8


def test_tree_method_gives_tree_distances_too(head_run, inside_run):
    assert head_run.score()["cpcc"] > 0.85
    assert inside_run.score()["cpcc"] > 0.85


def test_seed_repeats_a_run_and_leaves_the_callers_random_numbers_alone(colour_images, head_run, tmp_path):
    state = torch.get_rng_state()
    assert np.array_equal(train(colour_images, tmp_path / "same").latents.z, head_run.latents.z)
    assert not np.allclose(train(colour_images, tmp_path / "other", seed=1).latents.z, head_run.latents.z)
    assert torch.equal(state, torch.get_rng_state())


def test_test_images_have_no_effect_on_the_model(colour_images, head_run, tmp_path):
    images = shutil.copytree(colour_images, tmp_path / "images")
    for picture in (images / "test").rglob("[1-4].png"):
        picture.unlink()
    assert (
        train(images, tmp_path / "run").record.files["model.safetensors"] == head_run.record.files["model.safetensors"]
    )


def test_kept_epoch_is_the_best_of_the_last_quarter_or_without_val_the_last(head_run, tmp_path):
    late = {number: head_run.history[number - 1].validation["top1"] for number in (12, 11, 10)}
    assert head_run.record.kept_epoch == max(late, key=late.get)
    run = train(write_images(tmp_path / "images", sizes={"train": 4, "val": 2}), tmp_path / "run", epochs=3)
    assert (run.record.kept_epoch, run.record.sizes) == (3, {"train": 24, "val": 0, "test": 12})


@pytest.mark.parametrize("mode", [HEAD, INSIDE], ids=["head", "inside"])
@pytest.mark.parametrize(
    "classes", [["Fuji"], ["Fuji", "Bosc"], ["Apple", "Apple/Fuji", "Pear"]], ids=["one", "flat", "inner"]
)
def test_small_and_odd_trees_train(tmp_path, classes, mode):
    images = write_images(tmp_path / "images", dict(zip(classes, COLOURS.values(), strict=False)), {"": 5})
    assert np.isfinite(train(images, tmp_path / "run", mode, epochs=2).latents.z).all()


def test_layer_with_too_few_channels_serves_the_top_concepts(colour_images, tmp_path):
    with pytest.warns(HastcwWarning, match="get no axis"):
        run = train(colour_images, tmp_path, dimensions=2, epochs=2)
    assert set(run.latents.axes) == {"Fruit", "Weed"}


@pytest.mark.parametrize("method", ["plain", "tree"])
def test_concept_layer_after_a_transformers_norm_has_an_axis_for_each_channel(colour_images, tmp_path, method):
    import timm
    from safetensors.torch import save_file

    network = timm.create_model("test_vit", num_classes=0, img_size=32)
    save_file(network.state_dict(), tmp_path / "vit.safetensors")
    settings = {"backbone": "test_vit", "weights": tmp_path / "vit.safetensors", "layers": ["norm"], "image_size": 32}
    run = train(colour_images, tmp_path / "run", settings, method=method, epochs=1)
    assert run.latents.z.shape == (30, network.embed_dim)


def test_unmatched_label_stops_the_run_before_any_image_is_read(tmp_path):
    for name in "Fuji", "Fujy":
        (tmp_path / "images" / name).mkdir(parents=True)
        for number in range(5):
            (tmp_path / "images" / name / f"{number}.png").write_text("no picture")
    with pytest.raises(HastcwError, match="Fujy"):
        train(tmp_path / "images", tmp_path / "run", tree=nested({"Apple": ["Fuji", "Gala"]}))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"layers": ["bn9"]}, "bn9 is not in the model"),
        ({"layers": ["bn9"], "method": "plain"}, "bn9 is not in the model"),
        ({"backbone": "resnet81"}, "no backbone called 'resnet81'"),
        ({"device": "gpu"}, "The device 'gpu' cannot be used"),
    ],
)
def test_mistake_is_refused_before_anything_is_written(colour_images, tmp_path, settings, cause):
    with pytest.raises(HastcwError, match=cause):
        hastcw.train(colour_images, out=tmp_path / "run", **HEAD | settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("mode", [HEAD, INSIDE, FINE_TUNED], ids=["head", "inside", "fine-tuned"])
def test_two_processes_train_what_one_does(colour_images, tmp_path, mode):
    """Dropout differs among processes and BatchNorm sees half of each batch, so both are kept out of the way."""
    settings = mode | {"dropout": 0, "epochs": 2, "device": "cpu", "learning_rate": 1e-4}
    settings |= {"layers": ["bn1", "bn2", "bn3"]} if "layers" in mode else {}
    script = tmp_path / "script.py"
    script.write_text("import hastcw, json, sys; hastcw.train(**json.loads(sys.argv[1]))")
    arguments = json.dumps({"images": str(colour_images), "out": str(tmp_path / "two"), **settings})
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    subprocess.run([*torchrun, "--nproc-per-node=2", script, arguments], check=True, timeout=300)
    one, two = hastcw.train(colour_images, out=tmp_path / "one", **settings), hastcw.load(tmp_path / "two")
    assert two.record.processes == 2
    assert np.array_equal(one.latents.paths, two.latents.paths)
    axes = len(one.tree.axes)
    if "fine_tune" in mode:  # which keeps its BatchNorm layers
        assert np.corrcoef(two.latents.z[:, :axes].flat, one.latents.z[:, :axes].flat)[0, 1] > 0.95
    else:
        np.testing.assert_allclose(two.latents.z[:, :axes], one.latents.z[:, :axes], atol=0.05)


@pytest.mark.parametrize("rate", [1e2, 1e6])
def test_divergence_is_put_down_to_the_learning_rate(colour_images, tmp_path, rate):
    with pytest.raises(HastcwError, match="too high a learning rate"):
        train(colour_images, tmp_path, INSIDE, layers=["bn3"], learning_rate=rate, epochs=20, schedule="constant")


def test_class_that_only_the_test_split_has_can_be_skipped(colour_images, tmp_path):
    images = shutil.copytree(colour_images, tmp_path / "images")
    write_images(images, {"Thistle": (0, 0, 0)}, {"test": 2})
    with pytest.warns(HastcwWarning, match="left out: Thistle"):
        assert train(images, tmp_path / "run", skip_unmatched=True, epochs=1).record.sizes["test"] == 30


@pytest.mark.skipif(sys.platform != "linux", reason="other systems cannot hold such a name")
def test_folder_name_that_is_not_utf8_is_refused_at_once(tmp_path):
    write_images(tmp_path / "images", {"Gr\udcfcn": (0, 0, 0)}, {"": 2})
    with pytest.raises(HastcwError, match=r"Gr\\xfcn is not UTF-8"):
        train(tmp_path / "images", tmp_path / "run")


def test_backbone_is_fingerprinted_once_a_run(colour_images, tmp_path, monkeypatch):
    calls, real = [], Backbone.fingerprint.fget
    monkeypatch.setattr(Backbone, "fingerprint", property(lambda backbone: calls.append(backbone) or real(backbone)))
    train(colour_images, tmp_path, epochs=1)
    assert len(calls) == 1
