"""What users stored opens whole. `make.py` wrote each folder with its release."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import hastcw
from tests.released import make

HERE = Path(__file__).parent


@pytest.fixture(params=sorted(HERE.glob("format-*")), ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return make.photos(tmp_path_factory.mktemp("released") / "photos")


def stored(release, name):
    return json.loads((release / f"{name}.json").read_text(encoding="utf-8"))


def assert_holds(now, then):
    """All that was there is there still. More may have come."""
    if isinstance(then, dict):
        for key in then:
            figure, _, end = key.rpartition("_")
            if end == "shuffled" and now[key] is None and then[key] is not None:
                # Methods train on these, which made their old chance levels untrue.
                assert figure in {
                    "cpcc",
                    "brother_cousin",
                    "parent_uncle",
                    "distortion",
                    "axis_auc",
                    "axis_auc_brothers",
                }
            elif end in ("low", "high") and then[key] is not None:
                # The resamples are drawn in another order. With so few photos, an end moves in large steps.
                assert now[key] == pytest.approx(then[key], abs=(then[f"{figure}_high"] - then[f"{figure}_low"]) / 3)
            else:
                assert_holds(now[key], then[key])
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == pytest.approx(then, abs=2e-3)


@pytest.mark.parametrize("method", ["tree", "paper", "plain"])
@pytest.mark.parametrize("mode", make.MODES)
def test_stored_run_answers_as_it_did(release, mode, method, photos):
    run = hastcw.load(release / f"{mode}-{method}", device="cpu")
    assert_holds(make.answers(run, photos), stored(release, "answers")[run.name])
    with np.load(run.folder / "latents.npz") as saved:
        np.testing.assert_allclose(run.embed(photos / "test").z, saved["z"], atol=0.01)
    assert len(run.activations) == max(len(run.config.layers), 1)
    assert len(run.history) == run.config.epochs


@pytest.mark.parametrize("mode", make.MODES)
def test_stored_checkpoint_ends_as_its_release_would_have_ended_it(release, mode, photos, tmp_path):
    name = f"unfinished-{mode}"
    run = hastcw.train(photos, out=shutil.copytree(release / name, tmp_path / name), resume=True, device="cpu")
    now = {"losses": [epoch.losses for epoch in run.history], "z": run.latents.z[0].tolist()}
    assert_holds(now, stored(release, "answers")[name])


def test_pickled_model_loss_aligner_and_sampler_work_as_they_did(release):
    saved = torch.load(release / "converted.pt", weights_only=False)
    deployed, x, labels = saved["deployed"], saved["x"], saved["labels"]
    assert_close(deployed(x)[0], saved["output"], atol=1e-4, rtol=0)
    assert_close(saved["loss"](saved["output"], labels), saved["loss_value"])
    saved["sampler"].set_epoch(0)
    assert list(saved["sampler"]) == saved["batches"]
    saved["aligner"].align([(x, labels)])  # on the same images, so the axes are where they should be already
    assert_close(deployed(x)[0], saved["output"], atol=1e-2, rtol=0)
    deployed.train()(x)[0].square().sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in deployed.parameters())
