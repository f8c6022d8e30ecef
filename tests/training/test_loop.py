import pytest
import torch

from hastcw.training.loop import best_temperature, one_cycle
from tests.trees import nested


def test_one_cycle_follows_torchs_own():
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1, total_steps=2000)
    for step in range(2000):
        assert one_cycle(step / 2000) == pytest.approx(schedule.get_last_lr()[0], abs=3e-3)
        optimizer.step()
        schedule.step()


def test_temperature_undoes_overconfidence():
    generator = torch.Generator().manual_seed(0)
    logits = 2 * torch.randn(5000, 4, generator=generator)
    truth = torch.multinomial(logits.softmax(1), 1, generator=generator)[:, 0]
    assert best_temperature(2 * logits, truth, nested(["a", "b", "c", "d"])) == pytest.approx(2, rel=0.06)
