import pytest
import torch
from torch.testing import assert_close

from hastcw.nn.distances import pairwise_distances


@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("size", [1, 9, 512])
def test_distances_and_their_gradient_match_cdist(size, offset):
    z, grad = (torch.randn(size, 16) + offset).requires_grad_(), torch.randn(size, size)
    ours, expected = pairwise_distances(z), torch.cdist(z, z, compute_mode="donot_use_mm_for_euclid_dist")
    assert_close(ours, expected, atol=1e-4, rtol=0)
    assert_close(torch.autograd.grad(ours, z, grad), torch.autograd.grad(expected, z, grad), atol=1e-3, rtol=0)


def test_distances_stay_in_float32_under_autocast():
    z = torch.randn(9, 16).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        distances = pairwise_distances(z)
    assert_close(distances, torch.cdist(z.float(), z.float()), atol=1e-4, rtol=0)
