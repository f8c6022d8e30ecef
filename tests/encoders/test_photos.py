"""What a run makes of a photo, from training to prediction."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from hastcw.cli.app import main
from hastcw.data import cache
from hastcw.encoders.backbones import load_backbone
from hastcw.errors import HastcwError
from tests import tiny
from tests.data.pictures import write_pictures


@pytest.fixture(autouse=True)
def _gradients(connections):
    with torch.enable_grad():
        yield


@pytest.fixture(scope="module")
def tipped(tmp_path_factory):
    """Long pictures, lying or standing, whose class shows only at their ends."""
    folder, random = tmp_path_factory.mktemp("tipped"), np.random.default_rng(0)
    for split, count in {"train": 16, "val": 3, "test": 8}.items():
        for name, colour in {"red": (250, 0, 0), "blue": (0, 0, 250)}.items():
            (folder / split / name).mkdir(parents=True)
            for number in range(count):
                pixels = random.integers(100, 160, (18, 36, 3), dtype=np.uint8)
                pixels[:, :8] = pixels[:, -8:] = colour
                Image.fromarray(np.rot90(pixels, number // 2)).save(folder / split / name / f"{number}.png")
    return folder


@pytest.mark.parametrize("mode", [tiny.SOLVED, tiny.HEAD, tiny.INSIDE, tiny.FINE_TUNED])
def test_the_model_sees_the_ends_of_a_long_photo(tipped, tmp_path, mode):
    run = tiny.train(tipped, tmp_path / "run", mode)
    assert run.score()["top1"] == 1
    photos = [np.array(Image.open(path))[None] for path in run.latents.paths]
    z = [run.model(run.model.backbone.preprocessing.normalise(photo)).z.detach()[0] for photo in photos]
    np.testing.assert_allclose(z, run.latents.z, atol=1e-3)


def test_the_centre_crop_is_a_setting(tipped, tmp_path):
    run = tiny.train(tipped, tmp_path / "run", tiny.SOLVED, centre_crop=True)
    assert run.record.backbone["preprocessing"]["fit"] == "crop"
    assert run.score()["top1"] < 0.9


@pytest.mark.parametrize(("name", "fit"), [("test_resnet", "whole"), ("test_vit", "stretch")])
def test_a_network_of_one_size_gets_the_whole_photo_too(tipped, tmp_path, name, fit):
    torch.manual_seed(0)
    torch.save(timm.create_model(name).state_dict(), weights := tmp_path / "weights.pt")
    run = tiny.train(tipped, tmp_path / "run", {"backbone": name, "weights": weights, "image_size": 32})
    assert (run.record.backbone["preprocessing"]["fit"], run.score()["top1"]) == (fit, 1)


def test_resnet18_sees_whole_photos_at_the_scale_of_its_own_crop(tmp_path):
    torch.save(timm.create_model("resnet18.a1_in1k").state_dict(), tmp_path / "weights.pt")
    (backbone := load_backbone("resnet18.a1_in1k", weights=tmp_path / "weights.pt")).see_whole(frozen=True)
    assert backbone.preprocessing.view(Image.new("RGB", (1024, 512))).size == (512, 256)
    whole, middle = map(backbone.network, [images := torch.rand(1, 3, 256, 320), images[..., 16:240, 48:272]])
    torch.testing.assert_close(backbone(images), (2 * whole + middle) / 3)


def test_a_network_that_pools_to_a_grid_takes_one_shape():
    backbone = load_backbone("small-cnn", image_size=16)
    backbone.network.append(torch.nn.AdaptiveAvgPool2d(3))
    assert not backbone.pools_any_shape()


def test_a_run_keeps_the_scale_of_its_12_bit_photos(tmp_path):
    random = np.random.default_rng(0)
    for name, level in {"dim": 400, "bright": 3000}.items():
        (tmp_path / "photos" / name).mkdir(parents=True)
        for number in range(10):
            pixels = random.integers(level // 2, level, (18, 18), dtype=np.uint16)
            pixels[0, 0] = 65535 if number == 5 else level  # a hot pixel
            Image.fromarray(pixels).save(tmp_path / "photos" / name / f"{number}.png")
    run = tiny.train(tmp_path / "photos", tmp_path / "run", tiny.SOLVED)
    assert run.record.backbone["preprocessing"]["tones"]["integers"] == [0, 4095]
    pixels = np.array(Image.open(dim := tmp_path / "photos/dim/0.png"))
    expected = run.classifier.transform(np.rint(pixels / 4095 * 255).astype(np.uint8))
    for given in dim, pixels, Image.open(dim):
        np.testing.assert_allclose(run.classifier.transform(given), expected, atol=1e-5)
        assert run.classifier.predict(given).tolist() == ["dim"]


def test_predicting_leaves_nothing_in_the_cache(solved_run, tipped, tmp_path, monkeypatch):
    monkeypatch.setenv("HASTCW_CACHE", str(tmp_path / "cache"))
    main(["predict", str(solved_run.folder), str(tipped / "val/red/0.png"), "--explain", str(tmp_path / "why")])
    assert (tmp_path / "why/0.explained.png").exists()
    assert not [file for file in (tmp_path / "cache").rglob("*") if file.is_file()]


def test_the_cache_is_trimmed_of_the_least_recently_used_and_of_runs_last(tmp_path):
    names = [f"runs/{'a' * 32}.npz", f"checked/{'b' * 32}.json", f"features/x/{'c' * 64}.safetensors"]
    names += [f"checked/{'d' * 32}.json", "checked/mine.json"]
    run, used, older, newer, foreign = files = [tmp_path / name for name in names]
    for age, file in enumerate(files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(bytes(100))
        os.utime(file, (age, age))
    cache.note_use(used)
    for limit, left in [(400, [run, older, newer]), (300, [run, newer]), (200, [run]), (0, [])]:
        cache.trim(tmp_path, limit)
        assert set(filter(os.path.exists, files)) == {used, foreign, *left}
    assert used.stat().st_mtime > len(files)


def checking(photos, start="", **environment):
    code = f"{start}\nfrom hastcw.cli.app import main; main(['check', {str(photos)!r}])"
    inherited = {key: os.environ[key] for key in os.environ.keys() - {"HASTCW_CACHE", "HOME", "XDG_CACHE_HOME"}}
    subprocess.run([sys.executable, "-c", code], env=inherited | environment, check=True)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
def test_a_command_trims_only_a_private_folder_of_its_own(tmp_path):
    write_pictures(photos := tmp_path / "photos", {"a": 5, "b": 5})
    (mine := tmp_path / "runs" / f"{'a' * 32}.json").parent.mkdir()
    mine.write_text("mine")
    checking(shutil.copytree(photos, tmp_path / "earlier"), HASTCW_CACHE=str(tmp_path))
    earlier = set(tmp_path.glob("hastcw-cache/checked/*"))
    checking(photos, HASTCW_CACHE=str(tmp_path), HASTCW_CACHE_GB="0")
    assert len(earlier) == len(now := set(tmp_path.glob("hastcw-cache/checked/*"))) == len(now - earlier) == 2
    assert mine.exists()
    assert (tmp_path / "hastcw-cache").stat().st_mode & 0o777 == 0o700


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no list of users to be missing from")
def test_with_no_home_folder_a_command_works_and_leaves_nothing(tmp_path):
    write_pictures(tmp_path / "photos", {"a": 5, "b": 5})
    (temporary := tmp_path / "tmp").mkdir()
    checking(tmp_path / "photos", "import pwd; pwd.getpwuid = {}.__getitem__", TMPDIR=str(temporary))
    assert not list(temporary.iterdir())


def test_a_limit_that_is_no_number_is_refused(monkeypatch):
    monkeypatch.setenv("HASTCW_CACHE_GB", "5G")
    with pytest.raises(HastcwError, match="number of gigabytes"):
        cache.cache_path("checked")
