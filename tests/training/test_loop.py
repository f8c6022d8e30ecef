import math

import numpy as np
import pytest

from hastcw.training.loop import Trainer
from tests.tiny import ARRAYS, clusters, train
from tests.trees import orchard


def test_one_cycle_is_half_a_cosine_up_and_another_down(tmp_path, monkeypatch):
    rates, descend = [], Trainer._descend
    monkeypatch.setattr(
        Trainer, "_descend", lambda *both: rates.append(both[0].schedule.get_last_lr()[0]) or descend(*both)
    )
    labels = list(orchard().classes) * 5
    train((clusters(orchard(), zip(labels)), labels), tmp_path, ARRAYS, epochs=20, learning_rate=0.01)
    up = [1 - 24 / 25 * (1 + math.cos(math.pi * step / 6)) / 2 for step in range(6)]
    down = [(1 + math.cos(math.pi * step / 14)) / 2 for step in range(14)]
    assert rates == pytest.approx(0.01 * np.array(up + down))
