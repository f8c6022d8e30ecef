import math

import pytest
import torch

from hastcw.nn.axis_loss import AxisLoss


def test_loss_is_cross_entropy_with_positives_weighted_by_their_rarity():
    shares, scales, biases = [0.5, 0.2], [2.0, 0.5], [0.1, -1.0]
    activations = [[1.0, -2.0, 9.0], [0.5, 3.0, 9.0], [-1.0, 0.0, 9.0]]
    under = [[True, False], [False, True], [False, False]]
    loss = AxisLoss(torch.tensor(shares))
    loss.log_scale.data, loss.bias.data = torch.tensor(scales).log(), torch.tensor(biases)

    terms = []
    for row, truths in zip(activations, under, strict=True):
        for axis, share in enumerate(shares):
            p = 1 / (1 + math.exp(-(scales[axis] * row[axis] + biases[axis])))
            terms.append(-(1 - share) / share * math.log(p) if truths[axis] else -math.log(1 - p))
    assert loss(torch.tensor(activations), torch.tensor(under)).item() == pytest.approx(sum(terms) / 6)


def test_concept_without_images_gives_a_finite_loss():
    assert AxisLoss(torch.tensor([0.0]))(torch.zeros(2, 1), torch.zeros(2, 1)).item() == pytest.approx(math.log(2))
