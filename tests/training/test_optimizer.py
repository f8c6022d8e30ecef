import pytest
import torch

from hastcw.training.optimizer import one_cycle


def test_one_cycle_follows_torchs_own():
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1, total_steps=2000)
    for step in range(2000):
        assert one_cycle(step / 2000) == pytest.approx(schedule.get_last_lr()[0], abs=3e-3)
        optimizer.step()
        schedule.step()
