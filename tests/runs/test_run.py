import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

import hastcw
from hastcw import HastcwError, HastcwWarning
from hastcw.training.methods import METHODS
from tests.tiny import train
from tests.trees import nested


@pytest.fixture(params=["solved_run", "head_run", "inside_run"])
def run(request):
    return request.getfixturevalue(request.param)


def test_folder_alone_gives_the_model_that_was_trained(run, colour_images, tmp_path, monkeypatch):
    monkeypatch.setenv("HASTCW_CACHE", str(tmp_path / "empty"))
    again = hastcw.load(shutil.copytree(run.folder, tmp_path / "moved"), device="cpu").embed(colour_images / "test")
    assert np.array_equal(again.paths, run.latents.paths)
    assert np.array_equal(again.labels, run.latents.labels)
    np.testing.assert_allclose(again.z, run.latents.z, atol=1e-4)


def test_latents_are_the_deepest_layers_output_and_shallower_layers_are_kept(inside_run):
    model = inside_run.model
    pixels = np.stack([model.backbone.preprocessing.view(Image.open(path)) for path in inside_run.latents.paths])
    with torch.no_grad(), hastcw.record(model.backbone.network) as seen:
        model(model.backbone.preprocessing.normalise(pixels))
    shallow, deep = (F.max_pool2d(seen[name], 2, ceil_mode=True).mean((2, 3)).numpy() for name in ("bn2", "bn3"))
    assert list(inside_run.activations) == ["bn2", "bn3"]
    np.testing.assert_allclose(inside_run.activations["bn2"], shallow[:, :10], atol=1e-4)
    np.testing.assert_allclose(inside_run.latents.z, deep * inside_run.latents.gain, atol=1e-4)


def test_fine_tuning_changes_the_backbone_and_still_nothing_bypasses_the_axes(tuned_run, head_run, tmp_path):
    tuned, frozen = (next(run.model.backbone.parameters()) for run in (tuned_run, head_run))
    assert 0 < (tuned - frozen).abs().max() < 0.05
    assert tuned_run.score()["top1"] > 0.8
    assert len(set(tuned_run.latents.predicted_without_axes)) == 1
    tuned_run.export(tmp_path / "model.pt2")
    preprocessing = tuned_run.model.backbone.preprocessing
    pixels = np.stack([preprocessing.view(Image.open(path)) for path in tuned_run.latents.paths])
    z = torch.export.load(tmp_path / "model.pt2").module()(preprocessing.normalise(pixels))[1]
    np.testing.assert_allclose(z.detach(), tuned_run.latents.z, atol=1e-3)


def test_run_is_rebuilt_from_its_record_whatever_its_method_has_become(head_run, colour_images, monkeypatch):
    monkeypatch.setitem(METHODS, "tree", METHODS["plain"])
    again = hastcw.load(head_run.folder).embed(colour_images / "test")
    np.testing.assert_allclose(again.z, head_run.latents.z, atol=1e-4)


def test_zeroing_the_axes_of_a_head_leaves_it_the_same_answer_for_every_image(head_run):
    tree, bias = head_run.tree, head_run.model.learner.classifier.bias.tolist()
    favourite = max(tree.classes, key=lambda id_: sum(bias[tree.axes.index(above.id)] for above in tree.lineage(id_)))
    assert set(head_run.latents.predicted_without_axes) == {favourite}


def test_embed_leaves_out_skipped_classes_and_keeps_new_ones(colour_images, tmp_path):
    with pytest.warns(HastcwWarning):
        run = train(colour_images, tmp_path / "run", tree=nested(["fuji", "bosc"]), skip_unmatched=True, epochs=1)
    with pytest.warns(HastcwWarning, match="left out.*Melrose"):
        assert set(run.embed(colour_images).labels) == {"fuji", "bosc"}
    shutil.copytree(colour_images / "test/Weed/Parkinsonia", tmp_path / "new/Thistle")
    shutil.copytree(colour_images / "test/Fruit/Pear/Bosc", tmp_path / "new/BOSC")
    with pytest.warns(HastcwWarning, match="keep their names: 'Thistle'"):
        assert set(run.embed(tmp_path / "new").labels) == {"Thistle", "bosc"}


@pytest.mark.parametrize(
    "name", ["run.json", "tree.json", "model.safetensors", "latents.npz", "calibration.npz", "shallower-layers.npz"]
)
@pytest.mark.parametrize("harm", [lambda file: file.unlink(), lambda file: file.write_bytes(file.read_bytes()[:-20])])
def test_missing_or_cut_file_is_named(inside_run, tmp_path, name, harm):
    harm(shutil.copytree(inside_run.folder, tmp_path / "run") / name)
    with pytest.raises(HastcwError, match=name):
        hastcw.load(tmp_path / "run")


def test_newer_format_is_refused_whatever_it_holds(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format": 99, "novelty": True}))
    with pytest.raises(HastcwError, match=r"format 99.*Upgrade"):
        hastcw.load(tmp_path)


def test_scoring_a_run_imports_no_torch(head_run):
    program = "import hastcw, sys; hastcw.load(sys.argv[1]).score(); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program, head_run.folder], check=True)


def test_answering_on_arrays_imports_no_library_that_only_fitting_needs(tmp_path):
    np.savez(tmp_path / "new.npz", x=(x := np.random.default_rng(0).normal(size=(30, 4))))
    hastcw.ConceptClassifier().fit(x, ["a", "b", "c"] * 10).save(tmp_path / "run")
    program = (
        "import sys; from hastcw.cli.app import main; main(['predict', 'run', 'new.npz']); "
        "print(*{'torch', 'sklearn', 'pandas', 'scipy.stats', 'scipy.optimize'} & set(sys.modules), file=sys.stderr)"
    )
    assert (
        subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, capture_output=True).stderr.split()
        == []
    )


def test_every_unreadable_picture_is_named(head_run, tmp_path):
    (tmp_path / "cut.png").write_text("no picture")
    with pytest.raises(HastcwError, match=r"(?s)(?=.*cut\.png)(?=.*absent\.png)"):
        head_run.predict([tmp_path / "cut.png", tmp_path / "absent.png"])


@pytest.mark.parametrize("suffix", [".pt2", ".onnx"])
def test_exported_model_gives_the_same_answers_for_any_batch(run, tmp_path, suffix):
    path = tmp_path / f"model{suffix}"
    run.export(path)
    if suffix == ".onnx":
        import onnxruntime

        session = onnxruntime.InferenceSession(path)
        notes = session.get_modelmeta().custom_metadata_map

        def exported(images):
            return session.run(["probabilities", "concepts"], {"images": images.numpy()})
    else:
        notes = {"hastcw.json": ""}
        exported = torch.export.load(path, extra_files=notes).module()
    assert json.loads(notes["hastcw.json"])["axes"] == list(run.latents.axes)
    model = hastcw.load(run.folder, device="cpu").model
    for count in 1, 5:
        images = torch.randn(count, 3, 16, 16, generator=torch.Generator().manual_seed(0))
        with torch.no_grad():
            logits, z, _ = model(images)
            probabilities, concepts = exported(images)
        np.testing.assert_allclose(probabilities, (logits / model.learner.temperature).softmax(1), atol=1e-3)
        np.testing.assert_allclose(concepts, z, atol=1e-3)
