import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from hastcw.labels import label_space
from tests.trees import orchard


@pytest.mark.parametrize("sets", [[["Fuji"], ["Mango"]], [["Fuji", "Bosc"], []]], ids=["one label", "several"])
@given(seed=st.integers(0, 1000))
def test_loss_and_gradient_are_torchs(sets, seed):
    space = label_space(tree := orchard().with_combinations(sets))
    targets = space.targets(tree.positions(sets))
    logits = np.random.default_rng(seed).normal(0, 5, targets.shape)
    peer = torch.tensor(logits, requires_grad=True)
    loss = F.binary_cross_entropy_with_logits if space.multi_label else F.cross_entropy
    (expected := loss(peer, torch.tensor(targets.toarray(), dtype=float), reduction="sum")).backward()
    assert space.loss(logits, targets) == pytest.approx(expected.item())
    np.testing.assert_allclose(logits, peer.grad, atol=1e-9)


@pytest.mark.parametrize("temperature", [0.5, 1, 3])
def test_the_temperature_that_made_the_labels_is_found(temperature):
    space, random = label_space(orchard()), np.random.default_rng(0)
    logits = random.normal(0, 2, (5000, 7))
    labels = space.classes[random.gumbel(logits).argmax(1)]
    assert space.best_temperature(logits * temperature, labels) == pytest.approx(temperature, rel=0.07)
