"""Run folders of every format, as the release that brought it wrote them from `tests.runs`. They are never changed."""

from pathlib import Path

import numpy as np
import pytest

import hastcw
from hastcw.training.folder import FORMAT

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("mode", ["head", "inside"])
@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_stored_run_opens_whole_and_gives_the_latents_that_it_saved(version, mode, colour_images):
    folder = STORED / f"format-{version}-{mode}"
    run = hastcw.load(folder)
    with np.load(folder / "latents.npz") as saved:
        assert run.score()["top1"] == pytest.approx((saved["labels"] == saved["predicted"]).mean())
        np.testing.assert_allclose(run.embed(colour_images / "test").z, saved["z"], atol=0.01)
    assert run.tree["Fuji"].parent == "Apple"
    assert len(run.activations) == max(len(run.config.layers), 1)
    assert len(run.history) == run.config.epochs
