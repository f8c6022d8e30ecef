import math

import pytest
import torch
from torch.testing import assert_close

from hastcw import ConceptWhitening, HastcwError, HastcwWarning
from tests.nn import paper
from tests.nn.samples import correlated, rotation, rows
from tests.trees import orchard


def turned(channels, **options):
    layer = ConceptWhitening(channels, **options)
    layer.set_rotation(rotation(channels))
    return layer


def by_autograd(z, layer):
    """The layer in float64, differentiated through `eigh`, with no gradient through the shrinkage's trace."""
    centred = rows(z.double()) - rows(z.double()).mean(0)
    covariance = centred.T @ centred / len(centred)
    variances, basis = torch.linalg.eigh(covariance)
    zca = basis * (variances + layer.shrinkage * variances.mean().detach()).rsqrt() @ basis.T
    return centred @ zca @ layer.rotation.double()


@pytest.mark.parametrize("shrinkage", [0, 1e-5, 1])
@pytest.mark.parametrize("sides", [(), (7,), (3, 2), (2, 2, 3)])
def test_equation_1_matches_a_loop_over_the_samples(sides, shrinkage):
    layer, z = turned(5, shrinkage=shrinkage), correlated(20, 5, *sides)
    assert_close(rows(layer(z)).double(), paper.whiten(rows(z), layer.rotation, shrinkage), atol=2e-4, rtol=0)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("shape", [(12, 4), (4, 3, 2, 2)])
def test_the_layer_passes_gradcheck(shape, training):
    layer = turned(shape[1], shrinkage=0).double().train(training)
    assert torch.autograd.gradcheck(layer, correlated(*shape, dtype=torch.float64).requires_grad_())


def test_the_gradient_is_right_where_all_eigenvalues_are_equal():
    z = torch.cat([torch.eye(3), -torch.eye(3)]).double().requires_grad_()
    assert torch.autograd.gradcheck(ConceptWhitening(3, shrinkage=0).double(), z)


@pytest.mark.parametrize("grad_layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("shape", [(37, 8, 12, 12), (32, 24, 2, 2)])
def test_every_layout_gives_the_output_and_gradient_of_autograd(shape, layout, grad_layout):
    layer, z = turned(shape[1], shrinkage=0.1), correlated(*shape).contiguous(memory_format=layout).requires_grad_()
    # A gradient that depends on z, so that the part which passes through Σ is large.
    grad = (torch.randn(shape) + z.detach().roll(1, 1)).contiguous(memory_format=grad_layout)
    output, expected = layer(z), by_autograd(z, layer)
    assert_close(rows(output), expected.float(), atol=1e-4, rtol=1e-4)
    (ours,), (theirs,) = torch.autograd.grad(output, z, grad), torch.autograd.grad(expected, z, rows(grad).double())
    assert_close(ours, theirs, atol=2e-4, rtol=1e-4)


def test_a_gradient_in_another_layout_comes_back_in_the_inputs():
    z = correlated(8, 4, 3, 3).requires_grad_()
    assert torch.autograd.grad(ConceptWhitening(4)(z).sum(), z)[0].is_contiguous()


def test_a_lone_sample_is_its_own_mean_and_so_gives_zero():
    z = (100 + torch.randn(1, 32)).requires_grad_()
    output = turned(32)(z)
    assert not output.any()
    assert not torch.autograd.grad(output, z, torch.randn(1, 32))[0].any()


def test_the_gradient_is_right_far_from_the_origin():
    layer, z = turned(16, shrinkage=0.1), (correlated(64, 16, 8, 8) + 100).requires_grad_()
    grad = torch.randn_like(z) + z.detach().roll(1, 1) - 100
    (ours,) = torch.autograd.grad(layer(z), z, grad)
    assert_close(ours, torch.autograd.grad(by_autograd(z, layer), z, rows(grad).double())[0], atol=0.01, rtol=0)


@pytest.mark.parametrize("offset", [0, 100])
@pytest.mark.parametrize("shape", [(64, 64, 8, 8), (64, 256, 4, 4)])
def test_default_settings_whiten_eigenvalues_that_span_1000_to_1(shape, offset):
    covariance = rows(ConceptWhitening(shape[1])(correlated(*shape, span=1000) + offset)).T.cov(correction=0)
    assert (covariance - torch.eye(shape[1])).norm() / math.sqrt(shape[1]) < 0.002


def test_evaluation_uses_the_statistics_of_the_first_batches_taken_together():
    layer, batches = turned(4), [correlated(30, 4) + shift for shift in range(3)]
    for batch in batches:
        layer(batch)
    z = torch.cat(batches)
    assert_close(layer.eval()(z).double(), paper.whiten(z, layer.rotation, 1e-5), atol=1e-4, rtol=0)


def test_later_batches_move_the_mean_at_the_momentum():
    layer, z = ConceptWhitening(4, momentum=0.25), correlated(30, 4)
    layer.set_statistics(torch.ones(4), torch.eye(4))
    layer(z)
    assert_close(layer.running_mean, 0.75 + 0.25 * z.mean(0))


def test_a_batch_with_nan_shows_in_the_output_and_spares_the_statistics():
    layer, z = ConceptWhitening(4), correlated(30, 4)
    layer(z)
    assert layer(z.index_fill(0, torch.tensor(3), math.nan)).isnan().any()
    assert_close(layer.running_covariance, z.T.cov(correction=0))


@pytest.mark.parametrize("training", [True, False])
def test_channels_may_come_last(training):
    first, last = ConceptWhitening(4), ConceptWhitening(4, channel_dim=-1)
    z = correlated(8, 4, 3, 5)
    first(z), last(z.movedim(1, -1).contiguous())
    assert_close(last.train(training)(z.movedim(1, -1).contiguous()), first.train(training)(z).movedim(1, -1))


@pytest.mark.parametrize("training", [True, False])
def test_the_next_module_may_work_in_place(training):
    layer, z = turned(4).train(training), correlated(8, 4, 3, 3).requires_grad_()
    assert_close(torch.autograd.grad(layer(z).relu_().sum(), z), torch.autograd.grad(layer(z).relu().sum(), z))


def test_a_loaded_state_gives_the_same_answers_at_once():
    saved, loaded, z = turned(4), ConceptWhitening(4).eval(), correlated(30, 4)
    saved(z)
    loaded.load_state_dict(saved.state_dict())
    assert torch.equal(loaded(z), saved.eval()(z))


def test_training_goes_on_after_evaluation_in_inference_mode():
    layer, z = turned(4), correlated(30, 4).requires_grad_()
    layer(z)
    with torch.inference_mode():
        expected = layer.eval()(z)
    output = layer(z)
    output.sum().backward()
    assert_close(output, expected)


def test_a_narrow_layer_serves_the_top_concepts_and_names_the_rest():
    with pytest.warns(HastcwWarning, match="Anjou, Bosc"):
        layer = ConceptWhitening(9, orchard())
    assert layer.axes[:3] == ("Fruit", "Weed", "Apple")


@pytest.mark.parametrize("z", [torch.ones(4), torch.ones(8, 5), torch.ones(8, 3, 4), torch.ones(8, 4).long()])
def test_a_wrong_shape_or_dtype_is_refused(z):
    with pytest.raises(HastcwError, match="floats with 4 channels in dimension 1, but got the shape"):
        ConceptWhitening(4)(z)


@pytest.mark.parametrize("options", [{"channels": 0}, {"shrinkage": -1}, {"shrinkage": math.nan}, {"momentum": 0}])
def test_settings_out_of_range_are_refused(options):
    with pytest.raises(HastcwError, match="needs channels"):
        ConceptWhitening(**{"channels": 4} | options)
