"""What changes past 2,048 channels, tried on layers that count as wide from 9."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from hastcw import Aligner, ConceptWhitening, HastcwError, recalibrate
from tests.nn import paper
from tests.nn.samples import clusters, correlated
from tests.trees import orchard


@pytest.fixture(autouse=True)
def _wide(monkeypatch):
    monkeypatch.setattr("hastcw.nn.whitening._WIDE", 8)


def test_recalibrating_and_aligning_take_one_eigh_and_one_svd_in_float32(monkeypatch):
    layer, batch, calls = ConceptWhitening(16, orchard(), shrinkage=1), clusters(orchard(), 16), []
    layer(batch[0])
    for name in ("eigh", "svd"):
        solve = getattr(torch.linalg, name)
        monkeypatch.setattr(torch.linalg, name, lambda m, n=name, f=solve: calls.append((n, m.dtype)) or f(m))
    recalibrate(layer, [batch])
    Aligner(layer, orchard()).align([batch])
    output = layer.eval()(batch[0])
    assert calls == [("eigh", torch.float32), ("svd", torch.float32)]
    assert_close(output.double(), paper.whiten(batch[0], layer.rotation, 1), atol=1e-4, rtol=0)


def test_alignment_in_float32_reaches_the_maximum_of_equation_2():
    tree = orchard()
    layer, (z, labels) = ConceptWhitening(16, tree, shrinkage=1), clusters(tree, 16)
    with torch.autocast("cpu", torch.bfloat16):
        recalibrate(layer, [z])
        Aligner(layer, tree).align([(z, labels)])
    q = layer.rotation.double().requires_grad_()
    reached = paper.alignment_objective(tree, paper.whiten(z, torch.eye(16), 1), [tree.ids[at] for at in labels], q)
    best = torch.linalg.svdvals(torch.autograd.grad(reached, q)[0]).sum()
    assert reached.item() == pytest.approx(best.item(), rel=1e-4)


def test_a_later_layer_is_measured_on_the_whitened_output_of_the_first():
    model, z = nn.Sequential(ConceptWhitening(12), nn.ReLU(inplace=True), ConceptWhitening(12)), correlated(99, 12) - 2
    expected = paper.whiten(z, torch.eye(12), 1e-5).relu().mean(0).float()
    recalibrate(model, z.split(33))
    assert_close(model[2].running_mean, expected, atol=1e-4, rtol=0)


def test_after_a_refused_recalibration_the_layer_whitens_as_before():
    layer, z = ConceptWhitening(12, shrinkage=1), correlated(30, 12)
    layer(z)
    with pytest.raises(HastcwError, match="no batches"):
        recalibrate(layer, [])
    assert_close(layer.eval()(z).double(), paper.whiten(z, torch.eye(12), 1), atol=1e-4, rtol=0)
