import errno
import os
import shutil

import numpy as np
import pytest

import hastcw
from hastcw import HastcwError
from hastcw.training import loop
from tests.tiny import FINE_TUNED, HEAD, INSIDE, stopping, train, write_images


def interrupted(monkeypatch, after, images, out, mode=HEAD, **settings):
    """Train until Ctrl-C comes, when the share `after` of the steps is done."""
    with monkeypatch.context() as patch:
        patch.setattr(loop.Trainer, "_descend", stopping(after))
        with pytest.raises(KeyboardInterrupt):
            train(images, out, mode, **settings)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("after", [0.01, 0.3, 0.9])
@pytest.mark.parametrize(("mode", "unbroken"), [(HEAD, "head_run"), (INSIDE, "inside_run")], ids=["head", "inside"])
def test_resumed_run_ends_as_an_unbroken_one(colour_images, tmp_path, monkeypatch, request, mode, unbroken, after):
    unbroken = request.getfixturevalue(unbroken)
    interrupted(monkeypatch, after, colour_images, tmp_path, mode)
    resumed = train(colour_images, tmp_path, mode, resume=True)
    assert resumed.record.files["model.safetensors"] == unbroken.record.files["model.safetensors"]
    assert np.array_equal(resumed.latents.z, unbroken.latents.z)
    assert [epoch.losses for epoch in resumed.history] == [epoch.losses for epoch in unbroken.history]
    assert contents(tmp_path).keys() == contents(unbroken.folder).keys()


def test_fine_tuning_resumes_too(colour_images, tuned_run, tmp_path, monkeypatch):
    real = loop.Trainer._end_epoch

    def stop_in_the_second_epoch(trainer, epoch):
        if trainer.config.fine_tune and trainer.progress.history:
            raise KeyboardInterrupt
        real(trainer, epoch)

    with monkeypatch.context() as patch:
        patch.setattr(loop.Trainer, "_end_epoch", stop_in_the_second_epoch)
        with pytest.raises(KeyboardInterrupt):
            train(colour_images, tmp_path, FINE_TUNED)
    resumed = train(colour_images, tmp_path, FINE_TUNED, resume=True)
    assert resumed.record.files["model.safetensors"] == tuned_run.record.files["model.safetensors"]


@pytest.mark.parametrize("full_at", ["checkpoint", "latents"])
def test_run_goes_on_after_a_full_disk(colour_images, head_run, tmp_path, monkeypatch, full_at):
    writes = []

    def fsync(descriptor):
        writes.append(descriptor)
        if len(writes) > 3 and any(tmp_path.glob(f".{full_at}.*")):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(HastcwError, match=r"(?s)No space left.*--resume"):
            train(colour_images, tmp_path)
    assert list(contents(tmp_path)) == ["checkpoint.safetensors"]
    assert np.array_equal(
        hastcw.train(colour_images, out=tmp_path, resume=True, device="cpu").latents.z, head_run.latents.z
    )


def test_loss_that_is_not_finite_stops_training_and_spares_the_checkpoint(
    colour_images, head_run, tmp_path, monkeypatch
):
    real = loop.Trainer._descend

    def explode(trainer, loss):
        for group in trainer.optimizer.param_groups if trainer.schedule.last_epoch >= trainer.steps / 2 else ():
            group["lr"] = 1e30
        real(trainer, loss)

    with monkeypatch.context() as patch:
        patch.setattr(loop.Trainer, "_descend", explode)
        with pytest.raises(HastcwError, match=r"(?s)epoch 7, because the class.* loss became.*epoch 6 is kept"):
            train(colour_images, tmp_path)
    assert np.array_equal(train(colour_images, tmp_path, resume=True).latents.z, head_run.latents.z)


def test_unfinished_run_is_neither_opened_nor_replaced_nor_resumed_as_another(colour_images, tmp_path, monkeypatch):
    out = tmp_path / "run"
    interrupted(monkeypatch, 0.3, colour_images, out)
    before = contents(out)
    changed = shutil.copytree(colour_images, tmp_path / "changed")
    shutil.copy(changed / "train/Weed/Parkinsonia/1.png", changed / "train/Weed/Parkinsonia/0.png")
    with pytest.raises(HastcwError, match="unfinished"):
        hastcw.load(out)
    with pytest.raises(HastcwError, match="unfinished"):
        train(colour_images, out)
    with pytest.raises(HastcwError, match="epochs was 12, and is now 13"):
        train(colour_images, out, resume=True, epochs=13)
    with pytest.raises(HastcwError, match="are not those"):
        train(changed, out, resume=True)
    assert contents(out) == before


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda content: content[:-9], "damaged"),
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "damaged"),
        (lambda content: content.replace(rb"\"format\": 3", rb"\"format\": 9"), "format 9.*Upgrade"),
    ],
)
def test_damaged_or_newer_checkpoint_is_refused(colour_images, tmp_path, monkeypatch, harm, cause):
    interrupted(monkeypatch, 0.1, colour_images, tmp_path)
    checkpoint = tmp_path / "checkpoint.safetensors"
    checkpoint.write_bytes(harm(checkpoint.read_bytes()))
    with pytest.raises(HastcwError, match=cause):
        train(colour_images, tmp_path, resume=True)


def test_finished_run_is_replaced_only_when_told_and_only_by_a_whole_one(
    colour_images, inside_run, tmp_path, monkeypatch
):
    out = shutil.copytree(inside_run.folder, tmp_path / "run")
    (out / "notes.txt").write_text("mine")
    before = contents(out)
    with pytest.raises(HastcwError, match="already holds a finished run"):
        train(colour_images, out)
    train(colour_images, out, INSIDE, resume=True)
    assert contents(out) == before

    interrupted(monkeypatch, 0.5, colour_images, out, overwrite=True)
    assert hastcw.load(out).config.layers
    assert not train(colour_images, out, overwrite=True, resume=True).config.layers
    assert contents(out).keys() == {
        "run.json",
        "tree.json",
        "model.safetensors",
        "latents.npz",
        "calibration.npz",
        "notes.txt",
    }


def test_users_own_file_is_not_replaced_by_the_runs(colour_images, tmp_path):
    (tmp_path / "tree.json").write_text("mine")
    with pytest.raises(HastcwError, match=r"already holds tree\.json"):
        train(colour_images, tmp_path)


def test_finished_run_is_not_passed_off_as_one_on_other_images(head_run, tmp_path):
    other = write_images(tmp_path / "images", sizes={"train": 3, "test": 1})
    with pytest.raises(HastcwError, match="are not those"):
        train(other, shutil.copytree(head_run.folder, tmp_path / "run"), resume=True)


def test_second_training_is_kept_out_of_a_folder_in_use(colour_images, tmp_path, monkeypatch):
    monkeypatch.setattr(loop.Trainer, "fit", lambda *_: train(colour_images, tmp_path, overwrite=True))
    with pytest.raises(HastcwError, match="Another training is writing"):
        train(colour_images, tmp_path)


def test_overwritten_checkpoint_is_not_resumed(colour_images, head_run, tmp_path, monkeypatch):
    interrupted(monkeypatch, 0.3, colour_images, tmp_path, label_smoothing=0.31)
    interrupted(monkeypatch, 0.01, colour_images, tmp_path, overwrite=True)
    assert train(colour_images, tmp_path, resume=True).config == head_run.config


@pytest.mark.filterwarnings("error:.*not classes")
def test_run_among_the_photos_resumes(colour_images, tmp_path, monkeypatch):
    photos = shutil.copytree(colour_images, tmp_path / "photos")
    out = photos / "train/runs/first"
    interrupted(monkeypatch, 0.01, photos, out)
    assert not out.parent.exists()
    (photos / "train/runs/killed").mkdir(parents=True)
    (photos / "train/runs/killed/.training.lock").touch()
    interrupted(monkeypatch, 0.3, photos, out, resume=True)
    assert len(train(photos, out, resume=True).tree.classes) == 6
