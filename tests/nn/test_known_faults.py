"""One test for each fault that users report of other whitening layers and metric losses."""

import copy

import pytest
import torch
import torch.nn.functional as F
import torchvision
from timm.layers import BatchNormAct2d
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.testing import assert_close

from hastcw import Aligner, ConceptWhitening, SemanticConstraintLoss, convert, record
from hastcw.nn.semantic_loss import pairwise_distances
from tests.nn import paper
from tests.nn.samples import as_if_trained, clusters, correlated, rotation, rows, small_cnn
from tests.trees import orchard

# That processes do not drift apart is tested in test_distributed.py.


def assert_finite_throughout(model, z):
    """In training and then in evaluation, forward and backward."""
    z.requires_grad_()
    for training in (True, False):
        output = model.train(training)(z)
        (grad,) = torch.autograd.grad(output, z, torch.randn_like(output))
        assert output.isfinite().all()
        assert grad.isfinite().all()
        assert output.dtype == grad.dtype == z.dtype


def test_no_nan_with_several_layers():
    stages = [part for _ in range(8) for part in (nn.Linear(16, 16), ConceptWhitening(16), nn.ReLU())]
    assert_finite_throughout(nn.Sequential(*stages), correlated(32, 16))


@pytest.mark.parametrize("bare", [True, False])
def test_no_nan_in_vgg(bare):
    features = torchvision.models.vgg.make_layers([16, "M", 16, 16, "M", 32, 32, "M", 32, "M"], batch_norm=True)
    model, images = nn.Sequential(features, nn.Flatten(), nn.Linear(32, 4)), torch.randn(8, 3, 16, 16)
    norms = {name: m.num_features for name, m in model.named_modules() if isinstance(m, nn.BatchNorm2d)}
    if bare:
        for name, channels in norms.items():
            model.set_submodule(name, ConceptWhitening(channels))
    else:
        model = convert(model, None, layers=list(norms), batches=[images])
    optimiser, losses = torch.optim.Adam(model.parameters(), 0.01), []
    for _ in range(20):
        losses.append(F.cross_entropy(model(images), torch.arange(8) % 4))
        optimiser.zero_grad(), losses[-1].backward(), optimiser.step()
    assert losses[-1] < losses[0] / 2
    assert_finite_throughout(model, images)


@pytest.mark.parametrize("size", [1, 2, 8])
def test_no_nan_with_a_batch_smaller_than_the_channels(size):
    assert_finite_throughout(ConceptWhitening(256), correlated(size, 256))


@pytest.mark.parametrize("shrinkage", [0, 1e-5])
@pytest.mark.parametrize("dead", [1, 200, 256])
def test_no_nan_with_dead_channels(dead, shrinkage):
    z = correlated(16, 256, 5, 5).index_fill(1, torch.randperm(256)[:dead], 0)
    assert_finite_throughout(ConceptWhitening(256, shrinkage=shrinkage), z)


def test_no_nan_with_duplicate_channels():
    z = correlated(64, 4).repeat(1, 8)
    assert_finite_throughout(ConceptWhitening(32), z)
    assert ConceptWhitening(32)(z).var(0, correction=0).sum().item() == pytest.approx(4, abs=0.01)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_no_nan_in_half_precision(dtype):
    layer, z = (
        ConceptWhitening(8).to(dtype),
        (300 * correlated(16, 8, 12, 12)).to(dtype),
    )  # its squares overflow float16
    assert_finite_throughout(layer, z)
    assert_close(rows(layer(z)).double(), paper.whiten(rows(z), torch.eye(8), 1e-5), atol=1e-3, rtol=0.01)


@pytest.mark.parametrize("training", [True, False])
def test_statistics_and_eigh_stay_in_float32_under_autocast(training):
    layer, z = ConceptWhitening(16), correlated(64, 16, 4, 4, span=1000).bfloat16().requires_grad_()
    exact = ConceptWhitening(16)
    exact(z.float())
    with torch.autocast("cpu", torch.bfloat16):
        layer(z)
        output = layer.train(training)(z)
        (grad,) = torch.autograd.grad(output, z, z.detach().flip(0))
    expected = exact.train(training)(z.float())
    assert_close(layer.running_covariance, exact.running_covariance)
    assert_close(output, expected.bfloat16())
    assert_close(grad, torch.autograd.grad(expected, z, z.detach().flip(0).float())[0], atol=1e-3, rtol=0.02)


def test_a_converted_model_and_the_loss_train_under_autocast():
    images, loss = torch.randn(11, 3, 6, 6), SemanticConstraintLoss(orchard())
    model, grads = convert(small_cnn(), orchard(), layers=["1", "4"], batches=[images]).train(), []
    for enabled in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=enabled), record(model) as seen:
            total = model(images).square().mean() + loss(seen["4"], torch.arange(11))
        grads.append(torch.autograd.grad(total, model[0].weight)[0].flatten())
    assert torch.cosine_similarity(*grads, dim=0) > 0.95


@pytest.mark.parametrize("sides", [(), (1, 1), (2, 2)], ids=["(N, C)", "1x1", "2x2"])
def test_flat_input_and_tiny_maps_are_whitened(sides):
    layer, z = ConceptWhitening(4), correlated(24, 4, *sides)
    for output in (layer(z), layer.eval()(z)):
        assert output.shape == z.shape
        assert_close(rows(output).T.cov(correction=0), torch.eye(4), atol=1e-3, rtol=0)


def test_backward_works_in_evaluation_mode():
    layer, z = ConceptWhitening(2, shrinkage=0).eval(), torch.randn(1, 2, requires_grad=True)
    layer.set_statistics(torch.zeros(2), torch.tensor([[4.0, 0], [0, 0.25]]))
    layer(z).sum().backward()
    assert_close(z.grad, torch.tensor([[0.5, 2]]))


def test_no_device_is_hard_coded_and_a_step_reads_no_value_on_the_host():
    """Tensors on the meta device mix with no others, and have no values to read."""
    images = torch.randn(11, 3, 20, 20)
    model = convert(small_cnn(), orchard(), layers=["1", "4"], batches=[images]).to("meta")
    for training in (True, False):
        with record(model.train(training)) as seen:
            total = model(images.to("meta")).sum() + SemanticConstraintLoss(orchard())(seen["4"], torch.arange(11))
        assert torch.autograd.grad(total, model[0].weight)[0].is_meta


def test_no_layer_name_is_hard_coded():
    model = nn.Sequential()
    model.add_module("stamen", nn.Sequential(nn.Linear(16, 16), nn.BatchNorm1d(16)))
    batch = clusters(orchard(), 16)
    model = convert(model, orchard(), layers=["stamen.1"], batches=[batch])
    Aligner(model, orchard()).align([batch])
    with record(model) as seen:
        model(batch[0])
    assert seen["stamen.1"][batch[1] == orchard().ids.index("Fuji"), orchard().axes.index("Fuji")].min() > 0


@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize("ids", [[], ["Fuji"], ["Fuji", "Fuji"], ["Fuji", "Bosc"], ["Fuji", "Melrose"]], ids=str)
def test_a_batch_with_no_triple_gives_zero(ids, reduction):
    z = torch.randn(len(ids), 4, requires_grad=True)
    loss = SemanticConstraintLoss(orchard(), reduction=reduction)(z, orchard().index(ids))
    loss.backward()
    assert loss == 0
    assert not z.grad.any()


@pytest.mark.parametrize("points", [1, 4])
def test_equal_points_give_a_finite_gradient(points):
    z = torch.randn(points, 4)[torch.arange(11) % points].requires_grad_()
    SemanticConstraintLoss(orchard())(z, torch.arange(11)).backward()
    assert z.grad.abs().max() < 1
    assert not torch.autograd.grad(pairwise_distances(z)[0, 4], z)[0].any()


def test_convert_sync_batchnorm_leaves_the_layer_in_place():
    images = torch.randn(4, 3, 6, 6)
    model = convert(small_cnn(), None, layers=["4"], batches=[images])
    expected, synced = model(images), nn.SyncBatchNorm.convert_sync_batchnorm(model)
    assert [type(synced[1]), type(synced[4].whitening)] == [nn.SyncBatchNorm, ConceptWhitening]
    assert_close(synced.eval()(images), expected)


def test_batchnormact2d_keeps_its_activation_after_the_concepts():
    model, z = as_if_trained(nn.Sequential(BatchNormAct2d(4))), torch.randn(9, 4, 2, 2)
    converted = convert(model, None, layers=["0"], batches=[z], shrinkage=0)
    with record(converted) as seen:
        assert_close(converted(z), model(z))
    assert_close(rows(seen["0"]).double(), paper.whiten(rows(z), torch.eye(4)), atol=1e-4, rtol=0)


def test_deepcopy_works_after_a_recorded_training_step():
    images = torch.randn(4, 3, 6, 6)
    model = convert(small_cnn(), orchard(), layers=["1", "4"], batches=[images]).train()
    with record(model) as seen:
        model(images)
        twin = copy.deepcopy(model)
        twin(images[:2])
    assert len(seen["4"]) == 4
    model(images[:2])
    assert_close(twin.eval()(images), model.eval()(images))


def test_evaluation_exports_without_eigh():
    layer, z = ConceptWhitening(4), correlated(24, 4)
    expected = layer(z)
    program = torch.export.export(layer.eval(), (z,))
    assert "eigh" not in str(program.graph)
    assert_close(program.module()(z), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("options", [{}, {"multi_avg_fn": get_ema_multi_avg_fn(0.5)}], ids=["SWA", "EMA"])
def test_weight_averaging_leaves_q_orthogonal(options):
    layer, z = ConceptWhitening(4), correlated(24, 4)
    averaged = AveragedModel(layer, use_buffers=True, **options).eval()
    for _ in range(3):
        layer(z)
        layer.set_rotation(rotation(4))
        averaged.update_parameters(layer)
        assert_close(averaged(z).T.cov(correction=0), torch.eye(4), atol=1e-3, rtol=0)
        assert_close(averaged.module.rotation.T @ averaged.module.rotation, torch.eye(4))


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("converted", [True, False])
@pytest.mark.parametrize(
    ("sides", "layout"),
    [
        ((3, 3), torch.contiguous_format),
        ((3, 3), torch.channels_last),
        ((12, 12), torch.contiguous_format),
        ((12, 12), torch.channels_last),
        ((2, 3, 3), torch.contiguous_format),
        ((2, 3, 3), torch.channels_last_3d),
    ],
    ids=str,
)
def test_the_output_and_the_gradient_keep_the_inputs_memory_layout(sides, layout, converted, training):
    z = correlated(16, 4, *sides).contiguous(memory_format=layout).requires_grad_()
    layer = convert(nn.Sequential(nn.SyncBatchNorm(4)), None, layers=["0"], batches=[z]) if converted else None
    output = (layer or ConceptWhitening(4)).train(training)(z)
    assert output.stride() == torch.autograd.grad(output, z, torch.ones_like(z))[0].stride() == z.stride()
