import json
import sysconfig
import zipfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

import hastcw
from hastcw.errors import HastcwError
from tests.tiny import clusters, train
from tests.trees import nested, orchard

KINDS = pytest.mark.parametrize("suffix", [".onnx", ".pt2"])


def exported(run, path):
    """The file as a function of an array, and its notes. It must name no folder of this machine."""
    run.export(path)
    content = path.read_bytes()
    if path.suffix == ".pt2":
        with zipfile.ZipFile(path) as archive:
            content += b"".join(map(archive.read, archive.namelist()))
    for folder in Path(hastcw.__file__).parent, sysconfig.get_path("purelib"), run.folder.parent, path.parent:
        assert str(folder).encode() not in content
    if path.suffix == ".pt2":
        module = torch.export.load(path, extra_files=(notes := {"hastcw.json": ""})).module()
        return lambda x: [output.detach() for output in module(torch.from_numpy(x))], json.loads(notes["hastcw.json"])
    session = onnxruntime.InferenceSession(path)
    notes = json.loads(session.get_modelmeta().custom_metadata_map["hastcw.json"])
    return lambda x: session.run(None, {session.get_inputs()[0].name: x}), notes


def assert_same_answers(run, inputs, outputs, notes):
    for row, answer in zip(np.asarray(outputs[0]), run.predict(inputs), strict=True):
        for step in answer.candidates:
            assert row[notes["classes"].index(step.id)] == pytest.approx(step.probability, abs=1e-3)
    np.testing.assert_allclose(outputs[1], run.classifier.transform(inputs), atol=2e-3)


@KINDS
@pytest.mark.parametrize("name", ["solved_run", "inside_run"])
def test_photos_prepared_as_the_notes_say_get_the_runs_answers(request, tmp_path, name, suffix):
    run = request.getfixturevalue(name)
    model, notes = exported(run, tmp_path / f"model{suffix}")
    recipe = notes["preprocessing"]
    assert (recipe["fit"], recipe["short_side"], recipe["interpolation"]) == ("whole", 18, "bilinear")
    for shape, seen in [((40, 40), (18, 18)), ((60, 30), (36, 18)), ((30, 40), (18, 24)), ((500, 20), (72, 18))]:
        photo = Image.open(run.latents.paths[0]).resize(shape)
        pixels = (np.array(photo.resize(seen, Image.Resampling.BILINEAR)) / 255 - recipe["mean"]) / recipe["std"]
        assert_same_answers(run, photo, model(np.float32(pixels.transpose(2, 0, 1)[None])), notes)


@pytest.mark.parametrize("kind", ["linear", "lifted", "several labels"])
def test_a_solved_model_of_arrays_is_exported(tmp_path, kind):
    tree = orchard() if kind == "linear" else nested({"ill": ["rust", "miner"], "healthy": None})
    labels = list(tree.classes) * 60
    if kind == "lifted":  # rings, which no line parts
        angles = np.random.default_rng(0).uniform(0, 2 * np.pi, len(labels))
        x = np.float32(np.c_[np.cos(angles), np.sin(angles)] * np.tile([1, 2, 3], 60)[:, None])
    else:
        labels = [[label] for label in labels] + ([] if kind == "linear" else [["rust", "miner"]] * 30)
        x = clusters(tree, labels, noise=2)
    run = train((x, labels), tmp_path / "run", {}, tree)
    assert kind != "lifted" or len(run.model.phases)
    model, notes = exported(run, tmp_path / "model.onnx")
    for count in 1, 7:
        assert_same_answers(run, x[:count], model(x[:count]), notes)


def test_weights_too_large_for_torchs_writer_still_make_one_file(solved_run, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.onnx._internal.exporter._onnx_program._LARGE_MODEL_THRESHOLD", 1, raising=False)
    exported(solved_run, tmp_path / "model.onnx")
    assert [file.name for file in tmp_path.iterdir()] == ["model.onnx"]


def test_weights_too_large_for_onnx_are_refused(solved_run, tmp_path, monkeypatch):
    monkeypatch.setattr("hastcw.runs.export._MOST_ONNX_GB", 1e-6)
    with pytest.raises(HastcwError, match=r"Export it as .*model\.pt2"):
        solved_run.export(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
