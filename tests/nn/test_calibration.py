import pytest
import torch
from torch.testing import assert_close

from hastcw import ConceptWhitening, HastcwError, recalibrate
from tests.nn.samples import Backwards, correlated


def test_statistics_are_those_of_all_batches_even_far_from_the_origin():
    layer, z = ConceptWhitening(4), correlated(100, 4) + 1000
    recalibrate(layer, z.split(7))
    assert_close(layer.running_mean, z.double().mean(0).float())
    assert_close(layer.running_covariance, z.double().T.cov(correction=0).float(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("batch_norm", [False, True])
def test_the_last_layers_output_is_white_with_dropout_off(batch_norm):
    model, z = Backwards(), correlated(100, 4)
    recalibrate(model, iter(z.split(9)), batch_norm=batch_norm)
    assert all(module.training for module in model.modules())
    assert_close(model.eval()(z).T.cov(correction=0), torch.eye(4), atol=1e-3, rtol=0)
    expected = model.first(z).exp().mean(0) if batch_norm else torch.zeros(4)
    assert_close(model.norm.running_mean, expected)


def test_no_batches_are_refused():
    with pytest.raises(HastcwError, match="no batches"):
        recalibrate(ConceptWhitening(4), [])
