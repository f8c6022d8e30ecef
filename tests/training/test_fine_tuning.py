"""Fine-tuning must start from the head that was trained on the frozen backbone, and not undo it."""

import pytest
import torch

from hastcw.encoders.backbones import load_backbone
from hastcw.training.config import Config
from hastcw.training.loop import Trainer
from tests.tiny import FINE_TUNED, train


@pytest.fixture
def pretrained(tmp_path):
    """A file of weights of about 0.02, with BatchNorm statistics unlike those of any batch."""
    network = load_backbone("small-cnn").network
    random = torch.Generator().manual_seed(0)
    for stage in "123":
        torch.nn.init.normal_(network.get_parameter(f"conv{stage}.weight"), std=0.02, generator=random)
        network.get_buffer(f"bn{stage}.running_var").fill_(0.1)
    torch.save(network.state_dict(), tmp_path / "weights.pt")
    return tmp_path / "weights.pt"


def test_a_pretrained_backbone_keeps_its_statistics_and_the_head_its_axes(
    colour_images, pretrained, tmp_path, monkeypatch
):
    aligned, align = [], Trainer._align
    monkeypatch.setattr(Trainer, "_align", lambda *both: aligned.append(both[0].config.fine_tune) or align(*both))
    run = train(colour_images, tmp_path / "run", FINE_TUNED, weights=pretrained, learning_rate=None, epochs=2)

    before, after = torch.load(pretrained), run.model.backbone.network.state_dict()
    for name in before:
        assert torch.equal(before[name], after[name]) == name.endswith(("mean", "var", "tracked")), name
    assert set(aligned) == {False}
    assert run.history[0].validation["top1"] > 0.9
    assert run.config.learning_rate == 0.02 / 200


def test_an_untrained_backbone_learns_its_statistics(tuned_run):
    assert tuned_run.model.backbone.network.bn1.running_mean.abs().min() > 0
    assert not tuned_run.config.freeze_batch_norm


@pytest.mark.parametrize(("given", "size", "rate"), [(None, 0.04, 2e-4), (None, 0.24, 1e-3), (5e-3, 0.04, 5e-3)])
def test_the_default_rate_follows_the_size_of_the_weights_up_to_a_limit(given, size, rate):
    assert Config.of({"fine_tune": True, "learning_rate": given}).for_pretrained(size).learning_rate == rate
