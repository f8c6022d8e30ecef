"""A run or a pickle that is sent on holds neither its samples nor the sender's folders."""

import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from sklearn.linear_model import LinearRegression
from sklearn.metrics.pairwise import cosine_similarity

import hastcw
from hastcw import HastcwError
from hastcw.explain.answers import Answers
from hastcw.explain.study import Study
from tests.tiny import ARRAYS, clusters
from tests.trees import orchard

X = np.random.default_rng(0).normal(size=(70, 200)).astype(np.float32)
LABELS = orchard().classes * 10


@pytest.mark.parametrize("settings", [{}, ARRAYS], ids=["prior", "tree"])
def test_no_stored_row_is_a_sample(tmp_path, settings):
    hastcw.train((X, LABELS), orchard(), out=tmp_path, **settings)
    arrays = [*load_file(tmp_path / "model.safetensors").values()]
    arrays += [array for file in tmp_path.glob("*.npz") for array in np.load(file).values()]
    rows = np.vstack([array for array in arrays if array.shape[-1:] == (200,)])
    assert np.abs(cosine_similarity(rows, X)).max() < 0.7


def test_only_the_owner_has_the_nearest_samples(tmp_path, monkeypatch):
    run = hastcw.train((X, LABELS), orchard(), out=tmp_path / "run")
    assert run.predict(X[5:6], nearest=1)[0].nearest[0].path == "5"
    sent = pickle.dumps(run.classifier)
    assert X[5].tobytes() not in sent
    monkeypatch.setenv("HASTCW_CACHE", str(tmp_path / "another machine"))
    for model in pickle.loads(sent), hastcw.load(run.folder).classifier:
        assert model.answer(X[:3]) == run.predict(X[:3])
        with pytest.raises(HastcwError, match="--nearest needs the training samples"):
            model.answer(X[:1], nearest=1)


def test_no_file_names_a_folder_of_the_sender(solved_run, head_run, tmp_path_factory):
    home = str(tmp_path_factory.getbasetemp())
    for file in [*solved_run.folder.iterdir(), *head_run.folder.iterdir()]:
        assert not any(home.encode(encoding) in file.read_bytes() for encoding in ("utf-8", "utf-32-le")), file


def test_photos_that_lie_far_from_their_table_go_by_their_own_folder(solved_run, colour_images):
    model = replace(solved_run.fitted, latents=solved_run.latents, root=Path(colour_images.anchor, "tables"))
    latents, folder = model.portable_latents()
    assert (folder, latents.paths[0]) == (colour_images / "test", "Fruit/Apple/Fuji/0.png")


@pytest.mark.parametrize("name", ["model.safetensors", "checkpoint.safetensors", "run.json"])
def test_someone_elses_file_is_not_replaced_even_with_overwrite(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(HastcwError, match="of no run by hastcw"):
        hastcw.train((X, LABELS), orchard(), out=tmp_path, overwrite=True)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "{}")]


def test_a_run_that_is_replaced_while_open_does_not_mix_two_models(solved_run, tmp_path):
    opened = hastcw.load(shutil.copytree(solved_run.folder, tmp_path / "run"))
    assert opened.tree
    hastcw.train((X, LABELS), orchard(), out=opened.folder, overwrite=True)
    with pytest.raises(HastcwError, match="replaced or changed since it was opened"):
        opened.score()


def test_latents_and_weights_do_not_solve_for_the_features(tmp_path, monkeypatch):
    x = clusters(orchard(), [[label] for label in LABELS], width=5, noise=0.3)
    data = {"x": x, "labels": LABELS, "split": ["train"] * 42 + ["test"] * 28}
    run = hastcw.train(data, orchard(), out=tmp_path / "run")
    exact, stored = run.embed((x[42:], LABELS[42:])), np.load(run.folder / "latents.npz")
    classes = [orchard().axes.index(id_) for id_ in orchard().classes]

    def explained(z):
        """The share of the samples' departures from their class that is linear in the logits."""
        within = [
            one.reshape(4, 7, -1) - one.reshape(4, 7, -1).mean(0) for one in (np.log(z[:, classes] + 1e-30), x[42:])
        ]
        logits, features = (one.reshape(28, -1) for one in within)
        return LinearRegression().fit(logits, features).score(logits, features)

    assert "evidence" not in stored
    assert explained(exact.z) > 0.99 > 0.7 > explained(stored["z"])
    np.testing.assert_allclose((stored["z"] / exact.gain) ** 2, (exact.z / exact.gain) ** 2, atol=1e-3)
    assert run.score()["axis_auc"] == pytest.approx(exact.score(run.tree)["axis_auc"], abs=1e-3)
    assert len(Answers(Study.of(run)).decisions) == 28
    monkeypatch.setenv("HASTCW_CACHE", str(tmp_path / "another machine"))
    assert "stays on the machine that trained it" in Answers(Study.of(run.folder)).lack


def test_a_pickle_names_no_folder_of_the_sender(solved_run, colour_images):
    sent = pickle.dumps(solved_run.classifier)
    assert not any(str(colour_images).encode(encoding) in sent for encoding in ("utf-8", "utf-32-le"))
