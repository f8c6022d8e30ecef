"""The commands around a run, as a user types them."""

import json
import shutil

import numpy as np
import pytest

import hastcw
from hastcw.cli.app import main
from tests.tiny import train


def command(capsys, *arguments):
    main([str(argument) for argument in arguments])
    return capsys.readouterr().out


def latent_scores(capsys, *arguments):
    """Less the support, which only the run can measure, on its features."""
    scores = json.loads(command(capsys, "score", *arguments, "--json"))
    return {key: value for key, value in scores.items() if not key.startswith("support")}


def test_train_embed_score_and_predict_agree(colour_images, tmp_path, capsys):
    (tmp_path / "tree.yaml").write_text("Apple: [fuji, melrose]\nOther: [anjou, bosc, snake_weed, parkinsonia]")
    (tmp_path / "settings.toml").write_text("epochs = 9\ndimensions = 12\nimage-size = 16")
    run, latents = tmp_path / "run", tmp_path / "latents.npz"
    flags = ["--tree", tmp_path / "tree.yaml", "--config", tmp_path / "settings.toml", "--backbone", "small-cnn"]
    assert command(capsys, "train", colour_images, "--out", run, *flags, "--epochs", 3, "--method", "paper") == ""
    config = hastcw.load(run).config
    assert (config.epochs, config.dimensions, config.method) == (3, 12, "paper")

    command(capsys, "embed", run, colour_images / "test", "--out", latents)
    assert latent_scores(capsys, latents, "--tree", run / "tree.json") == pytest.approx(latent_scores(capsys, run))
    with np.load(latents) as saved:
        predictions = json.loads(command(capsys, "predict", run, *saved["paths"][:2], "--json"))
        assert [prediction["predicted"] for prediction in predictions] == list(saved["predicted"][:2])


def test_embed_does_not_write_over_the_runs_own_latents(head_run, colour_images, tmp_path, capsys):
    run = shutil.copytree(head_run.folder, tmp_path / "run")
    with pytest.raises(SystemExit, match="1"):
        command(capsys, "embed", run, colour_images, "--out", run / "latents.npz")
    assert "is part of the run" in capsys.readouterr().err


def test_missing_settings_file_is_an_error(colour_images, tmp_path, capsys):
    with pytest.raises(SystemExit, match="1"):
        command(capsys, "train", colour_images, "--out", tmp_path / "run", "--config", tmp_path / "absent.toml")
    assert "absent.toml" in capsys.readouterr().err


def test_training_ends_by_saying_what_the_scores_in_its_progress_mean(head_run, colour_images, capsys):
    main(["train", str(colour_images), "--out", str(head_run.folder), "--resume"])
    cpcc = head_run.history[head_run.record.kept_epoch - 1].validation["cpcc"]
    assert f"cpcc {cpcc:.3f} Correlation of class distances" in " ".join(capsys.readouterr().err.split())


def test_source_that_training_pruned_scores_a_runs_latents_as_the_run_does(colour_images, tmp_path, capsys):
    source = tmp_path / "tree.yaml"
    source.write_text(
        "Pome:\n  Malus:\n    Apple: [Fuji, Melrose, Gala]\n  Pear: [Anjou, Bosc]\nSnakeWeed:\nParkinsonia:"
    )
    run = train(colour_images, tmp_path / "run", tree=source, epochs=2)
    own = latent_scores(capsys, run.folder)
    for tree in source, run.folder:
        assert latent_scores(capsys, run.folder / "latents.npz", "--tree", tree) == own

    np.savez(tmp_path / "other.npz", z=run.latents.z, labels=run.latents.labels)
    main(["score", str(tmp_path / "other.npz"), "--tree", str(source), "--json"])
    printed = capsys.readouterr()
    assert "scored as it is" in printed.err
    assert json.loads(printed.out)["cpcc"] != own["cpcc"]


def test_compare_puts_runs_side_by_side(head_run, inside_run, capsys):
    rows = json.loads(command(capsys, "compare", head_run.folder, inside_run.folder, "--json"))
    assert [row["cpcc"] for row in rows] == pytest.approx([head_run.score()["cpcc"], inside_run.score()["cpcc"]])
